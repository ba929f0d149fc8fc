// Times kernels that are written in C++ beside their twins in Triton. usage: bench_twins [cpu|cuda:0]
#include <cstdio>

#include "../../examples/cpp/kernels.hpp"
#include "machine.h"

namespace {

using namespace tilework::literals;

template <typename T, typename Body, typename Launch>
void compare(Machine& machine, const char* name, Body body, size_t outputs, Launch launch) {
  const tilework::Kernel inTriton = tilework::Module::load("examples/cpp/kernels.py")[name].on(machine.target);
  const tilework::Kernel inCpp = tilework::Kernel(name, body).on(machine.target);
  const std::span<T> out = machine.random<T>(outputs);
  const std::span<T> other = machine.random<T>(outputs);
  launch(inTriton, out);
  launch(inCpp, other);
  if (machine.bytesOf(out) != machine.bytesOf(other))
    throw std::runtime_error(std::string(name) + ": the results differ");
  const std::vector<double> seconds = machine.race({[&] { launch(inTriton, out); }, [&] { launch(inCpp, out); }},
                                                   machine.isGpu() ? 41 : 301, machine.isGpu() ? 20 : 1, true);
  std::printf("%-10s same bits; Triton source %9.1f us, C++ %9.1f us, ratio %.3f\n", name, 1e6 * seconds[0],
              1e6 * seconds[1], seconds[1] / seconds[0]);
}

template <typename T>
void compareAll(Machine& machine) {
  const bool isGpu = machine.isGpu();
  const int rows = isGpu ? 32768 : 2048;
  const int width = 2000;
  const auto x = machine.random<T>(rows * width);
  compare<T>(machine, "softmax", kernels::softmax<T>, x.size(),
             [&](const tilework::Kernel& kernel, auto out) { kernel[rows](x, out, width, 2048); });

  const int size = isGpu ? 4096 : 1024;
  const auto a = machine.random<T>(size * size);
  const auto b = machine.random<T>(size * size);
  compare<T>(machine, "matmul", kernels::matmul<T>, a.size(), [&](const tilework::Kernel& kernel, auto out) {
    kernel[{size / 128, size / 256}](a, b, out, size, size, size, 128, 256, 64, "num_warps"_arg = 8,
                                     "num_stages"_arg = 4);
  });

  const int heads = isGpu ? 32 : 4;
  const int dim = 128;
  const auto q = machine.random<T>(heads * size * dim);
  const auto k = machine.random<T>(q.size());
  const auto v = machine.random<T>(q.size());
  compare<T>(machine, "attention", kernels::attention<T>, q.size(), [&](const tilework::Kernel& kernel, auto out) {
    kernel[{size / 128, heads}](q, k, v, out, size, 0.088f, dim, 128, 128, "num_warps"_arg = 8);
  });
}

}  // namespace

int main(int count, char** words) try {
  Machine machine(count > 1 ? words[1] : tilework::cuda_device_count() > 0 ? "cuda:0" : "cpu");
  machine.isGpu() ? compareAll<tilework::bfloat16>(machine) : compareAll<float>(machine);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
