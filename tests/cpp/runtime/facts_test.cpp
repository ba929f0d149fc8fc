#include "runtime/facts.h"

#include "ir_test_support.h"
#include "runtime/launch_plan.h"

namespace tilework::runtime {
namespace {

using testing::errorOf;

constexpr analysis::ParameterUsage kInput{.divisor = 16, .read = true};
constexpr analysis::ParameterUsage kOutput{.divisor = 16, .written = true};

FactFinder finderFor(ir::Scalar type, const analysis::Usage& usage, const std::vector<Specialization>& allowed = {}) {
  ir::Function fn;
  for (size_t i = 0; i < usage.parameters.size(); ++i) fn.addParameter({strf("p{}", i)}, type);
  return {fn, usage, allowed};
}

Argument storage(uint64_t begin, uint64_t end, uint8_t bytes = 4) {
  return {begin, begin, end, Extent::Storage, bytes};
}

Launch launchOf(const std::vector<Argument>& arguments, Grid grid = {1, 1, 1}) {
  Launch launch;
  launch.grid = grid;
  for (const Argument& argument : arguments) launch.arguments.push_back(argument);
  return launch;
}

TEST(Facts, IntegersGiveOnlyWhatIsUseful) {
  const analysis::ParameterUsage all{.divisor = 8, .isStride = true, .signMatters = true};
  const FactFinder finder =
      finderFor(ir::Scalar::I32, {{all, {}, all, all}},
                {Specialization::Full, Specialization::Full, Specialization::NoAlignment, Specialization::None});
  const auto factsOf = [&](int32_t value) {
    const Argument argument{static_cast<uint32_t>(value)};
    const opt::Facts facts = finder.find(launchOf({argument, argument, argument, argument})).facts();
    return join(facts.arguments, " ", [](const opt::ArgumentFacts& f) {
      return strf("{}{}{}", f.divisor, f.nonNegative ? "+" : "", f.isOne ? "=" : "");
    });
  };
  EXPECT_EQ(factsOf(0), "8+ 1 1+ 1+");
  EXPECT_EQ(factsOf(1), "1+= 1 1+= 1+");
  EXPECT_EQ(factsOf(64), "8+ 1 1+ 1+");
  EXPECT_EQ(factsOf(-12), "4 1 1 1");
}

// Every arrangement of four ranges: a written one is in another's class if they overlap, and alone if none does.
TEST(Facts, AliasClassesSeparateExactlyWhatIsApart) {
  const analysis::Usage usage{{kInput, kOutput, kInput, kOutput}};
  const FactFinder finder = finderFor(ir::Scalar::Ptr, usage);
  for (int arrangement = 0; arrangement < 4096; ++arrangement) {
    std::vector<Argument> ranges;
    for (int shift = 0; shift < 12; shift += 3) {
      const int begin = 16 * (arrangement >> shift & 3);
      ranges.push_back(storage(begin, begin + 16 + 16 * (arrangement >> (shift + 2) & 1)));
    }
    const FactKey key = finder.find(launchOf(ranges));
    for (const int writer : {1, 3}) {
      int overlapping = 0;
      int classmates = 0;
      for (int other = 0; other < 4; ++other) {
        const bool together = key.arguments[writer].aliasClass == key.arguments[other].aliasClass;
        ASSERT_TRUE(together || !ranges[writer].overlaps(ranges[other])) << arrangement;
        overlapping += ranges[writer].overlaps(ranges[other]);
        classmates += together;
      }
      ASSERT_EQ(overlapping == 1, classmates == 1) << arrangement;
    }
  }
}

TEST(Facts, InputsThatOverlapNeedNoVariantAndViewsMayAliasAnything) {
  const FactFinder finder = finderFor(ir::Scalar::Ptr, {{kInput, kInput, kOutput}});
  const Argument a = storage(0, 64), b = storage(64, 128), c = storage(128, 192);
  EXPECT_TRUE(finder.find(launchOf({a, a, c})) == finder.find(launchOf({a, b, c})));
  EXPECT_EQ(finder.find(launchOf({a, {64, 64, 128, Extent::View}, c})).arguments[1].aliasClass, 0);
}

TEST(Facts, OffsetsAreNarrowOnlyForSmallKnownTensorsAndGrids) {
  const FactFinder finder = finderFor(ir::Scalar::Ptr, {.parameters = {kInput}, .programScale = 1024});
  const uint64_t large = uint64_t{1} << 32;
  EXPECT_TRUE(finder.find(launchOf({storage(0, large, 4)}, {1 << 20, 1, 1})).offsetsFit32Bits);
  EXPECT_FALSE(finder.find(launchOf({storage(0, large, 2)})).offsetsFit32Bits);
  EXPECT_FALSE(finder.find(launchOf({storage(0, 64)}, {1, 1 << 21, 1})).offsetsFit32Bits);
  EXPECT_FALSE(finder.find(launchOf({{.bits = 64}})).offsetsFit32Bits);
  EXPECT_FALSE(finderFor(ir::Scalar::Ptr, {{kInput}, true}).find(launchOf({storage(0, 64)})).offsetsFit32Bits);
}

TEST(Facts, RefusesArgumentsThatCannotWork) {
  const FactFinder finder = finderFor(ir::Scalar::Ptr, {{kOutput}});
  EXPECT_EQ(errorOf([&] { finder.find(launchOf({})); }).code(), "argument-count");
  EXPECT_EQ(errorOf([&] { finder.find(launchOf({storage(2, 64)})); }).code(), "misaligned-pointer");
  EXPECT_EQ(errorOf([&] { finder.find(launchOf({{.writable = false}})); }).code(), "read-only");
}

bool encodeAsText(const TensorMapFields& fields, EncodedTensorMap& map) {
  const std::string text = strf("{} {} {}", fields.address, join(fields.extents, ","), join(fields.strides, ","));
  std::copy(text.begin(), text.end(), map.bytes.begin());
  return fields.strides[1] % 16 == 0;
}

TEST(LaunchPlan, PassesArgumentsThenTheGridThenTensorMaps) {
  const gpu::TensorMapRecipe map{0, 2, 0, {{{{{1, {1}}}}, {}, 8}, {{{{1, {2, 2}}}}, {{{2, {2}}, {16, {}}}}, 8}}};
  const LaunchPlan plan({128, 0, true, std::vector(9, map)}, {ir::Scalar::Ptr, ir::Scalar::I32, ir::Scalar::I64});
  Launch launch = launchOf({{4096}, {0xFFFFFFFF}, {1 << 20}}, {5, 70000, 2});
  BlockLaunch filled;
  ASSERT_TRUE(plan.fill(filled, launch, 132, encodeAsText));
  EXPECT_EQ(filled.blocks, (std::array<uint32_t, 3>{132, 1, 1}));
  ASSERT_EQ(filled.parameters.size(), 15U);
  EXPECT_EQ(*static_cast<int*>(filled.parameters[4]), 70000);
  for (size_t i = 6; i < 15; ++i) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(filled.parameters[i]) % 64, 0U);
    EXPECT_STREQ(static_cast<char*>(filled.parameters[i]), "4096 1,2147483648,0,0,0 0,2097168,0,0,0");
  }
  launch.arguments[2].bits = 3;
  BlockLaunch refused;
  EXPECT_FALSE(plan.fill(refused, launch, 132, encodeAsText));
}

TEST(LaunchPlan, RefusesGridsBeyondTheHardware) {
  const auto codeFor = [](bool persistent, Grid grid) {
    BlockLaunch filled;
    return errorOf([&] { LaunchPlan({32, 0, persistent}, {}).fill(filled, launchOf({}, grid), 1, nullptr); }).code();
  };
  EXPECT_EQ(codeFor(false, {1 << 30, 65535, 65535}), "none");
  EXPECT_EQ(codeFor(false, {1, 1, 65536}), "grid-too-large");
  EXPECT_EQ(codeFor(true, {1 << 30, 1 << 30, 16}), "grid-too-large");
}

}  // namespace
}  // namespace tilework::runtime
