"""What the pairs so far have shown of one benchmark, and how that changes the plan for the next."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from bench_core.judge import paired
from bench_core.judge.blocks import Blocks, drifts, time_per_call
from bench_core.measure.harness.protocol import Outcome
from bench_core.measure.schedule.plan import Earlier, Plan, Sample
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.records import Status

_APART = "Measured with one side alive at a time, which is noisier"
_PLAIN_ALLOCATOR = "Timed with the allocator left alone, as in a plain run, because the sides differ in page faults."
_FULL_LENGTH = "Timed for as long as a plain run, because the change seemed to move during shorter samples."
_LONGER = "Timed in longer samples, because the first pair met a rare cost that shorter ones missed."
_HALF_LAZY = "Only one side's target returns an iterator, whose work may not be timed. Consume it inside the target."

# A page fault costs up to this many seconds, in a virtual machine. A smaller share of a call than this is ignored.
_FAULT_SECONDS, _NEGLIGIBLE = 4e-6, 0.025
_UNEQUAL_FAULTS, _UNEQUAL_HELP = 0.1, 0.15
_CLEAR_CHANGE, _LARGE_CHANGE = 0.04, 0.15
# How many times faster or slower than before a benchmark may run, with so little run before it, and be the same work.
_SAME_WORK = {Earlier.NOTHING: 2.0, Earlier.FILE: 2.0, Earlier.SUITE: 3.0}


@dataclass
class Evidence:
    """All that is known of one benchmark. `samples` has each side's, pair by pair; a failure ends the measuring."""

    plan: Plan = field(default_factory=Plan)
    samples: list[dict[str, Sample]] = field(default_factory=list)
    pairs: list[paired.Pair] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reached: bool = True
    untouched: bool = False
    """The change does not reach it, and measuring gives no sign of the contrary."""
    watched: int = 0
    closed: bool = False
    seconds: float = 0.0

    def __post_init__(self) -> None:
        self._earlier_at_first = self.plan.earlier

    def only_screen(self, *, watched: int) -> None:
        """The change did not reach it in `watched` calls."""
        self.reached, self.untouched, self.watched = False, True, watched
        self.plan = replace(self.plan, screen=True, first=False)

    def measure_in_full(self) -> None:
        """The screen is dropped: it chose this row, so it would bias the estimate."""
        self.plan = replace(self.plan, screen=False, first=True, earlier=max(self.plan.earlier, Earlier.SUITE))
        self._earlier_at_first = self.plan.earlier
        self.samples, self.pairs, self.untouched, self.watched = [], [], False, 0

    def plain_seconds(self) -> float:
        """About what a plain run of each side would spend on its calls."""
        if not self.pairs or not (target := self.samples[0][HEAD].target):
            return 0.0
        call = min(self.pairs[0].base, self.pairs[0].head) if self.samples[0][HEAD].clock != "custom" else 0.0
        if target.most_rounds:
            return 2 * call * target.most_rounds * target.iterations
        return 2 * max(target.max_time, call * target.min_rounds)

    def record(self, samples: dict[str, Sample]) -> None:
        """Take in one pair. If it shows the plan to be wrong, change the plan, and drop what was measured wrongly."""
        if self.plan.screen and any(sample.outcome.status is Status.FAILED for sample in samples.values()):
            self.measure_in_full()
            return
        if self._should_retry(samples):
            return
        if len({bool(sample.timings[-1].lazy) for sample in samples.values() if sample.timings}) > 1:
            samples = samples | {HEAD: Sample(Outcome(Status.INCOMPARABLE, _HALF_LAZY))}
        if sum(bool(sample.blocks and time_per_call(sample.blocks) > 0) for sample in samples.values()) < 2:
            self.samples.append(samples)
            self.closed = True
            return
        plan = self.plan.after(samples)
        samples = {side: sample.in_whole_periods(plan.period) for side, sample in samples.items()}
        pair = self._pair(samples)
        if self._missed_earlier(samples, pair) and self._run_more_before(samples):
            return
        if self._trying_plain_allocator:
            if not _faults_matter(samples, pair, self.pairs[-1]):
                self.plan = replace(self.plan, plain_allocator=False)
                return
            self._start_again(_PLAIN_ALLOCATOR)
        if self.plan.first:
            earlier = Earlier.NOTHING if plan.earlier is self._earlier_at_first else plan.earlier
            plan = replace(plan, earlier=earlier, plain_allocator=plan.plain_allocator or _may_hide(samples, pair))
        self.plan = plan
        self.watched = max(self.watched, min(sample.watched for sample in samples.values()))
        self.samples.append(samples)
        self.pairs.append(pair)
        self.notes += {n: None for sample in samples.values() for n in sample.outcome.notes if n not in self.notes}
        if self._drifts():
            self._start_again(_FULL_LENGTH, full_length=True)
        elif self._only_the_first_saw_it():
            self._repeat_the_first()

    def _only_the_first_saw_it(self) -> bool:
        """Whether later pairs lack a large change of the first. The estimate would take that for an outlier."""
        if len(self.pairs) != paired.LOOKS[0]:
            return False
        first, *later = (pair.log_ratio for pair in self.pairs)
        return abs(first) > _LARGE_CHANGE and statistics.fmean(later) / first < 0.5

    def _repeat_the_first(self) -> None:
        """Give every pair what the first had and the later ones lacked, if there is anything."""
        first, last = self.samples[0][HEAD], self.samples[-1][HEAD]
        if last.unprepared and not first.unprepared:
            why = "it needs what an earlier benchmark leaves, which must run that way."
            self._start_again(f"{_APART}, because {why}", exclusive=True, first=True, earlier=Earlier.FULL)
        elif self.plan.period:  # It was misjudged. In twice the first's calls, whatever that met comes twice.
            self._start_again(_LONGER, least_calls=2 * sum(first.sizes), period=None, recurring=False)

    @property
    def _trying_plain_allocator(self) -> bool:
        return self.plan.plain_allocator and bool(self.pairs) and _PLAIN_ALLOCATOR not in self.notes

    def _pair(self, samples: Mapping[str, Sample]) -> paired.Pair:
        extra_help = samples[HEAD].helped - samples[BASE].helped
        return paired.pair(
            *_blocks(samples),
            alternated=not self.plan.exclusive,
            crowded=any(sample.crowded for sample in samples.values()),
            threads=(extra_help > _UNEQUAL_HELP) - (extra_help < -_UNEQUAL_HELP),
        )

    def _start_again(self, note: str, **changes: object) -> None:
        self.notes.append(note)
        plan = replace(self.plan, plain_allocator=_PLAIN_ALLOCATOR in self.notes)
        self.plan, self.samples, self.pairs = replace(plan, **changes), [], []  # type: ignore[arg-type]

    def _should_retry(self, samples: Mapping[str, Sample]) -> bool:
        """Rule out that our way of running a benchmark is what broke it, before it is called failed."""
        failed = [s for s in samples.values() if s.outcome.status is Status.FAILED]
        if any(sample.cut for sample in failed) and not self.plan.every_round:
            self.plan = replace(self.plan, every_round=True)
            return True
        # It may also skip itself, or time nothing, for want of what an earlier one leaves.
        stopped = bool(self.pairs) and not all(sample.blocks for sample in samples.values())
        if (stopped or (failed and self.plan.earlier < Earlier.SUITE)) and self._run_more_before(samples):
            return True
        if self.plan.exclusive:
            return False
        if failed:
            how = "hung" if failed[0].outcome.hung else "failed"
            why, earlier = f"it {how} beside the other side: {failed[0].outcome.reason}", Earlier.SUITE
        elif any(sample.busy_in_background for sample in samples.values()):
            why, earlier = "its threads or child processes work between calls.", Earlier.FILE
        else:
            return False
        earlier = max(earlier, self.plan.earlier)
        self._start_again(f"{_APART}, because {why}", exclusive=True, first=True, earlier=earlier)
        return True

    def _run_more_before(self, samples: Mapping[str, Sample]) -> bool:
        """Have more of the suite run before it next time. False if there is no more."""
        had = max(self.plan.earlier, _earlier(samples))
        if had is not Earlier.FULL:
            self.plan = replace(self.plan, earlier=max(Earlier.SUITE, Earlier(had + 1)))
        return had is not Earlier.FULL

    def _missed_earlier(self, samples: Mapping[str, Sample], pair: paired.Pair) -> bool:
        """Whether it did other work than in the pairs where more of the suite ran before it."""
        had = _earlier(samples)
        known = [old for old, each in zip(self.pairs, self.samples, strict=True) if _earlier(each) > had]
        if not known:
            return False
        factor = _SAME_WORK[had]
        for now, before in ((pair.base, [old.base for old in known]), (pair.head, [old.head for old in known])):
            if now * factor < min(before) or (now > factor * max(before) and not self._trying_plain_allocator):
                return True
        low, high = min(old.log_ratio for old in known), max(old.log_ratio for old in known)
        # Running the rest of the file in full is dear, so that takes more than noise could give.
        clear = _CLEAR_CHANGE if had < Earlier.SUITE else _LARGE_CHANGE
        vanished = (low > clear and pair.log_ratio < low / 2) or (high < -clear and pair.log_ratio > high / 2)
        return vanished and not self._trying_plain_allocator

    def _drifts(self) -> bool:
        if len(self.pairs) not in paired.LOOKS or self.plan.full_length:
            return False
        # Work on several threads also moves with the cores that are free, and longer samples would find fewer quiet.
        if any(pair.crowded or pair.threads for pair in self.pairs):
            return False
        return drifts([_blocks(samples) for samples in self.samples])


