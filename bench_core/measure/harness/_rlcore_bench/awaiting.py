"""Running a coroutine to its end from plain code, also inside a test that is itself a coroutine."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import operator
import sys
import warnings
from collections.abc import Callable, Coroutine, Generator, Iterator
from typing import Any

_FORWARDED = ("eq", "ne", "lt", "le", "gt", "ge", "contains", "getitem", "add", "sub", "mul", "truediv")
# A suite may turn the warning about a loop that is dropped unclosed into an error.
_kept: set[asyncio.AbstractEventLoop] = set()


def runner() -> Callable[[Coroutine[Any, Any, float]], float]:
    """It uses the test's own event loop where it can, since the connections and tasks of fixtures belong to that."""
    trio = sys.modules.get("trio")
    if trio and _in_trio(trio):
        return lambda coroutine: _elsewhere(trio.run, lambda: coroutine)
    try:
        running = asyncio.get_running_loop()
    except RuntimeError:
        return _idle_loop().run_until_complete
    if not isinstance(running, asyncio.BaseEventLoop):  # uvloop cannot be entered again.
        other = type(running)()
        return lambda coroutine: _elsewhere(other.run_until_complete, coroutine)

    def nested(coroutine: Coroutine[Any, Any, float]) -> float:
        with _paused(running):
            return running.run_until_complete(coroutine)

    return nested


def _in_trio(trio: Any) -> bool:
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        return False
    return True


def _elsewhere(run: Callable[[Any], float], what: Any) -> float:
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(run, what).result()


def _idle_loop() -> asyncio.AbstractEventLoop:
    """The one that a fixture has set for this thread, or else a new one, which is then kept there."""
    loop = None
    with warnings.catch_warnings(), contextlib.suppress(RuntimeError):
        warnings.simplefilter("ignore")
        loop = asyncio.get_event_loop()
    if loop is None or loop.is_closed():
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
    _kept.add(loop)
    return loop


@contextlib.contextmanager
def _paused(loop: Any) -> Iterator[None]:
    """Let a running loop pass for an idle one. asyncio has no public way to do so."""
    task, thread, due = asyncio.current_task(), loop._thread_id, len(loop._ready)
    if task:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    loop._thread_id = None
    try:
        yield
    finally:
        loop._thread_id = thread
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)
        for _ in range(due):  # The outer run has counted these callbacks, and still takes as many.
            loop.call_soon(int)


class Awaited(Coroutine):  # type: ignore[type-arg]
    """What the fixture gives for a coroutine's result.

    Without `bench` it gives the coroutine, so a test may await this. It may also use it as the value.
    """

    def __init__(self, value: Any) -> None:
        self._value = value

    def send(self, _: Any) -> Any:
        raise StopIteration(self._value)

    def throw(self, error: Any, *_: Any) -> Any:
        raise error

    def close(self) -> None:
        pass

    def __await__(self) -> Generator[Any, None, Any]:
        yield from ()
        return self._value

    def __getattr__(self, name: str) -> Any:
        return getattr(self._value, name)


def _forward(name: str, operation: Callable[..., Any]) -> None:
    setattr(Awaited, f"__{name}__", lambda self, *others: operation(self._value, *others))


for _name in _FORWARDED:
    _forward(_name, getattr(operator, _name))
for _function in (bool, len, iter, repr, str, int, float):
    _forward(_function.__name__, _function)
