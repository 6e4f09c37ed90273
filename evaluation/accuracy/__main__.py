"""Measure what is missing of each part, and print its scores. A stopped run resumes where it was.

Nothing else may run on the machine meanwhile: the truth and the quiet comparisons need it idle.
"""

import argparse
import math
import sys
from pathlib import Path

from evaluation.accuracy import plan
from evaluation.accuracy.kinds import KINDS
from evaluation.accuracy.parts import Part, blind, hotspots, kinds, memory, replay, small, wall
from evaluation.kept import Work

PARTS: dict[str, Part] = {
    "wall": wall,
    "small": small,
    "blind": blind,
    "hotspots": hotspots,
    "memory": memory,
    "replay": replay,
    "kinds": kinds,
}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def _options(typed: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m evaluation.accuracy",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:10}{_title(part)}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), metavar="PART", help="default: all")
    parser.add_argument("--seed", type=int, default=1, help="draws the sizes, the order of benchmarks and the load")
    parser.add_argument("--out", type=Path, default=Path("evaluation/out/accuracy"), help="holds a folder per seed")
    parser.add_argument("--repeats", type=_positive, help="comparisons of each sort, in place of each part's own")
    parser.add_argument("--rows", type=_positive, help="benchmarks in a suite: for a quick try, which is kept apart")
    parser.add_argument("--machine", choices=plan.MACHINES, help="measure kinds and hotspots on this one only")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no comparison after this long")
    parser.add_argument("--report", action="store_true", help="measure nothing, and score what is there")

    group = parser.add_argument_group("blind")
    group.add_argument("--spots", nargs="+", choices=blind.SPOTS, default=list(blind.SPOTS), help="measure only these")

    group = parser.add_argument_group("replay")
    group.add_argument("--data", type=Path, help="a folder whose noise/ holds more no-change pairs, as CSV")
    group.add_argument(
        "--pairs", type=Path, nargs="+", default=[], metavar="FILE", help="no-change --samples, in place of recording"
    )
    group.add_argument("--replays", type=_positive, default=1000)

    group = parser.add_argument_group("kinds")
    group.add_argument("--unchanged", type=int, default=10, help="no-change comparisons on each machine")
    group.add_argument("--planted", type=int, default=4, help="comparisons with planted changes on each machine")
    group.add_argument(
        "--twins",
        type=int,
        choices=range(1, len(KINDS) + 1),
        default=len(KINDS),
        metavar="N",
        help="benchmarks in a no-change comparison; the kinds take turns",
    )
    group.add_argument("--plain", type=int, default=1, help="how many of each also run plain pytest-benchmark")

    options = parser.parse_args(typed)
    for path in (*options.pairs, *([options.data / "noise"] if options.data else ())):
        if not path.exists():
            parser.error(f"{path} does not exist")
    return options


def _title(part: Part) -> str:
    return (part.__doc__ or "").partition("\n")[0]


def main(typed: list[str]) -> int:
    options = _options(typed)
    folder = options.out.resolve() / (f"seed-{options.seed}" + (f"-rows-{options.rows}" if options.rows else ""))
    work, scored = Work(options.minutes), False
    for name in options.parts:
        part = PARTS[name]
        if not options.report:
            work.through({f"{name} {title}": step for title, step in part.steps(options, folder / name).items()})
        scores = part.report(options, folder / name)
        text = f"## {name}, seed {options.seed}\n\n{_title(part)}\n\n{scores or 'Not measured yet.'}\n"
        print(text, flush=True)
        if scores:
            scored = True
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.md").write_text(text, encoding="utf-8")
    if not scored:
        raise SystemExit(f"{folder} holds no finished comparison of these parts. Check --parts, --seed and --out.")
    return work.status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
