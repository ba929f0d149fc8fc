// A thread's place, and the instructions that move a word between lanes, as the CDNA and RDNA manuals define them.
#include <algorithm>
#include <array>

#include "sim/amd/context.h"

namespace tilework::sim::amd {
namespace {

void runThreadIndex(Context& context) {
  for (int lane = 0; lane < context.width; ++lane) context.result()[lane] = context.wave.index * context.width + lane;
}

template <size_t Axis>
void runBlockIndex(Context& context) {
  std::fill_n(context.result(), context.width, context.block.index[Axis]);
}

void runFirstLane(Context& context) {
  std::fill_n(context.result(), context.width, context.input(0)[*context.lanes()]);
}

template <typename Source>
void permute(const Context& context, size_t data, Source sourceOf) {
  context.requireAllLanes();
  for (int lane = 0; lane < context.width; ++lane) context.result()[lane] = context.input(data)[sourceOf(lane)];
}

/// (old, data, control, rows, banks, bound). A row is 16 lanes.
void runDataParallel(Context& context) {
  const uint64_t control = context.input(2)[0];
  const bool rotatesRows = control > 0x120 && control < 0x130;
  if ((control > 0xFF && !rotatesRows) || context.input(3)[0] != 0xF || context.input(4)[0] != 0xF)
    context.fault(0, "sim-unsupported", "of DPP, only quad_perm and row_ror on all lanes are modelled");
  permute(context, 1, [&](uint64_t lane) {
    return rotatesRows ? lane / 16 * 16 + (lane - control) % 16 : lane / 4 * 4 + (control >> 2 * (lane % 4)) % 4;
  });
}

/// (data, pattern). Within each 32 lanes, three fields of five bits are ANDed, ORed and XORed with the lane's number.
void runSwizzle(Context& context) {
  const uint64_t pattern = context.input(1)[0];
  if (pattern >= 0x8000) context.fault(0, "sim-unsupported", "of ds_swizzle, only the mode with masks is modelled");
  permute(context, 0,
          [&](uint64_t lane) { return lane / 32 * 32 + (((lane & pattern) | pattern >> 5) ^ pattern >> 10) % 32; });
}

/// (four times the lane to read, data)
void runBackwardPermute(Context& context) {
  permute(context, 1, [&](int lane) { return context.input(0)[lane] / 4 % context.width; });
}

struct Intrinsic {
  std::string_view name;
  Handler run;
};

constexpr auto kIntrinsics = std::to_array<Intrinsic>({
    {"@llvm.amdgcn.workitem.id.x", runThreadIndex},
    {"@llvm.amdgcn.workgroup.id.x", runBlockIndex<0>},
    {"@llvm.amdgcn.workgroup.id.y", runBlockIndex<1>},
    {"@llvm.amdgcn.workgroup.id.z", runBlockIndex<2>},
    {"@llvm.amdgcn.readfirstlane.i32", runFirstLane},
    {"@llvm.amdgcn.update.dpp.i32", runDataParallel},
    {"@llvm.amdgcn.ds.swizzle", runSwizzle},
    {"@llvm.amdgcn.ds.bpermute", runBackwardPermute},
});

}  // namespace

bool decodeLaneOp(const ir::Op& op, Instruction& out) {
  const auto* found = std::ranges::find(kIntrinsics, op.text, &Intrinsic::name);
  if (found != kIntrinsics.end()) out.run = found->run;
  return out.run != nullptr;
}

}  // namespace tilework::sim::amd
