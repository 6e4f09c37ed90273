"""`bench archive push` and `pull`: each side gets the records that only the other has."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial

from bench_core import wording
from bench_core.archive.branch import BRANCH, Branch
from bench_core.archive.files import (
    FIRST_FILES,
    Entry,
    File,
    Place,
    list_records,
    pack,
    path_of,
    place_of,
    short_digest,
    unpack,
)
from bench_core.errors import BenchError
from bench_core.project.context import Context
from bench_core.project.git import GitError
from bench_core.store import Storable, Store
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.reading import pick_project

# A push that loses a race is always repeated. One that fails while the branch stands still gets this many tries.
_TRIES = 3


def push(context: Context, frontend: Frontend, remote: str, *, project: str | None, only_edits: bool) -> str:
    """Gives a line that says what was done."""
    branch = Branch(context.require_repository(), remote)
    with frontend.store() as store:
        projects = [pick_project(context, store, project)] if project else store.projects()
        held = {entry: load for entry, load in _contents(store, projects) if entry.kind == "edit" or not only_edits}
        packed: dict[Entry, bytes] = {}
        places: dict[Entry, Place] = {}
        tip, refusals = branch.fetch(), 0
        while True:
            there = list_records(branch, tip)
            known = {file.entry.key for file in there}
            missing = [entry for entry in held if entry.key not in known]
            if not missing:
                return f"There is nothing new for {BRANCH}."
            for entry in missing - packed.keys():
                record = held[entry]()
                packed[entry], places[entry] = pack(record), place_of(record, entry)
            first = there[-1].number + 1 if there else 1
            files = {
                path_of(number, entry, places[entry]): packed[entry] for number, entry in enumerate(missing, first)
            }
            what = _counted(entry.kind for entry in missing)
            commit = branch.commit(tip, files if tip else FIRST_FILES | files, f"Add {what}\n")
            try:
                branch.push(commit)
                return f"Added {what} to {BRANCH}."
            except GitError as error:
                time.sleep(random.uniform(0, 0.5))
                before, tip = tip, branch.fetch()
                refusals = refusals + 1 if tip == before else 0
                if refusals == _TRIES:
                    raise BenchError(
                        f"nothing was added to {BRANCH}. A job needs `contents: write`, "
                        f"and no rule may keep it from pushing to that branch. {error}"
                    ) from error


def pull(context: Context, frontend: Frontend, remote: str, *, project: str | None, last: int | None = None) -> str:
    """Store all that is missing, or nothing. Gives a line that says what was done."""
    branch = Branch(context.require_repository(), remote)
    tip = branch.fetch()
    if tip is None:
        return f"There is no branch {BRANCH} yet. `bench archive push` starts it."
    there = [file for file in list_records(branch, tip) if not project or file.place.project == short_digest(project)]
    there = _newest(there, last) if last else there
    with frontend.store() as store:
        known = {entry.key for entry, _ in _contents(store, store.projects())}
        receipts = store.restore(_read(branch, [file for file in there if file.entry.key not in known], project))
    new = [receipt.kind for receipt in receipts if receipt.new]
    return f"Stored {_counted(new)} from {BRANCH}." if new else f"There is nothing new on {BRANCH}."


def _contents(store: Store, projects: Iterable[str]) -> Iterator[tuple[Entry, Callable[[], Storable]]]:
    """Every record, deleted ones too, with the way to load it as it was stored."""
    for project in projects:
        for item in store.contents(project):
            load = store.run if item.kind == "run" else store.comparison
            yield Entry(item.kind, item.time, item.whole_key), partial(load, item.id, original=True)
        for edit in store.edits(project):
            yield Entry("edit", edit.time, edit.key), edit.model_copy


def _newest(files: list[File], last: int) -> list[File]:
    """Of each project and testbed, the default branch's `last` runs by commit time, and all else since they began."""
    lanes: dict[tuple[str, str], list[File]] = defaultdict(list)
    for file in files:
        if file.entry.kind != "edit":
            lanes[file.place.project, file.place.testbed].append(file)
    old: set[File] = set()
    for lane in lanes.values():
        runs = [file for file in lane if file.place.committed]
        runs.sort(key=lambda run: (run.place.committed, run.entry.time))
        if len(runs) > last:
            began = min(run.entry.time for run in runs[-last:])
            old.update(runs[:-last], (file for file in lane if not file.place.committed and file.entry.time < began))
    return [file for file in files if file not in old]


def _read(branch: Branch, files: Iterable[File], project: str | None) -> Iterator[tuple[Storable, datetime]]:
    for file in files:
        record = unpack(branch, file)
        if project in (None, record.project):
            yield record, file.entry.time


def _counted(kinds: Iterable[str]) -> str:
    """Such as `2 runs, 1 comparison and 1 edit`."""
    counts = Counter(kinds)
    *most, last = (wording.count(counts[kind], kind) for kind in ("run", "comparison", "edit") if counts[kind])
    return f"{', '.join(most)} and {last}" if most else last
