"""Times the kernels of Triton's Gluon tutorials for Ampere and Hopper, from its checkout, under Tilework and Triton.

The two take turns in processes of their own. Without a GPU, each kernel only runs once, small, on the simulator.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from machine import Machine, best_device, torch
from throughput import median_seconds


def copies(m, tutorials):
    from triton.experimental.gluon import language as gl

    x = m.normal(*m.sizes(gpu=(16384, 16384), tiny=(128, 256)), dtype="float32")
    out, flat = torch.empty_like(x), x.view(-1)
    yield "01 scalar copy", partial(tutorials["01"].memcpy, flat[: len(flat) // 16], out.view(-1), 2048)
    for run in 1, 4, 16:
        layout = gl.BlockedLayout([run], [32], [4], [0])
        yield f"02 copy, runs of {run}", partial(tutorials["02"].memcpy_1d_impl, flat, out.view(-1), 2048, layout, 4)
    layout = gl.BlockedLayout([1, 1], [1, 32], [1, 4], [1, 0])
    yield "02 copy of rows", partial(tutorials["02"].memcpy_2d_impl, x, out, 1, 2048, layout, 4)
    yield "02 transposing copy", partial(tutorials["02"].memcpy_2d_inout, x, out.view(x.shape[::-1]).T)

    operands, plain = (x, x.clone(), out), gl.SwizzledSharedLayout(1, 1, 1, [1, 0])
    yield "03 add", partial(tutorials["03"].elementwise_add, *operands)
    yield "03 add by cp.async", partial(tutorials["03"].elementwise_add_cpasync, *operands, plain)
    for buffers in 2, 3:
        yield (
            f"03 add, {buffers} buffers",
            partial(tutorials["03"].elementwise_add_pipelined, *operands, 32, 64, buffers),
        )
    for config in (32, 64, 2), (64, 128, 3):
        yield f"04 add by TMA {config}", partial(tutorials["04"].elementwise_add_tma, *operands, *config)
    yield "08 add with roles", partial(tutorials["08"].elementwise_add_warp_specialized, *operands, 64, 128, 3, 1, 4)


def products(m, tutorials):
    wgmma, persistence = tutorials["05"], tutorials["07"]
    small = [m.normal(*shape, dtype="float16") for shape in ((64, 128), (128, 128))]
    small += [m.normal(64, 128, dtype="float32") for _ in range(2)]
    for in_registers in False, True:
        yield f"05 one product{', from registers' * in_registers}", partial(wgmma.small_mma, *small, 128, in_registers)
    rows, depth = m.sizes(gpu=(8192, 4096), tiny=(256, 320))
    operands = [m.normal(*shape, dtype="float16") for shape in ((rows, depth), (depth, rows), (rows, rows))]
    for config in (128, 256, 256, 8), (64, 256, 128, 4):
        yield f"05 blocked {config}", partial(wgmma.blocked_matmul, *operands, *config[:3], False, config[3])
    for config in (128, 256, 128, 8), (64, 256, 64, 4):
        yield f"05 pipelined {config}", partial(wgmma.blocked_matmul_pipelined, *operands, *config)
    for config in (128, 256, 128, 2, 8), (128, 256, 64, 3, 8), (128, 256, 64, 4, 8):
        yield f"07 pipelined {config}", partial(persistence.matmul_pipelined, *operands, *config)
    for scheduler in persistence.PersistentTileScheduler, persistence.GroupedPersistentTileScheduler(8):
        arguments = *operands, 128, 256, 64, 3, 8, scheduler
        yield f"07 persistent, {scheduler.__name__}", partial(persistence.persistent_matmul, *arguments)
    if m.device == "cuda":  # It ends with a load in flight, which the simulator refuses.
        yield "07 persistent and pipelined", partial(persistence.persistent_matmul_pipelined, *arguments)


def time_all(folder, rounds):
    sys.path[1:1] = [str(folder), str(Path(__file__).parents[1] / "scripts")]
    m = Machine(best_device(), "gpu" if best_device() == "cuda" else "tiny")
    if m.device == "cpu":
        importlib.import_module("outside_suite.host_device").stand_in_for_gpu(None)
    tutorials = {path.name[:2]: importlib.import_module(path.stem) for path in folder.glob("0[1-578]-*.py")}
    runs = dict([*copies(m, tutorials), *products(m, tutorials)])
    for run in runs.values():
        run()
    print(json.dumps(median_seconds(m, runs, rounds) if m.device == "cuda" else dict.fromkeys(runs)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--rounds", type=int, default=15, help="timings of each kernel in each turn")
    parser.add_argument("--turns", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="print the times under whatever `import triton` gives")
    args = parser.parse_args()
    if not (folder := args.checkout / "python/tutorials/gluon").is_dir():
        parser.error(f"{args.checkout} lacks the Gluon tutorials")
    if args.alone:
        return time_all(folder, args.rounds)

    def turn(*launcher):
        command = [sys.executable, *launcher, __file__, args.checkout, "--alone", f"--rounds={args.rounds}"]
        settings = os.environ | {"TILEWORK_TARGET": "sm_90a"}
        return json.loads(
            subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
        )

    if best_device() == "cpu":
        return print(f"{len(turn('-m', 'tilework', 'run'))} kernels ran on the simulator")
    ours, theirs = zip(*((turn("-m", "tilework", "run"), turn()) for _ in range(args.turns)), strict=True)
    print(f"{torch.cuda.get_device_name():64}{'Tilework':>12}{'Triton':>12}   speed")
    for name in ours[0]:
        mine, other = (min(times[name] for times in turns) for turns in (ours, theirs))
        print(f"{name:64}{mine * 1e6:9.1f} us{other * 1e6:9.1f} us{other / mine:8.3f}")


if __name__ == "__main__":
    main()
