#include "cpu/tasks.h"

#include <algorithm>

#include "cpu/borrow.h"
#include "cpu/shapes.h"

namespace tilework::cpu {
namespace {

using namespace ir;
using Kind = Step::Kind;

/// A task or a region's end. Moments count down, since the function is visited backwards.
struct Consumer {
  int moment = 0;
  RegionId region;
};

/// How a tile is used.
struct Demand {
  Consumer last;
  bool repeated = false;    ///< By several consumers, or each element several times.
  bool addressing = false;  ///< It is a part of an address or of an access's mask.
  bool leftFactor = false;  ///< Only as the left factor of a `dot` in its own region, which reads it in any order.
};

bool movesElements(Opcode code) { return code >= Opcode::Iota && code <= Opcode::Gather; }

/// The arithmetic through which a Run follows addresses and masks. Storing its results would hide their form.
bool isIndexArithmetic(const Function& fn, const Op& op) {
  switch (op.code) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::Shl:
    case Opcode::DivS:
    case Opcode::DivU:
    case Opcode::RemS:
    case Opcode::RemU:
    case Opcode::And:
    case Opcode::SExt:
    case Opcode::ZExt:
    case Opcode::Trunc:
    case Opcode::AddPtr: return true;
    case Opcode::Cmp: return isInt(fn.element(op.operands[0]));
    default: return false;
  }
}

class Chooser {
 public:
  Chooser(const Function& fn, const analysis::Aliases& aliases) : fn_(fn), aliases_(aliases), views_(fn) {}

  Tasks run() {
    visit(Function::bodyId(), false);
    return std::move(tasks_);
  }

 private:
  void ask(Value value, Demand demand) {
    std::optional<Demand>& known = demands_[value];
    if (known) {
      demand.repeated |= known->repeated || known->last.moment != demand.last.moment;
      demand.addressing |= known->addressing;
      demand.leftFactor &= known->leftFactor && known->last.region == demand.last.region;
      if (known->last.moment > demand.last.moment) demand.last = known->last;
    }
    known = demand;
  }

  void visit(RegionId region, bool isLoop) {
    // As a task, a loop's next value can overwrite the one before it.
    const Demand atEnd{{--moment_, region}};
    for (const Value yielded : fn_[region].yields) {
      ask(yielded, atEnd);
      wantedInMemory_[yielded] = isLoop;
    }
    const std::vector<OpId>& ops = fn_[region].ops;
    for (auto id = ops.rbegin(); id != ops.rend(); ++id) visit(*id, region);
  }

  void visit(OpId id, RegionId region) {
    const Op& op = fn_[id];
    if (has(op.code, kControl)) {
      for (const RegionId inner : op.regions) visit(inner, op.code != Opcode::If);
    }
    const Consumer here{--moment_, region};
    Demand demand = demandOn(op, region).value_or(Demand{here});
    tasks_[id] = kindOf(op, demand);
    if (tasks_[id]) demand = {here};
    if (has(op.code, kWrites) || analysis::synchronises(op)) writes_.emplace_back(here.moment, &op);

    demand.repeated |= scattersElements(op);
    demand.addressing &= movesElements(op.code) || isIndexArithmetic(fn_, op);
    for (size_t i = 0; i < op.operands.size(); ++i) {
      const bool locates = op.code == Opcode::Gather ? i == 1 : analysis::accessedPointer(op) && i < 2;
      ask(op.operands[i], {demand.last, demand.repeated, demand.addressing || locates,
                           (op.code == Opcode::Dot && i == 0) || isReadInPlace(op, demand)});
      if (op.code == Opcode::Dot || tasks_[id] == Kind::Transpose || isReadInPlace(op, demand))
        wantedInMemory_[op.operands[i]] = true;
    }
  }

  std::optional<Demand> demandOn(const Op& op, RegionId region) {
    if (op.results.empty()) return std::nullopt;
    for (const Value result : op.results) {
      if (const auto demand = demands_.get(result)) ask(op.result(), *demand);
    }
    std::optional<Demand> demand = demands_.get(op.result());
    if (demand && demand->last.region != region) {
      demand->repeated = true;
      demand->leftFactor = false;
    }
    return demand;
  }

  static bool isReadInPlace(const Op& op, const Demand& demand) {
    return op.code == Opcode::Transpose && demand.leftFactor;
  }

  bool scattersElements(const Op& op) const {
    if (op.code == Opcode::Reshape) return !sameButForUnitAxes(fn_.shape(op.operands[0]), fn_.shape(op.result()));
    return op.code == Opcode::Broadcast || (op.code >= Opcode::Join && op.code <= Opcode::Gather);
  }

  std::optional<Kind> kindOf(const Op& op, const Demand& demand) {
    if (has(op.code, kControl)) return Kind::Control;
    if (op.code == Opcode::Dot) return Kind::Dot;
    if (op.code == Opcode::Reduce || op.code == Opcode::Scan) return Kind::Nest;
    const Values& telling = op.results.empty() ? op.operands : op.results;
    if (telling.empty() || !fn_.type(telling[0]).isTile()) return Kind::Scalar;
    if (has(op.code, kWrites) || has(op.code, kEffect) || analysis::synchronises(op)) return Kind::Nest;
    if (op.code == Opcode::Transpose && !demand.addressing && !isReadInPlace(op, demand) && needsShuffles(op))
      return Kind::Transpose;
    if (movesElements(op.code) || (demand.addressing && isIndexArithmetic(fn_, op))) return std::nullopt;
    if (op.code == Opcode::Load && demand.leftFactor && !aliases_.mayBeWritten(op.operands[0]) &&
        hasPlainRows(fn_, views_, op))
      return Kind::Borrow;
    const bool stands = demand.repeated || wantedInMemory_.get(op.result()) ||
                        (op.code == Opcode::Load && mayChangeBy(op.operands[0], demand.last.moment));
    return stands ? std::optional(Kind::Nest) : std::nullopt;
  }

  bool needsShuffles(const Op& op) const {
    const Shape& from = fn_.shape(op.operands[0]);
    const int before = innermostAxis(from);
    const int after = op.attr(innermostAxis(fn_.shape(op.result())));
    return before != after && from[before] % kTransposeGroup == 0 && from[after] % kTransposeGroup == 0 &&
           fn_.definer(op.operands[0], Opcode::Broadcast) == nullptr;
  }

  /// Whether something from here up to and including `moment` may write what the pointer reaches.
  bool mayChangeBy(Value pointer, int moment) const {
    for (auto write = writes_.rbegin(); write != writes_.rend() && write->first <= moment; ++write) {
      const Op& op = *write->second;
      if (analysis::synchronises(op) || aliases_.mayOverlap(op.operands[0], pointer)) return true;
    }
    return false;
  }

  const Function& fn_;
  const analysis::Aliases& aliases_;
  analysis::Views views_;
  Tasks tasks_;
  Table<Value, std::optional<Demand>> demands_;
  Table<Value, bool> wantedInMemory_;
  std::vector<std::pair<int, const Op*>> writes_;
  int moment_ = 0;
};

}  // namespace

Tasks chooseTasks(const Function& fn, const analysis::Aliases& aliases) { return Chooser(fn, aliases).run(); }

}  // namespace tilework::cpu
