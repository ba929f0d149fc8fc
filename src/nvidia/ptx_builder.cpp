#include "nvidia/ptx_builder.h"

#include <numbers>

#include "nvidia/instructions.h"
#include "nvidia/narrow_pairs.h"
#include "opt/division.h"
#include "opt/math.h"
#include "opt/narrow_floats.h"
#include "support/error.h"

namespace tilework::nvidia {

using namespace ir;

namespace {

bool readsSigned(Opcode code, const Attributes& attrs) {
  if (code == Opcode::Cmp) return static_cast<Predicate>(attrs[0]) < Predicate::LtU;
  return code == Opcode::DivS || code == Opcode::RemS || code == Opcode::ShrS || code == Opcode::MinS ||
         code == Opcode::MaxS || code == Opcode::Abs;
}

bool isShift(Opcode code) { return code == Opcode::Shl || code == Opcode::ShrS || code == Opcode::ShrU; }

}  // namespace

Values PtxBuilder::machine(std::string text, Values operands, const std::vector<Type>& results, int tied) {
  Op& op = fn[create(Opcode::Machine, std::move(operands), results, attributes(tied, mobility))];
  op.text = std::move(text);
  return op.results;
}

Value PtxBuilder::simplify(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  if (const Value simpler = ThreadBuilder::simplify(code, type, operands, attrs)) return simpler;
  const Scalar result = type.element;
  switch (code) {
    case Opcode::Pack: return expandPack(result, operands);
    case Opcode::Select:
      if (result != Scalar::I1) return {};
      return apply(Opcode::Xor,
                   {operands[2], apply(Opcode::And, {operands[0], apply(Opcode::Xor, {operands[1], operands[2]})})});
    case Opcode::Bitcast:
    case Opcode::AddPtr: return {};
    case Opcode::SExt:
    case Opcode::ZExt:
    case Opcode::Trunc:
    case Opcode::SToF:
    case Opcode::UToF: return expandIntegerCast(code, result, operands[0]);
    case Opcode::FToS:
    case Opcode::FToU: return expandFloatToInt(code, result, operands[0]);
    case Opcode::FCast: return expandFloatCast(result, operands[0], static_cast<Rounding>(attrs[0]));
    default:
      if (!has(code, kElementwise)) return {};
      return isFloat(fn.element(operands[0])) ? expandFloat(code, result, operands, attrs)
                                              : expandInteger(code, result, operands, attrs);
  }
}

Value PtxBuilder::expandInteger(Opcode code, Scalar type, const Values& operands, const Attributes& attrs) {
  const int bits = bitsOf(fn.element(operands[0]));
  if (bits == 64 && isShift(code)) {
    const Value count = cast(Opcode::Trunc, withConstant(Opcode::MinU, operands[1], 64), Scalar::I32);
    const char* name = code == Opcode::Shl ? "shl.b64" : code == Opcode::ShrS ? "shr.s64" : "shr.u64";
    return compute(strf("{} $0, $1, $2;", name), type, {operands[0], count});
  }
  const bool divides = code == Opcode::DivS || code == Opcode::DivU || code == Opcode::RemS || code == Opcode::RemU;
  // The assembler would divide in earnest, even by 4.
  if (const int64_t divisor = fn.constantInt(operands.back()).value_or(0); divides && bits >= 32 && divisor > 0) {
    return opt::divideByConstant(*this, code, operands[0], divisor);
  }
  if (divides && bits >= 32 && divisors != nullptr) return divisors->divide(*this, code, operands);
  const bool isBitwise = code == Opcode::And || code == Opcode::Or || code == Opcode::Xor;
  const bool ignoresUpperBits = code == Opcode::Add || code == Opcode::Sub || code == Opcode::Mul;
  if (bits >= 32 || isBitwise || (ignoresUpperBits && bits > 1)) return {};

  Values wide;
  for (const Value operand : operands) {
    const bool isCount = isShift(code) && !wide.empty();
    wide.push_back(cast(readsSigned(code, attrs) && !isCount ? Opcode::SExt : Opcode::ZExt, operand, Scalar::I32));
  }
  if (code == Opcode::Cmp) return emit(code, type, wide, attrs);
  const Value result =
      code == Opcode::MulHiU ? withConstant(Opcode::ShrU, mul(wide[0], wide[1]), bits) : apply(code, wide);
  return cast(Opcode::Trunc, result, type);
}

Value PtxBuilder::expandFloat(Opcode code, Scalar type, const Values& operands, const Attributes& attrs) {
  const Scalar source = fn.element(operands[0]);
  if (bitsOf(source) < 32) {
    if (code == Opcode::FNeg || code == Opcode::FAbs) {
      const Value bits = cast(Opcode::Bitcast, operands[0], intOfBits(bitsOf(source)));
      const int64_t sign = int64_t{1} << (bitsOf(source) - 1);
      return cast(
          Opcode::Bitcast,
          code == Opcode::FNeg ? withConstant(Opcode::Xor, bits, sign) : withConstant(Opcode::And, bits, sign - 1),
          type);
    }
    const bool isNative = code == Opcode::FAdd || code == Opcode::FSub || code == Opcode::FMul || code == Opcode::Fma;
    const bool hasUnit = source == Scalar::F16 ||
                         (source == Scalar::BF16 && (code == Opcode::Fma ? architecture.isAmpereOrLater()
                                                                         : architecture.hasBFloat16Arithmetic()));
    if (isNative && hasUnit) return {};
    Values wide;
    for (const Value operand : operands) wide.push_back(cast(Opcode::FCast, operand, Scalar::F32));
    if (code == Opcode::Fma && source == Scalar::BF16) {
      // Rounding to odd on the way keeps the second rounding right.
      const Expression below(*this, compute("fma.rm.f32 $0, $1, $2, $3;", Scalar::F32, wide));
      const Value above = compute("fma.rp.f32 $0, $1, $2, $3;", Scalar::F32, wide);
      return cast(Opcode::FCast, below.where((below.bits() & 1).equals(1), above), type);
    }
    return code == Opcode::Cmp ? emit(code, type, wide, attrs) : cast(Opcode::FCast, apply(code, wide, attrs), type);
  }
  const bool isSingle = source == Scalar::F32;
  switch (code) {
    case Opcode::Exp: {
      if (!isSingle) break;
      // The instruction flushes denormals; squaring the root reaches them without a test.
      const Value root =
          apply(Opcode::Exp2, {apply(Opcode::FMul, {operands[0], floatConstant(type, std::numbers::log2e / 2)})});
      return apply(Opcode::FMul, {root, root});
    }
    case Opcode::Exp2:
      if (!isSingle) break;
      return {};
    case Opcode::Rsqrt:
      return isSingle ? Value{}
                      : apply(Opcode::FDiv, {floatConstant(type, 1), apply(Opcode::Sqrt, operands, {1})}, {1});
    case Opcode::FMin:
    case Opcode::FMax:
      if ((isSingle && architecture.isAmpereOrLater()) || attrs[0] == 0) return {};
      return select(apply(Opcode::Or, {isNan(operands[0]), isNan(operands[1])}), apply(Opcode::FAdd, operands),
                    apply(code, operands, {0}));
    case Opcode::Log:
    case Opcode::Log2:
    case Opcode::Sin:
    case Opcode::Cos:
    case Opcode::Tanh:
    case Opcode::Erf:
    case Opcode::FRem: break;
    default: return {};
  }
  return opt::expandMath(*this, code, operands, true);
}

Value PtxBuilder::expandIntegerCast(Opcode code, Scalar type, Value operand) {
  const Scalar source = fn.element(operand);
  const bool isSigned = code == Opcode::SExt || code == Opcode::SToF;
  if (isFloat(type)) {
    if (source == Scalar::I1) return select(operand, floatConstant(type, isSigned ? -1 : 1), floatConstant(type, 0));
    if (isFloat8(type)) return cast(Opcode::FCast, cast(code, operand, Scalar::F32), type);
    if (type == Scalar::BF16 && !architecture.hasBFloat16Arithmetic())
      return opt::faithfulFloat(code, {*this, operand}).cast(Opcode::FCast, type);
    return bitsOf(source) >= 32 ? Value{}
                                : cast(code, cast(isSigned ? Opcode::SExt : Opcode::ZExt, operand, Scalar::I32), type);
  }
  if (source == Scalar::I1) return select(operand, constant(type, isSigned ? ~uint64_t{0} : 1), constant(type, 0));
  if (type == Scalar::I1) return compare(Predicate::Ne, withConstant(Opcode::And, operand, 1), constant(source, 0));
  return {};
}

Value PtxBuilder::expandFloatToInt(Opcode code, Scalar type, Value operand) {
  const Scalar source = fn.element(operand);
  const bool isSigned = code == Opcode::FToS;
  if (bitsOf(source) < 32) return cast(code, cast(Opcode::FCast, operand, Scalar::F32), type);
  if (bitsOf(type) < 32) {
    const int64_t largest = (int64_t{1} << (bitsOf(type) - (isSigned ? 1 : 0))) - 1;
    const Value capped = withConstant(Opcode::MinS, cast(Opcode::FToS, operand, Scalar::I32), largest);
    return cast(Opcode::Trunc, withConstant(Opcode::MaxS, capped, isSigned ? -largest - 1 : 0), type);
  }
  const Value converted = compute(
      strf("cvt.rzi.{}{}.{} $0, $1;", isSigned ? 's' : 'u', bitsOf(type), floatSuffix(source)), type, {operand});
  // With 64 bits on either side the hardware turns NaN into the sign bit.
  return source == Scalar::F32 && type == Scalar::I32 ? converted
                                                      : select(isNan(operand), constant(type, 0), converted);
}

Value PtxBuilder::expandFloatCast(Scalar type, Value operand, Rounding rounding) {
  const Scalar source = fn.element(operand);
  const auto then = [&](Value value) {
    return fn.element(value) == type ? value : emit(Opcode::FCast, type, {value}, attributes(rounding));
  };
  const Op* piece = fn.definer(operand, Opcode::Extract);
  if (source == type) return operand;
  if (const Value emulated = emulateFloatCast(type, operand, rounding)) return emulated;
  if (isFloat8(source)) {
    // Neighbours convert together.
    Value pair = piece != nullptr ? piece->operands[0] : operand;
    const int index = piece != nullptr ? piece->attr(0) : 0;
    if (bitsOf(fn.element(pair)) > 16) pair = emit(Opcode::Extract, Scalar::I16, {pair}, {index / 2});
    const Value halves = compute(strf("cvt.rn.f16x2.{}x2 $0, $1;", floatSuffix(source)), Scalar::I32, {pair});
    return then(emit(Opcode::Extract, Scalar::F16, {halves}, {index % 2}));
  }
  if (bitsOf(source) == 16 && type != Scalar::F32) return then(cast(Opcode::FCast, operand, Scalar::F32));
  if (source == Scalar::BF16 && piece != nullptr && fn.element(piece->operands[0]) == Scalar::I32) {
    const Value word = piece->operands[0];
    return cast(Opcode::Bitcast,
                piece->attr(0) == 0 ? withConstant(Opcode::Shl, word, 16) : withConstant(Opcode::And, word, 0xFFFF0000),
                type);
  }
  if (source == Scalar::BF16 && !architecture.hasBFloat16Arithmetic()) return opt::widenByHand({*this, operand});
  return isFloat8(type) ? narrowToFloat8(type, operand, rounding) : Value{};
}

Value PtxBuilder::emulateFloatCast(Scalar type, Value operand, Rounding rounding) {
  const Expression x(*this, operand);
  const auto then = [&](Value value) { return emit(Opcode::FCast, type, {value}, attributes(rounding)); };
  if (isFloat8(x.element()) && !architecture.hasFloat8()) {
    // Both formats fit into the bits of an f16, and only in a NaN does adding one carry into the exponent's spare bit.
    const Expression bits = x.bits().cast(Opcode::SExt, Scalar::I32);
    const auto half = [](Expression word) { return word.cast(Opcode::Trunc, Scalar::I16).as(Scalar::F16); };
    if (x.element() == Scalar::F8E5M2) return then(half(bits << 8));
    const Expression shifted = (bits << 7) & 0xBF80;
    return then(half(((shifted + 0x80) & 0x4000) | shifted) * 256);
  }
  const bool lacksType =
      isFloat8(type) ? !architecture.hasFloat8() : type == Scalar::BF16 && !architecture.isAmpereOrLater();
  if (x.element() == Scalar::F64 && (lacksType || (type == Scalar::BF16 && !architecture.hasBFloat16Arithmetic()))) {
    return then(opt::truncateToSingle(x, true));
  }
  return lacksType && x.element() == Scalar::F32 ? Value(opt::narrowByHand(x, type, rounding)) : Value{};
}

Value PtxBuilder::narrowToFloat8(Scalar type, Value operand, Rounding rounding) {
  const auto magnitude = [&](Value value) {
    return apply(Opcode::FAbs, {cast(Opcode::FCast, value, fn.element(operand))});
  };
  const auto adjusted = [&](Value value, Opcode how, Value flag) {
    const Scalar integer = intOfBits(bitsOf(fn.element(value)));
    return cast(Opcode::Bitcast, apply(how, {cast(Opcode::Bitcast, value, integer), cast(Opcode::ZExt, flag, integer)}),
                fn.element(value));
  };
  if (rounding == Rounding::TowardZero) {
    const Value nearest = cast(Opcode::FCast, operand, type);
    return adjusted(nearest, Opcode::Sub, compare(Predicate::Gt, magnitude(nearest), magnitude(operand)));
  }
  if (fn.element(operand) == Scalar::F32) return {};
  // Rounding to odd on the way keeps the second rounding right.
  const Value single = emit(Opcode::FCast, Scalar::F32, {operand}, attributes(Rounding::TowardZero));
  return cast(Opcode::FCast,
              adjusted(single, Opcode::Or, compare(Predicate::Lt, magnitude(single), magnitude(operand))), type);
}

Value PtxBuilder::expandPack(Scalar type, const Values& pieces) {
  if (pieces.size() == 4) {
    const auto half = [&](size_t first) { return emit(Opcode::Pack, Scalar::I16, {pieces[first], pieces[first + 1]}); };
    return emit(Opcode::Pack, type, {half(0), half(2)});
  }
  const Scalar element = fn.element(pieces[0]);
  if (element == Scalar::F16 || (element == Scalar::BF16 && architecture.hasBFloat16Arithmetic())) {
    if (const Value word = packConvertedPair(*this, pieces[0], pieces[1])) return word;
  }
  const auto singleBehind = [&](Value piece) {
    const Op* op = fn.definer(piece, Opcode::FCast);
    const bool narrows = op != nullptr && bitsOf(element) < 32 && fn.element(op->operands[0]) == Scalar::F32;
    return narrows && op->attr<Rounding>(0) == Rounding::NearestEven ? op->operands[0] : Value{};
  };
  const Value low = singleBehind(pieces[0]);
  const Value high = singleBehind(pieces[1]);
  if (!low || !high || !architecture.isAmpereOrLater()) return {};
  return compute(strf("cvt.rn{}.{}x2.f32 $0, $1, $2;", isFloat8(element) ? ".satfinite" : "", floatSuffix(element)),
                 type, {high, low});
}

}  // namespace tilework::nvidia
