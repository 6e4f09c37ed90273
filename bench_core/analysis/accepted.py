"""Which shifts someone has marked as intended."""

from collections.abc import Iterable, Sequence

from bench_core.edits import Edit, Renames, in_force
from bench_core.project.policy import matches
from bench_core.store import MIN_COMMIT_PREFIX


class Acceptances:
    """Made once from `Store.edits`, and asked about each shift."""

    def __init__(self, edits: Sequence[Edit] = ()) -> None:
        self._newest_first = [(edit, edit.accept) for edit in reversed(in_force(edits)) if edit.accept]
        self._renames = Renames(edits)

    def find(self, testbed: str, benchmark: str, commits: Iterable[str | None]) -> Edit | None:
        """The newest edit that accepts a shift whose cause is one of `commits`. It has the `reason` and `who`."""
        causes = [commit for commit in commits if commit] if self._newest_first else []
        for edit, accept in self._newest_first:
            if accept.testbed not in (None, testbed) or not any(same_commit(accept.commit, each) for each in causes):
                continue
            if not accept.benchmarks or any(_covers(accept.benchmarks, n) for n in self._renames.former(benchmark)):
                return edit
        return None


def _covers(patterns: Sequence[str], name: str) -> bool:
    # A page's form gives a thousand whole names, and matching each would be slow.
    return matches(name, [pattern for pattern in patterns if pattern in name or "*" in pattern or "?" in pattern])


def same_commit(one: str, other: str) -> bool:
    """One commit may be stored both short and in full. A tag such as `v1.2` is no start of `v1.20`."""
    short, long = sorted((one, other), key=len)
    is_start = len(short) >= MIN_COMMIT_PREFIX and long.startswith(short) and not long.strip("0123456789abcdef")
    return short == long or is_start
