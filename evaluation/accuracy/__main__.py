"""Measure what is missing, then score all that is recorded. A stopped run resumes where it was.

Nothing else may run on the machine meanwhile: the truth and the quiet comparisons need it idle.
"""

import argparse
import math
import signal
import sys
import time
from pathlib import Path

from evaluation.accuracy import plan, replay, tables, trials
from evaluation.accuracy.kinds import KINDS


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m evaluation.accuracy", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="draws the sizes, the order of benchmarks and the load")
    parser.add_argument("--out", type=Path, default=Path("evaluation/out/accuracy"), help="holds a folder per seed")
    parser.add_argument("--data", type=Path, help="a folder whose noise/ holds recorded no-change pairs to replay")
    parser.add_argument("--unchanged", type=int, default=10, help="no-change comparisons on each machine")
    parser.add_argument("--planted", type=int, default=4, help="comparisons with planted changes on each machine")
    parser.add_argument(
        "--twins",
        type=int,
        choices=range(1, len(KINDS) + 1),
        default=len(KINDS),
        metavar="N",
        help="benchmarks in a no-change comparison; the kinds take turns",
    )
    parser.add_argument("--plain", type=int, default=1, help="how many of each also run plain pytest-benchmark")
    parser.add_argument("--machine", choices=plan.MACHINES, help="measure on this one only")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no comparison after this long")
    parser.add_argument("--report", action="store_true", help="measure nothing, and score what is there")
    return parser.parse_args()


def _measure(options: argparse.Namespace, folder: Path) -> None:
    everything = plan.trials(options.unchanged, options.planted, options.plain, options.twins)
    wanted = [trial for trial in everything if options.machine in (None, trial.machine)]
    start = time.monotonic()
    for number, trial in enumerate(wanted, 1):
        minutes = (time.monotonic() - start) / 60
        if minutes >= options.minutes:
            print("The time is up. Run the same command to go on.", file=sys.stderr)
            return
        print(f"{minutes:4.1f} min  {number} of {len(wanted)}: {trial.name}", file=sys.stderr)
        trials.run(trial, options.seed, folder)


def main() -> int:
    options = _options()
    folder = options.out.resolve() / f"seed-{options.seed}"
    recorded_pairs = replay.read_pairs(options.data / "noise") if options.data else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 0
    try:
        if not options.report:
            _measure(options, folder)
    except KeyboardInterrupt:
        print("Stopped. Run the same command to go on.", file=sys.stderr)
        status = 130
    records = trials.load(folder)
    if not records:
        raise SystemExit(f"{folder} holds no finished comparison. Check --seed and --out.")
    text = f"Seed {options.seed}, {len(records)} comparisons.\n\n{tables.report(records)}\n"
    if recorded_pairs:
        text += f"\n{replay.report(recorded_pairs, options.seed)}\n"
    (folder / "scores.md").write_text(text, encoding="utf-8")
    print(text, end="")
    return status


if __name__ == "__main__":
    sys.exit(main())
