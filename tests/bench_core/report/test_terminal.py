import shlex

import pytest
from rich.console import Console

from bench_cli.terminal import Terminal
from bench_core.records import Comparison, Row, Side
from bench_core.report.terminal import render_comparison
from tests.explained import FASTER, HUNGRY, SLOWER, explained

NUMBERS = {
    "base": 1000.0,
    "head": 800.0,
    "change": -0.2,
    "low": -0.22,
    "high": -0.18,
    "mean": 0.00125,
    "max": 0.002,
}
NOTE = "Flagged but not confirmed when time ran out, after 3 process pairs. Raise --budget, or select fewer."
LONG = "test_total_of_squares_with_a_long_name[100]"


def lines(width, more=()):
    rows = [
        *more,
        Row(name=f"benchmarks/test_lib.py::{LONG}", verdict="slower", **NUMBERS),
        Row(name="benchmarks/test_lib.py::test_sort", verdict="unsure", notes=[NOTE], **NUMBERS),
    ]
    comparison = Comparison(method="paired", threshold=0.05, base=Side(), head=Side(), rows=rows)
    console = Console(width=width, color_system=None)
    with console.capture() as captured:
        console.print(render_comparison(comparison, width))
    return [line.rstrip() for line in captured.get().splitlines()]


def test_eighty_columns_keep_every_number_whole_and_indent_what_wraps():
    assert lines(80)[2:-2] == [
        "Names begin with benchmarks/test_lib.py::",
        "",
        "Name                           Ops/s  On base  Change      95% interval  Verdict",
        "test_total_of_squares_with_a_  800.0   1.000k  -20.0%  -22.0% to -18.0%   slower",
        "  long_name[100]",
        "test_sort                      800.0   1.000k  -20.0%  -22.0% to -18.0%   unsure",
        "",
        "test_sort",
        "  Flagged but not confirmed when time ran out, after 3 process pairs. Raise",
        "    --budget, or select fewer.",
    ]


@pytest.mark.parametrize(("width", "name"), [(120, LONG), (160, f"benchmarks/test_lib.py::{LONG}")])
def test_a_wider_terminal_shows_all_that_fits(width, name):
    assert [name, "2.000", "ms", "1.250", "ms", "800.0"] in [line.split()[:6] for line in lines(width)]


@pytest.mark.parametrize(("verdict", "heading"), [("added", "All 7 added benchmarks"), ("unsure", "and 2 more")])
def test_a_note_on_many_rows_is_given_once(verdict, heading):
    shown = lines(200, [Row(name=f"row {index}", verdict=verdict, notes=["Why."]) for index in range(7)])
    assert shown.count("  Why.") == 1
    assert shown[shown.index("  Why.") - 1] == heading


def test_a_narrow_terminal_gets_a_command_as_one_whole_line(monkeypatch, capsys):
    monkeypatch.setattr("bench_cli.terminal.stdout", lambda: Console(width=60))
    Terminal().show(explained())
    shown = capsys.readouterr().out.splitlines()
    commands = [line for line in shown if len(line) > 60]
    assert [shlex.split(line)[-4:] for line in commands] == [
        [name, "--", "-k", "not slow"] for name in (SLOWER, HUNGRY, FASTER)
    ]
    assert "Not listed: 6 untouched benchmarks. See --format markdown." in shown
