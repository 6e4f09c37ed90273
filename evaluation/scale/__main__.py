"""Measure the store and the server at full size and at a tenth of it. Exits with 1 if a target is missed.

The stores are built on the first run, which takes some minutes and 3 GB, and are kept for the next.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import httpx2
import numpy as np
import psutil

from evaluation import BENCH
from evaluation.postgres import cluster
from evaluation.scale import dataset, faults, reads, stores
from evaluation.server import LiveServer, live_server

Check = tuple[str, bool]

_SECONDS = 0.3
_GROWTH = 2.0
_MEGABYTES = 500


def _p95(times: list[float]) -> float:
    return float(np.percentile(times, 95))


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:.0f} ms"


def _client(server: LiveServer) -> httpx2.Client:
    headers = {"Authorization": f"Bearer {server.token(dataset.PROJECT)}"}
    return httpx2.Client(base_url=server.url, headers=headers, timeout=120, trust_env=False)


def _peak_megabytes(pid: int) -> float:
    """Where the system keeps no peak, the present size."""
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        return psutil.Process(pid).memory_info().rss / 1e6
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def _reads(full: LiveServer, tenth: LiveServer, samples: int) -> Iterator[Check]:
    with _client(full) as big, _client(tenth) as small:
        clients, routes = (big, small), [reads.routes(server.store, samples) for server in (full, tenth)]
        for client, own in zip(clients, routes, strict=True):
            reads.fetch(client, own["overview"](0))
        print(f"{'':28}{'median':>8}{'p95':>8}{'tenth':>8}{'ratio':>7}   (ms; the ratio is of medians)")
        for name in routes[0]:
            # The two stores take turns, so that the machine's moods fall on both.
            pairs = [
                [reads.fetch(client, own[name](n))[0] for client, own in zip(clients, routes, strict=True)]
                for n in range(samples)
            ]
            times, small_times = map(list, zip(*pairs, strict=True))
            middle, small_middle, slow = statistics.median(times), statistics.median(small_times), _p95(times)
            line = f"{name:28}{middle * 1e3:8.0f}{slow * 1e3:8.0f}{small_middle * 1e3:8.0f}"
            yield f"{line}{middle / small_middle:7.2f}", slow < _SECONDS and middle <= _GROWTH * small_middle


def _writes(server: LiveServer, samples: int) -> Iterator[Check]:
    first = len(server.store.runs(dataset.PROJECT, testbed="cpu", mainline=True))
    times = []
    with _client(server) as client:
        for body in [dataset.run(first + n, "cpu").model_dump_json() for n in range(samples)]:
            began = time.perf_counter()
            [receipt] = faults.upload(client, body).raise_for_status().json()
            times.append(time.perf_counter() - began)
            if not receipt["new"]:
                raise SystemExit("A run that should be new was stored already. Delete the stores and start again.")
        slow = _p95(times)
        yield (
            f"upload of 1,000 results: median {_ms(statistics.median(times))}, p95 {_ms(slow)}",
            slow < _SECONDS,
        )
        answered, whole = reads.fetch(client, f"/?project={dataset.PROJECT}")
        line = f"overview straight after an upload: {_ms(answered)}, and up to date after {_ms(whole)}"
        yield line, answered < _SECONDS

    template = dataset.run(0, "cpu")
    calm = faults.burst(server, template, jobs=32, each=1)
    yield f"32 jobs at once: {calm}", calm.acknowledged == calm.sent and not (calm.lost or calm.partial)
    peak = _peak_megabytes(server.process.pid)
    yield f"server's peak memory: {peak:.0f} MB", peak < _MEGABYTES
    killed = faults.burst(server, template, jobs=8, each=3, kill_after=8)
    whole_runs = not (killed.refused or killed.lost or killed.partial)
    yield f"kill -9 during uploads: {killed}", whole_runs and 0 < killed.acknowledged < killed.sent


def _start_up() -> Check:
    times = []
    for _ in range(9):
        began = time.perf_counter()
        subprocess.run([*BENCH, "--help"], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return f"bench --help: median {_ms(statistics.median(times))}", statistics.median(times) < _SECONDS


def _checks(folder: Path, runs: int, samples: int, kinds: list[str]) -> Iterator[Check]:
    files = [stores.sqlite_store(folder, size) for size in (runs, runs // 10)]
    yield _start_up()
    for kind in kinds:
        with ExitStack() as stack:
            urls = files
            if kind == "postgres":
                url_of = stack.enter_context(cluster(folder / "postgres"))
                urls = [stores.postgres_store(url_of, file) for file in files]
            full, tenth = (stack.enter_context(live_server(folder, db=url)) for url in urls)
            sizes = [sum(run.benchmarks for run in s.store.runs(dataset.PROJECT)) for s in (full, tenth)]
            print(f"\n{kind}: {sizes[0]:,} results against {sizes[1]:,}, {samples} samples each")
            yield from _reads(full, tenth, samples)
            yield from _writes(full, samples)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m evaluation.scale", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "out" / "scale")
    fewer = "With fewer than 5,000, the tenth does not fill the pages' windows of history, so ratios run high"
    parser.add_argument("--runs", type=int, default=5000, help=f"of 1,000 benchmarks each; at least 500. {fewer}")
    parser.add_argument("--samples", type=int, default=16, help="requests for each route and store")
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    kinds = [options.only] if options.only else ["sqlite", "postgres"]
    missed = 0
    for line, met in _checks(options.out.resolve(), options.runs, options.samples, kinds):
        print(line + ("" if met else "   MISSED"), flush=True)
        missed += not met
    print(f"\nTargets missed: {missed}")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
