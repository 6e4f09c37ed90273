"""A worker's life once it has found its benchmarks: it lists them, and runs those that it is told to."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import signal
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import leave
from .channel import Channel
from .timing import aftermath
from .tracing import tracer

if TYPE_CHECKING:
    Outcome = dict[str, Any]


def serve_suite(
    channel: Channel,
    found: Mapping[str, Mapping[str, Any]],
    run: Callable[[str, str | None], Outcome],
    *,
    gaps: Mapping[str, Any] | None,
    notes: Sequence[str] = (),
) -> None:
    """`found` describes each benchmark by its id. `run` is given one and the next, and says how it ended.

    The commands of `[tool.bench.commands]` are added to any suite.
    """
    from . import commands

    lines = channel.settings["commands"]
    listed = {**found, **{name: commands.describe(line) for name, line in lines.items()}}
    unseen = _origins(channel.settings["packages"]) if any(each.get("apart") for each in listed.values()) else {}
    modules = {**unseen, **channel.new_modules()}
    names = channel.exchange("collected", benchmarks=listed, gaps=gaps, notes=notes, modules=modules)
    aftermath()  # What happened during collection is no benchmark's.
    if tracer:
        tracer.close()
    queue, outcome = list(names or ()), {}  # type: list[str], Outcome
    while names is not None and channel.exchange("idle", outcome=outcome, modules=channel.new_modules()):
        name = queue.pop(0)
        if name in lines:
            outcome = traced(commands.run, channel, lines[name], apart=True)
        else:
            outcome = run(name, queue[0] if queue and queue[0] in found else None)
        usual = {"status": "measured", "left_out": False, "numbers": {}, "last": False}
        outcome = {**usual, **aftermath(), **outcome, "windows": tracer.closed() if tracer else []}
    leave.dismissed()


def traced(act: Callable[..., Outcome], *args: Any, apart: bool = False, follows: Sequence[int] = ()) -> Outcome:
    """Give `act` a window of the trace, if there is one. If it is `apart`, it does its work in another process."""
    if tracer is None:
        return act(*args)
    with tracer.window() as window:
        window.children = apart
        window.follows.update(follows)
        return {**act(*args), "window": window.number}


def failure(error: BaseException, tree: str) -> Outcome:
    """With the innermost place under `tree`."""
    places = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(tree)]
    place = {"file": places[-1].filename, "line": places[-1].lineno} if places else {}
    return {"status": "failed", "reason": f"{type(error).__name__}: {error}".rstrip(": "), **place}


def return_code(waited: int) -> int:
    return os.WEXITSTATUS(waited) if os.WIFEXITED(waited) else -os.WTERMSIG(waited)


def ending(status: int) -> str:
    """How a process ended, by `Popen.returncode`."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by {next((each.name for each in signal.Signals if each == -status), f'signal {-status}')}"


def _origins(packages: Sequence[str]) -> dict[str, str]:
    """Where another process would import them from. `bench` checks that as it does the loaded modules."""
    found = {}
    for name in packages:
        with contextlib.suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(name)
            found.update({name: spec.origin} if spec and spec.origin else {})
    return found
