// Compiles for a CPU, through the disk cache and with dumps.
#pragma once

#include "cpu/compile.h"
#include "runtime/backend.h"

namespace tilework::runtime {

cpu::Program compileForCpu(const CompileJob& job, const cpu::Isa& isa, Report& report);

}  // namespace tilework::runtime
