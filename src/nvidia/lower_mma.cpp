// mma.sync and wgmma.
#include <algorithm>

#include "analysis/nesting.h"
#include "gpu/places.h"
#include "nvidia/fragments.h"
#include "nvidia/instructions.h"
#include "nvidia/machine_op.h"
#include "nvidia/ptx_lowering.h"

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

const char* sumType(const Product& product) {
  return product.a.element == Scalar::I8 ? "s32" : product.a.element == Scalar::F64 ? "f64" : "f32";
}

int depthOf(const Product& product) { return kDepthBytes / bytesOf(product.a.element); }

/// The bits of the depth that one instruction holds in each thread: those within a word, and then the second word's.
std::vector<Bits> termsOfLane(const Product& product) {
  if (product.a.element == Scalar::F64) return {};
  return split((depthOf(product) / 8 - 1) | depthOf(product) / 2);
}

/// The accumulator's bits that one instruction of `columns` columns holds in each thread.
std::vector<Bits> accumulatorBits(const Product& product, int columns) {
  std::vector<Bits> bits{1, static_cast<Bits>(kWarpRows / 2 * product.n)};
  for (const Bits bit : split((columns - 1) & ~(kWarpColumns - 1))) bits.push_back(bit);
  return bits;
}

SharedMatrix matrixOf(const Product::Operand& operand) {
  return operand.place ? *operand.place : operand.panels.matrix();
}

Values leftFragment(ThreadBuilder& b, const Product& product, const Values& registers, Bits output, int term) {
  std::vector<Bits> bits = termsOfLane(product);
  const ptrdiff_t withinWord = std::max<ptrdiff_t>(std::ssize(bits) - 1, 0);
  bits.insert(bits.begin() + withinWord, kWarpRows / 2 * product.k);
  return b.pack(fragment(registers, product.a.layout, output / product.n * product.k + term, bits));
}

/// Whether a loop carries the left operand, and makes the next one before it waits for this product.
bool isRefilledInFlight(const Function& fn, const Op& product) {
  const auto unpinned = [&](Value tile) {
    while (const Op* pin = fn.definer(tile, Opcode::Convert)) tile = pin->operands[0];
    return tile;
  };
  const Value left = unpinned(product.operands[0]);
  if (fn.definerId(left)) return false;
  const analysis::Nesting nesting(fn);
  const Region& body = fn[nesting.regionOf(left)];
  const size_t fromEnd = body.args.end() - std::ranges::find(body.args, left);
  if (fromEnd > body.yields.size()) return false;
  const OpId next = fn.definerId(unpinned(body.yields[body.yields.size() - fromEnd]));
  const auto later = nesting.ops().begin() + nesting.position(fn.definerId(product.result()));
  const auto wait = std::find_if(later, nesting.ops().end(), [&](OpId id) { return fn[id].code == Opcode::MmaWait; });
  return next && nesting.position(next) < wait - nesting.ops().begin();
}

}  // namespace

Values PtxLowering::multiplyFragments(const Product& product, const Values& left, const Values& right,
                                      const Values& sums) {
  const auto multiply = [&](int rows, int depth, const Values& a, const Values& bs, const Values& before) {
    MachineOp mma(ptx_, b.typesOf(before));
    std::string text = strf("mma.sync.aligned.m{0}n8k{1}.row.col.{2}.{3}.{2} {4}", rows, depth, sumType(product),
                            operandTypes(product), mma.results());
    for (const Values& operands : {a, bs, before}) text += ", " + mma.operands(operands, true);
    return mma.emit(text + ";");
  };
  const int depth = depthOf(product);
  if (product.a.element == Scalar::F64 && !ptx_.architecture.hasTallDoubleProducts()) {
    const Values upper = multiply(kWarpRows / 2, depth, {left[0]}, right, {sums[0], sums[1]});
    const Values lower = multiply(kWarpRows / 2, depth, {left[1]}, right, {sums[2], sums[3]});
    return {upper[0], upper[1], lower[0], lower[1]};
  }
  if (ptx_.architecture.isAmpereOrLater()) return multiply(kWarpRows, depth, left, right, sums);
  // Turing's instructions take half the depth, and for integers half the rows.
  Values total = sums;
  for (const int half : {0, 1}) {
    if (product.a.element != Scalar::I8) {
      total = multiply(kWarpRows, depth / 2, {left[2 * half], left[2 * half + 1]}, {right[half]}, total);
      continue;
    }
    for (const int rows : {0, 1}) {
      const Values part = multiply(kWarpRows / 2, depth / 2, {left[2 * half + rows]}, {right[half]},
                                   {total[2 * rows], total[2 * rows + 1]});
      std::ranges::copy(part, total.begin() + 2 * rows);
    }
  }
  return total;
}

void PtxLowering::multiplyInWarps(const Op& op) {
  const Product& product = schedule.products[op.attr(0)];
  const Values left = valuesOf(op.operands[0]);
  const Values right = valuesOf(op.operands[1]);
  Values sums = valuesOf(op.operands[2]);
  const int depth = depthOf(product);
  const std::vector<Bits> sumBits = accumulatorBits(product, kWarpColumns);
  const std::vector<Bits> rightBits = split(unionOf(termsOfLane(product)) * product.n);

  for (int term = 0; term < product.k; term += depth) {
    forEachSubset(product.layout.registers & ~unionOf(sumBits), [&](Bits output) {
      const Values before = fragment(sums, product.layout, output, sumBits);
      const Values rows = leftFragment(b, product, left, output, term);
      const Values columns =
          b.pack(fragment(right, product.b.layout, term * product.n + output % product.n, rightBits));
      // With whole tiles in registers there would be no room for the sums, so reads of shared memory sink to their use.
      withMobility(schedule.rings.empty() ? Mobility::Passable : Mobility::Fixed, [&] {
        assign(sums, product.layout, output, sumBits, multiplyFragments(product, rows, columns, before));
      });
    });
  }
  define(op.result(), std::move(sums));
}

