#include "nvidia/instructions.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace tilework::nvidia {

using namespace ir;

namespace {

struct IntegerInstruction {
  Opcode code;
  std::string_view name;  ///< The width follows.
};

constexpr std::array kIntegerInstructions = std::to_array<IntegerInstruction>({
    {Opcode::Add, "add.s"},  {Opcode::Sub, "sub.s"},  {Opcode::Mul, "mul.lo.s"}, {Opcode::MulHiU, "mul.hi.u"},
    {Opcode::DivS, "div.s"}, {Opcode::DivU, "div.u"}, {Opcode::RemS, "rem.s"},   {Opcode::RemU, "rem.u"},
    {Opcode::And, "and.b"},  {Opcode::Or, "or.b"},    {Opcode::Xor, "xor.b"},    {Opcode::Shl, "shl.b"},
    {Opcode::ShrS, "shr.s"}, {Opcode::ShrU, "shr.u"}, {Opcode::MinS, "min.s"},   {Opcode::MinU, "min.u"},
    {Opcode::MaxS, "max.s"}, {Opcode::MaxU, "max.u"}, {Opcode::Abs, "abs.s"},
});

std::string floatName(const Op& op, Scalar type, bool mayFuse) {
  const std::string rounding = mayFuse && bitsOf(type) >= 32 ? "" : ".rn";
  const bool isExact = type == Scalar::F64 || (!op.attrs.empty() && op.attrs[0] != 0);
  switch (op.code) {
    case Opcode::FAdd: return "add" + rounding;
    case Opcode::FSub: return "sub" + rounding;
    case Opcode::FMul: return "mul" + rounding;
    case Opcode::Fma: return "fma.rn";
    case Opcode::FDiv: return isExact ? "div.rn" : "div.full";
    case Opcode::FNeg: return "neg";
    case Opcode::FAbs: return "abs";
    case Opcode::FMin: return op.attr<bool>(0) ? "min.NaN" : "min";
    case Opcode::FMax: return op.attr<bool>(0) ? "max.NaN" : "max";
    case Opcode::Sqrt: return isExact ? "sqrt.rn" : "sqrt.approx";
    case Opcode::Rsqrt: return "rsqrt.approx";
    case Opcode::Exp2: return "ex2.approx.ftz";
    case Opcode::Floor: return strf("cvt.rmi.{}", floatSuffix(type));
    case Opcode::Ceil: return strf("cvt.rpi.{}", floatSuffix(type));
    default: internalError("PTX has no instruction for {} on {}", infoOf(op.code).name, nameOf(type));
  }
}

std::string comparisonName(Predicate predicate, Scalar type) {
  static constexpr std::array kNames{"eq", "ne", "lt", "le", "gt", "ge", "lt", "le", "gt", "ge"};
  const char* name = kNames[static_cast<size_t>(predicate)];
  if (isFloat(type)) return strf("setp.{}{}.{}", name, predicate == Predicate::Ne ? "u" : "", floatSuffix(type));
  return strf("setp.{}.{}{}", name, predicate >= Predicate::LtU ? 'u' : 's', bitsOf(type));
}

/// ptxas 12.8 and 13.0 forget NaN when they decide an ordered comparison of f32 from ranges, as in `abs(x) >= 0`. The
/// negated opposite is safe, and becomes the same machine instruction.
std::string orderedComparison(Predicate predicate) {
  static constexpr std::array kOpposites{"geu", "gtu", "leu", "ltu"};
  const auto index = static_cast<size_t>(predicate) - static_cast<size_t>(Predicate::Lt);
  return strf("setp.{}.f32 $0, $1, $2; not.pred $0, $0;", kOpposites.at(index));
}

std::string conversionName(const Op& op, Scalar to, Scalar from) {
  switch (op.code) {
    case Opcode::SExt: return strf("cvt.s{}.s{}", bitsOf(to), bitsOf(from));
    case Opcode::ZExt: return strf("cvt.u{}.u{}", bitsOf(to), bitsOf(from));
    case Opcode::SToF: return strf("cvt.rn.{}.s{}", floatSuffix(to), bitsOf(from));
    case Opcode::UToF: return strf("cvt.rn.{}.u{}", floatSuffix(to), bitsOf(from));
    case Opcode::FCast: {
      const char* rounding = bitsOf(to) > bitsOf(from)                      ? ""
                             : op.attr<Rounding>(0) == Rounding::TowardZero ? ".rz"
                                                                            : ".rn";
      return strf("cvt{}.{}.{}", rounding, floatSuffix(to), floatSuffix(from));
    }
    default:
      if (registerBits(to) == 1) return "mov.pred";
      if (registerBits(to) == registerBits(from)) return strf("mov.b{}", registerBits(to));
      return strf("cvt.u{}.u{}", registerBits(to), registerBits(from));
  }
}

std::string extraction(int pieceBits, int wordBits, int index) {
  if (pieceBits > 8) {
    return strf("{{ .reg .b{} t; mov.b{} {}, $1; }}", pieceBits, wordBits, index == 0 ? "{$0, t}" : "{t, $0}");
  }
  if (wordBits == 16) return strf("shr.b16 $0, $1, {};", 8 * index);
  return strf("{{ .reg .b32 t; shr.b32 t, $1, {}; cvt.u16.u32 $0, t; }}", 8 * index);
}

}  // namespace

