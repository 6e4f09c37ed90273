"""ingest, diff, report, history, shifts and export, called in this process to spare its start-up."""

import csv
import io
import json
import signal
import subprocess
from contextlib import closing

import cmarkgfm
import pytest
from pytest import approx

from bench_cli.main import main
from bench_core.analysis.shifts import find_shifts
from bench_core.project.git import Repository
from bench_core.project.policy import Policy
from bench_db import Database, SqlStore
from tests import metric_history
from tests.result_files import benchmark, data_js, entry, pytest_file, write
from tests.server import live_server
from tests.stored import PROJECT, make_comparison

HOSTILE = "=t.py::a[x|`<b>[red]@team]"


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*args, expect=0):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        printed = capsys.readouterr()
        assert stop.value.code == expect, printed
        return printed

    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def parsed(bench):
    return lambda *args, **options: json.loads(bench(*args, "--format", "json", **options).out)


@pytest.fixture
def save(tmp_path):
    """Write a pytest-benchmark file of one benchmark."""
    return lambda name, time, **facts: write(tmp_path / name, pytest_file(benchmark(time=time), **facts))


@pytest.fixture
def git(tmp_path):
    subprocess.run(["git", "init", "--quiet", "--initial-branch=trunk", tmp_path], check=True)
    repository = Repository(tmp_path)
    repository.git("remote", "add", "origin", "https://example.invalid/acme/gadgets.git")
    return repository.git


def commit(git, message):
    git("commit", "--quiet", "--allow-empty", "-m", message)
    return git("rev-parse", "HEAD")


def stepped_history(folder):
    entries = [entry(n, (HOSTILE, 10 if n < 8 else 5, "iter/sec"), ("b", 1, "ms")) for n in range(1, 13)]
    return write(folder / "data.js", data_js(cpu=entries))


def test_a_threshold_above_100_percent_is_a_ratio(bench, save, tmp_path):
    gate = ("--threshold", "150%", "--fail-on", "slower")
    bench("diff", save("a", 1.0), save("b", 2.4), *gate)
    assert "1 slower" in bench("diff", save("a", 1.0), save("b", 2.6), *gate, expect=1).out
    assert not (tmp_path / ".bench").exists()


def test_diff_by_the_fixed_rule(parsed, save):
    comparison = parsed("diff", save("a", 1.0), save("b", 0.8), "--rule", "fixed")
    assert (comparison["method"], comparison["rows"][0]["change"]) == ("fixed", approx(0.25))


def test_diff_across_machines_has_no_answer(bench, save):
    assert "CPU Xeon → EPYC" in bench("diff", save("a", 1.0), save("b", 1.26, cpu="EPYC"), expect=2).out


@pytest.mark.parametrize(
    ("old", "new", "change", "verdict"),
    [((990, "ns"), (1.1, "us"), -0.1, "unsure"), ((100, "ops/s"), (50, "ops/s"), -0.5, "slower")],
)
def test_an_imported_history_is_compared_by_its_units(bench, parsed, tmp_path, old, new, change, verdict):
    entries = [entry(1, ("a", *old), tool="jmh"), entry(2, ("a", *new), tool="jmh")]
    bench("ingest", write(tmp_path / "data.js", data_js(cpu=entries)))
    (row,) = parsed("report", "--commit", "0202")["rows"]
    assert (row["change"], row["verdict"]) == (approx(change), verdict)


def test_the_same_file_is_stored_once_and_a_longer_history_adds_its_new_runs(bench, parsed, tmp_path):
    entries = [entry(n, ("a", 1, "s")) for n in (1, 2, 3)]
    path = write(tmp_path / "data.js", data_js(cpu=entries[:2]))
    assert "stored 2 runs of 1 benchmark" in bench("ingest", path).out
    assert "already stored" in bench("ingest", path).out
    write(path, data_js(cpu=entries[1:]))
    assert [receipt["new"] for receipt in parsed("ingest", path)] == [False, True]
    assert len(parsed("export")) == 3


