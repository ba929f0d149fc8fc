#include <utility>

#include "opt/optimize.h"

namespace tilework::opt {

using namespace ir;

namespace {

class Hoister {
 public:
  explicit Hoister(Function& fn) : fn_(fn) {}

  void visit(RegionId region) {
    std::vector<OpId> ops;
    for (const OpId id : fn_[region].ops) {
      const bool isLoop = fn_[id].code == Opcode::For || fn_[id].code == Opcode::While;
      for (const RegionId inner : fn_[id].regions) {
        visit(inner);
        if (isLoop) moveInvariants(inner, ops);
      }
      ops.push_back(id);
    }
    fn_[region].ops = std::move(ops);
  }

 private:
  void moveInvariants(RegionId loop, std::vector<OpId>& before) {
    for (const Value argument : fn_[loop].args) variesIn_[argument] = loop;
    std::erase_if(fn_[loop].ops, [&](OpId id) {
      bool invariant = has(fn_[id].code, kPure);
      if (invariant) forEachUse(fn_, id, [&](Value used) { invariant &= variesIn_.get(used) != loop; });
      if (invariant) before.push_back(id);
      for (const Value result : fn_[id].results) variesIn_[result] = invariant ? RegionId{} : loop;
      return invariant;
    });
  }

  Function& fn_;
  Table<Value, RegionId> variesIn_;
};

}  // namespace

void hoistInvariants(Function& fn, RegionId within) { Hoister(fn).visit(within); }

}  // namespace tilework::opt
