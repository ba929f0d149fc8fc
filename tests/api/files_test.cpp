// Kernel files are read without Python.
#include <filesystem>
#include <fstream>

#include "support.h"

namespace {

const std::string kPut = "@triton.jit\ndef put(out):\n    tl.store(out, VALUE)\n";

/// What a kernel sees of VALUE after this host code.
double valueAfter(const std::string& code) {
  double out = -1;
  parsed(code + "\n@triton.jit\ndef put(out):\n    tl.store(out, tl.full((), VALUE, tl.float64))\n")["put"].on(
      "interpreter")[1](&out);
  return out;
}

TEST(Files, ConstantsAreComputedAsPythonWould) {
  const std::pair<const char*, double> cases[] = {
      {"VALUE = tl.constexpr(-7 // 2 + 2 ** 4 % 5)", -3},
      {"VALUE: tl.constexpr = triton.cdiv(10, 4) * triton.next_power_of_2(5)", 24},
      {"import math\nVALUE = math.log2(8) + math.floor(-0.5)", 2},
      {"from math import sqrt as root\nVALUE = root(6.25)", 2.5},
      {"VALUE = sum(a * b for a in range(4) for b in (1, 10) if a != 2)", 44},
      {"sizes = {'small': 1, **{'large': 8}}\nsizes['small'] += 2\nVALUE = sizes['small'] * sizes.get('large')", 24},
      {"items = []\nfor i in range(9):\n    if i == 4:\n        break\n    items.append(i)\nVALUE = items[-1] + "
       "len(items)",
       7},
      {"def scale(x, *rest, by=2, **more):\n    return x * by + len(rest) + more['plus']\nVALUE = scale(5, 0, 0, by=3, "
       "plus=100)",
       117},
      {"VALUE = max(map(lambda x: -x, sorted([3, 1, 2], reverse=True)))", -1},
      {"VALUE = 1\nif __name__ == '__main__':\n    VALUE = 2", 1},
      {"import itertools\nVALUE = len(list(itertools.product([1, 2, 3], [4, 5])))", 6},
      {"a, (b, c) = 1, (2, 3)\nVALUE = a + b * c if f'{a}-{b}' == '1-2' else 0", 7},
      {"a = [1]\nb = a\nb += [2]\nb *= 2\nVALUE = len(a)", 4},
      {"a = (1,)\nb = a\nb += (2,)\nVALUE = len(a)", 1},
      {"a = [1]\nb, c = list(a), tuple(a)\nb.append(2)\na.extend([3, 4])\nVALUE = 10 * len(b) + len(c)", 21},
      {"a = {'n': 1}\nb = a\nb |= {'n': 2}\nVALUE = a['n']", 2},
      {"a = {'n': [1]}\na['n'] += [2]\nVALUE = len(a['n'])", 2},
      {"VALUE = [lambda: 10 * i + j for i in range(3) for j in range(i + 1)][0]()", 22},
      {"VALUE = [lambda i=i: i for i in range(3)][1]()", 1},
      {"VALUE = 0\nall = [VALUE := i for i in range(3)]", 2},
  };
  for (const auto& [code, value] : cases) EXPECT_EQ(valueAfter(code), value) << code;
}

TEST(Files, HostCodeIsSkipped) {
  EXPECT_EQ(valueAfter(R"(
import torch
from pathlib import Path
DEVICE = torch.device("cuda")
print("never", DEVICE)
class Layer(torch.nn.Module):
    def forward(self, x):
        with torch.no_grad():
            return put[(1,)](x)
async def serve(): ...
def run(x: torch.Tensor, *, device=DEVICE):
    try:
        yield from x
    finally:
        del x
VALUE = 4
)"),
            4);
}

TEST(Files, WhatNeedsPythonIsAnErrorAtItsLine) {
  float out = 0;
  const std::pair<const char*, int> cases[] = {
      {"import torch\nVALUE = torch.cuda.device_count()\n", 4},
      {"VALUE = 1\nif open('f').read():\n    VALUE = 2\n", 4},
      {"VALUE = 1\ntry:\n    import fast\nexcept ImportError:\n    VALUE = 2\n", 5},
      {"VALUE = 1\nwith something():\n    VALUE = 2\n", 4},
  };
  for (const auto& [code, line] : cases) {
    const Kernel put = parsed(code + kPut)["put"];
    const tilework::Error error = errorOf([&] { put[1](&out); });
    EXPECT_TRUE(says(error, "needs-python", "because of kernels.py:" + std::to_string(line)));
  }
}

TEST(Files, WhatSkippedCodeCouldChangeHasNoValue) {
  for (const char* code : {
           "VALUE = 1\ndef set():\n    global VALUE\n    VALUE = 2\nset()",
           "VALUE = 1\ndef set():\n    global VALUE\n    VALUE = 2\ndef outer():\n    set()\nx = outer()",
           "VALUE = 1\nclass Setter:\n    def set(self):\n        global VALUE\n        VALUE = 2\nSetter().set()",
           "a = {'n': 1}\ndef set():\n    a['n'] = 2\nset()\nVALUE = a['n']",
           "a = {'n': 1}\n@unknown\ndef set():\n    b = a\n    b.clear()\nset()\nVALUE = a['n']",
           "a = [1]\ndef add(items):\n    items.append(2)\nadd(a)\nVALUE = len(a)",
           "a = [1]\ndef add(items):\n    items.append(2)\nx = add(a)\nVALUE = len(a)",
           "a = [3, 2]\nb = a\ndel b[0]\nVALUE = a[0]",
           "a = [3, 2]\nif True: del a[0]\nVALUE = a[0]",
           "a = [3, 2]\nx = a.pop(0)\nVALUE = a[0]",
           "import heapq\na = [3, 2]\nb = {'a': a}\nheapq.heapify(a)\nVALUE = b['a'][0]",
           "a = [1]\nb = (a,)\na.append(2)\nVALUE = len(b[0])",
           "a = [1]\nb = a if unknown() else []\nb.append(2)\nVALUE = len(a)",
           "a = [{'n': 1}]\nfor item in a[:unknown()]:\n    item['n'] = 2\nVALUE = a[0]['n']",
           "a = [1]\nwith unknown(a):\n    pass\nVALUE = len(a)",
           "VALUE = 1\nwith unknown() as VALUE:\n    pass",
           "VALUE = 1\nprint(VALUE := 2)",
           "for VALUE in range(3):\n    if unknown():\n        break",
           "VALUE = 1\ntry:\n    unknown()\nexcept OSError:\n    VALUE = 2",
       }) {
    EXPECT_REFUSED(valueAfter(code), "needs-python", "because of kernels.py") << code;
  }
}

TEST(Files, WhatSkippedCodeOnlyReadsKeepsItsValue) {
  EXPECT_EQ(valueAfter(R"(
import torch
SHAPE, SIZES, NAMED, CONFIGS = (1, 2), [10, 20], {"n": 100}, [triton.Config({"N": 1000})]
def make(sizes):
    NAMED = {}
    NAMED["n"] = 0
    return torch.zeros(sizes[0], *SIZES)
x = torch.zeros(SHAPE)
print(SIZES, len(CONFIGS), f"{NAMED}", make(SIZES))
torch.ones(NAMED["n"], NAMED.get("m"), **NAMED)
fitting = [config for config in CONFIGS if config.num_warps < torch.most_warps()]
chosen = SIZES if torch.is_fast() else []
class Cache:
    def clear(self):
        NAMED.clear()
VALUE = SHAPE[0] + SIZES[0] + NAMED["n"] + CONFIGS[0].kwargs["N"]
)"),
            1111);
}

TEST(Files, AFileIsReadOnceHoweverItsPathIsSpelt) {
  const std::filesystem::path folder = std::filesystem::path(std::getenv("TILEWORK_CACHE_DIR")) / "package";
  for (const char* part : {"a", "b"}) std::filesystem::create_directories(folder / part);
  for (const char* part : {".", "a", "b"}) std::ofstream(folder / part / "__init__.py") << "";
  std::ofstream(folder / "state.py") << "SEEN = {'count': 0}\nLIMIT = 1\n";
  std::ofstream(folder / "a/first.py") << "from ..state import SEEN\nSEEN['count'] += 1\n";
  std::ofstream(folder / "b/second.py")
      << "from ..a import first\nfrom package.state import SEEN\nSEEN['count'] += 10\n";
  const std::string start = kImports + "from . import first\nfrom ..b import second\nfrom .. import state\n";
  std::ofstream(folder / "a/main.py") << start << "VALUE = state.SEEN['count']\n" << kPut;
  int out = 0;
  Module::load(folder / "b/../a/main.py")["put"][1](&out);
  EXPECT_EQ(out, 11);

  std::ofstream(folder / "a/main.py") << start << "state.LIMIT = 2\nVALUE = state.LIMIT\n" << kPut;
  EXPECT_REFUSED(Module::load(folder / "a/main.py")["put"][1](&out), "needs-python", "this assignment");
}

TEST(Files, MistakesAreNamed) {
  EXPECT_REFUSED(Module::load("/no/such/kernels.py"), "cannot-read", "/no/such/kernels.py");
  EXPECT_REFUSED(parsed("x = (1,\n"), "syntax-error", "kernels.py:3");
  EXPECT_REFUSED(valueAfter("VALUE = (lambda (): 1)()"), "syntax-error", "parameters are names");
  EXPECT_REFUSED(parsed(kPut)["get"], "unknown-kernel", "it has put");
  EXPECT_REFUSED(valueAfter("VALUE = 0\nwhile True:\n    VALUE += 1"), "unrolled-too-far", "steps");
  EXPECT_REFUSED(valueAfter("def f():\n    return f()\nVALUE = f()"), "nested-too-deeply", "kernels.py");
  float out = 0;
  const tilework::Error error = errorOf([&] { parsed(kPut)["put"][1](&out); });
  EXPECT_TRUE(says(error, "undefined-name", "tl.store(out, VALUE)"));
  EXPECT_EQ(error.file(), "kernels.py");
  EXPECT_EQ(error.line(), 5);
}

TEST(Files, ImportsFindTheFilesBeside) {
  const std::filesystem::path folder = std::getenv("TILEWORK_CACHE_DIR");
  std::filesystem::create_directories(folder / "shared");
  std::ofstream(folder / "shared/sizes.py") << "STEP = 5\n";
  std::ofstream(folder / "shared/steps.py")
      << kImports << "from .sizes import STEP\n@triton.jit\ndef step(x):\n    return x + STEP\n";
  std::ofstream(folder / "main.py")
      << kImports
      << "from shared.steps import step\n@triton.jit\ndef put(out):\n    tl.store(out, step(tl.load(out)))\n";
  const Module module = Module::load(folder / "main.py");
  EXPECT_EQ(module.kernel_names(), (std::vector<std::string>{"put", "step"}));
  int out = 1;
  module["put"][1](&out);
  EXPECT_EQ(out, 6);

  std::ofstream(folder / "shared/__init__.py") << "";
  std::filesystem::copy(folder / "main.py", folder / "shared/inner.py");
  Module::load(folder / "shared/inner.py")["put"][1](&out);
  EXPECT_EQ(out, 11);
}

const char* const kTuned = R"(
def without_the_first(configs, arguments, **more):
    return [config for config in configs if config.kwargs["BLOCK"] >= arguments["least"]]

@triton.autotune([triton.Config({"BLOCK": size}) for size in (16, 32, 64)], ["n", "least"],
                 prune_configs_by={"early_config_prune": without_the_first})
@triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
@triton.jit
def count(x, n, least, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, at < n) + (1 if EVEN else 10), at < n)
)";

