#include "amd/wave_builder.h"

#include <numbers>

#include "support/format.h"

namespace tilework::amd {

using namespace ir;

namespace {

bool isNativeOnHalves(Opcode code) {
  return code == Opcode::FAdd || code == Opcode::FSub || code == Opcode::FMul || code == Opcode::Fma ||
         code == Opcode::Cmp;
}

}  // namespace

Values WaveBuilder::machine(std::string text, Values operands, const std::vector<Type>& results,
                            gpu::Mobility mobility) {
  Op& op = fn[create(Opcode::Machine, std::move(operands), results, attributes(0, mobility))];
  op.text = std::move(text);
  return op.results;
}

Value WaveBuilder::toVector(const Values& pieces, Scalar element) {
  const int count = static_cast<int>(pieces.size()) * bitsOf(fn.element(pieces[0])) / bitsOf(element);
  if (count > 1) return emit(Opcode::Pack, {element, {count}}, pieces);
  return pieces.size() == 1 ? cast(Opcode::Bitcast, pieces[0], element) : emit(Opcode::Pack, element, pieces);
}

Values WaveBuilder::fromVector(Value vector) {
  if (!fn.type(vector).isTile()) return {vector};
  Values elements;
  for (int i = 0; i < fn.type(vector).size(); ++i)
    elements.push_back(emit(Opcode::Extract, fn.element(vector), {vector}, {i}));
  return elements;
}

Value WaveBuilder::reassembled(const Type& type, const Values& pieces) const {
  Value whole;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Op* piece = fn.definer(pieces[i], Opcode::Extract);
    if (piece == nullptr || piece->attr<size_t>(0) != i || (whole && piece->operands[0] != whole)) return {};
    whole = piece->operands[0];
  }
  return fn.type(whole) == type ? whole : Value{};
}

Value WaveBuilder::simplify(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  if (type.isTile()) return reassembled(type, operands);
  if (const Value simpler = ThreadBuilder::simplify(code, type, operands, attrs)) return simpler;
  if (!has(code, kElementwise)) return {};
  const Scalar source = fn.element(operands[0]);
  if (source == Scalar::F16 && isNativeOnHalves(code)) return {};
  Value own;
  if (code == Opcode::FCast && isFloat8(source) && type.element == Scalar::F16) {
    own = widenToHalf({*this, operands[0]});
  } else if (source == Scalar::F32 || source == Scalar::F64) {
    own = expandFloat(code, operands, attrs);
  } else if (code >= Opcode::DivS && code <= Opcode::RemU && bitsOf(source) >= 32 && divisors != nullptr &&
             !fn.constantBits(operands[1])) {
    own = divisors->divide(*this, code, operands);
  }
  return own ? own : legalizer_.expand(code, type, operands, attrs);
}

/// Both formats fit into the bits of an f16, and only in a NaN does adding one carry into the exponent's spare bit.
Value WaveBuilder::widenToHalf(Expression x) {
  const Expression bits = x.bits().cast(Opcode::SExt, Scalar::I16);
  if (x.element() == Scalar::F8E5M2) return (bits << 8).as(Scalar::F16);
  const Expression shifted = (bits << 7) & 0xBF80;
  return (((shifted + 0x80) & 0x4000) | shifted).as(Scalar::F16) * 256;
}

Value WaveBuilder::expandFloat(Opcode code, const Values& operands, const Attributes& attrs) {
  const Expression x(*this, operands[0]);
  if (code == Opcode::FMin || code == Opcode::FMax) {
    const Expression y(*this, operands[1]);
    const std::string callee = strf("@llvm.{}.{}", code == Opcode::FMin ? "minnum" : "maxnum", nameOf(x.element()));
    const Expression extreme(*this, compute(callee, x.element(), operands));
    return attrs[0] == 0 ? extreme : extreme.unless(x.differs(x) | y.differs(y), x + y);
  }
  if (x.element() != Scalar::F32) return {};
  // The instructions take and give no denormals.
  switch (code) {
    case Opcode::FDiv:
      return attrs[0] == 0 ? compute("fdiv $0, #1, !fpmath !{float 2.0}", Scalar::F32, operands) : Value{};
    case Opcode::Exp2: return compute("@llvm.amdgcn.exp2.f32", Scalar::F32, operands);
    case Opcode::Exp: {
      const Expression root = (x * (std::numbers::log2e / 2)).apply(Opcode::Exp2);
      return root * root;
    }
    case Opcode::Rsqrt: {
      const Expression isTiny = x < 0x1p-126;
      const Expression root(*this, compute("@llvm.amdgcn.rsq.f32", Scalar::F32, {x * x.like(0x1p24).where(isTiny, 1)}));
      return root * x.like(0x1p12).where(isTiny, 1);
    }
    default: return {};
  }
}

}  // namespace tilework::amd
