// mma.sync and wgmma.
#include <algorithm>

#include "nvidia/fragments.h"
#include "nvidia/hopper_lowering.h"
#include "nvidia/instructions.h"
#include "nvidia/machine_op.h"

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

namespace {

std::string operandTypes(const Product& product) {
  const auto name = [](Scalar type) {
    return type == Scalar::I8 ? "s8" : type == Scalar::F32 ? "tf32" : floatSuffix(type);
  };
  return strf("{}.{}", name(product.a.element), name(product.b.element));
}

const char* sumType(const Product& product) { return product.a.element == Scalar::I8 ? "s32" : "f32"; }

int depthOf(const Product& product) { return kDepthBytes / bytesOf(product.a.element); }

/// The registers of a tile at `first`, varied in `bits` with the first bit fastest.
Values fragment(const Values& registers, const Layout& layout, Bits first, const std::vector<Bits>& bits) {
  Values values;
  for (uint32_t i = 0; i < 1U << bits.size(); ++i)
    values.push_back(registers[layout.registerOf(first | combine(bits, i))]);
  return values;
}

/// The accumulator's bits that one instruction of `columns` columns holds in each thread.
std::vector<Bits> accumulatorBits(const Product& product, int columns) {
  std::vector<Bits> bits{1, static_cast<Bits>(kWarpRows / 2 * product.n)};
  for (const Bits bit : split((columns - 1) & ~(kWarpColumns - 1))) bits.push_back(bit);
  return bits;
}

Values leftFragment(ThreadBuilder& b, const Product& product, const Values& registers, Bits output, int term) {
  std::vector<Bits> bits = split(depthOf(product) / 8 - 1);
  bits.insert(bits.end(), {static_cast<Bits>(kWarpRows / 2 * product.k), static_cast<Bits>(depthOf(product) / 2)});
  return b.pack(fragment(registers, product.a.layout, output / product.n * product.k + term, bits));
}

void assign(Values& registers, const Layout& layout, Bits first, const std::vector<Bits>& bits, const Values& values) {
  for (uint32_t i = 0; i < values.size(); ++i) registers[layout.registerOf(first | combine(bits, i))] = values[i];
}

}  // namespace

void HopperLowering::multiplyInWarps(const Op& op) {
  const Product& product = schedule.products[op.attr(0)];
  const Values left = valuesOf(op.operands[0]);
  const Values right = valuesOf(op.operands[1]);
  Values sums = valuesOf(op.operands[2]);
  const int depth = depthOf(product);
  const std::vector<Bits> sumBits = accumulatorBits(product, kWarpColumns);
  std::vector<Bits> rightBits = split((depth / 8 - 1) * product.n);
  rightBits.push_back(depth / 2 * product.n);

  for (int term = 0; term < product.k; term += depth) {
    forEachSubset(product.layout.registers & ~unionOf(sumBits), [&](Bits output) {
      const Values before = fragment(sums, product.layout, output, sumBits);
      MachineOp mma(ptx_, b.typesOf(before));
      std::string text = strf("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{1} {3}", depth, sumType(product),
                              operandTypes(product), mma.results());
      text += ", " + mma.operands(leftFragment(b, product, left, output, term));
      text += ", " +
              mma.operands(b.pack(fragment(right, product.b.layout, term * product.n + output % product.n, rightBits)));
      text += ", " + mma.operands(before);
      assign(sums, product.layout, output, sumBits, mma.emit(text + ";"));
    });
  }
  define(op.result(), std::move(sums));
}

