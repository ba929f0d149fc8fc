#include "opt/division.h"

#include <gtest/gtest.h>

#include <random>

#include "ir/scalar.h"
#include "opt/simplifier.h"

namespace tilework::opt {
namespace {

using namespace ir;

TEST(Division, ByAConstantEqualsTheInstruction) {
  std::mt19937_64 random(0);
  for (const Scalar type : {Scalar::I32, Scalar::I64}) {
    const uint64_t lowest = uint64_t{1} << (bitsOf(type) - 1);
    for (int trial = 0; trial < 150; ++trial) {
      const uint64_t divisor = trial < 50 ? trial + 1 : (random() % lowest >> random() % bitsOf(type)) | 1;
      Function fn;
      Simplifier folder(fn);
      const uint64_t lastMultiple = truncateTo(type, ~uint64_t{0}) / divisor * divisor;
      for (const uint64_t dividend :
           {divisor - 1, divisor, lowest - 1, lowest, lastMultiple - 1, lastMultiple, random()}) {
        for (const Opcode code : {Opcode::DivS, Opcode::DivU, Opcode::RemS, Opcode::RemU}) {
          const Value result =
              divideByConstant(folder, code, folder.constant(type, dividend), static_cast<int64_t>(divisor));
          ASSERT_EQ(fn.constantBits(result), (ScalarOp{code, type, type, 0}(truncateTo(type, dividend), divisor)));
        }
      }
    }
  }
}

}  // namespace
}  // namespace tilework::opt
