"""25% more time through each place where tracing is blind.

Each is a commit of its own, so that the rule for one cannot cover for another. Bystanders, which the edit cannot
affect, show how much else a rule takes in.
"""

import sysconfig
import tempfile
import tomllib
import venv
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench_core.report import gfm
from evaluation.accuracy import repository, truth, workloads
from evaluation.accuracy.parts import against_targets
from evaluation.accuracy.repository import BASE, HEAD, Files
from evaluation.accuracy.score import Share
from evaluation.kept import Record, Steps, kept, read_all

SPOTS: dict[str, Record] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

_TARGET = "target"
_BYSTANDERS = "test_bystanders.py"


def sides(spot: Record) -> tuple[Files, Files]:
    bystanders = workloads.sources(workloads.names(3))
    library = {f"{name}.py": text for name, text in bystanders.items()} | spot["library"]
    base = repository.project(library, [_TARGET]) | {_BYSTANDERS: repository.tests(bystanders)} | spot.get("files", {})
    edit = spot["edit"]
    return base, base | {edit["file"]: repository.edited(base[edit["file"]], edit["old"], edit["new"])}


def _environment(folder: Path, installed: Files) -> str:
    """The interpreter of a new environment, which has these files and all of our own packages."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    repository.write(packages, {"shared.pth": sysconfig.get_path("purelib"), **installed})
    return str(folder / "bin/python")


def _measure(name: str, folder: Path) -> Record:
    spot = SPOTS[name]
    base, head = sides(spot)
    with tempfile.TemporaryDirectory() as scratch, repository.committed(base, head) as checkout:
        loop, options = truth.Loop(_TARGET, calls=4, turns=20), []
        if "installed" in spot:
            old, new = (_environment(Path(scratch, side), spot["installed"][side]) for side in (BASE, HEAD))
            loop, options = truth.Loop(_TARGET, loop.calls, loop.turns, (old, new)), [f"--base-python={old}"]
        rounds = kept(folder / f"truth/{name}.json.gz", truth.run, loop, base, head, spot.get("rounds", 5))
        return {"spot": name, "rounds": rounds, **repository.compare(checkout, *options, python=loop.pythons[1])}


def steps(options: Namespace, folder: Path) -> Steps:
    return {
        f"{name}-{number}": partial(kept, folder / f"{name}-{number}.json.gz", _measure, name, folder)
        for number in range(options.repeats or 1)
        for name in options.spots
    }


def report(options: Namespace, folder: Path) -> str:
    return table(records) if (records := read_all(folder)) else ""


def _target(record: Record) -> Record:
    return repository.rows(record).get(repository.benchmark(_TARGET), {"verdict": "missing"})


def found_by(row: Record) -> str:
    """`reach` or `the screen`. Reach names a cause, so a row that is reached without one owes it to the screen."""
    if row["verdict"] != "slower":
        return "**missed**"
    if row["reached"] is None:
        return "measuring everything"
    return "reach" if row["reached"] and row["causes"] else "the screen"


def table(records: Sequence[Record]) -> str:
    targets = [_target(record) for record in records]
    summary = [
        ["Blind spots tried", "all", f"{len({record['spot'] for record in records})} of {len(SPOTS)}"],
        ["**Reported `slower`**", "all", str(Share.of(row["verdict"] == "slower" for row in targets))],
        ["Found by reach, without the screen's help", "", str(Share.of(found_by(row) == "reach" for row in targets))],
    ]
    lines = []
    for record, row in zip(records, targets, strict=True):
        bystanders = [each for name, each in repository.rows(record).items() if name.startswith(_BYSTANDERS)]
        causes = (" ".join(filter(None, map(c.get, ("how", "name", "file", "why")))) for c in row.get("causes", ()))
        lines.append(
            [
                SPOTS[record["spot"]]["title"],
                f"{truth.estimate(record['rounds']).ratio - 1:+.0%}",
                "–" if row.get("change") is None else f"{1 / (1 + row['change']) - 1:+.0%}",
                gfm.code(row["verdict"]),
                found_by(row),
                gfm.prose(next(causes, "")),
                str(Share.of(each["reached"] is not False for each in bystanders)),
            ]
        )
    headers = ("Through", "By plain loops", "Reported", "Verdict", "Found by", "First cause", "Bystanders reached")
    return f"{against_targets(summary)}\n\n{gfm.table(headers, lines, left=('Through', *headers[3:6]))}"
