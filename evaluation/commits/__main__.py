"""Replay a repository's first-parent commits, each against its parent. A stopped run resumes where it was.

Arguments after -- go to pytest. The repository is only read. Nothing else may run on the machine meanwhile.
"""

import argparse
import json
import math
import shutil
import sys
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path

from evaluation.commands import Suite
from evaluation.commits import tables
from evaluation.commits.history import Commit, first_parent_commits, named, spread
from evaluation.commits.measuring import Replay, forget_failures, load
from evaluation.kept import Work

_PARTS = ("default", "plain", "all")


def _options(typed: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m evaluation.commits", description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--range", default="HEAD", help="A..B, or the revision at which the commits end")
    parser.add_argument("--last", type=int, help="how many commits: by default 15, or all of A..B")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs the suite")
    parser.add_argument("--setup", help="a shell command that builds a checkout")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=_PARTS,
        default=_PARTS[:2],
        help="the default comparison, two plain runs, and `--all` as a check on the rows that were not reached",
    )
    parser.add_argument("--plain", type=int, default=2, help="how many commits get the two plain runs")
    parser.add_argument("--commits", nargs="+", default=(), metavar="ID", help="measure only these of the commits")
    parser.add_argument("--out", type=Path, help="holds the results: by default evaluation/out/commits/NAME")
    parser.add_argument("--work", type=Path, help="keeps the clones and their builds for the next run")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no measurement after this long")
    parser.add_argument("--retry", action="store_true", help="repeat the measurements that gave no result")
    parser.add_argument("--report", action="store_true", help="measure nothing, and score what is there")
    options = parser.parse_args(typed)
    if not options.repository.is_dir():
        parser.error(f"{options.repository} is not a folder")
    if not shutil.which(options.python):
        parser.error(f"the interpreter {options.python} does not exist, or cannot be run")
    if options.last is not None and options.last < 1:
        parser.error("--last must be at least 1")
    return options


def _hold_to(suite: Suite, folder: Path) -> None:
    """Times of different suites must not end up in one table."""
    path, text = folder / "suite.json", json.dumps(asdict(suite))
    if any(folder.glob("*/*.json.gz")) and path.read_text(encoding="utf-8") != text:
        raise SystemExit(f"{folder} holds results for {path.read_text(encoding='utf-8')}. Give another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _measure(options: argparse.Namespace, suite: Suite, commits: list[Commit], folder: Path) -> int:
    _hold_to(suite, folder)
    chosen = [named(commits, start) for start in options.commits] or commits
    with_plain = spread(chosen, options.plain)
    if options.retry:
        forget_failures(folder)
    if "all" in options.parts:  # So that --minutes leaves out the commits that could show least.
        chosen = sorted(chosen, key=lambda commit: load(folder, commit).risk, reverse=True)
    with tempfile.TemporaryDirectory() as scratch:
        replay = Replay(options.repository.resolve(), suite, folder, (options.work or Path(scratch)).resolve())
        measures = {"default": replay.default, "plain": replay.plain, "all": replay.check}
        steps = {
            f"{commit.id[:8]} {part}": partial(measure, commit)
            for commit in chosen
            for part, measure in measures.items()
            if part in options.parts and (part != "plain" or commit in with_plain)
        }
        work = Work(options.minutes)
        work.through(steps)
        return work.status


def main(typed: list[str]) -> int:
    cut = typed.index("--") if "--" in typed else len(typed)
    options = _options(typed[:cut])
    # Following the interpreter's link would leave its virtual environment.
    python = Path(shutil.which(options.python) or options.python).absolute()
    suite = Suite(tuple(typed[cut + 1 :]), str(python), options.setup)
    folder = (options.out or Path("evaluation/out/commits", options.repository.resolve().name)).resolve()
    commits = first_parent_commits(options.repository, options.range, options.last)
    status = 0 if options.report else _measure(options, suite, commits, folder)
    replayed = [load(folder, commit) for commit in commits]
    if not any(each.default or each.plain for each in replayed):
        raise SystemExit(f"{folder} holds no measurement of these commits. Check --range and --out.")
    text = tables.report(replayed) + "\n"
    (folder / "scores.md").write_text(text, encoding="utf-8")
    print(text, end="")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
