"""Kernels in which each program walks a row in tiles of one shape, as normalisations and softmaxes do."""

from .writer import Buffer, bytes_of

TYPES = ["int8", "int16", "float16", "bfloat16", "float32", "int32"]


def row_kernel(w, rereads=False):
    """Writes the body, and returns the grid and the number of warps. All values stay small integers.

    With `rereads`, several loops read a row that is mostly aligned, and often longer than shared memory can keep.
    """
    rows, warps, dtype = w.pick(1, 3, 9), w.pick(1, 1, 2, 4), w.pick(*TYPES)
    block = warps * w.pick(128, 256, 512, 1024)
    walks = w.pick(0, 1, 2, 2, 3)
    length = w.pick(1, block - 3, block, w.random.randint(0, block)) + block * w.pick(0, 1, 6) * (walks > 0)
    pitch = length + w.pick(0, 0, 1, 5, -length % 16)
    if rereads:
        rows, warps, walks = w.pick(1, 2, 3), w.pick(1, 2, 4, 4, 8, 16), w.pick(2, 2, 3)
        block = warps * 32 * w.pick(1, 1, 2) * 16 // bytes_of(dtype)
        length = w.pick(0, 16, block, w.random.randint(0, block)) + block * w.pick(0, 1, 2, 5, 6, 9)
        length += w.pick(*[-length % 16] * 5, 0)
        pitch = length + w.pick(0, 0, 16)
    cols, stride = w.argument("n", length), w.argument("n", pitch)

    def matrix(element=dtype):
        offset = w.pick(*[0] * (19 if rereads else 7), 1)
        return w.argument("p", Buffer(w.array(element, offset + rows * pitch + 1, small=True), offset))

    source = matrix()
    w.line(f"start = tl.program_id(0){w.pick('', '.to(tl.int64)')} * {stride}")
    w.line("carry = 0")
    w.line(f"lanes = tl.zeros([{block}], tl.int32)")

    def visit(first):
        w.line(f"col = {first} + tl.arange(0, {block})")
        w.line(f"tile = tl.load({source} + start + col, col < {cols}, {w.pick(0, 0, 2)}).to(tl.int32)")
        if w.chance(0.3):
            w.line(f"tile += tl.load({matrix()} + {w.pick('start + ', '')}col, col < {cols}, 1).to(tl.int32)")
        w.line(
            w.pick(
                "lanes += tile * (col % 5)",
                "carry += tl.sum(tile * col)",
                "carry = tl.maximum(carry, tl.max(tl.where(tile > 0, col, 0)))",
                "carry += tl.argmax(tile, 0)",
            )
        )
        if w.chance(0.5):
            target = w.pick(source, *[matrix(w.pick(dtype, dtype, dtype, "int32"))] * (15 if rereads else 5))
            w.line(f"tl.store({target} + start + col, (tile + carry + col) % 7, col < {cols})")

    begin = w.pick(0, 0, 0, w.argument("n", w.pick(3, 16)))
    for _ in range(walks):
        with w.block(f"for first in range({w.pick(*[begin] * (9 if rereads else 3), 0)}, {cols}, {block}):"):
            visit("first")
    if walks == 0:
        visit(0)
    totals = w.argument("p", Buffer(w.array("int32", rows, small=True)))
    w.line(f"tl.store({totals} + tl.program_id(0), carry + tl.sum(lanes))")
    return (rows,), warps
