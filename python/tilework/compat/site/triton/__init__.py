"""Tilework under Triton's name. See `tilework.compat.replacement`."""

from tilework.compat.replacement import become_triton as _become_triton

_become_triton(globals())
