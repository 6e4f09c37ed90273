"""`[tool.bench.commands]`."""

import json
import subprocess
import sys

import pytest

from tests.projects import Project, by_name, environment, takes, without_pytest

SETTINGS = """
[tool.bench]
threshold = "50%"

[tool.bench.commands]
wait = "sh wait.sh"
holds = "python -S -c 'import big'"
breaks = "sh check.sh"
consumes = {run = "rm fresh", prepare = "sleep 0.05; touch fresh"}
unprepared = {run = "true", prepare = "exit 4"}
"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    files = {"pyproject.toml": SETTINGS, "wait.sh": "sleep 0.008", "big.py": "", "check.sh": "sleep 0.008"}
    project = without_pytest(folder / "project", files)
    project.write(
        {"wait.sh": "sleep 0.05", "big.py": "held = b'x' * 20_000_000", "check.sh": "echo 'no such shop' >&2; exit 3"}
    )
    return by_name(project.compare("--python", folder / "bare/bin/python", "--budget", "1s"))


def test_a_line_is_timed_in_each_sides_copy_without_pytest(rows):
    assert rows["wait"]["verdict"] in ("slower", "unsure")  # The second if other tests have the cores.
    assert 0.006 < 1 / rows["wait"]["base"] < 1 / rows["wait"]["head"] > 0.035


def test_its_memory_is_that_of_its_own_processes(rows):
    memory = rows["holds"]["metrics"]["peak-memory"]
    assert (memory["verdict"], memory["head"] - memory["base"]) == ("worse", pytest.approx(20e6, rel=0.1))
    assert rows["wait"]["metrics"]["peak-memory"]["head"] < 5e6


def test_the_preparation_comes_before_each_run_and_is_not_timed(rows):
    assert 1 / rows["consumes"]["head"] < 0.05


def test_an_exit_status_is_a_failure(rows):
    assert rows["breaks"]["verdict"] == rows["unprepared"]["verdict"] == "failed"
    assert rows["breaks"]["notes"] == ["Failed on head: it exited with status 3: no such shop"]
    assert "its `prepare` exited with status 4" in rows["unprepared"]["notes"][0]


def test_commands_join_a_suite_and_documentation_does_not_reach_them(tmp_path):
    project = Project(tmp_path, {"pyproject.toml": '[tool.bench]\nthreshold = "900%"\ncommands = {quick = "true"}'})
    project.write({"README.md": "Words."})
    assert {name: row["reached"] for name, row in by_name(project.compare()).items()} == {
        "test_suite.py::test_work": False,
        "quick": False,
    }
    project.write(takes(2))
    assert by_name(project.compare("--shard", "1/1"))["quick"]["reached"]


def test_a_pull_request_cannot_drop_a_command_that_it_breaks_or_slows(tmp_path):
    settings = '[tool.bench]\nthreshold = "100%"\nmemory = false\n[tool.bench.commands]\nquick = "true"\n'
    project = without_pytest(tmp_path, {"pyproject.toml": settings + 'wait = "sh wait.sh"', "wait.sh": "sleep 0.008"})
    project.commit({"pyproject.toml": settings, "wait.sh": "sleep 0.05"})
    row = by_name(project.compare("HEAD~1", "--pr", "1", "--budget", "1s"))["wait"]
    assert (row["verdict"], row["trial"]["definition"]) == ("removed", "base")
    assert row["trial"]["change"] < -0.3


def test_a_command_that_would_run_the_installed_project_is_refused(tmp_path):
    settings = '[project]\nname = "shop"\n[tool.bench.commands]\nstart = "python -c \'import shop\'"'
    project = without_pytest(tmp_path / "project", {"pyproject.toml": settings, "odd/shop.py": ""})
    installed = {
        "shop.py": "",
        "shop-1.dist-info/METADATA": "Name: shop\nVersion: 1\n",
        "shop-1.dist-info/RECORD": "shop.py,,\n",
    }
    error = project.bench("compare", "--python", environment(tmp_path / "env", installed), expect=2).stderr
    assert "import leak" in error and "--isolate" in error


def test_arguments_select_commands_where_there_is_nothing_else(tmp_path):
    project = without_pytest(tmp_path, {"pyproject.toml": '[tool.bench.commands]\none = "true"\ntwo = "false"'})
    run = json.loads(project.bench("run", "--format", "json", "--", "^o").stdout)
    assert [(result["name"], result["status"]) for result in run["results"]] == [("one", "measured")]
