"""The default branch of one testbed as a table: a column per commit, a row per benchmark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench_core.analysis.conditions import distinction, obstacles
from bench_core.judge.noise import Floats
from bench_core.store import RunSummary, Series, Store

__all__ = ["Timeline", "counted_runs", "lanes", "one_per_commit", "read_timeline"]

# Fewer commits than this in unlike settings are reruns that happened to get another machine.
_SIDE_BY_SIDE = 3


@dataclass(frozen=True)
class Timeline:
    """Each series has one value per commit, NaN where it was not measured. `runs` has each commit's run.

    Where the testbed has several `lanes`, this is that of its newest run, and `beside` holds the others.
    """

    runs: Sequence[RunSummary]
    values: dict[Series, Floats]
    setting: str | None = None
    beside: Sequence["Timeline"] = ()


def read_timeline(
    store: Store, project: str, testbed: str, last: int | None = None, *, metrics: bool = False
) -> Timeline:
    """From the newest `last` runs. With `metrics`, the benchmarks' other metrics follow their own series."""

    def read(run_ids: list[int]) -> dict[Series, Floats]:
        return store.values(run_ids) | (store.values(run_ids, metrics=True) if metrics else {})

    runs = store.runs(project, testbed=testbed, mainline=True, last=last)
    first, *others = (tabulate(lane, read, setting) for setting, lane in lanes(runs))
    return replace(first, beside=others)


def tabulate(
    lane: Sequence[RunSummary], read: Callable[[list[int]], dict[Series, Floats]], setting: str | None
) -> Timeline:
    """One lane, with values from `read`, which answers like `Store.values`.

    If a commit's last run covered only a part of the suite, its earlier runs fill in the rest.
    """
    runs = counted_runs(lane)
    column = {run.commit: at for at, run in enumerate(runs) if run.commit}
    earlier = [
        (run.id, at)
        for run in reversed(lane)
        if (at := column.get(run.commit or "")) is not None and run.id != runs[at].id and run.dirty == runs[at].dirty
    ]
    table = read([*(run.id for run in runs), *(run_id for run_id, _ in earlier)]) if runs else {}
    if earlier:
        values = np.array(list(table.values())).reshape(len(table), len(runs) + len(earlier))
        for source, (_, at) in enumerate(earlier, len(runs)):
            np.copyto(values[:, at], values[:, source], where=np.isnan(values[:, at]))
        table = dict(zip(table, values[:, : len(runs)], strict=True))
    return Timeline(runs, table, setting)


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
