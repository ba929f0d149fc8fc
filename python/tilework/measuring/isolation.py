"""Runs a benchmark's file, in this process or in a child that may crash or hang."""

import contextlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

from tilework.errors import kernel_error
from tilework.measuring.report import Report

_NAMES = ("contenders", "inputs", "sizes", "reference", "ragged", "tolerance", "rounds", "cold", "roofline")
_KEPT_OUTPUT = 2000


def run_file(path: str, **options: Any) -> Report:
    """The file's variables are the arguments of `bench`, and `options` replace them."""
    from tilework.measuring.bench import bench

    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    names = runpy.run_path(path, run_name="benchmark")
    if missing := [name for name in _NAMES[:2] if name not in names]:
        raise kernel_error("bad-benchmark", f"{path} does not define {' or '.join(missing)}")
    return bench(**{name: names[name] for name in _NAMES if name in names} | options)


def bench_file(path: str | os.PathLike[str], timeout: float | None = 60, **options: Any) -> Report:
    """Runs the benchmark that the file describes in a child process, for at most `timeout` seconds.

    If it does not finish, the report's status is "crashed" or "timed out", and says what was running. The child has all
    the rights of this process: this contains accidents, not attacks.
    """
    with tempfile.TemporaryDirectory(prefix="tilework-bench-") as folder:
        command = [sys.executable, "-X", "faulthandler", "-m", __name__, os.fspath(path), folder, json.dumps(options)]
        with open(f"{folder}/output", "wb") as output:
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0)
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        if status == 0 and Path(folder, "report.json").exists():
            return Report.load(f"{folder}/report.json")
        steps = Path(folder, "steps").read_text().splitlines() if Path(folder, "steps").exists() else []
        running, size = json.loads(steps[-1]) if steps else ("the file", None)
        with open(f"{folder}/output", "rb") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - _KEPT_OUTPUT))
            tail = log.read().decode(errors="replace")
    if status is None:
        cause = f"no end after {timeout:g} s"
    else:
        cause = signal.strsignal(-status) or "a signal" if status < 0 else f"exit status {status}"
    stop = {"running": running, "size": size, "cause": cause, "output": tail}
    return Report.of("bench", status="timed out" if status is None else "crashed", stop=stop, cases=[])


def _main(path: str, folder: str, options: str) -> None:
    with open(f"{folder}/steps", "w", buffering=1) as steps:
        latest = None

        def announce(name: str, size: Any) -> None:
            nonlocal latest
            if latest != (name, size):
                print(json.dumps(latest := (name, size)), file=steps)

        try:
            run_file(path, announce=announce, **json.loads(options)).save(f"{folder}/report.json")
        except Exception:
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)
    os._exit(0)  # Threads that the candidate left behind must not hold the result up.


if __name__ == "__main__":
    _main(*sys.argv[1:])
