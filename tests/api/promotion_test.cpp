// The headers compute each result's type at compile time, and the language refuses a result of any other.
#include "support.h"

namespace {

using namespace tilework::detail;

/// Through the C interface, since instantiating every pair of types takes too long.
class Promotion : public testing::Test {
 protected:
  template <typename Check>
  static void forEachType(Check check) {
    const Kernel kernel("types", [&] {
      for (tw_type type = TW_BOOL; type <= TW_FLOAT64; ++type) check(type);
    });
    kernel.on("interpreter")[1]();
  }

  static tilework::Argument tileOf(tw_type type) {
    return argument_for(trace(tilework::Place(), "full", {tilework::Tuple{16, 16}, 1, tilework::DType{type}}));
  }

  /// Operands that the language does not take at all are passed over.
  void expectType(const char* function, Arguments operands, tw_type wanted) {
    if (errorOf([&] { trace(tilework::Place(), function, operands); }).code() != "none") return;
    ++checked_;
    EXPECT_STREQ(errorOf([&] { trace(tilework::Place(), function, operands, wanted); }).code().c_str(), "none")
        << function << " of " << trace_;
  }

  int checked_ = 0;
  std::string trace_;
};

TEST_F(Promotion, OfTwoTiles) {
  forEachType([&](tw_type left) {
    for (tw_type right = TW_BOOL; right <= TW_FLOAT64; ++right) {
      trace_ = std::to_string(left) + " and " + std::to_string(right);
      const Arguments both{tileOf(left), tileOf(right)};
      for (const char* name : {"+", "-", "*", "&", "|", "^", "<<", ">>"}) expectType(name, both, promoted(left, right));
      const tw_type quotient = promoted(left, right, true);
      for (const char* name : {"%", is_float(quotient) ? "/" : "//"}) expectType(name, both, quotient);
      expectType("where", {tileOf(TW_BOOL), tileOf(left), tileOf(right)}, promoted(left, right));
      expectType("minimum", both, promoted(without_bfloat16(left), without_bfloat16(right)));
      expectType("dot", both, type_of_product(left));
    }
  });
  EXPECT_GT(checked_, 1500);
}

TEST_F(Promotion, OfATileAndANumber) {
  forEachType([&](tw_type tile) {
    for (const tilework::Argument number : Arguments{true, 3, 3L, 3U, 0.5F, 0.5}) {
      trace_ = std::to_string(tile) + " and a plain " + std::to_string(number.raw.type);
      const tw_type beside = type_beside(number.raw.type, tile);
      expectType("+", {tileOf(tile), number}, promoted(tile, beside));
      expectType("%", {number, tileOf(tile)}, promoted(tile, beside, true));
      expectType("where", {tileOf(TW_BOOL), tileOf(tile), number}, promoted(tile, beside));
      expectType("maximum", {tileOf(tile), number}, promoted(without_bfloat16(tile), own_type(number.raw.type)));
    }
  });
  EXPECT_GT(checked_, 300);
}

TEST_F(Promotion, OfOneTile) {
  forEachType([&](tw_type type) {
    trace_ = std::to_string(type);
    expectType("sum", {tileOf(type)}, type_of_sum(type));
    expectType("max", {tileOf(type)}, type_of_extreme(type));
    expectType("cumsum", {tileOf(type)}, type_of_sum(without_bfloat16(type)));
    expectType("cumprod", {tileOf(type)}, without_bfloat16(type));
    if (is_float(type)) expectType("sigmoid", {tileOf(type)}, promoted(type, type, true));
    for (const char* name : {"neg", "~", "abs", "exp", "sqrt", "tanh", "floor", "xor_sum", "sort"})
      expectType(name, {tileOf(type)}, type);
  });
  EXPECT_GT(checked_, 120);
}

}  // namespace
