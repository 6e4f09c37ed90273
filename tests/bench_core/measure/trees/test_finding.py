"""Which interpreter runs the suite, and what is advised when an import fails."""

import pytest

from tests.projects import Project, environment, takes

HELPER = {"helper.py": "", "helper-1.dist-info/METADATA": "Name: helper\nVersion: 1\n"}


@pytest.mark.parametrize(("place", "why"), [(".venv", "cannot load it"), ("active", "lacks helper")])
def test_the_projects_environment_is_found_when_ours_cannot_run_the_suite(tmp_path, place, why):
    declared = "[project]\nname = 'shop'\ndependencies = ['helper>=1']" if place == "active" else ""
    project = Project(tmp_path / "project", {"conftest.py": "import helper", "pyproject.toml": declared})
    python = environment(project.folder / place if place == ".venv" else tmp_path / place, HELPER)
    project.write(takes(2))
    comparison = project.compare(env={"VIRTUAL_ENV": str(tmp_path / "active")})
    assert comparison["rows"][0]["verdict"] == "slower"
    assert comparison["notes"] == [f"The suite ran on {python}, because bench's own interpreter {why}."]


def test_ours_stays_while_it_can(tmp_path):
    project = Project(tmp_path)
    environment(tmp_path / ".venv", HELPER)
    project.write(takes(2))
    assert project.compare()["notes"] == []


@pytest.mark.parametrize(
    ("module", "cure", "no_cure"),
    [
        ("helper", "--python", "--setup"),
        ("shop._native", "--setup", "--python"),
        ("hidden", "lies in odd. Name that folder in `import-roots`", "--setup"),
    ],
)
def test_an_import_error_points_to_its_cure(tmp_path, module, cure, no_cure):
    files = {"conftest.py": f"import {module}", "shop/__init__.py": "", "odd/hidden/__init__.py": ""}
    error = Project(tmp_path, files).bench("compare", expect=2).stderr
    assert cure in error and "--isolate" in error and no_cure not in error


def test_two_interpreters_on_one_commit_are_more_than_noise(tmp_path):
    project = Project(tmp_path / "project")
    notes = project.compare("--base-python", environment(tmp_path / "env", HELPER))["notes"]
    assert notes == [
        "The sides' packages differ: helper 1 → absent.",
        "Both sides are the same commit, so this shows what their interpreters and packages change.",
    ]


def test_a_pattern_that_matches_nothing_gets_a_warning_unless_a_part_was_selected(tmp_path):
    settings = '[tool.bench]\nmute = ["test_work", "test_wrok"]\nthresholds = {"*[disk]" = "9%"}'
    project = Project(tmp_path, {"pyproject.toml": settings})
    project.write(takes(2))
    assert project.compare()["notes"] == [
        "The pattern 'test_wrok' in `mute` matches no benchmark.",
        "The pattern '*[disk]' in `thresholds` matches no benchmark.",
    ]
    assert "warning: The pattern 'test_wrok'" in project.bench("run").stderr
    assert project.compare("--", "-k", "work")["notes"] == []
