"""A comparison of two runs that were not measured in lock step."""

from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.rows import absent_row, plain_row
from bench_core.judge.files import ALLOWED, files_notes, judge_files
from bench_core.judge.fixed import judge_fixed
from bench_core.judge.history import MIN_RUNS, History, Key, Past, judge_history, summarise
from bench_core.judge.matched import Matched
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Method, Result, Row, Run, Side, Verdict

__all__ = ["compare_fixed", "compare_runs"]

ALPHA = 0.05
"""The chance of a false flag that all the rows of one comparison share."""


def compare_runs(base: Run, head: Run, policy: Policy, history: History | None = None) -> Comparison:
    """By the `history` method for benchmarks that have enough of it, and by `files` for the rest."""
    differences = ", ".join(obstacles(base, head))
    entries = _match_runs(base, head, means=False)
    matches = {key: entry for key, entry in entries.items() if isinstance(entry, Matched)}
    alpha = ALPHA / max(len(matches), 1)
    pasts = summarise(history or {}, matches)
    method = Method.HISTORY if pasts else Method.FILES

    def judge(key: Key, match: Matched) -> Row:
        if differences:
            return plain_row(match.base, match.head, Verdict.INCOMPARABLE, f"The runs differ: {differences}.")
        threshold = policy.threshold_for(match.head.name)
        return _judge(match, pasts.get(key), method, threshold, alpha)

    rows = [policy.mark(judge(key, entry) if isinstance(entry, Matched) else entry) for key, entry in entries.items()]
    notes = []
    if differences:
        notes.append(f"No times are compared, because the runs differ: {differences}.")
    elif matches and not pasts:
        notes += files_notes(rows, policy.threshold, alpha)
    if not differences and any(match.means and match.head.median != match.base.median for match in matches.values()):
        notes.append("One run has no medians, so means are compared on both sides.")
    return _comparison(base, head, method, policy, rows, notes)


def compare_fixed(base: Run, head: Run, policy: Policy) -> Comparison:
    """By the `fixed` method, which also flags changes between different machines."""
    rows = [
        policy.mark(judge_fixed(entry, policy.threshold_for(entry.head.name)) if isinstance(entry, Matched) else entry)
        for entry in _match_runs(base, head, means=True).values()
    ]
    differences = ", ".join(obstacles(base, head))
    notes = [f"The fixed rule ignores that the runs differ: {differences}."] if differences else []
    if policy.threshold >= 1:
        notes.append("Ops/s cannot fall by 100%, so at this threshold the fixed rule flags no slowdown.")
    return _comparison(base, head, Method.FIXED, policy, rows, notes)


def _judge(match: Matched, past: Past | None, method: Method, threshold: float, alpha: float) -> Row:
    if match.single_round:
        return match.row(Verdict.UNSURE, None, "A single round cannot be told from a stall. Measure more rounds.")
    if past:
        return judge_history(match, past, threshold, alpha)
    row = judge_files(match, threshold, alpha)
    if method is Method.FILES:
        return row
    note = f"It has fewer than {MIN_RUNS} runs of history, so {ALLOWED}."
    return row.replace(notes=(note, *row.notes))


def _match_runs(base: Run, head: Run, *, means: bool) -> dict[Key, Matched | Row]:
    """Each benchmark of either run: its two values, or its finished row if there are not two to compare."""
    old, new = ({(result.name, result.unit): result for result in run.results} for run in (base, head))
    return {
        key: absent_row(old.get(key), new.get(key)) or _match_results(old[key], new[key], means) for key in new | old
    }


def _match_results(base: Result, head: Result, means: bool) -> Matched | Row:
    versions = [result.details.get("version") for result in (base, head)]
    if base.higher_is_better != head.higher_is_better:
        reason = "The runs disagree on whether higher is better."
    elif all(versions) and versions[0] != versions[1]:
        reason = "The benchmark's own version changed."
    elif match := Matched.of(base, head, means=means):
        return match
    else:
        reason = "The fixed rule needs means." if means else "One run has only a mean, the other only a median."
    return plain_row(base, head, Verdict.INCOMPARABLE, reason)


def _comparison(base: Run, head: Run, method: Method, policy: Policy, rows: list[Row], notes: list[str]) -> Comparison:
    if changed := ", ".join(caveats(base, head)):
        notes = [*notes, f"A change may also come from {changed}."]
    return Comparison(
        method=method,
        threshold=policy.threshold,
        project=head.project,
        testbed=head.testbed,
        pr=head.pr,
        base=_side(base),
        head=_side(head),
        time=head.time,
        notes=tuple(notes),
        rows=tuple(rows),
    )


def _side(run: Run) -> Side:
    return Side(**{name: getattr(run, name) for name in Side.model_fields.keys() & Run.model_fields.keys()})
