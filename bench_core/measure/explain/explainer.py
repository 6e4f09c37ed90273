"""Profiles the flagged rows of one lock step."""

import functools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from bench_core.judge import profiles
from bench_core.judge.hotspots import Function
from bench_core.measure.explain import effort, stacks
from bench_core.measure.explain.lines import Lines
from bench_core.measure.explain.users import users
from bench_core.measure.progress import Progress
from bench_core.measure.reach.difference import of_trees
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.visits import Visit, Visited
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.records import Hotspot, Profile, Row, Verdict

_NOT_PROFILED = "Not profiled, because {}."
_TOO_MANY = "too many rows changed. Compare it alone to see the functions behind it"
_TOO_SHORT = "its rounds are too few and short to sample"
_SPREAD = "No one function stands out in its profile."
_VANISHED = "No function is named, because the change did not show while it was profiled."
# A profiled call's own time is rough, so only a change beyond this, as a log, can be missed in it.
_UNMISTAKABLE = 0.5


@dataclass(frozen=True)
class _Explanation:
    hotspots: tuple[Hotspot, ...] = ()
    profile: Profile | None = None
    note: str | None = None


class Explainer:
    def __init__(self, pairs: Pairs, evidence: Mapping[str, Evidence], progress: Progress) -> None:
        self._pairs, self._evidence, self._progress = pairs, evidence, progress
        self._explained: dict[str, _Explanation] = {}

    def profile(self, rows: Sequence[Row]) -> None:
        """Called once, with the final rows."""
        flagged = {row.name: row for row in rows if row.verdict in (Verdict.SLOWER, Verdict.FASTER)}
        if not flagged:
            return
        allotted = effort.allot(list(flagged.values()), self._evidence)
        self._explained = {name: _not_profiled(_TOO_MANY if name not in allotted else None) for name in flagged}
        self._progress.phase("Profiling changed rows", len(allotted))
        # Work on other threads or a GPU is weighed by the wall clock, which the other side's work would stretch.
        plans = {
            name: replace(known.plan, exclusive=known.plan.exclusive or flagged[name].clock == "wall")
            for name, known in self._evidence.items()
            if name in allotted
        }
        # Each kernel is then waited for, so that the function which launched it gets its time.
        env = {"CUDA_LAUNCH_BLOCKING": "1"} if self._pairs.gpus else None
        visited = self._pairs.visit(plans, functools.partial(self._sample, allotted), env=env)
        lines = Lines.of(self._pairs.copies)
        base, head = (self._pairs.copies[side].layout for side in (BASE, HEAD))
        found = (sides[HEAD].found or {} for sides in visited.values() if HEAD in sides)
        loaded = {file for each in found for path in each.get("loaded", ()) if (file := head.own_file(path))}
        using = users(of_trees(base.tree, head.tree), loaded)
        for name, sides in visited.items():
            self._explained[name] = self._explain(flagged[name], sides, lines, using)

    def add_to(self, row: Row) -> Row:
        """It may be asked at any time, also after `profile` was interrupted."""
        if (found := self._explained.get(row.name)) is None:
            return row
        notes = (*row.notes, found.note) if found.note else row.notes
        return row.replace(hotspots=found.hotspots, profile=found.profile, notes=notes)

    def _sample(self, allotted: Mapping[str, float], visit: Visit) -> Any:
        known = self._evidence[visit.name]
        calls = effort.calls(allotted[visit.name], known, visit.side, visit.target)
        tree = f"{self._pairs.copies[visit.side].layout.tree}/"
        found = visit.worker.inspect(
            "sampling",
            visit.limit + 2 * known.seconds,
            tree=tree,
            new_pages=known.plan.plain_allocator,
            **asdict(calls),
        )
        if visit.side == HEAD:
            self._progress.advance(visit.name)
        return found

    def _explain(
        self, row: Row, visited: Mapping[str, Visited[Any]], lines: Lines, using: Collection[Function]
    ) -> _Explanation:
        """A test's own assertions may fail after profiled calls, which says nothing about the profile."""
        assert row.base and row.head
        sides, paces = [], []
        for side, seconds in ((BASE, 1 / row.base), (HEAD, 1 / row.head)):
            found = visited[side].found if side in visited else None
            if not found:
                reason = visited[side].outcome.reason if side in visited else None
                return _not_profiled(
                    f"the {side} stopped under the profiler: {(reason or 'it did not run').rstrip('.')}"
                )
            if "refused" in found:
                return _not_profiled(found["refused"])
            timed = [pair[side] for pair in self._evidence[row.name].samples]
            sides.append(stacks.sampled(found, self._pairs.copies[side], lines, timed, seconds))
            paces.append(sum(sum(batch.values()) for batch in sides[-1].batches) / found["calls"])
        if not all(paces):
            return _not_profiled(_TOO_SHORT)
        base, head = sides
        measured, seen = math.log(head.seconds / base.seconds), math.log(paces[1] / paces[0])
        if row.clock in ("cpu", "unqueued") and abs(measured) > _UNMISTAKABLE and seen / measured < 0.2:
            return _Explanation(note=_VANISHED)
        spots = lines.located(profiles.behind(base, head, _suspects(base, head, lines, using), _error(row)))
        drawn = profiles.profile(base, head, lambda each: lines.first_line(each) if stacks.is_own(each) else None)
        return _Explanation(spots, drawn, None if spots else _SPREAD)


def _not_profiled(why: str | None) -> _Explanation:
    return _Explanation(note=_NOT_PROFILED.format(why or "measuring ended before that"))


def _suspects(
    base: profiles.Sampled, head: profiles.Sampled, lines: Lines, using: Collection[Function]
) -> profiles.Suspects:
    own = set(filter(stacks.is_own, {each for frames in (*base.stacks, *head.stacks) for each in frames}))
    return profiles.Suspects(own, set(filter(lines.touched, own)), set(filter(lines.is_on_one_side, own)), using)


def _error(row: Row) -> float:
    """The standard error of the change in a call's seconds. The interval spans five of them, with few pairs."""
    if row.base is None or row.low is None or row.high is None or row.low <= -1:
        return 0.0
    return (1 / (1 + row.low) - 1 / (1 + row.high)) / row.base / 5
