// Roles, the mbarriers behind a ring's signals, and the tensor memory accelerator.
#include <algorithm>

#include "gpu/tensor_boxes.h"
#include "nvidia/machine_op.h"
#include "nvidia/printer.h"
#include "nvidia/ptx_lowering.h"

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

namespace {
constexpr int kSignalBytes = 8;
}

Value PtxLowering::signalAddress(int ring, Signal signal, Value use) {
  const Ring& held = schedule.rings[ring];
  const int first = held.signalOffset + (signal == Signal::Empty ? held.slots * kSignalBytes : 0);
  return b.withConstant(Opcode::Add,
                        b.add(sharedMemory(), b.withConstant(Opcode::Mul, slotOf(ring, use), kSignalBytes)), first);
}

Value PtxLowering::tensorMapAddress(int map) {
  return b.compute(strf("{{ .reg .b64 t; mov.b64 t, {}{}; cvta.param.u64 $0, t; }}", kTensorMapSymbol, map),
                   Scalar::Ptr, {});
}

Value PtxLowering::isFirstLane() { return b.noneOf(threadInBlock(), schedule.chip.lanes - 1); }

void PtxLowering::startKernel() {
  const Value index = b.withConstant(Opcode::ShrU, threadInBlock(), log2Of(schedule.chip.lanes));
  const bool mustBeUniform = !schedule.products.empty() || !schedule.tensorMaps.empty() || schedule.roles.size() > 1;
  warpInBlock_ = mustBeUniform ? b.compute("shfl.sync.idx.b32 $0, $1, 0, 31, -1;", Scalar::I32, {index}) : index;
  if (!schedule.rings.empty()) startRings();
  if (!awaitsEarlierLaunch()) return;
  // ptxas lifts read-only loads above the wait, but cannot lift them above an exit that depends on the time after it.
  ptx_.machine(
      "{ .reg .pred p; .reg .b32 t; griddepcontrol.wait; mov.u32 t, %clock_hi; setp.eq.u32 p, t, 0xffffffff; @p exit; "
      "}");
}

bool PtxLowering::awaitsEarlierLaunch() const {
  // Too few of the smallest blocks fit a multiprocessor to hide the wait, which costs them 1% of their bandwidth.
  const bool isLarge = schedule.threads() > 2 * schedule.chip.lanes;
  return ptx_.architecture.hasWarpGroups() && isLarge && !schedule.options.isCooperative &&
         schedule.options.allows(Transformation::EarlyStart);
}

void PtxLowering::startRings() {
  const Role& producer = schedule.roles[1];
  b.ifThen(b.compare(Predicate::Eq, threadInBlock(), b.i32(0)), [&] {
    for (int map = 0; map < std::ssize(schedule.tensorMaps); ++map)
      ptx_.machine("prefetch.tensormap [$0];", {tensorMapAddress(map)});
    for (int ring = 0; ring < std::ssize(schedule.rings); ++ring) {
      for (int slot = 0; slot < schedule.rings[ring].slots; ++slot) {
        for (const Signal signal : {Signal::Full, Signal::Empty}) {
          const int arrivals = signal == Signal::Empty
                                   ? schedule.roles[0].team.warps * (schedule.rings[ring].isPaired ? 2 : 1)
                               : producer.oneThread ? 1
                                                    : producer.team.threads();
          MachineOp init(ptx_);
          init.emit(strf("mbarrier.init.shared::cta.b64 {}, {};",
                         init.address(signalAddress(ring, signal, b.i32(slot))), arrivals));
        }
      }
    }
    publishShared();
    if (schedule.isPaired()) ptx_.machine("fence.mbarrier_init.release.cluster;");
  });
  schedule.isPaired() ? syncCluster() : void(ptx_.machine("bar.sync 0;"));
}

void PtxLowering::syncCluster() {
  ptx_.machine("barrier.cluster.arrive;");
  ptx_.machine("barrier.cluster.wait;");
}

Value PtxLowering::rankInCluster() {
  return b.withConstant(Opcode::And, b.emit(Opcode::ProgramId, Scalar::I32, {}, {0}), 1);
}

void PtxLowering::releaseSlot(const Op& op) {
  const Ring& ring = schedule.rings[op.attr(0)];
  const Value empty = signalAddress(op.attr(0), Signal::Empty, scalarOf(op.operands[0]));
  const Value applies = scalarOf(op.operands[1]);
  // Without the fence the signal overtakes loads that are still queued, and the next copy may land before they run.
  if (ring.threadsRead && ring.engineCopies) publishShared();
  if (ring.threadsRead) syncWarp();
  if (!ring.isPaired) return arrive(empty, b.apply(Opcode::And, {applies, isFirstLane()}));
  // Two lanes tell the two blocks. With no program next door, both tell this one.
  const Value rank = b.select(hasNeighbour, b.withConstant(Opcode::And, threadInBlock(), 1), rankInCluster());
  const Value there = b.compute("mapa.shared::cluster.u32 $0, $1, $2;", Scalar::I32, {sharedMemory(), rank});
  MachineOp signal(ptx_);
  const std::string guard =
      signal.guard(b.apply(Opcode::And, {applies, b.noneOf(threadInBlock(), schedule.chip.lanes - 2)}));
  signal.emit(strf("{}mbarrier.arrive.shared::cluster.b64 _, {};", guard,
                   signal.address(b.add(there, b.sub(empty, sharedMemory())))));
}

