#include "llvm/loader.h"

#include <array>

#include "cpu/native.h"

namespace tilework::llvm {
namespace {

using testing::errorOf;
using Loader = testing::WithLlvm;

std::string objectOf(const std::string& text) { return compileToObject(text, cpu::kTriple, "system"); }

constexpr const char* kEveryImport = R"(
  declare ptr @memcpy(ptr, ptr, i64)
  declare ptr @memmove(ptr, ptr, i64)
  declare ptr @memset(ptr, i32, i64) nonlazybind
  declare float @fmaf(float, float, float)
  declare double @fma(double, double, double)
  define double @all(ptr %text, i64 %count, float %x) nounwind {
    %second = getelementptr i8, ptr %text, i64 2
    %third = getelementptr i8, ptr %text, i64 4
    call ptr @memcpy(ptr %third, ptr %text, i64 %count)
    call ptr @memmove(ptr %text, ptr %second, i64 %count)
    call ptr @memset(ptr %second, i32 45, i64 %count)
    %single = call float @fmaf(float %x, float 1.5, float 0.25)
    %wide = fpext float %single to double
    %result = call double @fma(double %wide, double 10.0, double 0.125)
    ret double %result
  })";

TEST_F(Loader, ResolvesConstantsAndEveryImport) {
  const LoadedObject object(objectOf(kEveryImport));
  std::array<char, 7> text{"abcdef"};
  EXPECT_EQ(reinterpret_cast<double (*)(char*, size_t, float)>(object.find("all"))(text.data(), 2, 2), 32.625);
  EXPECT_STREQ(text.data(), "cd--ab");
  EXPECT_EQ(object.find("memcpy"), nullptr);
}

TEST_F(Loader, RefusesOtherImportsAndWritableData) {
  const auto refusal = [](const char* text) { return errorOf([&] { LoadedObject{objectOf(text)}; }).message(); };
  EXPECT_TRUE(
      refusal("declare void @abort()\ndefine void @f() {\ncall void @abort()\nret void\n}").ends_with("calls abort"));
  EXPECT_TRUE(refusal("@counter = global i32 1").ends_with("writable data"));
}

TEST_F(Loader, SurvivesDamage) {
  const std::string object = objectOf(kEveryImport);
  for (size_t at = 0; at < object.size(); ++at) {
    EXPECT_EQ(errorOf([&] { LoadedObject{object.substr(0, at)}; }).code(), "bad-object") << at;
    std::string damaged = object;
    damaged[at] = static_cast<char>(~damaged[at]);
    const std::string code = errorOf([&] { LoadedObject{damaged}; }).code();
    EXPECT_TRUE(code == "none" || code == "bad-object") << at;
  }
}

TEST_F(Loader, BadTextAndMissingLibrariesAreErrors) {
  EXPECT_EQ(errorOf([] { objectOf("define nonsense"); }).kind(), ErrorKind::Internal);
  EXPECT_EQ(errorOf([] { compileToObject("", cpu::kTriple, "/no/such/libLLVM.so"); }).code(), "no-llvm");
  EXPECT_EQ(errorOf([] { compileToObject("", cpu::kTriple, "libm.so.6"); }).message(),
            "libm.so.6 is not LLVM 16 or later");
}

}  // namespace
}  // namespace tilework::llvm
