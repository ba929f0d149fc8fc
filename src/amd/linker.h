// From LLVM's object to a code object that HIP can load, and what that says of itself.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilework::amd {

struct LinkerPlaces {
  std::string setting;                      ///< If not empty, the only place.
  std::vector<std::string> packageFolders;  ///< Those that hold installed Python packages.
  std::vector<std::string> toolFolders;     ///< ROCm's, and the search path.
};

/// The path of an ld.lld. Throws "no-linker", with the places tried.
std::string findLinker(const LinkerPlaces& places);

/// Throws "assembler-failed". Safe to call from several threads.
std::string link(const std::string& linker, std::string_view object);

struct Resources {
  int registers = 0;     ///< Vector registers of each lane, with the accumulating ones.
  int scratchBytes = 0;  ///< Of each lane. Only spills use any.
};

Resources resourcesOf(std::string_view codeObject);

}  // namespace tilework::amd
