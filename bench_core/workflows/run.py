"""`bench run`: the working tree, measured on its own and stored."""

from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from bench_core.analysis.baselines import against_baseline
from bench_core.errors import BenchError, GateFailed
from bench_core.measure.session import Session, is_dirty
from bench_core.project.context import Context
from bench_core.project.origin import find_origin
from bench_core.project.policy import matches
from bench_core.project.revisions import default_base, identified
from bench_core.project.rules import Overrules, binding_rules, is_proposed
from bench_core.records import Run, Status, Verdict
from bench_core.store import Store
from bench_core.workflows.deliver import check_writable, deliver
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.gate import conclude
from bench_core.workflows.suite import SuiteOptions, find_suite, other_suite


def run(
    context: Context, frontend: Frontend, options: SuiteOptions, typed: Overrules, pr: int | None, output: Path | None
) -> None:
    check_writable(output)
    # A repository that git refuses to read must not pass for none: the run would be stored without its commit.
    in_git = any((folder / ".git").exists() for folder in (context.folder, *context.folder.parents))
    repository = context.require_repository() if in_git else None
    suite = find_suite(context, options)
    policy = binding_rules(context, typed).policy  # A mistyped gate is refused before the long work.
    origin = find_origin(repository, suite.folder, suite.settings, context.event, pr)
    commit = repository.lookup("HEAD") if repository else None
    dirty = is_dirty(repository) if repository else False

    with frontend.store(origin.project) as store, ExitStack() as clean_up:
        with frontend.progress() as progress:
            found = clean_up.enter_context(Session(suite, progress)).run(None if dirty else commit)
        idle = [] if options.narrow else policy.idle_patterns([result.name for result in found.results])
        for warning in (*other_suite(suite), *idle):
            frontend.tell(f"warning: {warning}")
        side = identified(found.side, commit, repository, context.event)
        measured = Run(
            **dict(origin),
            **side.model_dump(include={"commit", "message", "environment", "protocol"}),
            dirty=dirty,
            time=datetime.now(UTC),
            details={"measured": side.measured} if side.measured else {},
            partial=found.interruption is not None,
            results=found.results,
        )
        measured = _placed(context, measured, commit) if commit else measured
        useful = any(result.status is Status.MEASURED for result in found.results)
        receipt = deliver(context, frontend, measured, store.add if useful else None, output)
        if found.interruption:
            raise found.interruption
        if receipt is None:
            raise BenchError("no benchmark could be measured, so the run was not stored")
        frontend.tell(f"Stored as run {receipt.id} of {measured.project} on {measured.testbed}.")
        # The gate in the settings is for comparisons: a first run has no baseline, and must not fail for that.
        if typed.fail_on:
            _gate(context, frontend, store, measured, receipt.id, typed)


def _placed(context: Context, measured: Run, commit: str) -> Run:
    """With its place in history, and the base that `compare` would take. A run is worth storing without one."""
    repository, base = context.require_repository(), None
    with suppress(BenchError):
        base = None if measured.mainline else default_base(context, commit, measured.default_branch)
    return measured.replace(
        commit_time=repository.commit_time(commit), ancestors=repository.ancestors(commit), base=base
    )


def _gate(context: Context, frontend: Frontend, store: Store, measured: Run, run_id: int, typed: Overrules) -> None:
    rules = binding_rules(context, typed, measured.base, proposed=is_proposed(context, measured.pr))
    if rules.warning:
        frontend.tell(f"warning: {rules.warning}")
    failed = [r.name for r in measured.results if r.status is Status.FAILED and not matches(r.name, rules.policy.mute)]
    if failed and Verdict.FAILED in rules.fail_on:
        raise GateFailed(failed, [Verdict.FAILED])
    if set(rules.fail_on) - {Verdict.FAILED}:
        conclude((against_baseline(store, run_id, rules.policy), rules.fail_on))
