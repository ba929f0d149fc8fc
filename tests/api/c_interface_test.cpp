// Whatever a caller does, the C interface returns an error and throws nothing.
#include "support.h"

namespace {

std::string codeOf(tw_error* error) { return error != nullptr ? tilework::Error(error).code() : "none"; }

const char* const kSource = "@triton.jit\ndef put(out, value):\n    tl.store(out, value)\n";
constexpr tw_launch kOneProgram{{1, 1, 1}, nullptr, nullptr, "interpreter", nullptr};

TEST(CInterface, AKernelOutlivesItsModule) {
  tw_module* module = nullptr;
  tw_kernel* kernel = nullptr;
  ASSERT_EQ(codeOf(tw_module_parse((kImports + kSource).c_str(), nullptr, &module)), "none");
  ASSERT_EQ(codeOf(tw_module_kernel(module, "put", &kernel)), "none");
  tw_module_free(module);
  int16_t out = 0;
  const tw_argument arguments[] = {{nullptr, TW_POINTER, TW_INT16, 0, {.pointer = &out}, 0},
                                   {"value", TW_SCALAR, TW_INT16, 0, {.i16 = -5}, 0}};
  EXPECT_EQ(codeOf(tw_kernel_launch(kernel, &kOneProgram, arguments, 2)), "none");
  EXPECT_EQ(out, -5);
  tw_kernel_free(kernel);
}

TEST(CInterface, NullsAndNonsenseAreErrors) {
  const Kernel put = parsed(kSource)["put"];
  tw_module* module = nullptr;
  tw_kernel* kernel = nullptr;
  for (tw_error* error :
       {tw_module_load(nullptr, &module), tw_module_parse("", nullptr, nullptr),
        tw_module_kernel(nullptr, "put", &kernel), tw_kernel_launch(nullptr, &kOneProgram, nullptr, 0),
        tw_kernel_launch(put.get(), nullptr, nullptr, 0), tw_kernel_launch(put.get(), &kOneProgram, nullptr, 2),
        tw_kernel_autotune(put.get(), nullptr, 1, nullptr, 0, &kernel),
        tw_kernel_define("f", {}, nullptr, 0, {}, nullptr, &kernel), tw_call_integer(nullptr, "n", nullptr)}) {
    EXPECT_EQ(codeOf(error), "bad-argument");
  }
  int out = 0;
  tw_argument endless{nullptr, TW_TUPLE, 0, 0, {}, 1};
  endless.value.pointer = &endless;
  for (const tw_argument& wrong : std::initializer_list<tw_argument>{{nullptr, 99, 0, 0, {}, 0},
                                                                     {nullptr, TW_SCALAR, 0, 0, {}, 0},
                                                                     {nullptr, TW_POINTER, 77, 0, {}, 0},
                                                                     {nullptr, TW_SPAN, TW_INT32, 0, {}, 4},
                                                                     {nullptr, TW_DLPACK, 0, 0, {}, 0},
                                                                     {nullptr, TW_DESCRIPTOR, 0, 0, {}, 0},
                                                                     {nullptr, TW_TEXT, 0, 0, {}, 0},
                                                                     endless}) {
    const tw_argument arguments[] = {tilework::Argument(&out).raw, wrong};
    EXPECT_EQ(codeOf(tw_kernel_launch(put.get(), &kOneProgram, arguments, 2)), "bad-argument") << wrong.kind;
  }
  EXPECT_EQ(tw_module_kernel_name(nullptr, 0), nullptr);
  EXPECT_STREQ(tw_error_code(nullptr), "");
}

TEST(CInterface, ACallbacksExceptionBecomesAnError) {
  const Kernel put = parsed(kSource)["put"];
  int out = 0;
  const tw_argument arguments[] = {tilework::Argument(&out).raw, tilework::Argument(1).raw};
  tw_launch launch = kOneProgram;
  launch.grid_function = [](void*, const tw_call*, int64_t*) -> tw_error* { throw 1; };
  EXPECT_EQ(codeOf(tw_kernel_launch(put.get(), &launch, arguments, 2)), "cpp-exception");
  launch.grid_function = [](void*, const tw_call*, int64_t*) { return tw_error_new("mine", "no grid today"); };
  EXPECT_EQ(codeOf(tw_kernel_launch(put.get(), &launch, arguments, 2)), "mine");
  EXPECT_EQ(out, 0);
}

TEST(CInterface, ABodyIsReleasedWithItsLastKernel) {
  const auto token = std::make_shared<int>();
  {
    const Kernel tuned = Kernel("empty", [token] {}).autotune({}, {});
    EXPECT_EQ(token.use_count(), 2);
  }
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
