"""What a worker sampled, as stacks of functions that mean the same on both sides."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from bench_core.judge.hotspots import Function
from bench_core.judge.profiles import Frames, Sampled
from bench_core.measure.explain.lines import MODULE, Lines
from bench_core.measure.harness.protocol import INSIDE
from bench_core.measure.schedule import clocks
from bench_core.measure.schedule.plan import Sample
from bench_core.measure.trees.copies import Copy
from bench_core.records import MAX_LABEL_LENGTH, shortened

_MOST_OF_THE_WORK = 0.6
_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/(?:python|pypy)[\d.]+t?)/(.+)")
_ANONYMOUS = re.compile(r"(?:\.<locals>)?\.?<(?:genexpr|listcomp|setcomp|dictcomp)>$")


def sampled(found: Mapping[str, Any], copy: Copy, lines: Lines, timed: Sequence[Sample], seconds: float) -> Sampled:
    """`found` comes from `_rlcore_bench/sampling.py`. `timed` is what gave `seconds` a call."""
    functions = [_function(copy, lines, *code) for code in found["codes"]]
    cpu, waited = (sum(stack[part] for batch in found["batches"] for stack in batch) for part in (1, 2))
    # On a busy machine a sleep ends in a wait for a core. The timed blocks know how much of a call is sleep.
    share = _waiting_share(timed, cpu / found["calls"])
    weight = 1.0 if share is None or not cpu or not waited else share / (1 - share) * cpu / waited
    batches = []
    for batch in found["batches"]:
        weights: dict[Frames, float] = defaultdict(float)
        for positions, working, waiting in batch:
            weights[_frames([functions[each] for each in positions])] += working + weight * waiting
        batches.append({frames: each for frames, each in weights.items() if each})
    return Sampled(batches, found["samples"], seconds)


def is_own(function: Function) -> bool:
    return function.file is not None and not function.file.startswith("<")


def _waiting_share(timed: Sequence[Sample], sampled_cpu: float) -> float | None:
    """None if that is not known: a call's `sampled_cpu` lacks what ran in parallel, or in a child process."""
    timings = [timing for sample in timed for timing in sample.timings]
    work = sum(timing.cpu + timing.helpers for timing in timings)
    if not all(timing.wall_clock for timing in timings):
        own = sum(timing.seconds for timing in timings)
        if abs(own - work) < 0.1 * own:
            return 0.0  # The benchmark's timer counts CPU time.
    calls = sum(sample.blocks.calls * len(sample.timings) for sample in timed if sample.blocks)
    alone = all(timing.unqueued for timing in timings)
    if not work or not (alone or sampled_cpu > _MOST_OF_THE_WORK * work / calls):
        return None
    if any(sample.crowded for sample in timed):  # Only the least disturbed block tells.
        return max(0.0, min(1 - (timing.cpu + timing.helpers) / timing.wall for timing in timings))
    return max(0.0, 1 - work / sum(map(clocks.busy, timings)))


def _function(copy: Copy, lines: Lines, path: str, name: str, line: int) -> Function | None:
    """A file outside the project stands in angle brackets, without the folders that differ between machines."""
    plain = shortened(_ANONYMOUS.sub("", name) or name, MAX_LABEL_LENGTH)
    if file := copy.layout.own_file(path):
        return (None if name == MODULE else lines.function_at(copy.side, file, line)) or Function(file, plain)
    if PurePosixPath(path).parent.name == INSIDE:
        return None
    installed = _INSTALLED.fullmatch(path)
    brief = installed[1] if installed else path.rpartition("/")[2].strip("<>")
    return Function(f"<{shortened(brief, MAX_LABEL_LENGTH)}>", plain)


def _frames(functions: Sequence[Function | None]) -> Frames:
    """A function that calls itself, or its own comprehension, is one frame."""
    named = [each for each in functions if each]
    return tuple(each for each, before in zip(named, [None, *named], strict=False) if each != before)
