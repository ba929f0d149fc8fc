// Writes the tracks of gpu/trace.h. A thread's offset in the buffer, and its track's end, are two registers outside the
// IR, so no loop has to carry them. For a thread that writes nothing, the end is 0.
#include <algorithm>
#include <cstddef>

#include "gpu/trace.h"
#include "nvidia/ptx_lowering.h"

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

namespace {

enum TraceParameter : uint8_t { kBuffer, kTrackBytes, kBlocks };

Value parameter(const Function& fn, TraceParameter which) {
  const auto first = std::ranges::find(fn.parameters, kTraceParameter, &Parameter::name) - fn.parameters.begin();
  return fn.body().args[first + which];
}

}  // namespace

void PtxLowering::traceRole(bool isEnd) {
  const std::string track = strf("tw_track{}", roleIndex);
  const Value trackBytes = parameter(b.fn, kTrackBytes);
  if (!isEnd) {
    const auto along = [&](Opcode what, int axis) { return b.emit(what, Scalar::I32, {}, {axis}); };
    Value block = along(Opcode::ProgramId, 2);
    for (const int axis : {1, 0}) {
      const Value earlier = b.mul(block, along(Opcode::NumPrograms, axis));
      block = b.add(earlier, along(Opcode::ProgramId, axis));
    }
    const int groupWarps = schedule.chip.warpsPerGroup;
    const Value group = roleIndex > 0 ? b.i32(kTracksPerBlock - 1) : b.withConstant(Opcode::DivU, warp, groupWarps);
    const Value start = b.mul(b.add(b.withConstant(Opcode::Mul, block, kTracksPerBlock), group), trackBytes);
    const Value leads = role().oneThread ? b.boolean(true) : b.noneOf(thread, groupWarps * schedule.chip.lanes - 1);
    const Value writes = b.apply(Opcode::And, {leads, b.compare(Predicate::LtU, block, parameter(b.fn, kBlocks))});
    ptx_.machine(
        strf(".reg .b32 {0}_at, {0}_end; add.u32 {0}_at, $0, {1}; mov.b32 {0}_end, $1;", track, sizeof(TrackHeader)),
        {start, b.select(writes, b.add(start, trackBytes), b.i32(0))});
  }
  const size_t moment = isEnd ? offsetof(TrackHeader, last) : offsetof(TrackHeader, first);
  ptx_.machine(strf("{{ .reg .pred p; .reg .b64 a, t; .reg .b32 c, n; mov.u64 t, %globaltimer; mov.u32 c, %clock; "
                    "sub.u32 n, {0}_end, $1; cvt.u64.u32 a, n; add.s64 a, a, $0; {1} setp.ne.u32 p, {0}_end, 0; "
                    "@p st.global.b64 [a+{2}], t; @p st.global.v2.b32 [a+{3}], {{c, n}}; }}",
                    track, isEnd ? strf("sub.u32 n, {}_at, n;", track) : "mov.u32 n, %smid; add.u32 n, n, 1;", moment,
                    moment + offsetof(TrackHeader::Moment, cycles)),
               {parameter(b.fn, kBuffer), trackBytes});
}

void PtxLowering::traceOp(OpId id, bool isEnd) {
  const Op& op = tiles[id];
  // A mark must not stop what would otherwise sink past the op.
  const bool isPassable =
      op.code == Opcode::TensorStore || (op.code == Opcode::RingWait && !schedule.rings[op.attr(0)].isInLoop);
  withMobility(isPassable ? Mobility::Passable : Mobility::Fixed, [&] {
    ptx_.machine(strf("{{ .reg .pred p; .reg .b64 a; .reg .b32 s, c; mov.u32 c, %clock; mov.u32 s, {1}; "
                      "setp.lt.u32 p, {0}_at, {0}_end; cvt.u64.u32 a, {0}_at; add.s64 a, a, $0; "
                      "@p st.global.v2.b32 [a], {{s, c}}; add.u32 {0}_at, {0}_at, {2}; }}",
                      strf("tw_track{}", roleIndex), 2 * id.index + (isEnd ? 1 : 0), sizeof(TraceMark)),
                 {parameter(b.fn, kBuffer)});
  });
}

}  // namespace tilework::nvidia
