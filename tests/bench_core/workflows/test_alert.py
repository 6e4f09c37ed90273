"""`bench alert` on a real store, against the local API server."""

import math
from contextlib import closing
from datetime import timedelta

import pytest

from bench_cli.terminal import Terminal
from bench_core.edits import Accept, Delete, Edit
from bench_core.github.transport import Transport
from bench_core.project.context import Context
from bench_core.records import Environment, Hotspot, Ratio, Reading, Result, Side
from bench_core.store import record_key
from bench_core.workflows.alert import AlertRequest, alert
from bench_db import Database, SqlStore
from tests.bench_core.report.rendered import parse
from tests.cli import bench
from tests.github_server import APP_TOKEN, BOT, READ_ONLY_TOKEN, REPOSITORY, TOKEN, USER_TOKEN, github_server
from tests.stored import PROJECT, START, make_comparison, make_row, make_run, sha

A, B = "t.py::a", "t.py::b"
FAILS = None


class Branch:
    """A default branch whose pushes are paired, on a machine that changes speed with each."""

    def __init__(self, folder, github):
        folder.mkdir(exist_ok=True)
        self.folder, self.github, self.db = folder, github, str(folder / "store.db")
        self.store = SqlStore(Database(self.db))
        self.number, self.times = 0, {A: 1.0, B: 1.0}

    def push(self, changes=(), *, commits=1):
        before, self.times = self.times, self.times | dict(changes)
        previous, self.number = self.number, self.number + commits
        results, rows = [], []
        for name, time in self.times.items():
            if time is FAILS:
                results.append(Result(name=name, status="failed", note="KeyError: 'size'"))
                rows += [make_row(name, verdict="failed")] * (before.get(name) is not FAILS)
                continue
            log = before.get(name) and math.log(before[name] / time)
            ratio = None if log is None else Ratio(log=log, error=0.002 * bool(log), flagged=abs(log) > 0.05)
            results.append(Result(name=name, median=time * (1 + self.number % 3 / 4), ratios=[ratio]))
            if log and log < -0.05:
                spot = Hotspot(function="tidy", file="lib.py", line=4, base=0, head=time - before[name], lines=(5,))
                rows.append(make_row(name, math.expm1(log), "slower", hotspots=[spot]))
        run = make_run(self.number, results=results, paired=[sha(previous)])
        sides = {"base": Side(commit=sha(previous)), "head": Side(commit=sha(self.number))}
        self.store.add([run, *[make_comparison(rows=rows, **sides)] * bool(rows)])
        return run

    def edit(self, **fields):
        edit = Edit(project=PROJECT, time=START + timedelta(len(self.store.edits(PROJECT))), **fields)
        self.store.add([edit])
        return edit

    def alert(self, token=TOKEN):
        context = Context(self.folder, {**self.github.env(token), "GITHUB_SERVER_URL": self.github.origin})
        request = AlertRequest(None, None, "accept-slowdown", None, None, dry_run=False)
        return list(alert(context, Terminal(db=self.db), request))

    def states(self):
        """Of the issues, after an alert. A second one must find nothing to do."""
        self.alert()
        assert self.alert() == []
        return [issue["state"] for issue in self.github.issues]


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setattr(Transport, "back_off", lambda *_: None)
    with github_server() as server:
        yield server


@pytest.fixture
def new(tmp_path, github):
    """With no run yet."""
    with closing((branch := Branch(tmp_path, github)).store.database):
        yield branch


@pytest.fixture
def main(new):
    new.push()
    new.push()
    return new


def rows_of(issue):
    cells = [cell.text() for cell in parse(issue["body"]).all("td")]
    return [(cells[at], cells[at + 3], cells[at + 4]) for at in range(0, len(cells), 5)]


def test_an_issue_names_commit_rows_and_functions_and_follows_them_to_recovery(main, github):
    assert main.states() == []
    main.push({A: 2.0, B: 1.25})
    assert main.states() == ["open"]
    (issue,) = github.issues
    assert issue["title"] == f"2 benchmarks slower on cpu at {sha(3)[:8]}"
    assert rows_of(issue) == [(A, "-50.0%", "open"), (B, "-20.0%", "open")]
    page, root = parse(issue["body"]), f"{github.origin}/{REPOSITORY}"
    assert "tidy (lib.py:4)" in page.text() and "Commit 3" in page.text() and "in lock step" in page.text()
    assert {f"{root}/commit/{sha(3)}", f"{root}/blob/{sha(3)}/lib.py#L5"} <= {
        link.attributes["href"] for link in page.all("a")
    }

    main.push({A: 1.5, B: 1.0})
    assert main.states() == ["open"] and rows_of(issue) == [(A, "-50.0%", "open"), (B, "-20.0%", "recovered")]
    main.push({A: 1.02})
    assert main.states() == ["closed"] and "Nothing is left to do: recovered" in issue["body"]
    main.push({A: 2.0})
    assert main.states() == ["closed", "open"]


