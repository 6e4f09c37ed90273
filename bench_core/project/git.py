"""Questions put to a git repository."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from bench_core.errors import BenchError

# Git sets these for hooks. Inherited, they would point every command at the user's own index.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


class GitError(BenchError):
    """A git command failed."""


def plain_environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in _REDIRECTIONS}


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def find(cls, start: Path) -> Self | None:
        top = cls(start).ask("rev-parse", "--show-toplevel")
        return cls(Path(top).resolve()) if top else None

    @classmethod
    def require(cls, start: Path) -> Self:
        try:
            return cls(Path(cls(start).git("rev-parse", "--show-toplevel")).resolve())
        except GitError as error:
            raise BenchError(
                f"this command needs a git repository, and git finds none that it can read at {start}. {error}"
            ) from error

    def output(self, *args: str, env: Mapping[str, str] | None = None) -> bytes:
        # Without optional locks, `git status` does not rewrite the user's index.
        environment = {**plain_environment(), "GIT_OPTIONAL_LOCKS": "0", **(env or {})}
        try:
            done = subprocess.run(
                ["git", *args], cwd=self.root, env=environment, stdin=subprocess.DEVNULL, capture_output=True
            )
        except FileNotFoundError as error:
            raise GitError("git is not installed, or is not on PATH") from error
        if done.returncode:
            raise GitError(f"`git {' '.join(args)}` failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def git(self, *args: str, env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.output(*args, env=env)).rstrip("\n")

    def ask(self, *args: str) -> str | None:
        """The command's output, or None if it fails or prints nothing."""
        try:
            return self.git(*args) or None
        except GitError:
            return None

    def lookup(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def resolve(self, revision: str) -> str:
        """The full id of a commit."""
        commit = self.lookup(revision)
        if commit is None:
            raise BenchError(f"{revision!r} is not a commit of this repository.{self._shallow_hint()}")
        return commit

    def merge_base(self, first: str, second: str) -> str:
        commit = self.ask("merge-base", self.resolve(first), self.resolve(second))
        if commit is None:
            raise BenchError(f"{first} and {second} have no common ancestor here.{self._shallow_hint()}")
        return commit

    def fork_point(self, commit: str, branch: str | None, *, only_origin: bool = False) -> str | None:
        """Where `commit` left a branch, or None if there is no such branch. A later speed-up there plays no part."""
        places = ("remotes/origin",) if only_origin else ("remotes/origin", "heads")
        tips = [tip for place in places if branch and self.lookup(tip := f"refs/{place}/{branch}")]
        bases = [self.merge_base(commit, tip) for tip in tips]
        # Either copy of the branch may be behind the other; the later fork point is the true one.
        return self.git("merge-base", "--independent", *bases).split()[0] if bases else None

    def tip(self, branch: str | None) -> str | None:
        """The branch's newest commit at `origin`, or else here."""
        return branch and (self.lookup(f"refs/remotes/origin/{branch}") or self.lookup(f"refs/heads/{branch}"))

    def is_on_branch(self, commit: str, branch: str | None) -> bool:
        """Whether it is one of the branch's own commits, here or at `origin`, and not one that a merge brought in."""
        tips = (f"refs/{place}/{branch}" for place in ("heads", "remotes/origin") if branch)
        # The walk ends at the commit's parents, so it comes last if it is on the line at all.
        lines = (self.ask("rev-list", "--first-parent", tip, "--not", f"{commit}^@", "--") for tip in tips)
        return any(line and line.endswith(commit) for line in lines)

    def parents(self, commit: str) -> list[str]:
        """Read from the object itself, since a shallow clone hides them from every other command."""
        header = self.git("cat-file", "commit", commit).partition("\n\n")[0]
        return re.findall(r"^parent (\w+)$", header, re.MULTILINE)

    def branch(self) -> str | None:
        # `--short` would give `heads/NAME` if a tag has the same name.
        return (self.ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/") or None

    def default_branch(self) -> str | None:
        remote_head = self.ask("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
        if remote_head:
            return remote_head.removeprefix("origin/")
        for name in ("main", "master", "trunk"):
            if self.lookup(f"refs/heads/{name}") or self.lookup(f"refs/remotes/origin/{name}"):
                return name
        return None

    def project(self) -> str:
        """`owner/name` from a hosted origin's address, or else the name of the main checkout's folder."""
        url = self.ask("remote", "get-url", "origin") or ""
        hosted = re.fullmatch(r"(?:(?!file:)\w+://[^/]+/|[^/:]{2,}:(?!//))(?:.*/)?([^/]+/[^/]+?)(?:\.git)?/?", url)
        if hosted:
            return hosted[1]
        git_folder = (self.root / self.git("rev-parse", "--git-common-dir")).resolve()
        return git_folder.parent.name if git_folder.name == ".git" else self.root.name

    def paths(self, command: str, *args: str) -> list[str]:
        """The entries that a command lists, whatever characters they hold."""
        return [entry for entry in self.git(command, "-z", *args).split("\0") if entry]

    def subject(self, commit: str) -> str:
        return self.git("show", "--no-patch", "--no-show-signature", "--format=%s", commit)

    def commit_time(self, commit: str) -> datetime:
        return datetime.fromisoformat(self.git("show", "--no-patch", "--no-show-signature", "--format=%cI", commit))

    def ancestors(self, commit: str, limit: int = 200) -> tuple[str, ...]:
        """First-parent ancestors, nearest first."""
        return tuple(self.git("rev-list", "--first-parent", "--skip=1", f"--max-count={limit}", commit).split())

    def read(self, commit: str, path: str) -> bytes | None:
        """A file's content at a commit, or None if it is not there."""
        try:
            return self.output("cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None

    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def _shallow_hint(self) -> str:
        return " This is a shallow clone: run `git fetch --unshallow`." if self.is_shallow() else ""
