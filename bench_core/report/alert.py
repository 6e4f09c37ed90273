"""An alert as the title and the Markdown of an issue."""

import shlex
from collections.abc import Iterator, Sequence
from enum import StrEnum
from urllib.parse import quote

from bench_core import wording
from bench_core.analysis.alerts import Alert, Finding, State
from bench_core.analysis.shifts import Shift
from bench_core.report import gfm, leads, levels
from bench_core.report.links import Links, Source

VANISHED = (
    "**The history no longer shows this.** A run was deleted, the settings changed, or later runs told otherwise."
)

# Each of three lists gets this many bytes, which keeps the whole within GitHub's limit for an issue.
_ROOM = 15_000

_Shifts = Sequence[tuple[Finding, Shift]]


class History(StrEnum):
    """Where the history is kept, which decides how a reader accepts a slowdown."""

    STORE = "store"
    ARCHIVE = "archive"
    NONE = "none"


def title(alert: Alert) -> str:
    """It holds no benchmark's name, since a title cannot quote."""
    counted = [finding for finding in alert.findings if finding.state is not State.MUTED] or alert.findings
    kinds = [(f.name, "failing" if f.shift is None else "worse" if f.shift.metric else "slower") for f in counted]
    words = [word for word in ("failing", "slower", "worse") if any(kind == word for _, kind in kinds)]
    amount = wording.count(len({name for name, _ in kinds}), "benchmark")
    what = "drifting " * alert.drift + " or ".join(words)
    return f"{amount} {what} on {alert.run.testbed[:80]} at {wording.short_commit(alert.commit)[:40]}"


def render_alert(alert: Alert, links: Links, history: History, server: str | None) -> str:
    findings = sorted(alert.findings, key=lambda finding: finding.state is not State.OPEN)
    shifts = [(finding, finding.shift) for finding in findings if finding.shift]
    failures = [finding for finding in findings if finding.shift is None]
    parts = [*_opening(alert, shifts, links), *_failures(failures), *_slowdowns(alert, shifts, links)]
    return "\n\n".join([*parts, *_advice(alert, shifts, history, server)])


def _opening(alert: Alert, shifts: _Shifts, links: Links) -> Iterator[str]:
    if not alert.open:
        yield f"**Nothing is left to do: {', '.join(dict.fromkeys(finding.state for finding in alert.findings))}.**"
    commit = _commit(alert.commit, links, f"commit/{alert.commit}")
    subject = (alert.run.message or "").partition("\n")[0]
    yield f"On {gfm.code(alert.run.testbed)}, this first shows at {commit}" + (
        f": {leads.code(subject)}" * bool(subject)
    )
    starts = [*dict.fromkeys(finding.since for finding in alert.findings if finding.since)][:5]
    if starts:
        ranges = (_commit(start, links, f"compare/{start}...{alert.commit}") for start in starts)
        yield f"The cause lies in the changes since {' or '.join(ranges)}."
    if shifts:
        drifts = " A drift built up over these commits, in small steps." * any(shift.drift for _, shift in shifts)
        yield f"The changes were found {levels.basis([shift for _, shift in shifts])}.{drifts}"
    if differences := dict.fromkeys(each for finding in alert.findings for each in finding.differences):
        yield f"The cause may not be the code: {leads.prose(', '.join(differences))}."
    if links:
        yield " · ".join(gfm.link(words, address) for words, address in links.items())


def _failures(failures: Sequence[Finding]) -> Iterator[str]:
    if failures:
        yield "#### Failing"
        items = (f"- {_name(each)}: {each.state}{leads.bullets([leads.prose(each.note or '')])}" for each in failures)
        yield "\n".join(listed := leads.within(items, _ROOM))
        yield from _left_out(len(failures) - len(listed))


def _slowdowns(alert: Alert, shifts: _Shifts, links: Links) -> Iterator[str]:
    if not shifts:
        return
    cells = [_cells(finding, shift) for finding, shift in shifts[: _ROOM // 32]]
    listed = cells[: len(leads.within((" | ".join(row).replace("|", "\\|") for row in cells), _ROOM))]
    yield "#### Slower"
    yield gfm.table(("Name", "Before", "After", "Change", "Now"), listed, left=("Name", "Now"))
    yield from _left_out(len(shifts) - len(listed))
    if alert.comparison:
        source = Source(alert.comparison, links.repository)
        items = (
            f"- {_name(finding)}{leads.reasons(finding.hotspots, (), source, shift.unit if shift.metric else None)}"
            for finding, shift in shifts
            if finding.hotspots
        )
        yield from filter(None, ["\n".join(leads.within(items, _ROOM))])


def _advice(alert: Alert, shifts: _Shifts, history: History, server: str | None) -> Iterator[str]:
    if not alert.open:
        return
    commit, slowed = wording.short_commit(alert.commit), [f for f, _ in shifts if f.state is State.OPEN]
    if vague := next((each for each in slowed if each.since and not each.hotspots), None):
        command = shlex.join(["bench", "bisect", wording.short_commit(vague.since or ""), commit])
        yield f"To narrow the cause down, run {gfm.code(command)}."
    if history is History.NONE:
        yield "No history is kept, so close this issue by hand once this is mended, or if it is intended."
        return
    if slowed:
        yield f"If the slowdown is intended, close this issue or {_accepting(commit, history, server)}."
    yield "This issue closes itself at the next alert after every row has recovered or is accepted."


def _accepting(commit: str, history: History, server: str | None) -> str:
    accept = gfm.code(
        shlex.join(["bench", "accept", commit, "--reason", "WHY", *(["--server", server] if server else [])])
    )
    if history is History.ARCHIVE:
        return f"run `bench archive pull`, {accept} and `bench archive push --only-edits`"
    return f"run {accept} " + ("with a token that may write in `BENCH_TOKEN`" if server else "where the store is")


def _cells(finding: Finding, shift: Shift) -> list[str]:
    values = (leads.quantity(levels.spelled(each, shift.unit, shift.metric)) for each in (shift.before, shift.after))
    now = f"{finding.state}: {leads.prose(finding.note)}" if finding.note else finding.state
    return [_name(finding), *values, f"**{leads.prose(levels.size(shift))}**" + " (drift)" * shift.drift, now]


def _name(finding: Finding) -> str:
    metric = finding.shift.metric if finding.shift else None
    return ", ".join(leads.code(part) for part in (finding.name, metric, finding.setting) if part)


def _commit(commit: str, links: Links, page: str) -> str:
    address = links.repository and f"{links.repository}/{quote(page)}"
    return leads.linked(gfm.code(wording.short_commit(commit)), address)


def _left_out(amount: int) -> list[str]:
    return [f"{wording.count(amount, 'more row')} left out to fit."] * bool(amount)