std::string_view floatSuffix(Scalar type) { return isFloat8(type) ? nameOf(type).substr(2) : nameOf(type); }

int registerBits(Scalar type) { return type == Scalar::I1 ? 1 : std::max(16, bitsOf(type)); }

std::string instructionFor(const Function& fn, const Op& op, bool mayFuse) {
  static constexpr std::array kOperands{" $0;", " $0, $1;", " $0, $1, $2;", " $0, $1, $2, $3;"};
  const Scalar type = fn.element(op.result());
  const Scalar source = op.operands.empty() ? type : fn.element(op.operands.back());
  const char* operands = kOperands[op.operands.size()];
  switch (op.code) {
    case Opcode::ProgramId: return strf("mov.u32 $0, %ctaid.{};", "xyz"[op.attr(0)]);
    case Opcode::NumPrograms: return strf("mov.u32 $0, %nctaid.{};", "xyz"[op.attr(0)]);
    case Opcode::Cmp:
      if (source == Scalar::F32 && op.attr<Predicate>(0) >= Predicate::Lt)
        return orderedComparison(op.attr<Predicate>(0));
      return comparisonName(op.attr<Predicate>(0), source) + operands;
    case Opcode::Select:
      return strf("selp.{}{} $0, $2, $3, $1;", isFloat(type) && bitsOf(type) >= 32 ? 'f' : 'b', registerBits(type));
    case Opcode::AddPtr:
      if (source == Scalar::I64 && op.attr(0) == 1) return "add.s64 $0, $1, $2;";
      return strf("mad.{} $0, $2, {}, $1;", source == Scalar::I64 ? "lo.s64" : "wide.s32", op.attr(0));
    case Opcode::Pack:
      if (bitsOf(source) > 8) return strf("mov.b{} $0, {{$1, $2}};", bitsOf(type));
      return "{ .reg .b16 t, u; and.b16 t, $1, 255; shl.b16 u, $2, 8; or.b16 $0, t, u; }";
    case Opcode::Extract: return extraction(bitsOf(type), bitsOf(source), op.attr(0));
    case Opcode::FCast:
      if (isFloat8(type)) return strf("cvt.rn.satfinite.{}x2.f32 $0, $1, $1;", floatSuffix(type));
      [[fallthrough]];
    case Opcode::SExt:
    case Opcode::ZExt:
    case Opcode::Trunc:
    case Opcode::SToF:
    case Opcode::UToF:
    case Opcode::Bitcast: return conversionName(op, type, source) + operands;
    default: break;
  }
  const auto* integer = std::ranges::find(kIntegerInstructions, op.code, &IntegerInstruction::code);
  if (integer == kIntegerInstructions.end())
    return strf("{}.{}{}", floatName(op, type, mayFuse), floatSuffix(type), operands);
  if (type == Scalar::I1) return strf("{}pred{}", integer->name.substr(0, integer->name.size() - 1), operands);
  return strf("{}{}{}", integer->name, registerBits(type), operands);
}

}  // namespace tilework::nvidia
