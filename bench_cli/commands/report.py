"""`bench report`: print what the store knows about a pull request or a commit."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench_cli.options import (
    DbOption,
    FailOnOption,
    Format,
    FormatOption,
    ProjectOption,
    PrOption,
    ServerOption,
    TestbedOption,
    ThresholdOption,
)
from bench_core.errors import BenchError

if TYPE_CHECKING:
    from bench_core.project.policy import Policy
    from bench_core.records import Comparison
    from bench_core.store import Store

app = typer.Typer()


@app.command()
def report(
    pr: PrOption = None,
    commit: Annotated[str | None, typer.Option(metavar="SHA", help="The head commit, or the start of its id.")] = None,
    threshold: ThresholdOption = None,
    fail_on: FailOnOption = None,
    style: FormatOption = Format.TABLE,
    testbed: TestbedOption = None,
    project: ProjectOption = None,
    db: DbOption = None,
    server: ServerOption = None,
) -> None:
    """Print the stored comparison of a pull request or a commit.

    Where only a run is stored, it is compared with the default branch's run at its base commit.
    """
    from bench_cli.output import conclude, gate, print_comparison, tell
    from bench_cli.stores import open_store, pick_project
    from bench_core.analysis.baselines import NoBaselineError
    from bench_core.project.git import Repository
    from bench_core.project.settings import load_settings
    from bench_core.store import MIN_COMMIT_PREFIX

    if pr is None and not commit:
        raise BenchError("say what to report on, with --pr N or --commit SHA")
    settings = load_settings(Path.cwd())
    failing = gate(fail_on, settings)
    repository = Repository.find(Path.cwd())
    revision = (repository.lookup(commit) if repository and commit else None) or commit
    comparisons, missing = [], []
    with open_store(db, server) as store:
        name = pick_project(store, project)
        labels = store.testbeds(name)
        for label in [testbed] if testbed else labels:
            try:
                found = _newest(store, name, label, pr, revision, settings.policy(threshold), threshold)
            except NoBaselineError as error:
                missing.append(error)
            else:
                comparisons += [found] if found else []
    if not comparisons and not missing:
        subject = " at ".join([*([f"pull request {pr}"] if pr else []), *([f"commit {commit}"] if commit else [])])
        where = f" on testbed {testbed!r}. Its testbeds are {', '.join(labels)}" if testbed else ""
        if revision and len(revision) < MIN_COMMIT_PREFIX:
            where += f". The start of an id needs {MIN_COMMIT_PREFIX} digits or more"
        raise BenchError(f"{name} has no run or comparison of {subject}{where}")
    if style is Format.JSON and len(comparisons) > 1:
        listing = ", ".join(comparison.testbed for comparison in comparisons)
        raise BenchError(f"the JSON holds one comparison: choose a testbed with --testbed. They are {listing}")
    for index, comparison in enumerate(comparisons):
        print(end="\n" if index else "")
        print_comparison(comparison, style)
    if not comparisons:
        raise BenchError("\n       ".join(map(str, missing)))
    for reason in missing:
        tell(f"warning: {reason}")
    conclude(comparisons, failing)


def _newest(
    store: "Store",
    project: str,
    testbed: str,
    pr: int | None,
    commit: str | None,
    policy: "Policy",
    threshold: float | None,
) -> "Comparison | None":
    """The latest push's comparison or, if that push has only a run, the run against its baseline."""
    from bench_core import wording
    from bench_core.analysis.baselines import against_baseline

    runs = store.runs(project, testbed=testbed, pr=pr, commits=[commit] if commit else None)
    stored = store.comparisons(project, testbed=testbed, pr=pr, commit=commit)
    if commit and len(ids := {run.commit for run in runs} | {each.head for each in stored}) > 1:
        whole = {each for each in ids if each and not any(o and o != each and o.startswith(each) for o in ids)}
        if commit in ids:
            runs, stored = [r for r in runs if r.commit == commit], [c for c in stored if c.head == commit]
        elif len(whole) > 1:
            raise BenchError(f"{commit} is the start of {len(whole)} commits. Give more of the id")
    # A commit is asked about as it was committed. Uncommitted changes on top of it count only if that is all.
    if commit and not (all(r.dirty for r in runs) and all(c.dirty for c in stored)):
        runs, stored = [r for r in runs if not r.dirty], [c for c in stored if not c.dirty]
    run = max(runs, key=lambda each: (each.time, each.id), default=None)
    if run and not (stored and (stored[-1].head == run.commit or stored[-1].time >= run.time)):
        return against_baseline(store, run.id, policy)
    if not stored:
        return None
    comparison = store.comparison(stored[-1].id)
    if threshold is not None and threshold != comparison.threshold:
        raise BenchError(
            f"the stored comparison was judged at {wording.threshold(comparison.threshold)} and keeps no "
            "samples, so --threshold cannot change it. Run `bench compare` again"
        )
    return comparison
