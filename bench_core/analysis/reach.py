"""How much of the suite a change reaches, through which code, and which rows are folded away."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bench_core.analysis.headlines import is_flagged
from bench_core.analysis.moves import moves
from bench_core.records import Cause, Comparison, Row
from bench_core.wording import label


@dataclass(frozen=True)
class Reach:
    """The change reaches `reached` of the `traced` benchmarks. For `unknown` others that was not worked out.

    `surprises` are flagged although they are not reached.
    """

    reached: int
    traced: int
    unknown: int
    surprises: int


@dataclass(frozen=True)
class Shared:
    """Causes that the same rows have. `everywhere` if those are several, and all that the change reaches."""

    causes: tuple[Cause, ...]
    rows: tuple[Row, ...]
    everywhere: bool


def reach_of(comparison: Comparison) -> Reach | None:
    traced = [row for row in comparison.rows if row.reached is not None]
    if not traced:
        return None
    missed = [row for row in traced if not row.reached]
    unknown = len(comparison.rows) - len(traced)
    return Reach(len(traced) - len(missed), len(traced), unknown, sum(map(is_flagged, missed)))


def is_folded(row: Row) -> bool:
    """An untouched row is shown after all if a metric of its trial moved."""
    return row.untouched and not moves(row)


def labels(row: Row) -> set[str]:
    """The words by which a reader finds it: its verdict or `untouched`, and what its other metrics did."""
    return {label(row), *(move.kind.value for move in moves(row))}


def label_counts(rows: Iterable[Row]) -> Counter[str]:
    """The verdicts' counts, with `untouched` taken out of `same`."""
    return Counter(map(label, rows))


def shared_causes(rows: Sequence[Row]) -> list[Shared]:
    """Each cause once, in the order of the first row that has it."""
    positions: dict[Cause, list[int]] = {}
    for position, row in enumerate(rows):
        for cause in dict.fromkeys(row.causes):
            positions.setdefault(cause, []).append(position)
    groups: dict[tuple[int, ...], list[Cause]] = {}
    for cause, own in positions.items():
        groups.setdefault(tuple(own), []).append(cause)
    reached = tuple(position for position, row in enumerate(rows) if row.reached)
    return [
        Shared(tuple(causes), tuple(rows[position] for position in own), own == reached and len(own) > 1)
        for own, causes in groups.items()
    ]
