"""`python -m evaluation.gpu [PART...]`: the tests, the suite, a planted slowdown and the peers, on a GPU."""

import argparse
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import torch

from bench_suite.cases.loss_workloads import LOSSES

ROOT = Path(__file__).parents[1]
LIMIT_MINUTES = 8.0
NO_GPU = 3

_PLATFORM_TESTS = ("tests/bench_core/measure/metrics/test_memory.py", "tests/bench_suite")


def parts(device: str, out: Path) -> dict[str, list[str]]:
    """What each part passes to Python. Compiling is slow, so each loss's compiled cases are a part of their own."""
    pytest = ["-m", "pytest", "-q", "-rsfE"]

    def suite(name: str, *selection: str) -> list[str]:
        saved = f"--benchmark-json={out / name}.json"
        return [*pytest, "bench_suite", f"--device={device}", "--benchmark-max-time=0.3", saved, *selection]

    acting = "test_envs or test_collectors or test_learning or test_atari"
    selections = {
        "suite-acting": ("-m", "not compiled", "-k", acting),
        "suite-rest": ("-m", "not compiled", "-k", f"not ({acting})"),
        **{f"compiled-{name}": ("-m", "compiled", "-k", f"test_losses and [{name}-") for name in LOSSES},
        "compiled-rest": ("-m", "compiled", "-k", "not test_losses"),
    }
    return {
        "tests": [*pytest, "tests/rlcore", *_PLATFORM_TESTS],
        "slowdown": ["-m", "evaluation.gpu_slowdown", device],
        "peers": ["-m", "evaluation.peers", f"--device={device}", f"--out={out}"],
        **{name: suite(name, *selection) for name, selection in selections.items()},
    }


def run(arguments: list[str], minutes: float) -> str:
    """Run one part, and say how it ended. A part that is stopped takes its workers with it."""
    with subprocess.Popen([sys.executable, *arguments], cwd=ROOT, start_new_session=True) as process:
        try:
            status = process.wait(minutes * 60)
        except subprocess.TimeoutExpired:
            return f"stopped after {minutes:g} minutes"
        finally:
            if process.poll() is None:
                _stop(process)
    return "passed" if status == 0 else f"failed with status {status}"


def _stop(process: subprocess.Popen[bytes]) -> None:
    """An interrupt first, on which `bench` and pytest close the processes that they keep in other groups."""
    os.killpg(process.pid, signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def main() -> int:
    names = list(parts("cuda", Path()))
    parser = argparse.ArgumentParser(
        prog="python -m evaluation.gpu",
        description="Check and measure rlcore and `bench compare` on a GPU.",
        epilog=f"Exit status: 0 every part passed, 1 a part did not, {NO_GPU} there is no GPU.",
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(names)}")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only rehearses the steps")
    parser.add_argument("--minutes", type=float, default=LIMIT_MINUTES, help="for each part (default %(default)g)")
    parser.add_argument("--out", type=Path, default=ROOT / "evaluation/out/gpu", help="folder for the measurements")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.parts) - set(names)):
        parser.error(f"no part {', '.join(unknown)}; choose from {', '.join(names)}")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is built without CUDA"
        advice = "Use a machine with an NVIDIA GPU and a CUDA build of torch, or rehearse the steps with --device cpu."
        print(f"error: nothing was run, since torch {torch.__version__} {cause}.\n       {advice}", file=sys.stderr)
        return NO_GPU

    out = arguments.out.absolute() / arguments.device
    out.mkdir(parents=True, exist_ok=True)
    commands, endings, lines = parts(arguments.device, out), [], []
    for name in arguments.parts or names:
        print(f"\n## {name}\n", flush=True)
        start = time.monotonic()
        endings.append(run(commands[name], arguments.minutes))
        lines.append(f"| {name} | {endings[-1]} | {time.monotonic() - start:.0f} s |")
    where = torch.cuda.get_device_name() if arguments.device == "cuda" else "the CPU, which shows nothing about a GPU"
    print("", "| Part | Outcome | Time |", "|---|---|--:|", *lines, "", f"Run on {where}.", sep="\n")
    return int(any(ending != "passed" for ending in endings))


if __name__ == "__main__":
    sys.exit(main())
