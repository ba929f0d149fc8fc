// Writes the tracks of gpu/trace.h. Their cursors are registers outside the IR, so no loop has to carry them.
#include <algorithm>
#include <cstddef>

#include "gpu/trace.h"
#include "nvidia/hopper_lowering.h"

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

void HopperLowering::traceRole(bool isEnd) {
  const std::string track = strf("tw_track{}", roleIndex);
  if (!isEnd) {
    const auto first = std::ranges::find(b.fn.parameters, kTraceParameter, &Parameter::name) - b.fn.parameters.begin();
    const auto parameter = [&](int index) { return b.fn.body().args[first + index]; };
    const auto along = [&](Opcode what, int axis) { return b.emit(what, Scalar::I32, {}, {axis}); };
    Value block = along(Opcode::ProgramId, 2);
    for (const int axis : {1, 0})
      block = b.add(b.mul(block, along(Opcode::NumPrograms, axis)), along(Opcode::ProgramId, axis));
    const int groupWarps = schedule.chip.warpsPerGroup;
    const Value group = roleIndex > 0 ? b.i32(kTracksPerBlock - 1) : b.withConstant(Opcode::DivU, warp, groupWarps);
    const Value offset = b.mul(b.add(b.withConstant(Opcode::Mul, block, kTracksPerBlock), group), parameter(1));
    const Value leads = role().oneThread ? b.boolean(true) : b.noneOf(thread, groupWarps * schedule.chip.lanes - 1);
    const Value writes = b.apply(Opcode::And, {leads, b.compare(Predicate::LtU, block, parameter(2))});
    // A thread that writes nothing has a track of no bytes.
    ptx_.machine(
        strf(".reg .b64 {0}; .reg .b32 {0}_at, {0}_end; mov.b64 {0}, $0; mov.b32 {0}_end, $1; mov.b32 {0}_at, {1};",
             track, sizeof(TrackHeader)),
        {b.emit(Opcode::AddPtr, Scalar::Ptr, {parameter(0), offset}, {1}), b.select(writes, parameter(1), b.i32(0))});
  }
  ptx_.machine(
      strf("{{ .reg .pred p; .reg .b64 t; .reg .b32 c, n; mov.u64 t, %globaltimer; mov.u32 c, %clock; {1} "
           "setp.ne.u32 p, {0}_end, 0; @p st.global.b64 [{0}+{2}], t; @p st.global.v2.b32 [{0}+{3}], {{c, n}}; }}",
           track, isEnd ? strf("mov.u32 n, {}_at;", track) : "mov.u32 n, %smid; add.u32 n, n, 1;",
           isEnd ? offsetof(TrackHeader, last) : 0, (isEnd ? offsetof(TrackHeader, last) : 0) + sizeof(uint64_t)));
}

void HopperLowering::traceOp(OpId id, bool isEnd) {
  const Op& op = tiles[id];
  // A mark must not stop what would otherwise sink past the op.
  const bool isPassable =
      op.code == Opcode::TensorStore || (op.code == Opcode::RingWait && !schedule.rings[op.attr(0)].isInLoop);
  withMobility(isPassable ? Mobility::Passable : Mobility::Fixed, [&] {
    ptx_.machine(
        strf("{{ .reg .pred p; .reg .b64 a; .reg .b32 s, c; mov.u32 c, %clock; mov.u32 s, {1}; "
             "setp.lt.u32 p, {0}_at, {0}_end; cvt.u64.u32 a, {0}_at; add.s64 a, a, {0}; "
             "@p st.global.v2.b32 [a], {{s, c}}; add.u32 {0}_at, {0}_at, {2}; }}",
             strf("tw_track{}", roleIndex), 2 * id.index + (isEnd ? 1 : 0), sizeof(TraceMark)));
  });
}

}  // namespace tilework::nvidia
