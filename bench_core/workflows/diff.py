"""`bench diff`: two result files, compared."""

from pathlib import Path

from pydantic import ValidationError

from bench_core.analysis.runs import compare_fixed, compare_runs
from bench_core.errors import BenchError
from bench_core.formats import read_run
from bench_core.formats.problems import explain
from bench_core.formats.readings import with_declared
from bench_core.project.context import Context
from bench_core.project.provenance import Overrides
from bench_core.project.rules import Overrules, binding_rules
from bench_core.project.settings import declared_metrics
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.gate import conclude


def diff(
    context: Context, frontend: Frontend, old: Path, new: Path, *, fixed: bool, typed: Overrules, labels: Overrides
) -> None:
    rules, settings = binding_rules(context, typed), context.settings
    declared = list(declared_metrics(settings).values())
    base, head = (with_declared(read_run(path), declared) for path in (old, new))
    try:
        comparison = (compare_fixed if fixed else compare_runs)(base, head, rules.policy)
        comparison = comparison.replace(
            base=comparison.base.replace(file=str(old)),
            head=comparison.head.replace(file=str(new)),
            pr=labels.pr or comparison.pr,
            testbed=labels.testbed or settings.testbed or comparison.testbed,
            project=labels.project or settings.project or comparison.project,
        )
    except ValidationError as error:
        raise BenchError(explain(error, None)) from error
    for warning in rules.policy.idle_patterns([row.name for row in comparison.rows]):
        frontend.tell(f"warning: {warning}")
    frontend.show(comparison)
    conclude((comparison, rules.fail_on))
