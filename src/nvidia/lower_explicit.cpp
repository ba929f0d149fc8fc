// The ops with which an explicit kernel moves data and waits.
#include <algorithm>

#include "gpu/places.h"
#include "gpu/tensor_boxes.h"
#include "nvidia/machine_op.h"
#include "nvidia/ptx_lowering.h"

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

SharedTile PtxLowering::tileAt(Value value) {
  Place place = placeOf(tiles, value);
  if (place.flip == 0) return {place.layout, scalarOf(value)};
  // As the offset of an index bit that no element has, it keeps vectors from covering what it permutes.
  place.layout.offsets.push_back(place.flip);
  return {place.layout, scalarOf(value), b.i32(place.flip)};
}

void PtxLowering::inElectedThread(Value condition, const std::function<void()>& code) {
  // The assembler can tell that only one lane runs this, and gives the copy engine its operands without a loop.
  b.ifThen(b.apply(Opcode::And, {condition, b.compare(Predicate::Eq, warp, b.i32(0))}), [&] {
    b.ifThen(
        ptx_.architecture.hasCopyEngine() ? ptx_.machine("elect.sync _|$0, -1;", {}, {Scalar::I1})[0] : isFirstLane(),
        code);
  });
}

void PtxLowering::stepMbarrier(const Op& op) {
  const Value mbarrier = scalarOf(op.operands[0]);
  const Value condition = scalarOf(op.operands[1]);
  const Value amount = scalarOf(op.operands[2]);
  const auto emit = [&](std::string_view instruction, bool takesAmount) {
    MachineOp step(ptx_);
    std::string text = strf("{} {}", instruction, step.address(mbarrier));
    if (takesAmount) text += ", " + step.operand(amount);
    step.emit(text + ";");
  };
  const auto elect = [&](std::string_view instruction, bool takesAmount) {
    inElectedThread(condition, [&] { emit(instruction, takesAmount); });
  };
  switch (op.attr<MbarrierStep>(0)) {
    case MbarrierStep::Init: return elect("mbarrier.init.shared::cta.b64", true);
    case MbarrierStep::Invalidate: return elect("mbarrier.inval.shared::cta.b64", false);
    case MbarrierStep::Expect: return elect("mbarrier.arrive.expect_tx.shared::cta.b64 _,", true);
    case MbarrierStep::Arrive: return elect("mbarrier.arrive.shared::cta.b64 _,", b.fn.constantBits(amount) != 1U);
    case MbarrierStep::AddCopies: return emit("cp.async.mbarrier.arrive.shared::cta.b64", false);
    case MbarrierStep::ArriveAfterCopies: return emit("cp.async.mbarrier.arrive.noinc.shared::cta.b64", false);
    case MbarrierStep::Wait:
      const auto wait = [&] { waitForPhase(mbarrier, b.withConstant(Opcode::And, amount, 1)); };
      b.fn.constantBits(condition) == 1U ? wait() : b.ifThen(condition, wait);
  }
}

void PtxLowering::copyInBulk(const Op& op) {
  const TensorMap& map = schedule.tensorMaps[op.attr(0)];
  const SharedLayout placement = placeOf(tiles, op.operands[2]).layout;
  const Bits boxes = static_cast<Bits>(elementCount(map.tile.shape) - 1) & ~boxBits(map);
  inElectedThread(scalarOf(op.operands[1]), [&] {
    forEachSubset(boxes, [&](Bits box) {
      const Values coordinates = coordinatesAt(op, map, b.i32(box));
      const Value shared = b.withConstant(Opcode::Add, scalarOf(op.operands[2]), placement.offsetOf(box));
      op.code == Opcode::BulkLoad ? loadBox(op.attr(0), coordinates, shared, scalarOf(op.operands[3]), false)
                                  : storeBox(op.attr(0), coordinates, shared, b.boolean(true));
    });
    if (op.code == Opcode::BulkStore) ptx_.machine("cp.async.bulk.commit_group;");
  });
}

void PtxLowering::lowerExplicit(const Op& op, const Layout& layout) {
  switch (op.code) {
    case Opcode::Allocate:
      return define(op.result(),
                    {b.withConstant(Opcode::Add, sharedMemory(), schedule.allocations.at(op.attr(2)).offset)});
    case Opcode::KeepAlive: return;
    case Opcode::ReadShared: {
      Values registers(layout.registerCount());
      readShared(tileAt(op.operands[0]), layout, tiles.element(op.result()), registers, 0, 0,
                 fragmentOrderOf(op.result()));
      return define(op.result(), std::move(registers));
    }
    case Opcode::WriteShared:
      return writeShared(tileAt(op.operands[1]), layout, valuesOf(op.operands[0]), b.noneOf(thread, layout.copyBits()));
    // Pieces too narrow for cp.async are stored, which the kernel has no reason to fence.
    case Opcode::CopyAsync: return copyPiece(op, layout, tileAt(op.operands[3])) ? publishShared() : void();
    case Opcode::Fence: return publishShared();
    case Opcode::Mbarrier: return stepMbarrier(op);
    case Opcode::BulkLoad:
    case Opcode::BulkStore: return copyInBulk(op);
    case Opcode::AwaitStores: return finishTensorStores(true, op.attr(0));
    case Opcode::Fork: return fork(op);
    case Opcode::Rejoin: return rejoin(op);
    case Opcode::Receive: return define(op.result(), {readMailbox(1 + op.attr(1), tiles.element(op.result()))});
    default: internalError("{} cannot be lowered for NVIDIA GPUs", infoOf(op.code).name);
  }
}

}  // namespace tilework::nvidia
