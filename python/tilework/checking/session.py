"""Turns checking on and off, and passes each launch's findings to whoever asked for them."""

import json
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilework import _core
from tilework.checking.report import ADVICE, Report
from tilework.errors import kernel_error
from tilework.runtime import call_site

LOG_VARIABLE = "TILEWORK_CHECK_LOG"
"""Names a file that starts with a line of options, and to which every process adds a line for each launch."""


@dataclass(eq=False)
class _Session:
    nan: bool
    ignore: Collection[str]
    add_launch: Callable[[list[dict[str, Any]]], None]
    is_command: bool = False


_sessions: list[_Session] = []
_lock = threading.RLock()


def _listeners() -> list[_Session]:
    """The innermost session, and the command, which answers for every launch."""
    return [session for session in _sessions if session.is_command or session is _sessions[-1]]


def _tell_launcher() -> None:
    _core.set_checking(bool(_sessions), any(session.nan for session in _listeners()))


@contextmanager
def check(*, nan: bool = False, ignore: Collection[str] = (), raises: bool = True) -> Iterator[Report]:
    """Checks every launch within a `with` block, in every thread, and gives the report that is being filled.

    `nan` also looks for the first NaN that is stored, and `ignore` lists codes to leave out. Unless `raises` is false,
    findings raise a KernelError with the code "check-failed" at the end of the block.
    """
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if unknown := sorted(ignored - set(ADVICE)):
        raise kernel_error("bad-option", f"no finding has the code '{unknown[0]}'; choose from {', '.join(ADVICE)}")
    report = Report()
    session = _Session(bool(nan), ignored, report._add_launch)
    with _lock:
        join_command()
        _sessions.append(session)
        _tell_launcher()
    try:
        yield report
    except Exception as error:
        if raises and report.findings:
            error.add_note(f"Before this, tilework.check found:\n\n{report}")
        raise
    finally:
        with _lock:
            _sessions.remove(session)
            _tell_launcher()
    if raises and report.findings:
        raise kernel_error("check-failed", str(report))


def join_command() -> None:
    """Checks from now on if this process descends from a `tilework check` that is still running."""
    with _lock:
        path = os.environ.get(LOG_VARIABLE)
        if _sessions or not path or not os.path.exists(path):
            return
        with open(path) as log:
            options = json.loads(log.readline())
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        _sessions.append(
            _Session(options["nan"], options["ignore"], partial(_append_line, descriptor), is_command=True)
        )
        _tell_launcher()


def _append_line(descriptor: int, findings: list[dict[str, Any]]) -> None:
    # One unbuffered write, so that processes do not interleave and a crash loses nothing.
    os.write(descriptor, f"{json.dumps(findings)}\n".encode())


def record_launch(grid: list[int], findings: list[dict[str, Any]]) -> None:
    site = call_site.find() if findings else None
    launch = {"file": site and site[0].decode(errors="replace"), "line": site and site[2], "grid": grid}
    with _lock:
        for session in _listeners():
            ignored = {*session.ignore, *_sessions[-1].ignore, *([] if session.nan else ["nan"])}
            session.add_launch([each | {"launch": launch} for each in findings if each["code"] not in ignored])
