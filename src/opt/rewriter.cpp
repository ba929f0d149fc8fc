#include "opt/rewriter.h"

#include <utility>

namespace tilework::opt {

using namespace ir;

void Rewriter::run() {
  const RegionId old = fn.addRegion();
  fn[old].ops = std::exchange(fn.body().ops, {});
  rewriteBody(old);
}

Value Rewriter::current(Value old) const {
  const Value replacement = replacements_.get(old);
  return replacement ? replacement : old;
}

Values Rewriter::current(const Values& old) const {
  Values values;
  values.reserve(old.size());
  for (const Value value : old) values.push_back(current(value));
  return values;
}

void Rewriter::bind(const Values& old, const Values& replacements) {
  for (size_t i = 0; i < old.size(); ++i) bind(old[i], replacements[i]);
}

Values Rewriter::rewriteRegion(RegionId region, const Values& args) {
  bind(fn[region].args, args);
  for (const OpId id : fn[region].ops) {
    b.location = fn[id].location;
    rewrite(id);
  }
  finishRegion(region);
  return current(fn[region].yields);
}

/// Replaces a branch, loop or assertion whose outcome is known.
bool Rewriter::foldControl(const Op& op, const Values& operands) {
  if (op.code == Opcode::Assert) return fn.constantBits(operands[0]) == 1U;
  if (op.code == Opcode::If) {
    const auto condition = fn.constantBits(operands[0]);
    if (condition) bind(op.results, rewriteRegion(op.regions[*condition != 0 ? 0 : 1], {}));
    return condition.has_value();
  }
  if (op.code != Opcode::For) return false;
  if (const Op* sum = fn.definer(operands[1], Opcode::Add); sum != nullptr && sum->operands[0] == operands[0]) {
    const auto length = fn.constantInt(sum->operands[1]);
    if (length && *length > 0 && *length <= fn.constantInt(operands[2]).value_or(0))
      return foldSingleTrip(op, operands);
  }
  const auto start = fn.constantInt(operands[0]);
  const auto stop = fn.constantInt(operands[1]);
  const auto step = fn.constantInt(operands[2]);
  if (!start || !stop || !step || *step <= 0 || __int128_t{*start} + *step < *stop) return false;
  return foldSingleTrip(op, operands);
}

/// Replaces a loop that ascends and makes at most one trip.
bool Rewriter::foldSingleTrip(const Op& loop, const Values& operands) {
  const auto skip = [&] { return Values(operands.begin() + 3, operands.end()); };
  const auto trip = [&] {
    Values arguments = skip();
    arguments.insert(arguments.begin(), operands[0]);
    return rewriteRegion(loop.regions[0], arguments);
  };
  const Value runs = b.compare(Predicate::Lt, operands[0], operands[1]);
  const auto known = fn.constantBits(runs);
  bind(loop.results, !known ? b.ifElse(runs, trip, skip) : *known != 0 ? trip() : skip());
  return true;
}

void Rewriter::copy(OpId id) {
  const Op& op = fn[id];
  Values operands = current(op.operands);
  if (op.results.size() == 1 && op.regions.empty() && op.text.empty()) {
    bind(op.result(), b.emit(op.code, fn.type(op.result()), std::move(operands), op.attrs));
    return;
  }
  if (foldControl(op, operands)) return;
  std::vector<RegionId> regions;
  regions.reserve(op.regions.size());
  for (const RegionId region : op.regions) {
    const auto build = [&] {
      regions.push_back(b.makeRegion(b.typesOf(fn[region].args), [&](const Values& args) {
        if (op.code == Opcode::For) b.ranges.declareIndex(args[0], operands[0], operands[1], operands[2]);
        return rewriteRegion(region, args);
      }));
    };
    op.code == Opcode::Fork ? b.isolate(build) : build();
  }
  Op& made = fn[b.create(op.code, std::move(operands), b.typesOf(op.results), op.attrs)];
  made.regions = std::move(regions);
  made.text = op.text;
  bind(op.results, made.results);
}

Value Rewriter::recomputeInside(const analysis::Nesting& nesting, OpId loop, Value old, std::map<Value, Value>& known) {
  if (!nesting.isDefinedIn(loop, old)) return current(old);
  if (const auto found = known.find(old); found != known.end()) return found->second;
  const Op& op = *fn.definer(old);
  Values operands;
  for (const Value operand : op.operands) operands.push_back(recomputeInside(nesting, loop, operand, known));
  return known[old] = b.emit(op.code, fn.type(old), operands, op.attrs);
}

Value recompute(Builder& builder, Value old, std::map<Value, Value>& known) {
  if (const auto found = known.find(old); found != known.end()) return found->second;
  const Op* op = builder.fn.definer(old);
  if (op == nullptr) return old;
  Values operands;
  for (const Value operand : op->operands) operands.push_back(recompute(builder, operand, known));
  return known[old] = builder.emit(op->code, builder.fn.type(old), operands, op->attrs);
}

Table<Value, int> countUses(const Function& fn) {
  Table<Value, int> uses;
  for (const OpId id : fn.body().ops) forEachUse(fn, id, [&](Value value) { ++uses[value]; });
  return uses;
}

}  // namespace tilework::opt
