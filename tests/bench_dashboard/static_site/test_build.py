"""`bench site`: what it writes, and what it leaves alone."""

import json
import os
import re
from contextlib import closing
from datetime import UTC, datetime

import pytest

from bench_core.edits import Delete, Edit, Rename
from bench_core.errors import BenchError
from bench_core.store import record_key
from bench_dashboard import Options
from bench_dashboard.static_site import build, plan, write_site
from bench_db import Database, SqlStore
from tests import metric_history
from tests.bench_dashboard.odd_stores import odd_records
from tests.cli import bench
from tests.explained import explained
from tests.pages import HOSTILE, STEADY, STEPPED, fill, times
from tests.static_site import elements, follow_every_link, unpacked
from tests.stored import PROJECT, START, make_comparison, make_run


def stored(folder, *records, fill=lambda store: None):
    with closing(Database(str(folder / "store.db"))) as database:
        fill(SqlStore(database))
        SqlStore(database).add(records)
    return str(folder / "store.db")


def written(folder, *records, project=PROJECT, **options):
    write_site(stored(folder, *records, **options), project, folder / "site", Options())
    return folder / "site"


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def history(site, title, **attributes):
    """The packed table of the page that the list of benchmarks links to."""
    own = (each for _, each in elements(site / "benchmarks" / "index.html") if each.get("title") == title)
    return unpacked(site / "benchmarks" / next(own)["href"])["tables"]["points"]["items"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    others = [metric_history.measured(number, testbed="memory") for number in range(14)]
    secret = make_run(project="other", message="A secret")
    return written(tmp_path_factory.mktemp("site"), explained(pr=9), secret, *others, fill=fill)


def test_every_link_leads_to_a_file_and_every_page_has_a_link(site):
    reached = follow_every_link(site)
    assert {file for file in contents(site) if file not in reached} == {"404.html", ".nojekyll", "bench-site.json"}
    assert {f"pulls/{number}/index.html" for number in (7, 8, 9)} <= reached
    assert {file.partition("/")[0] for file in reached} >= {"benchmarks", "shifts", "shift", "runs", "comparisons"}
    assert any(file.endswith(".speedscope.json") for file in reached)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ODD_STORES", "6"))))
def test_odd_stores_have_no_dead_link_and_no_two_pages_in_one_file(tmp_path, seed):
    done = write_site(stored(tmp_path, *odd_records(seed)), PROJECT, tmp_path / "site", Options())
    assert done.pages == sum(not file.startswith("static/") for file in follow_every_link(tmp_path / "site"))


def test_names_stay_text_and_other_projects_stay_out(site):
    for file in site.rglob("*.html"):
        assert not any("onerror" in attributes for _, attributes in elements(file)), file
        assert "A secret" not in file.read_text("utf-8") + str(unpacked(file))
    assert len(history(site, HOSTILE)) == 28


def test_any_name_makes_a_safe_file_of_its_own(tmp_path):
    names = ["a", "A", "../../up", "/etc/x", "index", "CON", "a b", "a%20b", ".", "..", "é", "😀", "x" * 4000, "a\nb"]
    project = '../"odd"/<project>'
    site = written(tmp_path, make_run(0, dict.fromkeys(names, 1.0), project=project), project=project)
    files = follow_every_link(site)
    assert len({file.lower() for file in files if file.startswith("benchmarks/")}) >= len(names) + 1
    assert all(re.fullmatch(r"([a-z0-9_-]{1,80}/)*[a-z0-9_-]{1,80}(\.[a-z]+)+", file) for file in files)
    assert all(len(history(site, name)) == 1 for name in names)
    assert {path.name for path in tmp_path.iterdir()} == {"site", "store.db"}


def test_no_time_is_given_from_now(tmp_path):
    now = datetime.now(UTC)
    site = written(tmp_path, make_run(time=now, commit_time=now), make_comparison(pr=1, time=now))
    assert not [file for file in site.rglob("*.html") if re.search("(just now| ago)<", file.read_text("utf-8"))]


def test_deletions_and_renames_hold(tmp_path):
    runs = [make_run(n, {"old" if n < 3 else "new": 1.0}, message="Bad" if n == 4 else "Good") for n in range(6)]
    edits = [
        Edit(project=PROJECT, time=START, rename=Rename(names={"old": "new"})),
        Edit(project=PROJECT, time=START, delete=Delete(kind="run", key=record_key(runs[4]))),
    ]
    site = written(tmp_path, *runs, *edits)
    follow_every_link(site)
    assert ["Good" in item["line"] for item in history(site, "new")] == [True] * 5
    assert not list(site.glob("benchmarks/old*")) and not (site / "runs" / "5").exists()


def test_past_its_limits_old_pages_are_left_out_and_no_link_is_dead(tmp_path, monkeypatch):
    for name in ("_PULL_ROWS", "_RECENT_ROWS", "_FEWEST_RECENT"):
        monkeypatch.setattr(plan, name, 1)
    monkeypatch.setattr(plan, "_FEWEST_PULLS", 2)
    db = stored(tmp_path, explained(pr=9, time=START), fill=fill)
    write_site(db, PROJECT, tmp_path / "site", Options(), last=10)
    reached = follow_every_link(tmp_path / "site")
    assert {file.split("/")[1] for file in reached if re.match("pulls/[0-9]+/", file)} == {"7", "8"}
    assert "runs/20/index.html" in reached and "runs/19/index.html" not in reached
    assert len(history(tmp_path / "site", STEADY)) == 10 + 8


def test_a_short_history_still_reaches_back_to_its_shift(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_HISTORY_POINTS", 1)
    monkeypatch.setattr(plan, "_FEWEST_RUNS", 5)
    db = stored(tmp_path, *(make_run(number, times(number)) for number in range(8, 22)))
    assert write_site(db, PROJECT, tmp_path / "site", Options()).last == 5
    assert (len(history(tmp_path / "site", STEADY)), len(history(tmp_path / "site", STEPPED))) == (5, 14)


@pytest.mark.slow
def test_several_processes_write_the_same_files_as_one(tmp_path, monkeypatch):
    db = stored(tmp_path, *(make_run(number, times(number)) for number in range(11, 18)))
    write_site(db, PROJECT, tmp_path / "one", Options())
    monkeypatch.setattr(build, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(build, "_MAX_PROCESSES", 2)
    write_site(db, PROJECT, tmp_path / "several", Options())
    assert contents(tmp_path / "one") == contents(tmp_path / "several")


def test_the_command_replaces_its_own_site(tmp_path):
    db = stored(tmp_path, make_run(0, {STEPPED: 1.0}), make_comparison(pr=3))
    assert bench("site", "docs/site", "--db", db, cwd=tmp_path).stdout == "docs/site/index.html\n"
    site = tmp_path / "docs" / "site"
    marker = json.loads((site / "bench-site.json").read_text())
    assert (marker["generator"], marker["project"]) == ("rlcore-bench", PROJECT)
    assert (site / "pulls" / "3" / "index.html").exists()

    bench("site", site, "--db", tmp_path / "empty.db", cwd=tmp_path)
    assert "Nothing is stored yet" in (site / "index.html").read_text() and not (site / "pulls").exists()
    follow_every_link(site)
    assert [path.name for path in site.parent.iterdir()] == ["site"]


@pytest.mark.parametrize("name", ["index.html", "bench-site.json", "pulls/notes.txt", ".git/HEAD"])
@pytest.mark.parametrize("earlier", [False, True])
def test_a_folder_that_holds_anything_else_is_left_alone(tmp_path, name, earlier):
    site = written(tmp_path) if earlier else tmp_path / "site"
    name = "CNAME" if earlier and name == "index.html" else name
    (site / name).parent.mkdir(parents=True, exist_ok=True)
    (site / name).write_text('["mine"]')
    before = contents(site)
    with pytest.raises(BenchError, match="which `bench site` did not write"):
        written(tmp_path, make_run())
    assert contents(site) == before


def test_a_file_and_the_current_folder_are_refused(tmp_path):
    db = stored(tmp_path, make_run())
    (tmp_path / "empty").mkdir()
    assert "is a file" in bench("site", db, "--db", db, cwd=tmp_path, expect=2).stderr
    assert "cannot be written" in bench("site", f"{db}/site", "--db", db, cwd=tmp_path, expect=2).stderr
    assert "the current folder" in bench("site", ".", "--db", db, cwd=tmp_path / "empty", expect=2).stderr


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_build_that_stops_leaves_the_earlier_site(tmp_path, monkeypatch, fault):
    before, write = contents(written(tmp_path, make_run())), build._write

    def stop_at_the_runs(path, content):
        if "runs" in path.parts:
            raise fault
        write(path, content)

    monkeypatch.setattr(build, "_write", stop_at_the_runs)
    with pytest.raises((BenchError, KeyboardInterrupt)):
        written(tmp_path, make_run(1))
    assert contents(tmp_path / "site") == before
    assert {path.name for path in tmp_path.iterdir()} == {"site", "store.db"}
