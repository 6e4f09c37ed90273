"""A remote's `bench-data` branch, read and extended through git's objects alone.

The checkout, the index and the local branches are never touched.
"""

import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass

from bench_core.errors import BenchError
from bench_core.project.git import GitError, Repository, plain_environment

BRANCH = "bench-data"
_REF = f"refs/heads/{BRANCH}"
# Git asks a remote only for what no ref leads to, so this one keeps the next fetch small.
_FETCHED = "refs/bench/archive"
_SCRATCH = "refs/bench/scratch"


@dataclass(frozen=True)
class Branch:
    repository: Repository
    remote: str = "origin"

    def fetch(self) -> str | None:
        """The remote's tip, with all that it holds now in this repository. None if there is no such branch."""
        try:
            listed = self.repository.git("ls-remote", "--", self.remote, _REF)
            tip = next((line.split()[0] for line in listed.splitlines() if line.split()[1] == _REF), None)
            if tip:
                quiet = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc")
                self.repository.git("fetch", *quiet, "--refmap=", "--", self.remote, _REF)
        except GitError as error:
            raise BenchError(f"the archive's remote cannot be read. Name another with --remote. {error}") from error
        if tip:
            self.repository.ask("update-ref", _FETCHED, tip)
        return tip

    def files(self, commit: str) -> dict[str, str]:
        """The id of each file's content, by its path."""
        entries = (entry.split("\t", 1) for entry in self.repository.paths("ls-tree", "-r", "--full-tree", commit))
        return {path: described.split()[2] for described, path in entries}

    def read(self, content_id: str) -> bytes:
        return self.repository.output("cat-file", "blob", content_id)

    def commit(self, parent: str | None, files: Mapping[str, bytes], message: str) -> str:
        """A commit, on no branch yet, that adds `files` to those of `parent`."""
        committer = self.repository.ask("var", "GIT_COMMITTER_IDENT") or f"rlcore-bench <> {time.time():.0f} +0000"
        with tempfile.TemporaryFile() as script:
            script.write(f"commit {_SCRATCH}\nmark :1\ncommitter {committer}\n".encode(errors="surrogateescape"))
            script.write(_data(message.encode()))
            script.write(f"from {parent}\n".encode() if parent else b"")
            for path, content in files.items():
                script.write(f"M 100644 inline {path}\n".encode() + _data(content))
            script.write(f"\nget-mark :1\nreset {_SCRATCH}\n".encode())
            script.seek(0)
            command = ["git", "fast-import", "--quiet"]
            done = subprocess.run(
                command, cwd=self.repository.root, env=plain_environment(), stdin=script, capture_output=True
            )
        if done.returncode:
            raise GitError(f"git could not write the archive's commit: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode().strip()

    def push(self, commit: str) -> None:
        """Never by force, so it raises `GitError` if another job has added to the branch meanwhile."""
        # The project's hooks check its code, and there is none in this commit.
        alone = ("--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        self.repository.git("push", *alone, "--", self.remote, f"{commit}:{_REF}")
        self.repository.ask("update-ref", _FETCHED, commit)


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
