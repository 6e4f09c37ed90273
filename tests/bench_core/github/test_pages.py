import pytest

from bench_core.errors import BenchError
from bench_core.github import pages
from bench_core.github.client import connect
from bench_core.github.transport import Transport
from tests.github_server import SITE_PATH, github_server

OURS = {"index.html": b"", "bench-site.json": b'{"generator": "rlcore-bench"}'}
WORKFLOW = {"build_type": "workflow"}


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setattr(Transport, "back_off", lambda *_: None)
    with github_server(pages=WORKFLOW) as server:
        yield server


def check(github, **options):
    with connect(github.env()) as client:
        pages.require_ours(client, **options)


@pytest.mark.parametrize("site", [{}, OURS])
def test_an_empty_site_or_our_own_may_be_replaced_and_is_visited_without_the_token(github, site):
    github.site = site
    check(github)
    assert {request.token for request in github.sent("GET", SITE_PATH)} == {""}


@pytest.mark.parametrize(
    ("settings", "site", "problem"),
    [
        (None, {}, "Pages is off"),
        ({"build_type": "legacy"}, {"dev/bench/index.html": b""}, "published from a branch"),
        (WORKFLOW, {"index.html": b""}, "holds another site"),
        (WORKFLOW, {"index.html": b"", "bench-site.json": b"<html>"}, "holds another site"),
    ],
)
def test_any_other_site_is_left_alone(github, settings, site, problem):
    github.pages, github.site = settings, site
    with pytest.raises(BenchError, match=problem):
        check(github, private=True)


@pytest.mark.parametrize("reply", [(503, {}, {}), None])
def test_a_site_that_does_not_answer_is_not_taken_for_empty(github, reply):
    github.fault("GET", SITE_PATH, reply, times=2)
    with pytest.raises(BenchError, match="not known"):
        check(github)


def test_a_private_site_needs_the_users_word(github):
    github.pages = {**WORKFLOW, "public": False}
    with pytest.raises(BenchError, match="private-site"):
        check(github)
    check(github, private=True)


def test_a_deployment_needs_an_identity_and_is_followed_to_its_end(github):
    env = {"ACTIONS_ID_TOKEN_REQUEST_URL": f"{github.origin}/identity"}
    github.fault("POST", "deployments", (200, {"id": "abc"}, {}))
    for status in ("syncing_files", "deployment_attempt_error", "deployment_failed"):
        github.fault("GET", "deployments/abc", (200, {"status": status}, {}))
    with connect(github.env()) as client:
        with pytest.raises(BenchError, match="id-token: write"):
            pages.deploy(client, 1, "abc", env)
        env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = github.job_token({"id-token": "write"})
        with pytest.raises(BenchError, match="deployment_failed"):
            pages.deploy(client, 1, "abc", env)


@pytest.mark.parametrize("states", [["success", "in_progress"], ["inactive"]])
def test_a_site_with_no_front_page_is_known_by_its_deployment_and_replaced_only_on_request(github, states):
    github.earlier = [["in_progress"], ["failure", "in_progress"]]
    check(github)
    github.site, github.earlier = {"v1/index.html": b""}, [*github.earlier, states]
    with pytest.raises(BenchError, match=r"earlier deployment.*replace-site"):
        check(github)
    check(github, replace=True)
    github.site = OURS
    check(github)


def test_what_github_will_not_say_is_not_taken_for_no(github):
    with connect(github.env(github.job_token({"pages": "write"}))) as client:
        with pytest.raises(BenchError, match="deployments: read"):
            pages.require_ours(client)
        assert not pages.is_deployed(client, "abc")
        github.fault("GET", "deployments/abc", (403, {"message": "No"}, {}))
        with pytest.raises(BenchError, match="pages: read"):
            pages.is_deployed(client, "abc")


@pytest.mark.parametrize(("site", "linked"), [({}, True), (OURS, True), ({"index.html": b""}, False)])
def test_nothing_links_to_another_site(github, site, linked):
    github.site = site
    with connect(github.env()) as client:
        assert pages.may_be_ours(pages.find_site(client)) is linked


@pytest.mark.parametrize(
    "job",
    [
        "permissions:\n  pages: write\nuses: org/ci/.github/workflows/docs.yml@v1",
        "permissions: {id-token: write, pages: 'write'}\nsteps:\n  - uses: sphinx-notes/pages@v3",
    ],
)
def test_any_other_workflow_that_may_write_to_pages_is_a_rival(tmp_path, job):
    (folder := tmp_path / ".github" / "workflows").mkdir(parents=True)
    (folder / "ours.yml").write_text("pages: write\nstage: publish")
    (folder / "reader.yml").write_text("pages: read\n# pages: write")
    pages.refuse_rivals(tmp_path)
    (folder / "docs.yml").write_text(job)
    with pytest.raises(BenchError, match=r"docs\.yml publishes"):
        pages.refuse_rivals(tmp_path)
