#include "frontend/prelude.h"

#include <map>
#include <mutex>
#include <string>

#include "frontend/builtins.h"
#include "frontend/parser.h"
#include "support/format.h"

namespace tilework::frontend {
namespace {

constexpr std::string_view kPrelude = R"python(
def cdiv(x, div):
    return (x + (div - 1)) // div

def sigmoid(x):
    return 1 / (1 + tl.exp(-x))

def softmax(x, dim=None, keep_dims=False, ieee_rounding=False):
    axis: tl.constexpr = 0 if dim is None else dim
    weights = tl.exp(x - tl.max(x, axis, keep_dims=keep_dims))
    return tl.fdiv(weights, tl.sum(weights, axis, keep_dims), ieee_rounding)

def logical_and(x, other):
    return x and other

def logical_or(x, other):
    return x or other

def zeros_like(input):
    return tl.zeros(input.shape, input.dtype)

def item(x):
    return tl.reshape(x, ())

def ravel(x, can_reorder=False):
    return tl.reshape(x, x.numel)

def interleave(a, b):
    pairs = tl.join(a, b)
    if len(pairs.shape) == 1:
        return pairs
    return tl.reshape(pairs, pairs.shape[:-2] + (2 * pairs.shape[-2],))

def flip(x, dim=None):
    axis: tl.constexpr = -1 if dim is None else dim
    tl.static_assert(-len(x.shape) <= axis < len(x.shape), f"{x} has no axis {axis} to flip")
    bits = x.to(_unsigned(x.dtype), bitcast=True)
    return _swap_halves(bits, x.shape[axis], x.shape[axis % len(x.shape) + 1:]).to(x.dtype, bitcast=True)

def _swap_halves(bits, length, trailing, stride=1):
    if trailing:
        return _swap_halves(bits, length, trailing[1:], stride * trailing[0])
    if length == 1:
        return bits
    # Reversing a run is swapping its halves, then their halves, and so on. Xor with a pair's xor gives the partner.
    pairs = tl.reshape(bits, bits.numel // (length * stride), 2, length // 2 * stride)
    return _swap_halves(tl.reshape(pairs ^ xor_sum(pairs, 1, True), bits.shape), length // 2, (), stride)

def _unsigned(dtype):
    bits: tl.constexpr = dtype.primitive_bitwidth
    return tl.int1 if bits == 1 else getattr(tl, f"uint{bits}")

def _xor(a, b):
    return a ^ b

def xor_sum(input, axis=None, keep_dims=False):
    return tl.reduce(input, axis, _xor, keep_dims)

def _or(a, b):
    return a | b

def reduce_or(input, axis, keep_dims=False):
    return tl.reduce(input, axis, _or, keep_dims)

def swizzle2d(i, j, size_i, size_j, size_g):
    position = i * size_j + j
    top = position // (size_g * size_j) * size_g
    height = tl.minimum(size_i - top, size_g)
    within = position % (size_g * size_j)
    return top + within % height, within // height

def philox_impl(c0, c1, c2, c3, k0, k1, n_rounds=10):
    wide: tl.constexpr = c0.dtype.primitive_bitwidth == 64
    multiplier0: tl.constexpr = 0xD2E7470EE14C6C93 if wide else 0xD2511F53
    multiplier2: tl.constexpr = 0xCA5A826395121157 if wide else 0xCD9E8D57
    for _ in tl.static_range(n_rounds):
        c0, c1, c2, c3 = (tl.umulhi(c2, multiplier2) ^ c1 ^ k0, c2 * multiplier2,
                          tl.umulhi(c0, multiplier0) ^ c3 ^ k1, c0 * multiplier0)
        k0 += 0x9E3779B97F4A7C15 if wide else 0x9E3779B9
        k1 += 0xBB67AE8584CAA73B if wide else 0xBB67AE85
    return c0, c1, c2, c3

def philox(seed, c0, c1, c2, c3, n_rounds=10):
    key, counter = seed, (c0, c1, c2, c3)
    word = _unsigned(counter[0].dtype)
    tl.static_assert(key.dtype.is_int(), f"a seed must be an integer, not {key.dtype}")
    tl.static_assert(word == tl.uint32 or word == tl.uint64, "a counter must have 32 or 64 bits")
    key = key.to(tl.uint64)
    high = (key >> 32).to(word) if word == tl.uint32 else tl.zeros((), word)
    return philox_impl(*[part.to(word, bitcast=True) for part in counter], key.to(word), high, n_rounds)

def randint4x(seed, offset, n_rounds=10):
    position = offset
    zero = tl.zeros(position.shape, tl.uint32)
    high = (position >> 32).to(tl.uint32) if position.dtype.primitive_bitwidth == 64 else zero
    return philox(seed, position.to(tl.uint32), high, zero, zero, n_rounds)

def randint(seed, offset, n_rounds=10):
    return randint4x(seed, offset, n_rounds)[0]

def uint_to_uniform_float(x):
    wide: tl.constexpr = x.dtype.primitive_bitwidth == 64
    signed = x.to(tl.int64 if wide else tl.int32, bitcast=True)
    # Each factor is the largest that keeps the largest integer below 1.
    return tl.where(signed < 0, ~signed, signed) * (1.0842020432385337e-19 if wide else 4.6566127342e-10)

def rand4x(seed, offsets, n_rounds=10):
    return [uint_to_uniform_float(word) for word in randint4x(seed, offsets, n_rounds)]

def rand(seed, offset, n_rounds=10):
    return uint_to_uniform_float(randint(seed, offset, n_rounds))

def pair_uniform_to_normal(u1, u2):
    radius = tl.sqrt(-2.0 * tl.log(tl.maximum(u1, 1e-7)))
    angle = 6.283185307179586 * u2
    return radius * tl.cos(angle), radius * tl.sin(angle)

def randn4x(seed, offset, n_rounds=10):
    uniform = rand4x(seed, offset, n_rounds)
    return pair_uniform_to_normal(*uniform[:2]) + pair_uniform_to_normal(*uniform[2:])

def randn(seed, offset, n_rounds=10):
    return pair_uniform_to_normal(*rand4x(seed, offset, n_rounds)[:2])[0]
)python";

}  // namespace

std::optional<Object> preludeFunction(std::string_view name) {
  const size_t start = kPrelude.find(strf("\ndef {}(", name));
  if (start == std::string_view::npos) return std::nullopt;
  static std::mutex mutex;
  static std::map<size_t, std::shared_ptr<const Definition>> parsed;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const Definition>& definition = parsed[start];
  if (!definition) {
    const std::string text(kPrelude.substr(start, kPrelude.find("\ndef ", start + 1) - start));
    definition = std::make_shared<const Definition>(
        Definition{parseFunction(std::make_shared<const SourceText>(SourceText{"<prelude>", text}))});
  }
  return definition;
}

std::optional<Object> preludeGlobal(std::string_view name) {
  if (name == "tl") return LanguageModule{};
  const std::optional<Object> function = preludeFunction(name);
  return function ? function : pythonBuiltin(name);
}

}  // namespace tilework::frontend
