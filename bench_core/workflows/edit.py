"""`bench accept`, `bench rename` and `bench delete`: looking after stored history."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from bench_core import wording
from bench_core.analysis.accepted import Acceptances
from bench_core.analysis.editing import Editor, describe
from bench_core.analysis.shifts import find_shifts
from bench_core.edits import Edit
from bench_core.project.context import Context
from bench_core.records import MAX_LABEL_LENGTH, shortened
from bench_core.store import NotFoundError
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.policy import reading_policy
from bench_core.workflows.reading import pick_project

_SEARCHED_RUNS = 1000
_MOST_LISTED = 10


@dataclass(frozen=True)
class EditRequest:
    """What the three commands share."""

    project: str | None
    reason: str | None
    undo: bool


def accept(
    context: Context, frontend: Frontend, request: EditRequest, commit: str, names: Sequence[str], testbed: str | None
) -> list[str]:
    """Each of the three returns the lines that say what it did."""
    with _editor(context, frontend, request) as editor:
        # `bench shifts` shows a range, whose last commit is measured and lies in it.
        commit = _commit(context, editor, commit.rpartition("..")[2])
        if request.undo:
            return _undo(editor, editor.acceptances_of(commit, names, testbed), "such acceptance")
        edit, new = editor.accept(commit, names, testbed)
        covered = _covered(context, editor, edit, testbed)
    if not covered:
        frontend.tell("note: no such shift shows at that commit yet. If one does later, it is accepted.")
    more = [f"  and {len(covered) - _MOST_LISTED:,} more"] * (len(covered) > _MOST_LISTED)
    return [_done(edit, new), *covered[:_MOST_LISTED], *more]


def rename(context: Context, frontend: Frontend, request: EditRequest, old: str, new: str) -> list[str]:
    with _editor(context, frontend, request) as editor:
        if request.undo:
            return _undo(editor, editor.renames_of(old, new), f"rename of {old!r} to {new!r}")
        edit, made = editor.rename(old, new)
        pairs = edit.rename.names if edit.rename and made else {}
        for newest in editor.store.runs(editor.project, mainline=True, last=1):
            held = {result.name for result in editor.store.run(newest.id, original=True).results}
            if any(name in held and target not in held for name, target in pairs.items()):
                frontend.tell(
                    f"note: the newest run still says {old!r}. If that is the new name, --undo and swap them."
                )
        return [_done(edit, made)]


def delete(context: Context, frontend: Frontend, request: EditRequest, named: str, testbed: str | None) -> list[str]:
    with _editor(context, frontend, request) as editor:
        named = named if named.isdecimal() else _commit(context, editor, named)
        if request.undo:
            return _undo(editor, editor.deletions_of(named, testbed), f"deletion of {named!r}")
        kind, number = editor.find(named, testbed)
        edit, new = editor.delete(kind, number)
        if (gone := edit.delete) and kind == "run" and gone.commit:
            for other in editor.store.comparisons(editor.project, testbed=gone.testbed, commit=gone.commit):
                frontend.tell(f"note: comparison:{other.id} is of the same commit. Delete it too if it is bad as well.")
            if editor.store.run(number).paired:
                again = f"bench run --paired {gone.commit[:8]}~1..{gone.commit[:8]}"
                frontend.tell(f"note: lock step no longer shows what this commit changed. To measure it anew: {again}")
        return [_done(edit, new), f"To bring it back: bench delete {kind}:{number} --undo"]


@contextmanager
def _editor(context: Context, frontend: Frontend, request: EditRequest) -> Iterator[Editor]:
    with frontend.store() as store:
        project = pick_project(context, store, request.project)
    with frontend.store(writes=project) as store:
        yield Editor(store, project, _who(context), request.reason)


def _who(context: Context) -> str | None:
    in_git = context.repository.ask("config", "user.name") if context.repository else None
    name = context.env.get("GITHUB_ACTOR") or in_git or context.env.get("USER")
    return shortened(name, MAX_LABEL_LENGTH) if name else None


def _commit(context: Context, editor: Editor, revision: str) -> str:
    """As the store has it, which may be a tag or a short id, or else as git knows it."""
    if not context.repository or editor.store.runs(editor.project, commits=[revision], last=1):
        return revision
    return context.repository.lookup(revision) or revision


def _covered(context: Context, editor: Editor, edit: Edit, testbed: str | None) -> list[str]:
    """A line for each shift that an edit accepts."""
    store, project, acceptances = editor.store, editor.project, Acceptances([edit])
    policy, lines = reading_policy(context, store, project), []
    runs = store.runs(project, testbed=testbed, mainline=True)
    places = {run.id: place for place, run in enumerate(runs)}
    for group in find_shifts(store, project, policy, testbed=testbed, last=_SEARCHED_RUNS, metrics=True):
        within = runs[places.get(group.previous.id, len(runs)) + 1 : places.get(group.run.id, -1) + 1]
        for shift in group.shifts:
            if shift.accepted and acceptances.find(group.testbed, shift.name, (run.commit for run in within)):
                size = "" if shift.change is None else wording.percent(shift.change)
                words = (shift.name, shift.metric, size, shift.verdict, "on", group.testbed)
                lines.append("  " + " ".join(filter(None, words)))
    return lines


def _done(edit: Edit, new: bool) -> str:
    return f"{describe(edit)}." if new else f"Already done on {edit.time:%Y-%m-%d}: {describe(edit)}."


def _undo(editor: Editor, edits: Sequence[Edit], what: str) -> list[str]:
    if not edits:
        raise NotFoundError(f"{editor.project} has no {what} to undo. `bench edits` lists what is in force")
    editor.undo(edits)
    return [f"Undone: {describe(edit)}." for edit in edits]
