#include <array>
#include <limits>
#include <span>
#include <thread>

#include "support.h"

namespace {

const char* const kSource = R"(
@triton.jit
def put(out, value):
    tl.store(out, value)

@triton.jit
def add(x, out, n, STEP: tl.constexpr = 1, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + STEP, at < n)

@triton.jit
def narrow(out, value: tl.int8):
    tl.store(out, value)

@triton.jit
def choose(out, pair, bias, KIND: tl.constexpr, TYPE: tl.constexpr):
    value = tl.load(pair[0]) * pair[1]
    if bias is not None:
        value += tl.load(bias)
    tl.store(out, (-value if KIND == "negated" else value).to(TYPE))

@triton.jit
def corner(source, out):
    tl.store(out + tl.arange(0, 4)[:, None] * 4 + tl.arange(0, 4), source.load([0, 0]))
)";

/// As dlpack.h declares it.
struct DLTensor {
  void* data;
  struct {
    int32_t device_type = 1;
    int32_t device_id = 0;
  } device;
  int32_t ndim;
  struct {
    uint8_t code = 2;
    uint8_t bits = 32;
    uint16_t lanes = 1;
  } dtype;
  int64_t* shape;
  int64_t* strides = nullptr;
  uint64_t byte_offset = 0;
};

class Arguments : public OnEveryTarget {
 protected:
  Kernel operator[](const char* name) const { return module_[name].on(GetParam()); }

  template <typename T>
  void expectIntact(std::initializer_list<T> values) const {
    const Kernel inCpp = kernel([](Pointer<T> out, Tile<T> value) { tl::store(out, value); });
    for (const Kernel& put : {(*this)["put"], inCpp}) {
      for (const T value : values) {
        T out{};
        put[1](&out, value);
        EXPECT_EQ(std::memcmp(&out, &value, sizeof value), 0) << "type " << tilework::type_of<T>;  // NOLINT
      }
    }
  }

  template <typename... T>
  void expectLimitsIntact() const {
    (expectIntact<T>({std::numeric_limits<T>::lowest(), T(1), std::numeric_limits<T>::max()}), ...);
  }

  const Module module_ = parsed(kSource);
};
RUN_ON_EVERY_TARGET(Arguments);

TEST_P(Arguments, EveryScalarTypeArrivesIntact) {
  expectLimitsIntact<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, float, double>();
  expectIntact<double>({0.1, -0.0, 5e-324});
  expectIntact({tl::float16(-65504), tl::float16(6e-8)});
  expectIntact({tl::bfloat16(3e38), tl::bfloat16(-1.0078125)});
  expectIntact({tl::float8e4m3(-448), tl::float8e4m3(0.125)});
  expectIntact({tl::float8e5m2(57344), tl::float8e5m2(-0.75)});
}

TEST_P(Arguments, ArraysArePointersSpansOrTensors) {
  std::vector<float> x(100, 1), out(100);
  const Kernel add = (*this)["add"];
  add[2](x.data(), out.data(), 100);
  EXPECT_EQ(out, std::vector<float>(100, 2));
  add[2](tilework::noalias(x.data()), tilework::noalias(out.data()), 100, 2);
  EXPECT_EQ(out, std::vector<float>(100, 3));
  add[2](std::span<const float>(x), std::span(out), 100, "STEP"_arg = 3, "num_warps"_arg = 2);
  EXPECT_EQ(out, std::vector<float>(100, 4));

  int64_t half = 50;
  add[1](DLTensor{.data = x.data(), .ndim = 1, .shape = &half},
         DLTensor{.data = out.data(), .ndim = 1, .shape = &half, .byte_offset = 200}, "n"_arg = half);
  EXPECT_EQ(out[49], 4);
  EXPECT_EQ(out[50], 2);
}

TEST_P(Arguments, RawPointersMayAlias) {
  const Kernel shift = kernel([](Pointer<int> from, Pointer<int> to, Tile<int> n) {
    for (auto i : tl::range(n))
      tl::store(to + i * 32 + tl::arange(0, 32), tl::load(from + i * 32 + tl::arange(0, 32)) + 1);
  });
  std::vector<int> values(32 * 9);
  shift[1](values.data(), values.data() + 32, 8);
  EXPECT_EQ(values.back(), 8);
}

TEST_P(Arguments, TuplesNoneTextAndTypesArePassed) {
  const float x = 1.75;
  float out = 0;
  (*this)["choose"][1](&out, tilework::Tuple{&x, 2}, nullptr, "negated", tilework::dtype<int>);
  EXPECT_EQ(out, -3);
  (*this)["choose"][1](&out, tilework::Tuple{&x, 2}, &x, std::string("plain"), tilework::dtype<float>);
  EXPECT_EQ(out, 5.25);
}