def test_nothing_of_a_bad_file_is_stored_and_the_rest_of_its_folder_is(bench, parsed, save, tmp_path):
    write(tmp_path / ".benchmarks/Linux/0001.json", pytest_file(benchmark("t.py::b"), {"fullname": "t.py::c"}))
    write(tmp_path / ".benchmarks/Linux/0002.json", "")
    save(".benchmarks/Linux/0003.json", 0.1)
    errors = bench("ingest", ".benchmarks", expect=2).err
    assert "0001.json: benchmarks[1] ('t.py::c'): stats is missing" in errors
    assert "2 of 3 files" in errors
    assert [row["name"] for row in parsed("export")] == ["t.py::test_a"]


def test_one_pythons_runs_do_not_hide_anothers_in_the_same_folder(bench, parsed, save):
    for n in range(1, 9):
        facts = {"commit": f"{n}" * 40, "day": n}
        save(f".benchmarks/3.11/{n}.json", 0.1 if n < 5 else 0.2, **facts)
        save(f".benchmarks/3.12/{n}.json", 0.08, python="3.12.1", **facts)
    bench("ingest", ".benchmarks")
    assert "44444444..55555555 on cpu (Python 3.11.4)" in bench("shifts").out
    shifts = {h["setting"]: [point["shift"] for point in h["points"]] for h in parsed("history", "test_a")}
    assert shifts == {"Python 3.12.1": [None] * 8, "Python 3.11.4": [*[None] * 4, approx(-0.5), *[None] * 3]}
    assert "runs with Python 3.11.4 are left out" in bench("report", "--commit", "5555").out


def test_export_lists_every_result_whatever_its_parameters(bench, parsed, tmp_path):
    single = benchmark("t.py::b", 0.25, params=None, stats={"rounds": 1, "stddev": 0})
    bench(
        "ingest",
        write(tmp_path / "a.json", pytest_file(benchmark(HOSTILE, 0.5, params={"arg": "foo"}), single)),
    )
    rows = list(csv.DictReader(io.StringIO(bench("export").out)))
    assert {(row["name"], row["ops"]) for row in rows} == {(f"'{HOSTILE}", "2.0"), ("t.py::b", "4.0")}
    assert {row["name"]: row["details"].get("params") for row in parsed("export")} == {
        HOSTILE: {"arg": "foo"},
        "t.py::b": None,
    }
    assert parsed("history", "t.py::b")[0]["points"][0]["value"] == 4


def test_options_override_the_file(bench, parsed, save):
    options = {"commit": "c0ffee", "branch": "topic", "pr": 7, "testbed": "gpu", "project": "other"}
    bench("ingest", save("a", 0.1), *(f"--{name}={value}" for name, value in options.items()))
    assert options.items() <= parsed("export")[0].items()


@pytest.mark.parametrize("option", ["--commit=HEAD", "--base=main~1", "--base=origin/main"])
def test_a_name_that_only_git_can_resolve_is_never_stored_as_a_commit(bench, parsed, save, option):
    assert "this is no git repository" in bench("ingest", save("a", 0.1), option, expect=2).err
    assert parsed("export") == []


def test_a_pull_request_without_a_base_is_told_how_to_name_one(bench, parsed, save):
    bench("ingest", save("a", 0.1), save("b", 0.08, commit="b" * 40, day=2))
    head = save("c", 0.1, commit="c" * 40, day=3)
    bench("ingest", head, "--pr", 7)
    assert "--base" in parsed("report", "--pr", 7)["notes"][0]
    bench("ingest", head, "--pr", 7, "--base", "a" * 40)
    assert parsed("report", "--pr", 7)["rows"][0]["change"] == 0


def test_overrides_never_fold_a_history_into_one_commit_or_testbed(bench, parsed, tmp_path):
    path = write(tmp_path / "data.js", data_js(CPU=[entry(1, ("a", 1, "s"))], GPU=[entry(2, ("a", 1, "s"))]))
    assert "holds 2 commits" in bench("ingest", path, "--commit", "abcd", expect=2).err
    bench("ingest", path, "--testbed", "old")
    assert [row["testbed"] for row in parsed("export")] == ["old/CPU", "old/GPU"]


