"""`bench export`: the results of stored runs, or the rows of stored comparisons, as one table."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from bench_core.analysis.projects import chosen_projects
from bench_core.errors import BenchError
from bench_core.report import export as formats
from bench_core.store import Store, every_result
from bench_core.text import printable
from bench_core.workflows.frontend import Frontend


@dataclass(frozen=True)
class Export:
    """`style` is `csv`, `json` or `parquet`. Without `output` it is printed."""

    style: str
    output: Path | None = None
    comparisons: bool = False
    project: str | None = None
    testbed: str | None = None
    pr: int | None = None


def export(frontend: Frontend, asked: Export) -> None:
    if asked.style == "parquet" and asked.output is None:
        raise BenchError("Parquet is not text, and needs a file: add --output results.parquet")
    named = asked.output.suffix.lower().removeprefix(".") if asked.output else ""
    if named in ("csv", "json", "parquet") and named != asked.style:
        raise BenchError(f"{asked.output} would hold {asked.style}. Give --format {named}, or another name")
    with frontend.store() as store:
        projects = chosen_projects(store, asked.project, asked.testbed)
        listing = store.comparisons if asked.comparisons else store.runs
        if not any(listing(name, testbed=asked.testbed, pr=asked.pr, last=1) for name in projects):
            frontend.tell(
                "note: there are no such comparisons. `bench compare` stores them."
                if asked.comparisons
                else "note: there are no such runs. `bench run` and `bench ingest` store runs."
            )
        if asked.output is None:
            lines = _text(store, projects, asked)
            sys.stdout.writelines(map(printable, lines) if sys.stdout.isatty() else lines)
            return
        with _whole_file(asked.output) as file:
            if asked.style == "parquet":
                _parquet(store, asked, file)
            else:
                file.writelines(line.encode() for line in _text(store, projects, asked))


def _text(store: Store, projects: list[str], asked: Export) -> Iterable[str]:
    if asked.comparisons:
        from bench_core.analysis.tables import comparison_table

        table = comparison_table(store, asked.project, testbed=asked.testbed, pr=asked.pr)
        rows = (row for batch in table.to_batches() for row in batch.to_pylist())
        return formats.rows_as_json(rows) if asked.style == "json" else formats.rows_as_csv(table.column_names, rows)
    found = (each for name in projects for each in every_result(store, name, testbed=asked.testbed))
    results = ((run, result) for run, result in found if asked.pr in (None, run.pr))
    if asked.style == "json":
        return formats.results_as_json(results)
    metrics = {(series.metric or "", series.unit) for name in projects for series in store.series(name, metrics=True)}
    return formats.results_as_csv(results, metrics)


def _parquet(store: Store, asked: Export, file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    from bench_core.analysis.tables import comparison_table, result_batches

    if asked.comparisons:
        table = comparison_table(store, asked.project, testbed=asked.testbed, pr=asked.pr)
        batches = table.combine_chunks().to_reader()
    else:
        batches = result_batches(store, asked.project, testbed=asked.testbed, pr=asked.pr)
    # Without Arrow's own schema, labels are read back as plain text in every tool.
    with ParquetWriter(file, batches.schema, compression="zstd", store_schema=False) as writer:
        for batch in batches:
            writer.write_batch(batch)


@contextmanager
def _whole_file(path: Path) -> Iterator[BinaryIO]:
    """An earlier file stays until the new one is complete."""
    if path.exists() and not path.is_file():
        raise BenchError(f"{path} is not a plain file. Name one, such as results.parquet")
    target = path.resolve()
    partial = target.with_name(f".bench-export-{os.getpid()}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(target)
    except OSError as error:
        raise BenchError(f"{path} cannot be written: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()
