// Values that must share a layout (the operands and result of an elementwise op, what a loop carries) form a group.
// Products and the kernel's pins choose their groups' layouts first, then the remaining groups from the largest down,
// each by its accesses; every choice spreads through transposes, broadcasts and reductions to the groups that have none
// yet.
//
// A tile built from indices, scalars and broadcasts belongs to no group. It is *recomputed* in each layout that uses
// it, which leaves at most its small inputs to convert.
#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/effects.h"
#include "analysis/nesting.h"
#include "gpu/access_layout.h"
#include "gpu/passes.h"
#include "gpu/tensor_boxes.h"

namespace tilework::gpu {

using namespace ir;

namespace {

bool movesElements(Opcode code) {
  return code == Opcode::Broadcast || code == Opcode::Reshape || code == Opcode::Transpose || code == Opcode::Join ||
         code == Opcode::Split;
}

/// The same layout, but that each thread's elements along the axis are neighbours.
Layout holdingNeighbours(const Layout& layout, Bits axis) {
  const int held = std::popcount(layout.registers & axis);
  return layout.renamed([&](Bits bit) {
    if ((bit & axis) == 0) return bit;
    const bool isHeld = (bit & layout.registers) != 0;
    const int rank = std::popcount((isHeld ? layout.registers : ~layout.registers) & axis & (bit - 1));
    return (axis & -axis) << (isHeld ? rank : held + rank);
  });
}

class LayoutAssignment {
 public:
  LayoutAssignment(Schedule& schedule, const analysis::Alignments& alignments, size_t role)
      : schedule_(schedule),
        fn_(schedule.fn),
        alignments_(alignments),
        team_(schedule.roles[role].team),
        region_(schedule.regionOf(role)),
        firstOpNode_(fn_.valueCount()),
        parents_(firstOpNode_ + fn_.opCount()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    walk(fn_, region_, [&](OpId id) { ops_.push_back(id); });
    for (const OpId id : ops_) {
      if (!analysis::isLoop(fn_[id]) || (fn_[id].code == Opcode::For && fn_[id].attr(0) == kProgramLoop)) continue;
      walk(fn_, fn_[id].regions.back(), [&](OpId inner) { repeats_[inner] = true; });
    }
  }

  void run() {
    for (const OpId id : ops_) group(id);
    for (const OpId id : ops_) {
      if (!workShape(id).empty() && !isRecomputed(id)) members_[find(nodeOf(id))].push_back(id);
    }
    seed();
    for (const OpId id : ops_) settleResults(id);
    for (const OpId id : ops_) settleOperands(id);
    splice(region_);
  }

 private:
  // Nodes of the union-find are values and ops; an op's group is the one that it would like to work in.
  size_t nodeOf(OpId id) const { return firstOpNode_ + id.index; }
  size_t find(size_t node) { return parents_[node] == node ? node : parents_[node] = find(parents_[node]); }
  void unite(size_t node, Value value) {
    if (isTile(value) && !recomputed_.get(value)) parents_[find(value.index)] = find(node);
  }

  bool isTile(Value value) const { return fn_.type(value).isTile(); }
  bool isRecomputed(OpId id) const { return !fn_[id].results.empty() && recomputed_.get(fn_[id].result()); }
  const Product& productOf(const Op& mma) const { return schedule_.products[mma.attr(0)]; }

  /// The shape of the tiles that an op works on: empty for scalar ops, and for ops that only pass tiles along.
  Shape workShape(OpId id) const {
    const Op& op = fn_[id];
    if (has(op.code, kControl) || op.code == Opcode::MmaWait) return {};
    if (op.code != Opcode::Reduce && !op.results.empty() && isTile(op.result())) return fn_.shape(op.result());
    return op.operands.empty() ? Shape{} : fn_.shape(op.operands[0]);
  }

  std::optional<Layout> pinOf(const Op& op) const {
    if ((op.code != Opcode::Convert && op.code != Opcode::CopyAsync) || op.attrs.empty()) return std::nullopt;
    return layoutOfThreads(fn_.shape(op.operands[0]), op.attrs, team_.lanes);
  }

