// PTX to machine code, through NVIDIA's ptxas.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace tilework::nvidia {

struct Assembly {
  std::string cubin;      ///< Empty if the driver assembled, since it keeps its result to itself.
  std::string assembler;  ///< Which one ran, with its version if the result tells.
  std::string log;
  int registers = 0;   ///< For each thread.
  int spillBytes = 0;  ///< Stored by each thread.
  /// The log's warnings, and its C75xx lines, which say that the tensor cores were held back.
  std::vector<std::string> warnings;
  double seconds = 0;
};

/// Fills in the fields that come from `assembly.log`.
void readLog(Assembly& assembly);

/// Where ptxas may be, in order of preference.
struct AssemblerPlaces {
  std::string setting;                      ///< If not empty, the only place. "driver" means none.
  std::vector<std::string> packageFolders;  ///< Those that hold installed Python packages.
  std::vector<std::string> toolFolders;     ///< The toolkit's `bin` and the search path.
};

/// Nothing if there is none, unless the setting named one, which is the error "no-assembler".
std::optional<FileInfo> findAssembler(const AssemblerPlaces& places);
[[noreturn]] void reportMissingAssembler(const AssemblerPlaces& places);

/// `moreOptions` are separated by spaces. Throws "assembler-failed". Safe to call from several threads.
Assembly assemble(const std::string& ptxas, std::string_view ptx, std::string_view architecture, bool fuseMultiplyAdd,
                  const std::string& moreOptions = {});

}  // namespace tilework::nvidia
