"""What to change, for each reason that the compiler gives in a remark. A test holds this to the compiler's list."""

_ALIGN = "Pad rows to a multiple of 16 bytes, start tiles at one, and state what only you know with tl.multiple_of."
_BOUNDS = "Write the mask as comparisons of each index with a scalar bound, joined by &."

ADVICE = {
    "its addresses are not a base plus strides": (
        "TMA cannot gather. Order the data beforehand, or pick whole tiles by a scalar rather than rows by a tile."
    ),
    "its mask is not a set of bounds": _BOUNDS,
    "its mask may cut a 16-byte piece": "Make the bound on the contiguous axis a multiple of 16 bytes.",
    "its base is not an argument": "Pass the tensor as an argument, rather than loading or choosing its address.",
    "its elements are not contiguous along the axis needed": (
        "Store the operand with a stride of 1 along one axis, which for fp32 and 8-bit types must be the depth."
    ),
    "its rows are shorter than 16 bytes": "Widen the tile along its contiguous axis.",
    "it is not aligned to 16 bytes": _ALIGN,
    "its rows are not aligned to 16 bytes": _ALIGN,
    "it fills with something other than zero": "Load with other=0, and apply tl.where to the result.",
    "it has too many axes": "Load tiles of at most three axes.",
    "a stride is negative, or not a function of the arguments": "Pass each stride as an argument that is not negative.",
    "it is too large": "Use a smaller tile.",
    "other accesses are ordered with it": "Write to a tensor that the kernel does not otherwise touch.",
    "it must follow a store or an atomic": (
        "Move the store or the atomic out of the loop, or aim it at a tensor that shares no storage with this one."
    ),
    "it depends on a product, a reduction or written memory": (
        "Compute the address from indices and read-only memory alone, if need be in an earlier kernel."
    ),
    "a `break` or a test on computed values decides if it runs": (
        "Take the break, return or test on results out of the loop, and mask the trips that should not count instead."
    ),
    "its loop has a `break`, or is a `while`": "Use a `for` with no break or return.",
    "two stages do not fit in shared memory": "Use smaller tiles, above all along the depth of the product.",
    "programs may wait for each other": "Use relaxed atomics and no spin loop, or finish the work in a second kernel.",
    "emulated, as": "On this GPU, prefer fp16 or fp32 there.",
    "each product is split": "Use smaller tiles, above all along the depth of the product.",
    "pinned to its threads, for a print": "Remove the print, and make inline PTX pure.",
    "the row is not kept in shared memory": "Read the row twice with the same bounds and masks, from aligned memory.",
    "the kernel has a barrier, a volatile load or an ordered atomic": 'Use sem="relaxed", or pad rows to 16 bytes.',
    "its tiles cannot be rotated": _ALIGN,
    "the row is not realigned": _ALIGN,
    "the row sum is finished in every trip": "Only rescale and add to the total in the loop, and use it afterwards.",
    "every trip is masked": "Compare the loop's indices with an upper bound, or mask in a loop of its own.",
    "the loop's loads do not start early": (
        "Step by a constant through memory that the kernel does not write, or launch more programs."
    ),
}
"""These mark what makes a kernel slower than it could be."""

HARMLESS = ("it is switched off", "the product is too narrow to gain from it", "programs differ in length")
