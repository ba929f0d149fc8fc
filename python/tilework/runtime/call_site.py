"""Finds the line of the user's code that started a launch."""

import linecache
import os
import sys
from itertools import islice
from types import FrameType


def find() -> tuple[bytes, bytes, int, int, int] | None:
    """The path, the line's text and number, and the call's column and length in bytes."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "tilework":
        frame = frame.f_back
    if frame is None:
        return None
    path = frame.f_code.co_filename
    first, last, start, end = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    line = first or frame.f_lineno
    text = linecache.getline(path, line, frame.f_globals).rstrip().encode(errors="replace")
    column = start or 0
    stop = end if end is not None and last == first else len(text)
    return os.fsencode(path), text, line, column, max(1, stop - column)
