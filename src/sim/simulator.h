// Executes PTX on the CPU, on a small Hopper-like chip, and reports what hardware would get wrong silently.
// docs/simulator.md says what is modelled and lists the faults.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/tensor_map.h"

namespace tilework::sim {

/// Few, so that persistent loops make several trips on small inputs.
inline constexpr int kMultiprocessors = 3;
inline constexpr int kMaxBlocksPerCluster = 8;
inline constexpr int kMaxThreadsPerBlock = 1024;
inline constexpr int kMaxSharedBytesPerBlock = 227 * 1024;

/// How many blocks one multiprocessor holds at once; 0 if the block does not fit.
int residentBlocksPerMultiprocessor(int threads, int sharedBytes);

/// Refuses, with the code "invalid-tensor-map", what cuTensorMapEncodeTiled refuses.
EncodedTensorMap encodeTensorMap(const TensorMapFields& fields);

/// Host memory that a kernel may use as global memory. Ranges may overlap.
struct MemoryRange {
  std::string name;  ///< For messages.
  const void* begin = nullptr;
  size_t bytes = 0;
  bool writable = true;
};

struct Launch {
  std::array<uint32_t, 3> grid{1, 1, 1};
  int threads = 32;
  int dynamicSharedBytes = 0;
  void* const* parameters = nullptr;  ///< As cuLaunchKernel takes them: the address of each parameter's value.
  std::optional<std::vector<MemoryRange>> memory;  ///< Without it, global addresses are not checked.
  bool isCooperative = false;                      ///< All blocks are resident, however many there are.
  void (*poll)() = nullptr;                        ///< Called now and then. It may throw to stop the launch.
};

/// A mistake of the kernel's.
class Fault : public Error {
 public:
  struct Site {
    std::string role;
    SourceSpan span;
    std::array<int, 3> block{};
  };
  using Error::Error;

  /// Where it showed, and then the earlier access, or where the other warps are stuck.
  std::vector<Site> sites;
};

struct Program;

/// Parsed and decoded PTX. Immutable, so several threads may launch from it at once.
class Module {
 public:
  /// Text that is malformed, or that uses an instruction which is not modelled, is an Error.
  explicit Module(std::string_view ptx);

  /// The size in bytes of each of the kernel's parameters.
  std::vector<size_t> parameterSizes(std::string_view entry) const;
  /// Runs the kernel to its end on the calling thread. The code of a Fault starts with "sim-".
  void launch(std::string_view entry, const Launch& launch) const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace tilework::sim
