#include "lang/arithmetic.h"

#include <array>
#include <optional>

#include "lang/convert.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using ir::Opcode;

struct BinaryForms {
  std::string_view symbol;
  std::optional<Opcode> onSigned;
  std::optional<Opcode> onUnsigned;
  std::optional<Opcode> onFloat;
  Promotion promotion = Promotion::Usual;
};

constexpr std::array<BinaryForms, 11> kBinaryForms{{
    {"+", Opcode::Add, Opcode::Add, Opcode::FAdd},
    {"-", Opcode::Sub, Opcode::Sub, Opcode::FSub},
    {"*", Opcode::Mul, Opcode::Mul, Opcode::FMul},
    {"/", {}, {}, Opcode::FDiv, Promotion::Division},
    {"//", Opcode::DivS, Opcode::DivU, {}, Promotion::Division},
    {"%", Opcode::RemS, Opcode::RemU, Opcode::FRem, Promotion::Division},
    {"&", Opcode::And, Opcode::And},
    {"|", Opcode::Or, Opcode::Or},
    {"^", Opcode::Xor, Opcode::Xor},
    {"<<", Opcode::Shl, Opcode::Shl},
    {">>", Opcode::ShrS, Opcode::ShrU},
}};

/// The IR has no arithmetic on fp8, and targets have none on single bits.
DType computedIn(DType dtype) {
  if (dtype.isFloat8()) return DType::Float32;
  return dtype.isBool() ? DType::UInt32 : dtype;
}

/// Applies an op to tiles of one type, by way of `wide` if that is another.
Tile applyIn(ir::Builder& b, DType wide, Opcode code, std::initializer_list<Tile> tiles, ir::Attributes attrs = {}) {
  ir::Values operands;
  for (const Tile& tile : tiles) operands.push_back(cast(b, tile, wide).id);
  const Tile& like = *tiles.begin();
  const ir::Value result = b.apply(code, std::move(operands), std::move(attrs));
  if (like.dtype.isEmulated()) return cast(b, {result, wide, like.shape}, like.dtype);
  return like.with(b.cast(wide.isFloat() ? Opcode::FCast : Opcode::Trunc, result, like.dtype.scalar()));
}

Tile apply(ir::Builder& b, Opcode code, std::initializer_list<Tile> tiles, ir::Attributes attrs = {}) {
  const DType dtype = tiles.begin()->dtype;
  const bool isBitwise = code == Opcode::And || code == Opcode::Or || code == Opcode::Xor;
  return applyIn(b, isBitwise ? dtype : computedIn(dtype), code, tiles, std::move(attrs));
}

bool isPointer(const Operand& operand) {
  const Tile* tile = std::get_if<Tile>(&operand);
  return tile != nullptr && tile->dtype.isPointer();
}

Tile movePointer(ir::Builder& b, const Tile& pointer, const Tile& distance, bool backward) {
  if (!distance.dtype.isInt()) {
    userError("type-mismatch", "a pointer moves by an integer, not by {}", distance.dtype.name());
  }
  const bool fitsInt32 = distance.dtype.bits() < 32 || distance.dtype == DType::Int32;
  const Tile offset = cast(b, distance, fitsInt32 ? DType::Int32 : DType::Int64);
  const auto [base, step] = broadcast(b, pointer, backward ? negate(b, offset) : offset);
  return base.with(b.addPtr(base.id, step.id, pointer.dtype.pointee().bytes()));
}

void requireFloat(std::string_view operation, const Tile& tile) {
  if (tile.dtype.isFloat()) return;
  userError("type-mismatch", "{} takes floats, not {}; convert with .to(tl.float32)", operation, tile.dtype.name());
}

Tile withSignBit(ir::Builder& b, Opcode code, const Tile& fp8, int64_t mask) {
  const Tile bits = bitcast(b, fp8, DType::UInt8);
  return bitcast(b, bits.with(b.withConstant(code, bits.id, mask)), fp8.dtype);
}

Tile withoutBFloat16(ir::Builder& b, const Tile& tile) {
  return tile.dtype == DType::BFloat16 ? cast(b, tile, DType::Float32) : tile;
}

std::pair<Tile, Tile> unifyOrPointers(ir::Builder& b, const Operand& left, const Operand& right) {
  const bool alike = isPointer(left) && isPointer(right) && std::get<Tile>(left).dtype == std::get<Tile>(right).dtype;
  return alike ? broadcast(b, std::get<Tile>(left), std::get<Tile>(right)) : unify(b, left, right);
}

}  // namespace

Tile binary(ir::Builder& b, BinaryOp op, const Operand& left, const Operand& right) {
  if (isPointer(left) && (op == BinaryOp::Add || op == BinaryOp::Sub)) {
    return movePointer(b, std::get<Tile>(left), toTile(b, right), op == BinaryOp::Sub);
  }
  if (isPointer(right) && op == BinaryOp::Add) return movePointer(b, std::get<Tile>(right), toTile(b, left), false);

  const BinaryForms& forms = kBinaryForms[static_cast<size_t>(op)];
  auto [x, y] = unify(b, left, right, forms.promotion);
  if (op == BinaryOp::TrueDiv) {
    if (x.dtype.isFloat()) return divide(b, x, y, false);
    x = cast(b, x, DType::Float32);
    return divide(b, x, cast(b, y, DType::Float32), false);
  }
  // A right shift follows the sign that its tile had before promotion.
  const Tile* shifted = std::get_if<Tile>(std::holds_alternative<Tile>(left) ? &left : &right);
  const bool isSigned = (op == BinaryOp::ShiftRight && shifted != nullptr ? *shifted : x).dtype.isSigned();
  const std::optional<Opcode> onInt = isSigned ? forms.onSigned : forms.onUnsigned;
  const std::optional<Opcode> code = x.dtype.isFloat() ? forms.onFloat : onInt;
  if (!code) userError("type-mismatch", "'{}' takes integers, not {}", forms.symbol, x.dtype.name());
  return apply(b, *code, {x, y});
}

