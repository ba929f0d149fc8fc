// Compiles for an NVIDIA GPU, real or simulated, through the disk cache and with dumps.
#pragma once

#include <optional>
#include <string>

#include "nvidia/assembler.h"
#include "nvidia/compile.h"
#include "runtime/backend.h"

namespace tilework::runtime {

/// Consumes `job.function`.
nvidia::Program compileProgram(CompileJob& job, const std::string& architecture, Report& report);

/// Nothing if there is no ptxas. Its results are cached by the PTX, so they outlive changes that do not reach it.
std::optional<nvidia::Assembly> assembleProgram(const CompileJob& job, const std::string& ptx,
                                                const std::string& architecture);

}  // namespace tilework::runtime
