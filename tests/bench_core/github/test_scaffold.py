import codecs

import pytest
import yaml

from bench_core.errors import BenchError
from bench_core.github.scaffold import Plan, guess_install, guess_python, with_settings, workflows
from bench_core.project.settings import parse_settings

TEXT = '# Größe\n[project]\nname = "widgets"'


@pytest.mark.parametrize(
    "content",
    [
        b"",
        TEXT.encode(),
        (TEXT + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
        codecs.BOM_UTF16_LE + TEXT.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        codecs.BOM_UTF16_BE,
        TEXT.encode("utf-16-le"),
    ],
    ids=["empty", "no final newline", "BOM and CRLF", "UTF-16LE", "UTF-16BE", "only a mark", "UTF-16 without one"],
)
def test_settings_are_appended_once_in_the_files_own_form(content):
    after = with_settings(content, ["perf", "-k", 'a "b" \\ 速'])
    assert after.startswith(content)
    assert parse_settings(after, "test").pytest_args == ("perf", "-k", 'a "b" \\ 速')
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r" in content else 0)
    assert with_settings(after, []) is None


@pytest.mark.parametrize(("content", "message"), [(b"[oops", "not valid TOML"), (b"tool = {a = 1}", "by hand")])
def test_a_file_that_cannot_take_the_table_is_refused(content, message):
    with pytest.raises(BenchError, match=message):
        with_settings(content, [])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"pyproject.toml": "[tool.ruff]"}, ""),
        ({"setup.py": "", "requirements.txt": ""}, "-r requirements.txt -e . "),
        ({"pyproject.toml": "[project.optional-dependencies]\ndev = []\ntest = []"}, "-e '.[test]' "),
        ({"pyproject.toml": "[project]\n[dependency-groups]\ndocs = []\ndev = []"}, "-e . --group dev "),
        ({"pyproject.toml": "project = 1"}, "-e . "),
    ],
)
def test_the_install_command_fits_the_project(tmp_path, files, words):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert guess_install(tmp_path) == f"python -m pip install {words}pytest pytest-benchmark"


@pytest.mark.parametrize(
    ("required", "pin", "version"),
    [
        ("", None, "3.12"),
        (">=3.9, !=3.13.*", None, "3.12"),
        (">=3.9,!=3.12.*", None, "3.13"),
        (">=3.9,!=3.12.*,<3.13", None, "3.11"),
        (">=3.9,!=3.12.0", None, "3.12"),
        (">3.13", None, "3.13"),
        (">= 3.13", None, "3.13"),
        (">=3.8,<3.11", None, "3.10"),
        ("<3.11.4", None, "3.11"),
        ("==3.10.*", None, "3.10"),
        ("~=3.10", None, "3.12"),
        ("~=3.10.2", None, "3.10"),
        (">=3.9", "# not 3.9\r\n3.14.1\r\n", "3.14"),
        (">=3.13", "system", "3.13"),
    ],
)
def test_the_jobs_get_a_python_that_the_project_accepts(tmp_path, required, pin, version):
    (tmp_path / "pyproject.toml").write_text(f'[project]\nrequires-python = "{required}"')
    if pin:
        (tmp_path / ".python-version").write_text(pin)
    assert guess_python(tmp_path, 12) == version


@pytest.mark.parametrize(("required", "cause"), [("^3.9", "not a range of versions"), (">=4", "allows no version")])
def test_a_range_that_gives_no_python_is_named(tmp_path, required, cause):
    (tmp_path / "pyproject.toml").write_text(f'[project]\nrequires-python = "{required}"')
    with pytest.raises(BenchError, match=f"pyproject.toml: requires-python = .*{cause}"):
        guess_python(tmp_path, 12)


def test_a_version_file_written_by_powershell_is_read(tmp_path):
    (tmp_path / ".python-version").write_text("3.14\r\n", encoding="utf-16")
    assert guess_python(tmp_path, 12) == "3.14"


def test_awkward_values_reach_the_workflow_unchanged():
    plan = Plan("a/b@v1", "no", "3.10", "uv sync # all\necho 'a: b'", "my lib: #1")
    workflow = yaml.safe_load(workflows(plan)["bench-default-branch.yml"])
    _, python, install, action = workflow["jobs"]["run"]["steps"]
    assert workflow[True]["push"]["branches"] == ["no"]
    assert (python["with"]["python-version"], install["run"]) == ("3.10", "uv sync # all\necho 'a: b'\n")
    assert install["working-directory"] == action["with"]["working-directory"] == "my lib: #1"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"uv.lock": "", "pyproject.toml": "[project]\n[dependency-groups]\nbench = ['pytest-codspeed']\ndev = []"},
            ["uv sync --no-default-groups --frozen --group=bench --group=dev", "pytest pytest-codspeed", "GITHUB_PATH"],
        ),
        (
            {"pyproject.toml": "[tool.poetry.group.test.dependencies]\n[tool.poetry.group.docs.dependencies]"},
            ["poetry install --only=main,test\n", "pytest pytest-benchmark", "GITHUB_PATH"],
        ),
        (
            {"pyproject.toml": "[project]", "hatch.toml": "[envs.test]\ndependencies = ['a>1']\nfeatures = ['b']"},
            ["pip install -e '.[b]' 'a>1' pytest pytest-benchmark"],
        ),
    ],
    ids=["uv", "Poetry", "Hatch"],
)
def test_the_projects_own_installer_is_recognised(tmp_path, files, words):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert [each for each in words if each not in guess_install(tmp_path)] == []
