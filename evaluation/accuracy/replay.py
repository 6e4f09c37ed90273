"""The judge and its schedule, replayed on recorded pairs in which nothing changed."""

import csv
import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

from bench_core.judge import paired
from bench_core.judge.blocks import Blocks
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.looks import Family, Schedule
from bench_core.measure.schedule.plan import Plan, Sample
from bench_core.project.policy import Policy
from bench_core.records import Verdict
from evaluation.accuracy.score import Share
from evaluation.kept import Record

Pairs = Mapping[str, Sequence[paired.Pair]]

LEAST_PAIRS = 9
"""Fewer say too little about a benchmark's noise."""


def read_pairs(folder: Path) -> Pairs:
    """CSV files with the columns benchmark, pair, a_us and b_us: one line for each two alternated blocks."""
    blocks: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.glob("*.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            for line in csv.DictReader(file):
                blocks[path.name + line["benchmark"]][line["pair"]].append((float(line["a_us"]), float(line["b_us"])))
    if not blocks:
        raise SystemExit(f"{folder} holds no CSV file of recorded pairs")
    return {
        name: [paired.pair(*(Blocks(1, side) for side in zip(*times, strict=True))) for times in pairs.values()]
        for name, pairs in blocks.items()
    }


def from_samples(samples: Record) -> Pairs:
    """The pairs of what `--samples` wrote."""
    return {
        name: [
            paired.pair(
                Blocks(**each["base"]),
                Blocks(**each["head"]),
                alternated=each["alternated"],
                crowded=each["crowded"],
                threads=each["threads"],
            )
            for each in pairs
            if "base" in each and "head" in each
        ]
        for name, pairs in samples["benchmarks"].items()
    }


def swapped(pair: paired.Pair) -> paired.Pair:
    return replace(pair, base=pair.head, head=pair.base, threads=-pair.threads, jitter=-pair.jitter)


class Supply:
    """Draws pairs in a new order, with their sides swapped at random as whole processes.

    A benchmark that has used up its recorded pairs gets them all again, drawn afresh.
    """

    def __init__(self, recorded: Pairs) -> None:
        self._both_ways = {name: [(pair, swapped(pair)) for pair in pairs] for name, pairs in recorded.items()}

    def draw(self, rng: random.Random) -> dict[str, Iterator[paired.Pair]]:
        """Without end. All benchmarks meet the processes in one order, so what a process does to them all is kept."""
        longest = max(map(len, self._both_ways.values()))

        @cache
        def order(_turn: int) -> list[tuple[int, bool]]:
            return [(index, rng.random() < 0.5) for index in rng.sample(range(longest), longest)]

        def pairs(own: Sequence[tuple[paired.Pair, paired.Pair]]) -> Iterator[paired.Pair]:
            return (own[index][swap] for turn in count() for index, swap in order(turn) if index < len(own))

        return {name: pairs(own) for name, own in self._both_ways.items()}


class _Drawn(Evidence):
    """Takes its next pair from `supply`, in place of the samples that workers would give."""

    def __init__(self, supply: Iterator[paired.Pair]) -> None:
        super().__init__()
        self._supply = supply

    def record(self, samples: dict[str, Sample]) -> None:
        self.pairs.append(next(self._supply))


class _NoWorkers:
    def sample(self, plans: Mapping[str, Plan], index: int) -> Iterator[tuple[str, dict[str, Sample]]]:
        return ((name, {}) for name in plans)


def follow(
    drawn: Mapping[str, Iterator[paired.Pair]], policy: Policy, reached: Collection[str]
) -> dict[str, paired.Judgement]:
    """The product's own schedule. Its clock stands still, so a row gets more pairs for as long as it is open."""
    evidence: dict[str, Evidence] = {name: _Drawn(pairs) for name, pairs in drawn.items()}
    for name in evidence.keys() - reached:
        evidence[name].only_screen(watched=0)
    family = Family(len(reached), len(evidence) - len(reached))
    return Schedule(_NoWorkers(), evidence, policy, family=family, budget=1, progress=Progress(), clock=lambda: 0).run(
        0
    )


@dataclass(frozen=True)
class Scenario:
    """With `reached`, only so many benchmarks are, drawn anew each time. The others start with a screen."""

    threshold: float
    reached: int | None = None


@dataclass(frozen=True)
class Outcome:
    """Comparisons with a false flag, rows that were left `unsure`, and slowed rows that were found."""

    alarms: Share
    unsure: Share
    found: Share
    mean_pairs: float


def replay(
    supply: Supply, scenario: Scenario, rng: random.Random, slower: float = 0.0
) -> tuple[dict[str, paired.Judgement], Collection[str]]:
    """One comparison, and the benchmarks that take `slower` more time in it: a tenth of the reached ones, if any."""
    drawn = supply.draw(rng)
    reached = rng.sample(list(drawn), len(drawn))[: scenario.reached]
    slowed = reached[: max(1, len(reached) // 10)] if slower else []
    drawn |= {name: (replace(pair, head=pair.head * (1 + slower)) for pair in drawn[name]) for name in slowed}
    return follow(drawn, Policy(scenario.threshold), reached), slowed


def outcome(recorded: Pairs, scenario: Scenario, slower: float, replays: int, seed: int) -> Outcome:
    """So many replays without a change, and a tenth as many with one, which a judge that never flags would fail."""
    supply, rng = Supply(recorded), random.Random(seed)
    unchanged = [list(replay(supply, scenario, rng)[0].values()) for _ in range(replays)]
    changed = [replay(supply, scenario, rng, slower) for _ in range(replays // 10)]
    rows = [judgement for found in unchanged for judgement in found]
    return Outcome(
        Share.of(any(each.verdict in (Verdict.SLOWER, Verdict.FASTER) for each in found) for found in unchanged),
        Share.of(each.verdict is Verdict.UNSURE for each in rows),
        Share.of(found[name].verdict is Verdict.SLOWER for found, slowed in changed for name in slowed),
        sum(each.pairs for each in rows) / len(rows),
    )
