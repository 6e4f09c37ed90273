"""A rule's answers, held against the truth and counted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evaluation.accuracy import plan, truth
from evaluation.accuracy.kinds import KINDS
from evaluation.accuracy.rules import Rule
from evaluation.kept import Record

LINE = 0.25
"""A change of this size or more must be reported."""

FLAGS = ("slower", "faster")


@dataclass(frozen=True)
class Answer:
    """What a rule said of one edit. `interval` is in the command's terms: positive is faster.

    A row is `traced` if it is reached through its own edit, whatever else the commit holds.
    """

    name: str
    kind: str
    planted: bool
    small: bool
    truth: truth.Truth
    verdict: str
    notes: tuple[str, ...]
    change: float | None
    interval: tuple[float, float] | None
    reached: bool
    traced: bool

    @property
    def flagged(self) -> bool:
        return self.verdict in FLAGS

    @property
    def reported(self) -> bool:
        """Flagged in the direction that the plain loops show, or else in the one that the edit was made for."""
        return self.verdict == (self.truth.direction or KINDS[self.kind].direction)

    @property
    def large(self) -> bool:
        """By the size that was measured, whichever was aimed at."""
        return self.planted and self.truth.size >= LINE

    @property
    def explained(self) -> bool:
        return self.verdict == "unsure" and bool(self.notes)

    def meets(self, least: float, most: float) -> bool:
        """Whether the interval holds any of these ratios of head's time to the base's."""
        return self.interval is not None and self.interval[0] <= 1 / least - 1 and 1 / most - 1 <= self.interval[1]


@dataclass(frozen=True)
class Share:
    hits: int
    total: int

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> "Share":
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    def __str__(self) -> str:
        return f"{self.hits} of {self.total}" if self.total else "–"

    @property
    def with_percent(self) -> str:
        return f"{self} ({self.hits / self.total:.1%})" if 0 < self.hits < self.total else str(self)


def answers(trials: Sequence[Record], rule: Rule) -> list[Answer]:
    """One for every edit, so that a benchmark without a row counts too, as `missing`."""
    found = []
    for trial in trials:
        rows = rule(trial)
        for name, edit in trial["edits"].items():
            row = rows.get(name, {"verdict": "missing"})
            found.append(
                Answer(
                    name=edit["module"],
                    kind=edit["kind"],
                    planted=edit["version"] == "after",
                    small=edit["aim"] == plan.SMALL,
                    truth=truth.estimate(edit["rounds"]),
                    verdict=row["verdict"],
                    notes=tuple(row.get("notes", ())),
                    change=row.get("change"),
                    interval=None if row.get("low") is None else (row["low"], row["high"]),
                    reached=row.get("reached") is True,
                    traced=any(_is_in(cause, edit["module"]) for cause in row.get("causes", ())),
                )
            )
    return found


def _is_in(cause: Record, module: str) -> bool:
    return cause["file"] in (f"library/{module}.py", f"library/{module}_native.c")


def count(found: Sequence[Answer]) -> dict[str, Share]:
    """Every score that is a share of rows."""
    planted = [answer for answer in found if answer.planted]
    twins = [answer for answer in found if not answer.planted]
    large = [answer for answer in planted if answer.large]
    return {
        "reached": Share.of(answer.reached for answer in planted),
        "twins reached": Share.of(answer.reached for answer in twins),
        "traced": Share.of(answer.traced for answer in found),
        "wrong way": Share.of(answer.flagged and not answer.reported for answer in planted),
        "same": Share.of(answer.verdict == "same" for answer in large),
        "reported": Share.of(answer.reported for answer in large),
        "explained": Share.of(answer.explained for answer in large if not answer.reported),
        "small": Share.of(answer.verdict == "slower" for answer in planted if answer.small),
        "twins flagged": Share.of(answer.flagged for answer in twins),
        "twins unsure": Share.of(answer.verdict == "unsure" for answer in twins),
        "twins without a verdict": Share.of(answer.verdict not in (*FLAGS, "same", "unsure") for answer in twins),
        "twins covered": Share.of(answer.meets(1, 1) for answer in twins),
        "covered": Share.of(answer.meets(answer.truth.ratio, answer.truth.ratio) for answer in planted),
        "overlapping": Share.of(answer.meets(answer.truth.low, answer.truth.high) for answer in planted),
    }


def false_alarms(trials: Sequence[Record], rule: Rule) -> Share:
    """No-change comparisons with any flag."""
    unchanged = [trial for trial in trials if not trial["planted"]]
    return Share.of(any(row["verdict"] in FLAGS for row in rule(trial).values()) for trial in unchanged)
