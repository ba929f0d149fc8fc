// A kernel in C++ and its twin in Triton give the same results, from the same instructions.
#include <map>
#include <random>
#include <sstream>

#include "../../examples/cpp/kernels.hpp"
#include "support.h"

namespace {

template <typename T>
std::vector<T> randomValues(int count) {
  std::mt19937 engine(count);
  std::vector<T> values(count);
  for (T& value : values) value = T(std::normal_distribution<float>()(engine));
  return values;
}

/// C++ leaves the order of operands' evaluation open, so only the counts can agree.
std::map<std::string, int> instructionsIn(const std::string& listing) {
  std::map<std::string, int> counts;
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(line.find(" = ") == std::string::npos ? 0 : line.find(" = ") + 3));
    std::string word;
    if (line.starts_with(' ') && words >> word && std::isalpha(word[0]) != 0) ++counts[word];
  }
  return counts;
}

class Twins : public OnEveryTarget {
 protected:
  /// `launch` gets a kernel's launcher and the output, and hands the launcher's arguments to its third argument.
  template <typename T, typename Body, typename Launch>
  static std::vector<T> expectAlike(const char* name, Body body, tilework::Grid grid, int outputs, Launch launch) {
    const std::string target = GetParam();
    std::vector<T> results[2];
    std::string listings[2];
    const Kernel twins[] = {Module::load(EXAMPLES "/kernels.py")[name], Kernel(name, body)};
    for (int i = 0; i < 2; ++i) {
      const Kernel twin = twins[i].on(target);
      results[i].resize(outputs);
      launch(results[i], [&](auto&&... arguments) {
        twin[grid](arguments...);
        listings[i] = twin[grid].listing(target == "cpu" ? "llvm" : target == "sm_90a" ? "ptx" : "tile", arguments...);
      });
    }
    EXPECT_EQ(std::memcmp(results[0].data(), results[1].data(), outputs * sizeof(T)), 0);
    EXPECT_GT(instructionsIn(listings[0]).size(), 5);
    if (target != "interpreter") {
      EXPECT_EQ(instructionsIn(listings[0]), instructionsIn(listings[1]));
    }
    return results[1];
  }
};
RUN_ON_EVERY_TARGET(Twins);

TEST_P(Twins, Softmax) {
  const auto x = randomValues<float>(3 * 1000);
  const auto out = expectAlike<float>("softmax", kernels::softmax<float>, 3, 3000,
                                      [&](auto& result, auto launch) { launch(x, result, 1000, 1024); });
  double total = 0;
  for (int i = 2000; i < 3000; ++i) total += std::exp(x[i]);
  EXPECT_NEAR(out[2999] * total / std::exp(x[2999]), 1, 1e-5);
}

TEST_P(Twins, Matmul) {
  const int M = 144, N = 128, K = 208;
  const auto a = randomValues<tl::float16>(M * K), b = randomValues<tl::float16>(K * N);
  const auto c =
      expectAlike<tl::float16>("matmul", kernels::matmul<tl::float16>, {2, 1}, M * N, [&](auto& result, auto launch) {
        launch(a, b, result, M, N, K, 128, 128, 64, "num_warps"_arg = 8, "num_stages"_arg = 4);
      });
  double total = 0;
  for (int k = 0; k < K; ++k) total += float(a[(M - 1) * K + k]) * float(b[k * N + 5]);
  EXPECT_NEAR(float(c[(M - 1) * N + 5]), total, 0.02);
}

TEST_P(Twins, Attention) {
  const int length = 256, dim = 64, count = length * dim;
  const auto q = randomValues<tl::float16>(count), k = randomValues<tl::float16>(count + 8),
             v = randomValues<tl::float16>(count + 16);
  const auto out = expectAlike<tl::float16>(
      "attention", kernels::attention<tl::float16>, 2, count,
      [&](auto& result, auto launch) { launch(q, k, v, result, length, 0.125f, dim, 128, 64, "num_warps"_arg = 8); });
  const int row = 200;
  double weight = 0, total = 0;
  for (int n = 0; n <= row; ++n) {
    double score = 0;
    for (int d = 0; d < dim; ++d) score += float(q[row * dim + d]) * float(k[n * dim + d]) / 8;
    weight += std::exp(score);
    total += std::exp(score) * float(v[n * dim]);
  }
  EXPECT_NEAR(float(out[row * dim]), total / weight, 1e-3);
}

}  // namespace
