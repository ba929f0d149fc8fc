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
    # The xors below keep a GPU's tile in registers. The checker cannot see that they cancel.
    if tl.is_checked() or not (tl.is_cuda() or tl.is_hip()) or x.shape[axis] & (x.shape[axis] - 1):
        return tl.gather(x, _along(x.shape[axis] - 1 - tl.arange(0, x.shape[axis]), x, axis), axis)
    bits = x.to(_unsigned(x.dtype), bitcast=True)
    return _swap_halves(bits, x.shape[axis], x.shape[axis % len(x.shape) + 1:]).to(x.dtype, bitcast=True)

def _along(line, x, axis):
    return tl.reshape(line, [line.numel if i == axis % len(x.shape) else 1 for i in range(len(x.shape))])

def _with_extent(shape, axis, extent):
    return [extent if i == axis % len(shape) else shape[i] for i in range(len(shape))]

def _rounded_up(n, power=1):
    return power if power >= n else _rounded_up(n, 2 * power)

def squeeze(x, dim):
    tl.static_assert(x.shape[dim] == 1, f"axis {dim} of {x} is not of extent 1")
    return tl.reshape(x, [x.shape[i] for i in range(len(x.shape)) if i != dim % len(x.shape)])

def unsqueeze(x, dim):
    return tl.expand_dims(x, dim)

def cat(input, other, can_reorder=False, dim=0):
    rank: tl.constexpr = len(input.shape)
    tl.static_assert(-rank <= dim < rank == len(other.shape), f"cannot put {input} and {other} along axis {dim}")
    shape: tl.constexpr = _with_extent(input.shape, dim, input.shape[dim] + other.shape[dim])
    tl.static_assert(_with_extent(other.shape, dim, shape[dim]) == shape, f"{input} and {other} do not fit together")
    if input.shape == other.shape:
        order: tl.constexpr = [*range(dim % rank), rank, *range(dim % rank, rank)]
        return tl.reshape(tl.permute(tl.join(input, other), order), shape)
    at = _along(tl.arange(0, shape[dim]), input, dim)
    return tl.where(at < input.shape[dim], tl.gather(input, at, dim), tl.gather(other, at - input.shape[dim], dim))

