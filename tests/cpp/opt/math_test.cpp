#include "opt/math.h"

#include "interp/interpreter.h"
#include "ir_test_support.h"
#include "math_test_support.h"

namespace tilework::opt {
namespace {

using namespace ir;
using Bits = std::vector<uint64_t>;

/// Interprets the expansion on tiles of `lanes` elements, or on scalars for 0.
Bits expanded(Opcode code, Scalar type, const std::vector<Bits>& inputs, int lanes) {
  Function fn;
  Builder b(fn);
  const Shape shape = lanes > 0 ? Shape{lanes} : Shape{};
  const Value all = b.constant({Scalar::I1, shape}, 1);
  const Value first = b.withConstant(Opcode::Mul, b.emit(Opcode::ProgramId, Scalar::I32, {}, {0}), std::max(lanes, 1));
  const Value index = lanes > 0 ? b.add(b.splat(first, shape), b.emit(Opcode::Iota, {Scalar::I32, shape}, {})) : first;
  const auto places = [&](const Bits& array) {
    return b.addPtr(b.constant({Scalar::Ptr, shape}, testing::addressOf(array)), index, sizeof(uint64_t));
  };
  Values operands;
  for (const Bits& input : inputs) {
    operands.push_back(b.emit(Opcode::Load, {type, shape}, {places(input), all, b.constant({type, shape}, 0)}, {0, 0}));
  }
  Bits out(inputs[0].size());
  b.create(Opcode::Store, {places(out), all, expandMath(b, code, operands)}, {}, {0});
  verify(fn);
  interp::run(fn, {static_cast<int>(out.size()) / std::max(lanes, 1), 1, 1}, {});
  return out;
}

TEST(Math, ExpansionsStayWithinTheirBounds) {
  for (const Scalar type : {Scalar::F32, Scalar::F64}) {
    for (const int lanes : {0, 64}) {
      const Bits samples = testing::mathSamples(type, lanes == 0 ? 256 : 16384);
      for (const auto& [code, exact, bound] : testing::kMathFunctions) {
        const Bits got = expanded(code, type, {samples}, lanes);
        std::pair<double, double> worst;
        for (size_t i = 0; i < samples.size(); ++i) {
          const double x = decodeFloat(type, samples[i]);
          worst = std::max(worst, {testing::errorInUlps(type, got[i], exact(x)), x});
        }
        EXPECT_LE(worst.first, bound) << infoOf(code).name << ' ' << nameOf(type) << " at " << worst.second;
      }
    }
  }
}

TEST(Math, RemaindersAreExact) {
  for (const Scalar type : {Scalar::F32, Scalar::F64}) {
    Bits xs;
    Bits ys;
    for (const uint64_t x : testing::mathSamples(type, 96)) {
      for (const uint64_t y : testing::mathSamples(type, 96)) {
        xs.push_back(x);
        ys.push_back(y);
      }
    }
    const Bits got = expanded(Opcode::FRem, type, {xs, ys}, 8);
    for (size_t i = 0; i < xs.size(); ++i) {
      const double x = decodeFloat(type, xs[i]);
      const double y = decodeFloat(type, ys[i]);
      ASSERT_EQ(testing::errorInUlps(type, got[i], std::fmod(x, y)), 0) << x << " % " << y;
    }
  }
}

}  // namespace
}  // namespace tilework::opt
