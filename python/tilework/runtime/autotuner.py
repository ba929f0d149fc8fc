"""The `autotune` and `heuristics` decorators. Choosing, compiling and timing happen in C++; the hooks run here."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from tilework.errors import kernel_error
from tilework.runtime.arrays import fill_with_zeros
from tilework.runtime.compiled import CompiledKernel
from tilework.runtime.interface import KernelInterface

Arguments = dict[str, Any]


class Config:
    """One choice of constants and launch options. `pre_hook` gets the arguments by name before every launch.

    `schedule`, such as "+multicast" or "-stagger", forces or disables one of the GPU compiler's transformations.
    """

    def __init__(
        self,
        kwargs: Arguments,
        num_warps: int | None = 4,
        num_stages: int | None = 3,
        num_ctas: int | None = 1,
        maxnreg: int | None = None,
        pre_hook: Callable[[Arguments], object] | None = None,
        ir_override: None = None,
        *,
        schedule: str | None = None,
    ) -> None:
        self.kwargs = kwargs
        self.num_warps = num_warps
        self.num_stages = num_stages
        self.num_ctas = num_ctas
        self.maxnreg = maxnreg
        self.pre_hook = pre_hook
        self.schedule = schedule

    def _with_schedule(self, schedule: str) -> "Config":
        rescheduled = object.__new__(type(self))
        vars(rescheduled).update(vars(self), schedule=schedule)
        return rescheduled

    def all_kwargs(self) -> Arguments:
        options = {name: getattr(self, name) for name in ("num_warps", "num_ctas", "num_stages", "maxnreg")}
        return self.kwargs | {name: value for name, value in options.items() if value is not None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and (self.all_kwargs(), self.pre_hook) == (other.all_kwargs(), other.pre_hook)

    def __hash__(self) -> int:
        return hash((frozenset(self.kwargs), self.num_warps, self.num_stages))

    def __str__(self) -> str:
        fields = self.all_kwargs() | ({"schedule": self.schedule} if self.schedule else {})
        return ", ".join(f"{name}: {value}" for name, value in fields.items())

    def __repr__(self) -> str:
        return f"Config({self})"


class _Decorator(KernelInterface):
    def __init__(self, fn: KernelInterface) -> None:
        super().__init__()
        if not isinstance(fn, KernelInterface):
            raise kernel_error("bad-kernel", f"{self._stage} goes above @jit, and {fn!r} is no jit function")
        self.fn = fn
        self.base_fn: Any = getattr(fn, "base_fn", None) or fn.fn  # type: ignore[attr-defined]
        self.arg_names = fn.arg_names
        self.__name__: str = fn.__name__  # type: ignore[attr-defined]

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        KernelInterface.__init__(twin)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self.__copy__()
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def _constexpr_names(self) -> set[str]:
        return self.fn._constexpr_names()


class Heuristics(_Decorator):
    """A kernel with arguments that are computed from the others."""

    _stage = "heuristics"

    def __init__(
        self, fn: KernelInterface, arg_names: object, values: Mapping[str, Callable[[Arguments], Any]]
    ) -> None:
        super().__init__(fn)
        self.values = dict(values)


class Autotuner(_Decorator):
    """A kernel that runs with the fastest of its configs."""

    _stage = "autotune"

    def __init__(
        self,
        fn: KernelInterface,
        arg_names: object,
        configs: Iterable[Config],
        key: Iterable[str],
        reset_to_zero: Iterable[str] | None = None,
        restore_value: Iterable[str] | None = None,
        pre_hook: Callable[..., object] | None = None,
        post_hook: Callable[..., object] | None = None,
        prune_configs_by: Mapping[str, Any] | None = None,
        warmup: int | None = None,
        rep: int | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = False,
    ) -> None:
        """Whatever the kernel writes is restored after tuning, so `restore_value` is never needed.

        Results are kept on disk, but those of a `do_bench` only with `cache_results`. `warmup`, `rep` and
        `use_cuda_graph` are accepted as in Triton, and have no effect. Nor has `arg_names`; projects subclass this, so
        the parameters are in Triton's order.
        """
        super().__init__(fn)
        self.configs = list(configs) or [Config({})]
        for config in self.configs:
            if not hasattr(config, "kwargs"):
                raise kernel_error("bad-option", f"autotune takes Config objects, not {config!r}")
        self.keys = list(key)
        self.reset_to_zero = list(reset_to_zero or ())
        self.restore_value = list(restore_value or ())
        self.pre_hook = pre_hook
        self.post_hook = post_hook
        self.user_defined_pre_hook, self.user_defined_post_hook = bool(pre_hook), bool(post_hook)
        self.use_cuda_graph = use_cuda_graph
        self.do_bench = do_bench
        self.cache_results = cache_results
        pruning = prune_configs_by or {}
        self.early_config_prune = pruning.get("early_config_prune")
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)
        for name in self.reset_to_zero + self.restore_value:
            if name not in self.arg_names:
                raise kernel_error("unknown-argument", f"{self.__name__} has no parameter '{name}' to reset or restore")

        self.cache: dict[tuple[Any, ...], Config] = {}
        """The winner for each key: the keyed arguments, the arrays' element types and the target."""
        self.best_config: Config | None = None
        """That of the latest launch."""
        self.configs_timings: dict[Config, float] = {}
        """Milliseconds in the latest tuning; infinite for a config that was skipped."""
        self.bench_time = 0.0
        """Seconds that the latest tuning took, compiling included."""

    def warmup(self, /, *args: Any, grid: Any = None, **kwargs: Any) -> list[CompiledKernel]:
        """Compiles every config that pruning leaves."""
        keywords = {name: value for name, value in kwargs.items() if name != "target" or name in self.arg_names}
        configs = self._prune(dict(zip(self.arg_names, args, strict=False)) | keywords, keywords, grid)
        return [self.fn.warmup(*args, grid=grid, **kwargs, **config.all_kwargs()) for config in configs]

    def _prune(self, named: Arguments, keywords: Arguments, grid: Any) -> list[Config]:
        configs = self.configs
        if self.early_config_prune:
            configs = list(self.early_config_prune(configs, named, **keywords | {"grid": grid, "warmup": False}))
        if (model := self.perf_model) is not None:
            top_k = self.configs_top_k
            count = max(1, int(len(self.configs) * top_k) if isinstance(top_k, float) and top_k <= 1 else int(top_k))
            if len(configs) > count:
                configs = sorted(configs, key=lambda config: model(**named | config.all_kwargs()))[:count]
        if not configs:
            raise kernel_error("no-valid-config", f"early_config_prune left no config of {self.__name__}")
        return configs

    def _identity(self, key: tuple[Any, ...], configs: list[Config]) -> str:
        """What results are stored under, beside the device and the configs. Empty if they are not stored."""
        from tilework.runtime.identity import identity_of

        if self.do_bench is not None and not self.cache_results:
            return ""
        kernel: Any = self.fn
        while isinstance(kernel, _Decorator):
            kernel = kernel.fn
        return identity_of(kernel, key[:-1], [config.kwargs for config in configs])

    def _describe(self, config: Config) -> str:
        from tilework.runtime.identity import describe

        return describe(config)

    def _may_reschedule(self, config: Config) -> bool:
        return isinstance(config, Config) and config.schedule is None

    def _prepares_trials(self, configs: list[Config]) -> bool:
        return bool(self.pre_hook or any(config.pre_hook for config in configs))

    def _before_trial(self, config: Config, named: Arguments) -> None:
        if config.pre_hook:
            config.pre_hook(named)
        self._reset(named)

    def _reset(self, named: Arguments, **stage: bool) -> None:
        if self.pre_hook:
            self.pre_hook(named, **stage)
            return
        for name in self.reset_to_zero:
            if named[name] is not None:
                fill_with_zeros(named[name])

    def _measure(self, trial: Callable[[], None]) -> float:
        assert self.do_bench is not None
        milliseconds = self.do_bench(trial, quantiles=(0.5, 0.2, 0.8))
        if milliseconds is None:
            raise kernel_error("bad-option", "do_bench must return a time in milliseconds, not None")
        return float(milliseconds[0] if isinstance(milliseconds, Iterable) else milliseconds) / 1e3  # type: ignore[index]

    def _finish(
        self,
        key: tuple[Any, ...],
        configs: list[Config],
        seconds: list[float],
        best: Config,
        named: Arguments,
        took: float,
        from_disk: bool,
    ) -> None:
        self.cache[key] = best
        self.configs_timings = {config: 1e3 * time for config, time in zip(configs, seconds, strict=True)}
        self.bench_time = took
        self._reset(named, reset_only=True)
        if "1" in (os.environ.get("TILEWORK_PRINT_AUTOTUNING"), os.environ.get("TRITON_PRINT_AUTOTUNING")):
            verb = "recalled the tuning of" if from_disk else "tuned"
            print(f"Tilework {verb} {self.__name__} for {key} in {took:.2f} s and chose {best}")


def autotune(
    configs: Iterable[Config],
    key: Iterable[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Iterable[str] | None = None,
    restore_value: Iterable[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: int | None = None,
    rep: int | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = False,
) -> Callable[[Any], Autotuner]:
    """Times `configs` whenever the arguments named in `key` take new values. The options are `Autotuner`'s."""
    hooks = reset_to_zero, restore_value, pre_hook, post_hook, prune_configs_by
    return lambda fn: Autotuner(fn, None, configs, key, *hooks, warmup, rep, use_cuda_graph, do_bench, cache_results)


def heuristics(values: Mapping[str, Callable[[Arguments], Any]]) -> Callable[[Any], Heuristics]:
    """Computes arguments or launch options, each by a function of the arguments by name."""
    return lambda fn: Heuristics(fn, None, values)
