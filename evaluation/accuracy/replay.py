"""The judge and its looks, replayed on recorded pairs in which nothing changed."""

import csv
import random
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from bench_core.judge import paired
from bench_core.judge.blocks import Blocks
from bench_core.project.policy import Policy
from bench_core.records import Verdict


def read_pairs(folder: Path) -> dict[str, list[paired.Pair]]:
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


def replay(
    recorded: dict[str, list[paired.Pair]], rng: random.Random, slowed: Collection[str] = (), ratio: float = 1.0
) -> dict[str, paired.Judgement]:
    """One comparison with the pairs in a new order and their sides swapped at random, as whole processes."""
    count = min(map(len, recorded.values()))
    order = [(index, rng.random() < 0.5) for index in rng.sample(range(count), count)]
    supply = {}
    for name, pairs in recorded.items():
        drawn = [replace(pairs[i], base=pairs[i].head, head=pairs[i].base) if swap else pairs[i] for i, swap in order]
        supply[name] = [replace(pair, head=pair.head * ratio) for pair in drawn] if name in slowed else drawn
    taken = dict.fromkeys(supply, paired.LOOKS[0])
    while True:
        found = paired.judge({name: supply[name][:pairs] for name, pairs in taken.items()}, Policy(), len(supply))
        more = {name: paired.next_look(taken[name]) for name in found if found[name].open}
        more = {name: pairs for name, pairs in more.items() if pairs <= count}
        if not more:
            return found
        taken |= more


def report(recorded: dict[str, list[paired.Pair]], seed: int, replays: int = 1000) -> str:
    rng = random.Random(seed)
    alarms = unsure = caught = planted = 0
    for _ in range(replays):
        verdicts = [judgement.verdict for judgement in replay(recorded, rng).values()]
        alarms += "slower" in verdicts or "faster" in verdicts
        unsure += verdicts.count(Verdict.UNSURE)
    for _ in range(replays // 5):
        slowed = rng.sample(list(recorded), max(1, len(recorded) // 10))
        found = replay(recorded, rng, slowed, 1.1)
        caught, planted = (
            caught + sum(found[name].verdict == "slower" for name in slowed),
            planted + len(slowed),
        )
    return (
        f"Replays of {len(recorded)} recorded benchmarks: a false alarm in {alarms} of {replays:,} comparisons, "
        f"{unsure / replays / len(recorded):.1%} of rows unsure, and {caught / planted:.1%} of +10% found."
    )