  void group(OpId id) {
    Op& op = fn_[id];
    // A producer that repeats a pinned part of an address may have other warps than the pin is for.
    if (op.code == Opcode::Convert && std::ssize(op.attrs) != log2Of(team_.threads())) {
      op.code = Opcode::Reshape;
      op.attrs.clear();
    }
    if (has(op.code, kControl) || op.code == Opcode::MmaWait) {
      for (size_t i = 0; i < op.results.size(); ++i) {
        const Values passed = op.code == Opcode::MmaWait ? Values{op.operands[i]} : analysis::carriedValues(fn_, op, i);
        for (const Value value : passed) unite(op.results[i].index, value);
      }
      return;
    }
    const bool fromRecomputed =
        std::ranges::all_of(op.operands, [&](Value v) { return !isTile(v) || recomputed_.get(v); });
    const bool isCheap =
        has(op.code, kElementwise) || movesElements(op.code) || op.code == Opcode::Iota || op.code == Opcode::Splat;
    if (!op.results.empty() && isTile(op.result()) && (op.code == Opcode::Broadcast || (isCheap && fromRecomputed))) {
      for (const Value result : op.results) recomputed_[result] = true;
      return;
    }
    if (op.code != Opcode::Reduce) {
      for (const Value result : op.results) unite(nodeOf(id), result);
    }
    if (op.code == Opcode::Mma) return unite(nodeOf(id), op.operands[2]);
    if (op.code == Opcode::Gather) return unite(nodeOf(id), op.operands[1]);
    if (op.code == Opcode::Convert || op.code == Opcode::Tally) return;
    if (movesElements(op.code) && op.code != Opcode::Reshape) return;
    for (const Value operand : op.operands) unite(nodeOf(id), operand);
  }

  void seed() {
    // Accumulators of asynchronous products stay in flight across loop trips, where nothing could convert them.
    std::vector<size_t> seeded;
    for (const Product::Unit unit : {Product::WarpGroup, Product::Warp, Product::Scalar}) {
      for (const OpId id : ops_) {
        if (fn_[id].code != Opcode::Mma || productOf(fn_[id]).unit != unit) continue;
        if (layouts_.try_emplace(find(nodeOf(id)), productOf(fn_[id]).layout).second)
          seeded.push_back(find(nodeOf(id)));
      }
    }
    for (const OpId id : ops_) {
      const std::optional<Layout> pin = pinOf(fn_[id]);
      if (pin && layouts_.try_emplace(find(nodeOf(id)), *pin).second) seeded.push_back(find(nodeOf(id)));
    }
    for (const size_t root : seeded) spread(root);

    std::vector<OpId> rest = ops_;
    std::erase_if(rest, [&](OpId id) { return workShape(id).empty() || isRecomputed(id); });
    const auto weight = [&](OpId id) {
      const Op& op = fn_[id];
      const bool isAccess = analysis::accessedPointer(op) || op.code == Opcode::CopyIn;
      return std::tuple(elementCount(workShape(id)), isAccess && repeats_.get(id),
                        isAccess ? bytesOf(fn_.element(op.operands[2])) : 0, isAccess ? patternOf(op).width() : 0);
    };
    std::ranges::stable_sort(rest, [&](OpId a, OpId b) { return weight(a) > weight(b); });
    for (const OpId id : rest) {
      if (!layouts_.contains(find(nodeOf(id)))) offer(nodeOf(id), ownChoice(id));
    }
  }

  AccessPattern patternOf(const Op& access) const { return {fn_, alignments_, access, schedule_.chip}; }

  Layout defaultLayout(const Shape& shape) const {
    const int64_t share = std::clamp<int64_t>(elementCount(shape) / team_.threads(), 1, 4);
    return blockedLayout(shape, static_cast<int>(shape.size()) - 1, static_cast<int>(share), team_);
  }

  Layout ownChoice(OpId id) {
    const Op& op = fn_[id];
    if (op.code == Opcode::CopyIn) return copyLayout(op);
    if (op.code == Opcode::CopyAsync) return patternOf(op).coalesced(team_);
    if (analysis::accessedPointer(op)) return layoutForAccesses(id);
    for (const OpId other : op.code == Opcode::SharedLoad ? members_[find(nodeOf(id))] : std::vector<OpId>{}) {
      if (fn_[other].code != Opcode::SharedStore) continue;
      const Panels& from = schedule_.buffers[op.attr(0)].panels;
      const Panels& to = schedule_.buffers[fn_[other].attr(0)].panels;
      if (from.shape == to.shape && from.elementBytes == to.elementBytes && from.innerAxis != to.innerAxis)
        return transposingLayout(from, to, team_);
    }
    return defaultLayout(workShape(id));
  }

