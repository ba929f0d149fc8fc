// A kernel that is written in C++, on the CPU.
#include <algorithm>
#include <cstdio>
#include <tilework/tilework.hpp>
#include <vector>

namespace tl = tilework::language;

void axpy(tl::Tile<float> a, tl::Pointer<const float> x, tl::Pointer<float> y, tl::Tile<int> n, int BLOCK) {
  auto at = tl::program_id(0) * BLOCK + tl::arange(0, BLOCK);
  auto inside = at < n;
  tl::store(y + at, a * tl::load(x + at, inside) + tl::load(y + at, inside), inside);
}

int main() {
  const int n = 10'000;
  const std::vector<float> x(n, 3);
  std::vector<float> y(n, 1);
  const tilework::Kernel kernel("axpy", axpy);
  kernel[tilework::cdiv(n, 1024)](2.0f, x, y, n, 1024);

  const bool isRight = std::count(y.begin(), y.end(), 7.0f) == n;
  std::puts(isRight ? "right" : "wrong");
  return isRight ? 0 : 1;
}
