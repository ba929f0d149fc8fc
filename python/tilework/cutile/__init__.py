"""cuTile's language, as a second vocabulary of the compiler: `import tilework.cutile as ct`."""

from tilework.cutile import tune
from tilework.cutile.annotations import ArrayAnnotation, Constant, ConstantAnnotation, IndexedWithInt64, ListAnnotation, ScalarInt64
from tilework.cutile.arithmetic import add, bitwise_and, bitwise_lshift, bitwise_not, bitwise_or, bitwise_rshift, bitwise_xor, cdiv, divmod, equal, floordiv, greater, greater_equal, less, less_equal, maximum, minimum, mod, mul, negative, not_equal, pow, sub, truediv, where
from tilework.cutile.arrays import Array, TiledView, load, num_tiles, store
from tilework.cutile.conversions import astype, bitcast, pack_to_bytes, unpack_from_bytes
from tilework.cutile.directives import assert_, assume_divisible_by, bid, ensure_constant, grid_dependency_control_launch_dependents, grid_dependency_control_wait, num_blocks, static_assert, static_eval, static_iter
from tilework.cutile.dtypes import DType, bfloat16, bool_, float8_e4m3fn, float8_e5m2, float16, float32, float64, int8, int16, int32, int64, tfloat32, uint8, uint16, uint32, uint64
from tilework.cutile.elements import Slice, atomic_add, atomic_and, atomic_cas, atomic_max, atomic_min, atomic_or, atomic_xchg, atomic_xor, gather, load_advanced_indexing, scatter, store_advanced_indexing
from tilework.cutile.errors import TileCompilerExecutionError, TileError, TileInternalError, TileRecursionError, TileStaticAssertionError, TileStaticEvalError, TileSyntaxError, TileTypeError, TileUnsupportedFeatureError, TileValueError
from tilework.cutile.functions import function
from tilework.cutile.kernels import ByTarget, kernel, launch
from tilework.cutile.maths import abs, atan2, ceil, cos, cosh, exp, exp2, floor, isnan, log, log2, rsqrt, sin, sinh, sqrt, tan, tanh
from tilework.cutile.modes import MemoryOrder, MemoryScope, PaddingMode, RoundingMode
from tilework.cutile.printing import print, printf
from tilework.cutile.products import matmul, mma
from tilework.cutile.reductions import argmax, argmin, cumprod, cumsum, max, min, prod, reduce, scan, sum
from tilework.cutile.shapes import arange, astile, broadcast_to, cat, expand_dims, extract, full, insert, ones, permute, reshape, transpose, zeros
from tilework.cutile.tiles import Scalar, Tile
from tilework.cutile.tune import compiler_timeout

__version__ = "1.6.0"
"""The release of cuTile that this follows."""

__all__ = ['Array', 'ArrayAnnotation', 'ByTarget', 'Constant', 'ConstantAnnotation', 'DType', 'IndexedWithInt64', 'ListAnnotation', 'MemoryOrder', 'MemoryScope', 'PaddingMode', 'RoundingMode', 'Scalar', 'ScalarInt64', 'Slice', 'Tile', 'TileCompilerExecutionError', 'TileError', 'TileInternalError', 'TileRecursionError', 'TileStaticAssertionError', 'TileStaticEvalError', 'TileSyntaxError', 'TileTypeError', 'TileUnsupportedFeatureError', 'TileValueError', 'TiledView', 'abs', 'add', 'arange', 'argmax', 'argmin', 'assert_', 'assume_divisible_by', 'astile', 'astype', 'atan2', 'atomic_add', 'atomic_and', 'atomic_cas', 'atomic_max', 'atomic_min', 'atomic_or', 'atomic_xchg', 'atomic_xor', 'bfloat16', 'bid', 'bitcast', 'bitwise_and', 'bitwise_lshift', 'bitwise_not', 'bitwise_or', 'bitwise_rshift', 'bitwise_xor', 'bool_', 'broadcast_to', 'cat', 'cdiv', 'ceil', 'compiler_timeout', 'cos', 'cosh', 'cumprod', 'cumsum', 'divmod', 'ensure_constant', 'equal', 'exp', 'exp2', 'expand_dims', 'extract', 'float16', 'float32', 'float64', 'float8_e4m3fn', 'float8_e5m2', 'floor', 'floordiv', 'full', 'function', 'gather', 'greater', 'greater_equal', 'grid_dependency_control_launch_dependents', 'grid_dependency_control_wait', 'insert', 'int16', 'int32', 'int64', 'int8', 'isnan', 'kernel', 'launch', 'less', 'less_equal', 'load', 'load_advanced_indexing', 'log', 'log2', 'matmul', 'max', 'maximum', 'min', 'minimum', 'mma', 'mod', 'mul', 'negative', 'not_equal', 'num_blocks', 'num_tiles', 'ones', 'pack_to_bytes', 'permute', 'pow', 'print', 'printf', 'prod', 'reduce', 'reshape', 'rsqrt', 'scan', 'scatter', 'sin', 'sinh', 'sqrt', 'static_assert', 'static_eval', 'static_iter', 'store', 'store_advanced_indexing', 'sub', 'sum', 'tan', 'tanh', 'tfloat32', 'transpose', 'truediv', 'tune', 'uint16', 'uint32', 'uint64', 'uint8', 'unpack_from_bytes', 'where', 'zeros']
