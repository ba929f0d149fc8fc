// A tile that outgrows the registers makes slow code, which the assembler takes minutes to produce. So a program works
// through such tiles in strips, and where it cannot, gets more warps.
#include <algorithm>
#include <bit>

#include "analysis/cuts.h"
#include "analysis/effects.h"
#include "gpu/passes.h"
#include "opt/strips.h"

namespace tilework::gpu {

using namespace ir;
using analysis::Cuts;

namespace {

constexpr int kFewestRowsOfProduct = 64;
constexpr int kFewestColumnsOfProduct = 16;

class Planner {
 public:
  explicit Planner(const Function& fn) : fn_(fn), nesting_(fn), uncut_(fn, nesting_, 1) {
    for (const OpId id : nesting_.ops()) {
      if (fn[id].code == Opcode::Store) stores_.push_back(id);
    }
    std::ranges::stable_sort(stores_, std::greater(), [&](OpId id) { return fn.type(fn[id].operands[0]).size(); });
  }

  /// The 32-bit words of the largest tile that threads hold.
  int64_t largestTile() const { return largestTile(uncut_); }

  /// The fewest strips that leave no tile over `words`, or else those that come nearest.
  std::optional<Cuts> cutsFor(int64_t words) const {
    if (stores_.empty() || !mayReorder()) return std::nullopt;
    std::optional<Cuts> best;
    int64_t least = largestTile();
    const Shape& shape = fn_.shape(fn_[stores_[0]].operands[0]);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      for (int strips = 2; least > words; strips *= 2) {
        std::optional<Cuts> cuts = cutAll(axis, strips);
        if (!cuts || !keepsProductsLarge(*cuts) || storesInLoop(scopeOf(*cuts))) break;
        if (const int64_t largest = largestTile(*cuts); largest < least) {
          least = largest;
          best = std::move(cuts);
        }
      }
    }
    return best;
  }

  /// The innermost region that holds all that is cut, and yields nothing.
  RegionId scopeOf(const Cuts& cuts) const {
    const auto isCut = [&](Value value) { return cuts.axisOf(value) != Cuts::kWhole; };
    std::vector<OpId> ops = stores_;
    std::ranges::copy_if(nesting_.ops(), std::back_inserter(ops),
                         [&](OpId id) { return std::ranges::any_of(fn_[id].results, isCut); });
    RegionId scope = nesting_.regionOf(ops[0]);
    const auto isInside = [&](OpId id) { return static_cast<bool>(nesting_.ancestorIn(scope, id)); };
    while (!fn_[scope].yields.empty() || !std::ranges::all_of(ops, isInside))
      scope = nesting_.regionOf(nesting_.parentOf(scope));
    return scope;
  }

 private:
  /// Whether the tile only passes through shared memory on its way to products.
  bool onlyFeedsProducts(Value tile) const {
    return !nesting_.isYielded(tile) && std::ranges::all_of(nesting_.usersOf(tile), [&](OpId id) {
      const Op& user = fn_[id];
      const bool renames = user.code == Opcode::Transpose || user.code == Opcode::Reshape;
      return renames ? onlyFeedsProducts(user.result()) : user.code == Opcode::Dot && user.operands[2] != tile;
    });
  }

  bool isHeld(Value tile) const {
    const Opcode code = fn_.definer(tile)->code;
    if (code == Opcode::Broadcast || code == Opcode::Transpose || code == Opcode::Reshape) return false;
    if (uncut_.isFormula(tile) || fn_.element(tile) == Scalar::I1 || fn_.element(tile) == Scalar::Ptr) return false;
    return code != Opcode::Load || !onlyFeedsProducts(tile);
  }

  int64_t largestTile(const Cuts& cuts) const {
    int64_t largest = 0;
    const auto count = [&](Value tile, int axis) {
      const int64_t words = fn_.type(tile).size() * std::clamp(bytesOf(fn_.element(tile)), 2, 4) / 4;
      largest = std::max(largest, axis == Cuts::kWhole ? words : words / cuts.strips());
    };
    for (const OpId id : stores_) count(fn_[id].operands[2], cuts.axisOf(id));
    for (const OpId id : nesting_.ops()) {
      for (const Value result : fn_[id].results) {
        if (isHeld(result)) count(result, cuts.axisOf(result));
      }
    }
    return largest;
  }

