"""Printing results, and the exit status that follows from them."""

import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import typer
from rich.console import Console, RenderableType

from bench_cli.options import Format
from bench_core import wording
from bench_core.errors import BenchError
from bench_core.project.policy import failing_rows, has_answer
from bench_core.project.settings import Settings
from bench_core.records import Comparison, Run, Verdict
from bench_core.report import gfm
from bench_core.report.markdown import render_markdown
from bench_core.report.terminal import literal, render_comparison, render_run

_MOST_NAMED = 5


def stdout() -> Console:
    """A console that wraps to the terminal, and never wraps for a pipe or a log."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else 10_000)


def show(renderable: RenderableType) -> None:
    stdout().print(renderable)


def tell(message: str) -> None:
    """Say something that is no part of the result."""
    print(message, file=sys.stderr, flush=True)


def gate(fail_on: str | None, settings: Settings) -> Collection[Verdict]:
    """The verdicts that fail the command. Call it before any long work, since it refuses a misspelt one."""
    if fail_on is None:
        return settings.fail_on
    words = fail_on.lower().replace(",", " ").split()
    for word in words:
        if word not in set(Verdict):
            raise BenchError(f"--fail-on: {word!r} is not a verdict. The verdicts are {', '.join(Verdict)}")
    return {Verdict(word) for word in words}


def print_comparison(comparison: Comparison, style: Format, output: Path | None = None) -> None:
    """Print a comparison, and save its JSON to `output` if there is one."""
    if output:
        write_file(output, comparison.model_dump_json(indent=2))
    if style is Format.JSON:
        print(comparison.model_dump_json(indent=2))
    elif style is Format.MARKDOWN:
        print(render_markdown(comparison))
    else:
        show(render_comparison(comparison, stdout().width))


def print_run(run: Run, style: Format) -> None:
    if style is Format.JSON:
        print(run.model_dump_json(indent=2))
    elif style is Format.MARKDOWN:
        cells = ([gfm.code(result.name), *wording.result_cells(result)] for result in run.results)
        print(gfm.table(("Name", *wording.RESULT_HEADERS), cells))
    else:
        show(render_run(run, stdout().width))


def conclude(comparisons: Sequence[Comparison], fail_on: Collection[Verdict]) -> None:
    """Exit with 1 if the gate fails, or with 2 if nothing could be compared."""
    failing = [row for comparison in comparisons for row in failing_rows(comparison, fail_on)]
    fail_gate([row.name for row in failing], {row.verdict for row in failing})
    # A shard may hold only added or skipped benchmarks; the merged comparison is what must have an answer.
    if not any(has_answer(comparison) or comparison.shard for comparison in comparisons):
        raise BenchError("no benchmark could be compared, so this says nothing about regressions")


def fail_gate(names: Sequence[str], verdicts: Collection[Verdict]) -> None:
    """Exit with 1 if any benchmark is named. A log may hold no table, so the first few are listed."""
    if names:
        tell(f"The gate failed: {wording.count(len(names), 'benchmark')} {' or '.join(sorted(verdicts))}.")
        for name in names[:_MOST_NAMED]:
            tell(f"  {literal(name).plain}")
        if len(names) > _MOST_NAMED:
            tell(f"  and {len(names) - _MOST_NAMED} more")
        raise typer.Exit(1)


def check_writable(path: Path | None) -> None:
    """Refuse a file that cannot be written, before the long work that would fill it."""
    if path and not os.access(path if path.exists() else path.absolute().parent, os.W_OK):
        raise BenchError(f"{path} cannot be written: its folder is missing or read-only")


def write_file(path: Path, text: str) -> None:
    try:
        path.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise BenchError(f"{path} cannot be written: {error.strerror}") from error
