#include "link.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <sstream>

#include "runtime/settings.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"

namespace tilework::tool {
namespace {

std::string launcherObject() {
  std::array<char, PATH_MAX> self{};
  const ssize_t size = readlink("/proc/self/exe", self.data(), self.size() - 1);
  const std::string program(self.data(), std::max<ssize_t>(size, 0));
  std::string path = program.substr(0, program.rfind('/') + 1) + TILEWORK_LAUNCHER_FROM_PROGRAM;
  if (!fileInfo(path))
    fail(ErrorKind::Environment, "cannot-read", "{} is missing from this installation of Tilework", path);
  return path;
}

/// As in make, $CXX may hold several words.
void runCompiler(std::initializer_list<std::string> arguments) {
  std::vector<std::string> command{"/usr/bin/env", "--"};
  std::istringstream words(runtime::environmentVariable("CXX"));
  for (std::string word; words >> word;) command.push_back(word);
  if (command.size() == 2) command.emplace_back("c++");
  command.insert(command.end(), arguments);
  const ProgramResult result = runProgram(command);
  if (!result.succeeded)
    fail(ErrorKind::Environment, "link-failed", "{} could not link the kernels; set CXX to a C++ compiler that can\n{}",
         command[2], result.output);
}

}  // namespace

std::string link(const std::string& source, bool isShared, const std::string& libraryName) {
  const TemporaryFolder folder;
  const std::string text = folder.path() + "/kernels.c";
  const std::string object = folder.path() + "/kernels.o";
  const std::string output = folder.path() + "/output";
  writeFile(text, source);
  runCompiler({"-x", "c", "-std=c11", "-O1", "-fPIC", "-fwrapv", "-w", "-c", text, "-o", object});
  if (isShared) {
    // With its own C++ library inside, it needs only libc and libm.
    runCompiler({"-shared", object, launcherObject(), "-o", output, "-pthread", "-ldl", "-static-libstdc++",
                 "-static-libgcc", "-Wl,--exclude-libs,ALL,--gc-sections,--strip-all,-z,nodelete", "-Xlinker",
                 "-soname=" + libraryName});
  } else {
    runCompiler({"-r", "-nostdlib", object, launcherObject(), "-o", output});
  }
  return readFile(output).value();
}

}  // namespace tilework::tool
