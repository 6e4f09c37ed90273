"""The action's steps that are no command of `bench`. The first argument names one, and it runs in the tool's Python."""

import os
import sys
from contextlib import closing
from pathlib import Path

from bench_core import RemoteStore, read_run
from bench_core.archive.branch import BRANCH, Branch
from bench_core.errors import BenchError
from bench_core.github import pages
from bench_core.github.client import connect
from bench_core.github.job import repository_address, write_summary
from bench_core.project.context import Context
from bench_core.records import Status
from bench_core.report.links import Links
from bench_db import Database, SqlStore

_RECENT_RUNS = 50
env = os.environ


def copy_recent_runs() -> None:
    """From the server into the job's own store, so that the step which measures needs no token."""
    project = Context().settings.project or env["GITHUB_REPOSITORY"]
    with closing(RemoteStore(env["BENCH_SERVER"], env.get("BENCH_TOKEN"))) as server, _own_store() as database:
        recent = server.runs(project, testbed=env["TESTBED"], mainline=True, last=_RECENT_RUNS)
        SqlStore(database).add(server.run(summary.id) for summary in recent)


def save_run() -> None:
    """The printed run goes into the artifact, with the comparison that was stored beside it.

    One in which every benchmark failed is kept too, although its job fails: it is what raises their alert.
    """
    folder = Path(env["FOLDER"])
    run = read_run(folder / "printed")
    if run.partial or not any(result.status in (Status.MEASURED, Status.FAILED) for result in run.results):
        return
    (folder / "printed").rename(folder / "run.json")
    with _own_store() as database:
        store = SqlStore(database)
        for summary in store.comparisons(run.project, testbed=run.testbed, commit=run.commit):
            if summary.base in run.paired and summary.pr == run.pr:
                comparison = store.comparison(summary.id)
                (folder / f"paired-{summary.id}.json").write_text(comparison.model_dump_json(), encoding="utf-8")
                write_summary(comparison, Links(repository=repository_address(env)), env)


def find_site() -> None:
    with connect(env) as client:
        site = pages.find_site(client)
    if not pages.may_be_ours(site):
        raise BenchError(f"{site.address} is not known to be the benchmarks' site")
    _output("address", site.address)


def check_site() -> None:
    """Gives the archive's tip as the `version` to publish, unless there is nothing new."""
    repository = Context().require_repository()
    pages.refuse_rivals(repository.root)
    with connect(env) as client:
        pages.require_ours(client, private=env["PRIVATE"] == "true", replace=env["REPLACE"] == "true")
        tip = Branch(repository).fetch()
        if tip is None:
            # GitHub would list a job that passed as a deployment, which the next job would take for another site.
            raise BenchError(f"there is no branch {BRANCH} to publish yet. A push to the default branch starts it")
        if pages.is_deployed(client, tip):
            print("The archive has nothing new to publish. The site changes with the archive's next record.")
        else:
            _output("version", tip)


def deploy_site() -> None:
    with connect(env) as client:
        pages.deploy(client, int(env["ARTIFACT"]), env["VERSION"], env)
        print(f"Published {pages.find_site(client).address}")


def _own_store() -> closing[Database]:
    return closing(Database(str(Path(env["FOLDER"], "bench.db"))))


def _output(name: str, value: str) -> None:
    with Path(env["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        print(f"{name}={value}", file=outputs)


if __name__ == "__main__":
    steps = {step.__name__: step for step in (copy_recent_runs, save_run, find_site, check_site, deploy_site)}
    try:
        steps[sys.argv[1]]()
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
