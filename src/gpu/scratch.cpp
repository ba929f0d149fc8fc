#include "gpu/scratch.h"

#include <algorithm>
#include <optional>

#include "gpu/pins.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

constexpr int kPreferredBytes = 32 << 10;
constexpr int kPreferredBytesBesideRings = 16 << 10;
constexpr int kFrugalBytes = 8 << 10;
constexpr int kMostGatheredRegisters = 8;

/// The partial results of a reduction or scan after its lanes have combined, and how every warp then gets them all.
std::pair<Layout, Layout> gatherAcrossWarps(const Op& op, const Layout& layout, Bits axis) {
  const Bits warps = unionOf(layout.warps) & axis;
  // A reduction has also combined all of its registers; a scan, only those below its threads.
  const Bits combined = op.code == Opcode::Reduce ? axis & ~warps : axis & ((warps & -warps) - 1);
  const Layout from = layout.renamed([&](Bits bit) { return bit & ~combined; });
  Layout to = from.renamed([&](Bits bit) { return bit & ~warps; });
  for (const Bits bit : split(warps)) {
    const auto idleLane = std::find(to.lanes.begin(), to.lanes.end(), 0);
    if (op.code == Opcode::Reduce && to.registerCount() >= kMostGatheredRegisters && idleLane != to.lanes.end()) {
      *idleLane = bit;
    } else {
      to.registers |= bit;
    }
  }
  return {from, to};
}

Scratch wholeTile(const Type& type, const Layout& layout) {
  const int bytes = bytesOf(type.element);
  SharedLayout rowMajor{bytes, split(static_cast<Bits>(type.size() - 1) * bytes)};
  return {layout, layout, {false, 0, std::move(rowMajor), static_cast<int>(type.size()) * bytes}};
}

ScratchLimits limitsOf(const Schedule& schedule, int tiles) {
  if (schedule.isShortOfMemory) return {kFrugalBytes / tiles, kFrugalBytes / tiles};
  // Stages share their memory with scratch, and rings do not.
  const int available = sharedBytesLimit(schedule) / tiles;
  if (schedule.rings.empty()) return {kPreferredBytes / tiles, available - 1};
  return {kPreferredBytesBesideRings / tiles, available / 2};
}

std::optional<Scratch> scratchOf(const Schedule& schedule, OpId id, const Table<Value, int>& uses) {
  const Function& fn = schedule.fn;
  const Op& op = fn[id];
  if (op.code == Opcode::Gather) return wholeTile(fn.type(op.operands[0]), schedule.layouts.get(op.operands[0]));
  if (op.code == Opcode::Tally) return wholeTile(fn.type(op.result()), schedule.layouts.get(op.result()));
  if (op.code != Opcode::Convert && op.code != Opcode::Reduce && op.code != Opcode::Scan && !isMadeOnce(op)) return {};
  const Layout layout = schedule.opLayouts.get(id);
  Scratch scratch{layout, layout, {}, static_cast<int>(op.results.size())};
  bool withinWarps = false;
  if (op.code == Opcode::Convert) {
    scratch.from = schedule.layouts.get(op.operands[0]);
    if (scratch.from == layout) return {};
    withinWarps = scratch.from.warps == layout.warps;
  } else if (isMadeOnce(op)) {
    if (layout.copyBits() == 0 || uses.get(op.result()) == 0) return {};
    withinWarps = std::ranges::count(layout.warps, 0) == 0;
  } else {
    const Bits axis = axisBits(fn.shape(op.operands[0]), op.attr(0));
    if ((unionOf(layout.warps) & axis) == 0) return {};
    std::tie(scratch.from, scratch.to) = gatherAcrossWarps(op, layout, axis);
  }
  withinWarps &= !schedule.poolsAllScratch && !schedule.isShortOfMemory;
  int elementBytes = 1;
  for (const Value result : op.results) elementBytes = std::max(elementBytes, bytesOf(fn.element(result)));
  scratch.exchange = planExchange(scratch.from, scratch.to, elementBytes, withinWarps,
                                  limitsOf(schedule, scratch.tiles), schedule.chip.hasMatrixLoads);
  return scratch;
}

}  // namespace

bool isMadeOnce(const Op& op) {
  return op.code == Opcode::Atomic || op.code == Opcode::AtomicCas || (op.code == Opcode::Load && op.attr<bool>(0));
}

void planScratches(Schedule& schedule) {
  const Table<Value, int> uses = opt::countUses(schedule.fn);
  walk(schedule.fn, Function::bodyId(), [&](OpId id) {
    if (auto scratch = scratchOf(schedule, id, uses)) schedule.scratches[id] = std::move(*scratch);
  });
}

}  // namespace tilework::gpu