/// Describes the part of a shared operand that starts at `index`, plus what the warp group adds to that.
Value PtxLowering::descriptorOf(const Op& op, int side, Bits index) {
  const Product& product = schedule.products[op.attr(0)];
  const Product::Operand& operand = side == 0 ? product.a : product.b;
  const SharedMatrix matrix = matrixOf(operand);
  const SharedLayout& placement = matrix.layout;
  // Its fields count units of 16 bytes: the address; the step between panels; the step between groups of eight rows.
  constexpr int kUnitShift = 4;
  constexpr int kFieldMask = 0x3FFF;
  std::vector<Bits> groupOffsets(operand.layout.warps.size());
  for (size_t bit = log2Of(schedule.chip.warpsPerGroup); bit < groupOffsets.size(); ++bit) {
    groupOffsets[bit] = placement.offsetOf(operand.layout.warps[bit]) >> kUnitShift;
  }
  const auto unitsOf = [&](Value address) {
    return b.withConstant(Opcode::And, b.withConstant(Opcode::ShrU, address, kUnitShift), kFieldMask);
  };
  Value start;
  Bits offset = placement.offsetOf(index);
  if (operand.place) {
    start = b.add(unitsOf(scalarOf(op.operands[side])), b.spread(warp, groupOffsets));
    offset ^= placeOf(tiles, op.operands[side]).flip;
  } else {
    const Buffer& buffer = schedule.buffers[operand.buffer];
    const Value base = unitsOf(sharedMemory());
    const Value use = scalarOf(op.operands[side]);
    const Value slot = b.withConstant(Opcode::Mul, buffer.stages > 0 ? use : slotOf(buffer.ring, use),
                                      buffer.slotBytes() >> kUnitShift);
    start = b.add(b.add(base, b.spread(warp, groupOffsets)), slot);
    offset += buffer.offset;
  }
  const int swizzle = matrix.swizzleBytes;
  const int64_t panelStep = matrix.leadingBytes >> kUnitShift & kFieldMask;
  const Value low = b.withConstant(Opcode::Add, start, (offset >> kUnitShift) + (panelStep << 16));
  const uint32_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : swizzle == 32 ? 3 : 0;
  return b.emit(Opcode::Pack, Scalar::I64, {low, b.i32(matrix.strideBytes >> kUnitShift | mode << 30)});
}

void PtxLowering::multiplyInWarpGroups(const Op& op) {
  const Product& product = schedule.products[op.attr(0)];
  const Layout& layout = product.layout;
  const int depth = depthOf(product);
  const int columns = product.instructionColumns;
  const std::vector<Bits> sumBits = accumulatorBits(product, columns);
  const Bits instructions = layout.registers & ~unionOf(sumBits);
  const Value adds = op.operands.size() > 3 ? scalarOf(op.operands[3]) : b.boolean(true);
  // Sums that are not added keep their registers all the same, or ptxas may serialise the products.
  const bool startsFromZero = tiles.constantBits(op.operands[2]) == 0U;
  const bool isLeftShared = !tiles.type(op.operands[0]).isTile();

  Values sums = valuesOf(op.operands[2]);
  std::vector<Values> lefts;
  const Values left = valuesOf(op.operands[0]);
  for (int term = 0; !isLeftShared && term < product.k; term += depth) {
    forEachSubset(instructions, [&](Bits output) { lefts.push_back(leftFragment(b, product, left, output, term)); });
  }
  if (schedule.options.isExplicit && !isLeftShared && isRefilledInFlight(tiles, op)) {
    // ptxas would give the next trip's operand these registers, and then serialise the products. It sees through `mov`.
    for (Values& words : lefts) {
      for (Value& word : words) word = ptx_.machine("prmt.b32 $0, $1, $1, 0x7610;", {word}, {Scalar::I32})[0];
    }
  }
  // Passing the accumulators through the fence puts any copies of them before it.
  MachineOp fence(ptx_, startsFromZero ? Values{} : sums);
  const Values fenced = fence.emit("wgmma.fence.sync.aligned;");
  if (!startsFromZero) sums = fenced;

  std::string modifiers = product.a.element == Scalar::I8 ? "" : ", 1, 1";
  if (bytesOf(product.a.element) == 2) {
    if (isLeftShared) append(modifiers, ", {}", matrixOf(product.a).innerAxis == 0 ? 1 : 0);
    append(modifiers, ", {}", matrixOf(product.b).innerAxis == 1 ? 1 : 0);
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
      text += ", " + mma.operand(accumulates && term == 0 ? adds : b.boolean(accumulates));
      assign(sums, layout, output, sumBits, mma.emit(text + modifiers + ";"));
    });
  }
  ptx_.machine("wgmma.commit_group.sync.aligned;");
  define(op.result(), std::move(sums));
}

// One piece of text, since the assembler would keep the copies with which an `if` hands over its results.
Values PtxLowering::multiplyUnless(Value skips, const Values& sums, const Values& factors) {
  MachineOp scale(ptx_, sums);
  std::string text = strf("{{ @{} bra done;", scale.operand(skips));
  for (size_t i = 0; i < sums.size(); ++i) append(text, " mul.f32 ${0}, ${0}, {1};", i, scale.operand(factors[i]));
  return scale.emit(text + " done: }");
}

void PtxLowering::waitForProducts(const Op& op) {
  defineAll(op.results,
            MachineOp(ptx_, flatten(op.operands)).emit(strf("wgmma.wait_group.sync.aligned {};", op.attr(0))));
}

}  // namespace tilework::nvidia
