"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as rich_progress
from rich.console import Console
from rich.table import Column
from rich.text import Text

from bench_core.measure.session import Progress
from bench_core.report.terminal import literal

_LOG_EVERY_SECONDS = 30
_LONGEST_OUTPUT = 200
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


class Log(Progress):
    def __init__(self, console: Console, clock: Callable[[], float] = time.monotonic) -> None:
        self._console, self._clock = console, clock
        self._title, self._steps, self._done, self._last_line = "", 0, 0, 0.0
        self._end: float | None = None
        self._lock = threading.Lock()
        self._label = ""

    def phase(self, title: str, steps: int | None = None) -> None:
        self._title, self._steps, self._done = title, steps or 0, 0
        self._report(title)

    def advance(self, name: str) -> None:
        with self._lock:
            self._done += 1
            if self._is_due():
                self._report(f"{self._title}: {self._done} of {max(self._steps, self._done)} samples")

    def setting_up(self, label: str, seconds: float, line: str) -> None:
        if label != self._label or self._is_due():
            self.say(f"Setting up {label}, {seconds:.0f} s so far: {_output(line)}".removesuffix(": "))
        self._label = label

    def expect(self, seconds: float) -> None:
        self._end = self._clock() + seconds if math.isfinite(seconds) else None

    def say(self, message: str) -> None:
        self._last_line = self._clock()
        self._console.print(literal(message), soft_wrap=True)

    def time_left(self) -> str:
        """It counts down between estimates. One that has run out says nothing."""
        left = 0 if self._end is None else self._end - self._clock()
        if left <= 0:
            return ""
        return f"about {5 * math.ceil(left / 5)} s left" if left <= 90 else f"about {left / 60:.0f} min left"

    def _is_due(self) -> bool:
        return self._clock() - self._last_line > _LOG_EVERY_SECONDS

    def _report(self, state: str) -> None:
        self.say(f"{state} ({left})" if (left := self.time_left()) else state)


class _TimeLeft(rich_progress.ProgressColumn):
    def __init__(self, log: Log) -> None:
        super().__init__(Column(no_wrap=True))
        self._log = log

    def render(self, task: rich_progress.Task) -> Text:
        return Text(self._log.time_left(), "progress.remaining")


class Bar(Log):
    """It is on the screen while `display` is entered."""

    def __init__(self, console: Console, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(console, clock)
        columns = (
            rich_progress.TextColumn("{task.description}", markup=False),
            rich_progress.BarColumn(bar_width=20),
            rich_progress.TaskProgressColumn(),
            rich_progress.TimeElapsedColumn(),
            _TimeLeft(self),
            rich_progress.TextColumn(
                "{task.fields[name]}", "dim", markup=False, table_column=Column(ratio=1, no_wrap=True)
            ),
        )
        # Drawing takes CPU time from the benchmarks, so it is done seldom.
        self.display = rich_progress.Progress(
            *columns, console=console, transient=True, expand=True, refresh_per_second=1
        )
        self._task = self.display.add_task("", total=None, name="")

    def phase(self, title: str, steps: int | None = None) -> None:
        self._title = title
        self.display.remove_task(self._task)
        self._task = self.display.add_task(title, total=steps, name="")

    def advance(self, name: str) -> None:
        self.display.update(self._task, advance=1, name=literal(name.rpartition("::")[2]).plain, refresh=True)

    def setting_up(self, label: str, seconds: float, line: str) -> None:
        title = f"Setting up the {label.partition(' ')[0]}, {seconds:.0f} s"
        self.display.update(self._task, description=title, name=literal(_output(line)).plain)

    def say(self, message: str) -> None:
        self.display.update(self._task, description=self._title, name="")
        super().say(message)


def _output(line: str) -> str:
    line = _COLOURS.sub("", line)
    # GitHub's runner obeys `##[command]` anywhere in a line of its log.
    return line[:_LONGEST_OUTPUT].replace("##[", "## [") + "…" * (len(line) > _LONGEST_OUTPUT)


@contextmanager
def progress_display() -> Iterator[Progress]:
    console = Console(stderr=True, highlight=False)
    if not console.is_terminal:
        yield Log(console)
        return
    bar = Bar(console)
    with bar.display:
        yield bar
