#include "runtime/record.h"

#include "support/serial.h"

namespace tilework::runtime {
namespace {

/// The bindings stop compiling when a field is added.
struct Fields {
  template <typename T, typename All>
  void operator()(T& value, All all) const {
    using Plain = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Plain, nvidia::Program>) {
      auto& [entry, ptx, recipe, remarks, alternatives] = value;
      all(entry, ptx, recipe, remarks, alternatives);
    } else if constexpr (std::is_same_v<Plain, gpu::LaunchRecipe>) {
      auto& [threads, shared, persistent, tensorMaps, clusterSize, readsWholeVectors, awaits, steps, divisors] = value;
      all(threads, shared, persistent, tensorMaps, clusterSize, readsWholeVectors, awaits, steps, divisors);
    } else if constexpr (std::is_same_v<Plain, gpu::TensorMapRecipe>) {
      auto& [pointer, elementBytes, swizzleBytes, dimensions] = value;
      all(pointer, elementBytes, swizzleBytes, dimensions);
    } else if constexpr (std::is_same_v<Plain, gpu::TensorMapRecipe::Dimension>) {
      auto& [extent, strideBytes, box] = value;
      all(extent, strideBytes, box);
    } else if constexpr (std::is_same_v<Plain, gpu::LaunchStep>) {
      auto& [code, type, operandType, attribute, inputs] = value;
      all(code, type, operandType, attribute, inputs[0], inputs[1], inputs[2]);
    } else if constexpr (std::is_same_v<Plain, gpu::LaunchFormula>) {
      auto& [terms] = value;
      all(terms);
    } else if constexpr (std::is_same_v<Plain, gpu::LaunchFormula::Term>) {
      auto& [coefficient, parameters] = value;
      all(coefficient, parameters);
    } else {
      static_assert(std::is_same_v<Plain, nvidia::Assembly>);
      // Recalling it takes no assembler's time. Entries outlive builds, so a change here needs a new cache format.
      [[maybe_unused]] auto& [cubin, assembler, log, registers, spillBytes, warnings, seconds] = value;
      all(cubin, assembler, log, registers, spillBytes, warnings);
    }
  }
};

}  // namespace

std::string encode(const nvidia::Program& program) { return serial::write<Fields>(program); }
std::string encode(const nvidia::Assembly& assembly) { return serial::write<Fields>(assembly); }
bool decode(std::string_view bytes, nvidia::Program& program) { return serial::read<Fields>(bytes, program); }
bool decode(std::string_view bytes, nvidia::Assembly& assembly) { return serial::read<Fields>(bytes, assembly); }

}  // namespace tilework::runtime