  /// The one that suits this access, unless another in its group has one that suits them all clearly better.
  Layout layoutForAccesses(OpId heaviest) {
    std::vector<AccessPattern> patterns;
    for (const OpId id : members_[find(nodeOf(heaviest))]) {
      // What a loop does in every trip outweighs what is done once around it.
      if (repeats_.get(heaviest) && !repeats_.get(id)) continue;
      if (analysis::accessedPointer(fn_[id]) && workShape(id) == workShape(heaviest))
        patterns.push_back(patternOf(fn_[id]));
    }
    const auto costOf = [&](const Layout& layout) {
      int sum = 0;
      for (const AccessPattern& pattern : patterns) sum += pattern.costFrom(layout);
      return sum;
    };
    std::vector<Layout> tried{patternOf(fn_[heaviest]).coalesced(team_)};
    Layout best = tried[0];
    int bar = costOf(best) * 7 / 8;
    for (const AccessPattern& pattern : patterns) {
      const Layout layout = pattern.coalesced(team_);
      if (std::ranges::count(tried, layout) > 0) continue;
      tried.push_back(layout);
      if (const int cost = costOf(layout); cost < bar) std::tie(best, bar) = std::pair(layout, cost);
    }
    return forScans(forStaging(best, heaviest), heaviest);
  }

  /// Without matrix loads, a tile that is staged along another axis than it has in memory is transposed in registers.
  /// So each thread takes its vectors from neighbouring rows.
  Layout forStaging(const Layout& layout, OpId load) {
    const std::vector<OpId>& members = members_[find(nodeOf(load))];
    const auto store = std::ranges::find(members, Opcode::SharedStore, [&](OpId id) { return fn_[id].code; });
    if (schedule_.chip.hasMatrixLoads || store == members.end()) return layout;
    const Panels& panels = schedule_.buffers[fn_[*store].attr(0)].panels;
    const AccessPattern pattern = patternOf(fn_[load]);
    if (panels.shape != workShape(load) || panels.innerAxis == pattern.axis()) return layout;
    return holdingNeighbours(layout, axisBits(panels.shape, panels.innerAxis));
  }

  /// Across the rows that lie in memory, a thread can as well hold neighbours, which it scans by itself.
  Layout forScans(const Layout& layout, OpId access) {
    for (const OpId id : members_[find(nodeOf(access))]) {
      const Op& op = fn_[id];
      if (op.code == Opcode::Scan && workShape(id) == workShape(access) && op.attr(0) != patternOf(fn_[access]).axis())
        return holdingNeighbours(layout, axisBits(workShape(id), op.attr(0)));
    }
    return layout;
  }

  bool isFromIndices(Value value) const {
    if (!isTile(value)) return true;
    return recomputed_.get(value) &&
           std::ranges::all_of(fn_.definer(value)->operands, [&](Value v) { return isFromIndices(v); });
  }

  /// A copy of many narrow pieces becomes a loop, whose trips the layout counts as further warps.
  Layout copyLayout(const Op& op) const {
    constexpr int kMostUnrolled = 32;
    const AccessPattern pattern = patternOf(op);
    const Shape& shape = fn_.shape(op.operands[0]);
    const int width = pattern.width();
    const int64_t copies = elementCount(shape) / width / team_.threads();
    Team team = team_;
    if (std::ranges::all_of(op.operands, [&](Value operand) { return isFromIndices(operand); })) {
      team.warps *= static_cast<int>(std::max<int64_t>(1, copies / kMostUnrolled));
    }
    return blockedLayout(shape, pattern.axis(), width, team);
  }

  void offer(size_t node, const Layout& layout) {
    if (layouts_.try_emplace(find(node), layout).second) spread(find(node));
  }

  /// Offers `layout` to a value's group or, if it is recomputed, what that would need to its inputs' groups.
  void demand(Value value, const Layout& layout) {
    if (!isTile(value)) return;
    if (!recomputed_.get(value)) return offer(value.index, layout);
    if (std::ranges::count(demanded_[value], layout) > 0) return;
    demanded_[value].push_back(layout);
    const Op& op = *fn_.definer(value);
    for (const Value operand : op.operands) {
      if (isTile(operand)) demand(operand, operandLayout(fn_, op, layout));
    }
  }

