"""Whether results pass, and `bench gate`: the action's last step, which runs once the comment is posted."""

from collections.abc import Collection
from pathlib import Path

from bench_core.errors import BenchError, GateFailed
from bench_core.formats import read_comparison
from bench_core.project.context import Context
from bench_core.project.policy import failing_rows, has_answer, offences
from bench_core.project.rules import Overrules, binding_rules
from bench_core.records import Comparison, Verdict
from bench_core.workflows.frontend import Frontend


def conclude(*judged: tuple[Comparison, Collection[str]]) -> None:
    """Return if each comparison passes its gate. Else raise `GateFailed`, or `BenchError` if there is no answer."""
    failing = [(row, fail_on) for comparison, fail_on in judged for row in failing_rows(comparison, fail_on)]
    if failing:
        verdicts = {word for row, fail_on in failing for word in offences(row) if word in fail_on}
        raise GateFailed([row.name for row, _ in failing], verdicts)
    if any(comparison.partial for comparison, _ in judged):
        raise BenchError("measuring was cut short, so this result cannot pass. Measure again")
    # A shard may hold only added or skipped benchmarks; the merged comparison is what must have an answer.
    if not any(has_answer(comparison) or comparison.shard for comparison, _ in judged):
        raise BenchError("no benchmark could be compared, so this says nothing about regressions")


def gate(context: Context, frontend: Frontend, file: Path, typed: Overrules, accept_label: str) -> None:
    from bench_core.github.client import connect

    comparison, event = read_comparison(file), context.event
    base = context.require_repository().resolve(comparison.base.commit or "")
    fail_on = set(binding_rules(context, typed, base, proposed=True).fail_on)
    number = comparison.pr or (event.queued_pr if event else None)
    acceptable = {word for word in fail_on if word == Verdict.SLOWER or word not in set(Verdict)}
    if number and accept_label and (rows := failing_rows(comparison, acceptable)):
        what = "slowdown" if all(offences(row) & acceptable == {Verdict.SLOWER} for row in rows) else "regression"
        # Asked afresh: a merge group's event has no labels, and a repeated job's event has the old ones.
        with connect(context.env) as client:
            accepted = client.pull_request(number).has_label(accept_label)
        if accepted:
            fail_on -= acceptable
            frontend.tell(f"The label {accept_label} accepts the {what}.")
        else:
            frontend.tell(f"If the {what} is intended, add the label {accept_label} to the pull request.")
    conclude((comparison, fail_on))
