// What the runtime needs from a place that runs kernels.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gpu/options.h"
#include "ir/function.h"
#include "nvidia/assembler.h"
#include "runtime/launch.h"
#include "runtime/settings.h"

namespace tilework::runtime {

struct CompileJob {
  ir::Function function;  ///< From opt::specialize.
  gpu::Options options;
  Settings settings;
  /// The function with its locations, the options and our build: all of a disk cache's key but the target's part.
  std::string identity;
  std::string dumpFolder;  ///< This variant's own; empty unless dumps were asked for.

  void dump(std::string_view fileName, std::string_view content) const;
};

/// What a user may want to know of a compilation.
struct Report {
  std::vector<std::pair<std::string, std::string>> listings;  ///< Generated text by its kind, such as "ptx".
  std::vector<std::string> remarks;
  std::vector<std::string> alternatives;  ///< As in nvidia::Program.
  int threads = 0;
  int sharedBytes = 0;
  int spillBytes = 0;  ///< Of each thread, if the assembler has run.
  int registers = 0;
  double passSeconds = 0;
  bool fromDiskCache = false;
  bool readsPastEnds = false;  ///< Up to the next multiple of 16 bytes.
};

/// Safe to use from several threads.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Does now what the calling thread's first launch would otherwise do.
  virtual void load() const {}
  /// The grid is not empty. Returns false, having run nothing, if a tensor map cannot describe these arguments.
  [[nodiscard]] virtual bool launch(const Launch& launch) const = 0;
  /// Machine code for an NVIDIA GPU. A simulated one assembles only when asked.
  virtual nvidia::Assembly assembly() const { return {}; }

  Report report;
};

/// Times launches and copies memory, in the order of one stream. This one does so on the host.
class Workbench {
 public:
  virtual ~Workbench() = default;

  /// Memory that kernels can use, and that lasts as long as the workbench. 0 if there is none left.
  virtual uint64_t allocate(size_t bytes) { return allocateOnHost(bytes); }
  uint64_t allocateOnHost(size_t bytes);
  /// Either side may be on the host, where the bytes have arrived when this returns.
  virtual void copy(uint64_t to, uint64_t from, size_t bytes);
  virtual double secondsOf(const std::function<void()>& launch);

 private:
  std::vector<std::unique_ptr<char[]>> buffers_;
};

/// Lives as long as the process, and is safe to use from several threads.
class Backend {
 public:
  explicit Backend(std::string name) : name_(std::move(name)) {}
  virtual ~Backend() = default;

  /// Such as "interpreter", "sm_90a" or "cuda:0".
  const std::string& name() const { return name_; }
  /// Equal for devices on which the same config is fastest. It is part of stored keys, so its form must not change.
  virtual std::string model() const { return name_; }

  /// Whose instructions a GPU's code uses, such as "sm_90a". Empty for other targets.
  virtual std::string architecture() const { return {}; }

  virtual std::unique_ptr<Executable> compile(CompileJob job) const = 0;
  /// Null if nothing can be timed on the stream now, because it is being captured into a graph.
  virtual std::unique_ptr<Workbench> workbench(void* /*stream*/) const { return std::make_unique<Workbench>(); }
  virtual bool reachesHostAddress(uint64_t /*address*/) const { return true; }
  /// Whether the allocation around an address is known to end between two multiples of 16 bytes.
  virtual bool endsInsideVector(uint64_t /*address*/) const { return false; }

  int residentWarps = 0;  ///< How many a GPU holds at once; 0 for other targets.

 private:
  std::string name_;
};

}  // namespace tilework::runtime
