// The command line of tileworkc.
#pragma once

#include <string>
#include <vector>

namespace tilework::tool {

struct KernelRequest {
  std::string kernel;
  std::string name;
  std::string grid;
  std::vector<std::string> signatures;
};

struct Options {
  std::string source;
  std::vector<KernelRequest> kernels;
  std::vector<std::string> targets;
  std::string output;
  std::string header;
  std::string dependencies;
  std::string stage;
  bool wantsHelp = false;
  bool wantsVersion = false;
};

extern const char* const kUsage;

/// Throws "bad-usage".
Options parseOptions(int count, char** words);

}  // namespace tilework::tool
