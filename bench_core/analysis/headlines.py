"""What a comparison comes to in one word, and which of its rows matter most."""

import math
from collections.abc import Iterable, Mapping

from bench_core.analysis.moves import Kind, all_moves, moves
from bench_core.analysis.trials import as_reported
from bench_core.metrics import SMALLEST
from bench_core.project.policy import has_answer
from bench_core.records import Comparison, Row, Verdict
from bench_core.store import ComparisonSummary

FLAGS = (Verdict.SLOWER, Verdict.FAILED, Verdict.FASTER)
"""The verdicts that a reader must hear of, most urgent first."""

URGENCY = (
    *FLAGS,
    *(Verdict.UNSURE, Verdict.INCOMPARABLE, Verdict.ADDED, Verdict.REMOVED, Verdict.SKIPPED, Verdict.SAME),
)

NEWS = (Verdict.SLOWER, Verdict.FAILED, Kind.WORSE, Verdict.FASTER, Kind.BETTER)
"""The flags of time and of the other metrics together, most urgent first."""

BAD_NEWS = (Verdict.SLOWER, Verdict.FAILED, Kind.WORSE)

_FAR = math.log(1.5)
_RANKS = {word: rank for rank, word in enumerate((*NEWS, Kind.DOUBTFUL, *URGENCY[len(FLAGS) :]))}


def outcome(compared: Comparison | ComparisonSummary) -> dict[str, int]:
    """For a list: the rows of each reported verdict, and how many of their other metrics got `worse` and `better`."""
    if isinstance(compared, ComparisonSummary):
        counts, worse, better = compared.counts, sum(compared.worse.values()), sum(compared.better.values())
    else:
        kinds = [move.kind for move in all_moves(compared.rows)]
        counts, worse, better = compared.reported, kinds.count(Kind.WORSE), kinds.count(Kind.BETTER)
    return dict([*counts.items(), (Kind.WORSE, worse), (Kind.BETTER, better)])


def most_urgent(counts: Mapping[str, int]) -> Verdict | Kind | None:
    """The news to lead with, if there is any."""
    return next((word for word in NEWS if counts.get(word)), None)


def headline(comparison: Comparison) -> Verdict | Kind:
    """The most urgent news; else `unsure` if a row is, a metric is in doubt or measuring was cut short; else `same`.

    It is `incomparable` if nothing was compared.
    """
    counts = outcome(comparison)
    if news := most_urgent(counts):
        return news
    if counts[Verdict.UNSURE] or comparison.partial or all_moves(comparison.rows):
        return Verdict.UNSURE
    return Verdict.SAME if has_answer(comparison) else Verdict.INCOMPARABLE


def cannot_tell(comparison: Comparison) -> bool:
    """Whether it rules out too little for no news to be good news: most rows are unsure, or one moved far."""
    counts = comparison.reported
    if counts[Verdict.UNSURE] > counts[Verdict.SAME]:
        return True
    largest = largest_unsure(comparison)
    return largest is not None and _size(largest) > _FAR


def largest_unsure(comparison: Comparison) -> Row | None:
    """The unsure row that moved furthest, if any moved past its threshold. Half and twice the speed are as far."""
    moved = [
        row
        for row in as_reported(comparison).rows
        if row.verdict is Verdict.UNSURE
        and not row.muted
        and _size(row) > math.log1p(comparison.threshold if row.threshold is None else row.threshold)
    ]
    return max(moved, key=_size, default=None)


def _size(row: Row) -> float:
    return abs(math.log(max(1 + (row.change or 0.0), SMALLEST)))


def gist(row: Row) -> Verdict | Kind:
    """The more urgent of its verdict and what its other metrics did."""
    found = moves(row)
    return found[0].kind if found and _RANKS[found[0].kind] < _RANKS[row.verdict] else row.verdict


def urgency(row: Row) -> int:
    """Sorts the most urgent first, and untouched rows last."""
    return _RANKS[gist(row)] + row.untouched


def is_flagged(row: Row) -> bool:
    """Whether its time or another metric got better or worse, or it failed."""
    return gist(row) in NEWS


def stands_out(row: Row) -> bool:
    """Whether it is flagged, has a metric that moved, or is unsure with an interval that leaves out zero."""
    if moves(row):
        return True
    if row.verdict is Verdict.UNSURE and row.low is not None and row.high is not None:
        return not row.low <= 0 <= row.high
    return row.verdict in FLAGS


def by_urgency(rows: Iterable[Row]) -> list[Row]:
    """In the order of `NEWS`, then unsure rows, each by size. The rest keep the suite's order, untouched ones last."""

    def key(row: Row) -> tuple[int, float]:
        word = gist(row)
        if isinstance(word, Kind):
            change = moves(row)[0].metric.change
            return _RANKS[word], -math.inf if change is None else -abs(change)
        by_size = word in (Verdict.SLOWER, Verdict.FASTER, Verdict.UNSURE)
        return _RANKS[word], -abs(row.change or 0.0) if by_size else row.untouched

    return sorted(rows, key=key)
