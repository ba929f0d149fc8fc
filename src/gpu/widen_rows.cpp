// Gives 16-byte accesses to a kernel over rows of any alignment and length.
//
// If nothing depends on where in a tile an element lies, every tile can be rotated by the row's misalignment m: place i
// then holds element (i - m) mod B. Memory from the aligned address below the tile lines up with the places, and only
// the first m of them belong to the other end. A load takes each vector that holds a wanted element, and then replaces
// the unwanted ones. A store leaves the vectors that its bounds cut to the lowering.
#include <algorithm>
#include <map>

#include "analysis/effects.h"
#include "analysis/nesting.h"
#include "analysis/views.h"
#include "gpu/access_layout.h"
#include "gpu/occupancy.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;
using analysis::Polynomial;

namespace {

struct Row {
  analysis::View view;
  analysis::Box box;
  Polynomial misalignment;  ///< In bytes, modulo 16.
};

struct Plan {
  Type tile;
  std::map<OpId, Row> accesses;

  const Polynomial& misalignment() const { return accesses.begin()->second.misalignment; }
};

bool ignoresPlaces(const Function& fn, const Op& op, const Shape& shape) {
  const auto fits = [&](Value value) { return !fn.type(value).isTile() || fn.shape(value) == shape; };
  const auto isScalar = [&](Value value) { return !fn.type(value).isTile(); };

  if (std::ranges::all_of(op.operands, isScalar) && std::ranges::all_of(op.results, isScalar)) return true;
  const bool isSymmetric = has(op.code, kElementwise) || has(op.code, kControl) || op.code == Opcode::Iota ||
                           op.code == Opcode::Splat || op.code == Opcode::Load || op.code == Opcode::Store ||
                           op.code == Opcode::Reduce;
  return isSymmetric && op.code != Opcode::Hint && std::ranges::all_of(op.results, fits);
}

Polynomial misalignmentOf(const Polynomial& origin, const analysis::Alignments& alignments) {
  Polynomial rest;
  for (const auto& [variables, coefficient] : origin.terms()) {
    Polynomial term = coefficient;
    int zeros = log2Of(coefficient);
    for (const Value variable : variables) {
      term = term * Polynomial::variable(variable);
      zeros += log2Of(alignments[variable].divisor);
    }
    if (zeros < log2Of(kVectorBytes)) rest = rest + term;
  }
  return rest;
}

class Planner {
 public:
  explicit Planner(const Function& fn) : fn_(fn), nesting_(fn), alignments_(fn), aliases_(fn), views_(fn) {}

  /// The accesses of a program's own rows must agree in their misalignment. Those that all programs share are cached,
  /// and may stay narrow.
  std::optional<Plan> plan(const Team& team) {
    Plan plan;
    for (const OpId id : nesting_.ops()) {
      const Op& op = fn_[id];
      if (analysis::synchronises(op)) return refuse("the kernel has a barrier, a volatile load or an ordered atomic");
      if (!analysis::accessedPointer(op) || !fn_.type(op.operands[0]).isTile()) continue;
      const auto row = rowOf(op, team);
      const Type& type = fn_.type(op.operands[2]);
      const bool isOwn = op.code != Opcode::Load || nesting_.dependsOn({op.operands[0]}, [&](OpId input) {
        return fn_[input].code == Opcode::ProgramId;
      });
      const auto agrees = [&] {
        return row->misalignment == plan.misalignment() && type.shape == plan.tile.shape &&
               bytesOf(type.element) == bytesOf(plan.tile.element);
      };
      if (row && (plan.accesses.empty() ? isOwn : agrees())) {
        plan.tile = type;
        plan.accesses[id] = *row;
      } else if (isOwn) {
        return refuse(row ? "the kernel's rows differ in size or alignment"
                          : "each tile must be an unaligned row with only an upper bound, and no input be written");
      }
    }
    if (plan.accesses.empty()) return {};
    if (plan.misalignment().isZero() || mayRotate(plan)) return plan;
    return refuse("its tiles cannot be rotated, as for a scan, a change of shape or a start that is loaded");
  }

  /// After a refusal, tells the first access that would have gained.
  void explain(Schedule& schedule) {
    if (obstacle_ == nullptr) return;
    const auto wouldGain = [&](OpId id) {
      const Op& op = fn_[id];
      return (op.code == Opcode::Load || op.code == Opcode::Store) && rowOf(op, schedule.roles[0].team);
    };
    if (const auto first = std::ranges::find_if(nesting_.ops(), wouldGain); first != nesting_.ops().end())
      schedule.remark(fn_[*first].location, strf("the row is not realigned: {}", obstacle_));
  }

