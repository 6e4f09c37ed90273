"""The judge and its looks, replayed on recorded pairs in which nothing changed."""

import csv
import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench_core.judge import paired
from bench_core.judge.blocks import Blocks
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
    return replace(pair, base=pair.head, head=pair.base, threads=-pair.threads)


class Supply:
    """Draws enough pairs for the last look: in a new order, with their sides swapped at random as whole processes.

    A benchmark that has used up its recorded pairs gets them all again, drawn afresh.
    """

    def __init__(self, recorded: Pairs) -> None:
        self._both_ways = {name: [(pair, swapped(pair)) for pair in pairs] for name, pairs in recorded.items()}

    def draw(self, rng: random.Random) -> dict[str, list[paired.Pair]]:
        longest = max(map(len, self._both_ways.values()))
        drawn: dict[str, list[paired.Pair]] = {name: [] for name in self._both_ways}
        while any(len(pairs) < paired.LOOKS[-1] for pairs in drawn.values()):
            order = [(index, rng.random() < 0.5) for index in rng.sample(range(longest), longest)]
            for name, own in self._both_ways.items():
                drawn[name] += [own[index][swap] for index, swap in order if index < len(own)]
        return drawn


def follow(supply: Pairs, policy: Policy, rows: float) -> dict[str, paired.Judgement]:
    """Give each benchmark more pairs for as long as it is open, whatever that would cost."""
    taken = dict.fromkeys(supply, paired.LOOKS[0])
    while True:
        found = paired.judge({name: supply[name][:pairs] for name, pairs in taken.items()}, policy, int(rows))
        more = {name: paired.next_look(taken[name]) for name in found if found[name].open}
        if not more:
            return found
        taken |= more


@dataclass(frozen=True)
class Scenario:
    """With `reached`, so many benchmarks, drawn anew each time, get `share` of the error rate.

    The others share the rest and are all measured in full, as if every screen had looked off: the worst case.
    """

    threshold: float
    reached: int | None = None
    share: float = 1.0

    def groups(self, names: Sequence[str], rng: random.Random) -> list[tuple[list[str], float]]:
        """The benchmarks that are judged together, each group with the `rows` that the judge is told."""
        if self.reached is None or self.reached >= len(names):
            return [(list(names), len(names))]
        mixed = rng.sample(names, len(names))
        few, others = mixed[: self.reached], mixed[self.reached :]
        rest = [(others, len(others) / (1 - self.share))] if self.share < 1 else []
        return [(few, len(few) / self.share), *rest]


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
    """One comparison, and the benchmarks that take `slower` more time in it: a tenth of the first group, if any."""
    drawn = supply.draw(rng)
    groups = scenario.groups(list(drawn), rng)
    first, _ = groups[0]
    slowed = rng.sample(first, max(1, len(first) // 10)) if slower else []
    drawn |= {name: [replace(pair, head=pair.head * (1 + slower)) for pair in drawn[name]] for name in slowed}
    found: dict[str, paired.Judgement] = {}
    for names, rows in groups:
        found |= follow({name: drawn[name] for name in names}, Policy(scenario.threshold), rows)
    return found, slowed


def outcome(recorded: Pairs, scenario: Scenario, slower: float, replays: int, seed: int) -> Outcome:
    """So many replays without a change, and a fifth as many with one, which a judge that never flags would fail."""
    supply, rng = Supply(recorded), random.Random(seed)
    unchanged = [list(replay(supply, scenario, rng)[0].values()) for _ in range(replays)]
    changed = [replay(supply, scenario, rng, slower) for _ in range(replays // 5)]
    rows = [judgement for found in unchanged for judgement in found]
    return Outcome(
        Share.of(any(each.verdict in (Verdict.SLOWER, Verdict.FASTER) for each in found) for found in unchanged),
        Share.of(each.verdict is Verdict.UNSURE for each in rows),
        Share.of(found[name].verdict is Verdict.SLOWER for found, slowed in changed for name in slowed),
        sum(each.pairs for each in rows) / len(rows),
    )
