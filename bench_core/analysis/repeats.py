"""The command that measures one flagged benchmark again."""

import re
import shlex
from collections.abc import Iterable

from bench_core.analysis.headlines import is_flagged
from bench_core.project.policy import DEFAULT_THRESHOLD
from bench_core.records import Comparison, Method, Row
from bench_core.wording import threshold

_DIGITS = 12


def repeat_commands(comparison: Comparison, rows: Iterable[Row]) -> dict[str, str]:
    """A shell line for each of `rows` that is flagged, by name, if the comparison says how it was made.

    A line with a control character is left out, since no view could show it as it must be typed.
    """
    revisions = _revisions(comparison)
    if comparison.method is not Method.PAIRED or revisions is None or not _has_its_arguments(comparison):
        return {}
    options = [] if comparison.threshold == DEFAULT_THRESHOLD else ["--threshold", threshold(comparison.threshold)]
    options += comparison.options
    options += ["--", *comparison.arguments] if comparison.arguments else []
    lines = {
        row.name: f"bench compare {revisions} {shlex.join(['--only', row.name, *options])}"
        for row in rows
        if is_flagged(row)
    }
    return {name: line for name, line in lines.items() if line.isprintable()}


def _revisions(comparison: Comparison) -> str | None:
    sides = [comparison.base, *[comparison.head] * (not comparison.head.dirty)]
    if not all(re.fullmatch(r"[0-9a-f]{4,64}", side.commit or "") for side in sides):
        return None
    base, *head = ((side.commit or "")[:_DIGITS] for side in sides)
    if head and comparison.head.measured:
        # A clone lacks the job's merge commit, and the base may hold later work that the unmerged head lacks.
        base = f"$(git merge-base {base} {head[0]})"
    return " ".join([base, *head])


def _has_its_arguments(comparison: Comparison) -> bool:
    """A record with none of these fields comes from a release that did not keep pytest's arguments either."""
    return bool(comparison.arguments) or any(
        row.reached is not None or row.times or row.metrics or row.cost for row in comparison.rows
    )
