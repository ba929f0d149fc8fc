// A kernel's translations, one for each signature, set of options and back end.
#pragma once

#include <mutex>

#include "api/arguments.h"
#include "runtime/kernel.h"

namespace tilework::api {

/// A launch that is ready to start.
struct Prepared {
  const std::shared_ptr<runtime::Kernel>* kernel = nullptr;
  runtime::Launch launch;
  bool isWarmup = false;  ///< Its arrays need not be where it would run.
  std::string config;     ///< Set in a warm-up.
};

/// Safe to use from several threads. Finding one that exists takes no lock.
class Instances {
 public:
  /// The call has all of its arguments.
  void prepare(const Call& call, const tw_launch& request, Prepared& prepared);

 private:
  struct Instance {
    std::shared_ptr<runtime::Kernel> kernel;
    std::unique_ptr<std::atomic<bool>> isChecked = std::make_unique<std::atomic<bool>>(false);
    frontend::Signature signature;  ///< Keeps the objects whose addresses are in the key.
  };

  const Instance& instantiate(const Key& key, const Call& call, const runtime::Backend& backend);

  std::mutex adding_;
  Table<Instance> table_;
};

/// Throws "bad-option".
gpu::Options optionsOf(const Call& call);
bool asksForDebug(const Call& call);

}  // namespace tilework::api