def test_acceptance_closes_it_and_undoing_that_reopens_it(main, github):
    main.push({A: 2.0})
    main.alert()
    accepted = main.edit(accept=Accept(commit=sha(3)), reason="Safer | @everyone")
    assert main.states() == ["closed"]
    assert rows_of(github.issues[0]) == [(A, "-50.0%", "accepted: Safer | @everyone")]
    assert "`@everyone`" in github.issues[0]["body"]
    main.edit(undo=accepted.key)
    assert main.states() == ["open"]


def test_what_a_person_did_to_an_issue_stands(main, github):
    main.push({A: 2.0})
    main.alert()
    github.issues[0]["state"] = "closed"
    main.push()
    assert main.states() == ["closed"]

    main.push({B: 2.0})
    main.alert()
    main.push({B: 1.0})
    main.alert()
    github.issues[1]["state"] = "open"
    main.push()
    assert main.states() == ["closed", "open"]


def test_a_failure_is_reported_once_with_its_error_and_followed_however_long_it_lasts(main, github):
    main.push({A: FAILS, "t.py::new": FAILS})
    assert main.states() == ["open"]
    assert github.issues[0]["title"].startswith("2 benchmarks failing")
    assert "KeyError: 'size'" in parse(github.issues[0]["body"]).text()
    del main.times[A]
    for changes in [{}, {A: FAILS}] + [{}] * 20:
        main.push(changes)
        if changes:
            main.alert()
    assert main.states() == ["open"]
    main.push({A: 1.0, "t.py::new": 1.0})
    assert main.states() == ["closed"]


def test_a_benchmark_that_is_removed_closes_its_issue_but_one_short_run_does_not(main, github):
    main.push({A: 2.0})
    main.alert()
    del main.times[A]
    main.push()
    assert main.states() == ["open"]
    main.push()
    main.push()
    assert main.states() == ["closed"] and "no longer run" in github.issues[0]["body"]


def test_muted_rows_speed_ups_old_slowdowns_and_mended_ones_raise_nothing(main):
    (main.folder / "pyproject.toml").write_text('[tool.bench]\nmute = ["b"]\n')
    main.push({A: 2.0})
    for changes in [{}] * 20 + [{B: 3.0}, {B: FAILS}, {A: 1.8}, {A: 4.0}, {A: 1.8}]:
        main.push(changes)
    assert main.states() == []


def test_a_label_accepts_what_its_pull_request_caused_also_in_the_store(main, github):
    main.push({A: 2.0, B: FAILS}, commits=2)
    github.merge_pull(7, sha(3), sha(4), labels=["Accept-Slowdown"])
    assert main.states() == ["open"]
    assert rows_of(github.issues[0])[0][2] == "accepted: Pull request 7 has the label accept-slowdown."
    (edit,) = main.store.edits(PROJECT)
    assert edit.accept == Accept(commit=sha(4), benchmarks=[A], testbed="cpu")

    main.push({A: 4.0})
    github.merge_pull(8, sha(5), labels=["accept-slowdown"])
    assert main.states() == ["open"]


def test_a_label_does_not_cover_another_pull_request_of_the_same_push(main, github):
    main.push({A: 2.0, B: 2.0}, commits=2)
    github.merge_pull(7, sha(3), labels=["accept-slowdown"])
    github.merge_pull(8, sha(4))
    main.store.add([make_comparison(pr=7, rows=[make_row(A, -0.5, "slower"), make_row(B)])])
    assert main.states() == ["open"]
    assert [(name, now[:8]) for name, _, now in rows_of(github.issues[0])] == [(B, "open"), (A, "accepted")]


def test_a_pull_requests_comparison_raises_nothing_and_lends_no_functions(main, github):
    spot = Hotspot(function="planted", base=0, head=1)
    run = main.push({A: 2.0})
    rows = [make_row(name, -0.9, "slower", hotspots=[spot]) for name in (A, B)]
    main.store.add([make_comparison(pr=9, rows=rows, base=Side(commit=sha(2)), head=Side(commit=run.commit))])
    assert main.states() == ["open"]
    assert len(rows_of(github.issues[0])) == 1 and "planted" not in github.issues[0]["body"]


def test_a_drift_keeps_its_one_issue_while_it_grows(main, github):
    for step in range(1, 10):
        main.push({A: 1.015**step})
        main.alert()
    assert main.states() == ["open"]
    assert rows_of(github.issues[0]) == [(A, "-12.5% (drift)", "open")]


