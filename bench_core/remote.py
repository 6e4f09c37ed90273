"""`bench_core.store.Store` over a dashboard's JSON API. The protocol says what each method returns."""

import gzip
import logging
import random
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

import httpx2
import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from bench_core import api
from bench_core.edits import Edit
from bench_core.errors import BenchError
from bench_core.records import MAX_PAIRED, Comparison, Run, StoredPolicy, Text
from bench_core.store import (
    ComparisonSummary,
    Item,
    NotFoundError,
    Point,
    Receipt,
    RunSummary,
    Series,
    Storable,
    identity,
    require_whole,
)

if TYPE_CHECKING:
    import pyarrow as pa

_ATTEMPTS = 6
_PASSING = (408, 429, 500, 502, 503, 504)
_T = TypeVar("_T")
_storable = TypeAdapter(Text).validate_python


class _PassingError(Exception):
    """A failure that another attempt may not meet. `wait` is the seconds that the server asked for."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait


class RemoteStore:
    """Every request can be repeated safely, uploads too, since the same content is stored once."""

    def __init__(self, url: str, token: str | None, *, sleep: Callable[[float], None] = time.sleep) -> None:
        address = _address(url)
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise BenchError("BENCH_TOKEN holds characters that no token has. Make one with `bench token create`")
        self._place = str(address).rstrip("/")
        self._can = api.Access(project=None, can_write=False)
        self._retrying = Retrying(
            retry=retry_if_exception_type(_PassingError),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=_pause,
            sleep=sleep,
            reraise=True,
        )
        self._client = httpx2.Client(
            base_url=self._place + api.PREFIX,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx2.Timeout(300, connect=10),
        )

    def close(self) -> None:
        self._client.close()

    def check(self, writes: str | None = None) -> None:
        """Make sure that a dashboard answers and accepts the token, for storing into `writes` if given."""
        try:
            access = self._can = self._get(api.Access, "/access")
        except NotFoundError as error:
            raise self._stranger() from error
        if writes is None or (access.can_write and writes in (access.project, "default")):
            return
        if access.project is None:
            fault = "is not set. Make a token on the server with `bench token create`"
        else:
            fault = f"is for {access.project!r}" if access.can_write else "is read-only"
        raise BenchError(f"storing results of {writes!r} on {self._place} needs a token, and BENCH_TOKEN {fault}")

    def add(self, records: Sequence[Storable]) -> list[Receipt]:
        return self.restore((record, None) for record in records)

    def restore(self, records: Iterable[tuple[Storable, datetime | None]]) -> list[Receipt]:
        lines, names, paired = [], set(), False
        for record, stored in records:
            require_whole(record)  # An older server would not know the mark.
            if isinstance(record, Edit):
                self._require_edits()
            else:
                names.update(_metric_names(record))
            paired |= isinstance(record, Run) and bool(record.paired)
            lines.append(_line(record, stored))
        if not lines:
            return []
        dropped = [repr(name) for name in sorted(names)] if names and not self._keeps_metrics() else []
        if paired and not self._keeps_edits():
            dropped.append("their lock-step ratios")
        headers = {"Content-Type": api.JSON_LINES, "Content-Encoding": "gzip"}
        body = gzip.compress(b"\n".join(lines), 3)
        receipts = self._request(list[Receipt], "POST", "/records", content=body, headers=headers)
        if dropped:
            logging.getLogger(__name__).warning(
                "warning: %s runs an older rlcore-bench, which stored the results without %s. "
                "Upgrade the server, and send them again",
                self._place,
                ", ".join(dropped),
            )
        return receipts

    def projects(self) -> list[str]:
        return self._get(list[str], "/projects")

    def testbeds(self, project: str) -> list[str]:
        return self._get(list[str], "/testbeds", project=project)

    def runs(
        self,
        project: str,
        *,
        testbed: str | None = None,
        commits: Sequence[str] | None = None,
        pr: int | None = None,
        mainline: bool | None = None,
        dirty: bool | None = None,
        before: int | None = None,
        last: int | None = None,
    ) -> list[RunSummary]:
        filters = _given(project=project, testbed=testbed, commit=commits, pr=pr, mainline=mainline, dirty=dirty)

        def fetch(**paging: int | None) -> api.Page[RunSummary]:
            # A list of ancestors is longer than many proxies let a URL be.
            return self._request(api.Page[RunSummary], "POST", "/runs/search", json=filters | paging)

        return _gather(fetch, before, last)[::-1]

    def run(self, run_id: int, *, original: bool = False) -> Run:
        return self._get(Run, f"/runs/{run_id}", original=original or None)

    def comparisons(
        self,
        project: str,
        *,
        testbed: str | None = None,
        commit: str | None = None,
        pr: int | None = None,
        before: int | None = None,
        last: int | None = None,
    ) -> list[ComparisonSummary]:
        filters = {"project": project, "testbed": testbed, "commit": commit, "pr": pr}
        return self._list(api.Page[ComparisonSummary], "/comparisons", filters, before, last)[::-1]

    def comparison(self, comparison_id: int, *, original: bool = False) -> Comparison:
        return self._get(Comparison, f"/comparisons/{comparison_id}", original=original or None)

    def series(self, project: str, *, metrics: bool = False) -> list[Series]:
        if metrics and not self._keeps_metrics():
            return []
        found = self._list(api.Page[Series], "/series", {"project": project, "metrics": metrics or None}, None, None)
        return sorted(found, key=identity)

    def history(
        self,
        project: str,
        name: str,
        unit: str,
        *,
        testbed: str | None = None,
        before: int | None = None,
        last: int | None = None,
        metric: str | None = None,
    ) -> list[Point]:
        if metric is not None and not self._keeps_metrics():
            return []
        filters = {"project": project, "name": name, "unit": unit, "testbed": testbed, "metric": metric}
        return self._list(api.Page[Point], "/history", filters, before, last)[::-1]

    def values(self, run_ids: Sequence[int], *, metrics: bool = False) -> dict[Series, NDArray[np.float64]]:
        if metrics and not self._keeps_metrics():
            return {}
        table: dict[Series, NDArray[np.float64]] = {}
        for start in range(0, len(run_ids), api.MAX_VALUE_RUNS):
            part = run_ids[start : start + api.MAX_VALUE_RUNS]
            for line in self._get(list[api.SeriesValues], "/values", run=part, metrics=metrics or None):
                values = table.setdefault(line.series, np.full(len(run_ids), np.nan))
                values[start : start + len(part)] = np.array(line.values, np.float64)
        return {series: table[series] for series in sorted(table, key=identity)}

    def ratios(
        self, run_ids: Sequence[int], *, metrics: bool = False, name: str | None = None
    ) -> dict[Series, NDArray[np.float64]]:
        table: dict[Series, NDArray[np.float64]] = {}
        for start in range(0, len(run_ids) if self._keeps_edits() else 0, api.MAX_VALUE_RUNS):
            part = run_ids[start : start + api.MAX_VALUE_RUNS]
            for line in self._get(list[api.SeriesRatios], "/ratios", run=part, metrics=metrics or None, name=name):
                ratios = table.setdefault(line.series, np.full((len(run_ids), MAX_PAIRED, 3), np.nan))
                found = np.array(line.ratios, np.float64)
                runs, positions = found[:, :2].T.astype(np.intp)
                ratios[start + runs, positions] = found[:, 2:]
        return {series: table[series] for series in sorted(table, key=identity)}

    def result_table(self, project: str, run_ids: Sequence[int]) -> "pa.Table":
        import pyarrow as pa

        self._require_edits()
        tables = []
        for start in range(0, len(run_ids), api.MAX_VALUE_RUNS):
            asked = _given(project=project, run=run_ids[start : start + api.MAX_VALUE_RUNS])
            tables.append(pa.ipc.open_stream(self._answer("GET", "/results", params=asked).content).read_all())
        return pa.concat_tables(tables, promote_options="default") if tables else pa.table({})

    def edits(self, project: str) -> list[Edit]:
        return self._get(list[Edit], "/edits", project=project) if self._keeps_edits() else []

    def contents(self, project: str) -> list[Item]:
        self._require_edits()
        return self._get(list[Item], "/contents", project=project)

    def policy(self, project: str) -> StoredPolicy | None:
        return self._get(api.Judging, "/policy", project=project).policy if self._keeps_edits() else None

    def _keeps_metrics(self) -> bool:
        """An older server ignores what it does not know: it would drop metrics, and answer with times instead."""
        self._can = self._can if self._can.metrics else self._get(api.Access, "/access")
        return self._can.metrics

    def _keeps_edits(self) -> bool:
        self._can = self._can if self._can.edits else self._get(api.Access, "/access")
        return self._can.edits

    def _require_edits(self) -> None:
        if not self._keeps_edits():
            raise BenchError(f"{self._place} runs an older rlcore-bench, which cannot do this. Upgrade the server")

    def _list(
        self,
        shape: type[api.Page[_T]],
        path: str,
        filters: dict[str, Any],
        before: int | None,
        last: int | None,
    ) -> list[_T]:
        return _gather(lambda **paging: self._get(shape, path, **filters, **paging), before, last)

    def _get(self, shape: type[_T], path: str, /, **parameters: Any) -> _T:
        return self._request(shape, "GET", path, params=_given(**parameters))

    def _request(self, shape: type[_T], method: str, path: str, **options: Any) -> _T:
        try:
            return TypeAdapter(shape).validate_json(self._answer(method, path, **options).content)
        except ValidationError as error:
            raise self._stranger() from error

    def _answer(self, method: str, path: str, **options: Any) -> httpx2.Response:
        try:
            response = self._retrying(self._send, method, path, options)
        except _PassingError as error:
            raise BenchError(f"{self._place} could not be used in {_ATTEMPTS} attempts: {error}") from error
        if response.is_redirect:
            target = response.headers.get("Location", "").partition(api.PREFIX)[0]
            raise BenchError(f"{self._place} redirects to {target}. Give the final address as --server")
        if not response.is_success:
            kind = NotFoundError if response.status_code == 404 else BenchError
            hint = " (the token is read from BENCH_TOKEN)" if response.status_code == 401 else ""
            raise kind(f"{self._place} answered {_explain(response)}{hint}")
        return response

    def _send(self, method: str, path: str, options: dict[str, Any]) -> httpx2.Response:
        try:
            response = self._client.request(method, path, **options)
        except httpx2.InvalidURL as error:
            raise BenchError(f"the request to {self._place} cannot be made: {error}") from error
        except httpx2.RequestError as error:
            raise _PassingError(str(error) or type(error).__name__) from error
        if response.status_code in _PASSING:
            asked = response.headers.get("Retry-After", "")
            raise _PassingError(_explain(response), float(asked) if asked.isdecimal() else 0.0)
        return response

    def _stranger(self) -> BenchError:
        return BenchError(f"{self._place} does not answer like a bench dashboard. Check the address and its path")


def _line(record: Storable, stored: datetime | None) -> bytes:
    """Without the empty fields, which would count against the server's limits."""
    document = record.model_dump(exclude_defaults=True)
    if isinstance(record, Comparison):
        document["schema"] = record.schema_version
    return to_json(document | {"stored": stored} if stored else document)


