"""`bench ingest`: result files and comparisons, stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from bench_core import wording
from bench_core.analysis.policies import with_policy
from bench_core.edits import deleted_keys
from bench_core.errors import BenchError
from bench_core.formats import find_files, read_file
from bench_core.formats.problems import explain
from bench_core.formats.readings import UNDESCRIBED, unread, with_declared
from bench_core.metrics import Metric
from bench_core.project.context import Context
from bench_core.project.provenance import Overrides, Provenance
from bench_core.project.rules import is_proposed
from bench_core.project.settings import declared_metrics
from bench_core.records import DETACHED, Comparison, Run
from bench_core.store import Receipt, Store, record_key
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.policy import speaks_for


@dataclass(frozen=True)
class StoredFile:
    path: Path
    records: Sequence[Run | Comparison]
    receipts: Sequence[Receipt]

    def __str__(self) -> str:
        records, first, new = self.records, self.records[0], sum(receipt.new for receipt in self.receipts)
        if isinstance(first, Run):
            names = {result.name for run in records if isinstance(run, Run) for result in run.results}
            what = f"{wording.count(len(records), 'run')} of {wording.count(len(names), 'benchmark')} ({first.source})"
        else:
            what = f"a comparison of {wording.count(len(first.rows), 'benchmark')}"
        testbeds = ", ".join(sorted({record.testbed for record in records}))
        line = f"{self.path}: {'stored' if new else 'already stored as'} {what} in {first.project}, on {testbeds}"
        return f"{line}; {len(records) - new:,} of them were there already" if 0 < new < len(records) else line


def ingest(
    context: Context,
    frontend: Frontend,
    given: Sequence[Path],
    overrides: Overrides,
    announce: Callable[[StoredFile], None],
) -> BenchError | None:
    """Store each file whole or not at all. Files that cannot be read do not stop the others: that error is returned."""
    provenance = Provenance(overrides, context.settings, context.repository, context.event)
    paths = [file for path in given for file in find_files(path)]
    declared = list(declared_metrics(context.settings).values())
    refused = 0
    with frontend.store() as store:
        for position, path in enumerate(paths, 1):
            try:
                records = _with_settings(context, _read(path, provenance, declared))
            except BenchError as error:
                if len(paths) == 1:
                    raise
                frontend.tell(f"error: {error}")
                refused += 1
                continue
            try:
                receipts = store.add(records)
            except BenchError as error:
                rest = ", nor were the files after it" if position < len(paths) else ""
                raise BenchError(f"{path} was not stored{rest}: {error}") from error
            announce(StoredFile(path, records, receipts))
            for hint in [*_hints(records, declared), *_deleted(store, records, receipts)]:
                frontend.tell(f"note: {path} {hint}")
    problem = f"{refused} of {len(paths)} files could not be read, and nothing of those is stored"
    return BenchError(problem) if refused else None


def _read(path: Path, provenance: Provenance, declared: Sequence[Metric]) -> list[Run | Comparison]:
    records = [with_declared(each, declared) if isinstance(each, Run) else each for each in read_file(path)]
    try:
        return provenance.complete(records)
    except ValidationError as error:
        raise BenchError(f"{path} was not stored: {explain(error, None)}") from error
    except BenchError as error:
        raise BenchError(f"{path} was not stored: {error}") from error


def _with_settings(context: Context, records: Sequence[Run | Comparison]) -> list[Run | Comparison]:
    """Runs of the default branch take this folder's thresholds and mutes along, if those are that branch's own."""
    runs = [record for record in records if isinstance(record, Run) and record.mainline]
    if not runs or not speaks_for(context, runs[-1].project, runs[-1].commit):
        return list(records)
    branch = context.repository.branch() if context.repository else None
    if is_proposed(context, context.event.pr if context.event else None) or not _is_default(branch, runs[-1]):
        return list(records)
    return [with_policy(each, context.settings.policy()) if isinstance(each, Run) else each for each in records]


def _is_default(branch: str | None, run: Run) -> bool:
    return run.model_copy(update={"branch": branch}).mainline


def _hints(records: Sequence[Run | Comparison], declared: Sequence[Metric]) -> list[str]:
    runs = [record for record in records if isinstance(record, Run)]
    hints = []
    if any(run.commit is None for run in runs):
        hints.append("names no commit. Give one with --commit")
    if any(run.time is None and run.commit_time is None for run in runs):
        hints.append("has no ISO 8601 date, so its place in the history is the time it was first stored")
    if any(run.branch == DETACHED and run.pr is None for run in runs):
        hints.append("was measured on a detached head, so it is no baseline. --branch main makes it one")
    if odd := {name for run in runs for name in unread(run, (metric.name for metric in declared))}:
        hints.append(f"has no finite number for {_listed(odd)} in some `extra_info`, so that reading is missing")
    readings = (item for run in runs for result in run.results for item in result.metrics.items())
    if guessed := {name for name, reading in readings if reading.note == UNDESCRIBED}:
        hints.append(
            f"does not say which way is better for {_listed(guessed)}. Lower is, unless [tool.bench.metrics] says"
        )
    return hints


def _deleted(store: Store, records: Sequence[Run | Comparison], receipts: Sequence[Receipt]) -> list[str]:
    old = [(record, receipt) for record, receipt in zip(records, receipts, strict=True) if not receipt.new]
    keys = deleted_keys(store.edits(old[0][0].project)) if old else set()
    return [
        f"holds a {receipt.kind} that was deleted. `bench delete {receipt.kind}:{receipt.id} --undo` brings it back"
        for record, receipt in old
        if keys and record_key(record) in keys
    ]


def _listed(names: set[str]) -> str:
    return ", ".join(map(repr, sorted(names)[:5])) + (" and others" if len(names) > 5 else "")
