// The language as a C++ library. Its rules are tested through Python, on every target.
#include <gtest/gtest.h>

#include "ir/verifier.h"
#include "lang/arithmetic.h"
#include "lang/convert.h"
#include "lang/memory.h"
#include "lang/reduce.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

TEST(Lang, BuildsAKernelWithNoEvaluator) {
  ir::Function fn;
  ir::Builder b(fn);
  const Tile base{fn.addParameter({"x"}, ir::Scalar::Ptr), DType(DType::Float16).pointer()};
  const Place row{binary(b, BinaryOp::Add, base, arange(b, 0, 64))};
  const Tile doubled = binary(b, BinaryOp::Mul, load(b, row), 2);
  const Tile shares = binary(b, BinaryOp::TrueDiv, doubled, sum(b, doubled, {}));
  store(b, row, shares);

  EXPECT_EQ(typeName(doubled), "fp16[64]");
  EXPECT_EQ(typeName(shares), "fp32[64]");
  EXPECT_NO_THROW(ir::verify(fn));
  EXPECT_THROW(binary(b, BinaryOp::Add, shares, arange(b, 0, 32)), Error);
}

TEST(Lang, EveryDTypeReadsBackFromItsNames) {
  for (int code = 0; code < DType::kCodeCount; ++code) {
    const DType dtype(static_cast<DType::Code>(code));
    EXPECT_EQ(DType::parse(dtype.name()), dtype);
    EXPECT_EQ(DType::parse(dtype.pointer().pointer().shortName()), dtype.pointer().pointer());
  }
  EXPECT_EQ(DType::parse("*"), std::nullopt);
  EXPECT_EQ(DType::parse("fp33"), std::nullopt);
}

}  // namespace
}  // namespace tilework::lang
