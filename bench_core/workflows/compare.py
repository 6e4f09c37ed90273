"""`bench compare`: two revisions of a repository, measured in lock step."""

import os
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from bench_core.analysis.headlines import gist
from bench_core.analysis.moves import Kind
from bench_core.errors import BenchError
from bench_core.measure.session import Measurement, Scope, Session, is_dirty
from bench_core.project.context import Context
from bench_core.project.origin import Origin, find_origin
from bench_core.project.policy import Policy
from bench_core.project.revisions import default_base, identified
from bench_core.project.rules import binding_rules, is_proposed
from bench_core.records import Comparison, Method, Side, Verdict
from bench_core.wording import count
from bench_core.workflows.again import remember, repeated
from bench_core.workflows.compare_request import CompareRequest
from bench_core.workflows.costs import read_costs
from bench_core.workflows.deliver import check_writable, deliver
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.gate import conclude
from bench_core.workflows.suite import find_suite, held_to, other_suite

_INTERPRETERS = "what their interpreters and packages change"


def compare(context: Context, frontend: Frontend, request: CompareRequest) -> None:
    check_writable(request.output, request.samples)
    if request.again:
        context, request = repeated(context, request)
        frontend.tell(f"Measuring {count(len(request.only), 'benchmark')} again, with the working tree as the head.")
    costs = read_costs(request.costs) if request.costs else {}
    repository = context.require_repository()
    for typed in filter(None, (request.base, request.head)):
        if os.path.lexists(context.folder / typed.partition("::")[0]) and not repository.lookup(typed):
            raise BenchError(
                f"{typed!r} is a path, not a commit. Arguments for pytest go after --, as does any selection"
            )
    suite = find_suite(context, request.suite, request.base_python)
    origin = find_origin(repository, suite.folder, suite.settings, context.event, request.pr, request.head)
    head = repository.resolve(request.head or "HEAD")
    base = repository.resolve(request.base) if request.base else default_base(context, head, origin.default_branch)
    # A clean working tree is copied from its commit like the base, so that nothing but the code differs.
    dirty = not request.head and is_dirty(repository)
    rules = binding_rules(context, request.rules, base, proposed=is_proposed(context, origin.pr))

    notes = other_suite(suite)
    if base == head and not dirty:
        two = request.base_python not in (None, suite.settings.python)
        notes.append(f"Both sides are the same commit, so this shows {_INTERPRETERS if two else 'only the noise'}.")
    if rules.settings != context.settings:
        suite = held_to(suite, rules, request.suite)
        notes.append("This change edits [tool.bench]. Thresholds, mutes and the gate are still the base's.")
    gated = (*suite.settings.fail_on, *rules.fail_on)
    suite = replace(suite, settings=suite.settings.model_copy(update={"fail_on": gated}))

    # Whoever names a benchmark wants it measured, whatever the change reaches.
    trace = not (request.everything or request.only) and (dirty or base != head)
    scope = Scope(
        request.shard, costs, request.only or None, request.benchmarks, trace=trace, narrowed=request.suite.narrow
    )
    whole = not (request.shard or request.only)
    with frontend.store(origin.project if whole else None) as store, ExitStack() as clean_up:
        with frontend.progress() as progress:
            # Removing the copies takes a while, so it waits until the result is safe.
            session = clean_up.enter_context(Session(suite, progress))
            measured = session.compare(base, None if dirty else head, rules.policy, scope)
        comparison = paired_comparison(
            measured,
            origin,
            rules.policy,
            base=identified(measured.base, base, repository),
            head=identified(measured.head, head, repository, context.event).replace(dirty=dirty, branch=origin.branch),
        ).replace(time=datetime.now(UTC), notes=(*measured.notes, *notes), arguments=request.suite.pytest_args or ())
        comparison = comparison.replace(options=request.suite.to_repeat)
        if request.only:
            comparison = _as_selection(comparison, request)
        extras = {request.samples: measured.samples_json()} if request.samples else {}
        try:
            deliver(context, frontend, comparison, store.add if whole else None, request.output, extras)
        finally:
            remember(context, frontend, replace(request, base=base), comparison)
    if request.shard:
        frontend.tell("This is shard {} of {}. `bench merge` joins the shards' --output files.".format(*request.shard))
    elif not context.event and any(gist(row) in (Verdict.SLOWER, Kind.WORSE) for row in comparison.rows):
        frontend.tell("After a fix, `bench compare --again` measures the open rows with your working tree.")
    if measured.interruption:
        raise measured.interruption
    conclude((comparison, rules.fail_on))


def _as_selection(comparison: Comparison, request: CompareRequest) -> Comparison:
    """It says that it is one, and names no pull request, for which it could not speak."""
    found = {row.name for row in comparison.rows}
    notes = [f"This is a selection of {count(len(found), 'benchmark')}, and says nothing about the rest of the suite."]
    if missing := [name for name in request.only if name not in found]:
        unknown = f"has a benchmark called {' or '.join(map(repr, missing))}"
        if not request.again:
            raise BenchError(f"neither side {unknown}. --only takes a row's whole name, as --format json gives it")
        if not found:
            raise BenchError(f"neither side {unknown} any more. Run `bench compare` without --again")
        notes.append(f"Neither side {unknown} any more.")
    return comparison.replace(pr=None, notes=(*notes, *comparison.notes))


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