  void spread(size_t root) {
    const Layout layout = layouts_.at(root);
    for (const OpId id : members_[root]) {
      const Op& op = fn_[id];
      const Layout work = workLayout(id);
      for (size_t i = 0; i < op.operands.size(); ++i) {
        if (isTile(op.operands[i])) demand(op.operands[i], neededLayout(op, i, work));
      }
      for (const Value result : op.results) {
        if (op.code == Opcode::Reduce && isTile(result)) offer(result.index, resultLayout(fn_, op, work));
      }
    }
    for (const OpId id : ops_) {
      const Op& op = fn_[id];
      if ((op.code != Opcode::Transpose && op.code != Opcode::Split) || isRecomputed(id) || !isTile(op.result()))
        continue;
      if (find(op.operands[0].index) == root) offer(nodeOf(id), resultLayout(fn_, op, layout));
    }
  }

  Layout groupLayout(size_t node, const Shape& shape) {
    return layouts_.try_emplace(find(node), defaultLayout(shape)).first->second;
  }

  /// The layout in which an op works: its group's, unless it needs another or is much faster in one.
  Layout workLayout(OpId id) {
    const Op& op = fn_[id];
    const Shape shape = workShape(id);
    if (const std::optional<Layout> pin = pinOf(op)) return *pin;
    if (op.code == Opcode::Mma) return productOf(op).layout;
    if (op.code == Opcode::CopyIn) return copyLayout(op);
    if (op.code == Opcode::Recall) {  // Each thread reads what it copied.
      const Panels& tile = schedule_.buffers[op.attr(0)].panels;
      return blockedLayout(shape, tile.innerAxis, kVectorBytes / tile.elementBytes, team_);
    }
    if (op.code == Opcode::Split && !isTile(op.result())) return blockedLayout(shape, 0, 2, team_);
    Layout layout = groupLayout(nodeOf(id), shape);
    // A barrier in a loop that rings feed would keep its warp groups from filling each other's gaps.
    if (analysis::accessedPointer(op) && !schedule_.options.isExplicit)
      return patternOf(op).bestFrom(layout, repeats_.get(id) && !schedule_.rings.empty());
    if (op.code == Opcode::Scan && !suitsScan(layout, axisBits(shape, op.attr(0)))) return defaultLayout(shape);
    if (op.code == Opcode::TensorStore) return chooseStoreBox(schedule_.tensorMaps[op.attr(0)], layout);
    return layout;
  }

  /// Along the axis, a scan needs its lanes before its warps, and no register between them.
  static bool suitsScan(const Layout& layout, Bits axis) {
    const Bits lanes = unionOf(layout.lanes) & axis;
    const Bits warps = unionOf(layout.warps) & axis;
    const Bits threads = lanes | warps;
    return threads == 0 ||
           (std::has_single_bit(threads + (threads & -threads)) && (warps == 0 || lanes < (warps & -warps)));
  }

  Layout neededLayout(const Op& op, size_t operand, const Layout& work) {
    if ((op.code == Opcode::Gather || op.code == Opcode::Tally) && operand == 0) {
      const auto own = layouts_.find(find(op.operands[0].index));
      if (own != layouts_.end()) return own->second;
      if (fn_.shape(op.operands[0]) != fn_.shape(op.result())) return defaultLayout(fn_.shape(op.operands[0]));
    }
    if (op.code == Opcode::Mma && operand < 2) return (operand == 0 ? productOf(op).a : productOf(op).b).layout;
    return movesElements(op.code) && isTile(op.result()) ? operandLayout(fn_, op, work) : work;
  }

  void settleResults(OpId id) {
    const Op& op = fn_[id];
    if (isRecomputed(id)) return;
    if (workShape(id).empty()) {
      schedule_.opLayouts[id] = blockedLayout({}, 0, 1, team_);
      const auto settle = [&](const Values& values) {
        for (const Value value : values) {
          if (isTile(value)) schedule_.layouts[value] = groupLayout(value.index, fn_.shape(value));
        }
      };
      settle(op.results);
      for (const RegionId region : op.regions) settle(fn_[region].args);
      return;
    }
    const Layout work = schedule_.opLayouts[id] = workLayout(id);
    for (const Value result : op.results) {
      if (isTile(result)) schedule_.layouts[result] = op.code == Opcode::Reduce ? resultLayout(fn_, op, work) : work;
    }
  }

