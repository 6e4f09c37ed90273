"""`bench accept`, `bench rename`, `bench delete` and `bench edits`, and whose policy the commands go by."""

import json
import subprocess
from contextlib import closing

import pytest

from bench_core.records import Result, StoredPolicy
from bench_db import Database, SqlStore
from tests.cli import bench
from tests.server import live_server
from tests.stored import PROJECT, make_comparison, make_run, sha


def history(**fields):
    """Both cases of a test double at commit 6, where it is renamed too. `test_sorted` never changes."""
    for n in range(12):
        function, seconds = ("test_sort", 1.0) if n < 6 else ("test_order", 2.0)
        times = {f"t.py::{function}[{case}]": seconds * (1 + n % 3 / 1000) for case in (1, 2)}
        yield make_run(n, times | {"t.py::test_sorted": 1.0}, **fields)


@pytest.fixture
def store(tmp_path):
    with closing(Database(str(tmp_path / "store.db"))) as database:
        yield SqlStore(database)


@pytest.fixture
def run(store, tmp_path):
    def call(*args, expect=0, cwd=tmp_path):
        done = bench(*args, "--db", store.database.place, cwd=cwd, env={"USER": "tests"}, expect=expect)
        return done.stderr if expect else done.stdout

    return call


def shifts(run, **options):
    groups = json.loads(run("shifts", "--format", "json", **options))
    return {shift["name"].partition("::")[2]: shift for group in groups for shift in group["shifts"]}


def test_a_rename_shows_the_shift_across_it_which_can_be_accepted_and_both_undone(store, run):
    store.add(history())
    assert shifts(run) == {}
    assert "t.py::test_sort[2] to t.py::test_order[2]" in run("rename", "test_sort", "test_order")
    assert run("rename", "test_sort", "test_order").startswith("Already done")
    accepted = run("accept", f"{sha(5)[:8]}..{sha(6)[:8]}", "test_order[1]", "--reason", "Now stable\x1b[0m")
    assert accepted.splitlines()[1:] == ["  t.py::test_order[1] -50.0% slower on cpu"]
    assert {name: shift["accepted"] for name, shift in shifts(run).items()} == {
        "test_order[1]": "Now stable\x1b[0m",
        "test_order[2]": None,
    }
    listing = run("edits")
    assert all(word in listing for word in ("tests", "Renamed", "Accepted", "Now stable\\x1b[0m"))
    run("accept", sha(6)[:8], "--undo")
    assert [shift["accepted"] for shift in shifts(run).values()] == [None, None]
    run("rename", "test_sort", "test_order", "--undo")
    assert shifts(run) == {}
    assert run("edits", "--format", "json").strip() == "[]"


def test_a_benchmark_can_be_renamed_back(store, run):
    store.add([make_run(0, {"a": 1}), make_run(1, {"b": 1})])
    run("rename", "a", "b")
    store.add([make_run(2, {"a": 1})])
    run("rename", "b", "a")
    assert len(store.history(PROJECT, "a", "s")) == 3


def test_a_delete_takes_one_measurement_and_never_guesses_which(store, run):
    store.add([make_run(0), make_run(1), make_run(1, testbed="gpu"), make_comparison()])
    error = run("delete", sha(1)[:7], expect=2)
    assert all(part in error for part in ("run:2", "on cpu", "run:3", "on gpu"))
    assert "bench delete run:3 --undo" in run("delete", sha(1)[:7], "--testbed", "gpu", "--reason", "Throttled")
    run("delete", "1")
    run("delete", sha("head"))
    assert ([each.id for each in store.runs(PROJECT)], store.comparisons(PROJECT)) == ([2], [])
    assert run("delete", "run:1").startswith("Already done")
    for named in ("run:1", sha(1)[:7], "comparison:1"):
        run("delete", named, "--undo")
    assert (len(store.runs(PROJECT)), len(store.comparisons(PROJECT))) == (3, 1)


