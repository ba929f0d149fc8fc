#include "runtime/record.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace tilework::runtime {
namespace {

/// Lists a struct's fields once, for both directions. The bindings stop compiling when a field is added.
template <typename T, typename Visit>
void visitFields(T& value, Visit& visit) {
  using Plain = std::remove_const_t<T>;
  const auto all = [&](auto&... fields) { (visit(fields), ...); };
  if constexpr (std::is_same_v<Plain, nvidia::Program>) {
    auto& [entry, ptx, recipe, remarks, alternatives] = value;
    all(entry, ptx, recipe, remarks, alternatives);
  } else if constexpr (std::is_same_v<Plain, gpu::LaunchRecipe>) {
    auto& [threads, sharedBytes, persistent, tensorMaps, clusterSize, readsWholeVectors, steps, divisors] = value;
    all(threads, sharedBytes, persistent, tensorMaps, clusterSize, readsWholeVectors, steps, divisors);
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

template <typename T>
concept Sequence = requires(T items) {
  items.resize(0);
};

struct Writer {
  std::string bytes;

  template <typename T>
  void operator()(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      const auto wide = static_cast<int64_t>(value);
      bytes.append(reinterpret_cast<const char*>(&wide), sizeof wide);
    } else if constexpr (std::is_same_v<T, std::string>) {
      (*this)(value.size());
      bytes += value;
    } else if constexpr (Sequence<T>) {
      (*this)(value.size());
      for (const auto& item : value) (*this)(item);
    } else {
      visitFields(value, *this);
    }
  }
};

struct Reader {
  std::string_view rest;
  bool ranOut = false;

  std::string_view take(size_t count) {
    ranOut |= count > rest.size();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }

  int64_t number() {
    int64_t wide = 0;
    take(sizeof wide).copy(reinterpret_cast<char*>(&wide), sizeof wide);
    return wide;
  }

  template <typename T>
  void operator()(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      value = static_cast<T>(number());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = take(number());
    } else if constexpr (Sequence<T>) {
      for (int64_t count = number(); count > 0 && !ranOut; --count) (*this)(value.emplace_back());
    } else {
      visitFields(value, *this);
    }
  }
};

template <typename T>
std::string write(const T& value) {
  Writer writer;
  writer(value);
  return std::move(writer.bytes);
}

template <typename T>
bool read(std::string_view bytes, T& result) {
  Reader reader{bytes};
  T value;
  reader(value);
  if (reader.ranOut || !reader.rest.empty()) return false;
  result = std::move(value);
  return true;
}

}  // namespace

std::string encode(const nvidia::Program& program) { return write(program); }
std::string encode(const nvidia::Assembly& assembly) { return write(assembly); }
bool decode(std::string_view bytes, nvidia::Program& program) { return read(bytes, program); }
bool decode(std::string_view bytes, nvidia::Assembly& assembly) { return read(bytes, assembly); }

}  // namespace tilework::runtime