TEST_P(Arguments, DescriptorsMaskTheirEdges) {
  const std::vector<float> source{1, 2, 3, -1, 4, 5, 6, -1};
  const Kernel inCpp = kernel([](tl::Descriptor<const float> window, Pointer<float> out) {
    tl::store(out + tl::arange(0, 4)(all, none) * 4 + tl::arange(0, 4), window.load({0, 0}));
  });
  for (const Kernel& corner : {(*this)["corner"], inCpp}) {
    std::vector<float> out(16, 9);
    corner[1](tilework::TensorDescriptor(source, {2, 3}, {4, 1}, {4, 4}), out);
    EXPECT_EQ(out, (std::vector<float>{1, 2, 3, 0, 4, 5, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  }
}

TEST_P(Arguments, MistakesNameTheirCause) {
  std::vector<float> x(64);
  const std::vector<float> fixed(64);
  const Kernel add = (*this)["add"];
  EXPECT_REFUSED(add[1](x, x), "missing-argument", "'n'");
  EXPECT_REFUSED(add[1](x, x, 1, 2, 64, 4), "argument-count", "takes 5 positional arguments, not 6");
  EXPECT_REFUSED(add[1](x, x, 1, "n"_arg = 1), "duplicate-argument", "'n' twice");
  EXPECT_REFUSED(add[1](x, x, 1, "SIZE"_arg = 1), "unknown-argument", "'SIZE'");
  EXPECT_REFUSED(add[1](x, x, 1, x), "bad-argument", "'STEP' of add: a constant is expected");
  EXPECT_REFUSED(add[1](x, fixed, 1), "read-only", "'out'");
  EXPECT_REFUSED(add[-1](x, x, 1), "bad-grid", "(-1, 1, 1)");
  EXPECT_REFUSED(add[1](x, x, 1, "num_warps"_arg = "four"), "bad-option", "num_warps");
  EXPECT_REFUSED(add[1](x, reinterpret_cast<float*>(reinterpret_cast<char*>(x.data()) + 2), 1), "misaligned-pointer",
                 "'out'");
  EXPECT_REFUSED((*this)["narrow"][1](x, 200), "bad-argument", "int8, which cannot hold 200");
  EXPECT_REFUSED((*this)["narrow"][1](x, 0.5), "bad-argument", "cannot hold 0.5");

  const Kernel typed = kernel([](Pointer<int> out, Tile<int> value, int) { tl::store(out, value); });
  int out = 0;
  EXPECT_REFUSED(typed[1](x, 1, 1), "bad-argument", "pointer<int32>, and gets a pointer to fp32");
  EXPECT_REFUSED(typed[1](&out, &out, 1), "bad-argument", "'arg1'");
  EXPECT_REFUSED(typed[1](&out, 1, "one"), "bad-argument", "'arg2'");
}

TEST(Targets, MistakesNameTheirCause) {
  const Kernel add = parsed(kSource)["add"];
  std::vector<float> x(64);
  int64_t size = 64;
  const DLTensor host{.data = x.data(), .ndim = 1, .shape = &size};
  DLTensor gpu = host;
  gpu.device.device_type = 2;
  DLTensor complex = host;
  complex.dtype = {5, 64};
  EXPECT_REFUSED(add.on("tpu")[1](x, x, 1), "unknown-target", "'tpu'");
  EXPECT_REFUSED(add.on("cuda:x")[1](x, x, 1), "unknown-target", "'cuda:x'");
  EXPECT_REFUSED(add[1](host, gpu, 1), "mixed-devices", "'x' is on the host and 'out' is on cuda:0");
  EXPECT_REFUSED(add.on("cpu")[1](gpu, gpu, 1), "mixed-devices", "the launch is for 'cpu'");
  EXPECT_REFUSED(add.on("cpu")[1](reinterpret_cast<float*>(4096), x, 1), "mixed-devices", "'x' is not in memory");
  EXPECT_REFUSED(add[1](complex, x, 1), "bad-argument", "code 5");
}

TEST(Targets, ThreadsShareAKernel) {
  const Kernel add = parsed(kSource)["add"].autotune({{"BLOCK"_arg = 32}, {"BLOCK"_arg = 64}}, {"n"});
  std::array<std::vector<int>, 6> results;
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (std::vector<int>& values : results) {
      threads.emplace_back([&] {
        values.resize(128);
        const auto grid = [](const tilework::Meta& meta) { return tilework::cdiv(meta["n"], meta["BLOCK"]); };
        for (int trip = 0; trip < 300; ++trip) add[grid](values, values, 128, 1 + trip % 2);
      });
    }
  }
  for (const std::vector<int>& values : results) EXPECT_EQ(values, std::vector<int>(128, 450));
}

}  // namespace
