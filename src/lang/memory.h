// Loads, stores and atomics through tiles of pointers. Values are converted to the type pointed to.
#pragma once

#include <cstdint>
#include <optional>

#include "lang/tile.h"

namespace tilework::lang {

/// Where an access goes. A tile of pointers broadcasts with the mask and the values; a scalar pointer does not.
struct Place {
  Tile pointer;
  std::optional<Tile> mask;
};

struct AccessOptions {
  ir::Eviction eviction = ir::Eviction::Normal;
  bool isVolatile = false;
};

/// Gives `fill`, or zero, where the mask is false.
Tile load(ir::Builder& b, const Place& place, const std::optional<Tile>& fill = {}, const AccessOptions& options = {});
void store(ir::Builder& b, const Place& place, const Tile& value, const AccessOptions& options = {});

enum class AtomicOp : uint8_t { Add, And, Or, Xor, Min, Max, Exchange };

struct Ordering {
  ir::MemoryOrder order = ir::MemoryOrder::AcquireRelease;
  ir::MemoryScope scope = ir::MemoryScope::Device;
};

/// Both give the old value.
Tile atomic(ir::Builder& b, AtomicOp op, const Place& place, const Tile& value, const Ordering& ordering = {});
Tile compareAndSwap(ir::Builder& b, const Place& place, const Tile& expected, const Tile& desired,
                    const Ordering& ordering = {});

}  // namespace tilework::lang
