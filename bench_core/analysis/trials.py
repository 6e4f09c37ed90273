"""How a benchmark that the change itself touches is reported.

Its row compares two different definitions, or has only one side. Its trial compares the code alone, so the trial
is what a reader is shown, unless that would hide a verdict which fails the gate.
"""

from bench_core.analysis.moves import reported_metrics
from bench_core.records import Comparison, Row, Trial, Verdict

PARTIAL = "Measuring was cut short, so this result is partial. It fails every gate, and is not stored."
_KINDS = {Verdict.ADDED: "A new benchmark", Verdict.REMOVED: "A removed benchmark"}


def as_reported(comparison: Comparison) -> Comparison:
    """The comparison that every view draws: each trial is folded into its row, and a partial result says so."""
    if not comparison.partial and not any(row.trial for row in comparison.rows):
        return comparison
    rows = [_folded(row, row.trial) if row.trial else row for row in comparison.rows]
    return comparison.replace(rows=rows, notes=(*[PARTIAL] * comparison.partial, *comparison.notes))


def _folded(row: Row, trial: Trial) -> Row:
    row = row.replace(metrics=reported_metrics(row))
    if trial.change is None:
        # Figures from two definitions would only mislead, unless they are what fails the gate.
        hidden = dict.fromkeys(("change", "low", "high") if row.reported is Verdict.UNSURE else ())
        return row.replace(**hidden, trial=None, verdict=row.reported, notes=(*row.notes, *trial.notes))
    version = "old" if trial.definition == "base" else "new"
    gist = f"{_kind(row)}, {_times(1 + trial.change)}× the base's speed. Its {version} version ran on both sides' code."
    if row.verdict in (Verdict.SLOWER, Verdict.FAILED) and trial.verdict is not Verdict.SLOWER:
        return row.replace(trial=None, notes=(*row.notes, gist))
    # An edited row's own notes explain numbers that are no longer shown.
    notes = gist, *(row.notes if row.change is None else ()), *trial.notes
    numbers = {name: value for name, value in trial if name not in ("definition", "verdict", "notes", "metrics")}
    return row.replace(**numbers, trial=None, verdict=row.reported, notes=notes)


def _kind(row: Row) -> str:
    if row.verdict is Verdict.SKIPPED:
        return "A newly skipped benchmark" if row.head is None else "A benchmark that is no longer skipped"
    return _KINDS.get(row.verdict, "An edited benchmark")


def _times(ratio: float) -> str:
    """Two digits, and a third near 1, where two would hide a change past the threshold."""
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2f}" if 0.5 <= ratio < 2 else f"{ratio:#.2g}"
