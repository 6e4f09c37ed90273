"""`python -m evaluation.peers [FAMILY...]`: measure, print and save a table for each family."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
import time
import traceback
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from cpuinfo import get_cpu_info
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from evaluation.peers.harness import Case
from evaluation.peers.harness.report import Measured, markdown, outcomes
from evaluation.peers.harness.timing import Clock, measure

HERE = Path(__file__).parent
PACKAGES = ("torch", "tensordict", "torchrl", "cpprb", "stable-baselines3", "sb3-contrib", "gymnasium", "ale-py")
DEVICES = ("cuda", "cpu")
LEGEND = "Median time per call ± half the interquartile range; → how many times as fast rlcore is."


def families() -> list[str]:
    modules = pkgutil.iter_modules([str(HERE)])
    return sorted(module.name for module in modules if not module.ispkg and not module.name.startswith("_"))


def cases_of(family: str) -> list[Case]:
    """A family's cases. The name of a device stands for the work that a GPU takes over."""
    if family in DEVICES:
        return list(importlib.import_module("evaluation.peers._on_device").cases(torch.device(family)))
    return list(importlib.import_module(f"evaluation.peers.{family}").cases())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m evaluation.peers",
        description="Measure rlcore against its peers.",
        epilog="Exit status: 0 every target met, 1 a target missed, 2 a case failed or outputs disagreed.",
    )
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=f"default: {' '.join(families())}")
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases with TEXT in the name; not saved")
    parser.add_argument("--rounds", type=int, metavar="N", help="at most N turns for each contender, to save time")
    parser.add_argument("--threads", type=int, default=1, help="torch threads for all contenders (default 1)")
    parser.add_argument("--device", choices=DEVICES, help="in place of the families, the work for a GPU")
    parser.add_argument("--out", type=Path, default=HERE.parent / "out", help="folder for the tables")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.families) - set(families())):
        parser.error(f"no family {', '.join(unknown)}; choose from {', '.join(families())}")
    if arguments.threads < 1 or (arguments.rounds is not None and arguments.rounds < 1):
        parser.error("--threads and --rounds must be at least 1")
    if arguments.device and arguments.families:
        parser.error("--device has cases of its own, so it takes no family")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error(f"--device cuda: torch {torch.__version__} finds no GPU here")
    return arguments


def conditions(threads: int, device: str | None = None) -> str:
    processor = get_cpu_info().get("brand_raw", platform.machine())
    if device == "cuda":
        processor = f"{torch.cuda.get_device_name()}, {processor}"
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return f"{processor}, {os.cpu_count()} cores, torch threads: {threads}; {versions}."


def gpu_clock() -> float:
    """The time once the GPU has finished the work that it was given."""
    torch.cuda.synchronize()
    return time.perf_counter()


def measure_family(
    family: str, cases: list[Case], clock: Clock = time.perf_counter
) -> tuple[list[Measured], list[str]]:
    """The cases that could be measured, and the names of those that failed."""
    rows, failed = [], []
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, auto_refresh=False) as progress:
        task = progress.add_task(family, total=sum(case.rounds for case in cases))
        for number, case in enumerate(cases, 1):
            label = f"{family} {number}/{len(cases)}: {case.name}"
            progress.update(task, description=label, refresh=True)
            if not console.is_terminal:
                print(label, file=sys.stderr)
            torch.manual_seed(0)
            try:
                seconds = measure(case, on_round=partial(progress.update, task, advance=1, refresh=True), clock=clock)
                rows.append(Measured(case, seconds))
            except Exception:
                traceback.print_exc()
                failed.append(case.name)
    return rows, failed


def main() -> int:
    arguments = parse_arguments()
    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)  # For worker processes.
    torch.set_num_threads(arguments.threads)
    footer = f"{LEGEND}\n{conditions(arguments.threads, arguments.device)}\n"
    statuses = []
    for family in [arguments.device] if arguments.device else arguments.families or families():
        cases = [case for case in cases_of(family) if arguments.k in case.name]
        if arguments.rounds:
            cases = [replace(case, rounds=min(case.rounds, arguments.rounds)) for case in cases]
        if not cases:
            continue
        rows, failed = measure_family(family, cases, gpu_clock if family == "cuda" else time.perf_counter)
        failures = "".join(f"- {name}: **failed**, so it is in no row or mean\n" for name in failed)
        page = f"## {family}\n\n{markdown(rows)}{failures}\n{footer}"
        print(page, flush=True)
        if not arguments.k:
            arguments.out.mkdir(parents=True, exist_ok=True)
            (arguments.out / f"peers-{family}.md").write_text(page, encoding="utf-8")
        statuses.append(2 if failed else int(not all(outcome.met for outcome in outcomes(rows))))
    if not statuses:
        print(f"error: no case has {arguments.k!r} in its name", file=sys.stderr)
    return max(statuses, default=2)


if __name__ == "__main__":
    sys.exit(main())
