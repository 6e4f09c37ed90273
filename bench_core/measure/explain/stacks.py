"""What a worker sampled, as stacks of functions that mean the same on both sides."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from bench_core.judge.hotspots import Function
from bench_core.judge.profiles import Frames, Sampled
from bench_core.measure.explain.lines import MODULE, Lines
from bench_core.measure.harness.protocol import INSIDE, Timing
from bench_core.measure.schedule import clocks
from bench_core.measure.trees.copies import Copy
from bench_core.records import MAX_LABEL_LENGTH, shortened

_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/(?:python|pypy)[\d.]+t?)/(.+)")
_ANONYMOUS = re.compile(r"(?:\.<locals>)?\.?<(?:genexpr|listcomp|setcomp|dictcomp)>$")


def sampled(found: Mapping[str, Any], copy: Copy, lines: Lines, timings: Sequence[Timing], seconds: float) -> Sampled:
    """`found` comes from `_rlcore_bench/sampling.py`. `timings` are the timed blocks, which gave `seconds` a call."""
    functions = [_function(copy, lines, *code) for code in found["codes"]]
    cpu, waited = (sum(stack[part] for batch in found["batches"] for stack in batch) for part in (1, 2))
    # On a busy machine a sleep ends in a wait for a core. The timed blocks know how much of a call is sleep.
    share = _waiting_share(timings)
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


def _waiting_share(timings: Sequence[Timing]) -> float | None:
    """None if that is not known, as with several threads."""
    cpu = sum(timing.cpu for timing in timings)
    if not all(timing.wall_clock for timing in timings):
        own = sum(timing.seconds for timing in timings)
        if abs(own - cpu - sum(timing.helpers for timing in timings)) < 0.1 * own:
            return 0.0  # The benchmark's timer counts CPU time.
    alone = cpu and all(timing.unqueued for timing in timings)
    return max(0.0, 1 - cpu / sum(map(clocks.busy, timings))) if alone else None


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
