"""Score paired history on a generated repository whose machine changes speed: `python -m evaluation.paired_history`.

Each commit is measured with the real `bench run --paired`. The unpaired figures come from the same runs, without
their ratios.
"""

import argparse
import random
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench_core import Policy, Run, find_shifts
from bench_core.analysis.shifts import ShiftGroup
from bench_core.report import gfm
from bench_db import Database, SqlStore
from evaluation import commands
from evaluation.accuracy import repository, workloads
from evaluation.kept import Record, kept

COMMITS, ROWS, STEPS, CREEPS = 40, 10, 20, 8
STEP, CREEP, MACHINE = 1.10, 1.015, 1.5
OUT = Path(__file__).parent / "out" / "paired"

_HARMLESS_SHARE = 0.25
# A reported shift that is further than this from a step of its benchmark is false, and not just misplaced.
_NEAR = 2


@dataclass(frozen=True)
class Plan:
    """`steps` has the factor by which a row's work changes at a commit. One row creeps instead, and has no steps."""

    steps: dict[tuple[int, str], float]
    creeping: str
    creeps: list[int]
    harmless: set[tuple[int, str]]
    slowness: list[float]

    @classmethod
    def drawn(cls, seed: int) -> "Plan":
        rng, names = random.Random(seed), workloads.names(ROWS)
        creeping = rng.choice(names)
        places = [(commit, name) for commit in range(1, COMMITS) for name in names]
        stepped = rng.sample([place for place in places if place[1] != creeping], STEPS)
        start = rng.randrange(1, COMMITS - 2 * CREEPS)
        return cls(
            steps={place: rng.choice((STEP, STEP, 1 / STEP)) for place in stepped},
            creeping=creeping,
            creeps=sorted(rng.sample(range(start, start + 2 * CREEPS), CREEPS)),
            harmless={place for place in places if rng.random() < _HARMLESS_SHARE},
            slowness=[rng.uniform(1, MACHINE) for _ in range(COMMITS)],
        )

    def source(self, name: str, commit: int) -> str:
        """The machine's slowness multiplies the work of every commit that it runs. A harmless edit moves the loop."""
        work = 200.0 * CREEP ** sum(at <= commit for at in self.creeps if name == self.creeping)
        for (at, row), factor in self.steps.items():
            work *= factor if row == name and at <= commit else 1
        start = 1000 + sum(row == name and at <= commit for at, row in self.harmless)
        loop = f"range({start}, {start} + round({work:.3f} * SLOWNESS))"
        head = 'import os\n\nSLOWNESS = float(os.environ["SLOWNESS"])\n'
        return head + repository.edited(workloads.sources([name])[name], "range(100)", loop)


def build(plan: Plan, folder: Path) -> None:
    """Commit number n has the tag `cn` and the message `n`."""
    if (folder / "built").exists():
        return
    checkout = folder / "repository"
    checkout.mkdir(parents=True)
    git = partial(commands.call, checkout, "git", "-c", "user.name=paired", "-c", "user.email=paired@example.invalid")
    git("init", "--quiet", "--initial-branch=main")
    for commit in range(COMMITS):
        repository.write(checkout, repository.modules({n: plan.source(n, commit) for n in workloads.names(ROWS)}))
        git("add", ".")
        git("commit", "--quiet", "--allow-empty", f"--message={commit}")
        git("tag", f"c{commit}")
    (folder / "built").touch()


def measure(plan: Plan, folder: Path, commit: int) -> Record:
    checkout = folder / "repository"
    commands.call(checkout, "git", "checkout", "--quiet", "--detach", f"c{commit}")
    command = [sys.executable, "-P", "-m", "bench_cli", "run", "--paired", "--format=json", f"--db={folder}/bench.db"]
    variables = commands.environment() | {"SLOWNESS": str(plan.slowness[commit])}
    done = subprocess.run(command, cwd=checkout, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"bench run failed on commit {commit}:\n{done.stderr}")
    return {"run": done.stdout}


def shifts_of(runs: Sequence[Run]) -> list[ShiftGroup]:
    with TemporaryDirectory() as scratch, closing(Database(f"{scratch}/bench.db")) as database:
        store = SqlStore(database)
        store.add(runs)
        return find_shifts(store, runs[0].project, Policy(), metrics=True)


def score(plan: Plan, groups: Sequence[ShiftGroup]) -> list[str]:
    """Steps on their exact commit, steps near it, what was said of the creeps, and false shifts."""
    exact, near, creeps, false = set[tuple[int, str]](), set[tuple[int, str]](), [], 0
    for group in groups:
        since, at = int(group.previous.message or 0), int(group.run.message or 0)
        for shift in group.shifts:
            name, slower = shift.name.rpartition("::test_")[2], shift.rank < 0
            own = [c for (c, row), factor in plan.steps.items() if row == name and (factor > 1) == slower]
            found = [(c, name) for c in own if since - _NEAR < c <= at + _NEAR and not shift.metric]
            meets_creeps = name == plan.creeping and since < plan.creeps[-1] and at >= plan.creeps[0]
            if meets_creeps and slower and not shift.metric:
                creeps.append(f"a {'drift' if shift.drift else 'step'} of {shift.rank:+.1%} in {since}..{at}")
            elif found and not shift.drift:
                near.update(found)
                exact.update(place for place in found if place[0] == at == since + 1)
            else:
                false += 1
    return [f"{len(exact)} of {STEPS}", f"{len(near)} of {STEPS}", "; ".join(creeps) or "nothing", str(false)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=OUT, help="where measurements are kept, so that a run can resume")
    options = parser.parse_args()
    plan, folder = Plan.drawn(options.seed), options.out.resolve() / f"seed-{options.seed}"
    build(plan, folder)
    runs = []
    for commit in range(COMMITS):
        print(f"Commit {commit + 1} of {COMMITS}", file=sys.stderr)
        runs.append(Run.model_validate_json(kept(folder / f"{commit}.json.gz", measure, plan, folder, commit)["run"]))
    truth = f"{CREEP**-CREEPS - 1:+.1%} in {plan.creeps[0] - 1}..{plan.creeps[-1]}"
    headers = ("History", "Steps on their commit", f"Within {_NEAR} commits", f"Creeps ({truth})", "False shifts")
    histories = {"Paired": runs, "Unpaired": [run.replace(paired=()) for run in runs]}
    print(gfm.table(headers, [[name, *score(plan, shifts_of(own))] for name, own in histories.items()], left=headers))


if __name__ == "__main__":
    main()
