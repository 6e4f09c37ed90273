"""Rows that claim no change, above all for benchmarks that do not have a usable number on both sides."""

from bench_core.metrics import SMALLEST, Metric
from bench_core.records import Result, Row, Status, Verdict

_NO_RATIO = "A value of zero or less has no ratio."


def shown_value(result: Result | None) -> float | None:
    """A measured result's value as reports give it."""
    return Metric.of(result).shown(result.value) if result and result.status is Status.MEASURED else None


def is_usable(result: Result | None) -> bool:
    return result is not None and result.status is Status.MEASURED and (result.value or 0) > SMALLEST


def plain_row(base: Result | None, head: Result | None, verdict: Verdict, *notes: str) -> Row:
    """A row that describes each side and claims no change."""
    either = head or base
    if either is None:
        raise ValueError("a row needs a result on at least one side")
    return Row(
        name=either.name,
        unit=Metric.of(either).shown_unit,
        base=shown_value(base),
        head=shown_value(head),
        mean=head.mean if head else None,
        max=head.max if head else None,
        verdict=verdict,
        notes=notes,
    )


def absent_row(base: Result | None, head: Result | None) -> Row | None:
    """The row for a benchmark that cannot be compared, or None if it can."""
    if is_usable(base) and is_usable(head):
        return None
    of_base, of_head = _explain("base", base), _explain("head", head)
    if base and head and (base.status, base.note) == (head.status, head.note):
        of_base, of_head = [], _explain("both sides", head)
    verdict, notes = _absence(base.status if base else None, head.status if head else None, of_base, of_head)
    return plain_row(base, head, verdict, *notes)


def rebased_row(row: Row, base: Result | None) -> Row:
    """A row's head side beside another base, where the two cannot be compared."""
    status, of_head = Status.MEASURED, row.notes[:0]
    if row.head is None:
        status = {Verdict.FAILED: Status.FAILED, Verdict.SKIPPED: Status.SKIPPED}.get(row.verdict, Status.INCOMPARABLE)
        of_head = row.notes[:1] if status is Status.FAILED else row.notes[-1:]
    verdict, notes = _absence(base.status if base else None, status, _explain("base", base), list(of_head))
    described = row.model_dump(include={"name", "unit", "head", "mean", "max"})
    return Row(**described, base=shown_value(base), verdict=verdict, notes=tuple(notes))


def _absence(
    base: Status | None, head: Status | None, of_base: list[str], of_head: list[str]
) -> tuple[Verdict, list[str]]:
    """The verdict and its notes. The head's note comes last, unless it is a failure."""
    if head is Status.FAILED:
        return Verdict.FAILED, of_head + of_base
    notes = of_base + of_head
    if head is None:
        return Verdict.REMOVED, notes
    if Status.SKIPPED in (base, head):
        return Verdict.SKIPPED, notes
    if base is None:
        return Verdict.ADDED, notes
    return Verdict.INCOMPARABLE, notes or [_NO_RATIO]


def _explain(side: str, result: Result | None) -> list[str]:
    if result is None or result.status is Status.MEASURED:
        return []
    if result.status is Status.INCOMPARABLE and result.note:
        return [result.note]
    return [f"{result.status.capitalize()} on {side}" + (f": {result.note}" if result.note else ".")]
