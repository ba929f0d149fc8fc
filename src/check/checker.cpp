#include "check/checker.h"

#include "check/program.h"
#include "support/error.h"

namespace tilework::check {

void run(const ir::Function& fn, std::array<int, 3> grid, const std::vector<Argument>& arguments,
         const Options& options, std::vector<Finding>& findings) {
  TW_CHECK(arguments.size() == fn.parameters.size());
  std::vector<uint64_t> bits;
  bits.reserve(arguments.size());
  for (const Argument& argument : arguments) bits.push_back(argument.bits);
  const interp::Options plain{.poll = options.poll};
  interp::Launch launch{fn, interp::planOf(fn), grid, bits, plain, interp::Memory(plain.memory)};
  Shared shared{options, tensorsOf(fn, arguments), AddressSpace(options.remote), Races(fn), Findings(findings)};
  try {
    interp::runPrograms(launch, [&] { return std::make_unique<CheckedProgram>(launch, shared); });
  } catch (const Error& error) {
    if (error.code() == "deadlock") findings.push_back({"deadlock", error.message(), {shared.latestLoop}});
    shared.space.flush();
    throw;
  }
  shared.space.flush();
}

}  // namespace tilework::check
