// Compiled code for the host's processor.
#pragma once

#include "cpu/kernel.h"
#include "runtime/backend.h"

namespace tilework::runtime {

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(cpu::Program program) : kernel_(std::move(program)) {}

  bool launch(const Launch& launch) const override {
    InlineVector<uint64_t, kUsualArguments> bits;
    for (const Argument& argument : launch.arguments) bits.push_back(argument.bits);
    kernel_.launch(launch.grid, bits.begin(), launch.poll);
    return true;
  }

 private:
  cpu::Kernel kernel_;
};

}  // namespace tilework::runtime
