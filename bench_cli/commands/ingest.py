"""`bench ingest`: store result files and comparisons."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench_cli.options import (
    DbOption,
    Format,
    FormatOption,
    ProjectOption,
    PrOption,
    ServerOption,
    TestbedOption,
)
from bench_core.errors import BenchError

if TYPE_CHECKING:
    from bench_core.project.provenance import Provenance
    from bench_core.records import Comparison, Run
    from bench_core.store import Receipt

app = typer.Typer()


@app.command()
def ingest(
    ctx: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or folders of them.")],
    commit: Annotated[str | None, typer.Option(metavar="SHA", help="The commit that was measured.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="The branch that it is on.")] = None,
    pr: PrOption = None,
    base: Annotated[str | None, typer.Option(metavar="SHA", help="The commit to compare it with.")] = None,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    style: FormatOption = Format.TABLE,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Store result files of this or another tool.

    The formats are pytest-benchmark, github-action-benchmark's data.js, Google Benchmark, pyperf, hyperfine,
    asv and this tool's JSON, gzipped or not. Options override what the files say.
    """
    from bench_cli.output import tell
    from bench_cli.stores import open_store
    from bench_core.formats import find_files
    from bench_core.project.event import read_event
    from bench_core.project.git import Repository
    from bench_core.project.provenance import Overrides, Provenance
    from bench_core.project.settings import load_settings

    provenance = Provenance(
        Overrides(commit or None, branch or None, pr, base or None, testbed or None, project or None),
        load_settings(Path.cwd()),
        Repository.find(Path.cwd()),
        read_event(os.environ),
    )
    paths = [file for path in (*files, *map(Path, ctx.obj or ())) for file in find_files(path)]
    listing, refused = [], 0
    with open_store(db, server) as store:
        for position, path in enumerate(paths, 1):
            try:
                records = _read(path, provenance)
            except BenchError as error:
                if len(paths) == 1:
                    raise
                tell(f"error: {error}")
                refused += 1
                continue
            try:
                receipts = store.add(records)
            except BenchError as error:
                rest = ", nor were the files after it" if position < len(paths) else ""
                raise BenchError(f"{path} was not stored{rest}: {error}") from error
            listing += [{"file": str(path), **receipt.model_dump()} for receipt in receipts]
            if style is not Format.JSON:
                _announce(path, records, receipts, style)
            for hint in _hints(records):
                tell(f"note: {path} {hint}")
    if style is Format.JSON:
        print(json.dumps(listing, indent=2))
    if refused:
        raise BenchError(f"{refused} of {len(paths)} files could not be read, and nothing of those is stored")


def _read(path: Path, provenance: "Provenance") -> "list[Run | Comparison]":
    from pydantic import ValidationError

    from bench_core.formats import read_file
    from bench_core.formats.problems import explain

    records = read_file(path)
    try:
        return provenance.complete(records)
    except ValidationError as error:
        raise BenchError(f"{path} was not stored: {explain(error, None)}") from error
    except BenchError as error:
        raise BenchError(f"{path} was not stored: {error}") from error


def _announce(path: Path, records: "Sequence[Run | Comparison]", receipts: "Sequence[Receipt]", style: Format) -> None:
    from bench_cli.output import stdout
    from bench_core import wording
    from bench_core.records import Run
    from bench_core.report import gfm
    from bench_core.report.terminal import literal

    first, new = records[0], sum(receipt.new for receipt in receipts)
    if isinstance(first, Run):
        names = {result.name for run in records if isinstance(run, Run) for result in run.results}
        what = f"{wording.count(len(records), 'run')} of {wording.count(len(names), 'benchmark')}"
        what += f" ({first.source})"
    else:
        what = f"a comparison of {wording.count(len(first.rows), 'benchmark')}"
    testbeds = ", ".join(sorted({record.testbed for record in records}))
    line = f"{path}: {'stored' if new else 'already stored as'} {what} in {first.project}, on {testbeds}"
    if 0 < new < len(records):
        line += f"; {len(records) - new:,} of them were there already"
    if style is Format.MARKDOWN:
        print(f"- {gfm.prose(line)}")
    else:
        stdout().print(literal(line), soft_wrap=True)


def _hints(records: "Sequence[Run | Comparison]") -> list[str]:
    from bench_core.records import DETACHED, Run

    runs = [record for record in records if isinstance(record, Run)]
    hints = []
    if any(run.commit is None for run in runs):
        hints.append("names no commit. Give one with --commit")
    if any(run.time is None and run.commit_time is None for run in runs):
        hints.append("has no ISO 8601 date, so its place in the history is the time it was first stored")
    if any(run.branch == DETACHED and run.pr is None for run in runs):
        hints.append("was measured on a detached head, so it is no baseline. --branch main makes it one")
    return hints
