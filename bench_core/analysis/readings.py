"""A benchmark's other metrics in two runs, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench_core.judge.exact import judge_exact
from bench_core.judge.history import Key
from bench_core.judge.noise import Floats
from bench_core.judge.scatter import judge_scattered
from bench_core.judge.unpaired import row_alpha
from bench_core.metrics import BUILT_IN, Metric
from bench_core.project.policy import Policy
from bench_core.records import Comparison, MetricChange, MetricVerdict, Reading, Result, Run, Status

MetricHistory = Mapping[tuple[str, str, str], Sequence[float] | Floats]
"""Like a `History`, by benchmark, metric and unit."""


@dataclass(frozen=True)
class Sides:
    """One metric of the benchmark `key`. `head` is None where only the base reports it."""

    key: Key
    name: str
    base: Reading
    head: Reading | None


def metric_sides(base: Run, head: Run | Comparison) -> list[Sides]:
    """The base's metrics, for each benchmark that both sides measured alike. One that only head has is no news."""
    results = [result for result in base.results if result.metrics and result.status is Status.MEASURED]
    return _of_run(results, head) if isinstance(head, Run) else _of_comparison(results, head)


def _of_run(results: Sequence[Result], head: Run) -> list[Sides]:
    heads = {(result.name, result.unit): result for result in head.results if result.status is Status.MEASURED}
    found = []
    for old in results:
        key = old.name, old.unit
        if (new := heads.get(key)) and not other_version(old, new):
            # Whether a built-in one is measured depends on the settings and the device.
            names = (name for name in old.metrics if name in new.metrics or name not in BUILT_IN)
            found += [Sides(key, name, old.metrics[name], new.metrics.get(name)) for name in names]
    return found


def _of_comparison(results: Sequence[Result], head: Comparison) -> list[Sides]:
    rows = {(row.name, row.unit): row for row in head.rows}
    found = []
    for old in results:
        row = rows.get((old.name, Metric.of(old).shown_unit))
        # The default branch runs the base's definition of a benchmark that the head edited.
        if row is None or (row.trial and row.trial.definition != "base"):
            continue
        for name, change in (row.trial or row).metrics.items():
            if name in old.metrics and change.head is not None:
                new = old.metrics[name].replace(unit=change.unit, value=change.head, samples=(), note=None)
                found.append(Sides((old.name, old.unit), name, old.metrics[name], new))
    return found


def other_version(base: Result, head: Result) -> bool:
    """Whether the source says that the benchmark itself was edited."""
    old, new = base.details.get("version"), head.details.get("version")
    return bool(old and new and old != new)


def judge_metrics(
    every: Sequence[Sides], policy: Policy, history: MetricHistory, *, alike: bool = True, fixed: bool = False
) -> dict[Key, dict[str, MetricChange]]:
    """Between runs that are not `alike`, only exact metrics are judged. The `fixed` rule takes all for exact."""
    alpha = row_alpha(sum(not sides.base.exact for sides in every))
    found: dict[Key, dict[str, MetricChange]] = {}
    for sides in every:
        base, head, threshold = sides.base, sides.head, policy.threshold_for(sides.key[0], sides.name)
        if head is None:
            change = _unsure(base, None, "The head gives no number for it.")
        elif (base.unit, base.higher_is_better) != (head.unit, head.higher_is_better):
            change = _unsure(base, None, "The runs disagree on its unit, or on whether higher is better.")
        else:
            # Samples that differ disprove a declaration.
            exact = head.exact and all(len(set(side.samples)) <= 1 for side in (base, head))
            metric = Metric.named(sides.name, head, exact=exact)
            if fixed:
                change = judge_exact(metric, base.value, head.value, threshold).replace(low=None, high=None)
            elif alike or metric.exact:
                past = history.get((sides.key[0], sides.name, base.unit), ())
                change = judge_scattered(metric, base, head, past, threshold, alpha)
            else:
                change = _unsure(base, head.value)
            # What both runs have to say is no news, unless it bears on a verdict.
            if head.note and (not base.note or change.verdict in (MetricVerdict.WORSE, MetricVerdict.BETTER)):
                change = change.replace(notes=(*change.notes, head.note))
        found.setdefault(sides.key, {})[sides.name] = change
    return found


def _unsure(base: Reading, head: float | None, *notes: str) -> MetricChange:
    return MetricChange(unit=base.unit, base=base.value, head=head, verdict=MetricVerdict.UNSURE, notes=notes)
