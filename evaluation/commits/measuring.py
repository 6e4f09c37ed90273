"""Measures a commit in clones of its repository: one for `bench`, and one for the plain runs."""

from collections.abc import Callable
from pathlib import Path

from evaluation import commands
from evaluation.commits.history import Commit
from evaluation.commits.score import Replayed
from evaluation.kept import Record, kept, read

_MEASUREMENTS = ("default", "plain", "all", "again")


def _path(folder: Path, measurement: str, commit: Commit) -> Path:
    return folder / measurement / f"{commit.id}.json.gz"


def load(folder: Path, commit: Commit) -> Replayed:
    paths = [_path(folder, measurement, commit) for measurement in _MEASUREMENTS]
    return Replayed(commit, *(read(path) if path.exists() else {} for path in paths))


def forget_failures(folder: Path) -> None:
    for path in folder.glob("*/*.json.gz"):
        if "error" in read(path):
            path.unlink()


class Replay:
    """Results go to `folder`, and the clones to `work`."""

    def __init__(self, repository: Path, suite: commands.Suite, folder: Path, work: Path) -> None:
        self._repository, self._suite, self._folder, self._work = repository, suite, folder, work
        self._built = suite.setup is None

    def default(self, commit: Commit) -> Record:
        return self._kept("default", self._compare, commit)

    def plain(self, commit: Commit) -> Record:
        return self._kept("plain", self._plain, commit)

    def check(self, commit: Commit) -> Record:
        """`--all` where some row was not reached, and once more if it flags such a row. Gives the last of them."""
        self.default(commit)
        if not load(self._folder, commit).unreached:
            return {}
        first = self._kept("all", self._compare, commit, "--all")
        return self._kept("again", self._compare, commit, "--all") if load(self._folder, commit).suspects else first

    def _kept(self, measurement: str, measure: Callable[..., Record], commit: Commit, *options: str) -> Record:
        return dict(kept(_path(self._folder, measurement, commit), measure, commit, *options))

    def _clone(self, name: str) -> Path:
        clone = self._work / name / self._repository.name
        if not clone.exists():
            commands.call(self._repository, "git", "clone", "--quiet", "--shared", "--no-checkout", ".", clone)
        return clone

    def _plain(self, commit: Commit) -> Record:
        return commands.two_plain_runs(self._clone("plain"), commit.parent, commit.id, self._suite)

    def _compare(self, commit: Commit, *options: str) -> Record:
        clone, suite = self._clone("bench"), self._suite
        if not self._built:
            # The plain runs are not charged for the first build either. This comparison selects no benchmark.
            nothing = commands.Suite((*suite.arguments, "-k", "this and not this"), suite.python, suite.setup)
            commands.compare(clone, commit.parent, commit.parent, nothing)
            self._built = True
        return commands.compare(clone, commit.parent, commit.id, suite, *options)
