// The front end with no Python behind it.
#include "frontend/frontend.h"

#include <gtest/gtest.h>

#include <set>

#include "frontend/bare_host.h"
#include "frontend/parser.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::DType;

constexpr std::string_view kKernel = R"(@jit
def kernel(source, outputs, BLOCK: tl.constexpr):
    out, n = outputs
    if tl.program_id(0) >= n:
        return
    total = tl.full([BLOCK], float("-inf"), source.dtype)
    for top in range(0, min(n, 2**10), BLOCK):
        total += tl.sum(source.load([top, 0]), axis=0) if top % 3 else -total
    while n > 1 and not n & 1:
        n >>= 1
    tl.static_assert(total.shape[-1:] == (BLOCK,), f"{BLOCK} is wrong")
    tl.store(out + tl.arange(0, BLOCK)[None, :], tl.sigmoid(total) * tl.rand(1, n))
)";

ir::Function translateText(std::string_view text) {
  const Signature signature{
      Argument::descriptor(DType::Float32, {16, 16}),
      Argument::tuple({Argument::value(DType(DType::Float16).pointer()), Argument::value(DType::Int64)}),
      Argument::constant(Object::integer(16)),
  };
  const auto source = std::make_shared<const SourceText>(SourceText{"kernel.py", std::string(text), 10});
  BareHost host;
  return translate(std::make_shared<const Definition>(Definition{parseFunction(source), std::make_shared<Handle>()}),
                   signature, host);
}

TEST(Frontend, ParametersAreTheRunTimeLeavesInOrder) {
  const ir::Function fn = translateText(kKernel);
  EXPECT_EQ(join(fn.parameters, " ", [](const ir::Parameter& parameter) { return parameter.name; }),
            "source source.shape0 source.shape1 source.stride0 source.stride1 outputs.0 outputs.1");
  EXPECT_EQ(join(fn.body().args, " ", [&](ir::Value value) { return ir::toString(fn.type(value)); }),
            "ptr i32 i32 i64 i64 ptr i64");
}

TEST(Frontend, EveryOpIsPlacedInTheUsersFile) {
  const ir::Function fn = translateText(kKernel);
  std::set<int> linesOfExp;
  ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) {
    const SourceSpan& span = fn[fn[id].location];
    ASSERT_TRUE(span);
    EXPECT_EQ(span.source->path, "kernel.py");
    if (fn[id].code == ir::Opcode::Exp) linesOfExp.insert(span.line);
  });
  EXPECT_EQ(linesOfExp, std::set{21});
}

TEST(Frontend, DamagedSourceIsTheUsersErrorWithAPlace) {
  int refused = 0;
  const auto attempt = [&](const std::string& text) {
    try {
      translateText(text);
    } catch (const Error& error) {
      ++refused;
      EXPECT_NE(error.kind(), ErrorKind::Internal) << error.what();
      EXPECT_TRUE(error.span()) << error.what();
    }
  };
  for (size_t at = 0; at < kKernel.size(); ++at) {
    attempt(std::string(kKernel.substr(0, at)));
    attempt(std::string(kKernel).erase(at, 1));
    for (const char damage : std::string_view("(]'\\\n,:*{0")) attempt(std::string(kKernel).replace(at, 1, 1, damage));
  }
  EXPECT_GT(refused, std::ssize(kKernel));
}

}  // namespace
}  // namespace tilework::frontend
