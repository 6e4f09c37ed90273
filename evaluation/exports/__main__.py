"""Time `bench site`, the DataFrames and the Parquet export on large stores. Exits with 1 if a target is missed.

The stores are built on the first run, which takes about ten minutes and 2 GB, and are kept for the next.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from evaluation import BENCH
from evaluation.exports.dataset import kept_store
from evaluation.scale.dataset import BENCHMARKS
from evaluation.server import live_server

Check = tuple[str, bool]

_SITE_SECONDS, _SITE_MEGABYTES, _FRAME_SECONDS = 180, 200, 30
_LOAD = """
import sys
from bench_core import RemoteStore, results_frame
from bench_db import Database, SqlStore

place, rows = sys.argv[1:]
frame = results_frame(RemoteStore(place, None) if place.startswith("http") else SqlStore(Database(place)))
assert len(frame) == frame["median"].count() == frame["peak-memory (bytes)"].count() == int(rows)
"""


class Cost(NamedTuple):
    """Of a fresh process, with its start. `megabytes` is the peak of it or of its largest child."""

    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s ({self.cpu_seconds:.0f} s of CPU, {self.megabytes:,.0f} MB of memory)"


def _cost(command: Sequence[str | Path], folder: Path) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The measured command failed.")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - began, used.ru_utime + used.ru_stime, peak / 1e6)


def _site(folder: Path, runs: int) -> Iterator[Check]:
    cost = _cost([*BENCH, "site", "site", "--db", kept_store(folder, runs)], folder)
    on_disk = sum(path.stat().st_blocks for path in (folder / "site").rglob("*")) * 512 / 1e6
    yield f"site of {BENCHMARKS:,} benchmarks × {runs:,} runs: {cost}", cost.seconds < _SITE_SECONDS
    yield f"its size on disk: {on_disk:.0f} MB", on_disk < _SITE_MEGABYTES


def _frames(folder: Path, runs: int) -> Iterator[Check]:
    db, rows = kept_store(folder, runs), runs * BENCHMARKS
    cost = _cost([sys.executable, "-c", _LOAD, db, str(rows)], folder)
    yield f"DataFrame of {rows:,} results from SQLite: {cost}", cost.seconds < _FRAME_SECONDS
    with live_server(folder, db=db) as server:
        cost = _cost([sys.executable, "-c", _LOAD, server.url, str(rows)], folder)
    yield f"the same through a server: {cost}", cost.seconds < _FRAME_SECONDS
    file = folder / "results.parquet"
    cost = _cost([*BENCH, "export", "--format", "parquet", "--output", file, "--db", db], folder)
    yield f"the same as a Parquet file of {file.stat().st_size / 1e6:.0f} MB: {cost}", True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m evaluation.exports", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "out" / "exports")
    parser.add_argument("--site-runs", type=int, default=1000, help="of 1,000 benchmarks each")
    parser.add_argument("--frame-runs", type=int, default=5000, help="of 1,000 benchmarks each")
    parser.add_argument("--only", choices=["site", "frames"])
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    folder = options.out.resolve()
    parts = {"site": _site(folder, options.site_runs), "frames": _frames(folder, options.frame_runs)}
    missed = 0
    for line, met in (check for name in parts if options.only in (None, name) for check in parts[name]):
        print(line + ("" if met else "   MISSED"), flush=True)
        missed += not met
    print(f"\nTargets missed: {missed}")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
