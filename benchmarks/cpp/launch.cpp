// The host's time for a launch. On a GPU, the same code is also launched through the driver alone.
// usage: bench_launch [cpu|cuda:0]
#include <cstdio>

#include "machine.h"

namespace {

using namespace tilework::literals;

const char* const kSource = R"(
import triton
import triton.language as tl

@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)
)";

std::function<void()> bareLaunch(const std::string& ptx, const std::vector<void*>& parameters) {
  void* module = nullptr;
  void* function = nullptr;
  callDriver("cuModuleLoadDataEx", &module, ptx.c_str(), 0, nullptr, nullptr);
  callDriver("cuModuleGetFunction", &function, module, "add");
  const int threads = std::stoi(ptx.substr(ptx.find(".reqntid") + std::size(".reqntid")));
  const auto launch =
      driverFunction<void*, int, int, int, int, int, int, int, void*, void* const*, void*>("cuLaunchKernel");
  return [=] {
    if (launch(function, 1, 1, 1, threads, 1, 1, 0, nullptr, parameters.data(), nullptr) != 0) std::abort();
  };
}

}  // namespace

int main(int count, char** words) try {
  Machine machine(count > 1 ? words[1] : tilework::cuda_device_count() > 0 ? "cuda:0" : "cpu");
  int n = 128;
  float* x = machine.random<float>(n).data();
  float* y = machine.random<float>(n).data();
  float* out = machine.random<float>(n).data();
  const tilework::Kernel add = tilework::Module::parse(kSource)["add"].on(machine.target);
  const tilework::Kernel tuned = add.autotune({{"BLOCK"_arg = 128}, {"BLOCK"_arg = 256}}, {"n"});
  const auto spanOf = [&](float* first) { return std::span(first, n); };
  std::vector<const char*> names{"pointers", "spans, and a keyword", "tuned"};
  std::vector<std::function<void()>> contenders{
      [&] { add[1](x, y, out, n, 128); }, [&] { add[1](spanOf(x), spanOf(y), spanOf(out), n, "BLOCK"_arg = 128); },
      [&] { tuned[1](x, y, out, n); }};
  if (machine.isGpu()) {
    names.push_back("cuLaunchKernel");
    contenders.push_back(bareLaunch(add[1].listing("ptx", x, y, out, n, 128), {&x, &y, &out, &n}));
  }
  // A batch is short enough that the driver's queue never fills.
  const std::vector<double> seconds = machine.race(contenders, 1001, 100, false);
  for (size_t i = 0; i < names.size(); ++i) std::printf("%-22s %.3f us\n", names[i], 1e6 * seconds[i]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
