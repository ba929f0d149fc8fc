#include "opt/specialize.h"

#include <algorithm>

#include "analysis/flow.h"
#include "analysis/signs.h"
#include "support/error.h"

namespace tilework::opt {
namespace {

using namespace ir;

void replaceWithOne(Function& fn, Value parameter) {
  const OpId id = fn.addOp({Opcode::Const, {}, {}, {1}});
  const Value one = fn.addResult(id, fn.type(parameter));
  const auto replace = [&](Values& values) { std::replace(values.begin(), values.end(), parameter, one); };
  walk(fn, Function::bodyId(), [&](OpId user) {
    replace(fn[user].operands);
    for (const RegionId region : fn[user].regions) replace(fn[region].yields);
  });
  fn.body().ops.insert(fn.body().ops.begin(), id);
}

/// Where no operand is negative the unsigned op means the same, and tells later analyses so.
void applyProvenSigns(Function& fn, uint32_t proven) {
  const std::vector<OpId> questions = analysis::signQuestions(fn);
  for (size_t i = 0; i < questions.size(); ++i) {
    Op& op = fn[questions[i]];
    if ((proven >> i & 1) == 0) continue;
    if (op.code == Opcode::Cmp) {
      op.attrs[0] = static_cast<int64_t>(Predicate::GeU);
    } else {
      if (op.code == Opcode::RemS) op.attrs = {1};
      op.code = op.code == Opcode::DivS ? Opcode::DivU : Opcode::RemU;
    }
  }
}

bool continuesChain(Opcode code) {
  switch (code) {
    case Opcode::Const:
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::MinS:
    case Opcode::MaxS:
    case Opcode::Select:
    case Opcode::Hint:
    case Opcode::Convert:
    case Opcode::Splat:
    case Opcode::Broadcast:
    case Opcode::Reshape:
    case Opcode::Transpose: return true;
    default: return false;
  }
}

/// Gives each i32 in an offset's chain an i64 twin, defined right after it. Other uses keep the i32, which wraps.
class Widener {
 public:
  explicit Widener(Function& fn) : fn_(fn), flow_(fn) {}

  void run() {
    std::vector<OpId> ops;
    walk(fn_, Function::bodyId(), [&](OpId id) { ops.push_back(id); });
    for (const OpId id : ops) {
      Op& op = fn_[id];
      if (op.code == Opcode::AddPtr) op.operands[1] = wide(op.operands[1]);
      if (has(op.code, kReads) || has(op.code, kWrites)) widenMask(op.operands[1]);
    }
    placeTwins(Function::bodyId());
  }

 private:
  /// Comparisons change in place, so that a `where` on the same mask agrees with the access. Equality and unsigned
  /// order stay as they are, since the integers in them may be hashes.
  void widenMask(Value mask) {
    if (fn_.element(mask) != Scalar::I1 || seen_[mask]) return;
    seen_[mask] = true;
    if (const analysis::Merge merge = flow_.mergeOf(mask); merge.op) {
      for (const Value source : flow_.sourcesOf(merge)) widenMask(source);
      return;
    }
    if (!fn_.definerId(mask)) return;
    Op& op = fn_[fn_.definerId(mask)];
    if (!has(op.code, kPure)) return;
    const bool ordersSigned =
        op.code == Opcode::Cmp && op.attr<Predicate>(0) >= Predicate::Lt && op.attr<Predicate>(0) <= Predicate::Ge;
    for (Value& operand : op.operands) {
      widenMask(operand);
      if (ordersSigned) operand = wide(operand);
    }
  }

  Value wide(Value value) {
    if (fn_.element(value) != Scalar::I32) return value;
    if (twins_.get(value)) return twins_[value];
    if (const analysis::Merge merge = flow_.mergeOf(value); merge.op) {
      widenMerge(merge);
      return twins_[value];
    }
    const Op* definer = fn_.definer(value);
    Op twin{Opcode::SExt, {value}};
    if (definer != nullptr) twin.location = definer->location;
    if (definer != nullptr && continuesChain(definer->code)) {
      twin.code = definer->code;
      twin.attrs = twin.code == Opcode::Const ? Attributes{*fn_.constantInt(value)} : definer->attrs;
      twin.operands = definer->operands;
      for (Value& operand : twin.operands) operand = wide(operand);
      // The chain may have come round a loop to this very value.
      if (twins_.get(value)) return twins_[value];
    }
    const Value result = fn_.addResult(fn_.addOp(std::move(twin)), fn_.type(value).with(Scalar::I64));
    unplaced_[value] = true;
    return twins_[value] = result;
  }

  /// The twins exist before their sources are widened, which ends the recursion round a loop.
  void widenMerge(analysis::Merge merge) {
    Op& op = fn_[merge.op];
    const Values sources = flow_.sourcesOf(merge);
    const Type type = fn_.type(sources[0]).with(Scalar::I64);
    const size_t added = op.results.size();
    const Value narrow = op.results[merge.index];
    twins_[narrow] = fn_.addResult(merge.op, type);
    Values& first = op.code == Opcode::If ? fn_[op.regions[0]].yields : op.operands;
    Values& second = fn_[op.regions.back()].yields;
    if (op.code != Opcode::If) {
      for (const RegionId region : op.regions) {
        const Value argument = fn_[region].args[op.code == Opcode::For ? merge.index + 1 : merge.index];
        twins_[argument] = fn_.addArgument(region, type);
      }
    }
    first.emplace_back();
    second.emplace_back();
    const Values widened{wide(sources[0]), wide(sources[1])};
    first[op.code == Opcode::For ? added + 3 : added] = widened[0];
    second[added] = widened[1];
  }

  void placeTwins(RegionId region) {
    std::vector<OpId> ops;
    const auto place = [&](const Values& values) {
      for (const Value value : values) {
        if (unplaced_.get(value)) ops.push_back(fn_.definerId(twins_[value]));
      }
    };
    place(fn_[region].args);
    for (const OpId id : fn_[region].ops) {
      ops.push_back(id);
      place(fn_[id].results);
      for (const RegionId inner : fn_[id].regions) placeTwins(inner);
    }
    fn_[region].ops = std::move(ops);
  }

  Function& fn_;
  analysis::Flow flow_;
  Table<Value, Value> twins_;
  Table<Value, bool> unplaced_;
  Table<Value, bool> seen_;
};

}  // namespace

void specialize(Function& fn, const Facts& facts) {
  TW_CHECK(facts.arguments.size() == fn.parameters.size());
  applyProvenSigns(fn, facts.provenSigns);
  for (size_t i = 0; i < facts.arguments.size(); ++i) {
    const ArgumentFacts& known = facts.arguments[i];
    Parameter& parameter = fn.parameters[i];
    parameter.divisor = known.divisor;
    parameter.nonNegative = known.nonNegative;
    parameter.aliasClass = known.aliasClass;
    if (known.isOne) replaceWithOne(fn, fn.body().args[i]);
  }
  if (!facts.offsetsFit32Bits) Widener(fn).run();
}

}  // namespace tilework::opt
