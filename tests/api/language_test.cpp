// Kernels that are written in C++.
#include <cmath>
#include <numeric>

#include "support.h"

namespace {

using Ints = std::vector<int>;

class Language : public OnEveryTarget {
 protected:
  /// What `compute` makes of the tile 0, 1, ..., 7 and the scalar `n`.
  template <typename Compute>
  static Ints of(Compute compute, int n = 0) {
    Ints values(8);
    std::iota(values.begin(), values.end(), 0);
    kernel([=](Pointer<int> x, Tile<int> scalar) {
      const auto at = x + tl::arange(0, 8);
      tl::store(at, compute(tl::load(at), scalar));
    })[1](values, n);
    return values;
  }
};
RUN_ON_EVERY_TARGET(Language);

TEST_P(Language, OperatorsMeanWhatTheyDoInCpp) {
  const auto formula = [](auto x, auto n) {
    return (x - 4) / 3 + (3 - x) % n * 10 + ((x << 2 ^ ~n) & 0x1C) + (-x >> 1);
  };
  Ints wanted(8);
  for (int x = 0; x < 8; ++x) wanted[x] = formula(x, 3);
  EXPECT_EQ(of(formula, 3), wanted);
  EXPECT_EQ(of([](auto x, auto n) { return !(x < n) && (x != 5 || 1 > n); }, 3), (Ints{0, 0, 0, 1, 1, 0, 1, 1}));
}

TEST_P(Language, LoopsCarryWhatTheyAssign) {
  const auto fibonacci = [](Tile<int> x, const Tile<int>& n) {
    Tile<int> next = x + 1;
    for ([[maybe_unused]] auto trip : tl::range(n)) {
      const Tile<int> old = x;
      x = next;
      next += old;
    }
    return x;
  };
  EXPECT_EQ(of(fibonacci, 0)[7], 7);
  EXPECT_EQ(of(fibonacci, 4)[7], 38);
  const auto nested = [](Tile<int> x, const Tile<int>& n) {
    for (auto i : tl::range(n, 0, -2)) {
      for (auto j : tl::range(i)) x += j;
      for (int unrolled = 0; unrolled < 2; ++unrolled) x *= 2;
    }
    return x;
  };
  EXPECT_EQ(of(nested, 4)[1], 116);
}

TEST_P(Language, ARangeKeepsTheValuesOfItsBounds) {
  const auto sum = [](Tile<int> x, Tile<int> n) {
    const auto counters = tl::range(n);
    n += 1;
    for (auto i : counters) x += i;
    return x;
  };
  EXPECT_EQ(of(sum, 5)[0], 10);
}

TEST_P(Language, ALoopCarriesTheTilesOfAVectorThatItAssignsTo) {
  const auto sum = [](const Tile<int>& x, const Tile<int>& n) {
    std::vector<Tile<int>> state{x};
    for (auto i : tl::range(n)) {
      const std::vector<Tile<int>> next{state[0] + i};
      state = next;
    }
    return state[0];
  };
  EXPECT_EQ(of(sum, 5)[0], 10);
}

static_assert(!std::is_assignable_v<decltype(tl::arange(0, 4)(2)), int> && !std::is_assignable_v<Tile<int>, Tile<int>>);
static_assert(std::is_assignable_v<Tile<int>&, int>);

TEST_P(Language, BranchesMergeTheirSides) {
  const auto collatz = [](const Tile<int>& x, Tile<int> n) {
    Tile<int> steps = 0;
    tl::loop_while([&] { return n != 1; },
                   [&] {
                     tl::when(
                         n % 2 == 0, [&] { n /= 2; }, [&] { n = 3 * n + 1; });
                     steps += 1;
                   });
    return x * steps;
  };
  EXPECT_EQ(of(collatz, 1)[1], 0);
  EXPECT_EQ(of(collatz, 27)[1], 111);
  const auto either = [](const Tile<int>& x, const Tile<int>& n) {
    tl::return_if(n < 0);
    Tile<int> result;
    tl::when(
        n > 5, [&] { result = x * 2; }, [&] { result = x * 3; });
    tl::when(n == 9, [&] { result += 100; });
    return result;
  };
  EXPECT_EQ((Ints{of(either, -1)[1], of(either, 0)[1], of(either, 6)[1], of(either, 9)[1]}), (Ints{1, 3, 2, 102}));
}

TEST_P(Language, ReductionsAndScans) {
  EXPECT_EQ(of([](auto x, auto) { return tl::sum(x) * 100 + tl::argmin(tl::abs(x - 5)) * 10 + tl::max(x); })[0], 2857);
  EXPECT_EQ(of([](auto x, auto) { return tl::cumsum(x); }), (Ints{0, 1, 3, 6, 10, 15, 21, 28}));
  EXPECT_EQ(of([](auto x, auto) { return tl::sort(x * 3 % 8, 0, true); }), (Ints{7, 6, 5, 4, 3, 2, 1, 0}));
  const auto times = [](const Tile<int>& a, const Tile<int>& b) { return a * b; };
  EXPECT_EQ(of([&](auto x, auto) { return tl::associative_scan(x + 1, 0, times); })[4], 120);
  const auto span = [](auto x, auto) {
    const auto [low, high] = tl::reduce(std::tuple(x + 2, x), 0, [](auto a, auto b, auto c, auto d) {
      return std::tuple(tl::minimum(a, c), tl::maximum(b, d));
    });
    return low * 10 + high;
  };
  EXPECT_EQ(of(span)[0], 27);
}

TEST_P(Language, Shapes) {
  EXPECT_EQ(of([](auto x, auto) {
              return tl::ravel(tl::trans(tl::reshape(x, {2, 4})));
            }),
            (Ints{0, 4, 1, 5, 2, 6, 3, 7}));
  EXPECT_EQ(of([](auto x, auto) { return tl::sum(x(tl::Slice{2, 5})) * 10 + x(-1) + x.shape()[0] * 1000; })[0], 8097);
  const auto swapped = [](auto x, auto) {
    const auto [even, odd] = tl::split(tl::reshape(x, {4, 2}));
    return tl::interleave(odd, even);
  };
  EXPECT_EQ(of(swapped), (Ints{1, 0, 3, 2, 5, 4, 7, 6}));
  EXPECT_EQ(of([](auto x, auto) { return tl::gather(x * 2, tl::flip(x, 0), 0); })[1], 12);
}

TEST_P(Language, Arithmetic) {
  EXPECT_EQ(of([](auto x, auto) { return tl::clamp(tl::cdiv(x, 2), 1, 3); }), (Ints{1, 1, 1, 2, 2, 3, 3, 3}));
  EXPECT_EQ(of([](auto x, auto) { return tl::bitcast<int>(tl::cast<float>(x)); })[1], 0x3F800000);
  EXPECT_EQ(of([](auto x, auto) { return tl::floor(tl::fma(tl::sigmoid(x * 1.0), 100, 0.5)); })[1], 73);
  EXPECT_EQ(of([](auto x, auto) { return tl::call<float>("extra.libdevice.pow", {x * 1.0, 2.0}) + 0.5; })[7], 49);
}

TEST_P(Language, AtomicsAndConstants) {
  enum class Mode { Add, Most };
  const Kernel count = kernel([](Pointer<int> out, Mode mode, const std::string& axis, bool isNegated) {
    const Tile<int> id = tl::program_id(axis == "y" ? 1 : 0) * (isNegated ? -1 : 1);
    mode == Mode::Add ? tl::atomic_add(out, id) : tl::atomic_max(out, id);
  });
  int out = 0;
  count[{5, 3}](&out, Mode::Add, "y", true);
  EXPECT_EQ(out, -15);
  count[{5, 3}](&out, Mode::Most, "x", false);
  EXPECT_EQ(out, 4);
}

template <typename Body>
tilework::Error mistakeIn(Body body) {
  std::vector<int> out(8);
  return errorOf([&] { Kernel("wrong", body).on("interpreter")[1](out, 1); });
}

#define EXPECT_MISTAKE(code, words, ...)                                                                            \
  EXPECT_TRUE(says(mistakeIn([]([[maybe_unused]] Pointer<int> out, [[maybe_unused]] Tile<int> n) { __VA_ARGS__; }), \
                   code, words))

TEST(CppErrors, PointAtTheLine) {
  const int line = __LINE__;
  const tilework::Error error = mistakeIn([](Pointer<int> out, Tile<int>) {
    const auto four = tl::arange(0, 4);
    const auto sum = four + tl::arange(0, 8);
    tl::store(out, sum);
  });
  EXPECT_TRUE(says(error, "shape-mismatch", "const auto sum = four + "));
  EXPECT_EQ(error.file(), __FILE__);
  EXPECT_EQ(error.line(), line + 3);
}

TEST(CppErrors, NameWhatTracingCannotDo) {
  EXPECT_MISTAKE(
      "unsupported-syntax", "`break`",
      for (auto i
           : tl::range(n)) {
        tl::store(out, i);
        break;
      });
  EXPECT_MISTAKE("loop-type-change", "before this loop", for (auto i : tl::range(4)) n = i + tl::arange(0, 2));
  EXPECT_MISTAKE("branch-type-mismatch", "one side", tl::when(n > 0, [&] { n = tl::arange(0, 2); }));
  EXPECT_MISTAKE("undefined-name", "only one side", Tile<int> x; tl::when(n > 0, [&] { x = n; }); tl::store(out, x));
  EXPECT_MISTAKE("undefined-name", "has ended", std::vector<Tile<int>> kept; for (auto i
                                                                                  : tl::range(n)) kept.push_back(i);
                 tl::store(out, kept[0]));
  EXPECT_MISTAKE("tile-condition", "single value", tl::when(tl::arange(0, 2) > 0, [] {}));
  EXPECT_MISTAKE("static-assert", "too wide", tl::static_check(false, "too wide"));
  EXPECT_MISTAKE("type-mismatch", "C++ expects", tl::call<float>("program_id", {0}));
  EXPECT_MISTAKE("cpp-exception", "my own", throw std::logic_error("my own"));
  EXPECT_MISTAKE("cpp-exception", "no std::exception", throw 1);
  EXPECT_REFUSED(tl::arange(0, 8), "no-trace", "only while a kernel is traced");
}

TEST(CppErrors, ALoopCannotReplaceATileThatItCarries) {
  const auto replacing = [](Pointer<int> out, const Tile<int>& n) {
    std::vector<Tile<int>> state{n};
    for (auto i : tl::range(n)) {
      state = std::vector{state[0] + i};
      tl::store(out + i, state[0]);
    }
  };
  EXPECT_TRUE(
      says(mistakeIn([=](Pointer<int> out, Tile<int> n) { replacing(out, n); }), "invalid-assignment", "destroys it"));
}

TEST(CppErrors, ATileCannotOutliveItsTrace) {
  std::vector<Tile<int>> kept;
  const Kernel keeps("keeps", [&](Pointer<int> out, int value) {
    if (kept.empty()) kept.emplace_back(value);
    tl::store(out, kept[0]);
  });
  int out = 0;
  keeps[1](&out, 1);
  EXPECT_REFUSED(keeps[1](&out, 2), "no-trace", "earlier trace");
}

}  // namespace
