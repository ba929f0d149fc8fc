// Shared memory, from offset 0: the rings' buffers, the staging of tensor stores, a pool for buffers, allocations and
// scratch whose lives do not overlap, each warp's own scratch, the rings' signals and the workers' mailbox. Rings on
// the two sides of a branch share their memory.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analysis/nesting.h"
#include "gpu/occupancy.h"
#include "gpu/passes.h"
#include "gpu/pins.h"
#include "gpu/places.h"
#include "gpu/scratch.h"
#include "gpu/tensor_boxes.h"

namespace tilework::gpu {

using namespace ir;

namespace {

constexpr int kSwizzlePeriod = 1024;
constexpr int kLineBytes = 128;
constexpr int kSignalBytes = 8;
constexpr int kMostSlots = 8;

int roundUp(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

/// Memory that is needed from one op's position to another's.
struct Lease {
  int* offset;
  int bytes;
  int alignment;
  int first;
  int last;
  /// Stages have a barrier at each end of their lives, so even the warps' scratch, which has none, can share with them.
  enum Kind : uint8_t { Other, Stages, Warps } kind = Other;
  int placed = 0;
};

class Allocator {
 public:
  explicit Allocator(Schedule& schedule) : schedule_(schedule), fn_(schedule.fn), nesting_(fn_) {}

  bool run() {
    planScratches(schedule_);
    collectLeases();
    packLeases();
    const int limit = sharedBytesLimit(schedule_);
    int slots = std::clamp(requestedStages(), 2, kMostSlots);
    setLoopSlots(slots);
    while (layOut() > limit && slots > 2) setLoopSlots(--slots);
    schedule_.sharedBytes = layOut();
    if (schedule_.sharedBytes > limit) return false;
    if (!schedule_.rings.empty()) {
      if (schedule_.pins.occupancy < 0) slots = makeRoomForSecondBlock(slots);
      const int blocks = Occupancy(schedule_).blocksFor(schedule_.consumerRegisters, layOut());
      if (blocks > 1 && schedule_.pins.occupancy < 0) schedule_.chooses(Transformation::Crowd, true);
      Occupancy::shareRegisters(schedule_, blocks);
      grow(std::min(limit, schedule_.chip.sharedBytesPerMultiprocessor / blocks - schedule_.chip.sharedBytesReserved),
           slots);
    }
    schedule_.sharedBytes = layOut();
    return true;
  }

 private:
  int requestedStages() const {
    int stages = 0;
    for (const OpId id : nesting_.ops()) {
      if (fn_[id].code == Opcode::For) stages = std::max(stages, fn_[id].attr(0));
    }
    return stages > 0 ? stages : schedule_.options.numStages;
  }

  void setLoopSlots(int slots) {
    for (Ring& ring : schedule_.rings) ring.slots = ring.isInLoop ? slots : ring.slots;
  }

  void collectLeases() {
    const int always = static_cast<int>(nesting_.ops().size());
    for (Buffer& buffer : schedule_.buffers) {
      if (buffer.keptTiles > 0)
        leases_.push_back({&buffer.offset, buffer.keptTiles * buffer.slotBytes(), kLineBytes, 0, always});
    }
    for (const auto& [number, life] : Allocations(schedule_, nesting_).lives()) {
      Allocation& allocation = schedule_.allocations.at(number);
      leases_.push_back({&allocation.offset, allocation.bytes, allocation.alignment, life.first, life.last});
    }
    for (size_t index = 0; index < schedule_.roles.size(); ++index) {
      Role& role = schedule_.roles[index];
      walk(fn_, schedule_.regionOf(index), [&](OpId id) {
        if (fn_[id].code == Opcode::SharedStore) leaseBuffer(id);
        if (fn_[id].code == Opcode::AwaitCopies) leaseStages(id);
        if (fn_[id].code == Opcode::TensorStore) noteStore(id);
        const auto found = schedule_.scratches.find(id);
        if (found == schedule_.scratches.end()) return;
        Scratch& scratch = found->second;
        // Scratch that shares its memory needs a barrier before it, so the first few small ones keep their own.
        const bool staysApart = index > 0 || (scratch.bytes() <= 512 && leases_.size() < 16);
        if (scratch.exchange.withinWarps) {
          role.warpScratchBytes = std::max(role.warpScratchBytes, scratch.bytes());
          warpExchanges_.push_back(nesting_.position(id));
        } else {
          const int at = nesting_.position(id);
          leases_.push_back(
              {&scratch.offset, scratch.bytes(), kLineBytes, staysApart ? 0 : at, staysApart ? always : at});
        }
      });
    }
    poolsWarpScratch_ = std::ranges::count(leases_, Lease::Stages, &Lease::kind) > 0;
    Role& consumer = schedule_.roles[0];
    if (poolsWarpScratch_) {
      leases_.push_back({&consumer.warpScratchOffset, consumer.warpScratchBytes * consumer.team.warps, kLineBytes, 0,
                         always, Lease::Warps});
    }
  }

  void leaseBuffer(OpId store) {
    const int index = fn_[store].attr(0);
    int last = nesting_.position(store);
    for (const OpId id : nesting_.ops()) {
      if (fn_[id].code != Opcode::Mma) continue;
      const Product& product = schedule_.products[fn_[id].attr(0)];
      if (product.a.buffer != index && product.b.buffer != index) continue;
      // The wait for an asynchronous product comes next.
      const int wait = product.unit == Product::Warp ? 0 : 1;
      last = std::max(last, nesting_.end(nesting_.ancestorIn(nesting_.regionOf(store), id)) + wait);
    }
    Buffer& buffer = schedule_.buffers[index];
    leases_.push_back({&buffer.offset, buffer.slotBytes(), kSwizzlePeriod, nesting_.position(store), last});
  }

  /// A staged loop and its prologue lie between two waits in their own region.
  void leaseStages(OpId wait) {
    const std::vector<OpId>& ops = fn_[nesting_.regionOf(wait)].ops;
    const auto next = std::find_if(std::ranges::find(ops, wait) + 1, ops.end(),
                                   [&](OpId id) { return fn_[id].code == Opcode::AwaitCopies; });
    if (next == ops.end()) return;
    std::set<int> buffers;
    for (int at = nesting_.position(wait); at < nesting_.position(*next); ++at) {
      if (const Op& op = fn_[nesting_.ops()[at]]; op.code == Opcode::CopyIn) buffers.insert(op.attr(0));
    }
    for (const int index : buffers) {
      Buffer& buffer = schedule_.buffers[index];
      if (buffer.stages == 0 || std::ranges::count(leases_, &buffer.offset, &Lease::offset) > 0) continue;
      const int alignment = schedule_.isReadInFlight(index) ? kSwizzlePeriod : kLineBytes;
      leases_.push_back({&buffer.offset, buffer.stages * buffer.slotBytes(), alignment, nesting_.position(wait),
                         nesting_.position(*next), Lease::Stages});
    }
  }

  void noteStore(OpId id) {
    const TensorMap& map = schedule_.tensorMaps[fn_[id].attr(0)];
    Staging& staging = schedule_.staging;
    staging.slotBytes = std::max({staging.slotBytes, map.box.bytes(), kLineBytes});
    staging.slots = 1;
    storeBoxes_ = std::max(storeBoxes_, 1 << std::popcount(schedule_.opLayouts[id].registers & ~boxBits(map)));
  }

  bool liveTogether(const Lease& a, const Lease& b) const {
    if (a.kind == Lease::Warps && b.kind == Lease::Stages) return liveTogether(b, a);
    if (a.kind != Lease::Stages || b.kind != Lease::Warps) return a.first <= b.last && b.first <= a.last;
    return std::ranges::any_of(warpExchanges_, [&](int at) { return a.first <= at && at <= a.last; });
  }

  /// First fit, largest first.
  void packLeases() {
    std::ranges::stable_sort(leases_, [](const Lease& a, const Lease& b) { return a.bytes > b.bytes; });
    for (auto lease = leases_.begin(); lease != leases_.end(); ++lease) {
      const auto collides = [&](const Lease& other) {
        return liveTogether(other, *lease) && other.placed < lease->placed + lease->bytes &&
               lease->placed < other.placed + other.bytes;
      };
      for (auto other = std::find_if(leases_.begin(), lease, collides); other != lease;
           other = std::find_if(leases_.begin(), lease, collides)) {
        lease->placed = roundUp(other->placed + other->bytes, lease->alignment);
      }
      poolBytes_ = std::max(poolBytes_, lease->placed + lease->bytes);
    }
  }

  /// Assigns every offset, and returns the total.
  int layOut() {
    int end = 0;
    const auto take = [&](int bytes, int alignment) {
      if (bytes > 0) end = roundUp(end, alignment) + bytes;
      return end - bytes;
    };
    std::map<int, std::vector<Buffer*>> byBranch;
    for (Buffer& buffer : schedule_.buffers) {
      if (buffer.ring >= 0) byBranch[schedule_.rings[buffer.ring].branch].push_back(&buffer);
    }
    int start = 0;
    for (const auto& [branch, buffers] : byBranch) {
      const int taken = end;
      const bool isSecondSide = branch % 2 == 1 && byBranch.contains(branch - 1);
      if (isSecondSide) end = start;
      start = end;
      for (Buffer* buffer : buffers)
        buffer->offset = take(buffer->slotBytes() * schedule_.rings[buffer->ring].slots, kSwizzlePeriod);
      end = std::max(end, taken);
    }
    Staging& staging = schedule_.staging;
    staging.offset = take(staging.slotBytes * staging.slots * schedule_.roles[0].team.warps, kSwizzlePeriod);
    const int pool = take(poolBytes_, kSwizzlePeriod);
    for (const Lease& lease : leases_) *lease.offset = pool + lease.placed;
    for (Role& role : schedule_.roles) {
      if (!poolsWarpScratch_) role.warpScratchOffset = take(role.warpScratchBytes * role.team.warps, kLineBytes);
    }
    for (Ring& ring : schedule_.rings) ring.signalOffset = take(2 * kSignalBytes * ring.slots, kSignalBytes);
    schedule_.forks.mailboxOffset = take(schedule_.forks.mailboxSlots * Forks::kSlotBytes, Forks::kSlotBytes);
    return end;
  }

  /// A lone warp group leaves the tensor cores idle whenever it does anything else, which deep rings cannot mend.
  int makeRoomForSecondBlock(int slots) {
    if (schedule_.roles[0].team.warps != schedule_.chip.warpsPerGroup ||
        !std::ranges::all_of(schedule_.products, &Product::isLarge))
      return slots;
    for (int fewer = slots; fewer >= (schedule_.products.size() > 1 ? 2 : 3); --fewer) {
      setLoopSlots(fewer);
      if (Occupancy(schedule_).blocksFor(schedule_.consumerRegisters, layOut()) > 1) return fewer;
    }
    setLoopSlots(slots);
    return slots;
  }

  /// Spends memory that no other block could use, on what helps most first.
  void grow(int budget, int slots) {
    const auto tryTo = [&](int& count, int larger) {
      const int before = std::exchange(count, larger);
      if (layOut() > budget) count = before;
    };
    // Where memory is the limit, more requests in flight only disturb each other.
    const bool deepens = schedule_.options.allows(Transformation::Deepen) &&
                         (std::ranges::any_of(schedule_.products, &Product::isLarge) ||
                          schedule_.chooses(Transformation::Deepen, false));
    const auto addLoopSlots = [&](int most) {
      for (; slots < most && deepens; ++slots) {
        setLoopSlots(slots + 1);
        if (layOut() > budget) break;
      }
      setLoopSlots(slots);
    };
    addLoopSlots(4);
    Staging& staging = schedule_.staging;
    if (storeBoxes_ >= 2) tryTo(staging.slots, 2);
    for (Ring& ring : schedule_.rings) {
      if (!ring.isInLoop && schedule_.persistent) tryTo(ring.slots, 2);
    }
    if (storeBoxes_ >= 4) tryTo(staging.slots, 4);
    addLoopSlots(kMostSlots);
    if (slots != requestedStages())
      schedule_.remark({}, strf("uses {} stages instead of {}", slots, requestedStages()));
  }

  Schedule& schedule_;
  const Function& fn_;
  analysis::Nesting nesting_;
  std::vector<Lease> leases_;
  std::vector<int> warpExchanges_;  ///< Their positions.
  bool poolsWarpScratch_ = false;
  int poolBytes_ = 0;
  int storeBoxes_ = 0;  ///< The most that one warp sends for one store.
};

}  // namespace

void checkTileSizes(const Schedule& schedule) {
  // Beyond this the assembler would run for minutes, on code that spills nearly everything.
  constexpr int64_t kMostElementsPerThread = 4096;
  const Function& fn = schedule.fn;
  walk(fn, Function::bodyId(), [&](OpId id) {
    for (const Value result : fn[id].results) {
      const int count = schedule.layouts.get(result).registerCount();
      if (count <= kMostElementsPerThread) continue;
      throw Error(ErrorKind::Limit, "tile-too-large",
                  strf("each thread would hold {} elements of this {} tile, and the limit is {}; use a smaller tile or "
                       "more warps",
                       count, toString(fn.type(result)), kMostElementsPerThread),
                  fn[fn[id].location]);
    }
  });
}

bool allocateResources(Schedule& schedule) { return Allocator(schedule).run(); }

}  // namespace tilework::gpu
