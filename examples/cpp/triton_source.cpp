// Loads a file of Triton source, and tunes and launches its matrix product on the CPU.
#include <algorithm>
#include <cstdio>
#include <tilework/tilework.hpp>
#include <vector>

int main() try {
  const tilework::Kernel matmul = tilework::Module::load(KERNEL_FILE)["matmul"];

  const int M = 300, N = 200, K = 100;
  const std::vector<float> a(M * K, 2), b(K * N, 3);
  std::vector<float> c(M * N);
  const auto grid = [&](const tilework::Meta& meta) {
    return tilework::Grid(tilework::cdiv(M, meta["BM"]), tilework::cdiv(N, meta["BN"]));
  };
  matmul[grid](a, b, c, M, N, K);

  const bool isRight = std::ranges::count(c, 6.0f * K) == M * N;
  std::printf("%s with %s\n", isRight ? "right" : "wrong", matmul[grid].listing("config", a, b, c, M, N, K).c_str());
  return isRight ? 0 : 1;
} catch (const tilework::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