def _metric_names(record: Run | Comparison) -> list[str]:
    if isinstance(record, Run):
        return [name for result in record.results for name in result.metrics]
    return [name for row in record.rows for part in (row, row.trial) if part for name in part.metrics]


def _pause(state: RetryCallState) -> float:
    """About 0.25 s, doubled each time, or as long as the server asked, up to a minute."""
    error = state.outcome.exception() if state.outcome else None
    asked = error.wait if isinstance(error, _PassingError) else 0.0
    return max(0.25 * 2.0 ** (state.attempt_number - 1) * random.uniform(0.75, 1.25), min(asked, 60.0))


def _address(url: str) -> httpx2.URL:
    expected = "--server needs an address such as https://bench.example.com"
    try:
        address = httpx2.URL(url.strip())
    except httpx2.InvalidURL as error:
        raise BenchError(f"{expected}: {error}") from error
    if address.scheme not in ("http", "https") or not address.host:
        raise BenchError(expected)
    if address.userinfo:
        raise BenchError("--server cannot hold a user or a password. Put the token in BENCH_TOKEN")
    return address.copy_with(query=None, fragment=None)


def _given(**parameters: Any) -> dict[str, Any]:
    return {
        key: _storable(value) if isinstance(value, str) else list(value) if isinstance(value, Sequence) else value
        for key, value in parameters.items()
        if value is not None
    }


def _gather(fetch: Callable[..., api.Page[_T]], cursor: int | None, most: int | None) -> list[_T]:
    items: list[_T] = []
    while most is None or len(items) < most:
        page = fetch(cursor=cursor, limit=api.MAX_PAGE if most is None else min(api.MAX_PAGE, most - len(items)))
        items += page.items
        cursor = page.next
        if cursor is None:
            break
    return items


def _explain(response: httpx2.Response) -> str:
    try:
        detail = api.Problem.model_validate_json(response.content).detail
    except ValidationError:
        detail = response.reason_phrase
    return f"{response.status_code}: {detail}"