def test_a_step_on_a_drifts_way_gets_an_issue_of_its_own(main, github):
    for step in range(1, 11):
        main.push({A: 1.015**step, B: 2.0 if step >= 7 else 1.0})
        main.alert()
    assert main.states() == ["open", "open"]
    assert [rows_of(issue) for issue in github.issues] == [[(A, "-13.8% (drift)", "open")], [(B, "-50.0%", "open")]]
    assert "drifting slower" in github.issues[0]["title"]


def test_an_accepted_drift_that_goes_on_is_reported_again(main, github):
    for step in range(1, 17):
        main.push({A: 1.015**step})
        main.alert()
        if step == 8:
            main.edit(accept=Accept(commit=sha(main.number)), reason="Safer")
            assert main.states() == ["closed"]
    assert main.states().count("open") == 1


def test_undoing_an_accepted_slowdown_does_not_close_the_issue_of_another(main, github):
    main.push({A: 1.3})
    main.push({A: 2.6})
    main.edit(accept=Accept(commit=sha(4)), reason="Safer")
    assert main.states() == ["open"]
    main.push({A: 1.3})
    assert main.states() == ["open"]


def test_an_old_failure_keeps_its_issue_when_its_first_run_is_deleted(main, github):
    first = main.push({A: FAILS})
    main.alert()
    for _ in range(22):
        main.push()
    main.edit(delete=Delete(kind="run", key=record_key(first)))
    assert main.states() == ["open"] and github.issues[0]["title"].endswith(sha(4)[:8])
    main.push({A: 1.0})
    assert main.states() == ["closed"] and "recovered" in github.issues[0]["body"]


@pytest.mark.parametrize(("earlier", "broken", "starts"), [(0, [A], [3]), (3, [A, B], [5, 3])])
def test_an_old_failure_is_followed_to_an_earlier_run_that_is_filled_in(main, github, earlier, broken, starts):
    main.push(dict.fromkeys(broken, FAILS), commits=3)
    main.alert()
    for _ in range(22):
        main.push()
    results = [Result(name=A, status="failed"), Result(name=B, median=1.0)]
    late = make_run(40).time
    main.store.add([make_run(number, results=results, time=late) for number in range(earlier, 5)])
    assert main.states() == ["open"] * len(starts)
    assert [issue["title"][-8:] for issue in github.issues] == [sha(start)[:8] for start in starts]


def test_a_failure_keeps_its_issue_when_it_turns_out_older_than_the_history(new, github):
    good = new.push()
    new.push({A: FAILS})
    new.alert()
    new.push()
    new.store.add([make_run(0, results=[Result(name=A, status="failed")])])
    new.edit(delete=Delete(kind="run", key=record_key(good)))
    assert new.states() == ["open"] and github.issues[0]["title"].endswith(sha(0)[:8])


def test_a_failure_that_moves_into_another_issues_commit_leaves_one_issue_with_both(main, github):
    first = main.push({A: FAILS})
    main.push({B: FAILS})
    assert main.states() == ["open", "open"]
    main.edit(delete=Delete(kind="run", key=record_key(first)))
    assert main.states() == ["open", "closed"] and github.issues[1]["body"].startswith("Duplicate of")
    assert github.issues[0]["title"].startswith("2 benchmarks failing")


@pytest.mark.parametrize(
    ("history", "advice"),
    [
        ("store", "--reason WHY` where the store is"),
        ("archive", "--reason WHY` and `bench archive push --only-edits`"),
        ("none", "close this issue by hand"),
    ],
)
def test_the_advice_goes_by_where_the_history_is_kept(main, history, advice):
    main.push({A: 2.0})
    text = bench("alert", "--dry-run", "--history", history, "--db", main.db, cwd=main.folder).stdout
    assert advice in text and ("bench accept" in text) == ("closes itself" in text) == (history != "none")


def test_with_a_server_the_advice_names_it(main):
    main.push({A: 2.0})
    request = AlertRequest(None, None, "", "https://bench.example/", None, dry_run=True)
    (text,) = alert(Context(main.folder, {}), Terminal(db=main.db), request)
    assert "--reason WHY --server https://bench.example` with a token" in text


def test_a_run_that_arrives_late_moves_the_issue_to_its_commit(main, github):
    main.push({A: 2.0}, commits=2)
    main.alert()
    main.number, main.times = 2, {A: 1.0, B: 1.0}
    main.push({A: 2.0})
    assert main.states() == ["open"] and github.issues[0]["title"].endswith(sha(3)[:8])


def test_deleting_the_bad_run_closes_its_issue(main, github):
    bad = main.push({A: FAILS})
    main.alert()
    main.edit(delete=Delete(kind="run", key=record_key(bad)))
    main.number, main.times = 2, {A: 1.0, B: 1.0}
    main.push(commits=2)
    assert main.states() == ["closed"] and "no longer shows" in github.issues[0]["body"]


