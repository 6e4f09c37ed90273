"""The default branch of one testbed as a table: a column per commit, a row per benchmark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bench_core.analysis.accepted import Acceptances
from bench_core.analysis.conditions import distinction, obstacles
from bench_core.judge.chain import Links, Points
from bench_core.judge.noise import Floats
from bench_core.records import MAX_PAIRED
from bench_core.store import RunSummary, Series, Store

__all__ = ["Timeline", "counted_runs", "lanes", "one_per_commit", "read_timeline"]

# Fewer commits than this in unlike settings are reruns that happened to get another machine.
_SIDE_BY_SIDE = 3

Reader = Callable[[list[int]], dict[Series, Floats]]


@dataclass(frozen=True)
class Timeline:
    """Each series has one value per commit, NaN where it was not measured. `runs` has each commit's run.

    Where the testbed has several `lanes`, this is that of its newest run, and `beside` holds the others.
    `ratios` are those of the paired runs, as `Store.ratios` gives them. `ends` has, for each of these runs, the column
    of its own commit and then those of its `paired` ones. A commit that has no column gets a number past the last.
    """

    runs: Sequence[RunSummary]
    values: dict[Series, Floats]
    setting: str | None = None
    beside: Sequence["Timeline"] = ()
    ratios: dict[Series, Floats] = field(default_factory=dict)
    ends: Points = field(default_factory=lambda: np.zeros((0, 1 + MAX_PAIRED), np.intp))
    acceptances: Acceptances = field(default_factory=Acceptances)

    def links(self, series: Series) -> Links | None:
        if (table := self.ratios.get(series)) is None:
            return None
        run, place = np.nonzero(~np.isnan(table[:, :, 0]) & (self.ends[:, 1:] != self.ends[:, :1]))
        log, error, flagged = table[run, place].T
        base, head = self.ends[run, 1 + place], self.ends[run, 0]
        return Links(base, head, log, error, flagged=flagged > 0, anchor=place > 0) if len(run) else None


def read_timeline(
    store: Store, project: str, testbed: str, last: int | None = None, *, metrics: bool = False
) -> Timeline:
    """From the newest `last` runs. With `metrics`, the benchmarks' other metrics follow their own series."""

    def both(read: Callable[..., dict[Series, Floats]], run_ids: list[int]) -> dict[Series, Floats]:
        return read(run_ids) | (read(run_ids, metrics=True) if metrics else {})

    runs = store.runs(project, testbed=testbed, mainline=True, last=last)
    values, ratios, accepted = partial(both, store.values), partial(both, store.ratios), store.edits(project)
    first, *others = (tabulate(lane, values, ratios, setting, Acceptances(accepted)) for setting, lane in lanes(runs))
    return replace(first, beside=others)


def tabulate(
    lane: Sequence[RunSummary], read: Reader, read_ratios: Reader, setting: str | None, acceptances: Acceptances
) -> Timeline:
    """One lane. `read` answers like `Store.values`, and `read_ratios` like `Store.ratios`.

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
    timeline = Timeline(runs, table, setting, acceptances=acceptances)
    paired = [run for run in lane if run.paired and not run.dirty and run.commit in column]
    if not paired:
        return timeline
    return replace(timeline, ratios=read_ratios([run.id for run in paired]), ends=_ends(paired, column, len(runs)))


def _ends(paired: Sequence[RunSummary], columns: dict[str, int], width: int) -> Points:
    """A run that has no anchor is given its own commit in that place."""
    others: dict[str, int] = {}

    def number(commit: str) -> int:
        return columns[commit] if commit in columns else others.setdefault(commit, width + len(others))

    lines = ([run.commit or "", *run.paired, *[run.commit or ""] * MAX_PAIRED][: 1 + MAX_PAIRED] for run in paired)
    return np.array([list(map(number, line)) for line in lines], np.intp)


def lanes(runs: Sequence[RunSummary]) -> list[tuple[str | None, Sequence[RunSummary]]]:
    """The runs by setting, if the same commits were measured in unlike ones. The newest run's comes first.

    Otherwise one Python's runs would hide another's. A machine that was merely replaced stays in one lane,
    which has no name.
    """
    first: dict[str | int, RunSummary] = {}
    doubled = {
        run.commit
        for run in runs
        if (other := first.setdefault(run.commit or run.id, run)) is not run and _unlike(other, run)
    }
    if len(doubled) < _SIDE_BY_SIDE:
        return [(None, runs)]
    groups: list[list[RunSummary]] = []
    for run in reversed(runs):
        if group := next((group for group in groups if not _unlike(group[0], run)), None):
            group.append(run)
        else:
            groups.append([run])
    return [(distinction(group[0], (each[0] for each in groups)) or None, group[::-1]) for group in groups]


def _unlike(one: RunSummary, other: RunSummary) -> bool:
    """A hosted runner's processor changes from job to job, which means nothing to runs that are paired."""
    if one.paired and other.paired:
        other = other.model_copy(update={"environment": other.environment.replace(cpu=None, cores=None)})
    return bool(obstacles(one, other))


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
