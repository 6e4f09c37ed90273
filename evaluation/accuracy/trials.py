"""Measures what a trial needs. Each measurement is kept in a file of its own, and none is made twice."""

import contextlib
import gzip
import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from evaluation import BENCH
from evaluation.accuracy import plan, repository, truth
from evaluation.accuracy.kinds import KINDS
from evaluation.accuracy.load import bursty_load
from evaluation.accuracy.repository import BASE, HEAD, Edit

Record = dict[str, Any]
"""One trial: `machine`, `planted`, `edits` with their true `rounds`, and the command's `comparison`, `samples` and
`seconds`. Some also have `plain`, the base's and the head's plain run, and `plain_seconds`."""

_MOST_ROUNDS_KEPT = 2000


def run(trial: plan.Trial, seed: int, folder: Path) -> None:
    """Measure one trial, unless its file is there already."""
    _kept(folder / f"{trial.name}.json.gz", _record, trial, seed, folder)


def load(folder: Path) -> list[Record]:
    return [_read(path) for path in sorted(folder.glob("*.json.gz"))]


def _read(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()))


def _kept(path: Path, measure: Callable[..., Any], *arguments: Any) -> Any:
    if not path.exists():
        data = gzip.compress(json.dumps(measure(*arguments)).encode())
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(data)
        partial.rename(path)
    return _read(path)


def _loops(edit: Edit, rounds: int, folder: Path) -> Any:
    return _kept(folder / f"{edit.kind}-{edit.version}-{edit.dose}.json.gz", truth.measure, edit, rounds)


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
        tempfile.TemporaryDirectory() as scratch,
        bursty_load(f"{seed}-{trial.name}") if trial.machine == "loaded" else contextlib.nullcontext(),
    ):
        checkout = Path(scratch, "repository")
        repository.create(checkout, edits)
        record |= _compare(checkout, Path(scratch))
        if trial.plain:
            record |= _plain(checkout, Path(scratch))
    return record


def _compare(checkout: Path, scratch: Path) -> Record:
    """The options only say where results go. An answer is scored whatever the exit status that came with it."""
    comparison, samples = scratch / "comparison.json", scratch / "samples.json"
    options = ("--output", str(comparison), "--samples", str(samples), "--db", str(scratch / "bench.db"))
    start = time.monotonic()
    printed = repository.call(checkout, *BENCH, "compare", BASE, HEAD, *options, check=False)
    seconds = time.monotonic() - start
    if not (comparison.exists() and samples.exists()):
        raise SystemExit(f"bench compare gave no result:\n{printed}")
    return {"seconds": seconds, **{path.stem: json.loads(path.read_bytes()) for path in (comparison, samples)}}


def _plain(checkout: Path, scratch: Path) -> Record:
    """Both revisions, one after the other, as a CI job without this tool would build and run them."""
    seconds, sides, output = 0.0, [], scratch / "plain.json"
    for revision in (BASE, HEAD):
        repository.call(checkout, "git", "checkout", "--quiet", revision)
        start = time.monotonic()
        repository.build(checkout)
        repository.call(checkout, sys.executable, "-m", "pytest", "-q", f"--benchmark-json={output}")
        seconds += time.monotonic() - start
        benchmarks = json.loads(output.read_bytes())["benchmarks"]
        sides.append({entry["fullname"]: _thin(entry["stats"]) for entry in benchmarks})
    return {"plain_seconds": seconds, "plain": sides}


def _thin(stats: dict[str, Any]) -> dict[str, Any]:
    """The mean, and rounds at even steps through the run. A step ending in 1 hides no cycle of 20 or 200 calls."""
    step = len(stats["data"]) // _MOST_ROUNDS_KEPT // 10 * 10 + 1
    return {"mean": stats["mean"], "rounds": stats["data"][::step]}
