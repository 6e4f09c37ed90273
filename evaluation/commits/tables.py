"""The scores of the replayed commits, as Markdown tables."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from bench_core.records import Verdict
from bench_core.report import gfm
from evaluation.commits.score import Replayed


def report(replayed: Sequence[Replayed]) -> str:
    sections = {
        "Against the targets": _summary(replayed),
        "By commit, oldest first": _by_commit(replayed),
        "Rows that were not reached, and that `--all` flags": _suspects(replayed),
        "What did not run": _failures(replayed),
    }
    return "\n\n".join(f"### {title}\n\n{text}" for title, text in sections.items())


def _summary(replayed: Sequence[Replayed]) -> str:
    ran = [each for each in replayed if each.ran]
    quiet = [each for each in ran if not each.reached]
    whole = [each for each in ran if not each.unreached and not each.flagged]
    plain = [each.plain for each in replayed if each.plain and "error" not in each.plain]
    pytest, setup = (fmean(run[key] for run in plain) if plain else 0.0 for key in ("pytest", "setup"))

    def ratio(group: Sequence[Replayed], against: float) -> str:
        if not group:
            return "–"
        seconds = fmean(each.default["seconds"] for each in group)
        return f"{seconds / against:.2f}× ({seconds:.0f} s)" if against else f"{seconds:.0f} s"

    checked = [each for each in ran if each.checked]
    twice = [row for each in checked for row in each.flagged_twice]
    missed = sum(row.untouched for row in twice)
    waiting = sum(not each.default for each in replayed)
    lines = [
        ["Commits that ran", "", f"{len(ran)} of {len(replayed)}" + (f", {waiting} not tried yet" if waiting else "")],
        ["Commits that reach nothing", "", f"{len(quiet)} of {len(ran)}"],
        ["Mean share of rows reached", "", f"{fmean(len(e.reached) / len(e.rows) for e in ran):.0%}" if ran else "–"],
        [f"Two plain runs, timed on {len(plain)} of the commits", "", f"{pytest + setup:.0f} s" if plain else "–"],
        ["Wall time against them, commits that reach nothing", "at most 0.35×", ratio(quiet, pytest + setup)],
        ["The same, mean of all commits", "at most 0.6×", ratio(ran, pytest + setup)],
        [
            f"The same, the {len(whole)} that reach every row and flag none",
            "at most 1.5×",
            ratio(whole, pytest + setup),
        ],
    ]
    if setup:
        lines.append(
            ["Both, if only `bench` is charged for `setup`", "", f"{ratio(quiet, pytest)}, {ratio(ran, pytest)}"]
        )
    lines += [
        [
            "Commits with an unreached row, checked by `--all`",
            "",
            f"{len(checked)} of {sum(bool(e.unreached) for e in ran)}",
        ],
        ["Unreached rows that it checked", "", str(sum(len(each.unreached) for each in checked))],
        ["Of those, flagged twice and called untouched", "none", str(missed) if checked else "–"],
        ["Flagged twice, and not called untouched", "", str(len(twice) - missed) if checked else "–"],
    ]
    return gfm.table(("`bench compare`", "Target", "Measured"), lines, left=("`bench compare`", "Target"))


def _by_commit(replayed: Sequence[Replayed]) -> str:
    lines = []
    for each in replayed:
        others = Counter(row.reported for row in each.rows if row.reported is not Verdict.SAME)
        state = "did not run" if each.default else "–"
        lines.append(
            [
                gfm.code(each.commit.id[:8]),
                gfm.code(each.commit.subject[:60]),
                f"{len(each.reached)} of {len(each.rows)}" if each.ran else state,
                ", ".join(f"{count} `{verdict}`" for verdict, count in others.items()),
                f"{each.default['seconds']:.0f}" if each.default else "–",
                f"{each.plain['setup'] + each.plain['pytest']:.0f}"
                if each.plain and "error" not in each.plain
                else "–",
                f"{each.first['seconds']:.0f}" if "comparison" in each.first else "–",
            ]
        )
    headers = ("Commit", "Subject", "Reached", "Not `same`", "Seconds", "Two plain runs", "`--all`")
    return gfm.table(headers, lines, left=("Commit", "Subject", "Not `same`"))


def _suspects(replayed: Sequence[Replayed]) -> str:
    lines = [
        [
            gfm.code(each.commit.id[:8]),
            gfm.code(row.name),
            "untouched" if row.untouched else gfm.code(row.reported),
            "–" if not each.checked else "yes" if row in each.flagged_twice else "no",
        ]
        for each in replayed
        for row in each.suspects
    ]
    headers = ("Commit", "Name", "By default", "Flagged again")
    return gfm.table(headers, lines, left=headers) if lines else "None."


def _failures(replayed: Sequence[Replayed]) -> str:
    lines = []
    for each in replayed:
        records = {"default": each.default, "plain": each.plain, "`--all`": each.first, "second `--all`": each.second}
        errors = {name: record["error"] for name, record in records.items() if "error" in record}
        if "comparison" in each.default and not each.ran:
            errors["default"] = "No benchmark was timed on both sides."
        lines += [[gfm.code(each.commit.id[:8]), name, gfm.code(error[-300:])] for name, error in errors.items()]
    headers = ("Commit", "Measurement", "The end of its output")
    return gfm.table(headers, lines, left=headers) if lines else "Nothing."
