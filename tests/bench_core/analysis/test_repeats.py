import subprocess

import pytest

from bench_core.analysis.repeats import repeat_commands
from bench_core.records import Side
from tests.explained import BASE, HEAD
from tests.stored import make_comparison, make_row


def words(name="a", **fields):
    """What a shell hands to `bench`."""
    comparison = make_comparison(rows=[make_row(name, -0.5, "slower", reached=True), make_row("quiet")], **fields)
    (line,) = repeat_commands(comparison, comparison.rows).values()
    script = f'bench() {{ printf "%s\\n" "$@"; }}; git() {{ echo "$1:$2:$3"; }}; {line}'
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.parametrize("text", ["t.py::f[a b]", "it's", "$(echo x) `echo y` $HOME", "*; é", "--all"])
def test_names_and_arguments_come_through_a_shell_whole(text):
    assert words(text, arguments=["-k", text]) == ["compare", BASE[:12], HEAD[:12], "--only", text, "--", "-k", text]


def test_it_keeps_the_threshold_and_the_working_tree():
    dirty = Side(commit=HEAD, dirty=True)
    assert words(head=dirty, threshold=0.02) == ["compare", BASE[:12], "--only", "a", "--threshold", "2%"]


def test_a_head_that_was_measured_merged_is_compared_with_where_it_forked():
    merged = Side(commit=HEAD, measured="3e" * 20)
    assert words(head=merged)[1:3] == [f"merge-base:{BASE[:12]}:{HEAD[:12]}", HEAD[:12]]


@pytest.mark.parametrize(
    "fields",
    [
        {"method": "files"},
        {"base": Side(commit="$(true)")},
        {"arguments": ["a\nb"]},
        {"rows": [make_row("of the first release", -0.5, "slower")]},
    ],
)
def test_there_is_no_command_where_it_could_measure_something_else(fields):
    comparison = make_comparison(**{"rows": [make_row("a", -0.5, "slower", reached=True)]} | fields)
    assert repeat_commands(comparison, comparison.rows) == {}