  void settleOperands(OpId id) {
    Op& op = fn_[id];
    if (isRecomputed(id) || (op.code == Opcode::Convert && !recomputed_.get(op.operands[0]))) return;
    if (!workShape(id).empty()) {
      const Layout work = schedule_.opLayouts[id];
      for (size_t i = 0; i < op.operands.size(); ++i) {
        if (isTile(op.operands[i])) op.operands[i] = inLayout(op.operands[i], neededLayout(op, i, work));
      }
      return;
    }
    const auto matchResults = [&](Values& values) {
      for (size_t i = 1; i <= std::min(values.size(), op.results.size()); ++i) {
        Value& value = *(values.end() - static_cast<ptrdiff_t>(i));
        if (isTile(value))
          value = inLayout(value, schedule_.layouts.get(*(op.results.end() - static_cast<ptrdiff_t>(i))));
      }
    };
    matchResults(op.operands);
    for (const RegionId region : op.regions) matchResults(fn_[region].yields);
  }

  /// The value in that layout. What this takes is placed right after the value's definition, where all uses see it.
  Value inLayout(Value value, const Layout& layout) {
    if (!isTile(value) || (!recomputed_.get(value) && schedule_.layouts[value] == layout)) return value;
    for (const Value version : versions_[value]) {
      if (schedule_.layouts[version] == layout) return version;
    }
    const Op* definer = fn_.definer(value);
    Op op{Opcode::Convert, {value}};
    size_t resultIndex = 0;
    if (recomputed_.get(value)) {
      op = {definer->code, definer->operands, {}, definer->attrs};
      for (Value& operand : op.operands) operand = inLayout(operand, operandLayout(fn_, *definer, layout));
      resultIndex = std::ranges::find(definer->results, value) - definer->results.begin();
    }
    // Reading a stage again costs less than converting what was read.
    if (definer != nullptr && definer->code == Opcode::SharedLoad && schedule_.buffers[definer->attr(0)].stages > 0) {
      op = {definer->code, definer->operands, {}, definer->attrs};
    }
    if (definer != nullptr) op.location = definer->location;
    if (op.code == Opcode::Convert && schedule_.options.isExplicit)
      schedule_.remark(op.location,
                       strf("this {} is converted to the layout that a use needs", toString(fn_.type(value))));
    const OpId made = fn_.addOp(std::move(op));
    schedule_.opLayouts[made] = layout;
    for (size_t i = 0; i < (recomputed_.get(value) ? definer->results.size() : 1); ++i) {
      schedule_.layouts[fn_.addResult(made, fn_.type(value))] = layout;
    }
    return versions_[value].emplace_back(fn_[made].results[resultIndex]);
  }

  void splice(RegionId region) {
    std::vector<OpId> ops;
    const auto addVersions = [&](const Values& values) {
      for (const Value value : values) {
        for (const Value version : versions_[value]) ops.push_back(fn_.definerId(version));
      }
    };
    addVersions(fn_[region].args);
    const std::vector<OpId>& old = fn_[region].ops;
    for (auto next = old.begin(); next != old.end();) {
      const OpId id = *next++;
      for (const RegionId inner : fn_[id].regions) splice(inner);
      if (!isRecomputed(id)) ops.push_back(id);
      // A conversion after the wait can have the memory of the loop's stages.
      if (fn_[id].code == Opcode::For && next != old.end() && fn_[*next].code == Opcode::AwaitCopies)
        ops.push_back(*next++);
      addVersions(fn_[id].results);
    }
    fn_[region].ops = std::move(ops);
  }

  Schedule& schedule_;
  Function& fn_;
  const analysis::Alignments& alignments_;
  Team team_;
  RegionId region_;
  std::vector<OpId> ops_;
  size_t firstOpNode_;
  std::vector<size_t> parents_;
  Table<Value, bool> recomputed_;
  Table<OpId, bool> repeats_;
  std::map<size_t, std::vector<OpId>> members_;
  std::map<size_t, Layout> layouts_;
  std::map<Value, std::vector<Layout>> demanded_;
  std::map<Value, Values> versions_;
};

}  // namespace

void assignLayouts(Schedule& schedule) {
  const analysis::Alignments alignments(schedule.fn);
  for (size_t role = 0; role < schedule.roles.size(); ++role) LayoutAssignment(schedule, alignments, role).run();
}

}  // namespace tilework::gpu