 private:
  std::nullopt_t refuse(const char* obstacle) {
    obstacle_ = obstacle;
    return std::nullopt;
  }

  std::optional<Row> rowOf(const Op& op, const Team& team) {
    const Type& type = fn_.type(op.operands[2]);
    const int bytes = bytesOf(type.element);
    // Reading around the wanted elements would race with the programs that write them.
    const bool isPlain =
        op.code == Opcode::Store || (op.code == Opcode::Load && !aliases_.mayBeWritten(op.operands[0]));
    if (!isPlain || type.rank() != 1 || type.size() * bytes < team.threads() * kVectorBytes || bytes > 4 ||
        alignments_.vectorWidth(op.operands[0], op.operands[1], 0, bytes) * bytes > 4)
      return {};
    const auto view = views_.viewOf(op.operands[0]);
    const auto box = views_.boxOf(op.operands[1]);
    if (!view || !box || view->offset.strides[0] != bytes || !view->offset.unwrapped.empty() ||
        alignments_[view->base].divisor < kVectorBytes || !std::ranges::all_of(box->bounds, &analysis::Bound::isUpper))
      return {};
    return Row{*view, *box, misalignmentOf(view->offset.origin, alignments_)};
  }

  bool mayRotate(const Plan& plan) const {
    const auto isOpaque = [&](OpId id) {
      const Op& op = fn_[id];
      return !has(op.code, kPure) || !op.regions.empty() || !op.text.empty() || op.results.size() != 1 ||
             fn_.type(op.result()).isTile();
    };
    return std::ranges::all_of(nesting_.ops(), [&](OpId id) { return ignoresPlaces(fn_, fn_[id], plan.tile.shape); }) &&
           std::ranges::none_of(plan.misalignment().terms(),
                                [&](const auto& term) { return nesting_.dependsOn(term.first, isOpaque); });
  }

  const Function& fn_;
  analysis::Nesting nesting_;
  analysis::Alignments alignments_;
  analysis::Aliases aliases_;
  analysis::Views views_;
  const char* obstacle_ = nullptr;
};

class Widen : public opt::Rewriter {
 public:
  Widen(Function& function, const Plan& plan)
      : Rewriter(function),
        nesting_(function),
        plan_(plan),
        bytes_(bytesOf(plan.tile.element)),
        size_(plan.tile.shape[0]) {}

 private:
  Value spread(Value scalar) { return b.splat(scalar, plan_.tile.shape); }
  Value isBelow(Value indices, Value scalar) { return b.compare(Predicate::Lt, indices, spread(scalar)); }

  void rewriteBody(RegionId old) override {
    std::map<Value, Value> known;
    const Value offset =
        plan_.misalignment().emit(b, Scalar::I32, [&](Value scalar) { return opt::recompute(b, scalar, known); });
    skipped_ = b.withConstant(Opcode::ShrU, b.withConstant(Opcode::And, offset, kVectorBytes - 1), log2Of(bytes_));
    places_ = b.emit(Opcode::Iota, plan_.tile.with(Scalar::I32), {});
    isWrapped_ = isBelow(places_, skipped_);
    rewriteRegion(old, {});
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code == Opcode::Iota && !plan_.misalignment().isZero()) {
      const Value element = b.sub(places_, spread(skipped_));
      return bind(op.result(), b.select(isWrapped_, b.withConstant(Opcode::Add, element, size_), element));
    }
    const auto found = plan_.accesses.find(id);
    if (found == plan_.accesses.end()) return copy(id);
    const auto& [view, box, misalignment] = found->second;
    const auto rename = [&](Value scalar) { return current(scalar); };
    const Value count = analysis::emitValidCount(b, box, 0, size_, rename);
    // What moves with a loop is added last, so that the rest can be hoisted.
    const OpId parent = nesting_.parentOf(id);
    const Polynomial moving = view.offset.origin.termsWith([&](Value variable) {
      return parent && analysis::isLoop(fn[parent]) && nesting_.isDefinedIn(parent, variable);
    });
    const Value first = b.addPtr(current(view.base), (view.offset.origin - moving).emit(b, Scalar::I64, rename), 1);
    const Value below = b.addPtr(spread(b.addPtr(first, b.sub(b.i32(0), skipped_), bytes_)), places_, bytes_);
    const Value moved = b.addPtr(below, spread(moving.emit(b, Scalar::I64, rename)), 1);
    const Value pointers = b.apply(Opcode::Hint, {moved}, {0, kVectorBytes, 1, 1});
    op.code == Opcode::Load ? load(op, pointers, count) : store(op, pointers, count);
  }

