"""Tilework under Triton's name. See `tilework.compat.replacement`."""

import os
import sys
from functools import partial

from tilework.compat.replacement import Finder, find_attribute, include_inductors_workers

__version__ = os.environ.get("TILEWORK_TRITON_VERSION") or "3.6.0"
__getattr__ = partial(find_attribute, __name__, ["tilework"])

sys.meta_path.insert(0, Finder)
include_inductors_workers()
