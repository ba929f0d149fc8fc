#include "analysis/flow.h"
#include "opt/optimize.h"

namespace tilework::opt {

using namespace ir;

namespace {

class Origins {
 public:
  explicit Origins(const Function& fn) : fn_(fn), flow_(fn) {}

  /// The value from outside that a loop or branch only passes along, or else the value itself.
  Value of(Value value) {
    const analysis::Merge merge = flow_.mergeOf(value);
    if (!merge.op) return value;
    const Op& op = fn_[merge.op];
    const Value result = op.results[merge.index];
    if (!known_.get(result)) {
      const Values sources = flow_.sourcesOf(merge);
      const bool same = op.code == Opcode::If ? of(sources[0]) == of(sources[1]) : returnsTo(sources[1], merge);
      const Value origin = same ? of(sources[0]) : result;
      known_[result] = origin;
    }
    return known_[result] == result ? value : known_[result];
  }

 private:
  /// Whether `value` is what the loop carries in that place, perhaps passed through inner loops and branches.
  bool returnsTo(Value value, analysis::Merge loop) const {
    const analysis::Merge merge = flow_.mergeOf(value);
    if (!merge.op || merge.op == loop.op) return merge.op && merge.index == loop.index;
    if (!fn_.definerId(value)) return false;
    const Values sources = flow_.sourcesOf(merge);
    return returnsTo(sources[0], loop) && returnsTo(sources[1], fn_[merge.op].code == Opcode::If ? loop : merge);
  }

  const Function& fn_;
  analysis::Flow flow_;
  Table<Value, Value> known_;
};

}  // namespace

void bypassUnchanged(Function& fn) {
  Origins origins(fn);
  std::vector<std::pair<Value*, Value>> changes;
  const auto note = [&](Values& uses) {
    for (Value& use : uses) changes.emplace_back(&use, origins.of(use));
  };
  walk(fn, Function::bodyId(), [&](OpId id) {
    note(fn[id].operands);
    for (const RegionId region : fn[id].regions) note(fn[region].yields);
  });
  for (const auto& [use, origin] : changes) *use = origin;
}

}  // namespace tilework::opt
