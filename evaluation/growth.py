"""`python -m evaluation.growth`: how the time and memory of scans and replay grow at ten times the size."""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from bench_suite.items import numbered_items
from bench_suite.rollouts import random_rollout
from evaluation.peers.harness import Case, Contest
from evaluation.peers.harness.report import duration
from evaluation.peers.harness.timing import measure
from rlcore import buffers, estimators

Call = Callable[[], Any]


class Work(NamedTuple):
    """`prepare(scale)` gives the call at 1 or 10 times the reference size; `law` is the expected growth."""

    name: str
    law: str
    prepare: Callable[[int], Call]
    in_torch: bool = False


def scan(name: str, axis: str, scale: int, *, gradients: bool = False, **settings: float) -> Call:
    data = random_rollout(300 * scale, 500) if axis == "rows" else random_rollout(300, 500 * scale)
    values = data[:3] if name in ("gae", "vtrace") else (data.reward, data.next_value)
    keywords: dict[str, Any] = {"done": data.done, "terminated": data.terminated, "gamma": 0.95, **settings}
    if name == "vtrace":
        keywords |= {"log_prob": -data.value.abs(), "behavior_log_prob": -data.reward.abs()}
    data.reward.requires_grad_(gradients)
    return partial(getattr(estimators, name), *values, **keywords)


def plain_sum(scale: int) -> Call:
    """What leaving the caches alone does to work that is plainly linear."""
    return partial(np.add, *np.ones((2, 300 * scale, 500), np.float32))


def fill(storage: Callable[[int], Any], sampler: Callable[[], Any], scale: int) -> Call:
    items = numbered_items(10_000 * scale, trajectories=True)

    def call() -> buffers.ReplayBuffer:
        buffer = buffers.ReplayBuffer(storage(len(items)), sampler(), seed=0)
        buffer.extend(items)
        return buffer

    return call


def sample_larger_buffer(storage: Callable[[int], Any], sampler: Callable[[], Any], count: int, scale: int) -> Call:
    return partial(fill(storage, sampler, scale)().sample, count)


def sample_larger_batch(scale: int) -> Call:
    return partial(fill(buffers.TensorStorage, buffers.UniformSampler, 1)().sample, 256 * scale)


def draw_and_update(size: int, scale: int) -> Call:
    priorities = torch.randn(size * scale).exp()
    buffer = buffers.ReplayBuffer(buffers.TensorStorage(len(priorities)), buffers.PrioritizedSampler(), seed=0)
    buffer.update_priority(buffer.extend(priorities), priorities)

    def call() -> None:
        priority, info = buffer.sample(256, return_info=True)
        buffer.update_priority(info["index"], priority)

    return call


def works() -> list[Work]:
    scans: dict[str, dict[str, Any]] = {
        "td0": {},
        "td1": {},
        "td_lambda": {"lmbda": 0.95},
        "n_step": {"n": 5},
        "vtrace": {},
    }
    tensor, uniform, slices = buffers.TensorStorage, buffers.UniformSampler, partial(buffers.SliceSampler, 32)
    kinds: dict[str, tuple[Callable[[int], Any], Callable[[], Any]]] = {
        "tensor": (tensor, uniform),
        "memmap": (buffers.MemmapStorage, uniform),
        "list": (buffers.ListStorage, uniform),
        "epochs": (tensor, buffers.EpochSampler),
        "prioritized": (tensor, buffers.PrioritizedSampler),
        "slices": (tensor, slices),
    }
    with_gradients = partial(scan, "gae", "steps", gradients=True, lmbda=0.95)
    return [
        Work("for reference: NumPy's a + b, 300 rows", "linear", plain_sum),
        Work("gae, 300 rows", "linear", partial(scan, "gae", "rows", lmbda=0.95)),
        Work("gae, 500 steps", "linear", partial(scan, "gae", "steps", lmbda=0.95)),
        Work("gae with gradients, 500 steps", "linear", with_gradients, in_torch=True),
        *(Work(f"{name}, 500 steps", "linear", partial(scan, name, "steps", **scans[name])) for name in scans),
        *(Work(f"fill 10,000 items, {kind}", "linear", partial(fill, *kinds[kind])) for kind in kinds),
        Work("sample a batch of 256", "linear", sample_larger_batch),
        *(
            Work(
                f"sample from 10,000 items, {kind}",
                "logarithmic" if kind == "prioritized" else "constant",
                partial(sample_larger_buffer, *kinds[kind], 8 if kind == "slices" else 256),
            )
            for kind in kinds
        ),
        Work("draw and update 256 of 100,000", "logarithmic", partial(draw_and_update, 100_000)),
        Work("draw and update 256 of 1,000,000", "logarithmic", partial(draw_and_update, 1_000_000)),
    ]


def peak_bytes(call: Call) -> int:
    """The peak that Python and NumPy allocate during the call. Mapped files are not counted."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def graph_bytes(call: Call) -> int:
    """The size of the tensors that autograd keeps for the backward pass."""
    sizes = []

    def note(tensor: torch.Tensor) -> None:
        sizes.append(tensor.nbytes)

    with torch.autograd.graph.saved_tensors_hooks(note, lambda _: torch.empty(0)):
        call()
    return sum(sizes)


def row(work: Work) -> str:
    calls = {"1×": work.prepare(1), "10×": work.prepare(10)}
    case = Case(work.name, lambda _: Contest(calls, check=lambda _: None), rounds=7)
    seconds = measure(case, clock=time.process_time)
    small, large = (median(seconds[scale]) for scale in calls)
    few, many = map(graph_bytes if work.in_torch else peak_bytes, calls.values())
    times = f"{duration(small)} → {duration(large)} | {large / small:.1f}×"
    return f"| {work.name} | {work.law} | {times} | {few / 1e6:.2f} → {many / 1e6:.2f} MB | {many / few:.1f}× |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation.growth", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out", help="folder for the table")
    out = parser.parse_args().out
    torch.set_num_threads(1)
    torch.manual_seed(0)
    header = [
        "| The size that grows tenfold | Expected | CPU time | Growth | Memory | Growth |",
        "|---" * 6 + "|",
    ]
    steps = track(works(), "growth", console=Console(stderr=True), transient=True, auto_refresh=False)
    table = "\n".join([*header, *map(row, steps)]) + "\n"
    sys.stdout.write(table)
    out.mkdir(parents=True, exist_ok=True)
    (out / "growth.md").write_text(table, encoding="utf-8")


if __name__ == "__main__":
    main()
