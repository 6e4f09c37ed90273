"""Which earlier commits a commit of the default branch is compared with in lock step."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench_core.store import RunSummary

ANCHOR_EVERY = 8
"""One in so many paired runs is also compared with an anchor."""

ANCHOR_KEPT = 64
"""An anchor serves for this many commits. All that are compared with it share no error, but it grows stale."""

_MOST_PASSED_OVER = 2


@dataclass(frozen=True)
class Partners:
    """Each lists commits in the order in which to try them, since an old one may no longer run."""

    previous: list[str]
    anchor: list[str]


def choose_partners(ancestors: Sequence[str], runs: Sequence[RunSummary], pushed_onto: str | None = None) -> Partners:
    """From a commit's first-parent `ancestors`, nearest first, and the clean runs that its testbed has of them.

    Without any run, the commit that it was `pushed_onto` stands in, so that a push of several commits counts whole.
    """
    best = {run.commit: run for run in sorted(runs, key=lambda run: len(run.paired))}
    measured = [commit for commit in ancestors if commit in best]
    chained = [commit for commit in measured if best[commit].paired]
    # A plain run among paired ones is passed over, or the chain would break at it.
    joined = [commit for commit in chained[:1] if commit in measured[: _MOST_PASSED_OVER + 1]]
    before = [commit for commit in ancestors if commit == pushed_onto]
    previous = list(dict.fromkeys([*joined, *measured[:1], *before, *ancestors[:1]]))

    recent = chained[:ANCHOR_EVERY] if joined else []
    if len(recent) < ANCHOR_EVERY or any(len(best[commit].paired) > 1 for commit in recent[:-1]):
        return Partners(previous, [])
    anchors = (anchor for commit in chained for anchor in best[commit].paired[1:])
    kept = [anchor for anchor in [next(anchors, None)] if anchor and anchor in ancestors[:ANCHOR_KEPT]]
    return Partners(previous, list(dict.fromkeys([*kept, recent[-1]])))