void PtxLowering::runRole(const std::function<void()>& code) {
  if (schedule.options.isExplicit) return code();
  if (role().registers != 0) {
    ptx_.machine(strf("setmaxnreg.{}.sync.aligned.u32 {};", roleIndex == 0 ? "inc" : "dec", role().registers));
  }
  if (role().oneThread) {
    return b.ifThen(b.compare(Predicate::Eq, warp, b.i32(0)),
                    [&] { b.ifThen(ptx_.machine("elect.sync _|$0, -1;", {}, {Scalar::I1})[0], code); });
  }
  // The last warp group hands out the first turn, and the first takes back the last.
  const auto inGroup = [&](int group, TurnStep step) {
    if (roleIndex > 0 || !schedule.takesTurns) return;
    const Value mine = b.withConstant(Opcode::DivU, warp, schedule.chip.warpsPerGroup);
    b.ifThen(b.compare(Predicate::Eq, mine, b.i32(group)), [&] { takeTurn(step); });
  };
  inGroup(role().team.warps / schedule.chip.warpsPerGroup - 1, TurnStep::Pass);
  code();
  inGroup(0, TurnStep::Wait);
  // Shared memory must outlive the copies that use it.
  if (roleIndex > 0) ptx_.machine("cp.async.wait_all;");
  if (roleIndex == 0 && schedule.staging.slots > 0) finishTensorStores(true, 0);
  // The other block may still be freeing slots here. The producer's idle warps exit rather than wait all this time.
  if (roleIndex == 0 && schedule.isPaired()) syncCluster();
}

void PtxLowering::takeTurn(TurnStep step) {
  constexpr int kFirstBarrier = 3;  // After those of the block and of the two roles.
  const int warps = schedule.chip.warpsPerGroup;
  const Value group =
      b.withConstant(Opcode::Add, b.withConstant(Opcode::DivU, warp, warps), step == TurnStep::Pass ? 1 : 0);
  const Value barrier =
      b.withConstant(Opcode::Add, b.withConstant(Opcode::And, group, role().team.warps / warps - 1), kFirstBarrier);
  ptx_.machine(strf("bar.{} $0, {};", step == TurnStep::Pass ? "arrive" : "sync", 2 * warps * schedule.chip.lanes),
               {barrier});
}

void PtxLowering::withMobility(Mobility mobility, const std::function<void()>& emit) {
  ptx_.mobility = mobility;
  emit();
  ptx_.mobility = Mobility::Fixed;
}

void PtxLowering::publishShared() {
  const Architecture& target = ptx_.architecture;
  if (schedule.options.isExplicit ? target.hasCopyEngine() : target.hasWarpGroups())
    ptx_.machine("fence.proxy.async.shared::cta;");
}

void PtxLowering::arrive(Value signal, Value predicate) {
  MachineOp op(ptx_);
  const std::string guard = op.guard(predicate);
  op.emit(strf("{}mbarrier.arrive.shared::cta.b64 _, {};", guard, op.address(signal)));
}

void PtxLowering::waitForRing(const Op& op) {
  const Ring& ring = schedule.rings[op.attr(0)];
  const auto signal = op.attr<Signal>(1);
  const Value use = scalarOf(op.operands[0]);
  // A slot is empty before its first use: a new mbarrier reports the phase before its first as complete.
  const Value lap = b.withConstant(Opcode::DivU, use, ring.slots);
  const Value parity =
      b.withConstant(Opcode::And, b.withConstant(Opcode::Xor, lap, signal == Signal::Empty ? 1 : 0), 1);
  waitForPhase(signalAddress(op.attr(0), signal, use), parity);
}

void PtxLowering::waitForPhase(Value mbarrier, Value parity) {
  MachineOp wait(ptx_);
  const std::string address = wait.address(mbarrier);
  wait.emit(strf("{{ .reg .pred done; again: mbarrier.{}.parity.shared::cta.b64 done, {}, {}; @!done bra again; }}",
                 ptx_.architecture.hasCopyEngine() ? "try_wait" : "test_wait", address, wait.operand(parity)));
}

