"""Measures what a trial needs. Each measurement is kept in a file of its own, and none is made twice."""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from evaluation import commands
from evaluation.accuracy import load, plan, repository, truth
from evaluation.accuracy.kinds import KINDS
from evaluation.accuracy.repository import BASE, HEAD, Edit
from evaluation.kept import Record, kept

_MOST_ROUNDS_KEPT = 2000


def run(trial: plan.Trial, seed: int, folder: Path) -> Record:
    """Measure one trial, unless its file is there already.

    Its record has `machine`, `planted`, `edits` with their true `rounds`, and the command's `comparison`, `samples`
    and `seconds`. Some also have `plain`, the base's and the head's plain run, and `plain_seconds`.
    """
    return dict(kept(folder / f"{trial.name}.json.gz", _record, trial, seed, folder))


def _loops(edit: Edit, rounds: int, folder: Path) -> Any:
    return kept(folder / f"{edit.kind}-{edit.version}-{edit.dose}.json.gz", truth.measure, edit, rounds)


def _calibration(folder: Path) -> plan.Calibration:
    def size(kind: str, dose: int) -> float:
        rounds = max(2, KINDS[kind].rounds // 2)
        return truth.estimate(_loops(Edit(kind, kind, "after", dose), rounds, folder)).size

    return {name: (size(name, kind.doses[0]), size(name, kind.doses[1])) for name, kind in KINDS.items()}


def _record(trial: plan.Trial, seed: int, folder: Path) -> Record:
    edits = plan.edits(trial, seed, _calibration(folder / "calibration"))
    record: Record = {
        "machine": trial.machine,
        "planted": trial.planted,
        "edits": {
            edit.benchmark: {**asdict(edit), "rounds": _loops(edit, KINDS[edit.kind].rounds, folder / "truth")}
            for edit in edits
        },
    }
    with (
        repository.committed(*repository.sides(edits)) as checkout,
        load.machine(trial.machine, f"{seed}-{trial.name}"),
    ):
        record |= repository.compare(checkout, samples=True)
        if trial.plain:
            record |= _plain(checkout)
    return record


def _plain(checkout: Path) -> Record:
    """Both revisions, one after the other, as a CI job without this tool would build and run them."""
    seconds, sides, output = 0.0, [], checkout.with_name("plain.json")
    for revision in (BASE, HEAD):
        commands.call(checkout, "git", "checkout", "--quiet", revision)
        start = time.monotonic()
        repository.build(checkout)
        commands.call(checkout, sys.executable, "-m", "pytest", "-q", f"--benchmark-json={output}")
        seconds += time.monotonic() - start
        benchmarks = json.loads(output.read_bytes())["benchmarks"]
        sides.append({entry["fullname"]: _thin(entry["stats"]) for entry in benchmarks})
    return {"plain_seconds": seconds, "plain": sides}


def _thin(stats: dict[str, Any]) -> dict[str, Any]:
    """The mean, and rounds at even steps through the run. A step ending in 1 hides no cycle of 20 or 200 calls."""
    step = len(stats["data"]) // _MOST_ROUNDS_KEPT // 10 * 10 + 1
    return {"mean": stats["mean"], "rounds": stats["data"][::step]}
