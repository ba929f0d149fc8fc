#include <cstring>
#include <deque>

#include "cpu/native.h"
#include "ir/builder.h"
#include "math_test_support.h"

namespace tilework {
namespace {

using namespace ir;
using Bits = std::vector<uint64_t>;

TW_ON_EVERY_ISA(Elementwise);

constexpr std::array kIntegers{Scalar::I1, Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64};
constexpr std::array kFloats{Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64, Scalar::F8E4M3, Scalar::F8E5M2};

struct Case {
  ScalarOp op;
  std::vector<Bits> inputs;
  Bits results;
};

/// Runs each case in tiles of `lanes` elements, or on scalars for 0. One kernel holds them all, to compile once.
void runNatively(std::vector<Case>& cases, int lanes, const cpu::Isa& isa) {
  Function fn;
  Builder b(fn);
  const Shape shape = lanes > 0 ? Shape{lanes} : Shape{};
  const Value all = b.constant({Scalar::I1, shape}, 1);
  std::deque<std::vector<char>> arrays;
  for (const Case& each : cases) {
    const size_t count = each.inputs[0].size();
    b.forLoop(b.i32(0), b.i32(static_cast<int>(count)), b.i32(std::max(lanes, 1)), {}, [&](Value first, const Values&) {
      const Value index =
          lanes > 0 ? b.add(b.splat(first, shape), b.emit(Opcode::Iota, {Scalar::I32, shape}, {})) : first;
      const auto places = [&](Scalar type, const Bits& bits) {
        std::vector<char>& array = arrays.emplace_back(count * bytesOf(type));
        for (size_t i = 0; i < bits.size(); ++i) std::memcpy(&array[i * bytesOf(type)], &bits[i], bytesOf(type));
        return b.addPtr(b.constant({Scalar::Ptr, shape}, testing::addressOf(array)), index, bytesOf(type));
      };
      Values operands;
      const Type type{each.op.operand, shape};
      for (const Bits& input : each.inputs) {
        operands.push_back(b.emit(Opcode::Load, type, {places(type.element, input), all, b.constant(type, 0)}, {0, 0}));
      }
      const Attributes attrs(infoOf(each.op.code).attributes.empty() ? 0 : 1, each.op.attr);
      const Value result = b.emit(each.op.code, type.with(each.op.result), operands, attrs);
      b.create(Opcode::Store, {places(each.op.result, {}), all, result}, {}, {0});
      return Values{};
    });
  }
  testing::native(fn, isa).launch({1, 1, 1}, nullptr);
  auto array = arrays.begin();
  for (Case& each : cases) {
    array += std::ssize(each.inputs);
    const size_t bytes = bytesOf(each.op.result);
    each.results.assign(each.inputs[0].size(), 0);
    for (size_t i = 0; i < each.results.size(); ++i) std::memcpy(&each.results[i], &(*array)[i * bytes], bytes);
    ++array;
  }
}

/// Edge cases first. For conversions, floats also lie on and beside the ties of every narrower type.
Bits samplesOf(Scalar type, size_t count) {
  Bits samples;
  for (const double size :
       {0.0, 1.0, 2.0, 0.5, 7.0, 31.0, 32.0, 64.0, 128.0, 448.0, 65520.0, 0x1p31, 0x1p63, HUGE_VAL, std::nan("")}) {
    for (const double value : {size, -size}) {
      samples.push_back(isFloat(type) ? encodeFloat(type, value)
                                      : ScalarOp{Opcode::FToS, type, Scalar::F64, 0}(std::bit_cast<uint64_t>(value)));
    }
  }
  for (uint64_t state = 1; samples.size() < count;) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = state ^ (state >> 29);
    if (bitsOf(type) <= 16 && count > 1024) {
      bits = samples.size();
    } else if (samples.size() % 4 != 0) {
      if (isFloat(type))
        bits = encodeFloat(type, std::ldexp(static_cast<int32_t>(bits), static_cast<int>(state >> 58) - 60));
      bits = (bits & (~uint64_t{0} << ((state >> 40) % bitsOf(type)))) + (state >> 50) % 3 - 1;
    }
    samples.push_back(truncateTo(type, bits));
  }
  return samples;
}

Case caseOf(Opcode code, Scalar result, Scalar operand, int64_t attr = 0) {
  Case made{{code, result, operand, attr}, std::vector<Bits>(infoOf(code).operandCount)};
  if (made.inputs.size() == 1) {
    made.inputs[0] = samplesOf(operand, code == Opcode::FCast && bitsOf(operand) == 16 ? 65536 + 32 : 4096);
    return made;
  }
  const Bits samples = samplesOf(operand, 48);
  for (size_t i = 0; i < samples.size() * samples.size(); ++i) {
    const std::array picks{i % 48, i / 48, (i * 7 + i / 48) % 48};
    for (size_t j = 0; j < made.inputs.size(); ++j) made.inputs[j].push_back(samples[picks[j]]);
  }
  return made;
}

void expectExact(std::vector<Case> cases, const cpu::Isa& isa) {
  for (const int lanes : {0, 16}) {
    runNatively(cases, lanes, isa);
    for (const auto& [op, inputs, results] : cases) {
      const auto isNan = [type = op.result](uint64_t bits) {
        return isFloat(type) && std::isnan(decodeFloat(type, bits));
      };
      for (size_t i = 0; i < results.size(); ++i) {
        const uint64_t want = op(inputs[0][i], inputs[inputs.size() / 2][i], inputs.back()[i]);
        if (results[i] == want || (isNan(results[i]) && isNan(want))) continue;
        ADD_FAILURE() << strf("{} {} from {} to {} in {} lanes of {:#x}, {:#x} gives {:#x}, not {:#x}",
                              infoOf(op.code).name, op.attr, nameOf(op.operand), nameOf(op.result), lanes, inputs[0][i],
                              inputs.back()[i], results[i], want);
        break;
      }
    }
  }
}

Opcode next(Opcode code) { return static_cast<Opcode>(static_cast<int>(code) + 1); }

TEST_P(Elementwise, IntegerOpsAreExact) {
  std::vector<Case> cases;
  for (const Scalar type : kIntegers) {
    for (Opcode code = Opcode::Add; code <= Opcode::Abs; code = next(code)) cases.push_back(caseOf(code, type, type));
    for (const int predicate : {0, 2, 5, 7, 8}) cases.push_back(caseOf(Opcode::Cmp, Scalar::I1, type, predicate));
  }
  expectExact(cases, *GetParam());
}

TEST_P(Elementwise, FloatOpsAreExact) {
  std::vector<Case> cases;
  for (const Scalar type : kFloats) {
    for (const int predicate : {0, 1, 3, 4}) cases.push_back(caseOf(Opcode::Cmp, Scalar::I1, type, predicate));
    if (isFloat8(type)) continue;
    for (Opcode code = Opcode::FAdd; code <= Opcode::FMax; code = next(code)) cases.push_back(caseOf(code, type, type));
    for (const Opcode code : {Opcode::FMin, Opcode::FMax}) cases.push_back(caseOf(code, type, type, 1));
    if (bitsOf(type) < 32) continue;
    for (const Opcode code : {Opcode::Sqrt, Opcode::Floor, Opcode::Ceil}) cases.push_back(caseOf(code, type, type));
  }
  expectExact(cases, *GetParam());
}

TEST_P(Elementwise, ConversionsRoundOnce) {
  std::vector<Case> cases;
  for (const Scalar type : kFloats) {
    for (const Scalar other : kFloats) {
      for (const int rounding : {0, 1}) cases.push_back(caseOf(Opcode::FCast, other, type, rounding));
    }
    for (const Scalar integer : kIntegers) {
      for (const Opcode code : {Opcode::SToF, Opcode::UToF}) cases.push_back(caseOf(code, type, integer));
      if (isFloat8(type) && integer != Scalar::I32) continue;
      for (const Opcode code : {Opcode::FToS, Opcode::FToU}) cases.push_back(caseOf(code, integer, type));
    }
  }
  expectExact(cases, *GetParam());
}

TEST_P(Elementwise, MathsStaysWithinItsBounds) {
  std::vector<testing::MathFunction> functions = testing::kMathFunctions;
  functions.push_back({Opcode::Rsqrt, [](long double x) { return 1 / sqrtl(x); }, 1.5});
  for (const Scalar type : {Scalar::F32, Scalar::F64}) {
    const Bits samples = testing::mathSamples(type, 1 << 16);
    std::vector<Case> cases;
    cases.reserve(std::size(functions));
    for (const auto& function : functions) cases.push_back({{function.code, type, type, 0}, {samples}});
    runNatively(cases, 16, *GetParam());
    for (size_t f = 0; f < functions.size(); ++f) {
      std::pair<double, double> worst;
      for (size_t i = 0; i < samples.size(); ++i) {
        const double x = decodeFloat(type, samples[i]);
        worst = std::max(worst, {testing::errorInUlps(type, cases[f].results[i], functions[f].exact(x)), x});
      }
      EXPECT_LE(worst.first, functions[f].bound)
          << infoOf(functions[f].code).name << ' ' << nameOf(type) << " at " << worst.second;
    }
  }
}

}  // namespace
}  // namespace tilework
