// One launch, as every target receives it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "ir/type.h"
#include "support/inline_vector.h"

namespace tilework::runtime {

struct Inspection;

/// How much is known of the memory behind a pointer.
enum class Extent : uint8_t {
  Unknown,  ///< A bare address.
  View,     ///< The elements that were handed over, which may be part of something larger.
  Storage,  ///< The whole allocation, so that pointers into other storages cannot reach it.
  Apart,    ///< A bare address, with the caller's word that no other argument reaches the same memory.
};

/// The value of one of the IR function's parameters. All but `bits` is for pointers.
struct Argument {
  uint64_t bits = 0;   ///< Zero-extended.
  uint64_t begin = 0;  ///< The memory that the kernel may reach.
  uint64_t end = 0;
  Extent extent = Extent::Unknown;
  uint8_t elementBytes = 1;
  bool writable = true;
  ir::Scalar element = ir::Scalar::I8;

  bool hasBounds() const { return extent == Extent::View || extent == Extent::Storage; }
  bool overlaps(const Argument& other) const { return begin < other.end && other.begin < end; }
};

/// Launches with more arguments than this allocate.
inline constexpr size_t kUsualArguments = 48;

using Grid = std::array<int, 3>;

struct Launch {
  Launch() {}  // Not defaulted, which would let `{}` clear the arguments' space.

  Grid grid{1, 1, 1};  ///< No extent is negative.
  InlineVector<Argument, kUsualArguments> arguments;
  void* stream = nullptr;  ///< For a real GPU.
  /// Called now and then during a launch on the host, on the calling thread. It may throw to stop the launch.
  void (*poll)() = nullptr;
  /// Whether the arguments' extents cover all that the kernel may touch. Set by Kernel::launch.
  bool isBounded = false;
  std::shared_ptr<const Inspection> inspection;  ///< Only for the back ends of runtime/inspection.h.

  bool isEmpty() const { return grid[0] == 0 || grid[1] == 0 || grid[2] == 0; }
};

}  // namespace tilework::runtime
