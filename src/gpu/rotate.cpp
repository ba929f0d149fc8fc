// Gives 16-byte loads to a loop that reduces a row of any alignment.
//
// If nothing depends on where in a tile an element lies, every tile can be rotated by the row's misalignment m: place i
// then holds element (i - m) mod B. Memory from the aligned address below the tile lines up with the places, and only
// the first m of them must come from the other end. Tiles that the mask cuts keep their narrow loads.
#include <algorithm>
#include <map>

#include "analysis/nesting.h"
#include "analysis/views.h"
#include "gpu/access_layout.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;
using analysis::Polynomial;

namespace {

constexpr int kVectorBytes = 16;

struct RotatedLoad {
  analysis::View view;
  analysis::Box box;
};

struct Rotation {
  Type tile;
  Polynomial misalignment;  ///< In bytes, modulo 16.
  std::map<OpId, RotatedLoad> loads;
};

bool ignoresPlaces(const Function& fn, const Op& op, const Shape& shape) {
  const auto fits = [&](Value value) { return !fn.type(value).isTile() || fn.shape(value) == shape; };
  const auto isScalar = [&](Value value) { return !fn.type(value).isTile(); };
  if (std::ranges::all_of(op.operands, isScalar) && std::ranges::all_of(op.results, isScalar)) return true;
  const bool isSymmetric = has(op.code, kElementwise) || has(op.code, kControl) || op.code == Opcode::Iota ||
                           op.code == Opcode::Splat || op.code == Opcode::Load || op.code == Opcode::Reduce;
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

std::optional<Rotation> planRotation(const Function& fn, const Team& team) {
  const analysis::Nesting nesting(fn);
  const analysis::Alignments alignments(fn);
  analysis::Views views(fn);
  Rotation plan;
  for (const OpId id : nesting.ops()) {
    const Op& op = fn[id];
    if (op.code != Opcode::Load || !fn.type(op.result()).isTile()) continue;
    const Type& type = fn.type(op.result());
    const int bytes = bytesOf(type.element);
    const auto view = views.viewOf(op.operands[0]);
    const auto box = views.boxOf(op.operands[1]);
    if (type.rank() != 1 || type.size() * bytes < team.threads() * kVectorBytes || op.attr<bool>(0) ||
        !nesting.parentOf(id))
      return {};
    if (!view || !box || view->offset.strides[0] != bytes || !view->offset.unwrapped.empty()) return {};
    if (alignments[view->base].divisor < kVectorBytes || AccessPattern(fn, alignments, op).width() * bytes > 4)
      return {};
    const Polynomial misalignment = misalignmentOf(view->offset.origin, alignments);
    if (!plan.loads.empty() && (misalignment != plan.misalignment || type != plan.tile)) return {};
    plan.tile = type;
    plan.misalignment = misalignment;
    plan.loads[id] = {*view, *box};
  }
  if (plan.loads.empty() ||
      !std::ranges::all_of(nesting.ops(), [&](OpId id) { return ignoresPlaces(fn, fn[id], plan.tile.shape); }))
    return {};
  const auto isOpaque = [&](OpId id) {
    return !has(fn[id].code, kPure) || fn[id].code == Opcode::Reduce || fn.type(fn[id].result()).isTile();
  };
  for (const auto& term : plan.misalignment.terms()) {
    if (nesting.dependsOn(term.first, isOpaque)) return {};
  }
  return plan;
}

class Rotate : public opt::Rewriter {
 public:
  Rotate(Function& function, const Rotation& plan)
      : Rewriter(function), plan_(plan), bytes_(bytesOf(plan.tile.element)) {}

 private:
  void rewriteBody(RegionId old) override {
    std::map<Value, Value> known;
    const Value offset =
        plan_.misalignment.emit(b, Scalar::I32, [&](Value scalar) { return opt::recompute(b, scalar, known); });
    skippedBytes_ = b.withConstant(Opcode::And, offset, kVectorBytes - 1);
    skipped_ = b.splat(b.withConstant(Opcode::ShrU, skippedBytes_, log2Of(bytes_)), plan_.tile.shape);
    places_ = b.emit(Opcode::Iota, plan_.tile.with(Scalar::I32), {});
    rewriteRegion(old, {});
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code == Opcode::Iota)
      return bind(op.result(), b.withConstant(Opcode::And, b.sub(places_, skipped_), plan_.tile.size() - 1));
    const auto load = plan_.loads.find(id);
    if (load == plan_.loads.end()) return copy(id);
    const auto narrow = [&] { return Values{b.emit(Opcode::Load, plan_.tile, current(op.operands), op.attrs)}; };
    bind(op.results, b.ifElse(
                         isWhole(load->second.box), [&] { return Values{loadWide(op, load->second.view)}; }, narrow));
  }

  Value emit(const Polynomial& polynomial) {
    return polynomial.emit(b, Scalar::I64, [&](Value scalar) { return current(scalar); });
  }

  Value isWhole(const analysis::Box& box) {
    Value whole = b.boolean(true);
    for (const Value condition : box.conditions) whole = b.apply(Opcode::And, {whole, current(condition)});
    for (const analysis::Bound& bound : box.bounds) {
      const Value covers = b.compare(bound.isUpper ? Predicate::Ge : Predicate::Le, emit(bound.limit),
                                     b.i64(bound.isUpper ? plan_.tile.size() : 0));
      whole = b.apply(Opcode::And, {whole, covers});
    }
    return whole;
  }

  Value loadWide(const Op& op, const analysis::View& view) {
    const Shape& shape = plan_.tile.shape;
    const Value below =
        b.addPtr(current(view.base), b.sub(emit(view.offset.origin), b.resize(skippedBytes_, Scalar::I64)), 1);
    const Value aligned = b.apply(Opcode::Hint, {below}, {0, kVectorBytes, 1, 1});
    const auto load = [&](int64_t first, Value mask) {
      const Value pointers = b.addPtr(b.splat(aligned, shape), b.withConstant(Opcode::Add, places_, first), bytes_);
      return b.emit(Opcode::Load, plan_.tile, {pointers, mask, b.constant(plan_.tile, 0)}, op.attrs);
    };
    const Value isFirstVector = b.compare(Predicate::Lt, places_, b.constant(fn.type(places_), kVectorBytes / bytes_));
    const Value wraps = b.compare(Predicate::Ne, skipped_, b.constant(fn.type(places_), 0));
    const Value body = load(0, b.constant(plan_.tile.with(Scalar::I1), 1));
    const Value end = load(plan_.tile.size(), b.apply(Opcode::And, {isFirstVector, wraps}));
    return b.select(b.compare(Predicate::Lt, places_, skipped_), end, body);
  }

  const Rotation& plan_;
  int bytes_;
  Value skippedBytes_;
  Value skipped_;
  Value places_;
};

}  // namespace

void rotateUnalignedRows(Schedule& schedule) {
  if (!schedule.options.allows("realign")) return;
  const auto plan = planRotation(schedule.fn, schedule.roles[0].team);
  if (!plan) return;
  Rotate(schedule.fn, *plan).run();
  opt::removeDeadCode(schedule.fn);
  schedule.readsWholeVectors = true;
  schedule.remark(schedule.fn[plan->loads.begin()->first].location,
                  "tiles rotated to load an unaligned row in vectors");
}

}  // namespace tilework::gpu
