"""Changes that touch the benchmarks themselves. `lib.work(n)` takes n times `COST` seconds of a fake clock."""

import json

import pytest
from pytest import approx

from bench_core import Comparison, render_markdown
from tests.projects import Project

LIB = "from clock import spend\nCOST = {}\ndef work(n=1): spend(n * COST)\n"
IMPORTS = "import pytest, lib\nfrom clock import fake\n"


def case(name, call="lib.work", mark=""):
    return f"{mark}\n@fake\ndef test_{name}(benchmark): benchmark({call})\n"


def rows_of(comparison):
    return {row["name"].removeprefix("benchmarks/"): row for row in comparison["rows"]}


@pytest.fixture(scope="module")
def dodged(tmp_path_factory):
    """One pull request that doubles the cost, and tries every way of hiding it."""
    kept = case("edited", "lib.work, SIZE") + case("deselected") + case("dropped")
    settings = '[tool.bench]\npytest-args = ["benchmarks"]\nfail-on = ["slower"]\n'
    project = Project(
        tmp_path_factory.mktemp("dodged"),
        {
            "test_suite.py": None,
            "lib.py": LIB.format(1) + "def old(): spend(1)\ndef frail(): spend(1)\n",
            "pyproject.toml": settings,
            "benchmarks/test_a.py": f"{IMPORTS}SIZE = 4\n{kept}" + case("skipped") + case("broken", "lib.frail"),
            "benchmarks/test_here.py": IMPORTS + case("moved"),
            "benchmarks/test_old.py": IMPORTS + "from lib import old\n" + case("old", "old"),
        },
    )
    hidden = case("skipped", mark="@pytest.mark.skip") + case("broken", "lib.frail", mark="@pytest.mark.xfail")
    project.commit(
        {
            "lib.py": LIB.format(2) + "def new(): spend(1)\ndef frail(): raise KeyError('gone')\n",
            "pyproject.toml": '[tool.bench]\npytest-args = ["benchmarks", "-k", "not dropped"]\nbudget = 0.01\n',
            "benchmarks/conftest.py": """
                def pytest_collection_modifyitems(items):
                    items[:] = [item for item in items if "deselected" not in item.name]
            """,
            "benchmarks/test_a.py": f"{IMPORTS}SIZE = 1\n{kept}{hidden}" + case("added", "lib.work, 3"),
            "benchmarks/test_here.py": None,
            "benchmarks/test_there.py": IMPORTS + case("moved"),
            "benchmarks/test_old.py": None,
            "benchmarks/test_new.py": IMPORTS + "from lib import new\n" + case("new", "new"),
        }
    )
    done = project.bench("compare", "HEAD~1", "--pr", "7", "--format", "json", expect=1)
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize(
    ("name", "verdict", "definition", "seconds"),
    [
        ("test_a.py::test_edited", "faster", "base", 4),
        ("test_a.py::test_deselected", "removed", "base", 1),
        ("test_a.py::test_dropped", "removed", "base", 1),
        ("test_a.py::test_skipped", "skipped", "base", 1),
        ("test_here.py::test_moved", "removed", "base", 1),
        ("test_there.py::test_moved", "added", "head", 1),
        ("test_a.py::test_added", "added", "head", 3),
    ],
)
def test_one_definition_runs_on_both_sides_code(dodged, name, verdict, definition, seconds):
    row = rows_of(dodged[0])[name]
    trial = row["trial"]
    assert (row["verdict"], trial["definition"], trial["verdict"]) == (verdict, definition, "slower")
    assert (trial["base"], trial["head"], trial["change"]) == approx((1 / seconds, 0.5 / seconds, -0.5))


def test_a_definition_that_cannot_run_on_the_other_side_says_why(dodged):
    rows = rows_of(dodged[0])
    names = "test_old.py::test_old", "test_new.py::test_new", "test_a.py::test_broken"
    old, new, broken = (rows[name]["trial"] for name in names)
    assert [trial["verdict"] for trial in (old, new, broken)] == ["incomparable", "incomparable", "failed"]
    assert "does not run on the head's code. ImportError: cannot import name 'old'" in old["notes"][0]
    assert "does not run on the base's code. ImportError: cannot import name 'new'" in new["notes"][0]
    assert "KeyError: 'gone'" in broken["notes"][0]


def test_the_gate_and_the_comment_go_by_the_trials(dodged):
    comparison, said = dodged
    assert "The gate failed: 7 benchmarks slower." in said
    comment = render_markdown(Comparison.model_validate(comparison))
    assert comment.startswith("### CPU benchmarks: 7 slower, 1 failed\n")
    assert "A new benchmark, 0.50× the base's speed" in comment
    assert "It moved from `benchmarks/test_here.py::test_moved`." in comment


@pytest.fixture
def first_suite(tmp_path):
    """A change that adds the suite, and makes the code 3.5 times as fast."""
    project = Project(tmp_path, {"test_suite.py": None, "lib.py": LIB.format(7)})
    project.commit({"lib.py": LIB.format(2), "benchmarks/test_a.py": IMPORTS + case("work") + case("other")})
    return project


def test_the_change_that_adds_the_suite_gets_a_figure(first_suite):
    comparison = first_suite.compare("HEAD~1", "--", "test_a.py::test_work", cwd="benchmarks")
    (row,) = comparison["rows"]
    assert (row["verdict"], row["trial"]["verdict"], row["trial"]["change"]) == ("added", "faster", approx(2.5))
    assert "new benchmark, 3.5× the base" in render_markdown(Comparison.model_validate(comparison))


def test_a_path_that_neither_side_has_is_still_refused(first_suite):
    assert "bnechmarks" in first_suite.bench("compare", "HEAD~1", "--", "benchmarks", "bnechmarks", expect=2).stderr


@pytest.mark.parametrize(("side", "seconds"), [("base", 4), ("head", 1)])
def test_one_sides_benchmark_files_can_serve_for_every_row(tmp_path, side, seconds):
    def suite(size, name):
        return {"tests/sizes.py": f"SIZE = {size}", "tests/test_a.py": IMPORTS + "from sizes import SIZE\n" + name}

    project = Project(tmp_path, {"lib.py": LIB.format(1), **suite(4, case("base", "lib.work, SIZE"))})
    project.commit({"lib.py": LIB.format(2), **suite(1, case("head", "lib.work, SIZE"))})
    (row,) = project.compare("HEAD~1", "--benchmarks", side, "--", "tests")["rows"]
    assert (row["name"], row["verdict"], row["trial"]) == (f"tests/test_a.py::test_{side}", "slower", None)
    assert (row["base"], row["head"]) == approx((1 / seconds, 0.5 / seconds))
