"""What a comparison comes to in one word, and which of its rows matter most."""

from collections.abc import Iterable, Mapping

from bench_core.project.policy import has_answer
from bench_core.records import Comparison, Row, Verdict

FLAGS = (Verdict.SLOWER, Verdict.FAILED, Verdict.FASTER)
"""The verdicts that a reader must hear of, most urgent first."""

URGENCY = (
    *FLAGS,
    *(Verdict.UNSURE, Verdict.INCOMPARABLE, Verdict.ADDED, Verdict.REMOVED, Verdict.SKIPPED, Verdict.SAME),
)


def most_urgent(counts: Mapping[Verdict, int]) -> Verdict | None:
    """The flag to lead with, if there is any."""
    return next((verdict for verdict in FLAGS if counts.get(verdict)), None)


def headline(comparison: Comparison) -> Verdict:
    """The most urgent flag; else `unsure` if any row is or measuring was cut short; else `same`.

    It is `incomparable` if nothing was compared.
    """
    counts = comparison.reported
    if flag := most_urgent(counts):
        return flag
    if counts[Verdict.UNSURE] or comparison.partial:
        return Verdict.UNSURE
    return Verdict.SAME if has_answer(comparison) else Verdict.INCOMPARABLE


def stands_out(row: Row) -> bool:
    """Whether it is flagged, or unsure with an interval that leaves out zero."""
    if row.verdict is Verdict.UNSURE and row.low is not None and row.high is not None:
        return not row.low <= 0 <= row.high
    return row.verdict in FLAGS


def by_urgency(rows: Iterable[Row]) -> list[Row]:
    """Slower rows first, worst on top; then failed, faster and unsure by size, and the rest in suite order."""

    def key(row: Row) -> tuple[int, float]:
        by_size = row.verdict in (Verdict.SLOWER, Verdict.FASTER, Verdict.UNSURE)
        return URGENCY.index(row.verdict), -abs(row.change or 0.0) if by_size else 0.0

    return sorted(rows, key=key)
