"""`bench archive`, with real git and real stores."""

import lzma
import subprocess
from contextlib import closing, contextmanager

import pytest

from bench_cli.terminal import Terminal
from bench_core.archive.branch import Branch
from bench_core.edits import Accept, Delete, Edit, Rename
from bench_core.project.context import Context
from bench_core.records import Ratio, Reading, Result
from bench_core.store import record_key
from bench_core.workflows import archive
from bench_db import Database, SqlStore
from tests.actions.origin import Origin, git
from tests.cli import BENCH, bench
from tests.explained import explained
from tests.server import live_server
from tests.stored import PROJECT, START, make_comparison, make_run, sha


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path / "origin", {"a.txt": "a"})


@pytest.fixture
def clone(origin, tmp_path):
    """Makes a shallow checkout, as a job has it, whose store holds the given records."""

    def make(name, *records):
        folder = origin.check_out(tmp_path / name, origin.root)
        with store_of(folder) as store:
            store.add(records)
        return folder

    return make


@contextmanager
def store_of(folder):
    with closing(Database(str(Context(folder).local_folder() / "bench.db"))) as database:
        yield SqlStore(database)


def everything(store):
    """What a store holds, without the ids."""
    load = {"run": store.run, "comparison": store.comparison}
    return {
        project: (
            [(load[item.kind](item.id, original=True), item.time, item.hidden) for item in store.contents(project)],
            [(run.commit, store.run(run.id)) for run in store.runs(project)],
            store.edits(project),
        )
        for project in store.projects()
    }


def commits_in(folder):
    with store_of(folder) as store:
        return [run.commit for run in store.runs(PROJECT)]


def varied():
    memory = {"peak-memory": Reading(unit="B", value=10, samples=(10, 11), ratios=(None, Ratio(log=-0.1)))}
    results = [
        Result(name="naïve\n::f[1]", median=0.1 + 0.2, ratios=(None, Ratio()), metrics=memory, details={"a": None}),
        Result(name="broken", status="failed", note="no"),
    ]
    bad = make_run(2)
    return [
        make_run(0),
        make_run(1, results=results, paired=(sha(0), sha("anchor"))),
        bad,
        make_run(3, time=None, commit_time=None, commit=None, ancestors=()),
        make_run(0, project="other", pr=4),
        make_comparison(pr=7),
        explained(),
        Edit(project=PROJECT, time=START, reason="Wanted", accept=Accept(commit=sha(1))),
        Edit(project=PROJECT, time=START, rename=Rename(names={"t.py::a": "t.py::b"})),
        Edit(project=PROJECT, time=START, delete=Delete(kind="run", key=record_key(bad))),
    ]


def test_a_store_is_rebuilt_whole_and_nothing_travels_twice(origin, clone):
    first, second = clone("first", *varied()), clone("second")
    assert "no branch bench-data yet" in bench("archive", "pull", cwd=second).stdout
    assert bench("archive", "push", cwd=first).stdout == "Added 5 runs, 2 comparisons and 3 edits to bench-data.\n"
    assert "Stored 5 runs, 2 comparisons and 3 edits" in bench("archive", "pull", cwd=second).stdout
    with store_of(first) as original, store_of(second) as rebuilt:
        assert everything(rebuilt) == everything(original)

    tip = origin.tip("bench-data")
    for command in ("push", "pull"):
        assert "nothing new" in bench("archive", command, cwd=second).stdout
    assert origin.tip("bench-data") == tip


@pytest.mark.slow
def test_a_server_is_filled_from_the_archive_and_archived_again(origin, clone, tmp_path):
    first = clone("first", *varied())
    bench("archive", "push", cwd=first)
    with live_server(tmp_path) as server, store_of(first) as original:
        env = {"BENCH_SERVER": server.url, "BENCH_TOKEN": server.token(PROJECT)}
        bench("archive", "pull", "--project", PROJECT, cwd=first, env=env)
        assert everything(server.store) == {PROJECT: everything(original)[PROJECT]}
        server.store.add([make_run(9)])
        assert "Added 1 run to" in bench("archive", "push", cwd=first, env=env).stdout


