// Loading, tuning and launching kernels. Modules and kernels are shared handles, and safe to use from several threads.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tilework/argument.hpp"
#include "tilework/definition.hpp"

namespace tilework::inline v1 {

/// `x / y` rounded up.
constexpr std::int64_t cdiv(std::int64_t x, std::int64_t y) { return (x + y - 1) / y; }

constexpr int next_power_of_2(std::int64_t n) {
  int power = 1;
  while (power < n && power < 1 << 30) power *= 2;
  return power;
}

inline int cuda_device_count() { return tw_cuda_device_count(); }

struct Grid {
  template <typename X, typename Y = int, typename Z = int>
  requires std::is_integral_v<X> && std::is_integral_v<Y> && std::is_integral_v<Z>
  constexpr Grid(X x, Y y = 1, Z z = 1)
      : extents{static_cast<std::int64_t>(x), static_cast<std::int64_t>(y), static_cast<std::int64_t>(z)} {}

  std::int64_t extents[3];
};

/// What a grid function gets: the integer arguments by name, with those of the config that is being run.
class Meta {
 public:
  explicit Meta(const tw_call* call) : call_(call) {}

  std::int64_t operator[](const char* name) const {
    std::int64_t value = 0;
    detail::check(tw_call_integer(call_, name, &value));
    return value;
  }

 private:
  const tw_call* call_;
};

/// Constants and launch options by name.
using Config = std::vector<Argument>;

/// A kernel with its grid. It must not outlive the kernel.
template <typename GridSource>
class [[nodiscard]] Launcher {
 public:
  Launcher(const tw_kernel* kernel, GridSource grid, const char* target, void* stream)
      : kernel_(kernel), grid_(std::move(grid)), target_(target), stream_(stream) {}

  /// Compiles and tunes if need be. On the host it returns when the kernel has finished; on a GPU, when it is queued.
  template <typename... Arguments>
  void operator()(Arguments&&... arguments) const {
    const Argument all[] = {converted(arguments)..., {}};
    const tw_launch launch = describe();
    detail::check(tw_kernel_launch(kernel_, &launch, detail::raw(all), sizeof...(arguments)));
  }

  /// Does all that a launch would but run the kernel.
  template <typename... Arguments>
  void warmup(Arguments&&... arguments) const {
    listing(nullptr, arguments...);
  }

  /// The same, and gives the text of "config", "remarks", "tile", "llvm" or "ptx".
  template <typename... Arguments>
  std::string listing(const char* stage, Arguments&&... arguments) const {
    const Argument all[] = {converted(arguments)..., {}};
    const tw_launch launch = describe();
    char* text = nullptr;
    detail::check(tw_kernel_compile(kernel_, &launch, detail::raw(all), sizeof...(arguments), stage, &text));
    const std::unique_ptr<char, void (*)(char*)> owner(text, tw_text_free);
    return text != nullptr ? text : "";
  }

 private:
  template <typename T>
  static Argument converted(T& value) {
    static_assert(
        std::is_convertible_v<T&, Argument>,
        "a kernel takes numbers, typed pointers, spans, DLPack tensors, descriptors, tuples, dtypes and text");
    return value;
  }

  tw_launch describe() const {
    if constexpr (std::is_same_v<GridSource, Grid>) {
      return {{grid_.extents[0], grid_.extents[1], grid_.extents[2]}, nullptr, nullptr, target_, stream_};
    } else {
      const auto compute = [](void* user, const tw_call* call, std::int64_t* extents) {
        return detail::caught([&] {
          const Grid grid = (*static_cast<const GridSource*>(user))(Meta(call));
          std::memcpy(extents, grid.extents, sizeof grid.extents);
        });
      };
      return {{1, 1, 1}, compute, const_cast<GridSource*>(&grid_), target_, stream_};
    }
  }

  const tw_kernel* kernel_;
  GridSource grid_;
  const char* target_;
  void* stream_;
};

class Kernel {
 public:
  /// Takes the kernel over.
  explicit Kernel(tw_kernel* kernel) : kernel_(kernel, tw_kernel_free) {}

  /// A kernel written in C++: a function or a lambda whose parameters are tiles and descriptors, which get run-time
  /// values, or numbers, enums and strings, which are constants. They need `names` only to be given by name.
  template <typename Body>
  Kernel(const char* name, Body body, std::initializer_list<const char*> names = {}, Place at = Place())
      : Kernel(detail::define(name, std::move(body), names, at)) {}

  /// The same kernel on "cuda:0", "cpu", "interpreter" or the simulated "sm_90a".
  [[nodiscard]] Kernel on(std::string target, void* stream = nullptr) const {
    Kernel placed = *this;
    placed.target_ = std::move(target);
    placed.stream_ = stream;
    return placed;
  }

  /// The same kernel, tuned over these configs, in place of any it has, whenever the parameters in `key` change.
  [[nodiscard]] Kernel autotune(const std::vector<Config>& configs, const std::vector<const char*>& key) const {
    std::vector<tw_config> raw;
    raw.reserve(configs.size());
    for (const Config& config : configs) raw.push_back({detail::raw(config.data()), config.size()});
    tw_kernel* tuned = nullptr;
    detail::check(tw_kernel_autotune(get(), raw.data(), raw.size(), key.data(), key.size(), &tuned));
    return Kernel(tuned).on(target_, stream_);
  }

  Launcher<Grid> operator[](Grid grid) const { return {get(), grid, target(), stream_}; }
  /// For a grid that depends on the config: a function from a Meta to a Grid.
  template <typename Function>
  requires std::is_invocable_r_v<Grid, const Function&, const Meta&> Launcher<Function>
  operator[](Function grid) const { return {get(), std::move(grid), target(), stream_}; }

  const tw_kernel* get() const { return kernel_.get(); }

 private:
  const char* target() const { return target_.empty() ? nullptr : target_.c_str(); }

  std::shared_ptr<tw_kernel> kernel_;
  std::string target_;
  void* stream_ = nullptr;
};

/// A file of Triton source.
class Module {
 public:
  static Module load(const std::string& path) {
    tw_module* module = nullptr;
    detail::check(tw_module_load(path.c_str(), &module));
    return Module(module);
  }

  /// `path` appears in errors, and says where to look for the files that the source imports.
  static Module parse(const std::string& source, const char* path = nullptr) {
    tw_module* module = nullptr;
    detail::check(tw_module_parse(source.c_str(), path, &module));
    return Module(module);
  }

  /// Looks the name up, so a program that launches often should keep the result.
  Kernel operator[](const std::string& name) const {
    tw_kernel* kernel = nullptr;
    detail::check(tw_module_kernel(module_.get(), name.c_str(), &kernel));
    return Kernel(kernel);
  }

  std::vector<std::string> kernel_names() const {
    std::vector<std::string> names;
    while (const char* name = tw_module_kernel_name(module_.get(), names.size())) names.emplace_back(name);
    return names;
  }

 private:
  explicit Module(tw_module* module) : module_(module, tw_module_free) {}

  std::shared_ptr<tw_module> module_;
};

}  // namespace tilework::inline v1
