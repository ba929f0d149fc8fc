// Instructions that compute. Approximate ones get the target's own functions, which are at least as exact.
#include <array>
#include <cmath>

#include "ir/scalar.h"
#include "ptx/expander.h"

namespace tilework::ptx {

using namespace ir;

namespace {

template <typename T, size_t kCount>
std::optional<T> lookUp(const std::array<std::pair<std::string_view, T>, kCount>& table, std::string_view name) {
  for (const auto& [known, value] : table) {
    if (known == name) return value;
  }
  return std::nullopt;
}

constexpr std::array<std::pair<std::string_view, Opcode>, 6> kFunctions{{
    {"rsqrt", Opcode::Rsqrt},
    {"ex2", Opcode::Exp2},
    {"lg2", Opcode::Log2},
    {"sin", Opcode::Sin},
    {"cos", Opcode::Cos},
    {"tanh", Opcode::Tanh},
}};

/// For signed operands, and for unsigned ones.
constexpr std::array<std::pair<std::string_view, std::array<Opcode, 2>>, 9> kIntegerOps{{
    {"add", {Opcode::Add, Opcode::Add}},
    {"sub", {Opcode::Sub, Opcode::Sub}},
    {"div", {Opcode::DivS, Opcode::DivU}},
    {"rem", {Opcode::RemS, Opcode::RemU}},
    {"min", {Opcode::MinS, Opcode::MinU}},
    {"max", {Opcode::MaxS, Opcode::MaxU}},
    {"and", {Opcode::And, Opcode::And}},
    {"or", {Opcode::Or, Opcode::Or}},
    {"xor", {Opcode::Xor, Opcode::Xor}},
}};

Expression withSignOf(Expression magnitude, Expression signs) {
  const uint64_t sign = uint64_t{1} << (bitsOf(magnitude.element()) - 1);
  return ((magnitude.bits() & (sign - 1)) | (signs.bits() & sign)).as(magnitude.element());
}

Expression toUnitInterval(Expression value) { return value.apply(Opcode::FMax, 0.0, {0}).atMost(1.0); }

}  // namespace

Expression Expander::compute(const DataType& type) {
  const std::string_view name = instruction_->opcode;
  if (name == "cvt") return convert(type);
  if (name == "setp") return compare(type);
  if (name == "selp") {
    const X chosen = read(1, type.element);
    const X other = read(2, type.element);
    return chosen.where(read(3, Scalar::I1), other);
  }
  if (!type.isFloat()) return computeInteger(type);
  if (isFloat8(type.element)) refuse();
  std::vector<X> lanes;
  for (int lane = 0; lane < type.lanes; ++lane) {
    X value = flushed(computeFloat(type, lane));
    if (take("relu")) value = value.atLeast(0.0);
    lanes.push_back(take("sat") ? toUnitInterval(value) : value);
  }
  return packed(lanes);
}

Expression Expander::flushed(X value) {
  if (!take("ftz") || !isFloat(value.element()) || isFloat8(value.element())) return value;
  const uint64_t exponent = encodeFloat(value.element(), HUGE_VAL);
  return value.where((value.bits() & exponent).differs(0), withSignOf(value.like(0.0), value));
}

Expression Expander::computeFloat(const DataType& type, int lane) {
  const std::string_view name = instruction_->opcode;
  const auto in = [&](size_t index) { return flushed(readLane(index, type, lane)); };
  take("approx");
  take("full");
  // An explicit rounding forbids fusing, and no target fuses an fma any further.
  const bool roundsAlone = take("rn");
  const X a = in(1);
  if (name == "neg" || name == "abs") return a.apply(name == "neg" ? Opcode::FNeg : Opcode::FAbs);
  if (name == "rcp") return a.like(1.0).apply(Opcode::FDiv, a, {1});
  if (const auto function = lookUp(kFunctions, name); function || name == "sqrt") {
    const X wide = type.bits() < 32 ? a.cast(Opcode::FCast, Scalar::F32) : a;
    const Value result = function ? b_.apply(*function, {wide}) : b_.apply(Opcode::Sqrt, {wide}, {1});
    return X(b_, result).cast(Opcode::FCast, type.element);
  }
  const X b = in(2);
  if (name == "add") return roundsAlone ? a.fma(1.0, b) : a + b;
  if (name == "sub") return roundsAlone ? b.fma(-1.0, a) : a - b;
  if (name == "mul") return roundsAlone ? a.fma(b, -0.0) : a * b;
  if (name == "div") return a.apply(Opcode::FDiv, b, {1});
  if (name == "fma" || name == "mad") return a.fma(b, in(3));
  if (name == "copysign") return withSignOf(b, a);
  if (name != "min" && name != "max") refuse();
  const Opcode code = name == "min" ? Opcode::FMin : Opcode::FMax;
  if (!take("xorsign") || !take("abs")) return a.apply(code, b, attributes(take("NaN")));
  const X magnitude = a.apply(Opcode::FAbs);
  const X extreme = magnitude.apply(code, b.apply(Opcode::FAbs), attributes(take("NaN")));
  const X signs = a.bits();
  return withSignOf(extreme, signs ^ b.bits());
}

Expression Expander::computeInteger(const DataType& type) {
  const std::string_view name = instruction_->opcode;
  if (name == "mul" || name == "mad") return multiply(type);
  const X a = read(1, type.element);
  if (name == "not") return a ^ -1;
  if (name == "neg") return a.like(0) - a;
  if (name == "abs") return a.apply(Opcode::Abs);
  if (const auto codes = lookUp(kIntegerOps, name))
    return a.apply((*codes)[type.isSigned ? 0 : 1], read(2, type.element));
  if (name == "shl" || name == "shr") {
    const X distance = resized(read(2, Scalar::I32).apply(Opcode::MinU, type.bits()), type.element);
    return a.apply(name == "shl" ? Opcode::Shl : type.isSigned ? Opcode::ShrS : Opcode::ShrU, distance);
  }
  if (type.bits() < 32) refuse();
  return rearrangeBits(type);
}

Expression Expander::multiply(const DataType& type) {
  const bool isWide = take("wide");
  const bool isHigh = take("hi");
  take("lo");
  if (type.bits() < 16 || (type.bits() == 64 && (isWide || (isHigh && type.isSigned)))) refuse();
  const Scalar wide = (isWide || isHigh) && type.bits() < 64 ? intOfBits(2 * type.bits()) : type.element;
  const auto in = [&](size_t index) {
    return read(index, type.element).cast(type.isSigned ? Opcode::SExt : Opcode::ZExt, wide);
  };
  const X a = in(1);
  X product = a.apply(isHigh && type.bits() == 64 ? Opcode::MulHiU : Opcode::Mul, in(2));
  if (isHigh && type.bits() < 64) product = resized(product >> type.bits(), type.element);
  return instruction_->opcode == "mad" ? product + read(3, product.element()) : product;
}

Expression Expander::countOnes(X bits) {
  const X pairs = bits - ((bits >> 1) & 0x5555555555555555);
  const X low = pairs & 0x3333333333333333;
  const X nibbles = low + ((pairs >> 2) & 0x3333333333333333);
  const X bytes = (nibbles + (nibbles >> 4)) & 0x0F0F0F0F0F0F0F0F;
  return resized((bytes * 0x0101010101010101) >> (bitsOf(bits.element()) - 8), Scalar::I32);
}

Expression Expander::rearrangeBits(const DataType& type) {
  const std::string_view name = instruction_->opcode;
  const int width = type.bits();
  const auto count = [&](size_t index) { return resized(read(index, Scalar::I32) & 0xFF, type.element); };
  X a = read(1, type.element);
  if (name == "popc") return countOnes(a);
  if (name == "clz") {
    for (int distance = 1; distance < width; distance *= 2) a = a | (a >> distance);
    return countOnes(a ^ -1);
  }
  if (name == "brev") {
    for (int run = 1; run < width; run *= 2) {
      const uint64_t lower = ~uint64_t{0} / ((uint64_t{1} << run) + 1);
      const X raised = (a & lower) << run;
      a = raised | ((a >> run) & lower);
    }
    return a;
  }
  if (name == "bfe") {
    const X start = count(2);
    const X length = count(3);
    const X unused = a.like(width) - length.apply(Opcode::MinU, width);
    const Opcode down = type.isSigned ? Opcode::ShrS : Opcode::ShrU;
    return (a.apply(down, start) << unused).apply(down, unused);
  }
  const X b = read(2, type.element);
  if (name == "bfi") {
    const X start = count(3);
    const X ones = a.like(-1);
    const X field = ((ones << count(4)) ^ -1) << start;
    return b ^ (((a << start) ^ b) & field);
  }
  if (width != 32) refuse();
  const X c = read(3, Scalar::I32);
  if (name == "lop3") {
    X result = a.like(0);
    for (int row = 0; row < 8; ++row) {
      if ((operand(4).bits >> row & 1) == 0) continue;
      X term = (row & 4) != 0 ? a : a ^ -1;
      term = term & ((row & 2) != 0 ? b : b ^ -1);
      result = result | (term & ((row & 1) != 0 ? c : c ^ -1));
    }
    return result;
  }
  const X both = packed({a, b});
  if (name == "shf") {
    const X distance = resized(take("wrap") || !take("clamp") ? c & 31 : c.apply(Opcode::MinU, 32), Scalar::I64);
    return resized(take("r") || !take("l") ? both >> distance : (both << distance) >> 32, Scalar::I32);
  }
  if (name != "prmt") refuse();
  std::vector<X> bytes;
  for (int i = 0; i < 4; ++i) {
    const X selector = c >> 4 * i;
    const X byte = resized(both >> resized((selector & 7) << 3, Scalar::I64), Scalar::I8);
    const X sign = byte.apply(Opcode::ShrS, 7);
    bytes.push_back(byte.where((selector & 8).equals(0), sign));
  }
  return packed(bytes);
}

Expression Expander::compare(const DataType& type) {
  if (type.lanes != 1 || isFloat8(type.element)) refuse();
  const X a = flushed(read(1, type.element));
  const X b = flushed(read(2, type.element));
  const X firstIsNan = a.differs(a);
  const X isUnordered = firstIsNan | b.differs(b);
  static constexpr std::array<std::string_view, 10> kNames{"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"};
  std::optional<X> holds;
  if (take("nan") || take("num")) holds = isUnordered ^ (take("num") ? 1 : 0);
  for (size_t i = 0; i < (type.isFloat() ? 6 : kNames.size()); ++i) {
    const bool orUnordered = take(std::string(kNames[i]) + "u");
    if (!orUnordered && !take(kNames[i])) continue;
    const bool isUnsigned = i >= 2 && i < 6 && !type.isFloat() && !type.isSigned;
    const X plain = a.compare(static_cast<Predicate>(isUnsigned ? i + 4 : i), b);
    holds = orUnordered ? plain | isUnordered : plain & (isUnordered ^ 1);
  }
  if (!holds) refuse();
  for (const char* name : {"and", "or", "xor"}) {
    if (take(name)) return holds->apply((*lookUp(kIntegerOps, name))[0], read(3, Scalar::I1));
  }
  return *holds;
}

Expression Expander::convert(const DataType& to) {
  const DataType from = takeType();
  if (from.lanes > to.lanes || from.bits() == 1 || to.bits() == 1) refuse();
  std::vector<X> lanes;
  for (int lane = 0; lane < to.lanes; ++lane) {
    // Of two sources, the first goes to the upper lane.
    const X value = from.lanes == to.lanes ? readLane(1, from, lane) : read(2 - lane, from.element);
    lanes.push_back(convertNumber(from.bits() == 32 ? flushed(value) : value, from, to));
  }
  return to.isFloat() ? packed(lanes) : lanes[0].cast(to.isSigned ? Opcode::SExt : Opcode::ZExt, Scalar::I64);
}

Expression Expander::roundToWhole(X value) {
  if (take("rmi")) return value.apply(Opcode::Floor);
  if (take("rpi")) return value.apply(Opcode::Ceil);
  const bool truncates = take("rzi");
  if (!truncates && !take("rni")) return value;
  const X magnitude = value.apply(Opcode::FAbs);
  if (truncates) return withSignOf(magnitude.apply(Opcode::Floor), value);
  // From this number on there are no fractions, so adding it rounds them away.
  const double whole = value.element() == Scalar::F32 ? 0x1p23 : 0x1p52;
  const X rounded = withSignOf(magnitude + whole - whole, value);
  return rounded.where(magnitude < whole, value);
}

Expression Expander::convertNumber(X value, const DataType& from, const DataType& to) {
  take("rn");
  if (!from.isFloat()) {
    if (!to.isFloat())
      return value.cast(to.bits() < from.bits() ? Opcode::Trunc
                        : from.isSigned         ? Opcode::SExt
                                                : Opcode::ZExt,
                        to.element);
    if (isFloat8(to.element)) refuse();
    return value.cast(from.isSigned ? Opcode::SToF : Opcode::UToF, to.element);
  }
  value = roundToWhole(from.bits() < 32 ? value.cast(Opcode::FCast, Scalar::F32) : value);
  if (take("sat") && to.isFloat()) value = toUnitInterval(value);
  if (!to.isFloat()) return value.cast(to.isSigned ? Opcode::FToS : Opcode::FToU, to.element);
  if (take("relu")) value = value.atLeast(0.0);
  if (to.isTf32) {
    const X bits = value.cast(Opcode::FCast, Scalar::F32).bits();
    const X half = take("rz") ? bits.like(0) : take("rna") ? bits.like(0x1000) : ((bits >> 13) & 1) + 0xFFF;
    const X rounded = (bits + half) & ~0x1FFF;
    return rounded.where(value.equals(value), 0x7FFFE000);
  }
  if (take("satfinite") && !isFloat8(to.element)) {
    const double largest = decodeFloat(to.element, encodeFloat(to.element, HUGE_VAL) - 1);
    value = value.atLeast(-largest).atMost(largest);
  }
  if (!take("rz")) return value.cast(Opcode::FCast, to.element);
  return {b_, b_.emit(Opcode::FCast, {to.element, shape_}, {value}, attributes(Rounding::TowardZero))};
}

}  // namespace tilework::ptx