  /// Whether no load can see a store, no store another, and nothing else has an effect that would be repeated.
  bool mayReorder() const {
    const analysis::Aliases aliases(fn_);
    return std::ranges::all_of(nesting_.ops(), [&](OpId id) {
      const Op& op = fn_[id];
      const auto meets = [&](OpId store) {
        return store != id && aliases.mayOverlap(op.operands[0], fn_[store].operands[0]);
      };
      if (op.code == Opcode::Load || op.code == Opcode::Store)
        return !analysis::synchronises(op) && std::ranges::none_of(stores_, meets);
      if (op.code == Opcode::Assert) return !fn_.type(op.operands[0]).isTile();
      return has(op.code, kPure) || has(op.code, kControl);
    });
  }

  /// Then one strip's earlier trip could overwrite another's later one.
  bool storesInLoop(RegionId scope) const {
    return std::ranges::any_of(stores_, [&](OpId id) {
      while (nesting_.regionOf(id) != scope && !analysis::isLoop(fn_[id])) id = nesting_.parentOf(id);
      return analysis::isLoop(fn_[id]);
    });
  }

  bool keepsProductsLarge(const Cuts& cuts) const {
    return std::ranges::all_of(nesting_.ops(), [&](OpId id) {
      const int axis = fn_[id].code == Opcode::Dot ? cuts.axisOf(fn_[id].result()) : Cuts::kWhole;
      return axis == Cuts::kWhole || fn_.shape(fn_[id].result())[axis] / cuts.strips() >=
                                         (axis == 0 ? kFewestRowsOfProduct : kFewestColumnsOfProduct);
    });
  }

  /// Cuts the largest store along `axis`, and each other along the first axis that agrees.
  std::optional<Cuts> cutAll(int axis, int strips) const {
    Cuts cuts(fn_, nesting_, strips);
    if (!cuts.cut(stores_[0], axis)) return std::nullopt;
    for (size_t i = 1; i < stores_.size(); ++i) {
      const Cuts before = cuts;
      for (int along = 0;; ++along) {
        if (along == fn_.type(fn_[stores_[i]].operands[0]).rank()) return std::nullopt;
        if (cuts.cut(stores_[i], along)) break;
        cuts = before;
      }
    }
    return cuts;
  }

  const Function& fn_;
  analysis::Nesting nesting_;
  Cuts uncut_;
  std::vector<OpId> stores_;  ///< The largest first.
};

/// The registers of a block of that many warps.
int64_t registersOf(const Schedule& schedule, int warps) {
  const Chip& chip = schedule.chip;
  const int limit = schedule.options.maxRegisters;
  const int each = limit > 0 ? std::min(limit, chip.registersPerThread) : chip.registersPerThread;
  return std::min(each * warps * chip.lanes, chip.registersPerMultiprocessor);
}

bool hasProducts(const Function& fn) {
  bool found = false;
  walk(fn, Function::bodyId(), [&](OpId id) { found |= fn[id].code == Opcode::Dot; });
  return found;
}

/// Cuts along as many axes as it takes to leave no tile over `words`, if it can.
void cutIntoStrips(Schedule& schedule, int64_t words) {
  int strips = 1;
  for (;;) {
    const Planner planner(schedule.fn);
    const std::optional<Cuts> cuts = planner.cutsFor(words);
    if (!cuts) break;
    strips *= cuts->strips();
    opt::runInStrips(schedule.fn, *cuts, planner.scopeOf(*cuts));
  }
  if (strips > 1) schedule.remark({}, strf("works through its tiles in {} strips", strips));
}

}  // namespace

void fitLargeTiles(Schedule& schedule) {
  if (schedule.isPinned || schedule.pins.consumerWarps > 0 || !schedule.options.allows(Transformation::Fit)) return;
  const int asked = schedule.options.numWarps;
  const int64_t largest = Planner(schedule.fn).largestTile();
  if (largest <= registersOf(schedule, asked)) {
    if (schedule.options.overrides.forces(Transformation::Fit)) cutIntoStrips(schedule, largest / 2);
    return;
  }

  // Sums may take half of the registers. Other code holds several tiles at once.
  const bool multiplies = hasProducts(schedule.fn);
  const auto suitableFor = [&](int warps) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(registersOf(schedule, warps))) / (multiplies ? 2 : 4);
  };
  const int enoughForAllRegisters = std::max(asked, schedule.chip.mostWarpsForSums);
  if (largest > registersOf(schedule, enoughForAllRegisters))
    cutIntoStrips(schedule, suitableFor(enoughForAllRegisters));
  if (multiplies) return;  // Those get their warps from chooseWarps.

  const int64_t remaining = Planner(schedule.fn).largestTile();
  int& warps = schedule.options.numWarps;
  while (remaining > suitableFor(warps) && warps * schedule.chip.lanes < schedule.chip.threadsPerBlock) warps *= 2;
  if (warps > asked) schedule.remark({}, strf("uses {} warps instead of {}, to suit the tiles", warps, asked));
}

}  // namespace tilework::gpu
