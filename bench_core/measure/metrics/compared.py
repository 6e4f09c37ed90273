"""The other metrics of one lock step."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from bench_core.judge.first_call import judge_first_call
from bench_core.judge.metrics import Judged, typical_variance
from bench_core.measure.metrics import declared
from bench_core.measure.metrics.first_call import first_calls
from bench_core.measure.metrics.footprints import Subject
from bench_core.measure.metrics.memory import Memory
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Sample
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.metrics import FIRST_CALL
from bench_core.project.policy import Policy
from bench_core.project.settings import Settings, declared_metrics
from bench_core.records import Row

# The chance of any false flag among the noisy declared numbers, and the looks that are allowed for.
_FAMILY_ERROR_RATE, _LOOKS = 0.01, 5
_FLAWS = (declared.DROPPED, declared.NO_NUMBER, declared.NOT_EXACT, declared.SOMETIMES)
_MOST_NAMED = 3


class Metrics:
    """`rows` is the size of the whole suite, over all shards."""

    def __init__(
        self,
        pairs: Pairs,
        evidence: Mapping[str, Evidence],
        settings: Settings,
        policy: Policy,
        *,
        rows: int,
        progress: Progress,
    ) -> None:
        self._evidence, self._policy, self._rows, self._gate = evidence, policy, rows, settings.fail_on
        self._declared = declared_metrics(settings)
        self._memory, self._wants_memory = Memory(pairs, policy, progress), settings.memory
        self._priors: dict[str, float | None] = {}
        self._alpha = _FAMILY_ERROR_RATE / (_LOOKS * max(1, rows * len(self._declared)))

    def suspects(self) -> set[str]:
        """The rows that get more timed pairs whatever the budget, because a metric seems to have moved."""
        self._survey()
        return {name for name in self._evidence if any(each.suspect for each in self._from_timing(name).values())}

    def measure(self) -> None:
        """Called once, when timing is over."""
        self._survey()
        subjects = {
            name: Subject(known.plan, [pair[HEAD] for pair in pairs])
            for name, known in self._evidence.items()
            if (pairs := self._timed(name)) and not known.untouched
        }
        self._memory.measure(subjects if self._wants_memory else {})

    def add_to(self, row: Row) -> Row:
        """It may be asked at any time, also after an interruption."""
        timed = {name: judged.change for name, judged in self._from_timing(row.name).items()}
        for name in timed.keys() & self._declared.keys() & set(self._gate):
            timed[name] = declared.gated(self._declared[name], timed[name], self._policy.threshold_for(row.name, name))
        return row.replace(metrics=self._memory.changes(row.name) | timed)

    def notes(self) -> list[str]:
        """What concerns the whole suite."""
        notes = self._memory.blind_spots()
        if self._memory.failures:
            notes.append(f"Memory could not be measured in {_some(list(self._memory.failures))}.")
        if leaks := self._memory.new_leaks():
            notes.append(f"Memory now keeps growing from call to call in {_some(leaks)}.")
        judged = {name: self._from_timing(name) for name in self._evidence}
        for metric in self._declared:
            changes = {name: each[metric].change for name, each in judged.items() if metric in each}
            notes += [] if changes else self._unreported(metric)
            for flaw in _FLAWS:
                if names := [name for name, change in changes.items() if flaw in change.notes]:
                    notes.append(f"`{metric}` in {_some(names)}: {flaw[0].lower()}{flaw[1:]}")
        return notes

    def _unreported(self, metric: str) -> list[str]:
        """A selection may well lack it. That is news if the gate counts on it, or if its name seems misspelt."""
        samples = (pair[HEAD] for name in self._evidence for pair in self._timed(name)[:1])
        undeclared = {key for sample in samples for key in sample.outcome.numbers} - self._declared.keys()
        note = f"No benchmark that was compared has `{metric}` in its extra_info."
        if alike := get_close_matches(metric, undeclared, n=1, cutoff=0.75):
            return [f"{note} Did you mean `{alike[0]}`?"]
        # A shard cannot know what the other benchmarks report.
        return [note] if metric in self._gate and self._rows == len(self._evidence) else []

    def _timed(self, name: str) -> Sequence[Mapping[str, Sample]]:
        known = self._evidence[name]
        return [] if known.closed else known.samples

    def _survey(self) -> None:
        """Note how noisy each declared number tends to be, and how many share the chance of a false flag."""
        tests = 0
        for name, metric in self._declared.items():
            rows = [sides.values for row in self._evidence if (sides := declared.Sides.of(name, self._timed(row)))]
            self._priors[name] = typical_variance(metric, rows)
            tests += 0 if metric.exact else len(rows)
        self._alpha = _FAMILY_ERROR_RATE / (_LOOKS * max(1, tests * self._rows / max(1, len(self._evidence))))

    def _from_timing(self, row: str) -> dict[str, Judged]:
        pairs, judged = self._timed(row), {}
        if firsts := [(each[BASE], each[HEAD]) for each in map(first_calls, pairs) if len(each) == 2]:
            judged[FIRST_CALL.name] = judge_first_call(firsts, self._policy.threshold_for(row))
        for name, metric in self._declared.items():
            if sides := declared.Sides.of(name, pairs):
                threshold = self._policy.threshold_for(row, name)
                judged[name] = declared.judge_declared(metric, sides, threshold, self._alpha, self._priors.get(name))
        return judged


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
