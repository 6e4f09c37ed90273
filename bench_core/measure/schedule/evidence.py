"""What the pairs so far have shown of one benchmark, and how that changes the plan for the next."""

from dataclasses import dataclass, field, replace

from bench_core.judge import paired
from bench_core.judge.blocks import spikes, time_per_call
from bench_core.measure.schedule.sampler import Plan, Sample
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.records import Hotspot, Status

_APART = "Measured with one side alive at a time, which is noisier"


@dataclass
class Evidence:
    """All that is known of one benchmark. `samples` has each side's, pair by pair; a failure ends the measuring."""

    plan: Plan = field(default_factory=Plan)
    samples: list[dict[str, Sample]] = field(default_factory=list)
    pairs: list[paired.Pair] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hotspots: tuple[Hotspot, ...] = ()
    closed: bool = False
    seconds: float = 0.0

    def record(self, samples: dict[str, Sample]) -> None:
        if self._should_retry(samples):
            return
        self.samples.append(samples)
        timed = {side: s.blocks for side, s in samples.items() if s.blocks and time_per_call(s.blocks) > 0}
        if len(timed) < 2:
            self.closed = True
            return
        self.pairs.append(paired.pair(timed[BASE], timed[HEAD], alternated=not self.plan.exclusive))
        # A cost recurs if the first pair meets it twice, and for as long as each later one meets it.
        met = max(spikes(blocks.seconds) for blocks in timed.values())
        recurring = met > 1 if self.plan.recurring is None else self.plan.recurring and met > 0
        self.plan = replace(self.plan, recurring=recurring, watch_background=False)

    def _should_retry(self, samples: dict[str, Sample]) -> bool:
        """Rule out that our way of running a benchmark is what broke it, before it is called failed."""
        failed = [s for s in samples.values() if s.outcome.status is Status.FAILED]
        if any(sample.outcome.hung for sample in failed):
            return False
        if any(sample.cut for sample in failed) and not self.plan.every_round:
            self.plan = replace(self.plan, every_round=True)
            return True
        if self.plan.exclusive:
            return False
        if failed:
            self.notes.append(f"{_APART}, because it failed beside the other side: {failed[0].outcome.reason}")
        elif any(sample.busy_in_background for sample in samples.values()):
            self.notes.append(f"{_APART}, because its threads or child processes work between calls.")
        else:
            return False
        self.plan, self.samples, self.pairs = replace(self.plan, exclusive=True), [], []
        return True
