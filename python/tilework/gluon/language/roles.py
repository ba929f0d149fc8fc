"""Who runs what: the warp roles of an explicit kernel, and the pins of an ordinary one."""

from collections.abc import Sequence
from typing import Any

import tilework.language as tl
from tilework.gluon.language.primitives import _fork, emit, integer, operation, refuse, require_gpu
from tilework.language.extra.cuda import num_warps
from tilework.language.target_info import is_cuda

WARPS_PER_GROUP = 4


def _warps(count: Any, name: str, most: int) -> int:
    if integer(count, name, 1, most).bit_count() != 1:
        refuse("invalid-argument", f"{name} must be a power of two, not {count}")
    return int(count)


@operation
def warp_specialize(
    functions_and_args: Sequence[tuple[Any, Sequence[Any]]],
    worker_num_warps: Sequence[int],
    worker_num_regs: Sequence[int] | None = None,
) -> Any:
    """Runs the first function on the kernel's own warps and each of the others, at the same time, on further warps.

    It gives the first one's result when all have returned. Workers take scalars, descriptors and shared memory. On
    Hopper their threads get the registers asked for, or else an even share, and the first function gets the rest.
    """
    require_gpu(7, "warp_specialize")
    parts = functions_and_args
    is_part = [isinstance(part, tuple) and len(part) == 2 and isinstance(part[1], tuple) for part in parts]
    if not is_part or not all(is_part):
        refuse("invalid-argument", "warp_specialize takes pairs of a function and a tuple of its arguments")
    if any(len(counts) != len(parts) - 1 for counts in (worker_num_warps, worker_num_regs or worker_num_warps)):
        refuse("invalid-argument", f"give a count of warps and of registers for each of the {len(parts) - 1} workers")
    if num_warps() % WARPS_PER_GROUP:
        refuse("bad-option", f"warp_specialize needs a num_warps of at least {WARPS_PER_GROUP}, not {num_warps()}")
    workers = []
    for index, warps in enumerate(worker_num_warps):
        registers = integer(worker_num_regs[index], "a worker's registers", 1, 256) if worker_num_regs else 0
        workers += [_warps(warps, "a worker's warps", 16), registers]
    return _fork(parts, workers)


@operation
def thread_barrier() -> None:
    """All warps of the current role meet."""
    tl.debug_barrier()


@operation
def num_ctas() -> int:
    """A program is always one block."""
    return 1


@operation
def pin_schedule(
    *,
    occupancy: int | None = None,
    cluster: int | None = None,
    consumer_warps: int | None = None,
    producer_warps: int | None = None,
    producer_registers: int | None = None,
) -> None:
    """Takes some decisions about the whole kernel from the compiler. It has no effect but on NVIDIA's GPUs.

    `occupancy` is the blocks on a multiprocessor, and `cluster` the blocks that share loads, 1 or 2. The consumer's
    warps compute; the producer's, 0 or more, load ahead for them, with `producer_registers` for each thread.
    """
    registers = producer_registers
    if registers is not None and integer(registers, "producer_registers", 24, 248) % 8:
        refuse("invalid-argument", f"producer_registers must be a multiple of 8, not {registers}")
    pins = [
        None if occupancy is None else integer(occupancy, "occupancy", 1, 16),
        None if cluster is None else integer(cluster, "cluster", 1, 2),
        None if consumer_warps is None else _warps(consumer_warps, "consumer_warps", 32),
        producer_warps and _warps(producer_warps, "producer_warps", WARPS_PER_GROUP),
        registers,
    ]
    if is_cuda():
        emit("pins", attributes=[-1 if pin is None else pin for pin in pins])
