"""3% more time in a quarter of the rows, at `--threshold 2%` and the default budget."""

import random
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median

from evaluation.accuracy import repository, truth, workloads
from evaluation.accuracy.parts import against_targets
from evaluation.accuracy.score import FLAGS, Share
from evaluation.kept import Record, Steps, kept, read_all

_REPEATS, _MORE_STEPS, _ROUNDS = 2, 3, 8
_VARIANTS = {"alone": "Only those rows reached", "among": "Every row reached"}


def planted(names: Sequence[str], seed: int, number: int) -> list[str]:
    """A quarter of the rows. Four comparisons in a row give every row its turn."""
    return random.Random(seed).sample(names, len(names))[number % 4 :: 4]


def _truth(name: str) -> list[tuple[float, float]]:
    base, head = (repository.modules(workloads.sources([name], edits)) for edits in ({}, {name: _MORE_STEPS}))
    return truth.run(truth.Loop(name, calls=4, turns=30), base, head, _ROUNDS)


def _measure(variant: str, names: list[str], slowed: list[str], folder: Path) -> Record:
    rounds = {repository.benchmark(name): kept(folder / f"truth/{name}.json.gz", _truth, name) for name in slowed}
    edits = dict.fromkeys(names if variant == "among" else (), 0) | dict.fromkeys(slowed, _MORE_STEPS)
    base, head = (repository.modules(workloads.sources(names, each)) for each in ({}, edits))
    with repository.committed(base, head) as checkout:
        return {"variant": variant, "planted": rounds, **repository.compare(checkout, "--threshold=2%", samples=True)}


def steps(options: Namespace, folder: Path) -> Steps:
    names = workloads.names(options.rows or workloads.ROWS)
    return {
        f"{variant}-{n}": partial(
            kept, folder / f"{variant}-{n}.json.gz", _measure, variant, names, planted(names, options.seed, n), folder
        )
        for n in range(options.repeats or _REPEATS)
        for variant in _VARIANTS
    }


def report(options: Namespace, folder: Path) -> str:
    return table(records) if (records := read_all(folder)) else ""


def table(records: Sequence[Record]) -> str:
    columns = {
        title: _scores(own) for v, title in _VARIANTS.items() if (own := [r for r in records if r["variant"] == v])
    }
    lines = [[*label, *(scores[label] for scores in columns.values())] for label in next(iter(columns.values()))]
    return against_targets(lines, list(columns))


def _scores(records: Sequence[Record]) -> dict[tuple[str, str], str]:
    """By label and target. A planted benchmark without a row counts as missed."""
    slowed = [repository.rows(record).get(name, {}) for record in records for name in record["planted"]]
    others = [
        row for record in records for name, row in repository.rows(record).items() if name not in record["planted"]
    ]
    loops = [rounds for record in records for rounds in record["planted"].values()]
    sizes = sorted(truth.estimate(rounds).ratio - 1 for rounds in loops)
    read = [1 / (1 + row["change"]) - 1 for row in slowed if row.get("change") is not None]

    def called(rows: Sequence[Record], *verdicts: str) -> str:
        return Share.of(row.get("verdict") in verdicts for row in rows).with_percent

    return {
        ("**Slowed rows reported `slower`**", "90%"): called(slowed, "slower"),
        ("Slowed rows called `same` or `faster`", ""): called(slowed, "same", "faster"),
        ("Their size by plain loops (95% interval)", "+3%"): str(truth.estimate([r for each in loops for r in each])),
        ("The same, from the least row to the greatest", ""): f"{sizes[0]:+.1%} to {sizes[-1]:+.1%}",
        ("Their median size as reported", ""): f"{median(read):+.1%}" if read else "–",
        ("Their median number of pairs", ""): f"{median(row.get('pairs') or 0 for row in slowed):.0f}",
        ("Other rows reached", "none / all"): str(Share.of(row["reached"] is not False for row in others)),
        ("Other rows flagged", "none"): called(others, *FLAGS),
        ("Other rows left `unsure`", ""): called(others, "unsure"),
        ("Mean wall time", ""): f"{fmean(record['seconds'] for record in records):.0f} s",
    }
