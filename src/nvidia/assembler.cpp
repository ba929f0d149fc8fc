#include "nvidia/assembler.h"

#include <unistd.h>

#include <cctype>
#include <cstdlib>

#include "support/error.h"
#include "support/process.h"
#include "support/stopwatch.h"

namespace tilework::nvidia {
namespace {

constexpr std::string_view kUseDriver = "driver";
constexpr std::string_view kOneBlock = "--minnctapersm=1";
constexpr int kFewestRegisters = 32;

std::vector<std::string> candidates(const AssemblerPlaces& places) {
  if (places.setting == kUseDriver) return {};
  if (!places.setting.empty()) return {places.setting};
  std::vector<std::string> paths;
  const auto add = [&](const std::vector<std::string>& folders, std::string_view rest) {
    for (const std::string& folder : folders) paths.push_back(strf("{}/{}", folder, rest));
  };
  add(places.packageFolders, "nvidia/cu13/bin/ptxas");
  add(places.packageFolders, "nvidia/cuda_nvcc/bin/ptxas");
  add(places.toolFolders, "ptxas");
  add(places.packageFolders, "triton/backends/nvidia/bin/ptxas");
  add(places.packageFolders, "torch/bin/ptxas");
  return paths;
}

/// The number in "128 registers", given " registers"; 0 if there is none.
int numberBefore(const std::string& line, std::string_view unit) {
  size_t start = line.find(unit);
  if (start == std::string::npos) return 0;
  while (start > 0 && std::isdigit(static_cast<unsigned char>(line[start - 1]))) --start;
  return std::atoi(line.c_str() + start);
}

/// Recent assemblers sign their output, which saves starting one to ask.
std::string_view versionIn(std::string_view cubin) {
  const size_t start = cubin.find("Cuda compilation tools, release");
  if (start == std::string_view::npos) return {};
  return cubin.substr(start, cubin.find('\0', start) - start);
}

}  // namespace

void readLog(Assembly& assembly) {
  const std::string& log = assembly.log;
  for (size_t start = 0; start < log.size();) {
    const std::string line = log.substr(start, log.find('\n', start) - start);
    start += line.size() + 1;
    if (line.find("Used ") != std::string::npos) assembly.registers = numberBefore(line, " registers");
    assembly.spillBytes += numberBefore(line, " bytes spill stores");
    if (line.find("(C75") != std::string::npos || line.starts_with("ptxas warning")) assembly.warnings.push_back(line);
  }
}

std::optional<FileInfo> findAssembler(const AssemblerPlaces& places) {
  for (const std::string& path : candidates(places)) {
    std::optional<FileInfo> file = fileInfo(path);
    if (file && access(path.c_str(), X_OK) == 0) return file;
  }
  if (!places.setting.empty() && places.setting != kUseDriver) reportMissingAssembler(places);
  return std::nullopt;
}

void reportMissingAssembler(const AssemblerPlaces& places) {
  fail(ErrorKind::Environment, "no-assembler",
       "NVIDIA's assembler ptxas was not found; install tilework[cuda] or set TILEWORK_PTXAS to its path. Tried:\n  {}",
       join(candidates(places), "\n  "));
}

Assembly assemble(const std::string& ptxas, std::string_view ptx, std::string_view architecture, bool fuseMultiplyAdd,
                  const std::string& moreOptions) {
  const Stopwatch watch;
  const TemporaryFolder folder;
  const std::string input = folder.path() + "/kernel.ptx";
  const std::string output = folder.path() + "/kernel.cubin";
  writeFile(input, ptx);
  std::vector<std::string> command{
      ptxas, "-lineinfo", "-v",  strf("--gpu-name={}", architecture), strf("--fmad={}", fuseMultiplyAdd),
      input, "-o",        output};
  for (size_t end = 0, start = 0; (start = moreOptions.find_first_not_of(' ', end)) != std::string::npos;) {
    end = moreOptions.find(' ', start);
    command.push_back(moreOptions.substr(start, end - start));
  }
  ProgramResult result = runProgram(command);
  std::optional<std::string> cubin = readFile(output);
  if (!result.succeeded || !cubin) {
    fail(ErrorKind::Environment, "assembler-failed", "{} failed; TILEWORK_DUMP_DIR keeps the PTX\n{}", ptxas,
         result.output);
  }
  Assembly assembly{.cubin = std::move(*cubin), .assembler = ptxas, .log = std::move(result.output)};
  if (const auto version = versionIn(assembly.cubin); !version.empty()) append(assembly.assembler, " ({})", version);
  readLog(assembly);
  // Where even all registers would not do, ptxas may settle for the fewest, unless it is told that one block is enough.
  const bool isLimited = ptx.find(".maxnreg") != std::string::npos || moreOptions.find(kOneBlock) != std::string::npos;
  if (assembly.registers <= kFewestRegisters && assembly.spillBytes > 4 * kFewestRegisters && !isLimited)
    assembly = assemble(ptxas, ptx, architecture, fuseMultiplyAdd, strf("{} {}", moreOptions, kOneBlock));
  assembly.seconds = watch.seconds();
  return assembly;
}

}  // namespace tilework::nvidia
