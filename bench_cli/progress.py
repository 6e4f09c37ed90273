"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as rich_progress
from rich.console import Console
from rich.table import Column

from bench_core.measure.session import Progress
from bench_core.report.terminal import literal

_LOG_EVERY_SECONDS = 30


class _Log(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._title, self._steps, self._done, self._last_line = "", 0, 0, 0.0

    def phase(self, title: str, steps: int | None = None) -> None:
        self._title, self._steps, self._done = title, steps or 0, 0
        self.say(title)

    def advance(self, name: str) -> None:
        self._done += 1
        if time.monotonic() - self._last_line > _LOG_EVERY_SECONDS:
            self.say(f"{self._title}: {self._done} of {max(self._steps, self._done)} samples")

    def say(self, message: str) -> None:
        self._last_line = time.monotonic()
        self._console.print(literal(message), soft_wrap=True)


class _Bar(_Log):
    def __init__(self, bar: rich_progress.Progress) -> None:
        super().__init__(bar.console)
        self._bar = bar
        self._task = bar.add_task("", total=None, name="")

    def phase(self, title: str, steps: int | None = None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(title, total=steps, name="")

    def advance(self, name: str) -> None:
        self._bar.update(self._task, advance=1, name=literal(name.rpartition("::")[2]).plain, refresh=True)


@contextmanager
def progress_display() -> Iterator[Progress]:
    console = Console(stderr=True, highlight=False)
    if not console.is_terminal:
        yield _Log(console)
        return
    columns = (
        rich_progress.TextColumn("{task.description}"),
        rich_progress.BarColumn(bar_width=30),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeElapsedColumn(),
        rich_progress.TextColumn(
            "{task.fields[name]}", "dim", markup=False, table_column=Column(ratio=1, no_wrap=True)
        ),
    )
    # Drawing takes CPU time from the benchmarks, so it is done seldom.
    with rich_progress.Progress(*columns, console=console, transient=True, expand=True, refresh_per_second=1) as bar:
        yield _Bar(bar)
