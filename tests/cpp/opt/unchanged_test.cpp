#include "ir/printer.h"
#include "ir_test_support.h"
#include "opt/optimize.h"

namespace tilework::opt {
namespace {

TEST(Optimize, LoopsCarryOnlyWhatTheyChange) {
  ir::Function fn = testing::verified(R"(kernel "k"(%p: ptr, %n: i32, %c: i1) {
    %p1, %a1, %b1 = for %n, %n, %n, %p, %n, %n : ptr, i32, i32 (%i: i32, %p2: ptr, %a: i32, %b: i32) {
      %p3 = for %n, %i, %n, %p2 : ptr (%j: i32, %p4: ptr) {
        store %p4, %c, %a
        yield %p4
      }
      %p5, %a2 = if %c : ptr, i32 {
        yield %p3, %b
      } {
        yield %p2, %a
      }
      yield %p5, %a2, %i
    }
    store %p1, %c, %a1
  })");
  bypassUnchanged(fn);
  removeDeadCode(fn);
  EXPECT_EQ(ir::print(fn), R"(kernel "k"(%0: ptr, %1: i32, %2: i1) {
  %3, %4 = for %1, %1, %1, %1, %1 stages=0 : i32, i32 (%5: i32, %6: i32, %7: i32) {
    for %1, %5, %1 stages=0 (%8: i32) {
      store %0, %2, %6 eviction=normal
    }
    %9 = if %2 : i32 {
      yield %7
    } {
      yield %6
    }
    yield %9, %5
  }
  store %0, %2, %3 eviction=normal
}
)");
}

}  // namespace
}  // namespace tilework::opt
