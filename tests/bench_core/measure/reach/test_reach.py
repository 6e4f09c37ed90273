"""What a comparison does with what it has traced."""

from bench_core.measure.reach.difference import of_trees
from tests.bench_core.measure.reach.cases import compared, suite
from tests.projects import Project, by_test

SHOP = {"shop": ("def work(): spend(@)\ndef refund(): return @", "benchmark(lib.work)")}


def test_comments_docstrings_layout_and_docs_reach_nothing(tmp_path):
    project = Project(tmp_path)
    library = 'from clock import (spend)  # Fake.\ndef work( ):\n  """Works."""\n  spend(\n1)'
    project.write({"lib.py": library, "README.md": "Hello", "docs/conf.py": "print(1)"})
    comparison = project.compare("HEAD")
    (row,) = comparison["rows"]
    assert (row["reached"], row["verdict"], row["pairs"], row["base"], row["head"]) == (False, "same", 1, 1, 1)
    assert row["low"] < row["change"] == 0 < row["high"]
    assert not comparison["uncovered"]


def test_a_row_names_the_changed_code_that_it_runs_and_the_rest_is_uncovered(tmp_path):
    comparison, rows = compared(tmp_path, SHOP, more={"tests/test_shop_rules.py": "def test_it(): assert 1"})
    assert [(c["how"], c["name"], c["file"], c["line"]) for c in rows["shop"]["causes"]] == [
        ("runs", "work", "shop.py", 2)
    ]
    assert comparison["uncovered"] == [{"function": "refund", "file": "shop.py", "line": 3}]


def test_all_and_a_commit_against_itself_measure_everything(tmp_path):
    project = Project(tmp_path)
    itself = project.compare("HEAD", "HEAD")
    project.write({"README.md": "Hello"})
    for comparison in (itself, project.compare("HEAD", "--all")):
        assert [(row["reached"], row["pairs"]) for row in comparison["rows"]] == [(None, 3)]


def test_a_change_that_tracing_misses_is_caught_by_the_screen(tmp_path):
    hidden = "import os\ndef work(): spend(os.stat('PAD'[::-1]).st_size)"
    project = Project(tmp_path, suite({"hidden": (hidden, "benchmark(lib.work)", {"DAP": "1234"})}, 4))
    project.write({"DAP": "12345"})
    rows = by_test(project.compare("HEAD"))
    assert (rows["test_hidden"]["reached"], rows["test_hidden"]["verdict"]) == (False, "slower")
    assert "not traced" in rows["test_hidden"]["notes"][0]
    assert rows["test_hidden_idle"]["pairs"] == 1


def test_nothing_is_timed_under_the_tracer(tmp_path):
    timed = "import sys\ndef work(): spend(@ * (100 if sys.getprofile() else 1))"
    _, rows = compared(tmp_path, {"shop": (timed, "benchmark(lib.work)")})
    assert (rows["shop"]["base"], rows["shop"]["head"]) == (1 / 4, 1 / 5)


def test_one_sides_benchmarks_are_traced_too(tmp_path):
    _, rows = compared(tmp_path, SHOP, "--benchmarks", "base")
    assert {name: row["reached"] for name, row in rows.items()} == {"shop": True, "shop_idle": False}


def test_exclusive_benchmarks_are_traced_too(tmp_path):
    _, rows = compared(tmp_path, SHOP, "--exclusive")
    assert {name: row["reached"] for name, row in rows.items()} == {"shop": True, "shop_idle": False}


def test_a_statement_that_moves_past_an_import_is_a_change(tmp_path):
    lines = ["import os", "os.environ['THREADS'] = '8'", "import json", "import csv"]
    for name, order in {"base": (0, 1, 2, 3), "sorted": (0, 1, 3, 2), "moved": (0, 2, 1, 3)}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "lib.py").write_text("\n".join(lines[index] for index in order))
    assert not of_trees(tmp_path / "base", tmp_path / "sorted").code_files
    assert [unit.node.lineno for unit in of_trees(tmp_path / "base", tmp_path / "moved").units["head"]] == [3]


def test_a_builds_notes_reach_nothing_and_its_code_outside_the_tree_everything(tmp_path):
    setup = "mkdir CMakeFiles && pwd > CMakeFiles/a.cmake && pwd > install.cmake && cp src/fast.py $TMPDIR"
    files = {
        "pyproject.toml": f"[tool.bench]\nmemory = false\nsetup = '{setup}'",
        "lib.py": "import os, sys\nsys.path.insert(0, os.environ['TMPDIR'])\nfrom fast import work",
        "src/fast.py": "from clock import spend\ndef work(): spend(100)",
    }
    project = Project(tmp_path, files)
    project.write({"README.md": "Hello"})
    assert not project.compare("HEAD")["rows"][0]["reached"]
    project.write({"src/fast.py": "from clock import spend\ndef work(): spend(104)"})
    assert [cause["why"] for cause in project.compare("HEAD")["rows"][0]["causes"]] == [
        "`setup` leaves its products outside the tree"
    ]
