#include "interp/plan.h"

#include <map>

#include "ir/spelling.h"
#include "ir/waiting.h"
#include "support/error.h"

namespace tilework::interp {
namespace {

using namespace ir;

class Planner {
 public:
  explicit Planner(const Function& fn) : fn_(fn) { plan_.slots.resize(fn.valueCount()); }

  Plan run() {
    place(fn_.body().args);
    region(fn_.body());
    return std::move(plan_);
  }

 private:
  size_t sizeOf(Value value) const { return fn_.type(value).size(); }
  size_t slotOf(Value value) const { return plan_.slots[value.index]; }

  size_t allocate(size_t size) {
    std::vector<size_t>& unused = unused_[size];
    if (unused.empty()) return (plan_.words += size) - size;
    const size_t slot = unused.back();
    unused.pop_back();
    return slot;
  }

  void place(const Values& values) {
    for (const Value value : values) plan_.slots[value.index] = allocate(sizeOf(value));
  }

  size_t add(const Step& step) {
    plan_.steps.push_back(step);
    return plan_.steps.size() - 1;
  }

  void landHere(size_t jump) { plan_.steps[jump].target = plan_.steps.size(); }

  void move(size_t to, size_t from, size_t size) {
    if (to != from) add({.action = Action::Move, .slot = to, .source = from, .size = size});
  }

  void move(const Values& to, const Values& from) {
    for (size_t i = 0; i < to.size(); ++i) move(slotOf(to[i]), slotOf(from[i]), sizeOf(to[i]));
  }

  /// A carried value may be the source of another, so those pass through a spare place.
  void carry(const Values& to, const Values& from) {
    std::vector<size_t> sources;
    for (const Value value : from) {
      sources.push_back(fn_.definerId(value) ? slotOf(value) : allocate(sizeOf(value)));
      move(sources.back(), slotOf(value), sizeOf(value));
    }
    for (size_t i = 0; i < to.size(); ++i) move(slotOf(to[i]), sources[i], sizeOf(to[i]));
  }

  void region(const Region& region) {
    std::map<Value, size_t> lastUse;
    for (size_t i = 0; i < region.ops.size(); ++i) {
      forEachUse(fn_, region.ops[i], [&](Value used) {
        if (const auto found = lastUse.find(used); found != lastUse.end()) found->second = i;
      });
      for (const Value result : fn_[region.ops[i]].results) lastUse[result] = i;
    }
    for (const Value yielded : region.yields) lastUse.erase(yielded);
    std::vector<Values> dying(region.ops.size());
    for (const auto& [value, index] : lastUse) dying[index].push_back(value);
    for (size_t i = 0; i < region.ops.size(); ++i) {
      op(fn_[region.ops[i]]);
      for (const Value value : dying[i]) unused_[sizeOf(value)].push_back(slotOf(value));
    }
  }

  void op(const Op& op) {
    if (!isPortable(op.code)) internalError("the interpreter cannot run {}", infoOf(op.code).name);
    place(op.results);
    if (op.code == Opcode::For) return forLoop(op);
    if (op.code == Opcode::While) return whileLoop(op);
    if (op.code == Opcode::If) return branch(op);
    if (has(op.code, kElementwise)) return elementwise(op);
    const size_t step = add({.op = &op, .size = op.results.empty() ? 1 : sizeOf(op.result())});
    for (const RegionId combiner : op.regions) {
      place(fn_[combiner].args);
      region(fn_[combiner]);
    }
    landHere(step);
  }

  void elementwise(const Op& op) {
    const Values& in = op.operands;
    add({.action = Action::Apply,
         .op = &op,
         .slot = slotOf(op.result()),
         .size = sizeOf(op.result()),
         .scalar = ScalarOp::of(fn_, op),
         .operands = {slotOf(in[0]), slotOf(in[in.size() / 2]), slotOf(in.back())}});
  }

  /// A loop keeps its carried values in the places of its results.
  void shareResults(const Op& loop, const Values& args) {
    const size_t first = args.size() - loop.results.size();
    for (size_t i = 0; i < loop.results.size(); ++i) plan_.slots[args[first + i].index] = slotOf(loop.results[i]);
  }

  void forLoop(const Op& op) {
    const Region& body = fn_[op.regions[0]];
    place({body.args[0]});
    shareResults(op, body.args);
    move(op.results, Values(op.operands.begin() + 3, op.operands.end()));
    const size_t trips = allocate(1);
    add({Action::ForEnter, &op, trips});
    const size_t test = add({.action = Action::JumpUnless, .source = trips});
    region(body);
    carry(op.results, body.yields);
    add({.action = Action::ForNext, .op = &op, .slot = trips, .target = test});
    landHere(test);
  }

  void whileLoop(const Op& op) {
    for (const RegionId inner : op.regions) shareResults(op, fn_[inner].args);
    move(op.results, op.operands);
    const size_t noted = allocate(1);
    const size_t top = add({Action::WhileTop, &op, noted});
    region(fn_[op.regions[0]]);
    const size_t test = add({.action = Action::JumpUnless, .op = &op, .source = slotOf(fn_[op.regions[0]].yields[0])});
    region(fn_[op.regions[1]]);
    add({.action = Action::WhileNext,
         .op = &op,
         .slot = noted,
         .source = plan_.steering.size(),
         .polls = pollsMemory(fn_, op)});
    plan_.steering.push_back(steeringValues(fn_, op));
    carry(op.results, fn_[op.regions[1]].yields);
    add({.action = Action::Jump, .target = top});
    landHere(test);
  }

  void branch(const Op& op) {
    size_t jump = add({.action = Action::JumpUnless, .op = &op, .source = slotOf(op.operands[0])});
    for (const RegionId side : op.regions) {
      region(fn_[side]);
      move(op.results, fn_[side].yields);
      const size_t leave = add({Action::Jump});
      landHere(jump);
      jump = leave;
    }
    landHere(jump);
  }

  const Function& fn_;
  Plan plan_;
  std::map<size_t, std::vector<size_t>> unused_;
};

}  // namespace

Plan planOf(const Function& fn) { return Planner(fn).run(); }

}  // namespace tilework::interp
