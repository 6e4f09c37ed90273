"""`python -m evaluation.learn [ALGORITHM...]`: train each example on three seeds and judge the median.

Each run leaves its own result file, so an interrupted evaluation resumes. Results are kept by a
digest of the library and the scripts, so a change to either starts afresh.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).parents[1]
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Goal:
    """The median return must reach `mark` within `budget` steps. No mark means the data set's mean.

    A `control` lacks what another algorithm is meant to show, and must stay under the mark for its whole budget.
    """

    command: tuple[str, ...]
    mark: float | None
    budget: int
    control: bool = False


GOALS = {
    "ppo": Goal(("ppo.py",), 475, 100_000),
    "ppo-recurrent": Goal(("ppo_recurrent.py",), 475, 300_000),
    "ppo-no-memory": Goal(("ppo_recurrent.py", "--memory", "none"), 475, 300_000, control=True),
    "ppo-gaussian": Goal(("ppo_gaussian.py",), -200, 300_000),
    "ppo-masked": Goal(("ppo_masked.py",), 0, 500_000),
    "a2c": Goal(("a2c.py",), 475, 500_000),
    "reinforce": Goal(("reinforce.py",), 475, 500_000),
    "dqn": Goal(("dqn.py",), 475, 50_000),
    "sac": Goal(("sac.py",), -200, 20_000),
    "sac-discrete": Goal(("sac_discrete.py",), 475, 100_000),
    "redq": Goal(("sac.py", "--algorithm", "redq"), -200, 20_000),
    "td3": Goal(("td3.py",), -200, 20_000),
    "ddpg": Goal(("td3.py", "--algorithm", "ddpg"), -200, 20_000),
    "iql": Goal(("offline.py",), None, 3_000),
    "cql": Goal(("offline.py", "--algorithm", "cql"), None, 3_000),
}
HEADER = (
    "| Algorithm | Env | Median return | Mark | Return by seed | Steps by seed | Budget | Verdict |\n"
    "|---|---|---|---|---|---|---|---|"
)


def judge(goal: Goal, runs: list[dict[str, Any]]) -> tuple[bool, str]:
    """Whether the seeds' `runs` meet `goal`, and their row of the table."""
    middle = median(run["return"] for run in runs)
    if goal.mark is None:
        mark = max(run["data_return"] for run in runs)
        reached, wanted = middle > mark, f"above the data's {mark:.1f}"
    elif goal.control:
        reached, wanted = middle < goal.mark, f"under {goal.mark:g}"
    else:
        reached, wanted = middle >= goal.mark, f"{goal.mark:g}"
    met = reached and all(run["steps"] <= goal.budget for run in runs)
    cells = [
        runs[0]["algorithm"],
        runs[0]["env"],
        f"{middle:.1f}",
        wanted,
        " / ".join(f"{run['return']:.1f}" for run in runs),
        " / ".join(f"{run['steps']:,}" for run in runs),
        f"{goal.budget:,} {runs[0]['unit']}",
        "met" if met else "**missed**",
    ]
    return met, f"| {' | '.join(cells)} |"


def code_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted([*ROOT.glob("rlcore/**/*.py"), *ROOT.glob("examples/*.py")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def train(algorithm: str, seed: int, folder: Path) -> dict[str, Any]:
    """The result of one run, from its file if it has finished before."""
    finished = folder / f"{algorithm}-{seed}.finished.json"
    if not finished.exists():
        script, *options = GOALS[algorithm].command
        command = [sys.executable, str(ROOT / "examples" / script), *options, "--seed", str(seed), "--out", str(folder)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        print(f"{algorithm}, seed {seed}: {output.splitlines()[-1]}", file=sys.stderr)
        # A script also saves a result when it is interrupted, and that one must not be resumed from.
        (folder / f"{algorithm}-{seed}.json").replace(finished)
    result: dict[str, Any] = json.loads(finished.read_text(encoding="utf-8"))
    return result


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m evaluation.learn",
        description="Train each example on three seeds and judge the median return.",
        epilog="Exit status: 0 every mark reached, 1 a mark missed, 2 a run failed.",
    )
    parser.add_argument("algorithms", nargs="*", metavar="ALGORITHM", help=f"default: {' '.join(GOALS)}")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time (default 1)")
    parser.add_argument("--out", type=Path, help="folder for the results; those already in it are reused")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.algorithms) - set(GOALS)):
        parser.error(f"no algorithm {', '.join(unknown)}; choose from {', '.join(GOALS)}")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    folder = arguments.out or ROOT / "evaluation" / "out" / f"learn-{code_digest()}"

    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        pending = {
            algorithm: [pool.submit(train, algorithm, seed, folder) for seed in SEEDS]
            for algorithm in arguments.algorithms or GOALS
        }
        rows = [judge(GOALS[name], [run.result() for run in runs]) for name, runs in pending.items()]
    except subprocess.CalledProcessError as error:
        print(f"{error.stderr}\nerror: {' '.join(map(str, error.cmd))} failed", file=sys.stderr)
        return 2
    finally:
        pool.shutdown(cancel_futures=True)
    print(HEADER, *(row for _, row in rows), sep="\n")
    return int(not all(met for met, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
