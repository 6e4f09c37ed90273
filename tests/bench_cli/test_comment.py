"""`bench comment` and `bench gate`, called in this process. The workflow tests run them as programs."""

import json
import signal

import pytest

from bench_cli.main import main
from bench_core.records import Shard, Side
from tests.actions.origin import Origin, Trigger, finished
from tests.bench_core.report.rendered import BASE, HEAD, comparison, parse, row
from tests.explained import explained, memory
from tests.github_server import READ_ONLY_TOKEN, REPOSITORY, TOKEN, github_server

FORK = "guest/widgets"
SLOW = comparison(row("a", "slower", -0.5), project=REPOSITORY)
QUEUE = f"refs/heads/gh-readonly-queue/main/pr-7-{BASE}"
MERGE_GROUP = Trigger("merge_group", QUEUE, HEAD, {"merge_group": {"head_ref": QUEUE}})


@pytest.fixture
def github():
    with github_server() as server:
        server.open_pull(7, HEAD, repository=FORK, branch="main")
        yield server


@pytest.fixture
def call(github, tmp_path, monkeypatch, capsys):
    """Run a command on a comparison, or on a file's text. Gives the exit status and what was said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(command, content, *args, trigger=None, **env):
        file = tmp_path / "comparison.json"
        file.write_text(content if isinstance(content, str) else content.model_dump_json())
        for name, value in {**github.env(), **(trigger.env(tmp_path) if trigger else {}), **env}.items():
            monkeypatch.setenv(name, str(value))
        with pytest.raises(SystemExit) as ended:
            main([command, str(file), *args])
        said = "".join(capsys.readouterr())
        assert TOKEN not in said
        return ended.value.code, said

    return run


def test_three_variables_and_a_number_are_enough(call, github):
    github.graphql = False
    assert call("comment", SLOW, "--pr", "7") == (0, "Commented on pull request 7.\n")
    assert call("comment", comparison(row("a"), pr=7)) == (0, "Updated the comment on pull request 7.\n")
    assert [parse(body).all("h3")[0].text() for body in github.bodies(7)] == ["CPU benchmarks: no change"]


def test_a_metric_that_moved_is_a_change_worth_a_comment(call, github):
    for metric, comments in ((memory(), 0), (memory(8e6, 12e6, "worse"), 1)):
        call("comment", comparison(row("a", metrics={"peak-memory": metric}), pr=7), "--only-changes")
        assert len(github.bodies(7)) == comments


def test_the_comment_and_the_summary_link_to_the_lines_that_were_measured(call, github, tmp_path):
    merged = explained(head=Side(commit=HEAD, measured="3e" * 20))
    call("comment", merged, GITHUB_SERVER_URL="https://forge.example", GITHUB_STEP_SUMMARY=tmp_path / "summary")
    for report in (github.bodies(7)[0], (tmp_path / "summary").read_text()):
        links = {link.text(): link.attributes["href"] for link in parse(report).all("a")}
        assert links["lines 14–16"] == f"https://forge.example/{REPOSITORY}/blob/{'3e' * 20}/widgets/sort.py#L14-L16"


def test_a_partial_result_gives_way_to_a_whole_one_of_the_same_commit(call, github):
    partial = comparison(row("a"), partial=True)
    titles = []
    for each in (partial, SLOW, partial):
        assert call("comment", each, "--pr", "7")[0] == 0
        titles += [parse(body).all("h3")[0].text().partition(": ")[2] for body in github.bodies(7)]
    assert titles == ["cut short, with no clear change so far", "1 slower", "1 slower"]


def test_the_link_keeps_a_sub_path_and_drops_a_password(call, github):
    call("comment", SLOW, "--pr", "7", "--testbed", "a&b (1)", BENCH_SERVER="http://me:secret@127.0.0.1/perf/")
    (anchor,) = parse(github.bodies(7)[0]).all("a")
    assert anchor.attributes["href"] == "http://127.0.0.1/perf/pulls/7?project=acme%2Fwidgets&testbed=a%26b+%281%29"


def test_without_a_server_the_link_leads_to_the_site(call, github):
    call("comment", explained(), "--pr", "7", "--site", "https://acme.example/widgets/")
    links = [anchor.attributes["href"] for anchor in parse(github.bodies(7)[0]).all("a")]
    assert [link for link in links if "acme.example" in link] == ["https://acme.example/widgets/pulls/7/?testbed=cpu"]


def test_a_first_comment_about_another_commit_says_so(call, github):
    call("comment", SLOW.replace(head=Side(commit="0" * 40)), "--pr", "7")
    assert "head is 4ead4ead, which this comparison did not measure" in parse(github.bodies(7)[0]).text()


@pytest.mark.parametrize("commit", ["5" * 40, None], ids=["merge commit", "no commit"])
@pytest.mark.parametrize(
    ("measured", "answer"), [(HEAD, "1 slower"), ("0" * 40, "no change")], ids=["present", "outdated"]
)
def test_in_a_job_the_event_says_which_head_a_result_file_is_about(call, github, commit, measured, answer):
    call("comment", comparison(row("a"), pr=7))
    trigger = Trigger(
        "pull_request",
        "refs/pull/7/merge",
        "5" * 40,
        {"pull_request": {"number": 7, "head": {"sha": measured}}},
    )
    assert call("comment", SLOW.replace(head=Side(commit=commit)), trigger=trigger)[0] == 0
    assert [parse(body).all("h3")[0].text() for body in github.bodies(7)] == [f"CPU benchmarks: {answer}"]


def test_only_changes_keeps_quiet(call, github):
    assert call("comment", comparison(row("a"), pr=7), "--only-changes")[0] == 0
    assert github.comments == []


@pytest.mark.parametrize(
    ("args", "env", "message"),
    [
        ([], {}, "Give its number with --pr"),
        (["--pr", "9"], {}, "pull request 9 of acme/widgets was not found"),
        (["--pr", "7"], {"GITHUB_TOKEN": READ_ONLY_TOKEN}, "pull-requests: write"),
        (["--pr", "7", "--server", "javascript:x"], {}, "must begin with http"),
        (["--pr", "7", "--testbed", "x" * 300], {}, "at most 255"),
    ],
)
def test_a_report_that_reaches_nobody_is_an_error(call, github, args, env, message):
    status, said = call("comment", SLOW, *args, **env)
    assert (status, github.comments) == (2, [])
    assert message in said


def test_a_read_only_token_still_gives_the_summary_and_fails_nothing(call, github, tmp_path):
    summary = tmp_path / "summary.md"
    summary.write_text("Earlier text")
    status, said = call("comment", SLOW, "--pr", "7", GITHUB_TOKEN=READ_ONLY_TOKEN, GITHUB_STEP_SUMMARY=summary)
    assert (status, len(github.sent("POST"))) == (0, 1)
    assert "pull-requests: write" in said and "forks" in said
    assert parse(summary.read_text()).text().startswith("Earlier text\nCPU benchmarks: 1 slower")


@pytest.mark.parametrize(
    ("source", "actor", "warns"),
    [(REPOSITORY, "maintainer", True), (REPOSITORY, "dependabot[bot]", False), (FORK, "guest", False)],
)
def test_a_read_only_token_is_a_warning_unless_the_trusted_job_follows(call, tmp_path, source, actor, warns):
    pull = {"number": 7, "head": {"sha": HEAD, "repo": {"full_name": source}}}
    trigger = Trigger("pull_request", "refs/pull/7/merge", "5" * 40, {"pull_request": pull})
    env = {
        "GITHUB_TOKEN": READ_ONLY_TOKEN,
        "GITHUB_ACTOR": actor,
        "GITHUB_STEP_SUMMARY": tmp_path / "summary",
    }
    status, said = call("comment", SLOW, trigger=trigger, **env)
    assert (status, said.startswith("::warning::")) == (0, warns)


def test_a_locked_pull_request_is_not_blamed_on_permissions(call, github):
    github.fault("POST", "comments", (403, {"message": "Unable to create comment because issue is locked."}, {}))
    status, said = call("comment", SLOW, "--pr", "7")
    assert status == 2
    assert "takes no comments" in said and "pull-requests: write" not in said


@pytest.mark.parametrize("trigger", [None, finished(HEAD, repository=FORK, branch="main")], ids=["own", "fork"])
def test_one_shard_is_not_passed_off_as_the_whole_comparison(call, github, trigger):
    status, said = call("comment", SLOW.replace(pr=7, shard=Shard(index=1, count=4, rows=40)), trigger=trigger)
    assert (status, github.comments) == (2, [])
    assert "only shard 1 of 4" in said


def test_the_summary_holds_the_rows_that_the_comment_leaves_out(call, github, tmp_path):
    big = comparison(*(row(f"test_速度[{n}]") for n in range(3000)), pr=7)
    call("comment", big, GITHUB_STEP_SUMMARY=tmp_path / "summary.md")
    assert "left out" in github.bodies(7)[0]
    assert (tmp_path / "summary.md").read_text(encoding="utf-8").count("test_速度") == 3000


def test_the_summary_stays_within_a_mebibyte(call, tmp_path):
    summary = tmp_path / "summary.md"
    summary.write_text("x" * (2**20 - 5000))
    call("comment", comparison(*(row(f"test[{n}]") for n in range(200)), pr=7), GITHUB_STEP_SUMMARY=summary)
    assert 2**20 - 500 < summary.stat().st_size <= 2**20


def test_a_merge_group_gets_a_summary_and_no_comment(call, github, tmp_path):
    assert call("comment", SLOW, trigger=MERGE_GROUP, GITHUB_STEP_SUMMARY=tmp_path / "summary.md")[0] == 0
    assert github.requests == []
    assert "1 slower" in (tmp_path / "summary.md").read_text()


def test_the_trusted_job_takes_no_labels_from_the_artifact(call, tmp_path):
    sides = {"head": Side(commit=HEAD, branch="main", file="x"), "base": Side(commit=BASE, branch="v9")}
    claimed = SLOW.replace(pr=7, project="other", time="2999-01-01T00:00:00Z", **sides)
    trigger = finished(HEAD, repository=FORK, branch="main")
    assert call("comment", claimed, "--output", "checked.json", trigger=trigger)[0] == 0
    checked = json.loads((tmp_path / "checked.json").read_text())
    assert (checked["project"], checked["time"], checked["head"]["file"]) == (REPOSITORY, None, None)
    assert (checked["head"]["branch"], checked["base"]["branch"]) == ("guest:main", "main")


@pytest.mark.parametrize(
    ("artifact", "run", "message"),
    [
        pytest.param(SLOW.replace(pr=8), {}, "not where the run came from", id="another's pull request"),
        pytest.param(SLOW.replace(pr=7), {"branch": "other"}, "not where the run came from", id="another branch"),
        pytest.param(SLOW.replace(pr=7), {"repository": "guest/other"}, "not where", id="another fork"),
        pytest.param(SLOW.replace(pr=7), {"event": "push"}, "not on a pull request", id="a push"),
        pytest.param(SLOW.replace(pr=7, head=Side(commit=BASE)), {}, "is not about", id="another commit"),
        pytest.param(SLOW.replace(pr=7, base=Side(commit="main")), {}, "not a commit id", id="a named base"),
        pytest.param(SLOW, {}, "names no pull request", id="no number"),
        pytest.param('{"schema": 2}', {}, "not a comparison: literal_error at schema", id="another schema"),
        pytest.param("### Markdown", {}, "not a comparison", id="not JSON"),
        pytest.param("[" * 100_000, {}, "not a comparison", id="deep"),
        pytest.param(" " * (16 * 2**20 + 1), {}, "the limit is", id="too large"),
    ],
)
def test_the_trusted_job_refuses_an_artifact_that_does_not_fit_the_event(
    call, github, tmp_path, artifact, run, message
):
    github.open_pull(8, HEAD, repository="other/widgets", branch="main")
    trigger = finished(HEAD, **{"repository": FORK, "branch": "main", **run})
    status, said = call("comment", artifact, "--output", "checked.json", trigger=trigger)
    assert (status, github.comments, (tmp_path / "checked.json").exists()) == (2, [], False)
    assert message in said


def test_the_trusted_job_does_not_comment_on_an_outdated_run(call, github, tmp_path):
    github.open_pull(7, "9" * 40, repository=FORK, branch="main")
    trigger = finished(HEAD, repository=FORK, branch="main")
    assert call("comment", SLOW.replace(pr=7), "--output", "checked.json", trigger=trigger)[0] == 0
    assert (github.comments, (tmp_path / "checked.json").exists()) == ([], True)


@pytest.mark.parametrize(
    ("fail_on", "verdicts", "labels", "trigger", "status"),
    [
        ("", ["slower", "failed"], [], None, 0),
        ("slower", ["slower"], ["bug"], None, 1),
        ("slower", ["slower", "failed"], ["Accept-Slowdown"], None, 0),
        ("slower,failed", ["slower", "failed"], ["accept-slowdown"], None, 1),
        ("slower", ["slower"], [], MERGE_GROUP, 1),
        ("slower", ["slower"], ["accept-slowdown"], MERGE_GROUP, 0),
    ],
)
def test_the_gate_is_the_bases_and_the_label_accepts_only_slowdowns(
    call, github, tmp_path, monkeypatch, fail_on, verdicts, labels, trigger, status
):
    origin = Origin(tmp_path / "origin", {"pyproject.toml": f'[tool.bench]\nfail-on = "{fail_on}"\n'})
    origin.commit("feature", {"pyproject.toml": "[tool.bench]\nfail-on = []\n"})
    monkeypatch.chdir(origin.folder)
    github.open_pull(7, HEAD, labels=labels)
    rows = [row(verdict, verdict) for verdict in verdicts]
    report = comparison(*rows, base=Side(commit=origin.root), pr=None if trigger else 7)
    assert call("gate", report, "--accept-label", "accept-slowdown", trigger=trigger)[0] == status
