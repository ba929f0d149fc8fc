#include "options.h"

#include <getopt.h>

#include <array>

#include "aot/signature.h"
#include "support/error.h"

namespace tilework::tool {

const char* const kUsage = R"text(usage: tileworkc FILE.py --kernel NAME --signature TEXT [options] -o OUTPUT
       tileworkc FILE.py --kernel NAME --signature TEXT [--target T] --emit STAGE
       tileworkc FILE.py

Compiles Triton kernels into C functions that need no Python, LLVM or assembler. With only a file, lists its kernels.

For each function:
  -k, --kernel NAME      The kernel. Repeat it for more functions.
  -s, --signature TEXT   A type or a constant for each parameter, and launch options, by position or by name:
                           "*fp32[n], *fp32:16:noalias, i32, BLOCK=1024, num_warps=8"
                         [n] is a pointer's size; :16, :1 and :noalias are promises. Repeat it with the same types,
                         and the first whose promises hold is used.
  -g, --grid TEXT        Such as "cdiv(n, BLOCK)". Without it, the function takes the grid.
  -n, --name NAME        The C function's name, if it is not the kernel's.

For all:
  -t, --target LIST      cpu (the default), one of its avx512, avx2 and sse4.2, avx512vnni for int8 products, or a GPU
                         such as sm_80 or sm_90a.
  -o, --output FILE      An object (.o) or a shared library (.so), which $CXX or c++ links.
      --header FILE      By default the output's name with .h, and without a leading "lib".
      --depfile FILE     Lists the files that were read, for make or ninja.
  -e, --emit STAGE       Prints a stage, from "tile" to "llvm" or "ptx", instead. "stages" lists them.
  -h, --help, --version
)text";

namespace {

enum LongOnly : int { kHeader = 256, kDependencies, kVersion };

KernelRequest& latestKernel(Options& options, const char* option) {
  if (options.kernels.empty()) userError("bad-usage", "{} must come after --kernel", option);
  return options.kernels.back();
}

void checkOutputs(Options& options) {
  if (options.kernels.empty() && options.output.empty() && options.stage.empty()) return;
  if (options.kernels.empty()) userError("bad-usage", "--kernel is missing");
  for (const KernelRequest& request : options.kernels) {
    if (request.signatures.empty()) userError("bad-usage", "{} has no --signature", request.kernel);
  }
  if (options.output.empty() == options.stage.empty()) userError("bad-usage", "give either --output or --emit");
  if (options.output.empty()) return;
  const bool isShared = options.output.ends_with(".so");
  if (!isShared && !options.output.ends_with(".o")) userError("bad-usage", "the output's name must end in .o or .so");
  if (!options.header.empty()) return;
  options.header = options.output.substr(0, options.output.rfind('.')) + ".h";
  const size_t name = options.header.rfind('/') + 1;
  if (isShared && options.header.compare(name, 3, "lib") == 0) options.header.erase(name, 3);
}

}  // namespace

Options parseOptions(int count, char** words) {
  static constexpr auto kLong = std::to_array<option>({{"kernel", required_argument, nullptr, 'k'},
                                                       {"signature", required_argument, nullptr, 's'},
                                                       {"grid", required_argument, nullptr, 'g'},
                                                       {"name", required_argument, nullptr, 'n'},
                                                       {"target", required_argument, nullptr, 't'},
                                                       {"output", required_argument, nullptr, 'o'},
                                                       {"emit", required_argument, nullptr, 'e'},
                                                       {"header", required_argument, nullptr, kHeader},
                                                       {"depfile", required_argument, nullptr, kDependencies},
                                                       {"help", no_argument, nullptr, 'h'},
                                                       {"version", no_argument, nullptr, kVersion},
                                                       {}});
  Options options;
  for (int letter = 0; (letter = getopt_long(count, words, ":k:s:g:n:t:o:e:h", kLong.data(), nullptr)) != -1;) {
    switch (letter) {
      case 'k': options.kernels.push_back({optarg, optarg}); break;
      case 's': latestKernel(options, "--signature").signatures.emplace_back(optarg); break;
      case 'g': latestKernel(options, "--grid").grid = optarg; break;
      case 'n': latestKernel(options, "--name").name = optarg; break;
      case 't':
        for (std::string& target : aot::splitAtCommas(optarg)) options.targets.push_back(std::move(target));
        break;
      case 'o': options.output = optarg; break;
      case 'e': options.stage = optarg; break;
      case kHeader: options.header = optarg; break;
      case kDependencies: options.dependencies = optarg; break;
      case 'h': return {.wantsHelp = true};
      case kVersion: return {.wantsVersion = true};
      case ':': userError("bad-usage", "{} needs a value", words[optind - 1]);
      default: userError("bad-usage", "there is no option {}", optopt != 0 ? strf("-{:c}", optopt) : words[optind - 1]);
    }
  }
  if (optind + 1 != count) userError("bad-usage", "give one kernel file, not {}", count - optind);
  options.source = words[optind];
  if (options.targets.empty()) options.targets = {"cpu"};
  checkOutputs(options);
  return options;
}

}  // namespace tilework::tool
