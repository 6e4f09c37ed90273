"""Timing a call on a device, and reporting the numbers that `[tool.bench.metrics]` declares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

import torch

Arguments = ParamSpec("Arguments")
Input = TypeVar("Input")
Output = TypeVar("Output")


@dataclass(frozen=True)
class Timer:
    """pytest-benchmark's fixture, with a warm-up call and with the GPU's work inside the timed call.

    The target is called an unknown number of times, and one of its results is returned.
    """

    benchmark: Any
    device: torch.device

    def __call__(
        self, target: Callable[Arguments, Output], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Output:
        """Time `target(*args, **kwargs)` on the same objects at every call."""
        call = self._synchronised(target)
        call(*args, **kwargs)  # Kernels compile or load on first use.
        return cast(Output, self.benchmark(call, *args, **kwargs))

    def fresh(self, target: Callable[[Input], Output], setup: Callable[[], Input], *, rounds: int = 50) -> Output:
        """Time `target(setup())`, leaving `setup` out of the time."""
        call, prepare = self._synchronised(target), self._synchronised(setup)
        call(prepare())
        return cast(Output, self.benchmark.pedantic(call, setup=lambda: ((prepare(),), {}), rounds=rounds))

    def once(self, target: Callable[[Input], Output], argument: Input) -> Output:
        """Time a single call, with no warm-up."""
        return cast(Output, self.benchmark.pedantic(self._synchronised(target), (argument,), rounds=1))

    def report(self, metric: str, value: float) -> None:
        self.benchmark.extra_info[metric] = value

    def report_frames(self, per_call: int) -> None:
        """Report frames a second, after the timing. A run with `--benchmark-disable` has no time to go by."""
        if self.benchmark.stats:
            self.report("frames", per_call / self.benchmark.stats["median"])

    def _synchronised(self, target: Callable[Arguments, Output]) -> Callable[Arguments, Output]:
        if self.device.type == "cpu":
            return target

        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Output:
            output = target(*args, **kwargs)
            torch.accelerator.synchronize(self.device)
            return output

        return call
