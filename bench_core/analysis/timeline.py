"""The default branch of one testbed as a table: a column per commit, a row per benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench_core.analysis.conditions import distinction, obstacles
from bench_core.judge.noise import Floats
from bench_core.store import RunSummary, Series, Store

__all__ = ["Timeline", "counted_runs", "lanes", "one_per_commit", "read_timeline"]

# Fewer commits than this in unlike settings are reruns that happened to get another machine.
_SIDE_BY_SIDE = 3


@dataclass(frozen=True)
class Timeline:
    """Each series has one value per run, NaN where it was not measured.

    Where the testbed has several `lanes`, this is that of its newest run, and `beside` holds the others.
    """

    runs: Sequence[RunSummary]
    values: dict[Series, Floats]
    setting: str | None = None
    beside: Sequence["Timeline"] = ()


def read_timeline(store: Store, project: str, testbed: str, last: int | None = None) -> Timeline:
    """From the newest `last` runs."""
    timelines = []
    for setting, lane in lanes(store.runs(project, testbed=testbed, mainline=True, last=last)):
        runs = counted_runs(lane)
        timelines.append(Timeline(runs, store.values([run.id for run in runs]) if runs else {}, setting))
    return replace(timelines[0], beside=timelines[1:])


def lanes(runs: Sequence[RunSummary]) -> list[tuple[str | None, Sequence[RunSummary]]]:
    """The runs by setting, if the same commits were measured in unlike ones. The newest run's comes first.

    Otherwise one Python's runs would hide another's. A machine that was merely replaced stays in one lane,
    which has no name.
    """
    first: dict[str | int, RunSummary] = {}
    doubled = {
        run.commit
        for run in runs
        if (other := first.setdefault(run.commit or run.id, run)) is not run and obstacles(other, run)
    }
    if len(doubled) < _SIDE_BY_SIDE:
        return [(None, runs)]
    groups: list[list[RunSummary]] = []
    for run in reversed(runs):
        if group := next((group for group in groups if not obstacles(group[0], run)), None):
            group.append(run)
        else:
            groups.append([run])
    return [(distinction(group[0], (each[0] for each in groups)) or None, group[::-1]) for group in groups]


def counted_runs(runs: Sequence[RunSummary]) -> list[RunSummary]:
    """One run per commit. Those with uncommitted changes count only where most runs have them."""
    clean = [run for run in runs if not run.dirty]
    return one_per_commit(clean if 2 * len(clean) >= len(runs) else runs)


def one_per_commit(runs: Sequence[RunSummary]) -> list[RunSummary]:
    """The last run of each commit, a clean one if there is any, in the order given."""
    chosen: dict[str | int, RunSummary] = {}
    for run in runs:
        key = run.commit or run.id
        if key not in chosen or run.dirty <= chosen[key].dirty:
            chosen[key] = run
    return list(chosen.values())
