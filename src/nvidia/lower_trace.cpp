// Writes the tracks of gpu/trace.h. In straight-line code each mark is only noted, by the next lane of the group's
// first warp, and those lanes then store together. A lane's offset in the buffer, its track's end and its note are
// registers outside the IR, so no loop has to carry them. For a thread that writes nothing, the end is 0.
#include <algorithm>
#include <cstddef>
#include <utility>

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

int tracksBefore(const Schedule& schedule, size_t role) {
  const int groupWarps = schedule.chip.warpsPerGroup;
  const auto tracksOf = [&](size_t index) { return (schedule.roles[index].team.warps + groupWarps - 1) / groupWarps; };
  int tracks = 0;
  for (size_t index = 0; index < role; ++index) tracks += tracksOf(index);
  if (role > 0 && (!schedule.forks.runsOnce || tracks + tracksOf(role) >= kTracksPerBlock)) {
    userError("unsupported",
              "a trace can show one warp_specialize, in no loop or branch, with up to {} warp groups and workers",
              kTracksPerBlock - 1);
  }
  return tracks;
}

Value blockNumber(Builder& b) {
  const auto along = [&](Opcode what, int axis) { return b.emit(what, Scalar::I32, {}, {axis}); };
  Value block = along(Opcode::ProgramId, 2);
  for (const int axis : {1, 0}) {
    const Value earlier = b.mul(block, along(Opcode::NumPrograms, axis));
    block = b.add(earlier, along(Opcode::ProgramId, axis));
  }
  return block;
}

}  // namespace

Value PtxLowering::hasTracks() { return b.compare(Predicate::LtU, blockNumber(b), parameter(b.fn, kBlocks)); }

Value PtxLowering::markingLane() {
  return role().oneThread ? b.i32(0) : b.withConstant(Opcode::And, thread, schedule.chip.lanes - 1);
}

void PtxLowering::traceRole(bool isEnd) {
  const std::string track = strf("tw_track{}", roleIndex);
  const Value trackBytes = parameter(b.fn, kTrackBytes);
  if (isEnd) {
    saveMarks();
  } else {
    const int groupWarps = schedule.chip.warpsPerGroup;
    const Value group = roleIndex > 0 && role().fork < 0
                            ? b.i32(kTracksPerBlock - 1)
                            : b.withConstant(Opcode::Add, b.withConstant(Opcode::DivU, warp, groupWarps),
                                             tracksBefore(schedule, roleIndex));
    const Value start = b.mul(b.add(b.withConstant(Opcode::Mul, blockNumber(b), kTracksPerBlock), group), trackBytes);
    const Value leads = role().oneThread ? b.boolean(true) : b.noneOf(warp, groupWarps - 1);
    const Value mine = b.add(start, b.withConstant(Opcode::Mul, markingLane(), sizeof(TraceMark)));
    const Value end = b.select(b.apply(Opcode::And, {leads, hasTracks()}), b.add(start, trackBytes), b.i32(0));
    ptx_.machine(strf(".reg .b32 {0}_at, {0}_end, {0}_note; add.u32 {0}_at, $0, {1}; mov.b32 {0}_end, $1; "
                      "mov.b32 {0}_note, 0;",
                      track, sizeof(TrackHeader)),
                 {mine, end});
  }
  const size_t moment = isEnd ? offsetof(TrackHeader, last) : offsetof(TrackHeader, first);
  ptx_.machine(
      strf("{{ .reg .pred p; .reg .b64 a, t; .reg .b32 c, n; mov.u64 t, %globaltimer; mov.u32 c, %clock; "
           "sub.u32 n, {0}_end, $1; cvt.u64.u32 a, n; add.s64 a, a, $0; {1} setp.ne.and.u32 p, {0}_end, 0, $2; "
           "@p st.global.b64 [a+{2}], t; @p st.global.v2.b32 [a+{3}], {{c, n}}; }}",
           track, isEnd ? strf("sub.u32 n, {}_at, n;", track) : "mov.u32 n, %smid; add.u32 n, n, 1;", moment,
           moment + offsetof(TrackHeader::Moment, cycles)),
      {parameter(b.fn, kBuffer), trackBytes, b.compare(Predicate::Eq, markingLane(), b.i32(0))});
}

void PtxLowering::traceOp(OpId id, bool isEnd) {
  const Op& op = tiles[id];
  // A mark must not stop what would otherwise sink past the op.
  const bool isPassable =
      op.code == Opcode::TensorStore || (op.code == Opcode::RingWait && !schedule.rings[op.attr(0)].isInLoop);
  withMobility(isPassable ? Mobility::Passable : Mobility::Fixed, [&] {
    ptx_.machine(strf("{{ .reg .pred p; setp.eq.u32 p, $0, {}; @p mov.u32 tw_track{}_note, %clock; }}", unsavedMarks_,
                      roleIndex),
                 {markingLane()});
  });
  markSites_.push_back(2 * static_cast<int>(id.index) + (isEnd ? 1 : 0));
  if (++unsavedMarks_ == (role().oneThread ? 1 : schedule.chip.lanes)) saveMarks();
}

void PtxLowering::saveMarks() {
  const int count = std::exchange(unsavedMarks_, 0);
  if (count == 0) return;
  withMobility(Mobility::Passable, [&] {
    ptx_.machine(strf("{{ .reg .pred p; .reg .b64 a; .reg .b32 s; add.u32 s, $1, {2}; setp.lt.u32 p, $1, {3}; "
                      "setp.lt.and.u32 p, {0}_at, {0}_end, p; cvt.u64.u32 a, {0}_at; add.s64 a, a, $0; "
                      "@p st.global.v2.b32 [a], {{s, {0}_note}}; add.u32 {0}_at, {0}_at, {1}; }}",
                      strf("tw_track{}", roleIndex), count * sizeof(TraceMark), markSites_.size() - count, count),
                 {parameter(b.fn, kBuffer), markingLane()});
  });
}

}  // namespace tilework::nvidia