  Value pointersFrom(Value pointers, int first) { return b.addPtr(pointers, spread(b.i32(first)), bytes_); }

  void load(const Op& op, Value pointers, Value count) {
    const Type& type = fn.type(op.result());
    const int perVector = kVectorBytes / bytes_;
    const bool isWhole = fn.constantInt(count) == size_;
    const Value end = b.select(b.compare(Predicate::Eq, count, b.i32(0)), count, b.add(count, skipped_));
    const Value roundedEnd = b.withConstant(Opcode::And, b.withConstant(Opcode::Add, end, perVector - 1), -perVector);
    const auto vectors = [&](int first) {
      const Value mask = first == 0 && isWhole ? spread(b.boolean(true))
                                               : isBelow(places_, b.withConstant(Opcode::Sub, roundedEnd, first));
      return b.emit(Opcode::Load, type, {pointersFrom(pointers, first), mask, b.constant(type, 0)}, op.attrs);
    };
    const Value other = current(op.operands[2]);
    const auto wanted = [&](Value tile, int first) {
      return isWhole ? tile : b.select(isBelow(places_, b.withConstant(Opcode::Sub, end, first)), tile, other);
    };
    const Value body = vectors(0);
    if (plan_.misalignment().isZero()) return bind(op.result(), wanted(body, 0));
    const auto wrapped = [&] { return Values{wanted(vectors(size_), size_)}; };
    const Values start =
        isWhole ? wrapped()
                : b.ifElse(b.compare(Predicate::Gt, end, b.i32(size_)), wrapped, [&] { return Values{other}; });
    bind(op.result(), b.select(isWrapped_, start[0], wanted(body, 0)));
  }

  void store(const Op& op, Value pointers, Value count) {
    const Value end = b.add(count, skipped_);
    const Value body =
        b.apply(Opcode::And, {b.compare(Predicate::Ge, places_, spread(skipped_)), isBelow(places_, end)});
    b.create(Opcode::Store, {pointersFrom(pointers, 0), body, current(op.operands[2])}, {}, op.attrs);
    if (plan_.misalignment().isZero()) return;
    b.ifThen(b.compare(Predicate::Gt, end, b.i32(size_)), [&] {
      const Value wrapped = isBelow(places_, b.withConstant(Opcode::Sub, end, size_));
      b.create(Opcode::Store, {pointersFrom(pointers, size_), wrapped, current(op.operands[2])}, {}, op.attrs);
    });
  }

  analysis::Nesting nesting_;
  const Plan& plan_;
  int bytes_;
  int size_;
  Value skipped_;  ///< In elements.
  Value places_;
  Value isWrapped_;
};

}  // namespace

void widenUnalignedRows(Schedule& schedule) {
  if (schedule.consumerRegisters > 0) return;
  const auto makePlan = [&] {
    Planner planner(schedule.fn);
    auto made = planner.plan(schedule.roles[0].team);
    if (schedule.options.allows(Transformation::Realign)) planner.explain(schedule);
    return made;
  };
  auto plan = makePlan();
  if (!plan || !schedule.chooses(Transformation::Realign, true)) return;
  const bool isInLoop = static_cast<bool>(analysis::Nesting(schedule.fn).parentOf(plan->accesses.begin()->first));
  if (isInLoop) crowdMultiprocessor(schedule, plan->tile);
  splitUnmaskedTrips(schedule);
  plan = makePlan();
  if (!plan) return;
  Widen(schedule.fn, *plan).run();
  opt::removeDeadCode(schedule.fn);
  opt::hoistInvariants(schedule.fn);
  schedule.readsWholeVectors = true;
  schedule.remark(schedule.fn[plan->accesses.begin()->first].location,
                  plan->misalignment().isZero() ? "a row of any length is accessed in vectors"
                                                : "tiles rotated to access an unaligned row in vectors");
}

}  // namespace tilework::gpu
