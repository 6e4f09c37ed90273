"""False flags in replays of the judge on real no-change pairs.

The pairs are recorded at a threshold so small that no row settles. The replays are not kept, so they always show
today's judge. Swapping the sides at random removes any bias that all of a benchmark's pairs share, which only the
real no-change comparisons of the other parts can show.
"""

import json
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from bench_core.judge import paired
from bench_core.project.policy import DEFAULT_THRESHOLD
from bench_core.report import gfm
from evaluation.accuracy import replay, repository, workloads
from evaluation.accuracy.parts import wall
from evaluation.accuracy.score import Share
from evaluation.kept import Record, Steps, kept, read

_ROWS = workloads.ROWS // 2
# For each threshold, a slowdown that should be found at it.
_SLOWER = {DEFAULT_THRESHOLD: 0.10, 0.02: 0.03}
_FEW = 3
_FILE = "pairs.json.gz"


def _record(rows: int) -> Record:
    with repository.committed(*wall.sides("every", rows)) as checkout:
        return repository.compare(checkout, "--all", "--threshold=0.1%", f"--budget={8 * rows}s", samples=True)


def steps(options: Namespace, folder: Path) -> Steps:
    return {} if options.pairs else {"record": partial(kept, folder / _FILE, _record, options.rows or _ROWS)}


def _recordings(options: Namespace, folder: Path) -> dict[str, replay.Pairs]:
    own = folder / _FILE
    found = {"generated": replay.from_samples(read(own)["samples"])} if own.exists() else {}
    found |= {path.name: replay.from_samples(json.loads(path.read_bytes())) for path in options.pairs}
    return found | ({"noise/": replay.read_pairs(options.data / "noise")} if options.data else {})


def _percent(share: Share) -> str:
    return f"{share.hits / share.total:.1%}" if share.total else "–"


def report(options: Namespace, folder: Path) -> str:
    notes, jobs = [], []
    with ProcessPoolExecutor() as pool:
        for source, recorded in _recordings(options, folder).items():
            usable = {name: pairs for name, pairs in recorded.items() if len(pairs) >= replay.LEAST_PAIRS}
            counts = [len(pairs) for pairs in usable.values()]
            notes.append(
                f"- {gfm.code(source)}: {len(usable)} of {len(recorded)} benchmarks have {replay.LEAST_PAIRS} pairs"
                + (f" or more, at the median {median(counts):.0f}." if usable else ", so it is not replayed.")
            )
            for threshold, slower in _SLOWER.items() if usable else ():
                for scenario in (replay.Scenario(threshold), replay.Scenario(threshold, _FEW)):
                    job = pool.submit(replay.outcome, usable, scenario, slower, options.replays, options.seed)
                    jobs.append((source, scenario, slower, job))
        lines = [
            [
                gfm.code(source),
                f"{scenario.threshold:.0%}",
                str(scenario.reached or "all"),
                job.result().alarms.with_percent,
                "at most 1%",
                _percent(job.result().unsure),
                f"{job.result().mean_pairs:.1f}",
                f"{_percent(job.result().found)} of +{slower:.0%}",
            ]
            for source, scenario, slower, job in jobs
        ]
    headers = ("Pairs", "Threshold", "Reached", "With a flag", "Target", "Rows `unsure`", "Pairs a row", "Found")
    looks = f"- The judge looks after {', '.join(map(str, paired.LOOKS))} pairs."
    return "\n".join([gfm.table(headers, lines, left=("Pairs", "Reached")), "", *notes, looks]) if notes else ""