Tile compare(ir::Builder& b, ir::Predicate predicate, const Tile& left, const Tile& right) {
  const auto [x, y] = unifyOrPointers(b, left, right);
  if (predicate >= ir::Predicate::Lt && !x.dtype.isFloat() && !x.dtype.isSigned()) {
    constexpr int kToUnsigned = static_cast<int>(ir::Predicate::LtU) - static_cast<int>(ir::Predicate::Lt);
    predicate = static_cast<ir::Predicate>(static_cast<int>(predicate) + kToUnsigned);
  }
  const DType wide = computedIn(x.dtype);
  const ir::Value first = cast(b, x, wide).id;
  return {b.compare(predicate, first, cast(b, y, wide).id), DType::Int1, x.shape};
}

Tile where(ir::Builder& b, const Tile& condition, const Operand& ifTrue, const Operand& ifFalse) {
  const auto [x, y] = unifyOrPointers(b, ifTrue, ifFalse);
  const auto [test, first] = broadcast(b, cast(b, condition, DType::Int1), x);
  return first.with(b.select(test.id, first.id, broadcastTo(b, y, first.shape).id));
}

Tile negate(ir::Builder& b, const Tile& tile) {
  if (ir::isFloat8(tile.dtype.scalar())) return withSignBit(b, Opcode::Xor, tile, 0x80);
  if (tile.dtype.isFloat()) return apply(b, Opcode::FNeg, {tile});
  if (tile.dtype.isPointer()) userError("type-mismatch", "cannot negate {}", tile.dtype.name());
  return apply(b, Opcode::Sub, {zeros(b, tile.dtype, tile.shape), tile});
}

Tile invert(ir::Builder& b, const Tile& tile) {
  if (!tile.dtype.isInt()) userError("type-mismatch", "'~' takes integers, not {}", tile.dtype.name());
  return tile.with(b.withConstant(Opcode::Xor, tile.id, -1));
}

Tile abs(ir::Builder& b, const Tile& tile) {
  if (tile.dtype.isPointer()) userError("type-mismatch", "abs takes numbers, not {}", tile.dtype.name());
  if (ir::isFloat8(tile.dtype.scalar())) return withSignBit(b, Opcode::And, tile, 0x7F);
  if (tile.dtype.isUnsigned()) return tile;
  return apply(b, tile.dtype.isFloat() ? Opcode::FAbs : Opcode::Abs, {tile});
}

Tile extreme(ir::Builder& b, Extreme which, const Tile& left, const Tile& right, bool propagateNan) {
  const Tile first = withoutBFloat16(b, left);
  const auto [x, y] = unify(b, first, withoutBFloat16(b, right));
  const bool isMax = which == Extreme::Max;
  if (x.dtype.isFloat()) return apply(b, isMax ? Opcode::FMax : Opcode::FMin, {x, y}, ir::attributes(propagateNan));
  if (x.dtype.isSigned()) return apply(b, isMax ? Opcode::MaxS : Opcode::MinS, {x, y});
  return apply(b, isMax ? Opcode::MaxU : Opcode::MinU, {x, y});
}

Tile clamp(ir::Builder& b, const Tile& tile, const Tile& low, const Tile& high, bool propagateNan) {
  return extreme(b, Extreme::Min, extreme(b, Extreme::Max, tile, low, propagateNan), high, propagateNan);
}

Tile fma(ir::Builder& b, const Tile& x, const Tile& y, const Tile& z) {
  const auto [first, second] = unify(b, x, y);
  const auto [factor, addend] = unify(b, first, z);
  requireFloat("fma", factor);
  return apply(b, Opcode::Fma, {factor, unify(b, second, addend).first, addend});
}

Tile divide(ir::Builder& b, const Tile& left, const Tile& right, bool exact) {
  const auto [x, y] = unify(b, left, right);
  requireFloat("this division", x);
  return apply(b, Opcode::FDiv, {x, y}, ir::attributes(exact));
}

Tile mulHigh(ir::Builder& b, const Tile& left, const Tile& right) {
  const auto [x, y] = unify(b, left, right);
  if (!x.dtype.isInt() || x.dtype.bits() < 32) {
    userError("type-mismatch", "umulhi takes integers of 32 or 64 bits, not {}", x.dtype.name());
  }
  return apply(b, Opcode::MulHiU, {x, y});
}

Tile math(ir::Builder& b, Opcode function, const Tile& tile, bool exact) {
  requireFloat(ir::infoOf(function).name, tile);
  const DType wide = tile.dtype.bits() < 32 ? DType::Float32 : tile.dtype;
  return applyIn(b, wide, function, {tile}, function == Opcode::Sqrt ? ir::attributes(exact) : ir::Attributes{});
}

}  // namespace tilework::lang
