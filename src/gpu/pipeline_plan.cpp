#include "gpu/pipeline_plan.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/nesting.h"
#include "gpu/fragments.h"
#include "gpu/multicast.h"
#include "gpu/run_ahead.h"
#include "gpu/tensor_boxes.h"

namespace tilework::gpu {

using namespace ir;
using Batch = PipelinePlan::Batch;
using Stream = PipelinePlan::Stream;

namespace {

/// A product's operand, traced back through the ops that only rename its axes.
struct Source {
  OpId dot;
  int side = 0;
  Value root;
  std::array<int, 2> rootAxes{0, 1};  ///< For each axis of the operand.
  std::vector<OpId> renamings;
  bool isStreamed = false;

  int depthAxis() const { return 1 - side; }
};

class Planner {
 public:
  Planner(Schedule& schedule, const ProductChooser& choose)
      : schedule_(schedule),
        fn_(schedule.fn),
        nesting_(fn_),
        aliases_(fn_),
        runAhead_(fn_, nesting_, aliases_),
        alignments_(fn_),
        accesses_(fn_, nesting_, alignments_) {
    for (const OpId id : nesting_.ops()) {
      if (fn_[id].code != Opcode::Dot) continue;
      plan_.products[id].product = static_cast<int>(schedule.products.size());
      schedule.products.push_back(choose(fn_, fn_[id], schedule.roles[0].team));
      for (const int side : {0, 1}) sources_.push_back(trace(id, side));
    }
  }

  PipelinePlan run(bool pipeline) {
    if (sources_.empty()) return {};
    if (pipeline) {
      for (const OpId load : loadsToStream()) addStream(load);
      for (Batch& batch : plan_.batches) assignRing(batch);
      planMulticast(schedule_, nesting_, plan_);
    }
    for (const Source& source : sources_) placeOperand(source);
    for (const OpId id : nesting_.ops()) {
      if (pipeline && fn_[id].code == Opcode::Store) planStore(id);
    }
    return std::move(plan_);
  }

 private:
  Product& productOf(const Source& source) { return schedule_.products[plan_.products[source.dot].product]; }

  Source trace(OpId dot, int side) const {
    Source source{dot, side, fn_[dot].operands[side]};
    while (const Op* op = fn_.definer(source.root)) {
      if (op->code == Opcode::Transpose) {
        for (int& axis : source.rootAxes) axis = op->attr(axis);
      } else if (op->code != Opcode::Reshape || !followReshape(*op, source.rootAxes)) {
        break;
      }
      source.renamings.push_back(fn_.definerId(source.root));
      source.root = op->operands[0];
    }
    return source;
  }

  bool followReshape(const Op& op, std::array<int, 2>& axes) const {
    std::array<int, 2> found{-1, -1};
    const Shape& from = fn_.shape(op.operands[0]);
    for (int axis = 0; axis < std::ssize(from); ++axis) {
      for (const int i : {0, 1}) {
        if (axisBits(from, axis) == axisBits(fn_.shape(op.result()), axes[i])) found[i] = axis;
      }
    }
    if (found[0] < 0 || found[1] < 0) return false;
    axes = found;
    return true;
  }

  bool isInProductLoop(OpId id) const {
    const OpId loop = runAhead_.loopAround(id);
    return loop && std::any_of(sources_.begin(), sources_.end(),
                               [&](const Source& source) { return runAhead_.loopAround(source.dot) == loop; });
  }

  bool feedsProduct(OpId load) const {
    return std::any_of(sources_.begin(), sources_.end(),
                       [&](const Source& source) { return source.root == fn_[load].result(); });
  }

  int contiguousAxis(const Op& access) const {
    const int elementBytes = bytesOf(fn_.element(access.operands[2]));
    analysis::Views views(fn_);
    const auto view = views.viewOf(access.operands[0]);
    int best = 0;
    int longest = 0;
    for (int axis = 0; axis < fn_.type(access.operands[0]).rank(); ++axis) {
      const bool isUnit = view && view->offset.strides[axis] == elementBytes;
      const int run = isUnit ? fn_.shape(access.operands[0])[axis]
                             : alignments_.contiguousElements(access.operands[0], axis, elementBytes);
      if (run >= longest && fn_.shape(access.operands[0])[axis] > 1) {
        best = axis;
        longest = run;
      }
    }
    return best;
  }

