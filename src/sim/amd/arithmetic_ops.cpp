// Constants, elementwise ops, and the packing of pieces.
#include <algorithm>
#include <cmath>
#include <functional>

#include "sim/amd/context.h"

namespace tilework::sim::amd {
namespace {

using ir::Opcode;
using ir::Scalar;

float single(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
uint64_t bitsOfSingle(float value) { return std::bit_cast<uint32_t>(value); }
float flushed(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value; }

/// Missing operands repeat the last.
template <typename Function>
void forEachLane(const Context& context, Function function) {
  const size_t last = context.instruction.inputs.size() - 1;
  const uint64_t* a = context.input(0);
  const uint64_t* b = context.input(std::min<size_t>(1, last));
  const uint64_t* c = context.input(last);
  uint64_t* result = context.result();
  for (int lane = 0, width = context.width; lane < width; ++lane) result[lane] = function(a[lane], b[lane], c[lane]);
}

void runAny(Context& context) { forEachLane(context, context.instruction.scalar); }

void runConstant(Context& context) { std::fill_n(context.result(), context.width, context.instruction.scalar.attr); }

void runSelect(Context& context) {
  forEachLane(context, [](uint64_t condition, uint64_t a, uint64_t b) { return condition != 0 ? a : b; });
}

template <typename Operator>
void runInteger(Context& context) {
  const uint64_t mask = truncateTo(context.instruction.scalar.result, ~uint64_t{0});
  forEachLane(context, [=](uint64_t a, uint64_t b, uint64_t) { return Operator()(a, b) & mask; });
}

/// LLVM leaves a shift beyond the width undefined, and the hardware takes the count's low bits.
void runShift(Context& context) {
  const ir::ScalarOp op = context.instruction.scalar;
  const uint64_t counts = bitsOf(op.result) - 1;
  forEachLane(context, [=](uint64_t a, uint64_t count, uint64_t) {
    if (op.code == Opcode::ShrU) return a >> (count & counts);
    return truncateTo(op.result,
                      op.code == Opcode::Shl ? a << (count & counts) : signExtend(op.result, a) >> (count & counts));
  });
}

template <typename Operator>
void runSingle(Context& context) {
  forEachLane(context, [](uint64_t a, uint64_t b, uint64_t) { return bitsOfSingle(Operator()(single(a), single(b))); });
}

void runExp2(Context& context) {
  forEachLane(context, [](uint64_t a, uint64_t, uint64_t) { return bitsOfSingle(flushed(std::exp2(single(a)))); });
}

void runReciprocalRoot(Context& context) {
  forEachLane(context, [](uint64_t a, uint64_t, uint64_t) {
    return bitsOfSingle(static_cast<float>(1 / std::sqrt(double{flushed(single(a))})));
  });
}

/// The results are consecutive pieces, from number `immediate`, of the inputs laid end to end.
void runRepack(Context& context) {
  const Instruction& in = context.instruction;
  const size_t from = bitsOf(in.scalar.operand);
  const size_t to = bitsOf(in.scalar.result);
  const uint64_t mask = truncateTo(in.scalar.result, ~uint64_t{0});
  for (size_t i = 0; i < in.results.size(); ++i) {
    uint64_t* result = context.result(i);
    std::fill_n(result, context.width, 0);
    for (size_t done = 0; done < to; done += from) {
      const size_t bit = (in.immediate + i) * to + done;
      const uint64_t* source = context.input(bit / from);
      const size_t skipped = bit % from;
      for (int lane = 0, width = context.width; lane < width; ++lane)
        result[lane] |= (source[lane] >> skipped << done) & mask;
    }
  }
}

Handler handlerFor(const ir::ScalarOp& op) {
  const bool isSingle = op.result == Scalar::F32;
  switch (op.code) {
    case Opcode::Select: return runSelect;
    case Opcode::Add: return runInteger<std::plus<>>;
    case Opcode::Sub: return runInteger<std::minus<>>;
    case Opcode::Mul: return runInteger<std::multiplies<>>;
    case Opcode::And: return runInteger<std::bit_and<>>;
    case Opcode::Or: return runInteger<std::bit_or<>>;
    case Opcode::Xor: return runInteger<std::bit_xor<>>;
    case Opcode::Shl:
    case Opcode::ShrS:
    case Opcode::ShrU: return runShift;
    case Opcode::FAdd: return isSingle ? runSingle<std::plus<>> : runAny;
    case Opcode::FSub: return isSingle ? runSingle<std::minus<>> : runAny;
    case Opcode::FMul: return isSingle ? runSingle<std::multiplies<>> : runAny;
    default: return runAny;
  }
}

Handler decodeText(std::string_view text, ir::ScalarOp& op) {
  if (text == "@llvm.amdgcn.exp2.f32") return runExp2;
  if (text == "@llvm.amdgcn.rsq.f32") return runReciprocalRoot;
  op.code = text.starts_with("@llvm.minnum.")   ? Opcode::FMin
            : text.starts_with("@llvm.maxnum.") ? Opcode::FMax
            : text.starts_with("fdiv $0, #1")   ? Opcode::FDiv
                                                : op.code;
  return has(op.code, ir::kElementwise) ? runAny : nullptr;
}

}  // namespace

bool decodeArithmetic(const ir::Op& op, Instruction& out) {
  if (op.code == Opcode::Const) {
    out.run = runConstant;
  } else if (op.code == Opcode::Pack || op.code == Opcode::Extract) {
    out.run = runRepack;
    out.immediate = op.code == Opcode::Extract ? op.attr(0) : 0;
  } else if (op.code == Opcode::Compute) {
    out.run = decodeText(op.text, out.scalar);
  } else if (has(op.code, ir::kElementwise)) {
    out.run = handlerFor(out.scalar);
  }
  return out.run != nullptr;
}

}  // namespace tilework::sim::amd
