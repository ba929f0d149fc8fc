"""A transformation says that it applied, or why not, and keeps silent about kernels that lack its pattern."""

import pytest
from check_support import kernel_of
from gpu_support import overriding, says

import tilework.language as tl

SOFTMAX = """
rows, dims = tl.arange(0, 128), tl.arange(0, 64)
query = tl.load(x + rows[:, None] * 64 + dims)
acc, peak, total = tl.zeros([128, 64], tl.float32), tl.zeros([128], tl.float32), tl.zeros([128], tl.float32)
for first in range(0, n, 64):
    keys = first + dims
    scores = tl.dot(query, tl.load(x + keys[:, None] * 64 + dims).T)
    scores = tl.where({seen}, scores, -100.0)
    higher = tl.maximum(peak, tl.max(scores, 1))
    weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
    peak, total = higher, total * {decay} + tl.sum(weights, 1)
    acc = tl.dot(weights.to(tl.float16), tl.load(x + 4096 + keys[:, None] * 64 + dims), acc * {rescale}[:, None])
tl.store(out + rows[:, None] * 64 + dims, acc / total[:, None])
"""

PRODUCT = """
side = tl.arange(0, 64)
square = side[:, None] * 64 + side
acc = tl.zeros([64, 64], tl.float32)
for first in range(n):
    acc = tl.dot(tl.load(x + first * 4096 + square), tl.load(x + first * 8192 + square), acc)
tl.store(out + square, acc {epilogue})
"""

TWO_PRODUCTS = """
side = tl.arange(0, 64)
square = side[:, None] * 64 + side
a, acc = tl.load(x + square), tl.zeros([64, 64], tl.float32)
for first in range(n):
    b = tl.load(x + first * 4096 + square)
    acc = tl.dot(tl.exp(tl.dot(a, b)).to(tl.float16), b, acc)
    acc += tl.dot(a, tl.load(x + first * 8192 + square)) * acc
tl.store(out + square, acc)
"""

ROW = (
    "c = tl.arange(0, 2048)\ntl.store(out + pid * n + c, {}(tl.load(x + pid * n + c, c < n, 0).to(tl.float32)), c < n)"
)
WALK = "for k in range(0, n, {}):\n    tl.store(out + k * 8 + i, tl.load({} + k * 8 + i) + 1)"


def softmax(seen="keys[None, :] <= rows[:, None]", decay="decay", rescale="decay"):
    return SOFTMAX.format(seen=seen, decay=decay, rescale=rescale)


def compiled(body, n=1024, warps=8):
    kernel = kernel_of(body, x=None, out=None, n=None)
    with overriding(kernel, force="stagger,overlap,lookahead"):
        return kernel.warmup(tl.float16, tl.float16, n, num_warps=warps, target="sm_90a")


@pytest.mark.parametrize(
    ("remark", "said_of", "not_said_of"),
    [
        ("in every trip: the loop reads the total", softmax(rescale="total"), softmax()),
        ("in every trip: the total is scaled", softmax(decay="higher"), softmax()),
        ("every trip is masked", softmax(seen="keys[None, :] % 3 == 0"), softmax()),
        ("every trip is masked", softmax(seen="keys[None, :] > rows[:, None]"), softmax(seen="scores > 0")),
        ("take turns", softmax(), PRODUCT.format(epilogue="")),
        ("start first", TWO_PRODUCTS, softmax()),
        ("stay in flight", PRODUCT.format(epilogue=""), ROW.format("")),
        ("input arrives during", PRODUCT.format(epilogue="+ tl.load(x + square + 64)"), PRODUCT.format(epilogue="")),
        ("do not start early: the kernel may write", WALK.format(1, "out"), WALK.format(1, "x")),
    ],
    ids=lambda text: text if len(text) < 45 and "\n" not in text else "",
)
def test_a_remark_is_made_only_where_it_is_true(remark, said_of, not_said_of):
    warps = 8 if "128" in said_of else 4
    assert says(compiled(said_of, warps=warps), remark)
    assert not says(compiled(not_said_of, warps=warps), remark)


@pytest.mark.parametrize(
    ("function", "n", "is_refused"), [("tl.cumsum", 1021, True), ("tl.cumsum", 1024, False), ("tl.exp", 1021, False)]
)
def test_an_unaligned_row_says_why_it_stays_so(function, n, is_refused):
    assert says(compiled(ROW.format(function), n), "not realigned: its tiles cannot be rotated") == is_refused
