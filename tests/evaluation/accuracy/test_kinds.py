import json
import sys

import pytest

from evaluation import commands
from evaluation.accuracy import repository, truth
from evaluation.accuracy.kinds import KINDS, sources
from evaluation.accuracy.repository import Edit
from tests.programs import require

# Names the library's lines that 200 calls run, or 3 where no cost is rare, as a line of JSON for each module.
TRACE = """
import importlib, json, linecache, sys
for name in sys.argv[1:]:
    module, lines = importlib.import_module("library." + name), set()
    def note(frame, event, _):
        if frame.f_code.co_filename == module.__file__:
            lines.add(linecache.getline(module.__file__, frame.f_lineno).strip())
            return note
    sys.settrace(note)
    for _ in range(200 if "every" in name else 3):
        module.work()
    sys.settrace(None)
    print(json.dumps([name, sorted(lines)]))
"""
EDITS = [Edit(f"{kind}_{version}", kind, version, 2) for kind in KINDS for version in ("after", "twin")]


@pytest.fixture(scope="module")
def checkout():
    require("cc")
    with repository.committed(*repository.sides(EDITS)) as folder:
        yield folder


def test_only_the_library_changes_and_each_edit_changes_one_file(checkout):
    changed = commands.call(checkout, "git", "diff", "--name-only", "base", "head").split()
    endings = {"extension": "_native.c"}
    assert sorted(changed) == sorted(f"library/{edit.module}{endings.get(edit.kind, '.py')}" for edit in EDITS)


@pytest.mark.parametrize("side", ["base", "head"])
def test_every_benchmark_runs_under_its_expected_name(checkout, side):
    commands.call(checkout, "git", "checkout", "--quiet", side)
    repository.build(checkout)
    printed = commands.call(checkout, sys.executable, "-m", "pytest", "-rp", "--benchmark-disable")
    passed = [line.split()[1] for line in printed.splitlines() if line.startswith("PASSED")]
    assert passed == [edit.benchmark for edit in EDITS]


def test_each_change_and_each_twin_runs_a_line_that_the_base_lacks(checkout):
    commands.call(checkout, "git", "checkout", "--quiet", "head")
    edits = {edit.module: edit for edit in EDITS if edit.kind != "extension"}
    ran = dict(map(json.loads, commands.call(checkout, sys.executable, "-c", TRACE, *edits).splitlines()))
    for name, edit in edits.items():
        base = sources(edit.kind, "before", edit.dose, name)[f"{name}.py"]
        assert set(ran[name]) - {line.strip() for line in base.splitlines()}, name


def test_the_plain_loop_gives_the_mean_of_whole_cycles_for_base_then_head(monkeypatch):
    """On a clock that only the library moves: 1 ms a call, and on the head 200 ms more on every 200th."""
    library = (
        "import itertools, time\nnow, calls = 0, itertools.count(1)\ntime.perf_counter = lambda: now\n"
        "def work():\n    global now\n    now += 0.001 + {} * (next(calls) % 200 == 0)\n"
    )

    def on_a_clock(_kind, version, _dose, module):
        return {f"{module}.py": library.format(0.2 if version == "after" else 0)}

    monkeypatch.setattr("evaluation.accuracy.kinds.sources", on_a_clock)
    assert truth.measure(Edit("rare", "every_200th", "after", 1), 2) == [pytest.approx((0.001, 0.002))] * 2
