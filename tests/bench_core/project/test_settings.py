import pytest

from bench_core.errors import BenchError
from bench_core.project.git import Repository
from bench_core.project.policy import matches
from bench_core.project.quantities import parse_duration, parse_threshold
from bench_core.project.settings import load_settings, parse_settings
from bench_core.records import Result
from tests.projects import Project

TEXT = """
[tool.bench]
pytest-args = "perf -k 'a or b'"
budget = "2m"
mute = "test_io"
fail-on = "slower, failed"
[tool.bench.thresholds]
"*[big]" = "150%"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_read_the_same_however_they_were_saved(encoding):
    settings = parse_settings(TEXT.replace("\n", "\r\n").encode(encoding), "pyproject.toml")
    assert (settings.pytest_args, settings.budget) == (("perf", "-k", "a or b"), 120)
    assert (settings.mute, settings.fail_on) == (("test_io",), ("slower", "failed"))
    assert [settings.policy().threshold_for(f"t.py::test_a[{size}]") for size in ("big", "b")] == [1.5, 0.05]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("treshold = '5%'", "treshold: there is no such setting"),
        ("threshold = 5", "ambiguous; write 5% or 500%"),
        ("budget = 'soon'", "budget: 'soon' is not a length of time"),
        ("fail-on = ['worse']", "fail-on: 'worse' is not a verdict"),
        ("fail-on = 'frames'", "'frames' is not a verdict or a metric.*peak-memory"),
        ("fail-on = 'peak-memory'\nmemory = false", "fail-on: peak-memory is not measured"),
        ("metrics.Slower = {unit = 's'}", "metrics.Slower: that name is taken"),
        ("metrics.first-call = {unit = 's'}", "metrics.first-call: that name is taken"),
        ("metrics.'a b' = {unit = 's'}", "cannot hold a space"),
        ("metrics.frames = 'higher'", "metrics.frames: write a table"),
        ("metrics.frames = {better = 'higher'}", "metrics.frames.unit: Field required"),
        ("metrics.frames = {unit = 's', better = 'more'}", "'higher' or 'lower'"),
        ("metrics.frames = {unit = 's', exakt = true}", "a metric has no such key"),
        ("threshold = ", "not valid TOML.*line 2"),
    ],
)
def test_a_bad_setting_is_named(line, cause):
    with pytest.raises(BenchError, match=f"pyproject.toml.*{cause}"):
        parse_settings(f"[tool.bench]\n{line}\n".encode(), "pyproject.toml")


def test_settings_come_from_the_nearest_table_inside_the_repository(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.bench]\ntestbed = 'outside'")
    project = Project(tmp_path / "project", {"package/pyproject.toml": "[project]"})
    assert load_settings(project.folder / "package").testbed is None
    project.write({"pyproject.toml": "[tool.bench]\ntestbed = 'root'"})
    assert load_settings(project.folder / "package").testbed == "root"


def test_a_declared_metric_can_be_named_in_the_gate_and_have_its_own_threshold():
    text = "[tool.bench]\nfail-on = 'Slower, Peak-Memory IOs'\nmetrics.IOs = {unit = 'reads', threshold = '0%'}"
    settings = parse_settings(text.encode(), "pyproject.toml")
    assert settings.fail_on == ("slower", "peak-memory", "IOs")
    assert [settings.policy(0.2).threshold_for("test_a", metric) for metric in ("IOs", "peak-memory")] == [0, 0.2]


def test_quantities():
    assert [parse_threshold(text) for text in ("5%", " 2.5 %", "0.1", "150%")] == [0.05, 0.025, 0.1, 1.5]
    assert [parse_duration(text) for text in ("90", "90s", "1.5m", "2h")] == [90, 90, 90, 7200]
    for text in ("-5%", "nan", ""):
        with pytest.raises(ValueError, match="not a threshold"):
            parse_threshold(text)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("test_a", True),
        ("test_a[x::1]", True),
        ("perf/t.py::*", True),
        ("*::1]", True),
        ("test", False),
        ("test_[a]", False),
    ],
)
def test_a_pattern_covers_the_id_or_the_test_s_name(pattern, expected):
    assert matches("perf/t.py::Case::test_a[x::1]", [pattern]) is expected


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://user:secret@example.invalid/owner/name.git", "owner/name"),
        ("git@example.invalid:owner/name.git", "owner/name"),
        ("ssh://git@example.invalid:22/group/owner/name/", "owner/name"),
        ("/srv/git/other.git", "folder"),
        ("file:///srv/git/other.git", "folder"),
    ],
)
def test_the_project_is_named_after_its_origin(tmp_path, url, name):
    project = Project(tmp_path / "folder")
    project.git("remote", "add", "origin", url)
    assert Repository(project.folder).project() == name


def test_a_record_holds_nothing_that_a_store_would_refuse():
    result = Result(name="a\0\ud800", mean=1, details={"params": [float("nan")]})
    assert (result.name, result.details) == ("a\\x00\\ud800", {"params": ["nan"]})
    with pytest.raises(ValueError, match="finite"):
        Result(name="a", mean=float("inf"))


def test_verdicts_and_exclusive_are_read_as_people_type_them():
    settings = parse_settings(b'[tool.bench]\nfail-on = ["SLOWER, Failed"]\nexclusive = true', "pyproject.toml")
    assert (settings.fail_on, settings.exclusive) == (("slower", "failed"), ("*",))


@pytest.mark.parametrize("name", ["rlcore-bench", "rlcore_bench", "Bench"])
def test_settings_under_another_name_are_not_passed_over(tmp_path, name):
    (tmp_path / "pyproject.toml").write_text(f'[tool.{name}]\nfail-on = ["slower"]\n')
    with pytest.raises(BenchError, match=r"go under \[tool.bench\]"):
        load_settings(tmp_path)
