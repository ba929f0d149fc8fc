// Plain structs as bytes, for the same kind of machine. `Fields()(value, all)` passes a struct's fields to `all`, which
// lists them once for both directions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace tilework::serial {

template <typename T>
concept Sequence = requires(T items) {
  items.resize(0);
};

template <typename Fields>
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
      Fields()(value, [&](auto&... fields) { ((*this)(fields), ...); });
    }
  }
};

template <typename Fields>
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
      Fields()(value, [&](auto&... fields) { ((*this)(fields), ...); });
    }
  }
};

template <typename Fields, typename T>
std::string write(const T& value) {
  Writer<Fields> writer;
  writer(value);
  return std::move(writer.bytes);
}

/// False, leaving the result as it was, if the bytes are too few or too many.
template <typename Fields, typename T>
bool read(std::string_view bytes, T& result) {
  Reader<Fields> reader{bytes};
  T value;
  reader(value);
  if (reader.ranOut || !reader.rest.empty()) return false;
  result = std::move(value);
  return true;
}

}  // namespace tilework::serial
