"""From measured times to verdicts on the targets, and to Markdown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

import numpy as np

from evaluation.peers.harness.cases import OURS, Case, Target


@dataclass(frozen=True)
class Measured:
    """A case with each contender's seconds per call, round by round."""

    case: Case
    seconds: Mapping[str, Sequence[float]]

    def fastest(self, name: str) -> str:
        """The contender called `name`, or else the fastest variant of the library called `name`."""
        variants = [each for each in self.seconds if name in (each, _library(each))]
        if not variants:
            raise LookupError(f"{self.case.name} has no contender {name!r}, only {list(self.seconds)}")
        return min(variants, key=lambda each: median(self.seconds[each]))

    def ratio(self, peer: str, ours: str = OURS) -> float:
        """How many times as fast as `peer` we are."""
        return median(self.seconds[self.fastest(peer)]) / median(self.seconds[self.fastest(ours)])


@dataclass(frozen=True)
class Outcome:
    subject: str
    target: Target
    ratio: float

    @property
    def met(self) -> bool:
        return self.ratio >= self.target.at_least

    def __str__(self) -> str:
        target = self.target
        ours = "" if target.ours == OURS else f"{target.ours} "
        verdict = "met" if self.met else "**missed**"
        return f"{ours}≥ {target.at_least:.3g}× {target.peer}: {verdict} ({self.ratio:.2f}×)"


def case_outcomes(row: Measured) -> list[Outcome]:
    own = [target for target in row.case.targets if target.mean_of is None]
    return [Outcome(row.case.name, target, row.ratio(target.peer, target.ours)) for target in own]


def group_outcomes(rows: Sequence[Measured]) -> list[Outcome]:
    ratios = defaultdict(list)
    for row in rows:
        for target in row.case.targets:
            if target.mean_of is not None:
                ratios[target].append(row.ratio(target.peer, target.ours))
    return [
        Outcome(f"{target.mean_of}, geometric mean of {len(group)}", target, geometric_mean(group))
        for target, group in ratios.items()
    ]


def outcomes(rows: Sequence[Measured]) -> list[Outcome]:
    return [outcome for row in rows for outcome in case_outcomes(row)] + group_outcomes(rows)


def markdown(rows: Sequence[Measured]) -> str:
    """A row per case and a column per library, then the geometric means."""
    names = [name for row in rows for name in row.seconds]
    libraries = list(dict.fromkeys([OURS, *map(_library, names)]))
    table = [["Case", *libraries, "Targets"], ["---"] * (len(libraries) + 2)]
    for row in rows:
        verdicts = "; ".join(map(str, case_outcomes(row)))
        table.append([row.case.name, *(_cell(row, library) for library in libraries), verdicts])
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    means = [f"- {outcome.subject}: {outcome}" for outcome in group_outcomes(rows)]
    return "\n".join([*lines, "", *means]).rstrip() + "\n"


def duration(seconds: float) -> str:
    """Three significant digits in the largest unit that keeps the number at 1 or more."""
    rounded = float(f"{seconds:.3g}")
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if rounded >= pair[1]), ("µs", 1e-6))
    return f"{rounded / size:g} {unit}"


def spread(seconds: Sequence[float]) -> str:
    """The median ± half the interquartile range."""
    low, middle, high = np.percentile(seconds, [25, 50, 75])
    return f"{duration(middle)} ±{(high - low) / 2 / middle:.0%}"


def _library(contender: str) -> str:
    return contender.partition(" (")[0]


def _cell(row: Measured, library: str) -> str:
    parts = []
    for name, seconds in row.seconds.items():
        if _library(name) == library:
            variant = name.removeprefix(library).strip(" ()")
            parts.append(f"{variant} {spread(seconds)}".lstrip())
    ratio = f" → {row.ratio(library):.2f}×" if parts and library != OURS else ""
    return ", ".join(parts) + ratio
