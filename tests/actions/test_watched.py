"""The default branch's workflows from end to end: pairing, the archive, the published site, and an alert's life."""

import json
import re

from playwright.sync_api import expect, sync_playwright

from bench_core.edits import Accept, Edit
from tests.actions.origin import Origin, Trigger, finished, git
from tests.bench_core.report.rendered import parse
from tests.bench_dashboard.test_browser import QUIET
from tests.cli import bench
from tests.github_server import REPOSITORY, SITE_PATH
from tests.programs import require
from tests.projects import CLOCK, SUITE, takes
from tests.server import live_server
from tests.stored import START, make_run

FORK = "guest/widgets"
FILES = {
    "clock.py": CLOCK,
    "test_suite.py": SUITE
    + "\nimport os\nassert not [name for name in os.environ if 'TOKEN' in name and 'GIT' in name]\n",
    "pyproject.toml": "[tool.pytest.ini_options]\n[tool.bench]\nmemory = false\n",
    ".gitignore": "__pycache__/\n",
    **takes(1),
}


class Hosted:
    """A private repository that `bench init` has set up."""

    def __init__(self, folder, runner, github, *options):
        self.runner, self.github, self.origin = runner, github, Origin(folder / "origin", FILES)
        github.hosted = self.origin.folder
        typed = ("--no-check", "--action", "acme/rlcore-bench@v1", "--install", "true", *options)
        bench("init", *typed, cwd=self.origin.folder)
        self.origin.commit("main", {})

    def run(self, workflow, trigger, failures=(), **options):
        git(self.origin.folder, "switch", "--quiet", "main")
        path = self.origin.folder / ".github" / "workflows" / f"bench-{workflow}.yml"
        run = self.runner.run(path, trigger, self.origin, self.github, **options)
        assert run.failures == dict(failures) and "::warning::" not in run.log, run.log
        return run

    def push(self, **options):
        return self.run("default-branch", Trigger("push", "refs/heads/main", self.origin.tip(), {}), **options)

    def after(self, run, head, repository=REPOSITORY, branch="main"):
        tip = self.origin.tip()
        return finished(head, repository=repository, branch=branch, event=run.trigger.name, sha=tip, id=run.id)

    def archived(self):
        return re.findall(r"-(run|comparison|edit)-", git(self.origin.folder, "ls-tree", "-r", "bench-data"))


def links_of(markdown):
    return [anchor.attributes["href"] for anchor in parse(markdown).all("a")]


