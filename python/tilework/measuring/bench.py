"""A fair comparison of a kernel with its baselines."""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tilework.errors import kernel_error
from tilework.measuring import agreement, arrays
from tilework.measuring.ceilings import Ceilings
from tilework.measuring.device import Contention, Host, describe_machine, device_of
from tilework.measuring.launches import Launch, intercepting
from tilework.measuring.report import Report, sources_of
from tilework.measuring.reuse import KeptResults, spans_held_by
from tilework.measuring.work import Tally, Work, total_of

Contender = Callable[..., Any]
_LEAST_RAGGED = 16


def _without_numpy(size: Any) -> Any:
    if isinstance(size, Mapping):
        return {name: _without_numpy(value) for name, value in size.items()}
    if type(size) in (tuple, list):
        return type(size)(map(_without_numpy, size))
    return size.tolist() if isinstance(size, np.generic | np.ndarray) else size


def _made_ragged(size: Any) -> Any:
    if isinstance(size, Mapping):
        return {name: _made_ragged(value) for name, value in size.items()}
    if isinstance(size, tuple | list):
        return tuple(map(_made_ragged, size))
    return size - 1 - size % 2 if type(size) is int and size > _LEAST_RAGGED else size


def _plain(size: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(size, Mapping):
        return {str(name): _plain(value) for name, value in size.items()}
    if isinstance(size, tuple | list):
        return list(map(_plain, size))
    return size if isinstance(size, int | float | str | None) else str(size)


def _gradients(results: Any, inputs: Any) -> Any:
    """For a fixed random gradient of the results, which is the same whatever their precision."""
    torch = sys.modules["torch"]
    outputs = [result for result in arrays.arrays_in(results) if getattr(result, "requires_grad", False)]
    if not outputs:
        raise kernel_error("bad-benchmark", "the inputs need gradients, and no result has any")
    random = torch.Generator().manual_seed(0)
    seeds = [(torch.randint(-8, 9, output.shape, generator=random) / 8).to(output) for output in outputs]
    return torch.autograd.grad(outputs, _learning(inputs), seeds, materialize_grads=True)


def _learning(inputs: Any) -> list[Any]:
    return [array for array in arrays.arrays_in(inputs) if getattr(array, "requires_grad", False)]


def _outcome(contender: Contender, inputs: tuple[Any, ...], is_wanted: bool = False) -> dict[str, Any]:
    """All that a call gives or changes, by the name that a message gives it."""
    with agreement.poisoned_allocations(is_wanted):
        results = contender(*inputs)
        found = {f"result {i}": leaf for i, leaf in enumerate(arrays.leaves(results))}
        if _learning(inputs):
            found |= {f"gradient {i}": gradient for i, gradient in enumerate(_gradients(results, inputs))}
    # A later call may return the same buffers.
    return dict(arrays.copied(found)) | {f"input {i}": array for i, array in enumerate(arrays.arrays_in(inputs))}


def _reuse_freed_memory() -> None:
    """By default glibc unmaps large blocks, so whoever allocates would be timed with page faults."""
    for setting, value in (-1, 2**31 - 1), (-4, 0):  # M_TRIM_THRESHOLD and M_MMAP_MAX
        getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)(setting, value)


