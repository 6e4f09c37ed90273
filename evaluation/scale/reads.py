"""Timing the pages and the API's reads."""

import time
from collections.abc import Callable, Sequence
from urllib.parse import urlencode

import httpx2

from bench_core import Policy, find_shifts
from bench_core.analysis.trends import WINDOW
from bench_db import SqlStore
from evaluation.scale.dataset import NAMES, PROJECT, TESTBEDS

Route = Callable[[int], str]
_PENDING = b"data-pending"


def routes(store: SqlStore, samples: int) -> dict[str, Route]:
    """Each route's URL by sample. They spread over the history, so that each is judged afresh."""
    runs = store.runs(PROJECT, testbed="cpu", mainline=True)
    pulls = store.pulls(PROJECT)
    comparisons = store.comparisons(PROJECT)
    groups = find_shifts(store, PROJECT, Policy(), testbed="cpu", last=WINDOW)

    def spread(items: Sequence[int], n: int) -> int:
        """Past the first tenth, which has less history behind it and so is cheaper."""
        items = items[len(items) // 10 :]
        return items[n * len(items) // samples]

    def url(path: str, **parameters: object) -> str:
        return f"{path}?{urlencode({'project': PROJECT, **parameters}, doseq=True)}"

    def run(n: int, back: int = 0) -> int:
        return runs[spread(range(len(runs)), n) - back].id

    def comparison(n: int) -> int:
        return spread([one.id for one in comparisons], n)

    def pull(n: int, parity: int, **parameters: object) -> str:
        number = spread([number for number in pulls if number % 2 == parity], n)
        return url(f"/pulls/{number}", testbed=TESTBEDS[n % 2], **parameters)

    def name(n: int) -> str:
        return NAMES[n * 37 % len(NAMES)]

    def shift(n: int) -> str:
        group = groups[n % len(groups)]
        return url("/shift", since=group.previous.id, run=group.run.id)

    return {
        "overview": lambda n: url("/"),
        "pull request, comparison": lambda n: pull(n, 1),
        "pull request, runs only": lambda n: pull(n, 0),
        "pull request against HEAD": lambda n: pull(n, 1, against="head"),
        "pull requests": lambda n: url("/pulls"),
        "benchmarks": lambda n: url("/benchmarks", testbed=TESTBEDS[n % 2], sort="-noise"),
        "benchmark": lambda n: url("/benchmark", name=name(n)),
        "shifts": lambda n: url("/shifts"),
        "shift": shift,
        "edits": lambda n: url("/edits"),
        "runs": lambda n: url("/runs", before=runs[-1 - n].id),
        "run": lambda n: f"/runs/{run(n)}",
        "run's results": lambda n: f"/runs/{run(n, 1)}?show=results",
        "two runs compared": lambda n: url("/compare", base=f"run:{run(n, 3)}", head=f"run:{run(n, 2)}"),
        "comparisons": lambda n: url("/comparisons"),
        "comparison": lambda n: f"/comparisons/{comparison(n)}",
        "comparison as CSV": lambda n: f"/comparisons/{comparison(n)}?csv=rows",
        "API health": lambda n: "/api/v1/health",
        "API projects": lambda n: "/api/v1/projects",
        "API testbeds": lambda n: url("/api/v1/testbeds"),
        "API runs": lambda n: url("/api/v1/runs", cursor=runs[-1 - n].id),
        "API runs of a commit": lambda n: url("/api/v1/runs", commit=str(runs[n].commit)[:8]),
        "API run": lambda n: f"/api/v1/runs/{run(n)}",
        "API comparisons": lambda n: url("/api/v1/comparisons"),
        "API comparison": lambda n: f"/api/v1/comparisons/{comparison(n)}",
        "API series": lambda n: url("/api/v1/series"),
        "API history": lambda n: url("/api/v1/history", name=name(n), testbed="cpu"),
        "API values of 100 runs": lambda n: url("/api/v1/values", run=[r.id for r in runs[-100 - n :][:100]]),
    }


def fetch(client: httpx2.Client, url: str) -> tuple[float, float]:
    """Seconds until the answer, and until an answer in which nothing is still being worked out."""
    began = time.perf_counter()
    response = client.get(url).raise_for_status()
    answered = time.perf_counter() - began
    while _PENDING in response.content:
        time.sleep(0.3)
        response = client.get(url).raise_for_status()
    return answered, time.perf_counter() - began
