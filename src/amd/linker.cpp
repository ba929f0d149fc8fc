#include "amd/linker.h"

#include <unistd.h>

#include "support/error.h"
#include "support/files.h"
#include "support/process.h"

namespace tilework::amd {
namespace {

std::vector<std::string> candidates(const LinkerPlaces& places) {
  if (!places.setting.empty()) return {places.setting};
  std::vector<std::string> paths;
  paths.reserve(places.packageFolders.size() + places.toolFolders.size());
  for (const std::string& folder : places.packageFolders)
    paths.push_back(folder + "/_rocm_sdk_core/lib/llvm/bin/ld.lld");
  for (const std::string& folder : places.toolFolders) paths.push_back(folder + "/ld.lld");
  return paths;
}

/// The metadata is MessagePack, in which a key's number follows it: in one byte, or in 1, 2 or 4 after a tag.
int numberAfter(std::string_view codeObject, std::string_view key) {
  constexpr unsigned char kFirstTag = 0xCC;
  const size_t found = codeObject.find(key);
  if (found == std::string_view::npos || found + key.size() == codeObject.size()) return 0;
  const std::string_view rest = codeObject.substr(found + key.size());
  const auto tag = static_cast<unsigned char>(rest[0]);
  if (tag < kFirstTag) return tag;
  uint32_t number = 0;
  for (const unsigned char byte : rest.substr(1, size_t{1} << (tag & 3))) number = number << 8 | byte;
  return static_cast<int>(number);
}

}  // namespace

std::string findLinker(const LinkerPlaces& places) {
  for (const std::string& path : candidates(places)) {
    if (fileInfo(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  fail(ErrorKind::Environment, "no-linker",
       "LLVM's linker ld.lld was not found; install ROCm or your system's lld, or set TILEWORK_LLD to its path. "
       "Tried:\n  {}",
       join(candidates(places), "\n  "));
}

std::string link(const std::string& linker, std::string_view object) {
  const TemporaryFolder folder;
  const std::string input = folder.path() + "/kernel.o";
  const std::string output = folder.path() + "/kernel.hsaco";
  writeFile(input, object);
  const ProgramResult result = runProgram({linker, "-shared", "--no-undefined", "--threads=1", input, "-o", output});
  std::optional<std::string> linked = readFile(output);
  if (!result.succeeded || !linked) {
    fail(ErrorKind::Environment, "assembler-failed", "{} failed; TILEWORK_DUMP_DIR keeps the LLVM text\n{}", linker,
         result.output);
  }
  return std::move(*linked);
}

Resources resourcesOf(std::string_view codeObject) {
  return {numberAfter(codeObject, ".vgpr_count"), numberAfter(codeObject, ".private_segment_fixed_size")};
}

}  // namespace tilework::amd
