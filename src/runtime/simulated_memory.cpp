#include "runtime/simulated_memory.h"

namespace tilework::runtime {

std::optional<std::vector<sim::MemoryRange>> simulatedMemory(const Launch& launch,
                                                             const std::vector<ir::Parameter>& parameters,
                                                             const gpu::LaunchRecipe& recipe) {
  if (!launch.isBounded) return std::nullopt;
  std::vector<sim::MemoryRange> memory;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const Argument& argument = launch.arguments[i];
    if (argument.begin == argument.end) continue;
    memory.push_back({parameters[i].name, reinterpret_cast<const void*>(argument.begin), argument.end - argument.begin,
                      argument.writable});
    if (!recipe.readsWholeVectors) continue;
    for (const uint64_t edge : {argument.begin, argument.end - 1}) {
      memory.push_back({parameters[i].name, reinterpret_cast<const void*>(edge / 16 * 16), 16, false});
    }
  }
  return memory;
}

}  // namespace tilework::runtime
