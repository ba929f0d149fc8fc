#include <algorithm>

#include "analysis/effects.h"
#include "opt/optimize.h"

namespace tilework::opt {

using namespace ir;

namespace {

/// Marks backwards from effects. A loop's carried value is marked through its result, which stands for the position.
class DeadCode {
 public:
  explicit DeadCode(Function& fn) : fn_(fn) {}

  void run() {
    survey(Function::bodyId(), {});
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      follow(value);
    }
    sweep(Function::bodyId());
  }

 private:
  static size_t leadingOperands(const Op& op) { return op.code == Opcode::For ? 3 : op.code == Opcode::If ? 1 : 0; }
  static size_t leadingArguments(const Op& op) { return op.code == Opcode::For ? 1 : 0; }
  static bool yieldsResults(const Op& op, size_t region) { return op.code != Opcode::While || region == 1; }

  void survey(RegionId region, OpId parent) {
    for (const OpId id : fn_[region].ops) {
      const Op& op = fn_[id];
      parents_[id] = parent;
      for (const RegionId inner : op.regions) {
        for (size_t i = 0; has(op.code, kControl) && op.code != Opcode::If && i < op.results.size(); ++i) {
          resultFor_[fn_[inner].args[i + leadingArguments(op)]] = op.results[i];
        }
        survey(inner, id);
      }
      if (op.regions.empty() ? analysis::hasEffects(fn_, id) : has(op.code, kEffect)) keep(id);
    }
  }

  void need(Value value) {
    if (needed_.get(value)) return;
    needed_[value] = true;
    pending_.push_back(value);
  }

  void keep(OpId id) {
    if (!id || kept_.get(id)) return;
    kept_[id] = true;
    keep(parents_.get(id));
    const Op& op = fn_[id];
    const bool isControl = has(op.code, kControl);
    for (size_t i = 0; i < (isControl ? leadingOperands(op) : op.operands.size()); ++i) need(op.operands[i]);
    for (size_t region = 0; region < op.regions.size(); ++region) {
      if (isControl && yieldsResults(op, region)) continue;
      for (const Value yielded : fn_[op.regions[region]].yields) need(yielded);
    }
  }

  void follow(Value value) {
    if (const Value result = resultFor_.get(value)) need(result);
    const OpId id = fn_.definerId(value);
    keep(id);
    if (!id || !has(fn_[id].code, kControl)) return;
    const Op& op = fn_[id];
    const size_t position = std::find(op.results.begin(), op.results.end(), value) - op.results.begin();
    if (op.code != Opcode::If) need(op.operands[position + leadingOperands(op)]);
    for (size_t region = 0; region < op.regions.size(); ++region) {
      if (yieldsResults(op, region)) need(fn_[op.regions[region]].yields[position]);
    }
  }

  void dropUnusedResults(Op& op) {
    const Values results = op.results;
    const auto filter = [&](Values& values, size_t leading) {
      size_t size = leading;
      for (size_t i = 0; i < results.size(); ++i) {
        if (needed_.get(results[i])) values[size++] = values[leading + i];
      }
      values.resize(size);
    };
    filter(op.results, 0);
    if (op.code != Opcode::If) filter(op.operands, leadingOperands(op));
    for (size_t region = 0; region < op.regions.size(); ++region) {
      if (op.code != Opcode::If) filter(fn_[op.regions[region]].args, leadingArguments(op));
      if (yieldsResults(op, region)) filter(fn_[op.regions[region]].yields, 0);
    }
  }

  void sweep(RegionId region) {
    std::erase_if(fn_[region].ops, [&](OpId id) { return !kept_.get(id); });
    for (const OpId id : fn_[region].ops) {
      if (has(fn_[id].code, kControl)) dropUnusedResults(fn_[id]);
      for (const RegionId inner : fn_[id].regions) sweep(inner);
    }
  }

  Function& fn_;
  Table<OpId, OpId> parents_;
  Table<OpId, bool> kept_;
  Table<Value, bool> needed_;
  Table<Value, Value> resultFor_;
  Values pending_;
};

}  // namespace

void removeDeadCode(Function& fn) { DeadCode(fn).run(); }

}  // namespace tilework::opt
