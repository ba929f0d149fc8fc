#include "cpu/early_sums.h"

#include <algorithm>

#include "analysis/nesting.h"
#include "cpu/shapes.h"
#include "ir/builder.h"

namespace tilework::cpu {
namespace {

using namespace ir;

/// Combining the lanes of a shorter row in every trip costs more than it saves.
constexpr int kShortestRow = 128;

class Mover {
 public:
  explicit Mover(Function& fn) : fn_(fn), nesting_(fn) {}

  void run() {
    for (const OpId id : nesting_.ops()) {
      for (size_t i = 0; fn_[id].code == Opcode::For && i < fn_[id].results.size(); ++i) tryResult(id, i);
    }
  }

 private:
  OpId soleUser(Value value) const {
    const std::vector<OpId> users = nesting_.usersOf(value);
    return users.size() == 1 ? users[0] : OpId{};
  }

  bool suits(const Op& reduce, const Op& update, uint64_t initial) const {
    const Op* combiner = soleCombiner(fn_, reduce);
    if (combiner == nullptr || combiner->code != update.code || combiner->attrs != update.attrs) return false;
    const Type& type = fn_.type(update.result());
    if (reduce.attr(0) == innermostAxis(type.shape) && type.shape[reduce.attr(0)] < kShortestRow) return false;
    if (update.code == Opcode::Add) return initial == 0;
    if (update.code == Opcode::FAdd) return initial == 0 && bitsOf(type.element) >= 32;
    return update.code == Opcode::FMax || update.code == Opcode::FMin ||
           (update.code >= Opcode::MinS && update.code <= Opcode::MaxU);
  }

  /// Calls `build` with a builder whose ops go just before `next`.
  Value before(OpId next, const std::function<Value(Builder&)>& build) {
    Builder b(fn_, fn_.addRegion());
    b.location = fn_[next].location;
    const Value made = build(b);
    std::vector<OpId>& ops = fn_[nesting_.regionOf(next)].ops;
    ops.insert(std::find(ops.begin(), ops.end(), next), fn_[b.region].ops.begin(), fn_[b.region].ops.end());
    return made;
  }

  void tryResult(OpId id, size_t index) {
    Op& loop = fn_[id];
    const Region& body = fn_[loop.regions[0]];
    const Value total = body.args[index + 1];
    const Value next = body.yields[index];
    const OpId updateId = soleUser(total);
    const OpId reduceId = soleUser(loop.results[index]);
    const auto initial = fn_.constantBits(loop.operands[index + 3]);
    if (!updateId || !reduceId || !initial || updateId != fn_.definerId(next) || soleUser(next) != id) return;
    Op& update = fn_[updateId];
    Op& reduce = fn_[reduceId];
    if (reduce.code != Opcode::Reduce || !suits(reduce, update, *initial)) return;

    const Type smaller = fn_.type(reduce.result());
    Value& term = update.operands[update.operands[0] == total ? 1 : 0];
    term = before(updateId, [&](Builder& b) {
      Op& early = fn_[b.create(Opcode::Reduce, {term}, {smaller}, reduce.attrs)];
      early.regions = reduce.regions;
      return early.result();
    });
    loop.operands[index + 3] = before(id, [&](Builder& b) { return b.constant(smaller, *initial); });
    for (const Value value : {total, next, loop.results[index]}) fn_.setType(value, smaller);
    reduce = {Opcode::Reshape, reduce.operands, reduce.results};
  }

  Function& fn_;
  const analysis::Nesting nesting_;
};

}  // namespace

void reduceEarly(Function& fn) { Mover(fn).run(); }

}  // namespace tilework::cpu