@pytest.mark.parametrize(("cpu", "states"), [("Old", ["open"]), ("New", [])])
def test_recorded_times_raise_an_alert_after_three_runs_unless_the_machine_was_replaced(new, github, cpu, states):
    for number in range(11):
        assert github.issues == []
        slow = number >= 8
        new.store.add([make_run(number, {A: 1.0 + slow}, environment=Environment(cpu=cpu if slow else "Old"))])
        new.alert()
    assert new.states() == states
    assert all(f"bench bisect {sha(7)[:8]} {sha(8)[:8]}" in issue["body"] for issue in github.issues)


@pytest.mark.parametrize(("gate", "states"), [("[]", []), ('["peak-memory"]', ["open"])])
def test_another_metric_raises_an_alert_if_the_gate_names_it(new, gate, states):
    (new.folder / "pyproject.toml").write_text(f"[tool.bench]\nfail-on = {gate}\n")
    for number in range(12):
        memory = {"peak-memory": Reading(unit="B", value=8e6 if number >= 8 else 4e6)}
        new.store.add([make_run(number, results=[Result(name=A, median=1.0, metrics=memory)])])
    assert new.states() == states


def test_with_no_history_a_push_still_raises_its_alert_and_leaves_the_others_alone(new, github, tmp_path):
    new.push({A: 2.0, B: FAILS})
    assert new.states() == ["open"] and github.issues[0]["title"].startswith("2 benchmarks failing or slower")
    later = Branch(tmp_path / "later", github)
    later.number, later.times = new.number, new.times
    with closing(later.store.database):
        later.push()
        assert later.alert() == []


def test_a_job_that_read_the_history_too_early_undoes_nothing(main, github, tmp_path):
    early = Branch(tmp_path / "early", github)
    with closing(early.store.database):
        for changes in ({}, {}, {A: 2.0}):
            early.push(changes)
        early.alert()
        main.push({A: 2.0})
        main.push({A: 1.0})
        main.alert()
        assert early.states() == ["closed"]


def test_two_jobs_that_open_the_issue_at_once_leave_one(main, github):
    def overtaken(request):
        main.alert()
        return github.serve(request)

    main.push({A: 2.0})
    github.fault("POST", "/issues", overtaken)
    assert main.states() == ["open", "closed"]
    assert github.issues[1]["body"] == f"Duplicate of #{github.issues[0]['number']}"


@pytest.mark.parametrize("arrives", [True, False])
def test_a_write_that_gets_no_answer_opens_one_issue(main, github, arrives):
    main.push({A: 2.0})
    github.fault("POST", "/issues", lambda request: (arrives and github.serve(request) and None) or None)
    assert main.states() == ["open"]


@pytest.mark.parametrize(("token", "graphql"), [(TOKEN, True), (USER_TOKEN, True), (APP_TOKEN, False)])
def test_its_issue_is_found_among_many_and_a_strangers_copy_is_not(main, github, token, graphql):
    github.graphql = graphql
    main.push({A: 2.0})
    main.alert()
    own = github.issues.pop()
    copy = github.add_issue("stranger", own["title"], own["body"])
    main.alert(token)
    for _ in range(120):
        github.add_issue(BOT, "Other work", None)
    main.push({A: 1.0})
    main.alert(token)
    assert [issue["state"] for issue in github.issues if issue["body"]] == ["open", "closed"]
    assert copy["body"] == own["body"]


def test_thousands_of_hostile_names_fit_and_stay_text(new, github):
    names = [f"t.py::f[{number} | `@team` <b>--></b> #1 {'é|' * 300}]" for number in range(1200)]
    new.times = dict.fromkeys(names, 1.0)
    new.push()
    new.push({name: 2.0 if number % 2 else FAILS for number, name in enumerate(names)})
    new.alert()
    page = parse(github.issues[0]["body"])
    assert "left out to fit" in page.text() and not page.all("b") and "rlcore-bench" not in page.text()


def test_the_command_previews_without_a_token_and_explains_refusals(main, github):
    def command(*args, **options):
        return bench("alert", "--db", main.db, *args, cwd=main.folder, **options)

    assert command("--dry-run").stdout == "There is nothing new to report.\n"
    main.push({A: 2.0})
    assert "### 1 benchmark slower on cpu" in command("--dry-run").stdout and github.requests == []
    assert "GITHUB_TOKEN is not set" in command(expect=2).stderr
    assert "no testbed 'gpu'" in command("--testbed", "gpu", expect=2).stderr
    assert "`issues: write`" in command(env=github.env(READ_ONLY_TOKEN), expect=2).stderr
    github.fault("POST", "/issues", (410, {"message": "Issues are disabled for this repo"}, {}))
    assert "issues turned off" in command(env=github.env(), expect=2).stderr
    assert "Opened issue" in command("--site", "https://acme.example/widgets/", env=github.env()).stdout
    assert "(https://acme.example/widgets/shifts/)" in github.issues[0]["body"]