  int bytesPerAccess(const Op& load) const {
    const int bytes = bytesOf(fn_.element(load.result()));
    return alignments_.vectorWidth(load.operands[0], load.operands[1], contiguousAxis(load), bytes) * bytes;
  }

  bool isVectorised(const Op& load) const { return bytesPerAccess(load) == kVectorBytes; }

  /// For a tile in a loop of products that is no operand itself. Narrow copies pay only if a product waits for them.
  bool isWorthStreaming(OpId load) const {
    const Op& op = fn_[load];
    return isVectorised(op) || (bytesPerAccess(op) >= kLeastCopyBytes && fn_.constantBits(op.operands[2]) == 0U &&
                                analysis::feedsFactor(fn_, nesting_, load));
  }

  /// An epilogue's inputs can arrive during the last products, if the loops before can spare the memory.
  bool isWorthPrefetching(OpId load, const std::vector<OpId>& streamed) {
    constexpr int kStagesToKeep = 3;
    constexpr int kStagingBytes = 17 << 10;
    const auto bytesOfTile = [&](OpId id) {
      return fn_.type(fn_[id].result()).size() * bytesOf(fn_.element(fn_[id].result()));
    };
    int64_t bytes = bytesOfTile(load) + kStagingBytes;
    for (const OpId id : streamed) bytes += bytesOfTile(id) * (isInProductLoop(id) ? kStagesToKeep : 1);
    const bool followsProducts = std::ranges::any_of(streamed, [&](OpId id) { return isInProductLoop(id); });
    if (!followsProducts || bytes > schedule_.chip.sharedBytesPerBlock ||
        !schedule_.options.allows(Transformation::Prefetch) || !schedule_.options.allows(Transformation::Tma))
      return false;
    std::string whyNot;
    const auto access = accesses_.raise(load, contiguousAxis(fn_[load]), whyNot);
    return access && access->guards.empty();
  }

  std::vector<OpId> loadsToStream() {
    std::vector<OpId> loads;
    for (const OpId id : nesting_.ops()) {
      const Op& op = fn_[id];
      if (op.code != Opcode::Load || !fn_.type(op.result()).isTile()) continue;
      if (!feedsProduct(id) && !(isInProductLoop(id) ? isWorthStreaming(id) : isWorthPrefetching(id, loads))) continue;
      if (const char* obstacle = runAhead_.obstacleTo(id)) {
        schedule_.remark(op.location, strf("load not pipelined: {}", obstacle));
      } else {
        loads.push_back(id);
        if (!feedsProduct(id) && !isInProductLoop(id))
          schedule_.remark(op.location, "the epilogue's input arrives during the last products");
      }
    }
    // Indices that the producer loads for its own use stay ordinary loads.
    Values inputs;
    for (const OpId load : loads) std::ranges::copy(runAhead_.inputsOf(load), std::back_inserter(inputs));
    std::erase_if(loads,
                  [&](OpId load) { return nesting_.dependsOn(inputs, [&](OpId input) { return input == load; }); });
    return loads;
  }

  /// The axis of the source's root that must be contiguous in shared memory, if the tensor cores insist on one.
  std::optional<int> requiredAxis(const Source& source) {
    const bool transposesFreely = bytesOf(fn_.element(source.root)) == 2;
    if (productOf(source).unit != Product::WarpGroup || transposesFreely) return std::nullopt;
    return source.rootAxes[source.depthAxis()];
  }

