"""What the measurements of one commit show."""

from dataclasses import dataclass
from functools import cached_property

from bench_core.records import Row, Verdict
from evaluation.commits.history import Commit
from evaluation.kept import Record


def _rows(record: Record) -> list[Row]:
    return [Row.model_validate(row) for row in record.get("comparison", {}).get("rows", ())]


def _flags(rows: list[Row]) -> dict[str, Verdict]:
    return {row.name: row.reported for row in rows if row.reported in (Verdict.SLOWER, Verdict.FASTER)}


@dataclass(frozen=True)
class Replayed:
    """The default comparison, two plain runs, and the first and second `--all`. One that was not made is empty."""

    commit: Commit
    default: Record
    plain: Record
    first: Record
    second: Record

    @cached_property
    def rows(self) -> list[Row]:
        """Without those that both sides skip, which cost nothing."""
        return [row for row in _rows(self.default) if row.verdict is not Verdict.SKIPPED]

    @property
    def ran(self) -> bool:
        """A comparison in which nothing was timed is quick, and proves nothing."""
        return any(row.change is not None for row in self.rows)

    @property
    def reached(self) -> list[Row]:
        """A row counts as reached unless the comparison says that it is not."""
        return [row for row in self.rows if row.reached is not False]

    @property
    def unreached(self) -> list[Row]:
        return [row for row in self.rows if row.reached is False]

    @property
    def flagged(self) -> bool:
        return bool(_flags(self.rows))

    @property
    def risk(self) -> tuple[bool, int]:
        """Where a miss is likeliest: the change reaches only some rows, or edits many functions that none runs."""
        return bool(self.reached and self.unreached), len(self.default.get("comparison", {}).get("uncovered", ()))

    @property
    def suspects(self) -> list[Row]:
        """The rows that were not reached, and that the first `--all` flags."""
        flags = _flags(_rows(self.first))
        return [row for row in self.unreached if row.name in flags]

    @property
    def flagged_twice(self) -> list[Row]:
        """The suspects that the second `--all` flags in the same direction."""
        first, second = _flags(_rows(self.first)), _flags(_rows(self.second))
        return [row for row in self.suspects if second.get(row.name) is first[row.name]]

    @property
    def checked(self) -> bool:
        """Whether every `--all` that it needs has given a result."""
        return "comparison" in self.first and (not self.suspects or "comparison" in self.second)
