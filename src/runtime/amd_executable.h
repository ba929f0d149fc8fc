// What compiled code for an AMD GPU is, whether the GPU is real or simulated.
#pragma once

#include <mutex>
#include <optional>

#include "amd/compile.h"
#include "runtime/backend.h"
#include "runtime/launch_plan.h"

namespace tilework::runtime {

class AmdExecutable : public Executable {
 public:
  AmdExecutable(const Backend& backend, CompileJob given);

  bool launch(const Launch& launch) const final;
  /// Its `cubin` is the code object, which is made, through the disk cache, when it is first asked for.
  nvidia::Assembly assembly() const final { return codeObject(); }

 protected:
  /// `messages` is the buffer of amd/messages.h, or 0.
  virtual void start(const Launch& launch, BlockLaunch& blocks, uint64_t messages) const = 0;
  const nvidia::Assembly& codeObject(bool* wasOnDisk = nullptr) const;

  const amd::Architecture& architecture;
  CompileJob job;
  const std::vector<ir::Scalar> types;
  const amd::Program program;

 private:
  void startAndPrint(const Launch& launch, BlockLaunch& blocks) const;

  const Backend& backend_;
  LaunchPlan plan_;
  mutable std::mutex mutex_;
  mutable std::optional<nvidia::Assembly> codeObject_;
};

}  // namespace tilework::runtime
