"""Which changes matter: thresholds and mutes by name, and the gate."""

import fnmatch
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from bench_core.metrics import BYTES, PEAK_MEMORY
from bench_core.names import parts
from bench_core.records import Comparison, MetricVerdict, Row, Verdict

DEFAULT_THRESHOLD = 0.05


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern covers the whole name, or the function's name without its file, class or parameters.

    `*` and `?` are wildcards. Brackets are literal, because benchmark ids are full of them.
    """
    stem, _, own, parameters = parts(name)
    forms = (name, stem, own, own + parameters)
    return any(fnmatch.fnmatchcase(form, p.replace("[", "[[]")) for p in patterns for form in forms)


@dataclass(frozen=True)
class Policy:
    threshold: float = DEFAULT_THRESHOLD
    thresholds: Mapping[str, float] = field(default_factory=dict)
    mute: tuple[str, ...] = ()
    metric_thresholds: Mapping[str, float] = field(default_factory=dict)
    directions: Mapping[str, bool] = field(default_factory=dict)
    """Whether higher is better, for each declared metric."""

    def threshold_for(self, name: str, metric: str | None = None) -> float:
        """The metric's own threshold, or that of the first pattern that matches, or else the general one."""
        if metric is not None and metric in self.metric_thresholds:
            return self.metric_thresholds[metric]
        for pattern, value in self.thresholds.items():
            if matches(name, [pattern]):
                return value
        return self.threshold

    def idle_patterns(self, names: Collection[str]) -> list[str]:
        """A warning for each pattern that matches none of a whole suite's `names`."""
        return [
            f"The pattern {pattern!r} in `{setting}` matches no benchmark."
            for setting, patterns in (("mute", self.mute), ("thresholds", self.thresholds))
            for pattern in patterns
            if not any(matches(name, [pattern]) for name in names)
        ]

    def mark(self, row: Row) -> Row:
        """Record on a row that it is muted, or has a threshold of its own."""
        threshold = self.threshold_for(row.name)
        own = None if threshold == self.threshold else threshold
        muted = bool(self.mute) and matches(row.name, self.mute)
        return row if (own, muted) == (row.threshold, row.muted) else row.replace(threshold=own, muted=muted)


def offences(row: Row) -> set[str]:
    """The words of a gate that would stop this row: its verdicts, and each metric that is worse, also in its trial."""
    metrics = [*row.metrics.items(), *(row.trial.metrics.items() if row.trial else ())]
    worse = [name for name, each in metrics if each.verdict is MetricVerdict.WORSE]
    if row.unit == BYTES and row.reported is Verdict.SLOWER and parts(row.name).own.lower().startswith("peakmem"):
        worse.append(PEAK_MEMORY.name)  # asv's benchmark of that very thing.
    return {*row.verdicts, *worse}


def failing_rows(comparison: Comparison, fail_on: Collection[str]) -> list[Row]:
    """The rows that fail the gate. A muted row never does."""
    return [row for row in comparison.rows if not row.muted and not offences(row).isdisjoint(fail_on)]


def has_answer(comparison: Comparison) -> bool:
    """Whether any benchmark was compared, or found to be broken on the head side."""
    answers = {Verdict.SLOWER, Verdict.FASTER, Verdict.SAME, Verdict.UNSURE, Verdict.FAILED}
    # The trials of removed benchmarks do not count, or a head with none left would pass.
    return any(
        (row.trial if row.trial and row.change is None and row.head else row).verdict in answers
        for row in comparison.rows
    )
