"""Lets Inductor compile for an H100 and launch what it compiles, on a machine without one.

A function of CPU tensors is traced as usual, and each graph is relabelled as being on cuda:0 just before Inductor
lowers it. The code that results runs on the CPU tensors. PyTorch's own C++ launcher loads plain kernels into the mock
driver, which hands each launch to the simulator; the other kernels reach the simulator through Tilework's launcher.

Needs `tilework run`, with TILEWORK_LIBCUDA naming the mock, and must be imported before anything uses Inductor.
"""

import contextlib
import ctypes
import os
import re
import sys
import zlib
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch

import tilework
from tilework import _core

H100 = SimpleNamespace(
    name="NVIDIA H100",
    major=9,
    minor=0,
    multi_processor_count=132,
    regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048,
    max_threads_per_block=1024,
    warp_size=32,
    total_memory=80 << 30,
    L2_cache_size=50 << 20,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=227 << 10,
    shared_memory_per_multiprocessor=228 << 10,
    clock_rate=1_980_000,
    gcnArchName="NVIDIA H100",
)
GPU = torch.device("cuda", 0)

launches = Counter()
"""By "plain" and "tilework", the launcher that started them."""
_storages = []
"""The memory of the launch that is under way."""


def _pretend_pytorch_has_a_gpu():
    answers = {
        "get_device_properties": H100,
        "get_device_capability": (9, 0),
        "get_device_name": H100.name,
        "device_count": 1,
        "current_device": 0,
        "_exchange_device": 0,
        "_maybe_exchange_device": 0,
        "set_device": None,
        "synchronize": None,
        "_lazy_init": None,
        "get_rng_state": torch.zeros(16, dtype=torch.uint8),
        "set_rng_state": None,
        "is_bf16_supported": True,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *args, answer=answer, **kwargs: answer)
    torch._C._cuda_getCurrentRawStream = lambda device: 0
    torch._C._dynamo.guards._empty_strided_cuda = torch._C._dynamo.guards._empty_strided_cpu


def _ptx_of(cubin_path):
    """The simulator cannot read machine code, but Tilework puts the PTX beside it."""
    cubin = Path(cubin_path).read_bytes()
    twins = (path for path in Path(os.environ["TRITON_CACHE_DIR"]).glob("*/*.cubin") if path.read_bytes() == cubin)
    return next(twins).with_suffix(".ptx").read_text()