def test_metrics_that_a_run_gained_later_reach_the_archive(clone):
    plain = make_run(0)
    richer = plain.replace(results=[plain.results[0].replace(metrics={"frames": Reading(unit="1/s", value=3)})])
    first, second = clone("first", plain), clone("second")
    bench("archive", "push", cwd=first)
    with store_of(first) as store:
        store.add([richer])
    bench("archive", "push", cwd=first)
    bench("archive", "pull", cwd=second)
    with store_of(second) as store:
        assert [store.run(run.id) for run in store.runs(PROJECT)] == [richer]


def test_only_edits_keeps_a_persons_own_runs_out_of_the_history(clone):
    folder = clone("laptop", *varied())
    assert "Added 3 edits to" in bench("archive", "push", "--only-edits", cwd=folder).stdout
    assert "Added 1 run to" in bench("archive", "push", "--project", "other", cwd=folder).stdout


def test_last_takes_the_newest_runs_however_late_old_ones_came_and_a_later_pull_adds_the_rest(clone):
    edit = Edit(project=PROJECT, time=START, delete=Delete(kind="run", key=record_key(make_run(4))))
    comparisons = [make_comparison(time=make_run(number).time) for number in (1, 5)]
    bench("archive", "push", cwd=clone("first", *map(make_run, (3, 4, 5, 0, 1)), *comparisons, edit))
    job = clone("job")
    assert "Stored 3 runs, 1 comparison and 1 edit" in bench("archive", "pull", "--last", "3", cwd=job).stdout
    assert commits_in(job) == [sha(3), sha(5)]
    assert "Stored 2 runs and 1 comparison" in bench("archive", "pull", cwd=job).stdout
    assert commits_in(job) == [sha(0), sha(1), sha(3), sha(5)]


def test_last_counts_by_commit_time_for_each_project_and_testbed(clone):
    late = make_run(30).time
    rare = [make_run(number, testbed="gpu") for number in (0, 1, 2)]
    small = [make_run(number, project="small") for number in (0, 1, 2)]
    others = [make_run(3, time=late), make_run(4, time=late), make_run(9, pr=4)]
    bench("archive", "push", cwd=clone("first", *rare, *small, *map(make_run, (5, 6, 7)), *others))
    job = clone("job")
    assert "Stored 2 runs" in bench("archive", "pull", "--project", "small", "--last", "2", cwd=job).stdout
    bench("archive", "pull", "--last", "2", cwd=job)
    assert commits_in(job) == [sha(number) for number in (1, 2, 6, 7, 9)]


def test_the_checkout_the_index_and_the_branches_are_left_alone(clone):
    folder = clone("work", make_run(0))
    git(folder, "switch", "--quiet", "--create", "mine")
    (folder / "a.txt").write_text("staged")
    git(folder, "add", "a.txt")
    (folder / "a.txt").write_text("unstaged")
    (folder / ".git" / "hooks" / "pre-push").write_text("#!/bin/sh\nexit 1\n")
    (folder / ".git" / "hooks" / "pre-push").chmod(0o755)
    git(folder, "config", "commit.gpgSign", "true")

    def state():
        files = [(folder / name).read_bytes() for name in ("a.txt", ".git/index", ".git/HEAD", ".git/FETCH_HEAD")]
        return files, sorted(folder.iterdir()), git(folder, "for-each-ref", "refs/heads", "refs/bench/scratch")

    before = state()
    nobody = {"GIT_COMMITTER_NAME": "", "GIT_AUTHOR_NAME": ""}
    assert "Added 1 run" in bench("archive", "push", cwd=folder, env=nobody).stdout
    bench("archive", "pull", cwd=folder)
    assert state() == before