  /// Marks the products that read the stream's buffer themselves, and returns the ops that need the tile.
  std::vector<OpId> findReaders(Stream& stream) {
    const Value tile = fn_[stream.load].result();
    std::vector<OpId> renamings;
    std::vector<std::pair<OpId, Value>> directReads;
    for (Source& source : sources_) {
      if (source.root != tile) continue;
      source.isStreamed = productOf(source).unit != Product::Warp &&
                          requiredAxis(source).value_or(stream.innerAxis) == stream.innerAxis;
      if (!source.isStreamed) continue;
      renamings.insert(renamings.end(), source.renamings.begin(), source.renamings.end());
      directReads.emplace_back(source.dot, fn_[source.dot].operands[source.side]);
    }
    std::vector<OpId> readers;
    for (Values pending{tile}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      for (const OpId user : nesting_.usersOf(value)) {
        const auto direct = std::find(directReads.begin(), directReads.end(), std::pair(user, value));
        if (std::find(renamings.begin(), renamings.end(), user) != renamings.end()) {
          pending.push_back(fn_[user].result());
          continue;
        }
        readers.push_back(user);
        stream.needsRegisters |= direct == directReads.end();
        if (direct != directReads.end()) directReads.erase(direct);
      }
    }
    if (stream.needsRegisters) readers.insert(readers.end(), renamings.begin(), renamings.end());
    return readers;
  }

  void addStream(OpId load) {
    const Op& op = fn_[load];
    Stream stream{load, contiguousAxis(op)};
    std::string whyNot = "it is switched off";
    if (schedule_.options.allows(Transformation::Tma)) stream.access = accesses_.raise(load, stream.innerAxis, whyNot);
    // Such products wait for memory, and a producer's idle threads start sooner than the copy engine.
    const auto isNarrow = [&](const Product& product) {
      return product.unit == Product::WarpGroup && !product.isLarge() &&
             product.m <= kWarpRows * schedule_.chip.warpsPerGroup;
    };
    if (stream.access && isVectorised(op) && std::ranges::all_of(schedule_.products, isNarrow) &&
        !schedule_.chooses(Transformation::Tma, false)) {
      stream.access.reset();
      whyNot = "the product is too narrow to gain from it";
    }
    if (stream.access && !chooseLoadBox(stream.access->map)) {
      stream.access.reset();
      whyNot = "it is too large";
    }
    if (!stream.access && schedule_.options.allows(Transformation::Realign)) {
      stream.unaligned = UnalignedRows::find(fn_, alignments_, accesses_, op, panelsOf(stream));
      schedule_.readsWholeVectors |= stream.unaligned.has_value();
      if (stream.unaligned)
        schedule_.remark(op.location, "unaligned rows copied in vectors, and shifted in shared memory");
    }
    schedule_.remark(op.location, !stream.access                  ? strf("load pipelined without TMA: {}", whyNot)
                                  : stream.access->guards.empty() ? "load pipelined with TMA"
                                                                  : "load pipelined with TMA for interior tiles");

    const RegionId region = nesting_.regionOf(load);
    Batch batch;
    for (const OpId reader : findReaders(stream)) {
      // A yield reads the tile at the end of the region; taking it from the ring at once serves that.
      const OpId inRegion = nesting_.ancestorIn(region, reader);
      widen(batch, inRegion ? inRegion : load);
    }
    // The load must have happened before any store that follows it.
    if (aliases_.mayBeWritten(op.operands[0])) widen(batch, load);
    // Holding the slot to the end lets an epilogue read it piece by piece.
    const OpId finalOp = fn_[region].ops.back();
    const bool isInEpilogue = std::ranges::none_of(
        sources_, [&](const Source& source) { return nesting_.position(source.dot) > nesting_.position(load); });
    if (isInEpilogue && !isInProductLoop(load)) {
      widen(batch, load);
      widen(batch, finalOp);
    }
    const auto joined = std::find_if(plan_.batches.begin(), plan_.batches.end(), [&](const Batch& other) {
      return other.firstUse == batch.firstUse && other.lastUse == batch.lastUse;
    });
    (joined != plan_.batches.end() ? *joined : plan_.batches.emplace_back(batch)).streams.push_back(std::move(stream));
  }

  void widen(Batch& batch, OpId use) const {
    if (!batch.firstUse || nesting_.position(use) < nesting_.position(batch.firstUse)) batch.firstUse = use;
    if (!batch.lastUse || nesting_.position(use) > nesting_.position(batch.lastUse)) batch.lastUse = use;
  }

