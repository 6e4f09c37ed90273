"""A hosted repository on disk: branches, pull-request refs, and the events and checkouts that they cause."""

import json
import subprocess
from dataclasses import dataclass

from tests.github_server import REPOSITORY


def git(folder, *args):
    done = subprocess.run(["git", *args], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@dataclass
class Trigger:
    name: str
    ref: str
    sha: str
    payload: dict

    def env(self, folder):
        """The variables that describe it to a job, with the payload written into `folder`."""
        repository = {"full_name": REPOSITORY, "default_branch": "main"}
        (folder / "event.json").write_text(json.dumps({"repository": repository, **self.payload}))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": self.name,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_REF": self.ref,
            "GITHUB_SHA": self.sha,
            "GITHUB_BASE_REF": self.payload.get("pull_request", {}).get("base", {}).get("ref", ""),
        }


def finished(head, *, repository, branch, event="pull_request", actor="someone", sha="f" * 40, **fields):
    """The `workflow_run` event for a run that has ended. As for any fork, it lists no pull request."""
    run = {
        "event": event,
        "head_sha": head,
        "head_branch": branch,
        "head_repository": {"full_name": repository},
        "actor": {"login": actor},
        "pull_requests": [],
    }
    return Trigger("workflow_run", "refs/heads/main", sha, {"workflow_run": {**run, **fields}})


class Origin:
    def __init__(self, folder, files):
        self.folder = folder
        folder.mkdir()
        git(folder, "init", "--quiet", "--initial-branch=main")
        git(folder, "config", "uploadpack.allowAnySHA1InWant", "true")
        self.root = self._commit(files)

    def tip(self, branch="main"):
        return git(self.folder, "rev-parse", branch)

    def commit(self, branch, files):
        """Commit to a branch. A new one starts from main."""
        known = git(self.folder, "branch", "--list", branch)
        git(self.folder, "switch", "--quiet", *([branch] if known else ["--create", branch, "main"]))
        return self._commit(files)

    def merge(self, into, other):
        """A merge commit that is on no branch."""
        git(self.folder, "switch", "--quiet", "--detach", into)
        git(self.folder, "merge", "--quiet", "--no-ff", "--no-edit", other)
        return self.tip("HEAD")

    def pull_request(self, number, branch, *, repository=REPOSITORY, name=None, action="synchronize", author="someone"):
        """Its event. `base.sha` is stale, as it may be on GitHub."""
        merge = self.merge("main", branch)
        git(self.folder, "update-ref", f"refs/pull/{number}/merge", merge)
        head = {"sha": self.tip(branch), "ref": name or branch, "repo": {"full_name": repository}}
        user = {"login": author, "type": "Bot" if author.endswith("[bot]") else "User"}
        pull = {"number": number, "head": head, "base": {"sha": self.root, "ref": "main"}, "user": user}
        payload = {"action": action, "number": number, "pull_request": pull}
        return Trigger("pull_request", f"refs/pull/{number}/merge", merge, payload)

    def check_out(self, folder, commit, depth=1):
        """What the checkout action does. Depth 0 takes all history."""
        folder.mkdir(exist_ok=True)
        git(folder, "init", "--quiet")
        git(folder, "remote", "add", "origin", self.folder.as_uri())
        extent = [f"--depth={depth}", commit] if depth else ["+refs/heads/*:refs/remotes/origin/*", commit]
        git(folder, "fetch", "--quiet", "origin", *extent)
        git(folder, "checkout", "--quiet", "--detach", commit)
        return folder

    def _commit(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--quiet", "--message", f"Change {', '.join(files)}")
        return self.tip("HEAD")
