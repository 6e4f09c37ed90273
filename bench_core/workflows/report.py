"""`bench report`: where a pull request or a commit stands, from the store."""

from dataclasses import dataclass

from bench_core import wording
from bench_core.analysis.baselines import NoBaselineError
from bench_core.analysis.pulls import Push, against_base, commit_of, measured_since, read_pushes, standing
from bench_core.errors import BenchError
from bench_core.project.context import Context
from bench_core.project.rules import Overrules, Rules, binding_rules
from bench_core.store import MIN_COMMIT_PREFIX, Store
from bench_core.workflows.frontend import Frontend
from bench_core.workflows.gate import conclude
from bench_core.workflows.policy import is_home, reading_policy
from bench_core.workflows.reading import pick_project


@dataclass(frozen=True)
class ReportRequest:
    """With `single`, more than one testbed is an error."""

    pr: int | None
    commit: str | None
    testbed: str | None
    project: str | None
    rules: Overrules
    single: bool


def report(context: Context, frontend: Frontend, request: ReportRequest) -> None:
    if request.pr is None and not request.commit:
        raise BenchError("say what to report on, with --pr N or --commit SHA")
    judged, missing = [], []
    warnings: list[str] = []
    with frontend.store() as store:
        pushes = _pushes(context, store, request)
        for push in standing(pushes):
            rules = binding_rules(context, request.rules, push.stored.base, proposed=push.stored.pr is not None)
            policy = rules.policy
            if not _has_own_rules(context, store, push, rules):
                policy = reading_policy(context, store, push.stored.project, request.rules.threshold)
            warnings += filter(None, [rules.warning])
            if rules.settings != context.settings:
                warnings.append("a pull request goes by its base's [tool.bench], which differs from this checkout's")
            if earlier := measured_since(pushes, push):
                warnings.append(
                    f"an earlier push, {wording.short_commit(commit_of(earlier) or '')}, was measured after this one. "
                    "If the branch went back to it, ask for it with --commit"
                )
            try:
                judged.append((against_base(store, push.stored, policy), rules.fail_on))
            except NoBaselineError as error:
                missing.append(str(error))
    if not judged:
        raise BenchError("\n       ".join(missing))
    for comparison, _ in judged:
        if request.rules.threshold not in (None, comparison.threshold):
            raise BenchError(
                f"the stored comparison was judged at {wording.threshold(comparison.threshold)} and keeps no "
                "samples, so --threshold cannot change it. Run `bench compare` again"
            )
    if request.single and len(judged) > 1:
        listing = ", ".join(comparison.testbed for comparison, _ in judged)
        raise BenchError(f"the JSON holds one comparison: choose a testbed with --testbed. They are {listing}")
    for comparison, _ in judged:
        frontend.show(comparison)
    for reason in dict.fromkeys([*missing, *warnings]):
        frontend.tell(f"warning: {reason}")
    conclude(*judged)


def _has_own_rules(context: Context, store: Store, push: Push, rules: Rules) -> bool:
    """Whether the rules are the project's: those of its base commit, or of its own folder."""
    return rules.settings != context.settings or is_home(context, store, push.stored.project)


def _pushes(context: Context, store: Store, request: ReportRequest) -> list[Push]:
    project, pr, typed, testbed = (
        pick_project(context, store, request.project),
        request.pr,
        request.commit,
        request.testbed,
    )
    commit = (context.repository.lookup(typed) if typed and context.repository else None) or typed
    pushes = read_pushes(store, project, pr=pr, commit=commit)
    if found := [push for push in pushes if not testbed or push.stored.testbed == testbed]:
        return found
    subject = " at ".join([*([f"pull request {pr}"] if pr else []), *([f"commit {typed}"] if typed else [])])
    where = f" on testbed {testbed!r}. Its testbeds are {', '.join(store.testbeds(project))}" if testbed else ""
    if commit and len(commit) < MIN_COMMIT_PREFIX:
        where += f". The start of an id needs {MIN_COMMIT_PREFIX} digits or more"
    raise BenchError(f"{project} has no run or comparison of {subject}{where}")
