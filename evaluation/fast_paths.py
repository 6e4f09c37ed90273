"""`python -m evaluation.fast_paths [PATH...]`: what each hand-tuned path of rlcore gains in real work.

Each workload takes turns with the path on and off, and with every other path on.
"""

import argparse
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch

from evaluation.fast_workloads import WORKLOADS, Workload
from evaluation.peers.__main__ import conditions
from evaluation.peers.harness import Case, Contest, Fresh
from evaluation.peers.harness.report import spread
from evaluation.peers.harness.timing import measure
from rlcore import _fast

LEAST_GAIN = 0.10
Seconds = dict[str, list[float]]


def _contender(workload: Workload, setting: Callable[[], AbstractContextManager[None]], cleanup: ExitStack) -> Fresh:
    """Some paths are chosen when an object is built and some at each call, so both happen under the setting."""

    def build() -> Callable[[], Any]:
        torch.manual_seed(0)
        with setting():
            return workload.build(cleanup)

    def run(work: Callable[[], Any]) -> Any:
        with setting():
            return work()

    if workload.used_up:
        return Fresh(run, build)
    built = build()
    return Fresh(run, lambda: built)


def measure_workload(workload: Workload, rounds: int | None = None) -> Seconds:
    """The seconds of a call in each round, under "on" and "off"."""

    def contest(cleanup: ExitStack) -> Contest:
        settings: dict[str, Any] = {"on": nullcontext, "off": partial(_fast.switched_off, workload.path)}
        return Contest({name: _contender(workload, each, cleanup) for name, each in settings.items()}, workload.check)

    return measure(Case(workload.name, contest, rounds=workload.rounds if rounds is None else rounds, turn_seconds=0.1))


def gain(seconds: Seconds) -> float:
    """How much more work is done in the same time with the path on."""
    return median(seconds["off"]) / median(seconds["on"]) - 1


def report(measured: list[tuple[Workload, Seconds]]) -> tuple[str, list[str]]:
    """The table, and the paths that gain too little in all of their workloads."""
    lines = ["| Path | Workload | On | Off | Gain |", "|---|---|--:|--:|--:|"]
    for workload, seconds in measured:
        cells = [f"`{workload.path}`", workload.name, spread(seconds["on"]), spread(seconds["off"])]
        lines.append(f"| {' | '.join(cells)} | {gain(seconds):.0%} |")
    paying = {workload.path for workload, seconds in measured if gain(seconds) >= LEAST_GAIN}
    return "\n".join(lines), sorted({workload.path for workload, _ in measured} - paying)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m evaluation.fast_paths",
        description="Measure each hand-tuned path of rlcore on and off.",
        epilog=f"Exit status: 0 every path gains {LEAST_GAIN:.0%} in some workload, 1 a path does not.",
    )
    parser.add_argument("paths", nargs="*", metavar="PATH", help=f"default: {' '.join(_fast.PATHS)}")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out", help="folder for the whole table")
    arguments = parser.parse_args()
    paths = arguments.paths or list(_fast.PATHS)
    if unknown := [path for path in paths if path not in _fast.PATHS]:
        parser.error(f"no path {unknown[0]}; choose from {', '.join(_fast.PATHS)}")
    if not all(map(_fast.enabled, _fast.PATHS)):
        parser.error(f"unset {_fast.VARIABLE}: every path must be on, to be measured against itself when off")

    torch.set_num_threads(1)
    measured = []
    for workload in (each for path in paths for each in WORKLOADS if each.path == path):
        print(f"{workload.path}: {workload.name}", file=sys.stderr)
        measured.append((workload, measure_workload(workload)))
    table, idle = report(measured)
    verdicts = "".join(f"- `{path}` gains **under {LEAST_GAIN:.0%}** in every workload.\n" for path in idle)
    page = f"{table}\n\n{verdicts}{conditions(1)}\n"
    print(page)
    if not arguments.paths:
        arguments.out.mkdir(parents=True, exist_ok=True)
        (arguments.out / "fast-paths.md").write_text(page, encoding="utf-8")
    return int(bool(idle))


if __name__ == "__main__":
    sys.exit(main())
