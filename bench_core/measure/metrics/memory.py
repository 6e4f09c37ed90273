"""`peak-memory` and `gpu-memory` of two sides: one pass for all, and more only for those that seem to have moved."""

from collections.abc import Mapping

from bench_core import wording
from bench_core.judge.memory import judge_memory
from bench_core.judge.metrics import Judged
from bench_core.measure.metrics.footprints import BLIND, FIRST_TOUCH, Footprint, Subject, footprints
from bench_core.measure.metrics.owners import behind_growth
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.metrics import GPU_MEMORY, PEAK_MEMORY
from bench_core.project.policy import Policy
from bench_core.records import Hotspot, MetricChange, MetricVerdict

_ONLY_A_RANGE = "Its peak is known only to lie in a wide range, so a change within that range may not show."
_NOT_FOLLOWED = (
    "No function is named: the call took too long to follow, or a thread worked that was started before it. "
    "Following such a thread takes Python 3.12."
)


class Memory:
    def __init__(self, pairs: Pairs, policy: Policy, progress: Progress) -> None:
        self._pairs, self._policy, self._progress = pairs, policy, progress
        self._passes: dict[str, list[dict[str, Footprint]]] = {}
        self._hotspots: dict[str, tuple[Hotspot, ...] | None] = {}
        self.failures: dict[str, str] = {}
        """Why a benchmark's memory was not measured, or a change in it not confirmed."""

    def measure(self, subjects: Mapping[str, Subject]) -> None:
        waiting, title = dict(subjects), "Measuring memory"
        while waiting:
            for name, found in footprints(self._pairs, waiting, self._progress, title).items():
                if isinstance(found, str):
                    self.failures[name] = found
                else:
                    self._passes.setdefault(name, []).append(found)
            waiting = {name: subject for name, subject in waiting.items() if self._is_open(name)}
            title = "Confirming changes in memory"
        grown = {name: subjects[name] for name in self._passes if self._peak(name).verdict is MetricVerdict.WORSE}
        for name, found in footprints(self._pairs, grown, self._progress, "Locating memory", owners=True).items():
            if not isinstance(found, str):
                self._hotspots[name] = behind_growth(found, self._peak(name), self._pairs.copies)

    def changes(self, name: str) -> dict[str, MetricChange]:
        """By metric. Empty for a benchmark that was not to be watched."""
        return {metric: judged.change for metric, judged in self._judged(name).items()}

    def blind_spots(self) -> list[str]:
        natives = {each.native for passes in self._passes.values() for each in passes[0].values()}
        return [note for native, note in BLIND.items() if native in natives]

    def new_leaks(self) -> list[str]:
        """The benchmarks that keep more after every call on head than twice what they do on base, with the amount."""
        return [
            f"{name} ({wording.size(passes[0][HEAD].growth)} a call)"
            for name, passes in self._passes.items()
            if all(each[HEAD].growth > 2 * max(each[BASE].growth, each[BASE].creep) for each in passes)
        ]

    def _is_open(self, name: str) -> bool:
        return name not in self.failures and any(judged.suspect for judged in self._judged(name).values())

    def _peak(self, name: str) -> MetricChange:
        return self.changes(name)[PEAK_MEMORY.name]

    def _judged(self, name: str) -> dict[str, Judged]:
        failure = [self.failures[name]] if name in self.failures else []
        if name not in self._passes:
            unknown = Judged(MetricChange(unit=PEAK_MEMORY.unit, verdict=MetricVerdict.UNSURE))
            return {PEAK_MEMORY.name: unknown.noting(*failure)} if failure else {}
        passes, threshold = self._passes[name], self._policy.threshold_for(name)
        base, head = passes[0][BASE], passes[0][HEAD]
        error = max(each.error for sides in passes for each in sides.values())
        peaks = [(each[BASE].peak, each[HEAD].peak) for each in passes]
        floors = [(each[BASE].floor, each[HEAD].floor) for each in passes]
        peak = judge_memory(PEAK_MEMORY, peaks, threshold, error, floors)
        doubts = [base.doubt("The base's", threshold), head.doubt("The head's", threshold)]
        if peak.change.verdict is MetricVerdict.SAME:  # Without figures, all such rows share one line of the report.
            doubts = [_ONLY_A_RANGE] if base.doubt("Its") or head.doubt("Its") else []
        flagged = peak.change.verdict in (MetricVerdict.WORSE, MetricVerdict.BETTER)
        peak = peak.noting(FIRST_TOUCH) if flagged and (base.first_touch or head.first_touch) else peak
        leaks = base.leak("Base"), head.leak("Head")
        notes = filter(None, (*base.caveats(), *head.caveats(), *doubts, *leaks, *failure))
        spots = self._hotspots.get(name, ())
        peak = Judged(peak.change.replace(hotspots=spots or ()), peak.suspect)
        peak = peak.noting(_NOT_FOLLOWED) if spots is None else peak
        judged = {PEAK_MEMORY.name: peak.noting(*dict.fromkeys(notes))}
        caveat = head.gpu_caveat() or base.gpu_caveat()
        if base.gpu or head.gpu or caveat:
            if None in (base.gpu, head.gpu) or not (base.gpu or head.gpu):
                gpu = Judged(MetricChange(unit=GPU_MEMORY.unit, verdict=MetricVerdict.UNSURE))
            else:
                gpu = judge_memory(GPU_MEMORY, [(p[BASE].gpu or 0, p[HEAD].gpu or 0) for p in passes], threshold)
            judged[GPU_MEMORY.name] = gpu.noting(*filter(None, (caveat, *failure)))
        watched = min(base.calls, head.calls)
        return {metric: Judged(each.change.replace(watched=watched), each.suspect) for metric, each in judged.items()}
