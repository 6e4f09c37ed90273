"""Many uploads at once, with and without `kill -9` in the middle of them."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx2

from bench_core.records import Run
from evaluation.server import LiveServer


@dataclass(frozen=True)
class Outcome:
    """`lost` runs were acknowledged but are not stored; `partial` ones differ from those sent."""

    sent: int
    acknowledged: int
    refused: int
    lost: int
    partial: int


def upload(client: httpx2.Client, body: str) -> httpx2.Response:
    return client.post("/api/v1/records", content=body, headers={"Content-Type": "application/json"})


def burst(server: LiveServer, template: Run, *, jobs: int, each: int, kill_after: int | None = None) -> Outcome:
    """Upload variants of a run to a new project, without retries, and then read the store itself."""
    project = f"faults/{uuid.uuid4().hex[:8]}"
    runs = {f"{n:040x}": template.replace(project=project, commit=f"{n:040x}") for n in range(jobs * each)}
    headers = {"Authorization": f"Bearer {server.token(project)}"}
    bodies = [(commit, run.model_dump_json()) for commit, run in runs.items()]
    statuses: dict[str, int] = {}
    arrivals: list[float] = []
    enough = threading.Event()

    def job(number: int) -> None:
        with httpx2.Client(base_url=server.url, headers=headers, timeout=120, trust_env=False) as client:
            for commit, body in bodies[number::jobs]:
                try:
                    statuses[commit] = upload(client, body).status_code
                except httpx2.TransportError:
                    return
                arrivals.append(time.monotonic())
                if kill_after is not None and len(statuses) >= kill_after:
                    enough.set()

    with ThreadPoolExecutor(jobs) as pool:
        started = [pool.submit(job, number) for number in range(jobs)]
        if kill_after is not None and enough.wait(120):
            # Most of the way through the next upload, whose transaction is then open.
            time.sleep(0.6 * (arrivals[-1] - arrivals[0]) / max(len(arrivals) - 1, 1))
            server.process.kill()
        for future in started:
            future.result()

    stored = {summary.commit: server.store.run(summary.id) for summary in server.store.runs(project)}
    acknowledged = {commit for commit, status in statuses.items() if status == 200}
    return Outcome(
        sent=len(runs),
        acknowledged=len(acknowledged),
        refused=len(statuses) - len(acknowledged),
        lost=len(acknowledged - stored.keys()),
        partial=sum(run != runs[str(commit)] for commit, run in stored.items()),
    )
