import json

import pytest

from bench_core.project.settings import load_settings
from tests.actions.origin import Origin, git
from tests.actions.runner import load
from tests.cli import bench
from tests.projects import SUITE, Project, without_pytest
from tests.wheels import write_wheel

COMMIT = "c" * 40


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts}


def test_init_adds_what_is_missing_and_overwrites_nothing(tmp_path):
    files = {
        ".github/workflows/bench-comment.yml": "mine",
        "lib/pyproject.toml": "[project]\nrequires-python = '>=3.40'",
        "lib/benchmarks/a": "",
    }
    root = Origin(tmp_path / "repository", files).folder
    git(root, "branch", "--move", "trunk")
    first = bench("init", "--no-check", "--action", "acme/rlcore-bench@v1", cwd=root / "lib" / "benchmarks")

    assert "Kept  .github/workflows/bench-comment.yml" in first.stdout
    assert (root / ".github/workflows/bench-comment.yml").read_text() == "mine"
    assert load_settings(root / "lib").pytest_args == ("benchmarks",)
    history = load(root / ".github/workflows/bench-default-branch.yml")
    assert history["on"]["push"]["branches"] == ["trunk"]
    assert history["jobs"]["run"]["steps"][1]["with"]["python-version"] == "3.40"
    assert "Default branch  trunk" in first.stderr
    assert history["jobs"]["run"]["steps"][-1]["with"]["working-directory"] == "lib"

    before = contents(root)
    second = bench("init", "--no-check", "--install", "other", "--", "other", cwd=root / "lib")
    assert (contents(root), second.stdout.count("Kept")) == (before, 4)
    assert "the arguments after -- were not saved" in second.stderr


def test_pages_is_refused_beside_a_workflow_that_publishes_a_site_but_the_archive_is_not(tmp_path):
    root = Origin(tmp_path / "repository", {".github/workflows/docs.yaml": "- uses: actions/deploy-pages@v5"}).folder
    assert "docs.yaml publishes to GitHub Pages" in bench("init", "--pages", cwd=root, expect=2).stderr
    assert git(root, "status", "--porcelain") == ""
    assert bench("init", "--no-check", "--archive", cwd=root).stdout.count("Wrote") == 3


def test_pages_says_what_keeps_the_site_from_working(tmp_path):
    root = Origin(tmp_path / "repository", {".github/workflows/old.yml": "# - uses: actions/deploy-pages@v5"}).folder
    git(root, "branch", "gh-pages")
    assert "warning" not in bench("init", "--no-check", "--archive", cwd=root).stderr
    before = contents(root)
    said = bench("init", "--no-check", "--pages", cwd=root).stderr
    assert said.count("is not set up for --pages") == 3 and "a branch gh-pages" in said
    assert before.items() < contents(root).items()


def test_a_broken_pyproject_stops_init_before_it_writes(tmp_path):
    root = Origin(tmp_path / "repository", {"pyproject.toml": "[oops"}).folder
    assert "not valid TOML" in bench("init", cwd=root, expect=2).stderr
    assert git(root, "status", "--porcelain") == ""


@pytest.mark.parametrize("source", ["github", "clone", "wheel"])
def test_the_action_is_named_after_where_the_tool_came_from(tmp_path, source):
    clone = Origin(tmp_path / "clone", {"a": ""})
    git(clone.folder, "remote", "add", "origin", "git@github.com:acme/tool.git")
    origin, action = {
        "github": (
            {"url": "https://github.com/acme/tool", "vcs_info": {"commit_id": COMMIT}},
            f"acme/tool@{COMMIT}",
        ),
        "clone": ({"url": clone.folder.as_uri(), "dir_info": {}}, f"acme/tool@{clone.root}"),
        "wheel": ({"url": (tmp_path / "a.whl").as_uri(), "archive_info": {}}, "./.github/rlcore-bench"),
    }[source]
    metadata = tmp_path / "site" / "rlcore_bench-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: rlcore-bench\nVersion: 1\n")
    (metadata / "direct_url.json").write_text(json.dumps(origin))
    root = Origin(tmp_path / "repository", {"a": ""}).folder

    done = bench("init", "--no-check", cwd=root, env={"PYTHONPATH": str(metadata.parent)})
    assert load(root / ".github/workflows/bench-comment.yml")["jobs"]["comment"]["steps"][-1]["uses"] == action
    assert ("did not come from GitHub" in done.stderr) == (source == "wheel")


SKIPPING = """
import pytest

@pytest.mark.skip(reason="needs a GPU")
def test_gpu(benchmark):
    pass

def test_data(benchmark):
    benchmark(open, "ignored.bin")
"""


@pytest.mark.slow
def test_the_check_reports_what_a_clean_copy_skips_and_fails(tmp_path):
    files = {"test_suite.py": None, "perf/test_it.py": SUITE + SKIPPING, "perf/test_all.py": "import pytest\n"}
    project = Project(tmp_path, {**files, ".gitignore": "*.bin", "ignored.bin": ""})
    project.write({"perf/test_all.py": "import pytest\npytest.importorskip('absent')\n# benchmark"})
    said = project.bench("init", "--install", "touch never").stderr
    for words in ("1 of 3 benchmarks ran", "needs a GPU", "ignored.bin", "could not import 'absent'", "was not run"):
        assert words in said
    assert load_settings(tmp_path).pytest_args == ("perf",)
    assert not (tmp_path / "never").exists()


@pytest.mark.slow
@pytest.mark.parametrize("declared", [True, False])
def test_the_check_installs_as_the_job_will(tmp_path, declared):
    write_wheel(tmp_path / "index", "helper", "1", {"helper.py": ""})
    config = '{"matrix": {"req": {"%s": []}}}' % ("helper" if declared else "absent")
    suite = {"asv.conf.json": config, "benchmarks/__init__.py": "import helper\ndef time_it(): pass"}
    project = without_pytest(tmp_path / "project", suite)
    said = project.bench("init", env={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "index")}).stderr
    assert ("1 of 1 benchmark ran" in said) == declared
    assert ("The install step exited with 1" in said and "helper is not installed" in said) != declared
    assert load_settings(project.folder).harness == "asv"


def test_a_compiled_project_is_isolated(tmp_path):
    project = Project(tmp_path, {"pyproject.toml": "[build-system]\nrequires = ['maturin']"})
    project.bench("init", "--no-check")
    steps = load(tmp_path / ".github/workflows/bench-pull-request.yml")["jobs"]["measure"]["steps"]
    assert load_settings(tmp_path).isolate and steps[-1]["with"]["isolate"] is True
    assert not any("run" in step for step in steps)