def test_git_tells_the_project_the_default_branch_and_the_merge_base(bench, parsed, save, git):
    fork = commit(git, "Fork point")
    tip = commit(git, "Speed up")
    git("switch", "--quiet", "--detach", fork)
    pushes = [commit(git, "First push"), commit(git, "Second push")]
    for at, (sha, time) in enumerate(zip([fork, tip, *pushes], [0.1, 0.08, 0.3, 0.1], strict=True)):
        bench("ingest", save("a.json", time, commit=sha, branch="(detached head)", day=at + 1))
    comparison = parsed("report", "--commit", "HEAD")
    assert (comparison["project"], comparison["base"]["commit"]) == ("acme/gadgets", fork)
    assert (comparison["head"]["message"], comparison["rows"][0]["change"]) == ("Second push", 0)
    assert [point["commit"] for point in parsed("history", "test_a")[0]["points"]] == [fork, tip]


def test_in_a_pull_requests_job_the_merge_commit_is_stored_as_its_head(bench, parsed, save, git, tmp_path, monkeypatch):
    fork = commit(git, "Fork point")
    base = commit(git, "Moved on")
    head = git("commit-tree", "-p", fork, "-m", "Head", "HEAD^{tree}")
    merge = git("commit-tree", "-p", base, "-p", head, "-m", "Merge", "HEAD^{tree}")
    bench("ingest", save("a.json", 0.1, commit=base, branch="trunk"))
    git("switch", "--quiet", "--detach", merge)
    pull = {"number": 7, "head": {"sha": head, "ref": "trunk", "repo": {"full_name": "someone/gadgets"}}}
    event = write(tmp_path / "event.json", {"pull_request": pull})
    job = {"EVENT_NAME": "pull_request", "EVENT_PATH": event, "REPOSITORY": "acme/gadgets", "SHA": merge}
    for name, value in job.items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    bench("ingest", save("b.json", 0.2, commit=merge, branch="(detached head)"))
    comparison = parsed("report", "--pr", 7)
    assert (comparison["base"]["commit"], comparison["head"]["commit"]) == (base, head)
    bench("ingest", save("c.json", 9.0, commit=fork, branch="trunk"))
    assert len(parsed("history", "test_a")[0]["points"]) == 1


def test_a_missing_baseline_is_said_and_is_no_pass(bench, save):
    bench("ingest", save("b", 0.1, commit="b" * 40, python="3.12.0", day=2), "--pr", 7, "--base", "a" * 40)
    assert "there is no baseline" in bench("report", "--pr", 7, expect=2).err
    bench("ingest", save("a", 0.1))
    printed = bench("report", "--pr", 7, expect=2).out
    assert "There is no baseline" in printed
    assert "Python 3.11.4 → 3.12.0" in printed


def test_report_prints_the_stored_comparison_of_the_latest_push(bench, parsed, tmp_path):
    new, old = (make_comparison(pr=7, time=f"2026-01-0{day}T00:00:00Z", notes=[str(day)]) for day in (2, 1))
    for each in (new, old):
        bench("ingest", write(tmp_path / "c.json", each.model_dump_json()))
    assert parsed("report", "--pr", 7) == json.loads(new.model_dump_json())
    bench("report", "--pr", 7, "--fail-on", "same", expect=1)
    assert "judged at 5%" in bench("report", "--pr", 7, "--threshold", "9%", expect=2).err
    assert "no run or comparison of pull request 8" in bench("report", "--pr", 8, expect=2).err
    bench("ingest", "c.json", "--testbed", "gpu")
    assert bench("report", "--pr", 7).out.count("1 benchmark:") == 2
    assert "--testbed" in bench("report", "--pr", 7, "--format", "json", expect=2).err


def test_a_lone_shard_is_refused(bench, tmp_path):
    shard = make_comparison(shard={"index": 1, "count": 2, "rows": 2})
    assert "bench merge" in bench("ingest", write(tmp_path / "s.json", shard.model_dump_json()), expect=2).err


def test_history_finds_a_name_by_a_part_or_says_why_not(bench, parsed, tmp_path):
    file = pytest_file(benchmark("t.py::test_sort[1]"), benchmark("t.py::test_sort[2]"), branch="topic")
    bench("ingest", write(tmp_path / "a.json", file))
    (found,) = parsed("history", "sort[2]")
    assert (found["name"], found["mainline"]) == ("t.py::test_sort[2]", False)
    assert "fits 2 benchmarks" in bench("history", "test_sort", expect=2).err
    assert "Did you mean 't.py::test_sort[1]'" in bench("history", "test_srot[1]", expect=2).err


