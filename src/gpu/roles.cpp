// Expands a PipelinePlan. Each role starts as a copy of the whole program; dead-code removal then leaves the producer
// with only what its copies need.
#include <algorithm>

#include "analysis/effects.h"
#include "gpu/multicast.h"
#include "gpu/pipeline_plan.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class Roles : public opt::Rewriter {
 public:
  Roles(Schedule& schedule, const PipelinePlan& plan)
      : Rewriter(schedule.fn), schedule_(schedule), plan_(plan), batchUses_(plan.batches.size()) {}

 private:
  void rewriteBody(RegionId old) override {
    if (plan_.batches.empty()) {
      rewriteRegion(old, {});
      return;
    }
    std::vector<RegionId> regions;
    for (const bool produces : {false, true}) {
      producing_ = produces;
      ringUses_.assign(schedule_.rings.size(), b.i32(0));
      regions.push_back(b.makeRegion({}, [&](const Values&) { return rewriteRegion(old, {}); }));
    }
    fn[b.create(Opcode::Roles, {})].regions = regions;
  }

  void rewrite(OpId id) override { producing_ ? produce(id) : consume(id); }

  bool usesRing(const Op& op) const {
    bool uses = false;
    for (const RegionId region : op.regions) {
      walk(fn, region, [&](OpId inner) {
        uses |= std::ranges::any_of(plan_.batches, [&](const PipelinePlan::Batch& batch) {
          return batch.firstUse == inner || batch.streams.back().load == inner;
        });
      });
    }
    return uses;
  }

  /// Copies an op; a loop or branch that uses a ring also carries the rings' counts. Through any other they would keep
  /// it alive in the producer, which lacks the products that its condition may need.
  void copyCounting(OpId id) {
    const Op& op = fn[id];
    if (!usesRing(op)) return copy(id);
    const auto withCounts = [&](Values values) {
      values.insert(values.end(), ringUses_.begin(), ringUses_.end());
      return values;
    };
    const auto takeCounts = [&](const Values& values) {
      ringUses_.assign(values.end() - std::ssize(ringUses_), values.end());
    };
    const bool isLoop = op.code != Opcode::If;
    const Values before = ringUses_;
    const Values operands = isLoop ? withCounts(current(op.operands)) : current(op.operands);
    std::vector<RegionId> regions;
    for (const RegionId region : op.regions) {
      ringUses_ = before;
      regions.push_back(
          b.makeRegion(b.typesOf(isLoop ? withCounts(fn[region].args) : Values{}), [&](const Values& args) {
            if (isLoop) takeCounts(args);
            if (producing_ && op.code == Opcode::For && op.attr(0) == kProgramLoop) compareWithNeighbour(op, args[0]);
            const Values yields = rewriteRegion(region, args);
            return op.code == Opcode::While && regions.empty() ? yields : withCounts(yields);
          }));
    }
    Op& made = fn[b.create(op.code, operands, b.typesOf(withCounts(op.results)), op.attrs)];
    made.regions = regions;
    bind(op.results, made.results);
    takeCounts(made.results);
  }

  void compareWithNeighbour(const Op& programLoop, Value number) {
    for (const PipelinePlan::Batch& batch : plan_.batches) {
      for (const PipelinePlan::Stream& stream : batch.streams) {
        isShared_[stream.load] =
            stream.sharedIfEqual
                ? emitAgreement(b, programLoop, number, current(programLoop.operands[1]), *stream.sharedIfEqual)
                : Value{};
      }
    }
  }

  Value nextUse(int ring) { return std::exchange(ringUses_[ring], b.withConstant(Opcode::Add, ringUses_[ring], 1)); }

  TensorAccess::Rename renamer() {
    return [this](Value old) { return current(old); };
  }

  void produce(OpId id) {
    if (has(fn[id].code, kControl) || !analysis::hasEffects(fn, id)) copyCounting(id);
    for (const PipelinePlan::Batch& batch : plan_.batches) {
      if (batch.streams.back().load != id) continue;
      const Value use = nextUse(batch.ring);
      // The time from a slot's release to its refill bounds the pipeline, so nothing is left to compute in between.
      for (const PipelinePlan::Stream& stream : batch.streams) {
        if (stream.access) stream.access->emitCoordinates(b, renamer());
      }
      b.create(Opcode::RingWait, {use}, {}, attributes(batch.ring, Signal::Empty));
      for (const PipelinePlan::Stream& stream : batch.streams) fill(stream, use);
      b.create(Opcode::RingCommit, {use}, {}, {batch.ring});
    }
  }

  void fill(const PipelinePlan::Stream& stream, Value use) {
    b.location = fn[stream.load].location;
    const auto byThreads = [&] {
      Values operands = current(fn[stream.load].operands);
      operands.push_back(use);
      b.create(Opcode::CopyIn, operands, {}, {stream.buffer});
      return Values{};
    };
    const auto byEngine = [&] {
      Values operands = stream.access->emitCoordinates(b, renamer());
      const Value isShared = isShared_.get(stream.load);
      operands.insert(operands.begin(), {use, isShared ? isShared : b.boolean(false)});
      b.create(Opcode::TensorLoad, operands, {}, {stream.buffer, stream.map});
      return Values{};
    };
    if (stream.unaligned) {
      stream.unaligned->emitCopies(b, renamer(), use, stream.buffer);
    } else if (!stream.access) {
      byThreads();
    } else if (stream.access->guards.empty()) {
      byEngine();
    } else {
      b.ifElse(stream.access->emitGuard(b, renamer()), byEngine, byThreads);
    }
  }

  void consume(OpId id) {
    bool isStreamed = false;
    for (size_t i = 0; i < plan_.batches.size(); ++i) {
      if (plan_.batches[i].firstUse == id) acquire(i);
      isStreamed |=
          std::ranges::any_of(plan_.batches[i].streams, [&](const auto& stream) { return stream.load == id; });
    }
    for (const PipelinePlan::StagedOperand& staged : plan_.staged) {
      if (staged.before == id) b.create(Opcode::SharedStore, {current(staged.tile)}, {}, {staged.buffer});
    }
    if (const auto product = plan_.products.find(id); product != plan_.products.end()) {
      multiply(fn[id], product->second);
    } else if (const auto store = plan_.stores.find(id); store != plan_.stores.end()) {
      Values operands = store->second.access.emitCoordinates(b, renamer());
      operands.insert(operands.begin(), current(fn[id].operands[2]));
      b.create(Opcode::TensorStore, operands, {}, {store->second.map});
    } else if (!isStreamed) {
      copyCounting(id);
    }
    for (size_t i = 0; i < plan_.batches.size(); ++i) {
      const PipelinePlan::Batch& batch = plan_.batches[i];
      if (batch.lastUse == id) b.create(Opcode::RingRelease, {batchUses_[i], b.boolean(true)}, {}, {batch.ring});
    }
  }

  void acquire(size_t index) {
    const PipelinePlan::Batch& batch = plan_.batches[index];
    const Value use = batchUses_[index] = nextUse(batch.ring);
    b.create(Opcode::RingWait, {use}, {}, attributes(batch.ring, Signal::Full));
    for (const PipelinePlan::Stream& stream : batch.streams) {
      if (stream.unaligned) stream.unaligned->emitRealign(b, renamer(), use, stream.buffer);
    }
    if (std::ranges::any_of(batch.streams, [](const auto& stream) { return stream.unaligned.has_value(); })) {
      b.create(Opcode::Sync, {}, {}, {kBarrier | kPublish});
    }
    for (const PipelinePlan::Stream& stream : batch.streams) {
      const Value tile = fn[stream.load].result();
      if (stream.needsRegisters) bind(tile, b.emit(Opcode::SharedLoad, fn.type(tile), {use}, {stream.buffer}));
    }
  }

  void multiply(const Op& dot, const PipelinePlan::PlannedProduct& planned) {
    const Product& product = schedule_.products[planned.product];
    Values operands = current(dot.operands);
    for (const int side : {0, 1}) {
      if ((side == 0 ? product.a : product.b).buffer < 0) continue;
      const Value slot = planned.slots[side] ? current(planned.slots[side]) : b.i32(0);
      operands[side] = planned.batches[side] >= 0 ? batchUses_[planned.batches[side]] : slot;
    }
    bind(dot.result(), b.emit(Opcode::Mma, fn.type(dot.result()), operands, {planned.product}));
  }

  Schedule& schedule_;
  const PipelinePlan& plan_;
  bool producing_ = false;
  Table<OpId, Value> isShared_;  ///< Whether the neighbouring block loads the same tiles in this program.
  Values ringUses_;              ///< How often each ring has been used, at the op being rewritten.
  Values batchUses_;             ///< The use that each batch holds.
};

