"""Which commits are replayed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluation.commands import call

_DEFAULT_COUNT = 15


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    subject: str


def first_parent_commits(repository: Path, revisions: str, last: int | None) -> list[Commit]:
    """Oldest first. The root commit has nothing to be compared with."""
    count = last or (-1 if ".." in revisions else _DEFAULT_COUNT)
    options = ("--first-parent", "--min-parents=1", "--reverse", f"--max-count={count}", "--format=%H%n%P%n%s", "-z")
    log = call(repository, "git", "log", *options, "--end-of-options", revisions, "--")
    entries = [entry.split("\n", 2) for entry in log.split("\0") if entry]
    if not entries:
        raise SystemExit(f"{revisions} holds no commit with a parent.")
    return [Commit(own, parents.split()[0], subject) for own, parents, subject in entries]


def named(commits: Sequence[Commit], start: str) -> Commit:
    found = [commit for commit in commits if commit.id.startswith(start)]
    if len(found) != 1:
        raise SystemExit(f"--commits {start}: {len(found)} of the replayed commits have an id that starts so.")
    return found[0]


def spread(commits: Sequence[Commit], count: int) -> list[Commit]:
    """So many at even steps, from the first to the last."""
    return [commits[index * (len(commits) - 1) // max(count - 1, 1)] for index in range(count)]
