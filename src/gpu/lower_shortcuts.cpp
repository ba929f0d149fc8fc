// Arithmetic between a tile and a few shared values, which one test of those values usually makes cheap. The results
// have the same bits either way.
#include <algorithm>
#include <set>

#include "gpu/lowering.h"

namespace tilework::gpu {

using namespace ir;

namespace {

constexpr size_t kLeastSharing = 8;

}  // namespace

/// In a running softmax this is 1 whenever the maximum stays, as it soon does.
bool Lowering::isDecay(Value factor, bool isFromLastTrip) const {
  const Op* op = tiles.definer(factor);
  if (op == nullptr) {
    const Region& body = tiles[loop_->regions[0]];
    const auto index = std::ranges::find(body.args, factor) - body.args.begin();
    return !isFromLastTrip && index > 0 && index < std::ssize(body.args) && isDecay(body.yields[index - 1], true);
  }
  if (op->code == Opcode::Broadcast || op->code == Opcode::Reshape) return isDecay(op->operands[0], isFromLastTrip);
  // Elsewhere the multiplications hide between the exponentials, and a branch would only separate the two.
  const bool standsAlone = isFromLastTrip || schedule.savesRegisters;
  return standsAlone && (op->code == Opcode::Exp || op->code == Opcode::Exp2) &&
         tiles.definer(op->operands[0], Opcode::FSub) != nullptr;
}

std::optional<Values> Lowering::takeShortcut(const Op& op, const std::vector<Values>& sources) {
  const bool rescales = op.code == Opcode::FMul && loop_ != nullptr && loop_->attr(0) >= 0 &&
                        !schedule.products.empty() && (isDecay(op.operands[0]) || isDecay(op.operands[1]));
  // In a loop, the branch would hold each trip's stores back until all of its quotients were there.
  const bool divides = op.code == Opcode::FDiv && op.attr(0) == 0 && schedule.products.empty() && loop_ == nullptr;
  if ((!rescales && !divides) || tiles.element(op.result()) != Scalar::F32 ||
      !schedule.options.allows(Transformation::Shortcuts))
    return {};
  const size_t side = divides || isDecay(op.operands[1]) ? 1 : 0;
  const std::set<Value> shared(sources[side].begin(), sources[side].end());
  if (shared.size() * kLeastSharing > sources[side].size()) return {};

  const auto number = [&](double value) { return b.floatConstant(Scalar::F32, value); };
  Value isUsual = b.boolean(true);
  for (const Value value : shared) {
    const auto require = [&](Predicate predicate, Value left, double right) {
      isUsual = b.apply(Opcode::And, {isUsual, b.compare(predicate, left, number(right))});
    };
    if (rescales) {
      require(Predicate::Eq, value, 1);
    } else {
      require(Predicate::Ge, b.apply(Opcode::FAbs, {value}), 0x1p-126);
      require(Predicate::Le, b.apply(Opcode::FAbs, {value}), 0x1p126);
    }
  }
  if (rescales) return multiplyUnless(isUsual, sources[1 - side], sources[side]);
  const auto quotients = [&](bool byReciprocal) {
    Values results;
    for (size_t i = 0; i < sources[0].size(); ++i) {
      const Value quotient = b.apply(op.code, {byReciprocal ? number(1) : sources[0][i], sources[1][i]}, op.attrs);
      results.push_back(byReciprocal ? b.apply(Opcode::FMul, {sources[0][i], quotient}) : quotient);
    }
    return results;
  };
  return b.ifElse(
      isUsual, [&] { return quotients(true); }, [&] { return quotients(false); });
}

}  // namespace tilework::gpu