def _simulate(path, name, grid, threads, shared, parameters):
    ptx = _ptx_of(path.decode())
    sizes = [int(bits) // 8 for bits in re.findall(r"\.param \.b(\d+) tw_argument", ptx)]
    values = [ctypes.string_at(parameters[i], size) for i, size in enumerate(sizes)]
    try:
        _core.simulate(ptx, name.decode(), grid[:3], threads, shared, values, _storages)
    except tilework.Error as error:
        print(error, file=sys.stderr)
        return 1
    launches["plain"] += 1
    return 0


_text, _pointer = ctypes.c_char_p, ctypes.POINTER
_Runner = ctypes.CFUNCTYPE(
    ctypes.c_int, _text, _text, _pointer(ctypes.c_uint), ctypes.c_uint, ctypes.c_uint, _pointer(ctypes.c_void_p)
)
_runner = _Runner(_simulate)


def _connect_driver_to_simulator():
    driver = ctypes.CDLL(os.environ["TILEWORK_LIBCUDA"])  # PyTorch finds it by its soname from now on.
    ctypes.c_void_p.in_dll(driver, "mock_runner").value = ctypes.cast(_runner, ctypes.c_void_p).value
    _core.select_host_target("sm_90a")


def _arbitrary_time(thing):
    """Nothing can be timed, so a hash picks among configs, which spreads the choices over them."""
    return 1 + zlib.crc32(str(thing).encode()) / 2**32


def _watch_inductor():
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner
    from torch._inductor.select_algorithm import AlgorithmSelectorCache
    from torch.nn.attention import flex_attention

    def run(self, *args, run=CachingAutotuner.run, **kwargs):
        storages = [arg.untyped_storage() for arg in args if isinstance(arg, torch.Tensor)]
        _storages[:] = [("argument", storage.data_ptr(), storage.nbytes()) for storage in storages]
        before = launches["plain"]
        run(self, *args, **kwargs)
        launches["tilework"] += launches["plain"] == before

    CachingAutotuner.run = run
    CachingAutotuner.bench = lambda self, launcher, *args, **kwargs: _arbitrary_time(
        (self.fn.__name__, launcher.config)
    )
    AlgorithmSelectorCache.benchmark = staticmethod(
        lambda choices, *args, **kwargs: {choice: _arbitrary_time(choice.description) for choice in choices}
    )
    torch._inductor.config.benchmark_epilogue_fusion = False

    # On the CPU, FlexAttention refuses gradients and leaves out what they need.
    options = flex_attention._apply_kernel_options
    flex_attention._apply_kernel_options = lambda *args: {**options(*args), "OUTPUT_LOGSUMEXP": True}
    flex_attention._validate_device = lambda *tensors: None


@contextlib.contextmanager
def launching_stored_binaries():
    """Within it, kernels start from the cubins and numbers that Inductor has stored for its C++ wrapper."""
    from torch._inductor.codecache import CudaKernelParamCache

    def run(self, x, y, z, stream, *rest):
        stored = next(entry for entry in CudaKernelParamCache.cache.values() if entry["mangled_name"] == self.name)
        named = dict(zip(self.src.fn.arg_names, rest[5:], strict=True))
        values = [named[name] for name in stored["call_args"]]
        kinds = "".join("O" if isinstance(value, torch.Tensor) else "i" for value in values)
        launcher, warps, shared = torch._C._StaticCudaLauncher, stored["num_warps"], stored["shared_mem"]
        function = launcher._load_kernel(stored["cubin_path"], self.name, shared, 0)[-3]
        launcher._launch_kernel(function, x, y, z, warps, shared, kinds, tuple(values), stream)

    torch._dynamo.reset()
    torch._inductor.codecache.PyCodeCache.cache_clear()
    with patch.object(tilework.compiler.CompiledKernel, "run", run):
        yield


def _move_to_gpu(graph_module, inputs):
    from torch._subclasses import FakeTensor
    from torch.utils._pytree import tree_map_only

    def moved(fake):
        twin = FakeTensor(fake.fake_mode, torch.empty_strided((), (), dtype=fake.dtype, device="meta"), GPU)
        with torch._subclasses.fake_tensor.in_kernel_invocation_manager(fake.fake_mode):
            twin.set_(fake.untyped_storage(), fake.storage_offset(), fake.shape, fake.stride())
        return twin

    for module in graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.args, node.kwargs = tree_map_only(torch.device, lambda _: GPU, (node.args, dict(node.kwargs)))
            if "val" in node.meta:
                node.meta["val"] = tree_map_only(FakeTensor, moved, node.meta["val"])
        if isinstance(module, torch.fx.GraphModule):
            module.recompile()
    return tree_map_only(FakeTensor, moved, inputs)


def compile_for_gpu(function, dynamic=False, **settings):
    """Like `torch.compile`, with `settings` for Inductor."""
    from torch._inductor.compile_fx import compile_fx, compile_fx_inner

    def lower(graph_module, inputs, **options):
        inputs = _move_to_gpu(graph_module, inputs)
        with patch("torch.cuda.is_available", lambda: True):  # Tracing would try to use it.
            return compile_fx_inner(graph_module, inputs, **options)

    def backend(graph_module, inputs):
        return compile_fx(graph_module, inputs, inner_compile=lower, config_patches=settings)

    return torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic)


_pretend_pytorch_has_a_gpu()
_connect_driver_to_simulator()
_watch_inductor()
torch._subclasses.fake_tensor.init_gpu_context = lambda device: None
torch._functorch.config.enable_autograd_cache = False
