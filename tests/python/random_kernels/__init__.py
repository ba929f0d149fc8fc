"""Seeded random kernels, whose results on any target must be the interpreter's.

Results are exact by construction. Wherever a target may fuse or reorder float arithmetic (products, sums, dots, atomic
additions), the operands are first made small integers. Approximate functions are stored at once, with a tolerance, and
feed nothing else.
"""
