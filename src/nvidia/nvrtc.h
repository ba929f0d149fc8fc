// CUDA C++ to PTX, through NVIDIA's run-time compiler, which needs no GPU.
#pragma once

#include <string>

#include "nvidia/assembler.h"

namespace tilework::nvidia {

/// Looks beside the places of the assembler, unless `setting` names the library. Throws "no-nvrtc".
FileInfo findNvrtc(const AssemblerPlaces& places, const std::string& setting);

/// Throws "cuda-source" with the compiler's log. Safe to call from several threads.
std::string compileCuda(const std::string& library, const std::string& source, int capability);

}  // namespace tilework::nvidia