/// Describes the part of a shared operand that starts at `index`, plus what the warp group adds to that.
Value HopperLowering::descriptorOf(const Op& op, int side, Bits index) {
  const Product& product = schedule.products[op.attr(0)];
  const Product::Operand& operand = side == 0 ? product.a : product.b;
  const SharedLayout placement = operand.panels.layout();
  // Its fields count units of 16 bytes: the address; the step between panels; the step between groups of eight rows.
  constexpr int kUnitShift = 4;
  constexpr int kFieldMask = 0x3FFF;
  std::vector<Bits> groupOffsets(operand.layout.warps.size());
  for (size_t bit = log2Of(schedule.chip.warpsPerGroup); bit < groupOffsets.size(); ++bit) {
    groupOffsets[bit] = placement.offsetOf(operand.layout.warps[bit]) >> kUnitShift;
  }
  const Buffer& buffer = schedule.buffers[operand.buffer];
  const Value base = b.withConstant(Opcode::And, b.withConstant(Opcode::ShrU, sharedMemory(), kUnitShift), kFieldMask);
  const Value slot =
      b.withConstant(Opcode::Mul, slotOf(buffer.ring, scalarOf(op.operands[side])), buffer.slotBytes() >> kUnitShift);
  const int swizzle = operand.panels.swizzleBytes();
  const int64_t panelStep = operand.panels.panelBytes() >> kUnitShift & kFieldMask;
  const Value low = b.withConstant(Opcode::Add, b.add(b.add(base, b.spread(warp, groupOffsets)), slot),
                                   ((buffer.offset + placement.offsetOf(index)) >> kUnitShift) + (panelStep << 16));
  const uint32_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : 3;
  return b.emit(Opcode::Pack, Scalar::I64, {low, b.i32(8 * swizzle >> kUnitShift | mode << 30)});
}

void HopperLowering::multiplyInWarpGroups(const Op& op) {
  const Product& product = schedule.products[op.attr(0)];
  const Layout& layout = product.layout;
  const int depth = depthOf(product);
  const int columns = groupColumns(product);
  const std::vector<Bits> sumBits = accumulatorBits(product, columns);
  const Bits instructions = layout.registers & ~unionOf(sumBits);
  const bool startsFromZero = tiles.constantBits(op.operands[2]) == 0U;
  const bool isLeftShared = product.a.buffer >= 0;

  Values sums = valuesOf(op.operands[2]);
  std::vector<Values> lefts;
  const Values left = valuesOf(op.operands[0]);
  for (int term = 0; !isLeftShared && term < product.k; term += depth) {
    forEachSubset(instructions, [&](Bits output) { lefts.push_back(leftFragment(b, product, left, output, term)); });
  }
  // Passing the accumulators through the fence puts any copies of them before it.
  MachineOp fence(ptx_, startsFromZero ? Values{} : sums);
  const Values fenced = fence.emit("wgmma.fence.sync.aligned;");
  if (!startsFromZero) sums = fenced;

  std::string modifiers = product.a.element == Scalar::I8 ? "" : ", 1, 1";
  if (bytesOf(product.a.element) == 2) {
    if (isLeftShared) append(modifiers, ", {}", product.a.panels.innerAxis == 0 ? 1 : 0);
    append(modifiers, ", {}", product.b.panels.innerAxis == 1 ? 1 : 0);
  }
  auto nextLeft = lefts.begin();
  for (int term = 0; term < product.k; term += depth) {
    forEachSubset(instructions, [&](Bits output) {
      const Values before = fragment(sums, layout, output, sumBits);
      const bool accumulates = term > 0 || !startsFromZero;
      MachineOp mma = accumulates ? MachineOp(ptx_, before) : MachineOp(ptx_, b.typesOf(before));
      std::string text = strf("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{} {}", columns, depth, sumType(product),
                              operandTypes(product), mma.results());
      text += ", " + (isLeftShared ? mma.operand(descriptorOf(op, 0, output / product.n * product.k + term))
                                   : mma.operands(*nextLeft++));
      text += ", " + mma.operand(descriptorOf(op, 1, term * product.n + output % product.n));
      text += ", " + mma.operand(b.boolean(accumulates));
      assign(sums, layout, output, sumBits, mma.emit(text + modifiers + ";"));
    });
  }
  ptx_.machine("wgmma.commit_group.sync.aligned;");
  define(op.result(), std::move(sums));
}

// One piece of text, since the assembler would keep the copies with which an `if` hands over its results.
Values HopperLowering::multiplyUnless(Value skips, const Values& sums, const Values& factors) {
  MachineOp scale(ptx_, sums);
  std::string text = strf("{{ @{} bra done;", scale.operand(skips));
  for (size_t i = 0; i < sums.size(); ++i) append(text, " mul.f32 ${0}, ${0}, {1};", i, scale.operand(factors[i]));
  return scale.emit(text + " done: }");
}

void HopperLowering::waitForProducts(const Op& op) {
  defineAll(op.results,
            MachineOp(ptx_, flatten(op.operands)).emit(strf("wgmma.wait_group.sync.aligned {};", op.attr(0))));
}

}  // namespace tilework::nvidia
