"""`bench run`: the working tree, measured on its own and stored."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from bench_core.analysis.baselines import against_baseline
from bench_core.analysis.policies import with_policy
from bench_core.errors import BenchError, GateFailed
from bench_core.measure.session import Results, Session, is_dirty
from bench_core.project.context import Context
from bench_core.project.origin import Origin, find_origin
from bench_core.project.policy import matches
from bench_core.project.revisions import default_base, identified
from bench_core.project.rules import Overrules, binding_rules, is_proposed
from bench_core.records import DETACHED, Comparison, Run, Status, Verdict
from bench_core.report.answers import sentence
from bench_core.store import Receipt, Store
from bench_core.wording import short_commit
from bench_core.workflows.deliver import check_writable, deliver
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.gate import conclude
from bench_core.workflows.pairing import Pairing
from bench_core.workflows.suite import SuiteOptions, find_suite, other_suite

NOTHING_MEASURED = "no benchmark could be measured, so the run was not stored"


def run(
    context: Context,
    frontend: Frontend,
    options: SuiteOptions,
    typed: Overrules,
    pr: int | None,
    output: Path | None,
    *,
    paired: bool = False,
) -> None:
    """With `paired`, a commit of the default branch is also compared in lock step with the last measured one."""
    check_writable(output)
    # A repository that git refuses to read must not pass for none: the run would be stored without its commit.
    in_git = any((folder / ".git").exists() for folder in (context.folder, *context.folder.parents))
    repository = context.require_repository() if in_git else None
    if paired and repository is None:
        raise BenchError("--paired compares commits, so it needs a git repository")
    suite = find_suite(context, options)
    policy = binding_rules(context, typed).policy  # A mistyped gate is refused before the long work.
    origin = find_origin(repository, suite.folder, suite.settings, context.event, pr)
    commit = repository.lookup("HEAD") if repository else None
    dirty = is_dirty(repository) if repository else False
    if repository and commit and origin.branch == DETACHED and repository.is_on_branch(commit, origin.default_branch):
        origin = origin.replace(branch=origin.default_branch)

    with frontend.store(origin.project) as store, ExitStack() as clean_up:
        with frontend.progress() as progress:
            session = clean_up.enter_context(Session(suite, progress))
            found = session.run(None if dirty else commit)
            measured = with_policy(as_run(context, origin, found, commit, dirty=dirty), context.settings.policy())
            interruption, news = found.interruption, list[Comparison]()
            if paired and repository and is_useful(measured) and not interruption:
                try:
                    pairing = Pairing(repository, store, session, policy, progress)
                    measured, news = pairing.pair(measured, context.event.previous if context.event else None)
                except (KeyboardInterrupt, SystemExit, BenchError) as error:  # The run itself is whole, and is kept.
                    interruption = error
        idle = [] if options.narrow else policy.idle_patterns([result.name for result in found.results])
        for warning in (*other_suite(suite), *idle):
            frontend.tell(f"warning: {warning}")
        add = partial(add_with, store, news) if is_useful(measured) else None
        receipt = deliver(context, frontend, measured, add, output)
        if receipt:
            frontend.tell(f"Stored as run {receipt.id} of {measured.project} on {measured.testbed}.")
        if interruption:
            raise interruption
        if receipt is None:
            raise BenchError(NOTHING_MEASURED)
        for line in map(news_line, news):
            frontend.tell(line)
        # The gate in the settings is for comparisons: a first run has no baseline, and must not fail for that.
        if typed.fail_on:
            _gate(context, frontend, store, measured, receipt.id, typed)


def as_run(context: Context, origin: Origin, found: Results, commit: str | None, *, dirty: bool) -> Run:
    """With its place in history, and the base that `compare` would take. A run is worth storing without one."""
    repository = context.repository if commit else None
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
    if repository is None or commit is None:
        return measured
    base = None
    with suppress(BenchError):
        base = None if measured.mainline else default_base(context, commit, measured.default_branch)
    return measured.replace(
        commit_time=repository.commit_time(commit), ancestors=repository.ancestors(commit), base=base
    )


def is_useful(measured: Run) -> bool:
    return any(result.status is Status.MEASURED for result in measured.results)


def news_line(comparison: Comparison) -> str:
    base, head = (short_commit(side.commit or "") for side in (comparison.base, comparison.head))
    return f"{base}..{head}: {sentence(comparison)}. `bench report --commit {head}` says more."


def add_with(store: Store, news: Sequence[Comparison], records: Sequence[Run | Comparison]) -> list[Receipt]:
    """Store the records and `news` all at once, and give the records' receipts."""
    return store.add([*records, *news])[: len(records)]


def _gate(context: Context, frontend: Frontend, store: Store, measured: Run, run_id: int, typed: Overrules) -> None:
    rules = binding_rules(context, typed, measured.base, proposed=is_proposed(context, measured.pr))
    if rules.warning:
        frontend.tell(f"warning: {rules.warning}")
    failed = [r.name for r in measured.results if r.status is Status.FAILED and not matches(r.name, rules.policy.mute)]
    if failed and Verdict.FAILED in rules.fail_on:
        raise GateFailed(failed, [Verdict.FAILED])
    if set(rules.fail_on) - {Verdict.FAILED}:
        conclude((against_baseline(store, run_id, rules.policy), rules.fail_on))