def test_a_slowdown_from_its_pull_request_to_the_site_an_alert_and_recovery(runner, github, tmp_path):
    chromium = require("chromium")
    hosted = Hosted(tmp_path, runner, github, "--pages")
    origin, site = hosted.origin, github.origin + SITE_PATH
    first = hosted.push()
    assert hosted.archived() == ["run"] and github.issues == []

    github.pages, github.site = {"build_type": "workflow"}, {"index.html": b"Our manual"}
    refused = hosted.run("pages", hosted.after(first, origin.tip()), {"publish": ["History"]})
    assert "holds another site" in refused.log and github.site == {"index.html": b"Our manual"}
    by_hand = Trigger("workflow_dispatch", "refs/heads/main", origin.tip(), {"inputs": {"replace-site": "true"}})
    assert "Published" in hosted.run("pages", by_hand).log and "bench-site.json" in github.site
    repeated = hosted.run("pages", by_hand)
    assert "nothing new to publish" in repeated.log and "Published" not in repeated.log

    # A fork's artifact tries to pass for the default branch's, and brings a run and an edit along.
    head = origin.commit("theirs", takes(2))
    github.open_pull(8, head, repository=FORK, branch="main")
    measured = hosted.run("pull-request", origin.pull_request(8, "theirs", repository=FORK, name="main"))
    done = hosted.after(measured, head, FORK)
    hosted.run("comment", done)
    artifact = runner.artifacts(measured.id) / "bench-cpu"
    (artifact / "run.json").write_text(make_run().model_dump_json())
    (artifact / "edit.json").write_text(Edit(time=START, reason="Mine", accept=Accept(commit=head)).model_dump_json())
    honest = json.loads((artifact / "comparison.json").read_text())
    (artifact / "comparison.json").write_text(json.dumps({**honest, "pr": None}))
    forged = hosted.run("pages", done, {"archive cpu": ["History"]})
    assert hosted.archived() == ["run"] and "nothing new to publish" in forged.log
    (artifact / "comparison.json").write_text(json.dumps({**honest, "project": "other"}))
    hosted.run("pages", done)
    assert hosted.archived() == ["run", "comparison"]
    (pull_page,) = (link for link in links_of(github.bodies(8)[0]) if link.startswith(site))
    assert b"test_work" in github.site["pulls/8/index.html"]

    # The merge itself is never measured, so the next push must reach back past its parent.
    git(origin.folder, "merge", "--quiet", "--no-ff", "--no-edit", "theirs")
    slow = origin.commit("main", {"README.md": "Words."})
    pushed = hosted.push()
    assert "1 slower" in pushed.jobs["run"].summary
    (issue,) = github.issues
    assert (issue["state"], issue["title"]) == ("open", f"1 benchmark slower on cpu at {slow[:8]}")
    assert "test_work" in issue["body"] and "-50.0%" in issue["body"]
    assert "bench archive push --only-edits" in issue["body"]
    assert f"{site}shifts/" in links_of(issue["body"])
    hosted.run("pages", hosted.after(pushed, slow))

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
        page, faults = browser.new_page(), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith((site, "blob:", "data:")) or faults.append(sent.url))
        page.goto(pull_page, timeout=60_000)
        expect(page.locator("main")).to_contain_text("-50.0%")
        page.goto(f"{site}shifts/", timeout=60_000)
        expect(page.locator("main")).to_contain_text(slow[:8])
        page.locator("main").get_by_role("link", name="test_work").first.click(timeout=60_000)
        expect(page.locator(".chart svg").first).to_be_visible()
        assert faults == []

    origin.commit("main", takes(1))
    hosted.push()
    assert [each["state"] for each in github.issues] == ["closed"] and "recovered" in issue["body"]
    assert hosted.archived().count("run") == 3


def test_with_a_server_a_label_accepts_a_slowdown_and_a_broken_suite_raises_an_alert(runner, github, tmp_path):
    hosted = Hosted(tmp_path, runner, github)
    origin = hosted.origin
    with live_server(tmp_path) as server:
        server.store.add([make_run(times={"test_suite.py::test_work": 1.0}, commit=origin.root)])
        slow = origin.commit("main", takes(2))
        github.merge_pull(7, origin.tip("main^"), slow, labels=["accept-slowdown"])
        uploads = {"variables": {"BENCH_SERVER": server.url}, "secrets": {"BENCH_TOKEN": server.token(REPOSITORY)}}
        hosted.push(**uploads)

        assert server.store.runs(REPOSITORY)[-1].paired == (origin.root,)
        assert [(each.head, each.counts["slower"]) for each in server.store.comparisons(REPOSITORY)] == [(slow, 1)]
        assert [edit.accept.commit for edit in server.store.edits(REPOSITORY)] == [slow]
        assert github.issues == []

        broken = origin.commit("main", {"lib.py": "def work():\n    raise KeyError('size')\n"})
        hosted.push(failures={"run": ["Gate"]}, **uploads)
    assert [issue["title"] for issue in github.issues] == [f"1 benchmark failing on cpu at {broken[:8]}"]


def test_with_no_history_a_push_is_paired_with_its_parent_and_raises_its_alert(runner, github, tmp_path):
    hosted = Hosted(tmp_path, runner, github)
    slow = hosted.origin.commit("main", takes(2))
    hosted.push()
    assert [issue["title"] for issue in github.issues] == [f"1 benchmark slower on cpu at {slow[:8]}"]
    assert "close this issue by hand" in github.issues[0]["body"]
    assert git(hosted.origin.folder, "branch", "--list", "bench-data") == ""
