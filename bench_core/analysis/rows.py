"""Rows for benchmarks that do not have a usable number on both sides."""

from bench_core.records import OPS, SECONDS, Result, Row, Status, Verdict


def shown_unit(unit: str) -> str:
    return OPS if unit == SECONDS else unit


def shown_value(value: float | None, unit: str) -> float | None:
    """A value as reports give it: a time becomes Ops/s."""
    if value is None or unit != SECONDS:
        return value
    return 1 / value if value > 1e-300 else None


def plain_row(base: Result | None, head: Result | None, verdict: Verdict, *notes: str) -> Row:
    """A row that describes each side and claims no change."""
    either = head or base
    if either is None:
        raise ValueError("a row needs a result on at least one side")
    return Row(
        name=either.name,
        unit=shown_unit(either.unit),
        base=_shown(base),
        head=_shown(head),
        mean=head.mean if head else None,
        max=head.max if head else None,
        verdict=verdict,
        notes=notes,
    )


def absent_row(base: Result | None, head: Result | None) -> Row | None:
    """The row for a benchmark that cannot be compared, or None if it can."""
    if base and head and _usable(base) and _usable(head):
        return None
    sides = {side: result for side, result in (("base", base), ("head", head)) if result}
    unmeasured = {side: result for side, result in sides.items() if result.status is not Status.MEASURED}
    notes = [_explain(side, result) for side, result in unmeasured.items()]
    if base and head and len(unmeasured) == 2 and (base.status, base.note) == (head.status, head.note):
        notes = [_explain("both sides", head)]
    statuses = {result.status for result in unmeasured.values()}
    if head and head.status is Status.FAILED:
        return plain_row(base, head, Verdict.FAILED, *reversed(notes))
    if head is None:
        return plain_row(base, head, Verdict.REMOVED, *notes)
    if Status.SKIPPED in statuses:
        return plain_row(base, head, Verdict.SKIPPED, *notes)
    if base is None:
        return plain_row(base, head, Verdict.ADDED, *notes)
    if statuses:
        return plain_row(base, head, Verdict.INCOMPARABLE, *notes)
    return plain_row(base, head, Verdict.INCOMPARABLE, "A value of zero or less has no ratio.")


def _usable(result: Result) -> bool:
    return result.status is Status.MEASURED and (result.value or 0) > 1e-300


def _shown(result: Result | None) -> float | None:
    return shown_value(result.value, result.unit) if result and result.status is Status.MEASURED else None


def _explain(side: str, result: Result) -> str:
    if result.status is Status.INCOMPARABLE and result.note:
        return result.note
    return f"{result.status.capitalize()} on {side}" + (f": {result.note}" if result.note else ".")
