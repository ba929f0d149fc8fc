"""Causal attention, RMSNorm and cross-entropy as Tilework kernels, with their gradients, for PyTorch's autograd."""

import torch

import tilework
import tilework.language as tl

BLOCK = 64
"""Tokens that an attention program works on at once."""


@tilework.jit
def rms_norm_forward(x, weight, out, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    at = tl.program_id(0) * WIDTH + columns
    row = tl.load(x + at)
    tl.store(out + at, row * tl.rsqrt(tl.sum(row * row) / WIDTH + 1e-5) * tl.load(weight + columns))


@tilework.jit
def rms_norm_backward(x, weight, d_out, d_x, d_weights, rows, WIDTH: tl.constexpr):
    """Each program takes some of the rows, and leaves its own sum for the weight's gradient."""
    columns = tl.arange(0, WIDTH)
    weights, d_weight = tl.load(weight + columns), tl.zeros([WIDTH], tl.float32)
    for index in range(tl.program_id(0), rows, tl.num_programs(0)):
        at = index * WIDTH + columns
        row, d_row = tl.load(x + at), tl.load(d_out + at)
        scale = tl.rsqrt(tl.sum(row * row) / WIDTH + 1e-5)
        unit, d_unit = row * scale, d_row * weights
        tl.store(d_x + at, scale * (d_unit - unit * tl.sum(unit * d_unit) / WIDTH))
        d_weight += d_row * unit
    tl.store(d_weights + tl.program_id(0) * WIDTH + columns, d_weight)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight):
        x, out = x.contiguous(), x.new_empty(x.shape)
        rms_norm_forward[(x.numel() // len(weight),)](x, weight, out, len(weight))
        context.save_for_backward(x, weight)
        return out

    @staticmethod
    def backward(context, d_out):
        x, weight = context.saved_tensors
        d_x, d_weights = torch.empty_like(x), x.new_empty(128, len(weight))
        rms_norm_backward[(128,)](x, weight, d_out.contiguous(), d_x, d_weights, x.numel() // len(weight), len(weight))
        return d_x, d_weights.sum(0)


@tilework.jit
def cross_entropy_forward(logits, targets, losses, gradients, CLASSES: tl.constexpr):
    """The gradient of a row's loss costs little more than the loss, so both are found at once."""
    row, classes = tl.program_id(0), tl.arange(0, CLASSES)
    scores = tl.load(logits + row * CLASSES + classes)
    scores -= tl.max(scores)
    log_shares = scores - tl.log(tl.sum(tl.exp(scores)))
    is_target = classes == tl.load(targets + row)
    tl.store(losses + row, -tl.sum(tl.where(is_target, log_shares, 0)))
    tl.store(gradients + row * CLASSES + classes, tl.exp(log_shares) - is_target)


class CrossEntropy(torch.autograd.Function):
    """The mean over the rows."""

    @staticmethod
    def forward(context, logits, targets):
        rows, classes = logits.shape
        losses, gradients = logits.new_empty(rows), logits.new_empty(rows, classes)
        cross_entropy_forward[(rows,)](logits.contiguous(), targets.contiguous(), losses, gradients, classes)
        context.save_for_backward(gradients)
        return losses.mean()

    @staticmethod
    def backward(context, d_loss):
        (gradients,) = context.saved_tensors
        return gradients * (d_loss / len(gradients)), None


@tilework.jit
def places(array, tokens, length, DIM: tl.constexpr):
    """The pointers to some tokens of this program's head, and which of them exist."""
    return array + (tl.program_id(1) * length + tokens[:, None]) * DIM + tl.arange(0, DIM), tokens[:, None] < length


@tilework.jit
def read(array, tokens, length, DIM: tl.constexpr):
    return tl.load(*places(array, tokens, length, DIM), other=0)


@tilework.jit
def write(array, tokens, length, tile):
    pointers, exists = places(array, tokens, length, tile.shape[1])
    tl.store(pointers, tile, exists)


@tilework.jit
def causal_logits(queries, keys, m, n):
    return tl.where(m[:, None] >= n, tl.dot(queries, keys.T) * queries.shape[1] ** -0.5, -float("inf"))


@tilework.jit
def attention_forward(q, k, v, out, log_sums, length, DIM: tl.constexpr, BLOCK: tl.constexpr):
    m = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    queries = read(q, m, length, DIM)
    peak, weight = tl.full([BLOCK], -float("inf"), tl.float32), tl.zeros([BLOCK], tl.float32)
    total = tl.zeros([BLOCK, DIM], tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * BLOCK, BLOCK):
        n = first + tl.arange(0, BLOCK)
        logits = causal_logits(queries, read(k, n, length, DIM), m, n)
        higher = tl.maximum(peak, tl.max(logits, 1))
        shrink, shares = tl.exp(peak - higher), tl.exp(logits - higher[:, None])
        total = tl.dot(shares, read(v, n, length, DIM), total * shrink[:, None])
        peak, weight = higher, weight * shrink + tl.sum(shares, 1)
    write(out, m, length, total / weight[:, None])
    write(log_sums, m, length, (peak + tl.log(weight))[:, None])


@tilework.jit
def attention_backward(q, k, v, out, log_sums, d_out, d_q, d_k, d_v, length, DIM: tl.constexpr, BLOCK: tl.constexpr):
    """Each program owns a block of keys, and adds its part to the gradients of the queries that see them."""
    n = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    keys, values = read(k, n, length, DIM), read(v, n, length, DIM)
    d_keys = d_values = tl.zeros([BLOCK, DIM], tl.float32)
    for first in range(tl.program_id(0) * BLOCK, length, BLOCK):
        m = first + tl.arange(0, BLOCK)
        queries, d_outs = read(q, m, length, DIM), read(d_out, m, length, DIM)
        shares = tl.exp(causal_logits(queries, keys, m, n) - read(log_sums, m, length, 1))
        mean = tl.sum(d_outs * read(out, m, length, DIM), 1, keep_dims=True)
        d_logits = shares * (tl.dot(d_outs, values.T) - mean) * DIM**-0.5
        d_values, d_keys = tl.dot(shares.T, d_outs, d_values), tl.dot(d_logits.T, queries, d_keys)
        pointers, exists = places(d_q, m, length, DIM)
        tl.atomic_add(pointers, tl.dot(d_logits, keys), exists, sem="relaxed")
    write(d_k, n, length, d_keys)
    write(d_v, n, length, d_values)


def launch_over_heads(kernel, q, *others):
    batch, heads, length, dim = q.shape
    kernel[tilework.cdiv(length, BLOCK), batch * heads](q, *others, length, dim, BLOCK)


class CausalAttention(torch.autograd.Function):
    """Takes tensors of (batch, heads, tokens, features)."""

    @staticmethod
    def forward(context, *inputs):
        q, k, v = (tensor.contiguous() for tensor in inputs)
        out, log_sums = torch.empty_like(q), q.new_empty(q.shape[:-1])
        launch_over_heads(attention_forward, q, k, v, out, log_sums)
        context.save_for_backward(q, k, v, out, log_sums)
        return out

    @staticmethod
    def backward(context, d_out):
        gradients = tuple(torch.zeros_like(tensor) for tensor in context.saved_tensors[:3])
        launch_over_heads(attention_backward, *context.saved_tensors, d_out.contiguous(), *gradients)
        return gradients
