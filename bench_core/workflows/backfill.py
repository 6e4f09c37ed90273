"""`bench run A..B`: each commit of a range that the store lacks, measured in a copy and stored at once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bench_core.analysis.policies import with_policy
from bench_core.errors import BenchError
from bench_core.measure.session import Session, Suite
from bench_core.project.context import Context
from bench_core.project.git import Repository
from bench_core.project.origin import Origin, find_origin
from bench_core.project.policy import Policy
from bench_core.project.rules import Overrules, binding_rules, settings_at
from bench_core.records import DETACHED, Comparison, Run
from bench_core.store import Store
from bench_core.wording import count, short_commit
from bench_core.workflows.deliver import deliver
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.pairing import Pairing
from bench_core.workflows.run import NOTHING_MEASURED, add_with, as_run, is_useful, news_line
from bench_core.workflows.suite import SuiteOptions, find_suite, other_suite


def backfill(
    context: Context,
    frontend: Frontend,
    span: str,
    options: SuiteOptions,
    typed: Overrules,
    *,
    paired: bool | None = None,
) -> None:
    """Oldest first, so that each commit can be paired with the one before.

    Runs are paired unless `paired` is false. If it is true, a commit that has only plain runs is measured again.
    """
    context = replace(context, env={})  # A CI job's event is about its own commit, and git knows the others.
    repository = context.require_repository()
    commits, end = _commits(repository, span)
    suite, policy = find_suite(context, options), binding_rules(context, typed).policy
    origin = find_origin(repository, suite.folder, suite.settings, head=end)
    for warning in other_suite(suite):
        frontend.tell(f"warning: {warning}")

    with frontend.store(origin.project) as store:
        origins = {commit: _origin_of(repository, commit, origin) for commit in commits}
        lacking = _lacking(store, origin, origins, paired=bool(paired))
        frontend.tell(f"The store lacks {len(lacking)} of the {count(len(commits), 'commit')} in {span}.")
        failed, changes = list[str](), list[str]()
        for number, commit in enumerate(lacking, 1):
            frontend.tell(f"Commit {number} of {len(lacking)}: {short_commit(commit)}")
            try:
                run, news = _measure(
                    context, frontend, store, suite, origins[commit], commit, None if paired is False else policy
                )
            except BenchError as error:
                frontend.tell(f"warning: {short_commit(commit)} is left out: {error}")
                failed.append(short_commit(commit))
                continue
            except (KeyboardInterrupt, SystemExit):
                frontend.tell(f"Stopped at {short_commit(commit)}. Run the same command to go on from there.")
                raise
            deliver(context, frontend, run, partial(add_with, store, news), None)
            changes += map(news_line, news)
    for line in changes:
        frontend.tell(line)
    if lacking and len(failed) == len(lacking):
        raise BenchError(f"no commit could be measured: {', '.join(failed)}")
    if lacking:
        left = f" These could not be measured: {', '.join(failed)}" if failed else ""
        stored = count(len(lacking) - len(failed), "run")
        frontend.tell(f"Stored {stored} of {origin.project} on {origin.testbed}.{left}")


def _commits(repository: Repository, span: str) -> tuple[list[str], str]:
    """The range's first-parent commits, oldest first, and its end as it was typed. With no start, it has them all."""
    start, dots, end = span.partition("..")
    if not dots or end.startswith("."):
        raise BenchError(f"{span!r} is not a range of commits such as v1.0..main. Arguments for pytest go after --")
    older = [f"^{repository.resolve(start)}"] if start else []
    commits = repository.git(
        "rev-list", "--first-parent", "--reverse", *older, repository.resolve(end or "HEAD")
    ).split()
    if not commits:
        raise BenchError(f"{span} holds no commit. The older one comes first, and is itself left out")
    return commits, end or "HEAD"


def _origin_of(repository: Repository, commit: str, origin: Origin) -> Origin:
    """A range that ends on another branch may begin on the default one."""
    if repository.is_on_branch(commit, origin.default_branch):
        return origin.replace(branch=origin.default_branch)
    return origin.replace(branch=DETACHED) if origin.branch == origin.default_branch else origin


def _lacking(store: Store, origin: Origin, origins: dict[str, Origin], *, paired: bool) -> Sequence[str]:
    """A commit of the default branch needs a run that is part of its history."""
    runs = store.runs(origin.project, testbed=origin.testbed, dirty=False)
    anywhere = {run.commit for run in runs}
    in_history = {run.commit for run in runs if run.mainline and (run.paired or not paired)}
    return [c for c, own in origins.items() if c not in (in_history if own.branch == own.default_branch else anywhere)]


def _measure(
    context: Context, frontend: Frontend, store: Store, suite: Suite, origin: Origin, commit: str, policy: Policy | None
) -> tuple[Run, list[Comparison]]:
    """With a `policy`, it is also paired. One that is cut short is dropped whole, so that resuming measures it."""
    repository = context.require_repository()
    with frontend.progress() as progress, Session(suite, progress) as session:
        found = session.run(commit)
        if found.interruption:
            raise found.interruption
        run = as_run(context, origin, found, commit, dirty=False)
        if not is_useful(run):
            raise BenchError(NOTHING_MEASURED)
        if commit == repository.tip(origin.default_branch):
            with suppress(BenchError):  # The checkout's settings measure it, but cannot speak for the project.
                run = with_policy(run, settings_at(context, repository, commit).policy())
        return Pairing(repository, store, session, policy, progress).pair(run) if policy else (run, [])