def _blocks(samples: Mapping[str, Sample]) -> tuple[Blocks, Blocks]:
    base, head = samples[BASE].blocks, samples[HEAD].blocks
    assert base is not None and head is not None
    return base, head


def _earlier(samples: Mapping[str, Sample]) -> Earlier:
    return min(sample.earlier for sample in samples.values())


def _may_hide(samples: Mapping[str, Sample], pair: paired.Pair) -> bool:
    """Whether the sides ask for so unequal amounts of new memory that the fixed allocator may hide a change."""
    base, head = samples[BASE].probed_faults, samples[HEAD].probed_faults
    return base is not None and head is not None and _unequal(base, head, least=8) and _costly(base, head, pair)


def _faults_matter(samples: Mapping[str, Sample], pair: paired.Pair, fixed: paired.Pair) -> bool:
    """Whether, with the allocator left alone, the sides really differ in page faults."""
    base, head = (
        sum(timing.faults for timing in samples[side].timings) / (blocks.calls * len(blocks.seconds))
        for side, blocks in zip((BASE, HEAD), _blocks(samples), strict=True)
    )
    # A fault on a huge page costs far more than the usual one, and shows only in the time.
    moved = abs(pair.log_ratio - fixed.log_ratio) > _CLEAR_CHANGE
    return _unequal(base, head, least=0.5) and (moved or _costly(base, head, pair))


def _unequal(base: float, head: float, *, least: float) -> bool:
    return abs(head - base) > max(least, _UNEQUAL_FAULTS * max(base, head))


def _costly(base: float, head: float, pair: paired.Pair) -> bool:
    return abs(head - base) * _FAULT_SECONDS > _NEGLIGIBLE * min(pair.base, pair.head)
