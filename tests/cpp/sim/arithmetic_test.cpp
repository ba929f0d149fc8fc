#include <gtest/gtest.h>

#include "sim/harness.h"

namespace tilework::sim {
namespace {

struct Example {
  const char* code;  ///< Leaves its result in %r0.
  uint32_t expected;
};

void check(std::initializer_list<Example> examples) {
  for (const Example& example : examples) {
    Fragment fragment{std::string(example.code) + "; st.global.b32 [%mine], %r0;", 1};
    EXPECT_EQ(fragment.fault(), "") << fragment.report;
    EXPECT_EQ(fragment.data[0], example.expected) << example.code;
  }
}

TEST(SimArithmetic, Integers) {
  check({
      {"mul.hi.s32 %r0, -2, 3", 0xFFFFFFFF},
      {"mul.hi.u32 %r0, -2, 3", 2},
      {"mul.hi.u64 %d0, -1, 7; cvt.u32.u64 %r0, %d0", 6},
      {"mad.wide.s32 %d0, -65536, 65536, 1; mov.b64 {_, %r0}, %d0", 0xFFFFFFFF},
      {"div.s32 %r0, -7, 2", 0xFFFFFFFD},
      {"rem.s32 %r0, -7, 2", 0xFFFFFFFF},
      {"div.s64 %d0, 0x8000000000000000, -1; mov.b64 {_, %r0}, %d0", 0x80000000},
      {"div.u32 %r0, 5, 0", 0xFFFFFFFF},
      {"add.s32 %r1, 0x7FFFFFFF, 1; shr.s32 %r0, %r1, 40", 0xFFFFFFFF},
      {"sub.s32 %r1, 0, 1; shr.u32 %r0, %r1, 28", 15},
      {"shl.b32 %r0, 1, 32", 0},
      {"min.u32 %r0, -1, 4", 4},
      {"max.s16 %h0, 0x8000, 3; cvt.s32.s16 %r0, %h0", 3},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 %r0, 5, 9, 40", 9},
      {"prmt.b32 %r0, 0x03820100, 0x07060504, 0x7A04", 0x07FF0004},
      {"bfe.s32 %r0, 0xA0, 4, 4", 0xFFFFFFFA},
      {"bfe.u32 %r0, 0xF0000000, 30, 8", 3},
      {"bfi.b32 %r0, 0xFF, 0x1000, 4, 4", 0x10F0},
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x6A", 0x6A},
      {"clz.b32 %r0, 256", 23},
      {"brev.b32 %r0, 6", 0x60000000},
      {"bfind.s32 %r0, -5", 2},
      {"mov.b16 %h0, 1; mov.b16 %h1, 2; mov.b32 %r0, {%h0, %h1}", 0x00020001},
  });
}

TEST(SimArithmetic, Floats) {
  check({
      {"add.rn.f32 %r0, 0f3F800000, 0f33800000", 0x3F800000},
      {"add.rp.f32 %r0, 0f3F800000, 0f00000001", 0x3F800001},
      {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},
      {"mul.ftz.f32 %r0, 0f80800000, 0.5", 0x80000000},
      {"add.sat.f32 %r0, 1.5, 2.0", 0x3F800000},
      {"min.f32 %r0, 0f7FC00000, 2.0", 0x40000000},
      {"max.NaN.f32 %r0, 0f7FC00000, 2.0", 0x7FFFFFFF},
      {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
      {"copysign.f32 %r0, -1.0, 2.0", 0xC0000000},
      {"ex2.approx.ftz.f32 %r0, -130.0", 0},
      {"div.approx.f32 %r0, 0f7F000000, 0f7F000000", 0},
      {"div.full.f32 %r0, 0f7F000000, 0f7F000000", 0x3F800000},
      {"mov.b32 %r1, 0x40003C00; add.f16x2 %r0, %r1, %r1", 0x44004000},
      // The product is a tie, which the tiny addend breaks.
      {"mov.b32 %r1, 0x3F81; mov.b32 %r2, 0x3FC0; mov.b32 %r3, 0x8080; fma.rn.bf16x2 %r0, %r1, %r2, %r3", 0x3FC1},
      {"sqrt.rn.f64 %d0, 2.0; mov.b64 {%r0, _}, %d0", 0x667F3BCD},
  });
}

TEST(SimArithmetic, Comparisons) {
  check({
      {"setp.ne.f32 %p0, 0f7FC00000, 1.0; selp.b32 %r0, 1, 0, %p0", 0},
      {"setp.neu.f32 %p0, 0f7FC00000, 1.0; selp.b32 %r0, 1, 0, %p0", 1},
      {"setp.lt.s32 %p0|%p1, -1, 0; selp.b32 %r0, 1, 2, %p1", 2},
      {"setp.lt.and.u32 %p0, 1, 2, !%first; selp.b32 %r0, 1, 0, %p0", 0},
      {"not.pred %p0, %first; mov.b32 %r0, 1; @%p0 mov.b32 %r0, 2", 1},
      {"set.gt.u32.f32 %r0, 2.0, 1.0", 0xFFFFFFFF},
      {"testp.subnormal.f32 %p0, 0f00000001; selp.b32 %r0, 1, 0, %p0", 1},
  });
}

TEST(SimArithmetic, Conversions) {
  check({
      {"cvt.rni.s32.f32 %r0, 2.5", 2},
      {"cvt.rmi.s32.f32 %r0, -2.5", 0xFFFFFFFD},
      {"cvt.rzi.s32.f32 %r0, 1e20", 0x7FFFFFFF},
      {"cvt.rzi.u32.f32 %r0, -3.0", 0},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000", 0},
      {"cvt.rzi.s8.f32 %r0, -300.0", 0xFFFFFF80},
      {"cvt.rpi.f32.f32 %r0, 1.25", 0x40000000},
      {"cvt.sat.u8.s32 %r0, 300", 255},
      {"cvt.s32.s8 %r0, 0x180", 0xFFFFFF80},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001", 0x5F000001},
      {"cvt.rz.f32.s32 %r0, 0x7FFFFFFF", 0x4EFFFFFF},
      {"cvt.rn.f16x2.f32 %r0, 1.0, 1e9", 0x3C007C00},
      {"cvt.rn.satfinite.f16x2.f32 %r0, -1e9, 1e9", 0xFBFF7BFF},
      {"cvt.rz.bf16x2.f32 %r0, 0f3F80FFFF, 0f3F81FFFF", 0x3F803F81},
      {"cvt.rp.f16.f32 %h0, 1.0001; cvt.u32.u16 %r0, %h0", 0x3C01},
      {"cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -1.0; cvt.u32.u16 %r0, %h0", 0x7EB8},
      {"mov.b16 %h0, 0x7EB8; cvt.rn.f16x2.e4m3x2 %r0, %h0", 0x5F00BC00},
      {"mov.b16 %h0, 0x7C3C; cvt.rn.f16x2.e5m2x2 %r0, %h0", 0x7C003C00},
      {"cvt.rna.tf32.f32 %r0, 0f3F801000", 0x3F802000},
      {"cvt.rn.tf32.f32 %r0, 0f3F801000", 0x3F800000},
  });
}

TEST(SimArithmetic, MemoryAndAtomics) {
  check({
      {"st.global.u8 [%data+9], 0x80; ld.global.s8 %r0, [%data+9]", 0xFFFFFF80},
      {"st.shared.v2.b32 [%smem], {1, 2}; cvt.u64.u32 %d0, %smem; cvta.shared.u64 %d0, %d0; ld.b32 %r0, [%d0+4]", 2},
      {"atom.global.cas.b32 %r1, [%data], 0, 7; atom.global.cas.b32 %r1, [%data], 0, 9; ld.global.b32 %r0, [%data]", 7},
      {"red.global.min.s32 [%data], -4; atom.global.max.u32 %r0, [%data], 3", 0xFFFFFFFC},
      {"red.global.add.v2.f32 [%data], {1.0, 2.0}; ld.global.b32 %r0, [%data+4]", 0x40000000},
      {"mov.b32 %r1, 0x40003C00; red.global.add.noftz.f16x2 [%data], %r1; ld.global.b32 %r0, [%data]", 0x40003C00},
      {"mov.b32 %r0, 1; { .reg .b32 %r0; mov.b32 %r0, 2; }", 1},
  });
}

}  // namespace
}  // namespace tilework::sim
