// What each of AMD's GPUs has, as far as our code uses it.
#pragma once

#include <span>
#include <string_view>

#include "gpu/chip.h"
#include "gpu/layout.h"

namespace tilework::amd {

/// An MFMA or a WMMA, which adds a[16, depth] times b[depth, 16] to a 16x16 accumulator. The low four bits of a lane's
/// number pick its row of a, and its column of b and of the accumulator.
struct MatrixInstruction {
  ir::Scalar element;
  std::string_view intrinsic;
  int depth = 0;
  int termsPerLane = 0;       ///< Neighbours along the depth. The other lane bits pick the run, or else make copies.
  gpu::Bits rowsInLanes = 0;  ///< The bits of the accumulator's row that those lane bits give. Registers give the rest.
  ir::Scalar carrier;         ///< What the intrinsic's operands consist of.
  bool roundsToTf32 = false;
};

struct Architecture {
  std::string_view name;
  int lanes = 0;
  int wavesPerUnit = 0;      ///< A unit is a compute unit, or on RDNA the pair of them that a block runs on.
  int registersPerLane = 0;  ///< Of each of a unit's four SIMDs.
  int sharedKilobytes = 0;   ///< Of a unit.
  std::span<const MatrixInstruction> matrixInstructions;

  bool hasWmma() const { return lanes == 32; }
  /// The fastest that may serve, or null.
  const MatrixInstruction* instructionFor(ir::Scalar element, bool allowsTf32) const;
  gpu::Chip chip() const;
};

std::span<const Architecture> knownArchitectures();

inline bool isAmd(std::string_view architecture) { return architecture.starts_with("gfx"); }

/// Takes a name such as "gfx942", with any features after a colon. Throws "unsupported-gpu".
const Architecture& architectureNamed(std::string_view name);

}  // namespace tilework::amd
