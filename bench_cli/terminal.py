"""The workflows' front end: results on stdout, everything else on stderr."""

import os
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType

from bench_cli.options import Format
from bench_cli.stores import open_store, store_options
from bench_core import wording
from bench_core.errors import BenchError, GateFailed
from bench_core.records import Comparison, Run, Verdict
from bench_core.report.markdown import render_markdown, render_run_markdown
from bench_core.report.terminal import literal, render_comparison, render_run
from bench_core.store import Store
from bench_core.text import printable

if TYPE_CHECKING:
    from bench_core.measure.session import Progress

_MOST_NAMED = 5


@dataclass
class Terminal:
    style: Format = Format.TABLE
    db: str | None = None
    server: str | None = None
    _shown: bool = False

    def show(self, record: Run | Comparison) -> None:
        try:
            print("\n" * self._shown + self._text(record), flush=True)
        except (OSError, UnicodeEncodeError) as error:
            # Python would try to write the rest on its way out, and replace the exit status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise BenchError(f"the result could not be printed: {error}") from error
        self._shown = True

    def tell(self, message: str) -> None:
        tell(message)

    def progress(self) -> "AbstractContextManager[Progress]":
        from bench_cli.progress import progress_display

        return progress_display()

    def store(self, writes: str | None = None) -> AbstractContextManager[Store]:
        return open_store(self.db, self.server, writes=writes)

    @property
    def store_options(self) -> list[str]:
        return store_options(self.db, self.server)

    def _text(self, record: Run | Comparison) -> str:
        if self.style is Format.JSON:
            return record.model_dump_json(indent=2)
        if self.style is Format.MARKDOWN:
            return render_run_markdown(record) if isinstance(record, Run) else render_markdown(record)
        console = stdout()
        with console.capture() as captured:
            width = console.width
            drawn = render_run(record, width) if isinstance(record, Run) else render_comparison(record, width)
            console.print(drawn, crop=False)
        return captured.get().removesuffix("\n")


def stdout() -> Console:
    """A console that wraps to the terminal, and never wraps for a pipe or a log."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else 10_000)


def show(renderable: RenderableType) -> None:
    stdout().print(renderable)


def tell(message: str) -> None:
    """Say something that is no part of the result."""
    print(printable(message), file=sys.stderr, flush=True)


def tell_failure(failure: GateFailed) -> None:
    """A log may hold no table, so the first few benchmarks are listed."""
    names = failure.names
    words = sorted(word if word in set(Verdict) else f"worse in {literal(word).plain}" for word in failure.verdicts)
    tell(f"The gate failed: {wording.count(len(names), 'benchmark')} {' or '.join(words)}.")
    for name in names[:_MOST_NAMED]:
        tell(f"  {literal(name).plain}")
    if len(names) > _MOST_NAMED:
        tell(f"  and {len(names) - _MOST_NAMED} more")
