"""The JSON API. Lists of runs, comparisons and points come newest first."""

from collections.abc import Callable, Sequence
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any, Literal

import numpy as np
from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field
from pydantic_core import to_json

from bench_core import api
from bench_core.analysis.baselines import NoBaselineError
from bench_core.analysis.pulls import read_pushes, standing
from bench_core.edits import Edit
from bench_core.records import SECONDS, Comparison, Label, Name, PullNumber, Record, Run
from bench_core.store import ComparisonSummary, Item, NotFoundError, Point, Receipt, RunSummary, Series
from bench_dashboard import upload
from bench_dashboard.access import BearerDep, ReaderDep, WriterDep
from bench_dashboard.site import SiteDep

_PROBLEMS = {
    400: "The request cannot be read.",
    401: "A token is needed, or the one given is unknown or revoked.",
    403: "The token is for another project, or is read-only.",
    404: "There is no such thing.",
    422: "A parameter or a record is not valid.",
    503: "The database cannot be used just now. Try again.",
}
_RECORD = {"anyOf": [{"$ref": f"#/components/schemas/{name}"} for name in ("Run", "Comparison", "Edit")]}


def _responses(problems: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": api.Problem, "description": text} for status, text in problems.items()}


router = APIRouter(prefix=api.PREFIX, responses=_responses(_PROBLEMS))
IdPath = Annotated[int, Path(ge=1, lt=2**31)]
RunIds = Annotated[list[api.Id], Query(max_length=api.MAX_VALUE_RUNS)]
Original = Annotated[bool, Query(description="With the names that it was stored with, whatever was renamed since.")]


class Health(Record):
    status: Literal["ok"]


class ComparisonQuery(api.Listing):
    commit: Label | None = Field(None, description="The head's id, or its beginning.")
    pr: PullNumber | None = None


class HistoryQuery(api.Listing):
    name: Name
    unit: Label = SECONDS
    metric: Label | None = Field(None, description="One of its other metrics, in `unit`. The value is the `median`.")


class SeriesQuery(Record):
    project: Label
    cursor: api.Id | None = None
    limit: api.Limit = api.MAX_PAGE
    metrics: bool = Field(False, description="The benchmarks' other metrics instead.")


def _page(found: Sequence[api.Item], limit: int, id_of: Callable[[api.Item], int]) -> dict[str, Any]:
    """`found` is oldest first, with one more than `limit` if another page follows."""
    items = found[::-1][:limit]
    return {"items": items, "next": id_of(items[-1]) if len(found) > limit else None}


@router.get("/health")
def health(site: SiteDep) -> Health:
    """Whether the server can read its database. It needs no token."""
    site.store.projects()
    return Health(status="ok")


@router.get("/access")
def access(_: ReaderDep, token: BearerDep) -> api.Access:
    """Check a token."""
    project, can_write = (token.project, token.can_write) if token else (None, False)
    return api.Access(project=project, can_write=can_write, metrics=True, edits=True)


@router.post(
    "/records",
    responses=_responses({413: "A limit is exceeded.", 415: "The encoding is not gzip."}),
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": _RECORD}}}},
)
async def add_records(request: Request, site: SiteDep, token: WriterDep) -> list[Receipt]:
    """Store a run, a comparison or an edit. As `application/x-ndjson`, one per line: all of them or none.

    The body may be gzip. Content that is stored already is acknowledged with `new: false`.
    """
    lines = request.headers.get("Content-Type", "").lower().startswith(api.JSON_LINES)
    with SpooledTemporaryFile(2**20) as spool:
        await upload.receive(request, spool)

        def store() -> list[Receipt]:
            return site.store.restore(upload.records(upload.unpack(spool), lines=lines, project=token.project))

        receipts = await to_thread.run_sync(store, limiter=site.upload_turns)
    site.findings.prepare_soon(token.project)
    return receipts


@router.get("/projects")
def list_projects(site: SiteDep, reader: ReaderDep) -> list[str]:
    return [project for project in site.store.projects() if reader.sees(project)]


@router.get("/testbeds")
def list_testbeds(site: SiteDep, reader: ReaderDep, project: Label) -> list[str]:
    reader.require(project)
    return site.store.testbeds(project)


@router.get("/runs", response_model=api.Page[RunSummary])
def list_runs(site: SiteDep, reader: ReaderDep, query: Annotated[api.RunQuery, Query()]) -> Any:
    """Runs in commit order, newest first."""
    return search_runs(site, reader, query)


@router.post("/runs/search", response_model=api.Page[RunSummary])
def search_runs(site: SiteDep, reader: ReaderDep, query: api.RunQuery) -> Any:
    """The same as `GET /runs`, for a list of commits that is too long for a URL."""
    reader.require(query.project)
    found = site.store.runs(
        query.project,
        testbed=query.testbed,
        commits=query.commit,
        pr=query.pr,
        mainline=query.mainline,
        dirty=query.dirty,
        before=query.cursor,
        last=query.limit + 1,
    )
    return _page(found, query.limit, lambda run: run.id)


@router.get("/runs/{run_id}")
def get_run(site: SiteDep, reader: ReaderDep, run_id: IdPath, original: Original = False) -> Run:
    reader.require(site.store.run_summary(run_id).project)
    return site.store.run(run_id, original=original)


@router.get("/comparisons", response_model=api.Page[ComparisonSummary])
def list_comparisons(site: SiteDep, reader: ReaderDep, query: Annotated[ComparisonQuery, Query()]) -> Any:
    reader.require(query.project)
    found = site.store.comparisons(
        query.project,
        testbed=query.testbed,
        commit=query.commit,
        pr=query.pr,
        before=query.cursor,
        last=query.limit + 1,
    )
    return _page(found, query.limit, lambda comparison: comparison.id)


@router.get("/comparisons/{comparison_id}")
def get_comparison(site: SiteDep, reader: ReaderDep, comparison_id: IdPath, original: Original = False) -> Comparison:
    comparison = site.store.comparison(comparison_id, original=original)
    reader.require(comparison.project)
    return comparison


@router.get("/pulls/{number}")
def get_pull(site: SiteDep, reader: ReaderDep, number: IdPath, project: Label) -> list[api.Standing]:
    """Where a pull request stands on each testbed: what its page and `bench report` show."""
    reader.require(project)
    found = []
    for push in standing(read_pushes(site.store, project, pr=number)):
        comparison = problem = None
        try:
            comparison = site.findings.against_base(push.stored)
        except NoBaselineError as error:
            problem = str(error)
        found.append(api.Standing(testbed=push.stored.testbed, comparison=comparison, problem=problem))
    if not found:
        raise NotFoundError(f"the project {project!r} has nothing stored for pull request {number}")
    return found


@router.get("/series")
def list_series(site: SiteDep, reader: ReaderDep, query: Annotated[SeriesQuery, Query()]) -> api.Page[Series]:
    """A project's benchmarks, in the order in which they first appeared."""
    reader.require(query.project)
    found = site.store.series_after(query.project, query.cursor or 0, query.limit + 1, metrics=query.metrics)
    ids = sorted(found)[: query.limit]
    return api.Page[Series](items=[found[i] for i in ids], next=ids[-1] if len(found) > len(ids) else None)


@router.get("/history", response_model=api.Page[Point])
def get_history(site: SiteDep, reader: ReaderDep, query: Annotated[HistoryQuery, Query()]) -> Any:
    """One benchmark over the default branch's runs, newest first."""
    reader.require(query.project)
    found = site.store.history(
        query.project,
        query.name,
        query.unit,
        testbed=query.testbed,
        before=query.cursor,
        last=query.limit + 1,
        metric=query.metric,
    )
    return _page(found, query.limit, lambda point: point.run.id)


@router.get("/values", response_model=list[api.SeriesValues])
def get_values(site: SiteDep, reader: ReaderDep, run: RunIds, metrics: bool = False) -> Response:
    """The median, or else the mean, of every benchmark in each of the runs. With `metrics`, their other metrics."""
    for project in site.store.projects_of(run):
        reader.require(project)
    lines = [
        {"series": series, "values": values.tolist()}
        for series, values in site.store.values(run, metrics=metrics).items()
    ]
    return Response(to_json(lines, inf_nan_mode="null"), media_type="application/json")


@router.get("/ratios", response_model=list[api.SeriesRatios])
def get_ratios(
    site: SiteDep, reader: ReaderDep, run: RunIds, metrics: bool = False, name: Name | None = None
) -> Response:
    """What lock step found in each of the runs, for every benchmark or for the one named."""
    for project in site.store.projects_of(run):
        reader.require(project)
    lines = []
    for series, ratios in site.store.ratios(run, metrics=metrics, name=name).items():
        places = np.nonzero(~np.isnan(ratios[:, :, 0]))
        columns = [column.tolist() for column in (*places, *ratios[places].T)]
        lines.append({"series": series, "ratios": list(zip(*columns, strict=True))})
    return Response(to_json(lines), media_type="application/json")


@router.get("/results", response_class=Response, responses={200: {"content": {api.ARROW: {}}}})
def get_results(site: SiteDep, reader: ReaderDep, project: Label, run: RunIds) -> Response:
    """Every result of the runs, as an Arrow stream."""
    import pyarrow as pa

    reader.require(project)
    table, sink = site.store.result_table(project, run), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    # Without an encoding, it would be compressed again.
    return Response(sink.getvalue().to_pybytes(), media_type=api.ARROW, headers={"Content-Encoding": "identity"})


@router.get("/edits")
def list_edits(site: SiteDep, reader: ReaderDep, project: Label) -> list[Edit]:
    """Every acceptance, rename, deletion and undoing, oldest first."""
    reader.require(project)
    return site.store.edits(project)


@router.get("/contents")
def list_contents(site: SiteDep, reader: ReaderDep, project: Label) -> list[Item]:
    """The id and key of every run and comparison, deleted ones included."""
    reader.require(project)
    return site.store.contents(project)


@router.get("/policy")
def get_policy(site: SiteDep, reader: ReaderDep, project: Label) -> api.Judging:
    """The thresholds and mutes that came with the default branch's runs."""
    reader.require(project)
    return api.Judging(policy=site.store.policy(project))
