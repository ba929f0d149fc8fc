// Picks among a package's variants and starts one. It compiles nothing, and is all that a deployed kernel needs.
#pragma once

#include <functional>
#include <mutex>

#include "aot/package.h"
#include "runtime/backend.h"
#include "support/append_only_list.h"

namespace tilework::aot {

inline constexpr int kHost = -1;

/// One of the IR function's arguments, as generated C passes it.
struct PassedArgument {
  uint64_t bits;
  int64_t count;  ///< Of a pointer's elements, or kUnknownCount.
};

inline constexpr int64_t kUnknownCount = INT64_MIN;

/// Throws if the arguments break a promise. `function` is the package's.
void describeArguments(const ir::Function& function, const std::vector<Package::Promise>& promises,
                       const PassedArgument* arguments, runtime::Launch& launch);

/// Safe to use from several threads. A variant is loaded when it is first picked.
class Launcher {
 public:
  explicit Launcher(Package package);

  /// `device` is kHost or a GPU's number. Gives the variant that ran, unless the grid is empty.
  const Package::Variant* launch(int device, void* stream, const int64_t* grid, const PassedArgument* arguments);

 private:
  struct Device {
    int ordinal = kHost;
    std::string target;
    std::function<std::unique_ptr<runtime::Executable>(const Package::Variant&)> load;
  };
  struct Loaded {
    const Device* device;
    const Package::Variant* variant;
    std::unique_ptr<runtime::Executable> executable;
  };

  const Device& deviceAt(int ordinal);
  Device describeHost() const;
  Device describeGpu(int ordinal) const;
  bool holds(std::string_view target) const;
  [[noreturn]] void lacks(const std::string& target) const;
  const runtime::Executable& loaded(const Device& device, const Package::Variant& variant);

  const Package package_;
  const ir::Function function_;
  const runtime::FactFinder finder_;
  std::mutex loading_;
  AppendOnlyList<Device> devices_;
  AppendOnlyList<Loaded> loaded_;
};

}  // namespace tilework::aot