@pytest.mark.parametrize("exists", [False, True])
def test_a_push_that_loses_a_race_adds_to_the_winners(origin, clone, monkeypatch, exists):
    loser, winner = clone("loser", make_run(1), make_run(2)), clone("winner", make_run(2), make_run(3))
    if exists:
        bench("archive", "push", cwd=clone("earlier", make_run(0)))
    send = Branch.push

    def overtaken(branch, commit):
        bench("archive", "push", cwd=winner)
        send(branch, commit)

    monkeypatch.setattr(Branch, "push", overtaken)
    monkeypatch.chdir(loser)
    assert "Added 1 run to" in archive.push(Context(), Terminal(), "origin", project=None, only_edits=False)
    bench("archive", "pull", cwd=(reader := clone("reader")))
    assert commits_in(reader) == [sha(number) for number in range(not exists, 4)]


@pytest.mark.slow
def test_jobs_that_push_at_once_lose_nothing_and_only_add(origin, clone):
    folders = [clone(f"job{number}", make_run(number)) for number in range(5)]
    jobs = [subprocess.Popen([*BENCH, "archive", "push"], cwd=folder) for folder in folders]
    assert [job.wait() for job in jobs] == [0] * 5
    bench("archive", "pull", cwd=folders[0])
    assert commits_in(folders[0]) == [sha(number) for number in range(5)]
    changes = git(origin.folder, "log", "--format=", "--name-status", "bench-data").splitlines()
    assert [line[0] for line in changes if line] == ["A"] * 7


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"data.csv": "1,2"}, "is not an archive of bench"),
        ({"bench-archive.json": "[]"}, "is not an archive of bench"),
        ({"bench-archive.json": '{"generator": "rlcore-bench", "format": 2}'}, "is in format 2"),
    ],
)
def test_somebody_elses_branch_of_that_name_is_refused(origin, clone, files, problem):
    theirs = origin.commit("bench-data", files)
    git(origin.folder, "switch", "--quiet", "main")
    folder = clone("work", make_run(0))
    git(folder, "fetch", "--quiet", "origin")
    for command in (["archive", "push"], ["archive", "pull"], ["init", "--no-check", "--archive"]):
        assert problem in bench(*command, cwd=folder, expect=2).stderr
    assert origin.tip("bench-data") == theirs and not (folder / ".github").exists()


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "cut short"),
        (lambda path: path.write_bytes(b""), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:90] + bytes(4) + path.read_bytes()[94:]), "decompressed"),
        (lambda path: path.write_bytes(lzma.compress(b'{"results": []}')), "no valid run"),
        (lambda path: path.write_bytes(lzma.compress(b"\xff{")), "no valid run"),
        (lambda path: path.rename(path.with_name("copy of it")), "its name"),
    ],
)
def test_a_damaged_file_is_named_and_nothing_is_stored_until_it_is_gone(origin, clone, damage, problem):
    bench("archive", "push", cwd=clone("first", *map(make_run, range(3))))
    git(origin.folder, "switch", "--quiet", "bench-data")
    damage(sorted(origin.folder.glob("records/*/*"))[1])
    origin.commit("bench-data", {})
    second = clone("second")
    error = bench("archive", "pull", cwd=second, expect=2).stderr
    assert problem in error and "records/00000/" in error and "Traceback" not in error
    assert commits_in(second) == []

    next(path for path in origin.folder.glob("records/*/*") if path.name in error).unlink()
    origin.commit("bench-data", {})
    bench("archive", "pull", cwd=second)
    assert commits_in(second) == [sha(0), sha(2)]


def test_a_remote_that_refuses_or_is_missing_is_reported(origin, clone):
    folder = clone("work", make_run(0))
    hook = origin.folder / ".git" / "hooks" / "pre-receive"
    hook.write_text("#!/bin/sh\necho protected branch >&2\nexit 1\n")
    hook.chmod(0o755)
    error = bench("archive", "push", cwd=folder, expect=2).stderr
    assert "nothing was added" in error and "protected branch" in error
    assert "--remote" in bench("archive", "pull", "--remote", "absent", cwd=folder, expect=2).stderr
