"""A level that does not depend on the machine, from lock-step ratios between commits, and its steps and drifts.

Each link says by how much two commits differ. The levels are those that fit all links best, by least squares with
each link weighted by its precision. Anchors make loops, so the errors of single links do not pile up.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench_core.judge.noise import Floats
from bench_core.judge.verdict import Estimate, verdict
from bench_core.records import Verdict

Points = NDArray[np.intp]
Flags = NDArray[np.bool_]

# The variance of a link that the change does not reach. Zero would be an infinite weight.
_EXACT = 1e-12
# The size of a change differs between machines by about this share of it.
_MACHINE_SHARE = 0.1
# In standard errors. A drift is looked for in every range of commits, and a step that lock step did not flag
# has already failed one test.
_DRIFT, _UNFLAGGED_STEP, _CONTRADICTION = 5.0, 5.0, 4.5
# Noise lengthens a drift at both ends. So its range is narrowed to the commits that add these shares of their
# standard errors, for as long as it keeps most of its size.
_TOLLS, _MOST_OF_IT = (0.15, 0.3, 0.6), 0.75
_MOST_OF_A_LINK = 0.6
# The error rate for links that each failed their own test, and would otherwise get a second, easier one together.
_UNFLAGGED_SUM = 0.001


@dataclass(frozen=True)
class Links:
    """One series' links. Each has the `log` of how many times better point `head` is than point `base`.

    Points are numbered in commit order. Numbers past the series' end stand for commits that it does not hold.
    """

    base: Points
    head: Points
    log: Floats
    error: Floats
    flagged: Flags
    anchor: Flags


@dataclass(frozen=True)
class Change:
    """The series became `log` better after point `start`, up to point `end`: at once, or as a `drift`.

    `start` is None where the commit that `end` was compared with has no point, as when its run was deleted.
    """

    start: int | None
    end: int
    log: float
    drift: bool = False


@dataclass(frozen=True)
class Stretch:
    """Points that links join, with the log of how many times better each is than the first."""

    points: Points
    logs: Floats
    changes: list[Change]


def stretches(links: Links, measured: Flags, threshold: float) -> list[Stretch]:
    """The parts of a series that links join, in order, with their changes beyond a ratio of `1 + threshold`."""
    from scipy.sparse import coo_array, csgraph  # Slow to load, and a plain history never needs it.

    size = max(len(measured), int(links.base.max()) + 1)
    graph = coo_array((np.ones(len(links.base)), (links.base, links.head)), shape=(size, size))
    _, parts = csgraph.connected_components(graph, directed=False)
    limit = math.log1p(threshold)
    certain = links.flagged & ~links.anchor & (np.abs(links.log) > limit)
    entering = certain & ~np.isin(links.base, np.flatnonzero(measured))
    entries = dict(zip(links.head[entering].tolist(), links.log[entering].tolist(), strict=True))
    joined = _apart(parts[: len(measured)], measured, entries)
    if not links.log.any():
        return [Stretch(points, np.zeros(len(points)), []) for points in joined]
    fit, found = _robust_fit(links, parts), []
    for points in joined:
        first = int(points[0])
        changes = [Change(None, first, entries[first])] if first in entries else []
        logs = (fit.levels[points] - fit.levels[first]).round(6)
        found.append(Stretch(points, logs, changes + _changes(fit, links, certain, points, limit)))
    return found


def judge_ratio(estimate: Estimate, threshold: float, alpha: float | None, *, flagged: bool) -> Verdict:
    """The verdict on a sum of links. One that lock step `flagged` has been tested already, and need only still show.

    A single link has no `alpha`: its own comparison has spent the error rate.
    """
    found = verdict(estimate, threshold, 0.05 if flagged or alpha is None else min(alpha, _UNFLAGGED_SUM))
    return Verdict.UNSURE if alpha is None and not flagged and found is not Verdict.SAME else found


def _apart(parts: Points, measured: Flags, entries: Collection[int]) -> list[Points]:
    """The measured points of each part that has several, or an entry. Where two parts overlap, the larger counts."""
    sizes = np.bincount(parts[measured])
    wanted = {*np.flatnonzero(sizes > 1), *(parts[point] for point in entries if measured[point])}
    kept: list[Points] = []
    for part in sorted(wanted, key=lambda part: (-sizes[part], part)):
        points = np.flatnonzero(measured & (parts == part))
        if all(points[-1] < other[0] or points[0] > other[-1] for other in kept):
            kept.append(points)
    return sorted(kept, key=lambda points: points[0])


class _Fit:
    """`levels` has a log for every point. Only differences within one of `parts` mean anything."""

    def __init__(self, links: Links, variances: Floats, parts: Points) -> None:
        from scipy.sparse import csc_array, linalg

        base, head, weights, size = links.base, links.head, 1 / variances, len(parts)
        _, pinned = np.unique(parts, return_index=True)
        rows, columns = np.r_[base, head, base, head, pinned], np.r_[base, head, head, base, pinned]
        entries = np.r_[weights, weights, -weights, -weights, np.full(len(pinned), 1 / _EXACT)]
        self._solve = linalg.splu(csc_array((entries, (rows, columns)), shape=(size, size))).solve
        pulls = weights * links.log
        self.levels: Floats = self._solve(np.bincount(head, pulls, size) - np.bincount(base, pulls, size))

    def error(self, starts: Points, ends: Points) -> float:
        """The standard error of the sum of the differences from each of `starts` to its end."""
        size = len(self.levels)
        signs = (np.bincount(ends, minlength=size) - np.bincount(starts, minlength=size)).astype(np.float64)
        return math.sqrt(max(float(signs @ self._solve(signs)), _EXACT))


def _robust_fit(links: Links, parts: Points) -> _Fit:
    """Where an anchor contradicts the links that it spans, it is believed.

    One of them may be a false flag, or tracing may have missed small changes. So each yields by its own size, and
    all of them, also those that the change did not seem to reach, by an even share of the contradiction.
    """
    variances = _EXACT + links.error**2 + (_MACHINE_SHARE * links.log * ~links.anchor) ** 2
    fit = _Fit(links, variances, parts)
    misses = links.log - (fit.levels[links.head] - fit.levels[links.base])
    doubts = np.zeros(len(variances))
    for at in np.flatnonzero(links.anchor & (misses**2 > variances)):
        # The fit has already moved towards the anchor, which leaves its miss less than its own variance.
        left = variances[at] - fit.error(links.base[at : at + 1], links.head[at : at + 1]) ** 2
        if misses[at] ** 2 > _CONTRADICTION**2 * left > 0:
            first = links.base[at] if links.base[at] < links.head[at] else -1
            spanned = ~links.anchor & (links.head > first) & (links.head <= links.head[at])
            share = misses[at] ** 2 / max(np.count_nonzero(spanned), 1)
            doubts[spanned] = np.maximum(doubts[spanned], share + links.log[spanned] ** 2)
    return _Fit(links, variances + doubts, parts) if doubts.any() else fit


def _changes(fit: _Fit, links: Links, certain: Flags, points: Points, limit: float) -> list[Change]:
    """Steps between neighbours, and then drifts in what the steps leave.

    A `certain` link vouches for the step that makes most of it, also where runs were stored in between later.
    """
    moves, stepped = np.diff(fit.levels[points]), np.zeros(len(points) - 1, np.bool_)
    for at in np.flatnonzero(np.abs(moves) > limit / 2):
        start, end = points[at : at + 1], points[at + 1 : at + 2]
        spans = np.where(links.base > links.head, links.head == end, (links.base <= start) & (links.head >= end))
        flagged = (certain & spans & (links.log * moves[at] > _MOST_OF_A_LINK * links.log**2)).any()
        stepped[at] = flagged or abs(moves[at]) > max(limit, _UNFLAGGED_STEP * fit.error(start, end))
    steps = [Change(int(points[at]), int(points[at + 1]), float(moves[at])) for at in np.flatnonzero(stepped)]

    creep = np.where(stepped, 0.0, moves)
    if np.ptp(np.r_[0.0, creep.cumsum()]) <= limit:
        return steps
    errors = np.zeros(len(fit.levels))
    errors[links.head[~links.anchor]] = links.error[~links.anchor]
    drifts = _Drifts(fit, points, creep, np.where(stepped, 0.0, errors[points[1:]]), stepped, limit)
    found = [*steps, *drifts.find()]
    return sorted(found, key=lambda change: (change.end, change.start or 0))


class _Move(NamedTuple):
    first: int
    last: int
    log: float


@dataclass(frozen=True)
class _Drifts:
    """`creep[i]` is the move from `points[i]` to the next, or zero where that is a step, and `errors[i]` its error."""

    fit: _Fit
    points: Points
    creep: Floats
    errors: Floats
    stepped: Flags
    limit: float

    def find(self) -> list[Change]:
        """The largest rise or fall is tried first, and then what lies before and after it."""
        found, waiting = [], [(0, len(self.creep))]
        while waiting:
            start, end = waiting.pop()
            widest = max((self._move(start, end, sign, 0.0) for sign in (1, -1)), key=lambda move: abs(move.log))
            if abs(widest.log) <= self.limit:
                continue
            waiting += [(start, widest.first), (widest.last, end)]
            sign = 1 if widest.log > 0 else -1
            narrowing = [widest, *(self._move(widest.first, widest.last, sign, toll) for toll in _TOLLS)]
            if certain := [move for move in narrowing if self._is_certain(move)]:
                first, last, log = [move for move in certain if move.log / certain[0].log >= _MOST_OF_IT][-1]
                found.append(Change(int(self.points[first]), int(self.points[last]), log, drift=last - first > 1))
        return found

    def _move(self, start: int, end: int, sign: int, toll: float) -> _Move:
        """The neighbours that move furthest one way, where each is charged `toll` of its standard errors."""
        # The small constant keeps commits that moved nothing off the two ends.
        sums = np.r_[0.0, (sign * self.creep[start:end] - toll * self.errors[start:end] - 1e-5).cumsum()]
        last = start + int(np.argmax(sums - np.minimum.accumulate(sums)))
        first = start + int(np.argmin(sums[: last - start + 1]))
        return _Move(first, last, float(self.creep[first:last].sum()))

    def _is_certain(self, move: _Move) -> bool:
        counted = move.first + np.flatnonzero(~self.stepped[move.first : move.last])
        return abs(move.log) > max(self.limit, _DRIFT * self.fit.error(self.points[counted], self.points[counted + 1]))
