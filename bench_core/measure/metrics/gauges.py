"""Gauges: benchmarks whose result is not their time but a number that they give, such as asv's `track_`."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bench_core.analysis.rows import absent_row, plain_row
from bench_core.formats import asv
from bench_core.formats.summary import summarise
from bench_core.formats.units import Unit
from bench_core.judge.exact import judge_exact
from bench_core.judge.metrics import METRIC_VERDICTS, PAIRS_TO_FLAG, PAIRS_TO_JUDGE, Judged, medians, noisy
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Plan
from bench_core.measure.schedule.visits import Visit, Visited
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.metrics import Metric
from bench_core.project.policy import Policy, matches
from bench_core.records import MetricVerdict, Result, Row, Status, Verdict
from bench_core.wording import metric_change

# The chance of any false flag among the noisy ones, which is shared by so many looks.
_FAMILY_ERROR_RATE, _LOOKS = 0.01, 10
_PAIRS_IF_UNSURE, _MOST_PAIRS = 8, 15
_VERDICTS = {of_metric: verdict for verdict, of_metric in METRIC_VERDICTS.items()}


@dataclass
class _Side:
    """What one side's processes gave. The first that gives no number ends the measuring, with that `ending`."""

    unit: Unit
    values: list[float] = field(default_factory=list)
    ending: tuple[Status, str | None] | None = None

    def record(self, visited: Visited[float | None] | None) -> None:
        if visited is None:
            self.ending = Status.INCOMPARABLE, "Its name changes from one process to the next."
        elif visited.outcome.status is not Status.MEASURED or visited.found is None:
            self.ending = visited.outcome.status, visited.outcome.reason
        elif not abs(visited.found) < 1e100:
            self.ending = Status.SKIPPED if math.isnan(visited.found) else Status.FAILED, f"it returned {visited.found}"
        else:
            self.values.append(self.unit.convert(visited.found))

    def result(self, name: str) -> Result:
        meaning = Result(
            name=name, unit=self.unit.name, higher_is_better=self.unit.higher_is_better, status=Status.SKIPPED
        )
        if self.ending or not self.values:
            status, note = self.ending or (Status.SKIPPED, "measuring was cut short")
            return meaning.replace(status=status, note=note)
        return meaning.replace(status=Status.MEASURED, **summarise(self.values))


class Gauges:
    """Those among `names` that are gauges. Each process gives one value. `rows` is the size of the whole suite."""

    def __init__(self, pairs: Pairs, names: Collection[str], policy: Policy, *, rows: int) -> None:
        self._pairs, self._policy, self._alpha = pairs, policy, _FAMILY_ERROR_RATE / (_LOOKS * max(1, rows))
        self._untouched: Collection[str] = ()
        self._sides: dict[str, dict[str, _Side]] = {}
        for side, found in pairs.found.items():
            for name in (name for name in names if name in found):
                if (unit := found[name].unit) is not None:
                    self._sides.setdefault(name, {})[side] = _Side(asv.unit_of(name, unit, self._policy.directions))

    def __contains__(self, name: str) -> bool:
        return name in self._sides

    def measure(self, progress: Progress, untouched: Collection[str] = ()) -> None:
        """One pair is enough for an `untouched` one whose sides agree."""
        self._untouched = untouched
        if self._sides:
            progress.phase("Reading sizes and tracked numbers")
        while names := [name for name in self._sides if self._is_open(name)]:
            visited = self._pairs.visit(dict.fromkeys(names, Plan()), _read, together=False, instrumented=False)
            for name in names:
                for side, known in self._sides[name].items():
                    known.record(visited[name].get(side))

    def result(self, name: str) -> Result:
        return self._sides[name][HEAD].result(name)

    def row(self, name: str) -> Row:
        """It may be asked at any time, also after an interruption."""
        sides = self._sides[name]
        base, head = (sides[side].result(name) if side in sides else None for side in (BASE, HEAD))
        if not any(each.values or each.ending for each in sides.values()):
            return plain_row(base, head, Verdict.UNSURE, "Measuring was cut short before it could be judged.")
        if not (base and head) or base.status is not Status.MEASURED or head.status is not Status.MEASURED:
            return absent_row(base, head) or plain_row(base, head, Verdict.INCOMPARABLE)
        if Metric.of(base) != Metric.of(head):
            return plain_row(None, head, Verdict.INCOMPARABLE, f"Its unit changed from {base.unit} to {head.unit}.")
        change, metric, pairs = self._judge(name).change, Metric.of(head), len(self._values(name))
        verdict, notes = _VERDICTS[change.verdict], list(change.notes)
        if verdict in (Verdict.SLOWER, Verdict.FASTER):
            notes.insert(0, f"{metric_change('It', change)}.")
        if verdict is Verdict.UNSURE:
            notes.append(
                f"Its value varies too much to tell after {pairs} process pairs. A wider threshold would settle this."
            )
        elif verdict is not Verdict.SAME and asv.is_direction_assumed(name, metric, self._policy.directions):
            notes.append(asv.ASSUMED)
        numbers = {"base": metric.shown(change.base), "head": metric.shown(change.head), "pairs": pairs}
        ratio = 0.0 if change.base == change.head else change.change
        return plain_row(base, head, verdict, *notes).replace(change=ratio, low=change.low, high=change.high, **numbers)

    def _values(self, name: str) -> Sequence[tuple[float, float]]:
        return list(zip(self._sides[name][BASE].values, self._sides[name][HEAD].values, strict=False))

    def _is_open(self, name: str) -> bool:
        sides: Mapping[str, _Side] = self._sides[name]
        if any(each.ending for each in sides.values()):
            return False
        count = min(len(each.values) for each in sides.values())
        if len(sides) < 2 or not count:
            return count < PAIRS_TO_JUDGE
        judged = self._judge(name)
        if judged.change.verdict is MetricVerdict.UNSURE:
            return count < (_MOST_PAIRS if judged.suspect else _PAIRS_IF_UNSURE)
        return count < PAIRS_TO_JUDGE and name not in self._untouched

    def _threshold(self, name: str) -> float:
        declared = next((each for each in self._policy.metric_thresholds if matches(name, [each])), None)
        return self._policy.threshold_for(name, declared)

    def _judge(self, name: str) -> Judged:
        """A number that no process disagrees on is taken at its word, once there are enough for a flag."""
        values, unit, threshold = self._values(name), self._sides[name][HEAD].unit, self._threshold(name)
        metric = Metric(name, unit.name, unit.higher_is_better)
        if len(values) >= PAIRS_TO_JUDGE and len(set(values)) > 1:
            return noisy(metric, values, threshold, self._alpha)
        change = judge_exact(metric, *medians(values), threshold)
        if change.verdict is MetricVerdict.SAME or len(values) >= PAIRS_TO_FLAG:
            return Judged(change)
        return Judged(change.replace(verdict=MetricVerdict.UNSURE, low=None, high=None), suspect=True)


def _read(visit: Visit) -> float | None:
    found = visit.worker.inspect("reading", visit.limit)
    return float(found["value"]) if found else None