Values PtxLowering::coordinatesAt(const Op& op, const TensorMap& map, Value index) {
  Values coordinates = flatten({op.operands.end() - std::ssize(map.recipe.dimensions), op.operands.end()});
  for (size_t i = 0; i < map.axes.size(); ++i) {
    const Bits along = axisBits(map.tile.shape, map.axes[i]);
    coordinates[i] = b.add(coordinates[i], b.withConstant(Opcode::ShrU, b.withConstant(Opcode::And, index, along),
                                                          std::countr_zero(along)));
  }
  return coordinates;
}

void PtxLowering::expectBytes(std::string_view instruction, Value signal, int bytes) {
  MachineOp expect(ptx_);
  expect.emit(strf("mbarrier.{} {}, {};", instruction, expect.address(signal), bytes));
}

void PtxLowering::commitSlot(const Op& op) {
  const Value full = signalAddress(op.attr(0), Signal::Full, scalarOf(op.operands[0]));
  if (role().oneThread) {
    int bytes = 0;
    for (const Buffer& buffer : schedule.buffers) bytes += buffer.ring == op.attr(0) ? buffer.panels.bytes() : 0;
    return expectBytes("arrive.expect_tx.shared::cta.b64 _,", full, bytes);
  }
  if (schedule.rings[op.attr(0)].threadsCopy) {
    MachineOp later(ptx_);
    later.emit(strf("cp.async.mbarrier.arrive.shared::cta.b64 {};", later.address(full)));
  }
  arrive(full, b.boolean(true));
}

void PtxLowering::loadBox(int map, const Values& coordinates, Value to, Value signal, bool toBothBlocks) {
  MachineOp copy(ptx_);
  std::string text = strf("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes{} ",
                          coordinates.size(), toBothBlocks ? ".multicast::cluster" : "");
  text += copy.address(to);
  text += ", [" + copy.operand(tensorMapAddress(map));
  text += ", " + copy.operands(coordinates, true);
  text += "], " + copy.address(signal);
  if (toBothBlocks) text += ", " + copy.operand(b.constant(Scalar::I16, 0b11));
  copy.emit(text + ";");
}

void PtxLowering::storeBox(int map, const Values& coordinates, Value from, Value predicate) {
  MachineOp copy(ptx_);
  std::string text = copy.guard(predicate);
  append(text, "cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group [{}", coordinates.size(),
         copy.operand(tensorMapAddress(map)));
  text += ", " + copy.operands(coordinates, true);
  copy.emit(text + "], " + copy.address(from) + ";");
}

void PtxLowering::loadBoxes(const Op& op, Bits boxes, Value firstIndex, bool toBothBlocks) {
  const Buffer& buffer = schedule.buffers[op.attr(0)];
  const TensorMap& map = schedule.tensorMaps[op.attr(1)];
  const Value use = scalarOf(op.operands[0]);
  const SharedLayout placement = buffer.panels.layout();
  std::vector<Bits> offsets = placement.offsets;
  for (const Bits bit : split(boxBits(map) | boxes)) offsets[log2Of(bit)] = 0;
  const Value slot = b.add(slotAddress(buffer, use), b.spread(firstIndex, offsets));
  forEachSubset(boxes, [&](Bits box) {
    Values coordinates = coordinatesAt(op, map, firstIndex);
    for (size_t i = 0; i < map.axes.size(); ++i) {
      const Bits along = axisBits(map.tile.shape, map.axes[i]);
      coordinates[i] = b.withConstant(Opcode::Add, coordinates[i], (box & along) >> std::countr_zero(along));
    }
    const Value to = b.withConstant(Opcode::Add, slot, placement.offsetOf(box));
    loadBox(op.attr(1), coordinates, to, signalAddress(buffer.ring, Signal::Full, use), toBothBlocks);
  });
}

void PtxLowering::loadTensor(const Op& op) {
  const Buffer& buffer = schedule.buffers[op.attr(0)];
  const TensorMap& map = schedule.tensorMaps[op.attr(1)];
  const Value use = scalarOf(op.operands[0]);
  const Bits boxes = static_cast<Bits>(elementCount(map.tile.shape) - 1) & ~boxBits(map);
  const auto alone = [&] {
    loadBoxes(op, boxes, b.i32(0), false);
    return Values{};
  };
  // The two blocks fetch half of the boxes each, or a single box in turns.
  const auto together = [&] {
    const Bits half = std::bit_floor(boxes);
    const auto send = [&] { loadBoxes(op, boxes & ~half, b.withConstant(Opcode::Mul, rankInCluster(), half), true); };
    half != 0 ? send() : b.ifThen(b.noneOf(b.add(use, rankInCluster()), 1), send);
    return Values{};
  };
  const auto issue = [&] {
    if (!role().oneThread)
      expectBytes("expect_tx.relaxed.cta.shared::cta.b64", signalAddress(buffer.ring, Signal::Full, use),
                  buffer.panels.bytes());
    const Value isShared = scalarOf(op.operands[1]);
    b.fn.constantBits(isShared) == 0U ? alone() : b.ifElse(isShared, together, alone);
  };
  role().oneThread ? issue() : b.ifThen(b.compare(Predicate::Eq, thread, b.i32(0)), issue);
}