def histogram(input, num_bins, mask=None):
    tl.static_assert(input.dtype.is_int(), f"a histogram counts integers, not {input.dtype}")
    values = input.to(tl.int64 if input.dtype.primitive_bitwidth == 64 else tl.int32)
    if mask is not None:
        values = tl.where(mask, values, -1)
    if tl.is_cuda() and not tl.is_checked() and num_bins <= 8192:
        if values.dtype == tl.int64:
            values = tl.where(values >> 31 == 0, values, -1)
        return tl.tally(ravel(values).to(tl.int32), num_bins)
    # Bins are counted a group at a time, which keeps the tile of comparisons small.
    width: tl.constexpr = min(_rounded_up(num_bins), _rounded_up(8192 // _rounded_up(values.numel)))
    groups = tl.arange(0, cdiv(num_bins, width))[:, None]
    counts = tl.zeros((groups.numel, width), tl.int32)
    for group in range(groups.numel):
        hits = ravel(values)[None, :] == (group * width + tl.arange(0, width))[:, None]
        counts = tl.where(groups == group, tl.sum(hits, 1, dtype=tl.int32)[None, :], counts)
    return ravel(counts)[:num_bins]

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

def sort(x, dim=None, descending=False):
    return topk(x, x.shape[-1 if dim is None else dim], dim, descending)

def topk(x, k, dim=None, descending=True):
    axis: tl.constexpr = -1 if dim is None else dim
    tl.static_assert(0 < k <= x.shape[axis], f"{x} has no top {k} along axis {axis}")
    keys = _last(_keys(x, descending), axis)
    length: tl.constexpr = _rounded_up(x.shape[axis])
    if length != x.shape[axis]:
        at = _along(tl.arange(0, length), x, -1)
        keys = tl.where(at < x.shape[axis], tl.gather(keys, at, -1), keys.dtype.get_int_min_value())
    keys = tl.reshape(_largest(ravel(keys), length, _rounded_up(k)), _with_extent(keys.shape, -1, _rounded_up(k)))
    keys = keys[(tl.slice(None, None),) * (len(x.shape) - 1) + (tl.slice(0, k),)]
    return _from_keys(_last(keys, axis), x.dtype, descending)

def bitonic_merge(x, dim=None, descending=False):
    axis: tl.constexpr = -1 if dim is None else dim
    tl.static_assert(_rounded_up(x.shape[axis]) == x.shape[axis], f"axis {axis} of {x} is no power of two")
    keys = _last(_keys(x, descending), axis)
    keys = tl.reshape(_merged(ravel(keys), x.shape[axis], False), keys.shape)
    return _from_keys(_last(keys, axis), x.dtype, descending)

def _last(x, axis):
    rank: tl.constexpr = len(x.shape)
    return tl.permute(x, [rank - 1 if i == axis % rank else axis if i == rank - 1 else i for i in range(rank)])

def _keys(x, descending):
    # Signed integers that fall in the wanted order. NaN counts as the largest number.
    wide: tl.constexpr = x.dtype.primitive_bitwidth == 64
    if x.dtype.is_floating():
        x = x.to(tl.float64 if wide else tl.float32)
        keys = _ordered(tl.where(x == x, x, float("nan")).to(tl.int64 if wide else tl.int32, bitcast=True))
    else:
        keys = x.to(tl.int64 if wide else tl.int32)
        keys = keys ^ keys.dtype.get_int_min_value() if x.dtype.is_int_unsigned() else keys
    return keys if descending else ~keys

def _from_keys(keys, dtype, descending):
    keys = keys if descending else ~keys
    if dtype.is_floating():
        numbers = _ordered(keys).to(tl.float64 if dtype == tl.float64 else tl.float32, bitcast=True)
        # Conversions to fp8 saturate, and this one has infinities.
        if dtype == tl.float8e5:
            return (numbers.to(tl.float16).to(tl.uint16, bitcast=True) >> 8).to(tl.uint8).to(dtype, bitcast=True)
        return numbers.to(dtype)
    return (keys ^ keys.dtype.get_int_min_value() if dtype.is_int_unsigned() else keys).to(dtype)

def _ordered(bits):
    return tl.where(bits < 0, bits ^ bits.dtype.get_int_max_value(), bits)

def _largest(keys, length, k, run=1):
    # A bitonic network. Neighbouring runs are sorted in opposite directions, so that together they are bitonic.
    if run < k:
        return _largest(_merged(keys, 2 * run, 2 * run < length), length, k, 2 * run)
    if length == k:
        return keys
    better = ravel(tl.max(tl.reshape(keys, keys.numel // (2 * k), 2, k), 1))
    return _largest(_merged(better, k, 2 * k < length), length // 2, k, k)

def _merged(keys, run, alternates):
    at = tl.arange(0, keys.numel)
    rises = (at & run) != 0 if alternates else False
    for step in tl.static_range(1, run.bit_length()):
        partners = _partners(keys, run >> step)
        keys = tl.where(((at & (run >> step)) != 0) ^ rises, tl.minimum(keys, partners), tl.maximum(keys, partners))
    return keys

def _partners(keys, distance):
    if not (tl.is_cuda() or tl.is_hip()):
        return tl.gather(keys, tl.arange(0, keys.numel) ^ distance, 0)
    # A reduction stays in registers, or within a warp, where it can.
    pairs = tl.reshape(keys, keys.numel // (2 * distance), 2, distance)
    return ravel(pairs ^ xor_sum(pairs, 1, True))

def dot_scaled(lhs, lhs_scale, lhs_format, rhs, rhs_scale, rhs_format, acc=None, fast_math=False, lhs_k_pack=True,
               rhs_k_pack=True, out_dtype=tl.float32):
    dtype = tl.float16 if "fp16" in (lhs_format, rhs_format) else tl.bfloat16
    left = _scaled(_decoded(lhs, lhs_format, -1 if lhs_k_pack else -2), lhs_scale, dtype, fast_math)
    right = _scaled(_decoded(rhs, rhs_format, -2 if rhs_k_pack else -1).T, rhs_scale, dtype, fast_math).T
    return tl.dot(left, right, acc, out_dtype=out_dtype)

def _decoded(x, format, packed_axis):
    formats: tl.constexpr = ("e4m3", "e5m2", "bf16", "fp16")
    if format in formats:
        return x.to((tl.float8e4nv, tl.float8e5, tl.bfloat16, tl.float16)[formats.index(format)], bitcast=True)
    tl.static_assert(format == "e2m1", f"'{format}' is no format; choose from e2m1, e4m3, e5m2, bf16 and fp16")
    pairs = _last(x.to(tl.uint8, bitcast=True), packed_axis).to(tl.uint16)
    codes = _last(interleave(pairs & 15, pairs >> 4), packed_axis)
    # In the top of a wider float the bits mean the same, but for the exponent's bias. CPUs are slow with denormals.
    if tl.is_cuda():
        words = pairs.to(tl.int32)
        highest = _last(interleave(words << 28, words << 24), packed_axis)
        return (highest >> 6 & -0x7E400000).to(tl.float32, bitcast=True) * 2.0**126
    return ((codes & 7) << 9 | (codes & 8) << 12).to(tl.float16, bitcast=True) * 2.0**14

def _scaled(x, scale, dtype, fast_math):
    if scale is None:
        return x.to(dtype)
    tl.static_assert(x.shape[:-1] == scale.shape[:-1] and x.shape[-1] in (16 * scale.shape[-1], 32 * scale.shape[-1]),
                     f"{x} needs a scale for each 16 or 32 numbers in a row, not {scale}")
    if scale.dtype.is_floating():
        factors = scale.to(tl.float32)
    else:
        exponents = scale.to(tl.uint8, bitcast=True).to(tl.int32)
        factors = tl.maximum(exponents << 23, 1 << 22).to(tl.float32, bitcast=True)
        factors = factors if fast_math else tl.where(exponents == 255, float("nan"), factors)
    groups = tl.reshape(x.to(tl.float32), scale.shape + (x.shape[-1] // scale.shape[-1],))
    return tl.reshape(groups * tl.expand_dims(factors, -1), x.shape).to(dtype)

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
