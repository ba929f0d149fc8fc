"""PyTorch's operators, and times on a GPU, from PyTorch's profiler."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from tilework.measuring.calls import Call
from tilework.measuring.work import Work

LAUNCH_PREFIX = "tilework launch "
_ELEMENTS = {"float64": "f64", "float16": "f16", "bfloat16": "bf16", "int8": "i8", "float8_e4m3fn": "f8e4m3"}
_IDLE = ("aten::empty", "aten::new_empty", "aten::resize_", "aten::set_", "aten::result_type", "aten::detach")
_PICKING = ("aten::embedding", "aten::index_select", "aten::index", "aten::gather")
_SHAPED_LIKE = (
    "aten::zeros_like",
    "aten::ones_like",
    "aten::full_like",
    "aten::randn_like",
    "aten::rand_like",
    "aten::new_zeros",
)


def _within(event: Any) -> Iterator[Any]:
    yield event
    for child in event.children:
        yield from _within(child)


def _tensors(argument: Any) -> list[Any]:
    return [
        item for item in (argument if isinstance(argument, list) else [argument]) if hasattr(item, "storage_data_ptr")
    ]


def _bytes(tensor: Any) -> int:
    return int(
        math.prod(size for size, stride in zip(tensor.sizes, tensor.strides, strict=False) if stride)
        * tensor.dtype.itemsize
    )


def _product_operations(event: Any, written: float) -> float | None:
    name, inputs = event.name.removeprefix("aten::"), event.extra_fields.inputs
    if name in ("mm", "bmm", "_int_mm", "_scaled_mm", "addmm", "baddbmm"):
        left, right = inputs[1:3] if "add" in name else inputs[:2]
        return float(2 * math.prod(left.sizes) * right.sizes[-1])
    if name == "convolution":
        return float(2 * written / inputs[0].dtype.itemsize * math.prod(inputs[1].sizes[1:]))
    if name == "convolution_backward":
        return float(4 * math.prod(inputs[0].sizes) * math.prod(inputs[2].sizes[1:]))
    if name.startswith("_scaled_dot_product_") and "math" not in name:
        is_backward = "backward" in name
        queries, keys = inputs[is_backward : is_backward + 2]
        schema = _schema(event)
        is_causal = any(
            argument.name == "is_causal" and value for argument, value in zip(schema.arguments, inputs, strict=False)
        )
        return float((10 if is_backward else 4) * math.prod(queries.sizes) * keys.sizes[-2] / (1 + is_causal))
    return None


def _products(event: Any, written: float) -> Counter[str]:
    if not event.name.startswith("aten::") or (count := _product_operations(event, written)) is None:
        return sum((_products(child, written) for child in event.children), Counter())
    first = next(tensor for argument in event.extra_fields.inputs for tensor in _tensors(argument))
    allows_tf32 = first.device.type == "cuda" and import_module("torch").get_float32_matmul_precision() != "highest"
    element = _ELEMENTS.get(str(first.dtype).removeprefix("torch."), "tf32" if allows_tf32 else "f32")
    return Counter({element: int(count)})


def _schema(event: Any) -> Any:
    packet = getattr(import_module("torch").ops.aten, event.name.removeprefix("aten::"), None)
    return getattr(getattr(packet, event.overload_name or "default", None), "_schema", None)


def _operator_call(event: Any) -> Call | None:
    """Nothing for an operator that only makes a view or an empty tensor."""
    schema = _schema(event)
    if schema is None or event.name.startswith(_IDLE):
        return None
    call = Call(event.name, "pytorch", event.start_time_ns, event.end_time_ns, event.duration_time_ns / 1e9)
    for fields in (inner.extra_fields for inner in _within(event)):
        if getattr(fields, "alloc_size", 0) > 0:
            call.writes[fields.ptr] = fields.alloc_size
            call.gpu = fields.device.index if fields.device.type == "cuda" else call.gpu
        elif hasattr(fields, "alloc_size"):
            call.writes.pop(fields.ptr, None)
    for declared, argument in zip(schema.arguments, event.extra_fields.inputs, strict=False):
        is_written = declared.alias_info is not None and declared.alias_info.is_write
        is_only_written = is_written and (
            declared.is_out or event.name in ("aten::copy_", "aten::fill_", "aten::zero_")
        )
        for tensor in _tensors(argument):
            call.gpu = tensor.device.index if tensor.device.type == "cuda" else call.gpu
            if is_written:
                call.writes[tensor.storage_data_ptr] = _bytes(tensor)
            if not is_only_written and event.name not in _SHAPED_LIKE:
                call.reads[tensor.storage_data_ptr] = _bytes(tensor)
    written = sum(call.writes.values())
    if not written:
        return None
    if event.name in _PICKING:
        call.reads = {storage: min(count, written) for storage, count in call.reads.items()}
    call.work = Work(_products(event, written), reads=Counter(call.reads), writes=Counter(call.writes))
    call.work.bytes_requested = call.work.least_bytes
    return call


class Recorder:
    def __init__(self) -> None:
        os.environ.setdefault("KINETO_LOG_LEVEL", "5")  # It calls the lack of a GPU an error.
        self._torch = torch = import_module("torch")
        self.stopped = 0
        """When all work had finished."""
        kinds = torch.profiler.ProfilerActivity
        self._profiler = torch.profiler.profile(
            activities=[kinds.CPU, *[kinds.CUDA] * torch.cuda.is_available()],
            record_shapes=True,
            profile_memory=True,
            acc_events=True,
            experimental_config=torch._C._profiler._ExperimentalConfig(capture_overload_names=True),
        )

    def start(self) -> bool:
        """False if the program's own profiler is running, since PyTorch has only one."""
        if self._torch.autograd._profiler_enabled():
            return False
        self._profiler.start()
        return True

    def stop(self) -> bool:
        """False if the program's own profiler has taken over meanwhile."""
        if self._torch.cuda.is_initialized():
            self._torch.cuda.synchronize()
        self.stopped = time.time_ns()
        if not self._torch.autograd._profiler_enabled():
            return False
        self._profiler.stop()
        return True

    def marking(self, index: int) -> Any:
        """Surrounds one of our launches, so that its time on the GPU can be found."""
        return self._torch._C._profiler._RecordFunctionFast(f"{LAUNCH_PREFIX}{index}")

    def calls(self, ours: list[Call]) -> list[Call]:
        """The operators and other libraries' GPU kernels. Those of `ours` that ran on a GPU get their time there."""
        results = self._profiler.profiler.kineto_results
        on_gpu: dict[int, list[Any]] = {}
        for event in results.events():
            if event.device_type() == self._torch.autograd.DeviceType.CUDA and not event.is_user_annotation():
                on_gpu.setdefault(event.linked_correlation_id(), []).append(event)
        found, pending = [], list(results.experimental_event_tree())
        while pending:
            event = pending.pop()
            if event.name.startswith(LAUNCH_PREFIX):
                call: Call | None = ours[int(event.name.removeprefix(LAUNCH_PREFIX))]
            elif event.name.startswith("aten::"):
                found += [call] if (call := _operator_call(event)) else []
            else:
                pending += event.children
                continue
            kernels = [kernel for inner in _within(event) for kernel in on_gpu.pop(inner.correlation_id, [])]
            if call and call.gpu is not None:
                call.seconds = sum(kernel.duration_ns() for kernel in kernels) / 1e9
        return found + [
            Call(
                kernel.name(),
                "other",
                kernel.start_ns(),
                kernel.end_ns(),
                kernel.duration_ns() / 1e9,
                kernel.device_index(),
            )
            for kernels in on_gpu.values()
            for kernel in kernels
        ]
