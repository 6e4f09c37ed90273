"""Nothing that was measured is lost, and nothing partial passes for whole."""

import json
import os
import shlex
import signal
import subprocess
import time
from contextlib import closing

import pytest

from bench_core import BenchError, RemoteStore, Shard
from bench_db import Database, SqlStore
from tests.cli import BENCH, bench
from tests.projects import QUICK, Project, by_test
from tests.server import live_server
from tests.stored import PROJECT, make_comparison, make_row, make_run

WAITS = """
import os, time
from clock import fake
from lib import work

@fake
def test_first(benchmark):
    benchmark(work)

@fake
def test_second(benchmark):
    with open(os.environ["MARK"], "a") as mark:
        mark.write("x")
    if os.path.getsize(os.environ["MARK"]) == int(os.environ["LAST"]):
        time.sleep(600)
    benchmark(work)
"""


def stored(file):
    with closing(Database(str(file))) as database:
        store = SqlStore(database)
        return [each for name in store.projects() for each in (*store.runs(name), *store.comparisons(name))]


def interrupted(tmp_path, number, last, *args):
    """Send a signal while the second benchmark is being set up for the `last`th time."""
    project, mark = Project(tmp_path / "project", {"test_suite.py": WAITS}), tmp_path / "mark"
    mark.touch()
    command = [*BENCH, *args, "--format", "json", "--db", str(tmp_path / "store.db")]
    env = {**os.environ, **QUICK, "MARK": str(mark), "LAST": str(last)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def heed_ctrl_c():  # A shell makes its background jobs ignore it.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, cwd=project.folder, env=env, preexec_fn=heed_ctrl_c, **pipes) as process:
        while mark.stat().st_size < last and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        printed, said = process.communicate(timeout=120)
    assert process.returncode == 128 + number, said
    assert stored(tmp_path / "store.db") == []
    (saved,) = (project.folder / ".bench").glob("*.json")
    assert str(saved) in said
    assert json.loads(saved.read_text()) == json.loads(printed)
    return json.loads(printed)


def test_ctrl_c_keeps_the_rows_that_were_judged(tmp_path):
    comparison = interrupted(tmp_path, signal.SIGINT, 5, "compare", "HEAD")
    first, second = by_test(comparison).values()
    assert (comparison["partial"], first["change"], first["pairs"]) == (True, 0, 3)
    assert (second["verdict"], second["change"]) == ("unsure", None)


def test_a_terminated_run_keeps_its_results(tmp_path):
    run = interrupted(tmp_path, signal.SIGTERM, 1, "run")
    assert run["partial"]
    assert [(result["status"], result["median"]) for result in run["results"]] == [("measured", 1), ("skipped", None)]


def shard(folder, **fields):
    comparison = make_comparison(shard=Shard(index=1, count=1, rows=1), **fields)
    (folder / "shard.json").write_text(comparison.model_dump_json())
    return "merge", "shard.json", "--db", folder / "store.db"


def test_a_partial_result_passes_no_gate_and_enters_no_store(tmp_path):
    (tmp_path / "all.json").write_text(whole := make_comparison().model_dump_json())
    options = "--format", "markdown", "--output", "all.json"
    done = bench(*shard(tmp_path, partial=True), *options, cwd=tmp_path, expect=2)
    assert (tmp_path / "all.json").read_text() == whole
    assert "The result is saved in" in done.stderr
    assert "cut short, with no clear change so far" in done.stdout
    (tmp_path / "run.json").write_text(make_run(partial=True).model_dump_json())
    assert "partial" in bench("ingest", "run.json", "--db", "store.db", cwd=tmp_path, expect=2).stderr
    assert "cut short" in bench("diff", "run.json", "run.json", cwd=tmp_path, expect=2).stderr
    with closing(RemoteStore("http://127.0.0.1:9", None)) as remote, pytest.raises(BenchError, match="partial"):
        remote.add([make_comparison(partial=True)])
    assert stored(tmp_path / "store.db") == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")  # noqa: PTH110
def test_a_full_disk_or_a_dead_screen_costs_nothing_else(tmp_path):
    done = bench(*shard(tmp_path), "--output", "/dev/full", cwd=tmp_path, expect=2)
    assert "t.py::a" in done.stdout
    assert "No space left" in done.stderr
    command = [*BENCH, *map(str, shard(tmp_path, rows=[make_row("b")])), "--output", "all.json"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.DEVNULL).returncode == 2
    assert json.loads((tmp_path / "all.json").read_text())["rows"][0]["name"] == "b"
    assert len(stored(tmp_path / "store.db")) == 2


def test_a_result_that_the_server_refuses_at_the_end_can_be_sent_later(tmp_path):
    project = Project(tmp_path / "project")
    with live_server(tmp_path) as server:
        revoke = shlex.join([*BENCH, "token", "revoke", "1", "--db", server.db])
        options = "--project", PROJECT, "--server", server.url, "--setup", revoke
        said = project.bench("run", *options, env={"BENCH_TOKEN": server.token(PROJECT)}, expect=2).stderr
        advice = said.partition("To store it later: bench ")[2].splitlines()[0]
        project.bench(*shlex.split(advice), env={"BENCH_TOKEN": server.token(PROJECT)})
        (run,) = server.store.runs(PROJECT)
        assert (run.commit, server.store.run(run.id).results[0].median) == (project.first, 1)


def test_merged_shards_are_kept_if_the_store_cannot_be_opened(tmp_path):
    (tmp_path / "store.db").write_text("not a database")
    done = bench(*shard(tmp_path), "--output", "all.json", cwd=tmp_path, expect=2)
    assert "t.py::a" in done.stdout
    assert "To store it later: bench ingest all.json" in done.stderr