def test_what_a_delete_leaves_and_what_an_ingest_does_not_bring_back_is_said(store, tmp_path):
    store.add([make_run(commit=sha("head")), make_comparison()])
    (tmp_path / "run.json").write_text(store.run(1).model_dump_json())
    assert "comparison:1 is of the same commit" in bench("delete", "1", "--db", "store.db", cwd=tmp_path).stderr
    assert "`bench delete run:1 --undo`" in bench("ingest", "run.json", "--db", "store.db", cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["accept", sha(6)], "needs a reason"),
        (["accept", sha(6), "--reason", "x" * 2001], "2000"),
        (["accept", sha(99), "--reason", "x"], "has no run of"),
        (["accept", sha(6), "t.py::test_sotred", "--reason", "x"], "Did you mean 't.py::test_sorted'?"),
        (["accept", sha(6), "--testbed", "gpu", "--reason", "x"], "no testbed 'gpu'"),
        (["accept", sha(6), "--undo"], "to undo"),
        (["rename", "test_sor", "test_order"], "no stored benchmark has 'test_sor'"),
        (["rename", "test_sort", "test_oder"], "Did you mean 't.py::test_order["),
        (["rename", "test_order[1]", "test_order[2]"], "two benchmarks"),
        (["rename", "t.py::test_sorted", "size"], "different units"),
        (["delete", "run:99"], "no run or comparison"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(store, run, args, cause):
    store.add([*history(), make_run(20, pr=1, results=[Result(name="size", unit="bytes", mean=1)])])
    assert cause in run(*args, expect=2)
    assert store.edits(PROJECT) == []


def test_through_a_server_an_edit_needs_a_token_that_may_write(tmp_path):
    with live_server(tmp_path) as server:
        server.store.add(history())

        def call(*args, token, expect=0):
            return bench(*args, "--server", server.url, cwd=tmp_path, env={"BENCH_TOKEN": token}, expect=expect)

        assert "read-only" in call("delete", "1", token=server.token(PROJECT, can_write=False), expect=2).stderr
        token = server.token(PROJECT)
        call("delete", sha(0), token=token)
        call("rename", "test_sort", "test_order", token=token)
        assert call("accept", sha(6), "--reason", "Meant", token=token).stdout.count("slower") == 2
        assert [edit.action for edit in server.store.edits(PROJECT)] == ["delete", "rename", "accept"]


def settings(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "pyproject.toml").write_text(f"[tool.bench]\n{text}\n")
    return folder


def test_outside_its_folder_a_project_is_judged_by_the_policy_of_its_runs(store, run, tmp_path):
    store.add([*history(policy=StoredPolicy(threshold=0.05, mute=["*[1]"])), make_run(12, {"t.py::test_order[1]": 9})])
    run("rename", "test_sort", "test_order")
    elsewhere = settings(tmp_path / "server", 'mute = ["*"]')
    assert [shift["muted"] for shift in shifts(run, cwd=elsewhere).values()] == [True, False]
    report = json.loads(run("report", "--commit", sha(12), "--format", "json", cwd=elsewhere))
    assert [row["name"] for row in report["rows"] if row["muted"]] == ["t.py::test_order[1]"]
    home = settings(tmp_path / "home", f'project = "{PROJECT}"\nmute = ["*[2]"]')
    assert [shift["muted"] for shift in shifts(run, cwd=home).values()] == [False, True]


def test_only_the_default_branch_of_the_project_itself_sets_its_policy(store, run, tmp_path):
    def ingest(number, folder, *options):
        (tmp_path / "run.json").write_text(make_run(number).model_dump_json())
        run("ingest", tmp_path / "run.json", *options, cwd=folder)
        return store.policy(PROJECT)

    home = settings(tmp_path / "home", f'project = "{PROJECT}"\nthreshold = "20%"')
    assert ingest(0, settings(tmp_path / "server", 'threshold = "30%"')) is None
    assert ingest(1, home, "--pr", "7") is None
    assert ingest(2, home).threshold == 0.2
    settings(home, f'project = "{PROJECT}"\nthreshold = "90%"')
    subprocess.run(["git", "init", "-q", "-b", "topic"], cwd=home, check=True)
    assert ingest(3, home).threshold == 0.2


def test_a_stored_name_sends_no_control_code_with_an_error_or_a_note(store, run, tmp_path):
    store.add([make_run(testbed="t\x1b[31m")])
    assert "t\\x1b[31m" in run("history", "a", "--testbed", "no", expect=2)
    assert "\x1b" not in bench("token", "create", "--project", "p\x1b[2J", "--db", "t.db", cwd=tmp_path).stderr


@pytest.mark.parametrize(("old", "new", "warned"), [("b", "a", True), ("a", "b", False)])
def test_a_rename_away_from_the_newest_runs_name_is_pointed_out(store, tmp_path, old, new, warned):
    store.add([make_run(0, {"a": 1}), make_run(1, {"b": 1})])
    done = bench("rename", old, new, "--db", store.database.place, cwd=tmp_path)
    assert ("the newest run still says" in done.stderr) is warned
