#include "llvm/pieces.h"

#include <set>

namespace tilework::llvm {

using namespace ir;

namespace {

/// Both count ops. Beside this much work, a call costs next to nothing.
constexpr int kPieceSize = 1500;
constexpr int kLargestWhole = 4 * kPieceSize;

}  // namespace

Pieces::Pieces(const Function& fn) : fn_(fn) { measure(Function::bodyId()); }

void Pieces::forEachNeeded(Value used, const std::function<void(Value)>& visit) const {
  if (fn_.constantBits(used)) return;
  visit(used);
  if (const Op* splat = fn_.definer(used, Opcode::Splat)) visit(splat->operands[0]);
}

void Pieces::noteUse(Value value) {
  forEachNeeded(value, [&](Value needed) { lastUses_[needed] = next_; });
}

void Pieces::measure(RegionId region) {
  for (const Value argument : fn_[region].args) definitions_[argument] = next_ - 1;
  for (const OpId id : fn_[region].ops) {
    const int first = next_;
    for (const Value operand : fn_[id].operands) noteUse(operand);
    for (const Value result : fn_[id].results) definitions_[result] = first;
    ++next_;
    for (const RegionId inner : fn_[id].regions) measure(inner);
    // A loop reads its bounds again after each trip.
    --next_;
    for (const Value operand : fn_[id].operands) noteUse(operand);
    extents_[id] = {first, ++next_};
  }
  for (const Value yielded : fn_[region].yields) noteUse(yielded);
  ++next_;
}

Piece Pieces::asFunction(std::span<const OpId> ops) const {
  const int first = extents_.get(ops.front()).first;
  const int end = extents_.get(ops.back()).end;
  Piece piece{ops, true};
  std::set<Value> inputs;
  const auto noteAssert = [&](OpId id) { piece.asserts |= fn_[id].code == Opcode::Assert; };
  for (const OpId id : ops) {
    forEachUse(fn_, id, [&](Value used) {
      forEachNeeded(used, [&](Value needed) {
        if (definitions_.get(needed) < first) inputs.insert(needed);
      });
    });
    for (const Value result : fn_[id].results) {
      if (lastUses_.get(result) >= end) piece.outputs.push_back(result);
    }
    noteAssert(id);
    for (const RegionId inner : fn_[id].regions) walk(fn_, inner, noteAssert);
  }
  piece.inputs.assign(inputs.begin(), inputs.end());
  return piece;
}

std::vector<Piece> Pieces::of(RegionId region) const {
  const std::span<const OpId> ops = fn_[region].ops;
  const auto sizeOf = [&](size_t first, size_t last) {
    return extents_.get(ops[last]).end - extents_.get(ops[first]).first;
  };
  if (ops.empty() || sizeOf(0, ops.size() - 1) <= kLargestWhole) return {{ops}};
  std::vector<Piece> pieces;
  for (size_t first = 0; first < ops.size();) {
    size_t last = first;
    while (last + 1 < ops.size() && sizeOf(first, last + 1) <= kPieceSize) ++last;
    const std::span<const OpId> part = ops.subspan(first, last - first + 1);
    // A few ops beside a large loop are not worth a call.
    pieces.push_back(sizeOf(first, last) < kPieceSize / 4 ? Piece{part} : asFunction(part));
    first = last + 1;
  }
  return pieces;
}

}  // namespace tilework::llvm
