"""Which stored runs a reader means by a commit, a branch or a pull request, and which of them are compared."""

import re
from collections.abc import Sequence

from bench_core import wording
from bench_core.analysis.conditions import obstacles
from bench_core.analysis.pulls import as_pushes, standing, whole_ids
from bench_core.analysis.trends import WINDOW
from bench_core.store import MIN_COMMIT_PREFIX, NotFoundError, RunSummary, Store

_MOST_LISTED = 5


def runs_named(store: Store, project: str, text: str, testbed: str | None) -> list[RunSummary]:
    """The runs of a commit, or each testbed's runs of its newest commit of a branch or of `#N`."""
    where = f" on {testbed}" if testbed else ""
    if number := re.fullmatch(r"#([0-9]{1,9})", text):
        return _of_pull(store, project, int(number[1]), testbed, where)
    if found := _of_commit(store, project, text, testbed) or _of_branch(store, project, text, testbed):
        return found
    if store.comparisons(project, testbed=testbed, commit=text, last=1):
        raise NotFoundError(f"the commit {text!r} has no run{where}. What measured it is under Comparisons")
    if not re.fullmatch(r"[0-9a-fA-F]+", text):
        raise NotFoundError(f"{text!r} names no stored commit, and no branch with a recent run{where}")
    if len(text) < MIN_COMMIT_PREFIX:
        raise NotFoundError(f"{text!r} is too short. Give at least {MIN_COMMIT_PREFIX} digits of a commit's id")
    raise NotFoundError(f"no run of the commit {text!r} is stored{where}")


def pairs(bases: Sequence[RunSummary], heads: Sequence[RunSummary]) -> list[tuple[RunSummary, RunSummary]]:
    """A base and a head for each testbed that has both, and for each of its lanes.

    If the two share no testbed, there is one pair across testbeds.
    """
    every = [(base, head) for head in sorted(heads, key=_merit) for base in sorted(bases, key=_merit)]
    every.sort(key=lambda pair: bool(obstacles(*pair)))
    chosen: list[tuple[RunSummary, RunSummary]] = []
    for base, head in every:
        beside = [other for _, other in chosen if other.testbed == head.testbed]
        new_lane = not obstacles(base, head) and all(obstacles(other, head) for other in beside)
        if base.testbed == head.testbed and (new_lane or not beside):
            chosen.append((base, head))
    return sorted(chosen, key=lambda pair: pair[1].testbed) or every[:1]


def _merit(run: RunSummary) -> tuple[bool, str, float]:
    return run.dirty, run.testbed, -run.time.timestamp()


def _of_commit(store: Store, project: str, text: str, testbed: str | None) -> list[RunSummary]:
    """One commit may be stored both short and in full, and may be asked for in either form."""
    typed = text.lower()
    alike = store.runs(project, testbed=testbed, commits=[text, typed[:MIN_COMMIT_PREFIX]])
    found = [
        run
        for run in alike
        if run.commit and (run.commit == text or run.commit.startswith(typed) or typed.startswith(run.commit))
    ]
    whole = whole_ids(run.commit for run in found)
    commits = {whole[run.commit]: run.message for run in found if run.commit}
    if len(commits) <= 1:
        return found
    if exact := [run for run in found if run.commit == text]:
        return exact
    named = [commit[: len(text) + 6] + (f" ({message})" if message else "") for commit, message in commits.items()]
    listing = ", ".join(filter(None, [*named[:_MOST_LISTED], wording.more(len(named) - _MOST_LISTED)]))
    raise NotFoundError(f"{len(commits)} commits begin with {text!r}: {listing}")


def _of_branch(store: Store, project: str, name: str, testbed: str | None) -> list[RunSummary]:
    for mainline in (True, False):
        recent = store.runs(project, testbed=testbed, mainline=mainline, last=WINDOW)
        # An imported history often names no branch.
        meant = (name, None) if mainline and name in ("main", "master") else (name,)
        if own := [run for run in recent if run.branch in meant]:
            newest = {run.testbed: run.commit or run.id for run in own}
            return [run for run in own if (run.commit or run.id) == newest[run.testbed]]
    return []


def _of_pull(store: Store, project: str, number: int, testbed: str | None, where: str) -> list[RunSummary]:
    pushes = as_pushes(store.runs(project, testbed=testbed, pr=number))
    if pushes:
        newest = [stored for push in standing(pushes) for stored in (push.stored, *push.others)]
        return [stored for stored in newest if isinstance(stored, RunSummary)]
    if store.comparisons(project, testbed=testbed, pr=number, last=1):
        raise NotFoundError(f"#{number} has no run{where}. Its comparisons are under Pull requests")
    raise NotFoundError(f"nothing is stored for pull request {number}{where}")