  Panels panelsOf(const Stream& stream) const {
    const Type& type = fn_.type(fn_[stream.load].result());
    return {type.shape, stream.innerAxis, bytesOf(type.element)};
  }

  /// The positions between which a batch occupies its ring.
  std::pair<int, int> lifeOf(const Batch& batch) const {
    const OpId load = batch.streams[0].load;
    if (isInProductLoop(load))
      return {nesting_.position(runAhead_.loopAround(load)), nesting_.end(runAhead_.loopAround(load))};
    return {nesting_.position(load), nesting_.end(batch.lastUse)};
  }

  /// What follows a loop can use the loop's ring for tiles of the same kinds.
  bool canShareRing(const Batch& earlier, const Batch& batch) const {
    const auto alike = [&](const Stream& a, const Stream& b) {
      return panelsOf(a) == panelsOf(b) && a.unaligned.has_value() == b.unaligned.has_value();
    };
    if (!schedule_.rings[earlier.ring].isInLoop || !std::ranges::equal(earlier.streams, batch.streams, alike))
      return false;
    return std::ranges::all_of(plan_.batches, [&](const Batch& other) {
      return other.ring != earlier.ring || lifeOf(other).second < lifeOf(batch).first;
    });
  }

  /// As in Ring::branch. A batch's loads and their uses share a region.
  int branchOf(OpId load) const {
    const OpId outermost = nesting_.ancestorIn(Function::bodyId(), load);
    if (fn_[outermost].code != Opcode::If) return -1;
    return 2 * nesting_.position(outermost) + (nesting_.ancestorIn(fn_[outermost].regions[0], load) ? 0 : 1);
  }

  void assignRing(Batch& batch) {
    const auto earlier = std::find_if(plan_.batches.begin(), plan_.batches.end(), [&](const Batch& other) {
      return other.ring >= 0 && canShareRing(other, batch);
    });
    const bool shares = earlier != plan_.batches.end();
    batch.ring = shares ? earlier->ring : static_cast<int>(schedule_.rings.size());
    if (!shares) schedule_.rings.push_back({isInProductLoop(batch.streams[0].load)});
    Ring& ring = schedule_.rings[batch.ring];
    const int branch = branchOf(batch.streams[0].load);
    ring.branch = !shares || ring.branch == branch ? branch : -1;
    for (size_t i = 0; i < batch.streams.size(); ++i) {
      Stream& stream = batch.streams[i];
      stream.buffer = shares ? earlier->streams[i].buffer : addBuffer({panelsOf(stream), batch.ring});
      if (!shares && stream.unaligned) addBuffer({stream.unaligned->overflow(), batch.ring});
      if (stream.access) stream.map = loadMap(stream.access->map);
      ring.threadsCopy |= !stream.access || !stream.access->guards.empty();
      ring.engineCopies |= stream.access.has_value();
      ring.threadsRead |= stream.needsRegisters || stream.unaligned;
    }
  }

  int addBuffer(const Buffer& buffer) {
    schedule_.buffers.push_back(buffer);
    return static_cast<int>(schedule_.buffers.size()) - 1;
  }

  int addMap(const TensorMap& map) {
    schedule_.tensorMaps.push_back(map);
    return static_cast<int>(schedule_.tensorMaps.size()) - 1;
  }

  int loadMap(const TensorMap& map) {
    const auto same = std::ranges::find(schedule_.tensorMaps, map);
    return same == schedule_.tensorMaps.end() ? addMap(map) : static_cast<int>(same - schedule_.tensorMaps.begin());
  }

  /// The read of a staged loop's buffer that gives the operand, if the product can read that buffer itself.
  const Op* readableStage(const Source& source) {
    const Op* read = fn_.definer(source.root, Opcode::SharedLoad);
    if (read == nullptr || productOf(source).unit == Product::Warp) return nullptr;
    const Buffer& buffer = schedule_.buffers[read->attr(0)];
    const bool suits = requiredAxis(source).value_or(buffer.panels.innerAxis) == buffer.panels.innerAxis;
    return buffer.stages > 0 && suits ? read : nullptr;
  }

