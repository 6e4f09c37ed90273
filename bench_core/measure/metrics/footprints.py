"""Untimed passes in which `_rlcore_bench/memory.py` watches the benchmarks' memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from bench_core import wording
from bench_core.errors import BenchError
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Plan, Sample
from bench_core.measure.schedule.visits import Visit
from bench_core.metrics import PEAK_MEMORY

# All memory comes from one heap, in which large blocks have mappings of their own from the start.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "32768", "ARROW_DEFAULT_MEMORY_POOL": "system"}
_ENVIRONMENTS = ({**_ONE_HEAP, "PYTHONMALLOC": "malloc"}, _ONE_HEAP)  # A free-threaded Python refuses the first.
# A pass makes this share of the calls that the first few timed samples made.
_SHARE_OF_CALLS, _SAMPLES = 0.1, 3
# It makes at least this many calls, as far as they fit in a timed sample and in these seconds.
_LEAST_CALLS, _CHEAP_SECONDS = 60, 0.1
_MOST_CALLS, _MOST_ROUNDS = 1000, 20
# What is in doubt after every line was followed lies within one compiled call, whose order a change seldom alters.
_USUAL_RANGE, _USUAL_IF_FOLLOWED = 0.25, 0.5
_LEAST_SECONDS, _TIMES_SLOWER = 60.0, 50

_FREED = "small objects may have been freed before its large blocks were taken"
_SET_UP = "the call is the first to touch pages which its set-up may have allocated"
FIRST_TOUCH = "It counts pages that were reserved before the call, and that the call is the first to touch."

BLIND = {
    "resident": "Memory that is not Python's or NumPy's was seen only as resident pages, to about half a megabyte. "
    "Counting it takes glibc 2.33 or later.",
    "unseen": "Only Python's and NumPy's memory was seen. Seeing torch's and other native memory takes Linux.",
}


@dataclass(frozen=True)
class Footprint:
    """Some `calls` of one benchmark in one process. All other figures are bytes.

    `peak` may be off by `error`, and as little as `floor` of it may have been the call's at one moment. `followed` says
    that a whole call was read line by line to narrow that. With `first_touch` the peak is that of the resident pages,
    which rose by more than was allocated. `growth` is what each call leaves behind. `gpu` is None if torch did not
    tell, and `other_gpu` names a library whose GPU memory it leaves out. `owners`, if asked for, has each function's
    part of the peak, with the file and first line of its callers and of itself. `pool` names a library that does not
    take its memory from `malloc`.
    """

    peak: int
    floor: int
    followed: bool
    first_touch: bool
    error: int
    calls: int
    growth: int
    gpu: int | None
    other_gpu: str | None
    native: Literal["counted", "resident", "unseen"]
    pool: str | None
    children: bool
    owners: Sequence[tuple[int, Sequence[tuple[str, int]]]] | None
    creep: int = 0
    """The mean that a call left behind, also where that is too little to count as `growth`."""

    def caveats(self) -> list[str]:
        notes = [BLIND[self.native]] if self.native in BLIND else []
        notes += [f"Memory that {self.pool} reuses from its own pool is not counted."] if self.pool else []
        return notes + ["The memory of its child processes is not counted."] * self.children

    def doubt(self, whose: str, threshold: float | None = None) -> str | None:
        """Without a `threshold`, only a range that is wider than most calls have."""
        usual = _USUAL_IF_FOLLOWED if self.followed else _USUAL_RANGE
        if self.peak - self.floor <= PEAK_MEMORY.slack(self.floor, self.peak, threshold or usual):
            return None
        why = _SET_UP if self.first_touch else _FREED
        return f"{whose} peak lies between {wording.size(self.floor)} and {wording.size(self.peak)}: {why}."

    def leak(self, who: str) -> str | None:
        return f"{who} keeps {wording.size(self.growth)} more after every call." if self.growth else None

    def gpu_caveat(self) -> str | None:
        if self.other_gpu:
            return f"GPU memory that is taken through {self.other_gpu} is not counted."
        return "It was not measured, because torch did not tell." if self.gpu is None else None


@dataclass(frozen=True)
class Subject:
    """A benchmark to watch, with the timed samples of one side."""

    plan: Plan
    samples: Sequence[Sample]

    @property
    def calls(self) -> int:
        """The same on both sides, and enough to meet a rare cost that timing has found."""
        share = _SHARE_OF_CALLS * sum(sum(sample.sizes) for sample in self.samples[:_SAMPLES])
        cheap = max(sum(each.sizes) * _CHEAP_SECONDS / max(_CHEAP_SECONDS, each.seconds) for each in self.samples)
        return max(1, min(_MOST_CALLS, max(round(share), min(_LEAST_CALLS, round(cheap)), 2 * (self.plan.period or 0))))

    @property
    def limit(self) -> float:
        return _LEAST_SECONDS + _TIMES_SLOWER * max(sample.seconds for sample in self.samples)


def footprints(
    pairs: Pairs, subjects: Mapping[str, Subject], progress: Progress, title: str, *, owners: bool = False
) -> dict[str, dict[str, Footprint] | str]:
    """One pass. A benchmark has a footprint for every side, or else a sentence on why it has none."""
    if not subjects:
        return {}

    def watch(visit: Visit) -> Footprint | None:
        subject = subjects[visit.name]
        # Set-ups between the calls of a batch would count.
        rounds = visit.target.most_rounds or (_MOST_ROUNDS if visit.target.sets_up_each_call else None)
        found = visit.worker.inspect(
            "memory",
            subject.limit,
            count=subject.calls if rounds is None else max(1, min(rounds - 2, _MOST_ROUNDS, subject.calls)),
            batches=rounds is None,
            warm_up=rounds != 1,
            spare=rounds is None or rounds > 2,
            root=str(pairs.copies[visit.side].layout.tree) if owners else None,
        )
        if not found:
            return None
        return replace(Footprint(**found), children=found["children"] or visit.worker.has_children())

    progress.phase(title)
    plans = {name: each.plan for name, each in subjects.items()}
    results = _visit(pairs, plans, watch, together=True)
    # Here the sides' calls overlap, which in lock step they never do. Two may have wanted one port or file.
    failed = {name: plan for name, plan in plans.items() if isinstance(results[name], str) and not plan.exclusive}
    if failed and len(pairs.copies) > 1:
        results |= _visit(pairs, failed, watch, together=False)
    return results


def _visit(
    pairs: Pairs, plans: Mapping[str, Plan], watch: Callable[[Visit], Footprint | None], *, together: bool
) -> dict[str, dict[str, Footprint] | str]:
    reason = ""
    for env in _ENVIRONMENTS:
        try:
            visited = pairs.visit(plans, watch, env=env, together=together)
        except BenchError as error:
            reason = str(error).partition("\n")[0].removesuffix(" Its output:")
            continue
        results: dict[str, dict[str, Footprint] | str] = {}
        for name, sides in visited.items():
            found = {side: each.found for side, each in sides.items() if each.found}
            why = next((each.outcome.reason for each in sides.values() if not each.found), None)
            results[name] = found if len(found) == len(pairs.copies) else _not_measured(why or "it did not run again")
        return results
    return dict.fromkeys(plans, _not_measured(reason))


def _not_measured(reason: str) -> str:
    return f"Its memory was not measured: {reason.rstrip('.')}."
