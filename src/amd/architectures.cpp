#include "amd/architectures.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace tilework::amd {
namespace {

using enum ir::Scalar;

// clang-format off
constexpr auto kCdna2 = std::to_array<MatrixInstruction>({
    //     intrinsic                       depth  terms  rows    carrier
    {F16,  "mfma.f32.16x16x16f16",         16,     4,    0b1100, F16},
    {BF16, "mfma.f32.16x16x16bf16.1k",     16,     4,    0b1100, I16},
    {I8,   "mfma.i32.16x16x16i8",          16,     4,    0b1100, I32},
    {F32,  "mfma.f32.16x16x4f32",           4,     1,    0b1100, F32},
    {F64,  "mfma.f64.16x16x4f64",           4,     1,    0b0011, F64},
});
constexpr auto kCdna3 = std::to_array<MatrixInstruction>({
    {F16,  "mfma.f32.16x16x16f16",         16,     4,    0b1100, F16},
    {BF16, "mfma.f32.16x16x16bf16.1k",     16,     4,    0b1100, I16},
    {I8,   "mfma.i32.16x16x32.i8",         32,     8,    0b1100, I64},
    {F32,  "mfma.f32.16x16x8.xf32",         8,     2,    0b1100, F32, true},
    {F32,  "mfma.f32.16x16x4f32",           4,     1,    0b1100, F32},
    {F64,  "mfma.f64.16x16x4f64",           4,     1,    0b0011, F64},
});
constexpr auto kRdna3 = std::to_array<MatrixInstruction>({
    {F16,  "wmma.f32.16x16x16.f16.v8f32.v16f16",  16, 16, 0b0001, F16},
    {BF16, "wmma.f32.16x16x16.bf16.v8f32.v16i16", 16, 16, 0b0001, I16},
    {I8,   "wmma.i32.16x16x16.iu8.v8i32.v4i32",   16, 16, 0b0001, I32},
});

constexpr auto kArchitectures = std::to_array<Architecture>({
    // name     lanes  waves  registers  shared KB
    {"gfx90a",  64,    32,     512,       64, kCdna2},  // MI210, MI250
    {"gfx942",  64,    32,     512,       64, kCdna3},  // MI300, MI325
    {"gfx1100", 32,    64,    1536,      128, kRdna3},  // RX 7900, W7900
});
// clang-format on

}  // namespace

const MatrixInstruction* Architecture::instructionFor(ir::Scalar element, bool allowsTf32) const {
  const auto found = std::ranges::find_if(matrixInstructions, [&](const MatrixInstruction& instruction) {
    return instruction.element == element && (allowsTf32 || !instruction.roundsToTf32);
  });
  return found == matrixInstructions.end() ? nullptr : &*found;
}

gpu::Chip Architecture::chip() const {
  constexpr int kSimds = 4;
  return {.lanes = lanes,
          .threadsPerBlock = 1024,
          .threadsPerMultiprocessor = lanes * wavesPerUnit,
          .sharedBytesPerBlock = 64 << 10,
          .sharedBytesPerMultiprocessor = sharedKilobytes << 10,
          .sharedBytesBesideLoads = sharedKilobytes << 10,
          .registersPerMultiprocessor = kSimds * lanes * registersPerLane,
          .registersPerThread = 256,
          // A WMMA takes eight registers of each operand, and the next tiles are spread over half as many lanes.
          .registersBesideSums = hasWmma() ? 132 : 40,
          .mostWarpsForSums = 512 / lanes,
          .warpsNeedRows = !hasWmma(),
          .hasProducers = false,
          .hasAsynchronousCopies = false,
          .hasMatrixLoads = false,
          .hasMatrixStores = false};
}

std::span<const Architecture> knownArchitectures() { return kArchitectures; }

const Architecture& architectureNamed(std::string_view name) {
  const auto* found = std::ranges::find(kArchitectures, name.substr(0, name.find(':')), &Architecture::name);
  if (found != kArchitectures.end()) return *found;
  fail(ErrorKind::Environment, "unsupported-gpu", "of AMD's GPUs Tilework knows {}, and this one is {}",
       join(kArchitectures, ", ", [](const Architecture& known) { return std::string(known.name); }), name);
}

}  // namespace tilework::amd