  void placeOperand(const Source& source) {
    Product& product = productOf(source);
    Product::Operand& operand = source.side == 0 ? product.a : product.b;
    if (source.isStreamed) {
      for (size_t i = 0; i < plan_.batches.size(); ++i) {
        for (const Stream& stream : plan_.batches[i].streams) {
          if (fn_[stream.load].result() != source.root) continue;
          operand.buffer = stream.buffer;
          plan_.products[source.dot].batches[source.side] = static_cast<int>(i);
          Ring& ring = schedule_.rings[plan_.batches[i].ring];
          (product.unit == Product::WarpGroup ? ring.tensorCoresRead : ring.threadsRead) = true;
        }
      }
    } else if (const Op* stage = readableStage(source)) {
      operand.buffer = stage->attr(0);
      plan_.products[source.dot].slots[source.side] = stage->operands[0];
    } else {
      const OpId before = nesting_.ancestorIn(nesting_.regionOf(source.root), source.dot);
      // A left operand that changes with each product goes straight from registers; one that stays would hog them.
      const bool fromRegisters = product.unit == Product::WarpGroup && source.side == 0 && before == source.dot;
      if (product.unit == Product::Warp || fromRegisters) return;
      const Type& type = fn_.type(source.root);
      const int innerAxis = requiredAxis(source).value_or(std::max(source.rootAxes[0], source.rootAxes[1]));
      operand.buffer = addBuffer({{type.shape, innerAxis, bytesOf(type.element)}});
      plan_.staged.push_back({source.root, operand.buffer, before});
    }
    const Panels& stored = schedule_.buffers[operand.buffer].panels;
    operand.panels = {fn_.shape(fn_[source.dot].operands[source.side]), stored.innerAxis == source.rootAxes[0] ? 0 : 1,
                      stored.elementBytes};
  }

  /// The copy engine takes a product's result away while the next product starts.
  void planStore(OpId id) {
    const Op& op = fn_[id];
    const auto isProduct = [&](OpId input) {
      return fn_[input].code == Opcode::Dot &&
             schedule_.products[plan_.products[input].product].unit == Product::WarpGroup;
    };
    const Shape& shape = fn_.shape(op.operands[0]);
    if (shape.size() != 2 || std::min(shape[0], shape[1]) < 16 || !nesting_.dependsOn({op.operands[2]}, isProduct))
      return;
    const bool isAlone = std::none_of(nesting_.ops().begin(), nesting_.ops().end(), [&](OpId other) {
      const Value pointer = analysis::accessedPointer(fn_[other]);
      return analysis::synchronises(fn_[other]) ||
             (other != id && pointer && aliases_.mayOverlap(pointer, op.operands[0]));
    });
    std::string whyNot = isAlone ? "it is switched off" : "other accesses are ordered with it";
    std::optional<TensorAccess> access;
    if (isAlone && schedule_.options.allows(Transformation::Tma) &&
        schedule_.options.allows(Transformation::TmaStore)) {
      access = accesses_.raise(id, contiguousAxis(op), whyNot);
    }
    if (access && !access->guards.empty()) {
      access.reset();
      whyNot = "its mask may cut a 16-byte piece, or the start of the tile";
    }
    schedule_.remark(op.location, access ? "store through TMA" : strf("store without TMA: {}", whyNot));
    if (access) plan_.stores[id] = {*access, addMap(access->map)};
  }

  Schedule& schedule_;
  const Function& fn_;
  analysis::Nesting nesting_;
  analysis::Aliases aliases_;
  RunAhead runAhead_;
  analysis::Alignments alignments_;
  TensorAccesses accesses_;
  std::vector<Source> sources_;
  PipelinePlan plan_;
};

}  // namespace

PipelinePlan planPipeline(Schedule& schedule, const ProductChooser& choose, bool pipeline) {
  return Planner(schedule, choose).run(pipeline);
}

}  // namespace tilework::gpu