void PtxLowering::finishTensorStores(bool onlyReading, int pending) {
  // Lanes that sent nothing have nothing to wait for.
  ptx_.machine(strf("cp.async.bulk.wait_group{} {};", onlyReading ? ".read" : "", pending));
}

void PtxLowering::storeTensor(const Op& op, const Layout& layout) {
  const TensorMap& map = schedule.tensorMaps[op.attr(0)];
  const Staging& staging = schedule.staging;
  const Values registers = valuesOf(op.operands[0]);
  SharedLayout placement{map.box.elementBytes, std::vector<Bits>(log2Of(elementCount(map.tile.shape)))};
  const std::vector<Bits> inBox = split(boxBits(map));
  for (size_t i = 0; i < inBox.size(); ++i) placement.offsets[log2Of(inBox[i])] = map.box.layout().offsets[i];

  const int lanes = schedule.chip.lanes;
  const Value mine = b.add(sharedMemory(), b.withConstant(Opcode::Mul, warp, staging.slots * staging.slotBytes));
  const Value sends = b.noneOf(thread, layout.copyBits() | (lanes - 1));
  const Bits rounds = layout.registers & ~boxBits(map);
  int sent = 0;
  forEachSubset(rounds, [&](Bits round) {
    if (sent == 0 || sent >= staging.slots) {
      finishTensorStores(true, sent == 0 ? 0 : staging.slots - 1);
      syncWarp();
    }
    const Value slot = b.withConstant(Opcode::Add, mine, staging.offset + sent++ % staging.slots * staging.slotBytes);
    writeShared({placement, slot}, layout, registers, b.noneOf(thread, layout.copyBits() & (lanes - 1)), rounds, round);
    publishShared();
    syncWarp();
    const Values coordinates = coordinatesAt(op, map, b.withConstant(Opcode::Xor, b.spread(warp, layout.warps), round));
    storeBox(op.attr(0), coordinates, slot, sends);
    ptx_.machine("cp.async.bulk.commit_group;");
  });
}

void PtxLowering::lowerForTarget(const Op& op, const Layout& layout) {
  switch (op.code) {
    case Opcode::RingWait:
      return withMobility(schedule.rings[op.attr(0)].isInLoop ? Mobility::Fixed : Mobility::Passable,
                          [&] { waitForRing(op); });
    case Opcode::RingRelease: return releaseSlot(op);
    case Opcode::RingCommit: return commitSlot(op);
    case Opcode::TensorLoad: return loadTensor(op);
    case Opcode::TensorStore: return withMobility(Mobility::Passable, [&] { storeTensor(op, layout); });
    case Opcode::SharedStore: {
      const Buffer& buffer = schedule.buffers[op.attr(0)];
      writeShared({buffer.panels.layout(), slotAddress(buffer, {})}, layout, valuesOf(op.operands[0]),
                  b.noneOf(thread, layout.copyBits()));
      return publishShared();
    }
    case Opcode::Sync:
      if ((op.attr(0) & kFinishStores) != 0) finishTensorStores(false, 0);
      if ((op.attr(0) & kPublish) != 0) publishShared();
      return syncRole();
    case Opcode::CommitCopies: return void(ptx_.machine("cp.async.commit_group;"));
    case Opcode::AwaitCopies:
      ptx_.machine(strf("cp.async.wait_group {};", op.attr(0)));
      if (std::ranges::count(schedule.products, Product::WarpGroup, &Product::unit) > 0) publishShared();
      return syncRole();
    case Opcode::Mma:
      return schedule.products[op.attr(0)].unit == Product::Warp ? multiplyInWarps(op) : multiplyInWarpGroups(op);
    case Opcode::Turn: return schedule.takesTurns ? takeTurn(op.attr<TurnStep>(0)) : void();
    case Opcode::Recall:
      ptx_.machine("cp.async.wait_all;");
      syncWarp();
      [[fallthrough]];
    case Opcode::SharedLoad: {
      const Buffer& buffer = schedule.buffers[op.attr(0)];
      const SharedTile tile{buffer.panels.layout(), slotAddress(buffer, scalarOf(op.operands[0]))};
      Values registers(layout.registerCount());
      withMobility(Mobility::Sinkable, [&] {
        readShared(tile, layout, tiles.element(op.result()), registers, 0, 0, fragmentOrderOf(op.result()));
      });
      return define(op.result(), std::move(registers));
    }
    case Opcode::MmaWait: return waitForProducts(op);
    default: return lowerExplicit(op, layout);
  }
}

}  // namespace tilework::nvidia
