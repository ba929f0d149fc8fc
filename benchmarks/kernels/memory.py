"""Kernels whose speed is that of memory."""

import tilework
import tilework.language as tl


@tilework.jit
def axpy(x, y, out, alpha, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, alpha * tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@tilework.jit
def swiglu(both, out, width, BLOCK: tl.constexpr):
    """Each row of `both` holds the gate and then the value."""
    row = tl.program_id(0).to(tl.int64)
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = column < width
    gate = tl.load(both + row * 2 * width + column, mask=inside).to(tl.float32)
    value = tl.load(both + row * 2 * width + width + column, mask=inside)
    tl.store(out + row * width + column, gate * tl.sigmoid(gate) * value, mask=inside)


@tilework.jit
def layer_norm(x, weight, bias, out, row_stride, width, eps, BLOCK: tl.constexpr):
    x += tl.program_id(0) * row_stride
    out += tl.program_id(0) * row_stride
    column = tl.arange(0, BLOCK)
    inside = column < width
    row = tl.load(x + column, mask=inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / width + eps)
    tl.store(out + column, normal * tl.load(weight + column, inside) + tl.load(bias + column, inside), inside)


@tilework.jit
def long_softmax(x, out, width, BLOCK: tl.constexpr):
    """Reads each row twice, since it does not fit in registers."""
    start = tl.program_id(0) * width
    peak = tl.full([BLOCK], -1e30, tl.float32)
    total = tl.zeros([BLOCK], tl.float32)
    for done in range(0, width, BLOCK):
        column = done + tl.arange(0, BLOCK)
        part = tl.load(x + start + column, mask=column < width, other=-float("inf")).to(tl.float32)
        higher = tl.maximum(peak, part)
        total = total * tl.exp(peak - higher) + tl.exp(part - higher)
        peak = higher
    top = tl.max(peak)
    scale = 1 / tl.sum(total * tl.exp(peak - top))
    for done in range(0, width, BLOCK):
        column = done + tl.arange(0, BLOCK)
        part = tl.load(x + start + column, mask=column < width).to(tl.float32)
        tl.store(out + start + column, tl.exp(part - top) * scale, mask=column < width)


@tilework.jit
def rotary(x, cos, sin, out, batch_stride, token_stride, head_stride, heads, HALF: tl.constexpr, HEADS: tl.constexpr):
    token = tl.program_id(0)
    head = tl.program_id(2) * HEADS + tl.arange(0, HEADS)[:, None]
    pair = tl.arange(0, HALF)[None, :]
    at = tl.program_id(1) * batch_stride + token * token_stride + head * head_stride + pair
    c = tl.load(cos + token * HALF + pair)
    s = tl.load(sin + token * HALF + pair)
    low = tl.load(x + at, mask=head < heads)
    high = tl.load(x + at + HALF, mask=head < heads)
    tl.store(out + at, low * c - high * s, mask=head < heads)
    tl.store(out + at + HALF, high * c + low * s, mask=head < heads)


@tilework.jit
def column_sum(x, out, rows, columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    block = tl.make_block_ptr(
        x, (rows, columns), (columns, 1), (0, tl.program_id(0) * COLUMNS), (ROWS, COLUMNS), (1, 0)
    )
    total = tl.zeros([ROWS, COLUMNS], tl.float32)
    for _ in range(tl.cdiv(rows, ROWS)):
        total += tl.load(block, boundary_check=(0, 1), padding_option="zero")
        block = tl.advance(block, (ROWS, 0))
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    tl.store(out + column, tl.sum(total, 0), mask=column < columns)


@tilework.jit
def gather_rows(table, ids, out, count, WIDTH: tl.constexpr, ROWS: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    column = tl.arange(0, WIDTH)[None, :]
    inside = row < count
    source = tl.load(ids + row, mask=inside, other=0)
    values = tl.load(table + source[:, None] * WIDTH + column, mask=inside[:, None])
    tl.store(out + row[:, None] * WIDTH + column, values, mask=inside[:, None])
