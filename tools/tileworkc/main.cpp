// Compiles a kernel file ahead of time, or prints one of its stages.
#include <algorithm>
#include <cstdio>
#include <deque>

#include "aot/c_source.h"
#include "link.h"
#include "options.h"
#include "support/files.h"

namespace tilework::tool {
namespace {

void print(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void listKernels(const std::shared_ptr<script::Program>& program) {
  for (const std::string& name : program->kernelNames()) {
    const script::Kernel kernel = program->kernel(name);
    const auto describe = [](const script::Parameter& p) {
      return strf("{}{}{}", p.name, p.annotation.empty() ? "" : ": ", p.annotation);
    };
    print(strf("{}({})\n", name, join(script::jitOf(*kernel.definition).function.parameters, ", ", describe)));
  }
}

void emit(const aot::Signature& signature, const std::string& target, const std::string& wanted) {
  const auto stages = aot::stagesOf(signature, target);
  const auto nameOf = [](const auto& stage) { return stage.first; };
  if (wanted == "stages") return print(join(stages, "\n", nameOf) + "\n");
  const auto found = std::ranges::find(stages, wanted, nameOf);
  if (found == stages.end())
    userError("bad-usage", "for {} the stages are {}, not '{}'", target, join(stages, ", ", nameOf), wanted);
  print(found->second);
}

std::string escapedForMake(const std::string& path) {
  return join(path, "", [](char c) { return std::string(c == ' ' || c == '#' ? "\\" : c == '$' ? "$" : "") + c; });
}

void checkMayReplace(const std::string& header) {
  const std::string text = fileInfo(header) ? readFile(header).value_or("") : "";
  if (!text.empty() && !aot::isOurHeader(text))
    userError("bad-usage", "{} was not made by tileworkc; remove it, or name another file with --header", header);
}

void run(const Options& options) {
  const std::shared_ptr<script::Program> program = script::Program::read(options.source);
  if (options.kernels.empty()) return listKernels(program);
  if (options.stage.empty()) checkMayReplace(options.header);
  const std::vector<std::string> targets = aot::expandTargets(options.targets);
  std::deque<api::Kernel> kernels;
  std::vector<aot::Function> functions;
  for (const KernelRequest& request : options.kernels) {
    const script::Kernel found = program->kernel(request.kernel);
    const api::Kernel& kernel = kernels.emplace_back(api::sourceOf(program, found), found.decorators);
    aot::Function& function = functions.emplace_back(aot::Function{request.name, request.grid});
    for (const std::string& text : request.signatures) function.versions.push_back({aot::parseSignature(kernel, text)});
  }
  if (options.stage.empty()) aot::checkFunctions(functions);
  for (aot::Function& function : functions) {
    for (auto& [signature, packages] : function.versions) {
      // A stage is shown for one target: a GPU if there is one, or else the widest instruction set.
      options.stage.empty()
          ? void(packages = pack(signature, targets))
          : emit(signature, targets.back().starts_with("sm_") ? targets.back() : targets.front(), options.stage);
    }
  }
  if (!options.stage.empty()) return;

  const std::string name = options.output.substr(options.output.rfind('/') + 1);
  writeFile(options.output, link(sourceOf(functions, TILEWORK_PACKED_ENTRY_NAME), name.ends_with(".so"), name));
  writeFile(options.header, headerOf(functions));
  if (options.dependencies.empty()) return;
  writeFile(options.dependencies, strf("{}: {} {}\n", escapedForMake(options.output), escapedForMake(options.source),
                                       join(program->importedFiles(), " ", escapedForMake)));
}

}  // namespace
}  // namespace tilework::tool

int main(int count, char** words) {
  using namespace tilework;
  try {
    const tool::Options options = tool::parseOptions(count, words);
    if (options.wantsHelp || options.wantsVersion) {
      std::fputs(options.wantsHelp ? tool::kUsage : "tileworkc " TILEWORK_VERSION "\n", stdout);
    } else {
      tool::run(options);
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      fail(ErrorKind::Environment, "cannot-write", "cannot write to standard output");
    return 0;
  } catch (const std::exception& exception) {
    const auto* error = dynamic_cast<const Error*>(&exception);
    const bool isUsage = error != nullptr && error->code() == "bad-usage";
    std::fprintf(stderr, "tileworkc: %s\n%s", exception.what(), isUsage ? "Try --help.\n" : "");
    return isUsage ? 2 : 1;
  }
}
