"""Wall time against two plain runs, when a change reaches no benchmark and when it reaches all."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from evaluation import commands
from evaluation.accuracy import repository, workloads
from evaluation.accuracy.parts import against_targets
from evaluation.accuracy.repository import BASE, HEAD, Files
from evaluation.accuracy.score import FLAGS, Share
from evaluation.kept import Record, Steps, kept, read_all


def sides(sort: str, rows: int) -> tuple[Files, Files]:
    """With `nothing`, each module gains a comment and edits a function that is never called.

    With `every`, each has its loop rewritten to no effect. `off` is the same without the measuring of memory.
    """
    names = workloads.names(rows)
    base = workloads.sources(names)
    if sort == "nothing":
        head = {
            name: "# Edited.\n" + repository.edited(text, "a step on", "one step on") for name, text in base.items()
        }
    else:
        head = workloads.sources(names, dict.fromkeys(names, 0))
    settings = "memory = false\n" if sort == "off" else ""
    return repository.modules(base, settings), repository.modules(head, settings)


def _measure(sort: str, rows: int) -> Record:
    with repository.committed(*sides(sort, rows)) as checkout:
        if sort != "plain":
            return {"sort": sort, **repository.compare(checkout)}
        plain = commands.two_plain_runs(checkout, BASE, HEAD, commands.Suite())
    if "error" in plain:
        raise SystemExit(f"A plain run failed:\n{plain['error']}")
    return {"sort": sort, **plain}


def steps(options: Namespace, folder: Path) -> Steps:
    # A plain run fills a fixed time for each benchmark, so one pair of them is enough.
    wanted = [("plain", 0), *((sort, n) for n in range(options.repeats or 1) for sort in ("nothing", "every", "off"))]
    return {
        f"{sort}-{n}": partial(kept, folder / f"{sort}-{n}.json.gz", _measure, sort, options.rows or workloads.ROWS)
        for sort, n in wanted
    }


def report(options: Namespace, folder: Path) -> str:
    return table(records) if (records := read_all(folder)) else ""


def table(records: Sequence[Record]) -> str:
    plain = fmean(record["pytest"] for record in records if record["sort"] == "plain")
    lines = [["Two plain runs", "", f"{plain:.0f} s"]]
    for sort, title, most, reached in (
        ("nothing", "A change that reaches nothing", 0.35, "none"),
        ("every", "Every row is reached, and none changed", 1.5, "all"),
    ):
        own = [record for record in records if record["sort"] == sort]
        rows = [row for record in own for row in record["comparison"]["rows"]]
        each = ", ".join(f"{record['seconds']:.0f} s" for record in own)
        ratio = f"{fmean(record['seconds'] for record in own) / plain:.2f}× ({each})" if own else "–"
        lines += [
            [f"**{title}**", f"at most {most}×", ratio],
            ["Rows reached", reached, str(Share.of(row["reached"] is not False for row in rows))],
            ["Rows with a figure for both sides", "all", str(Share.of(row["change"] is not None for row in rows))],
            ["Rows flagged", "none", str(Share.of(row["verdict"] in FLAGS for row in rows))],
            ["Rows left `unsure`", "", str(Share.of(row["verdict"] == "unsure" for row in rows))],
        ]
    on, off = ([record["seconds"] for record in records if record["sort"] == sort] for sort in ("every", "off"))
    added = f"{fmean(on) / fmean(off) - 1:+.0%} ({fmean(off):.0f} s without)" if on and off else "–"
    return against_targets([*lines, ["**Of that, added to the time with `memory = false`**", "at most 15%", added]])