@dataclass
class _Case:
    contenders: Mapping[str, Contender]
    inputs: tuple[Any, ...]
    device: Host
    announce: Callable[[str], None]

    def __post_init__(self) -> None:
        self.entries: dict[str, dict[str, Any]] = {name: {"status": "unchecked"} for name in self.contenders}
        self.work: Work | None = None
        self.kept = KeptResults()
        if not all(getattr(array, "is_leaf", True) for array in arrays.arrays_in(self.inputs)):
            self.inputs = arrays.copied(self.inputs)

    def working(self) -> list[str]:
        return [name for name, entry in self.entries.items() if entry["status"] in ("right", "unchecked")]

    def attempt(self, name: str, action: Callable[[], Any]) -> Any:
        self.announce(name)
        try:
            return action()
        except Exception as error:
            self.entries[name] |= {"status": "failed", "problem": f"{type(error).__name__}: {error}"}
            return None

    def call_first(self, name: str, counts: bool) -> None:
        launches: list[tuple[bool, float, float]] = []
        tallies, counting = [], 0.0

        def receive(launch: Launch) -> None:
            nonlocal counting
            launches.append((launch.is_tuned, launch.preparing, launch.compiling))
            start = time.perf_counter()
            if not launch.is_warmup:
                tallies.append(Tally(launch))
            counting += time.perf_counter() - start
            launch.start()

        inputs, held = arrays.copied(self.inputs), spans_held_by(self.contenders[name])
        start = time.perf_counter()
        with intercepting(receive):
            results = self.contenders[name](*inputs)
        self.device.wait()
        self.entries[name] |= {
            "first_call_seconds": time.perf_counter() - start - counting,
            "compile_seconds": sum(compiling + preparing * (not tuned) for tuned, preparing, compiling in launches),
            "tune_seconds": sum(preparing for tuned, preparing, _ in launches if tuned),
        }
        if tallies and counts:
            work = total_of(tally.work for tally in tallies)
            self.entries[name]["work"] = work.to_json()
            self.work = self.work or work
        self.kept.note(results, held, tallies)

    def outcome(self, contender: Contender, inputs: tuple[Any, ...], is_wanted: bool = False) -> dict[str, Any]:
        with self.kept.poisoned(is_wanted):
            return _outcome(contender, inputs, is_wanted)

    def is_telling(self, wanted: dict[str, Any]) -> bool:
        """Whether a contender that does nothing would be found out."""
        before = {f"input {i}": array for i, array in enumerate(arrays.arrays_in(self.inputs))}
        return any(
            agreement.difference(value, before[what], 0) if what in before else not agreement.says_nothing(value)
            for what, value in wanted.items()
        )

    def check(self, name: str, wanted: dict[str, Any], tolerance: float | None, has_reference: bool) -> None:
        found = self.outcome(self.contenders[name], arrays.copied(self.inputs))
        problems = [f"gives {', '.join(found)} for {', '.join(wanted)}"] if found.keys() != wanted.keys() else []
        for what in wanted if not problems else ():
            pair = found[what], wanted[what]
            # A baseline has rounding errors of its own.
            usual = (1 if has_reference else 2) * max(map(agreement.tolerance_for, pair))
            problem = agreement.difference(*pair, usual if tolerance is None else tolerance)
            if not problem and tolerance is None:
                problem = agreement.coarseness(*pair, arrays.arrays_in(self.inputs) if has_reference else None)
            if problem:
                problems.append(f"{what} {problem}")
        if problems:
            self.entries[name] |= {"status": "wrong", "problem": problems[0]}
        elif self.is_telling(wanted):
            self.entries[name]["status"] = "right"

    def check_all(self, reference: Contender | None, tolerance: float | None) -> None:
        names = self.working()
        if reference is not None:
            self.announce("the reference")
            wanted = self.outcome(reference, arrays.widened(self.inputs), True)
        elif len(names) < 2 or names[-1] != list(self.contenders)[-1]:
            return
        else:
            last = names.pop()
            wanted = self.attempt(last, partial(self.outcome, self.contenders[last], arrays.copied(self.inputs), True))
        for name in names if wanted is not None else ():
            self.attempt(name, partial(self.check, name, wanted, tolerance, reference is not None))

    def time_all(self, rounds: int, is_cold: bool) -> None:
        samples: dict[str, list[float]] = {name: [] for name in self.working()}
        latest: dict[str, Any] = {}

        def sample(name: str) -> None:
            def run() -> None:
                latest[name] = self.contenders[name](*self.inputs)

            # The last results are evicted and then freed, since the next are likely to take their place.
            if is_cold:
                self.device.evict(arrays.arrays_in([self.inputs, latest.get(name)]))
            latest.pop(name, None)
            samples[name].append(self.device.seconds(run))

        for turn in range(rounds + 1):
            names = self.working()
            for name in names[::-1] if turn % 2 else names:
                self.attempt(name, partial(sample, name))
        for name in self.working():
            times = samples[name][1:]
            low, median, high = statistics.quantiles(times, method="inclusive")
            self.entries[name] |= {"seconds": median, "quartiles": [low, high], "samples": times}


def bench(
    contenders: Mapping[str, Contender],
    inputs: Callable[..., Any],
    sizes: Sequence[Any] = ((),),
    *,
    reference: Contender | None = None,
    ragged: Sequence[Any] | None = None,
    tolerance: float | None = None,
    rounds: int = 15,
    cold: bool = True,
    roofline: bool = True,
    announce: Callable[..., None] = lambda name, size: None,
) -> Report:
    """Checks and then times each contender on `inputs(size)`, for each size. docs/measuring.md has the method.

    A size that is a tuple or a dict is unpacked. Results are checked against `reference`, which gets float64 inputs, or
    else against the last contender. The `ragged` sizes are only checked; by default that is the first size, made odd.
    """
    sizes = [_without_numpy(size) for size in sizes]
    if not contenders or not sizes or rounds < 3:
        raise kernel_error("bad-benchmark", "a benchmark needs a contender, a size and at least 3 rounds")
    if ragged is None:
        ragged = [size for size in [_made_ragged(sizes[0])] if _plain(size) not in _plain(sizes)]
    ragged = [_without_numpy(size) for size in ragged]
    _reuse_freed_memory()
    cases, ceilings, device, contention = [], None, Host(), Contention()
    for size, is_timed in [(size, True) for size in sizes] + [(size, False) for size in ragged]:
        announce("the inputs", _plain(size))
        made = (
            inputs(**size)
            if isinstance(size, Mapping)
            else inputs(*size)
            if isinstance(size, tuple | list)
            else inputs(size)
        )
        device = device_of(made)
        case = _Case(
            contenders,
            tuple(made) if isinstance(made, tuple | list) else (made,),
            device,
            partial(announce, size=_plain(size)),
        )
        for name in contenders:
            case.attempt(name, partial(case.call_first, name, is_timed))
        case.check_all(reference, tolerance)
        if is_timed:
            case.time_all(rounds, cold)
        for entry in case.entries.values():
            if case.work and "seconds" in entry:
                entry["bytes_per_second"] = case.work.least_bytes / entry["seconds"]
                entry["operations_per_second"] = case.work.operations / entry["seconds"]
                if roofline:
                    announce("the ceilings", _plain(size))
                    ceilings = ceilings or Ceilings(device)
                    entry |= ceilings.place(case.work, entry["seconds"])
        work = case.work and case.work.to_json()
        cases.append({"size": _plain(size), "is_timed": is_timed, "work": work, "contenders": case.entries})
    return Report.of(
        "bench",
        status="failed"
        if any("problem" in entry for case in cases for entry in case["contenders"].values())
        else "passed",
        machine=describe_machine(device, contention),
        ceilings=ceilings and ceilings.known,
        is_cold=cold,
        cases=cases,
        sources=sources_of(line for case in cases if case["work"] for line in case["work"]["lines"]),
    )