TEST(Files, DecoratorsSupplyArguments) {
  const Kernel count = parsed(kTuned)["count"];
  const auto grid = [](const tilework::Meta& meta) { return tilework::cdiv(meta["n"], meta["BLOCK"]); };
  std::vector<int> x(128);
  count[grid](x, 128, 0);
  EXPECT_EQ(x, std::vector<int>(128, 1)) << "trials must leave no trace";
  count[grid](x, 127, 0);
  EXPECT_EQ(x[126], 11);
  EXPECT_EQ(x[127], 1);
  EXPECT_EQ(count[grid].listing("config", x, 128, 64), "BLOCK: 64, num_warps: 4, num_stages: 3");
  EXPECT_REFUSED(count[grid](x, 128, 65), "no-valid-config", "early_config_prune");
  const auto byAnArray = [](const tilework::Meta& meta) { return meta["x"]; };
  EXPECT_REFUSED(count[byAnArray](x, 16, 64), "bad-grid", "'x'");
}

TEST(Files, ADecoratorThatNeedsPythonCanBeBypassed) {
  const Kernel put = parsed(
      "@triton.autotune(configs_for(gpu()), [])\n@triton.jit\ndef put(out, V: tl.constexpr):\n    tl.store(out, V)\n")
      ["put"];
  int out = 0;
  EXPECT_REFUSED(put[1](&out), "needs-python", "configs_for");
  put[1](&out, 3);
  EXPECT_EQ(out, 3);
  put.autotune({{"V"_arg = 4}}, {})[1](&out);
  EXPECT_EQ(out, 4);
}

TEST(Files, LibdeviceIsThere) {
  const Module module = parsed(R"(
from triton.language.extra import libdevice
@triton.jit
def compute(x):
    tl.store(x, libdevice.pow(tl.load(x), 3.0))
    tl.store(x + 1, tl.extra.cuda.libdevice.div_ru(tl.load(x + 1), 3.0) - libdevice.div_rd(tl.load(x + 1), 3.0))
)");
  std::vector<float> x{2, 1};
  module["compute"][1](x);
  EXPECT_EQ(x, (std::vector<float>{8, 0x1p-25}));
}

}  // namespace