@pytest.mark.parametrize("command", [("shifts",), ("history", HOSTILE)])
def test_names_stay_text_in_tables_and_markdown(bench, tmp_path, command):
    bench("ingest", stepped_history(tmp_path))
    table = bench(*command).out
    assert HOSTILE in table
    assert "-50.0%" in table
    html = cmarkgfm.github_flavored_markdown_to_html(bench(*command, "--format", "markdown").out)
    assert "<code>=t.py::a[x|`&lt;b&gt;[red]@team]" in html
    assert "-50.0%</td>" in html


def test_every_command_gives_the_same_through_a_server(bench, parsed, tmp_path, monkeypatch):
    asv = {"commit_hash": "ab12", "date": 1, "started_at": {"time_a": 1}}
    asv["results"] = {
        "time_a": {"params": [["False", "True"]], "result": [float("nan"), 9.6e-08], "stats": [None, None]}
    }
    files = stepped_history(tmp_path), write(tmp_path / "asv.json", asv)
    commands = [("report", "--commit", "0808"), ("history", HOSTILE), ("shifts",), ("export",)]
    bench("ingest", *files, "--project", "acme/widgets")
    local = [parsed(*command) for command in commands]
    with live_server(tmp_path) as server:
        monkeypatch.setenv("BENCH_TOKEN", server.token("acme/widgets"))
        bench("ingest", *files, "--project", "acme/widgets", "--server", server.url)
        assert [parsed(*command, "--server", server.url) for command in commands] == local
    report, _, (group,), export = local
    assert (report["method"], report["counts"]["slower"], report["counts"]["same"]) == ("history", 1, 1)
    assert (group["previous"]["commit"], group["run"]["commit"]) == ("07" * 20, "08" * 20)
    assert sorted(row["status"] for row in export if row["source"] == "asv") == ["measured", "skipped"]


def test_other_metrics_reach_shifts_history_report_and_export(bench, parsed, tmp_path):
    with closing(Database(str(tmp_path / "s.db"))) as database:
        metric_history.fill(SqlStore(database))
        assert find_shifts(SqlStore(database), PROJECT, Policy()) == []
    db, copy = ("--db", "s.db"), metric_history.COPY
    [group] = parsed("shifts", *db)
    assert [(s["metric"], s["change"]) for s in group["shifts"]] == [
        (metric_history.ODD, None),
        ("return", None),
        ("peak-memory", approx(-1 / 3)),
    ]
    assert "| 8.000 MB | 12.00 MB | up 50.0% | worse |" in bench("shifts", *db, "--format", "markdown").out.replace(
        "\\", ""
    )

    printed = bench("history", "copy", *db).out
    assert f"peak-memory of {copy}" in printed
    assert "No shift was found in first-call" in printed
    [own] = parsed("history", "copy", *db)
    assert [other["metric"] for other in own["metrics"]] == ["first-call", "peak-memory"]
    assert parsed("history", "copy", "--metric", "first-call", *db) == own["metrics"][:1]
    assert "It has 'first-call', 'peak-memory'" in bench("history", "copy", "--metric", "x", *db, expect=2).err

    row = parsed("report", "--pr", 3, "--fail-on", "peak-memory", *db, expect=1)["rows"][0]
    assert (row["verdict"], row["metrics"]["peak-memory"]["change"]) == ("same", -0.5)
    rows = list(csv.DictReader(io.StringIO(bench("export", *db).out)))
    assert (len(rows), rows[0]["first-call (s)"], rows[1]["first-call (s)"]) == (30, "0.49", "")
    assert parsed("export", *db)[0]["metrics"]["peak-memory"]["value"] == 8e6


def test_declared_numbers_are_judged_by_diff_and_added_to_a_run_that_is_ingested_again(bench, parsed, tmp_path):
    old, new = (write(tmp_path / f"{n}.json", pytest_file(benchmark(extra_info={"queries": n}))) for n in (0, 500))
    bench("ingest", new)
    write(
        tmp_path / "pyproject.toml",
        '[tool.bench.metrics]\nqueries = {unit = "queries", better = "lower", exact = true}',
    )
    assert parsed("diff", old, new, "--fail-on", "queries", expect=1)["rows"][0]["metrics"]["queries"]["head"] == 500
    assert "already stored" in bench("ingest", new).out
    assert [row["metrics"]["queries"]["value"] for row in parsed("export")] == [500]