/// Those of stages that the products now read themselves.
void dropUnusedReads(Function& fn) {
  const analysis::Nesting nesting(fn);
  for (const OpId id : nesting.ops()) {
    if (fn[id].code == Opcode::SharedLoad && nesting.usersOf(fn[id].result()).empty())
      std::erase(fn[nesting.regionOf(id)].ops, id);
  }
}

Role producerFor(const Schedule& schedule) {
  const Function& fn = schedule.fn;
  bool holdsTiles = false;
  walk(fn, fn[fn.body().ops.back()].regions[1], [&](OpId id) {
    holdsTiles |= std::ranges::any_of(fn[id].results, [&](Value result) { return fn.type(result).isTile(); });
  });
  // Only whole groups can hand their registers over.
  const bool tradesRegisters =
      std::ranges::any_of(schedule.products, [](const Product& product) { return product.unit == Product::WarpGroup; });
  int warps = holdsTiles || tradesRegisters ? schedule.chip.warpsPerGroup : 1;
  if (schedule.pins.producerWarps > 0) warps = schedule.pins.producerWarps;
  return {{warps, schedule.chip.lanes}, schedule.roles[0].team.warps, 0, !holdsTiles};
}

}  // namespace

void formRoles(Schedule& schedule, const ProductChooser& choose, bool pipeline) {
  const PipelinePlan plan = planPipeline(schedule, choose, pipeline);
  if (plan.products.empty()) return;
  Roles(schedule, plan).run();
  opt::removeDeadCode(schedule.fn);
  dropUnusedReads(schedule.fn);
  if (plan.batches.empty()) return;
  schedule.roles.push_back(producerFor(schedule));
  // The assembler leaves invariants in the loop, and a trip's scalar work can outlast its products.
  if (schedule.roles[1].oneThread) opt::hoistInvariants(schedule.fn, schedule.regionOf(1));
}

}  // namespace tilework::gpu
