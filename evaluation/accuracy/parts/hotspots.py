"""Whether a slowdown leads to the function that causes it, with the right share, quiet and loaded.

Each benchmark also runs a costly function that the commit rewrites to no effect, so that neither the heaviest
function nor any edited one will do as an answer.
"""

import random
import tomllib
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench_core.report import gfm
from evaluation.accuracy import load, repository, truth
from evaluation.accuracy.parts import against_targets
from evaluation.accuracy.plan import MACHINES
from evaluation.accuracy.score import Share
from evaluation.kept import Record, Steps, kept, read_all

CASES: dict[str, Record] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

_REPEATS, _DOSES = 2, (8000, 24_000)
_WORK = """

def prepare():
    total = 0
    for step in range({steps}):
        total = (total + step) & 0xFFFF
    return total


def work():
    prepare()
    run()
"""


def source(name: str, edits: Sequence[Record] = (), dose: int = 0) -> str:
    text: str = CASES[name]["source"]
    for edit in edits:
        text = repository.edited(text, edit["old"], edit["new"].replace("DOSE", str(dose)))
    return text + _WORK.format(steps="1, 20_001" if edits else "20_000")


def _added(name: str, edit: Record, dose: int) -> float:
    """The part of the base's time that this edit alone adds, by plain loops."""
    base, head = (repository.modules({name: text}) for text in (source(name), source(name, [edit], dose)))
    return truth.estimate(truth.run(truth.Loop(name, calls=4, turns=15), base, head, 5)).ratio - 1


def guilty(name: str, dose: int) -> list[Record]:
    """The `function`, true `share` and edited `line` of each guilty function, the largest first."""
    edits, text = CASES[name]["edits"], source(name)
    added = [_added(name, edit, dose) for edit in edits] if len(edits) > 1 else [1.0]
    found = [
        {
            "function": edit["function"],
            "share": own / sum(added),
            "line": text.partition(edit["old"])[0].count("\n") + 1,
        }
        for edit, own in zip(edits, added, strict=True)
        if not edit.get("decoy")
    ]
    return sorted(found, key=lambda each: -each["share"])


def _measure(machine: str, number: int, options: Namespace, folder: Path) -> Record:
    rng = random.Random(f"{options.seed}-{number}")
    doses = {name: rng.randint(*_DOSES) for name in list(CASES)[: options.rows]}
    known = {name: kept(folder / f"truth/{name}-{dose}.json.gz", guilty, name, dose) for name, dose in doses.items()}
    base = repository.modules({name: source(name) for name in doses})
    head = repository.modules({name: source(name, CASES[name]["edits"], dose) for name, dose in doses.items()})
    with repository.committed(base, head) as checkout, load.machine(machine, f"{options.seed}-{number}"):
        return {"machine": machine, "guilty": known, **repository.compare(checkout)}


def steps(options: Namespace, folder: Path) -> Steps:
    return {
        f"{machine}-{n}": partial(kept, folder / f"{machine}-{n}.json.gz", _measure, machine, n, options, folder)
        for n in range(options.repeats or _REPEATS)
        for machine in MACHINES
        if options.machine in (None, machine)
    }


@dataclass(frozen=True)
class Explanation:
    """What one row said, beside its `guilty` functions. A row that was not flagged has no hotspots, and so fails."""

    case: str
    machine: str
    guilty: Sequence[Record]
    row: Record

    @property
    def hotspots(self) -> list[Record]:
        return list(self.row.get("hotspots", ()))

    def _is(self, hotspot: Record, culprit: Record) -> bool:
        named = hotspot["function"].rpartition(".")[2]
        return (hotspot["file"], named) == (f"library/{self.case}.py", culprit["function"])

    def _said(self, culprit: Record) -> Record:
        return next((hotspot for hotspot in self.hotspots if self._is(hotspot, culprit)), {})

    @property
    def first(self) -> bool:
        return bool(self.hotspots) and self._is(self.hotspots[0], self.guilty[0])

    @property
    def close(self) -> bool:
        """Whether every guilty function's share is within a third of its true one."""
        return all(abs((self._said(g).get("share") or 0) - g["share"]) <= g["share"] / 3 for g in self.guilty)

    @property
    def lines(self) -> bool:
        return all(self._said(culprit).get("lines") == [culprit["line"]] for culprit in self.guilty)


def report(options: Namespace, folder: Path) -> str:
    return table(records) if (records := read_all(folder)) else ""


def table(records: Sequence[Record]) -> str:
    found = [
        Explanation(case, record["machine"], known, repository.rows(record).get(repository.benchmark(case), {}))
        for record in records
        for case, known in record["guilty"].items()
    ]
    columns = [_scores([each for each in found if each.machine == machine]) for machine in MACHINES]
    summary = [[*label, *(scores[label].with_percent for scores in columns)] for label in columns[0]]
    misses = [
        [
            CASES[each.case]["title"],
            each.machine,
            _shares(each.guilty),
            _shares(each.hotspots[:3]),
            gfm.prose(" ".join(each.row.get("notes", ()))),
        ]
        for each in found
        if not (each.first and each.close)
    ]
    headers = ("Missed", "Machine", "The truth", "Named", "Notes")
    return against_targets(summary, ("Quiet", "Loaded")) + (
        f"\n\n{gfm.table(headers, misses, left=headers)}" if misses else ""
    )


def _scores(found: Sequence[Explanation]) -> dict[tuple[str, str], Share]:
    totals = [sum(hotspot["share"] or 0 for hotspot in each.hotspots) for each in found if each.hotspots]
    return {
        ("Reported `slower`", ""): Share.of(each.row.get("verdict") == "slower" for each in found),
        ("**The guilty function is first**", "90%"): Share.of(each.first for each in found),
        ("**Its share is within a third of the truth**", "90%"): Share.of(each.close for each in found),
        ("Its edited line is named, and no other", ""): Share.of(each.lines for each in found),
        ("The shares add up to no more than the change", "all"): Share.of(total <= 1.001 for total in totals),
    }


def _shares(functions: Sequence[Record]) -> str:
    return ", ".join(f"{gfm.code(each['function'])} {each['share'] or 0:.0%}" for each in functions) or "nothing"
