"""`bench merge`: the shards of one comparison, joined."""

from collections.abc import Sequence
from pathlib import Path

from bench_core.analysis import shards
from bench_core.formats import read_comparison
from bench_core.project.context import Context
from bench_core.project.rules import Overrules, binding_rules, is_proposed
from bench_core.records import Comparison, Run
from bench_core.store import Receipt
from bench_core.workflows.deliver import check_writable, deliver
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.gate import conclude


def merge(context: Context, frontend: Frontend, files: Sequence[Path], typed: Overrules, output: Path | None) -> None:
    check_writable(output)
    comparison = shards.merge({str(path): read_comparison(path) for path in files})
    rules = binding_rules(context, typed, comparison.base.commit, proposed=is_proposed(context, comparison.pr))
    if rules.warning:
        frontend.tell(f"warning: {rules.warning}")

    def add(records: Sequence[Run | Comparison]) -> list[Receipt]:
        with frontend.store() as store:
            return store.add(records)

    deliver(context, frontend, comparison, add, output)
    conclude((comparison, rules.fail_on))
