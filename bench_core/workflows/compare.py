"""`bench compare`: two revisions of a repository, measured in lock step."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.measure.session import Measurement, Scope, Session, is_dirty
from bench_core.project.context import Context
from bench_core.project.origin import Origin, find_origin
from bench_core.project.policy import Policy
from bench_core.project.revisions import default_base, identified
from bench_core.project.rules import Overrules, binding_rules, is_proposed
from bench_core.records import Comparison, Method, Side
from bench_core.workflows.deliver import check_writable, deliver
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.gate import conclude
from bench_core.workflows.suite import SuiteOptions, find_suite, held_to


@dataclass(frozen=True)
class CompareRequest:
    """Without `head`, the working tree is the head. Without `base`, it is where the head forked."""

    base: str | None
    head: str | None
    suite: SuiteOptions
    rules: Overrules
    base_python: str | None = None
    benchmarks: str | None = None
    everything: bool = False
    pr: int | None = None
    shard: tuple[int, int] | None = None
    output: Path | None = None
    samples: Path | None = None


def compare(context: Context, frontend: Frontend, request: CompareRequest) -> None:
    check_writable(request.output, request.samples)
    repository = context.require_repository()
    for typed in filter(None, (request.base, request.head)):
        if os.path.lexists(context.folder / typed.partition("::")[0]) and not repository.lookup(typed):
            raise BenchError(f"{typed!r} is a path, not a commit. Arguments for pytest go after --")
    suite = find_suite(context, request.suite, request.base_python)
    origin = find_origin(repository, suite.folder, suite.settings, context.event, request.pr, request.head)
    head = repository.resolve(request.head or "HEAD")
    base = repository.resolve(request.base) if request.base else default_base(context, head, origin.default_branch)
    # A clean working tree is copied from its commit like the base, so that nothing but the code differs.
    dirty = not request.head and is_dirty(repository)
    rules = binding_rules(context, request.rules, base, proposed=is_proposed(context, origin.pr))

    notes = []
    if base == head and not dirty:
        notes.append("Both sides are the same commit, so this shows only the noise.")
    if rules.settings != context.settings:
        suite = held_to(suite, rules, request.suite)
        notes.append("This change edits [tool.bench]. Thresholds, mutes and the gate are still the base's.")

    with frontend.store(None if request.shard else origin.project) as store, ExitStack() as clean_up:
        with frontend.progress() as progress:
            # Removing the copies takes a while, so it waits until the result is safe.
            session = clean_up.enter_context(Session(suite, progress))
            trace = not request.everything and (dirty or base != head)
            scope = Scope(shard=request.shard, benchmarks=request.benchmarks, trace=trace)
            measured = session.compare(base, None if dirty else head, rules.policy, scope)
        comparison = paired_comparison(
            measured,
            origin,
            rules.policy,
            base=identified(measured.base, base, repository),
            head=identified(measured.head, head, repository, context.event).replace(dirty=dirty, branch=origin.branch),
        ).replace(time=datetime.now(UTC), notes=(*measured.notes, *notes))
        extras = {request.samples: measured.samples_json()} if request.samples else {}
        deliver(context, frontend, comparison, None if request.shard else store.add, request.output, extras)
    if measured.interruption:
        raise measured.interruption
    conclude((comparison, rules.fail_on))


def paired_comparison(measured: Measurement, origin: Origin, policy: Policy, *, base: Side, head: Side) -> Comparison:
    return Comparison(
        method=Method.PAIRED,
        threshold=policy.threshold,
        project=origin.project,
        testbed=origin.testbed,
        pr=origin.pr,
        base=base,
        head=head,
        shard=measured.shard,
        partial=measured.interruption is not None,
        uncovered=measured.uncovered,
        rows=measured.rows,
    )
