"""Writing every page that can be reached, on all cores if there are many."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from bench_dashboard import assets
from bench_dashboard.site import Options
from bench_dashboard.static_site.drawing import Drawer
from bench_dashboard.static_site.folder import replacing
from bench_dashboard.static_site.plan import Page
from bench_db import Database

# A small site is done before other processes would have started.
_SECONDS_ALONE = 4.0
_MAX_PROCESSES = 8

_drawers: list[Drawer] = []


class Written(NamedTuple):
    """`last` is how many runs a benchmark's history shows, if the store has more."""

    pages: int
    size: int
    last: int | None


class _Job(NamedTuple):
    db: str
    options: Options
    project: str
    last: int | None
    folder: Path


def write_site(db: str, project: str, folder: Path, options: Options, last: int | None = None) -> Written:
    """One project of the store at the URL `db`. The folder is left as it was unless all of the site is written."""
    with replacing(folder, project) as new, closing(Database(db)) as database:
        drawer = Drawer(database, options, project, last)
        pages = _write_pages(drawer, _Job(db, options, project, last, new))
        own = files(__package__) / "files"
        for source in (*assets.sources().values(), own / "site.js", own / "site.css"):
            _write(new / "static" / source.name, source.read_bytes())
        _write(new / "404.html", (own / "404.html").read_bytes())
        _write(new / ".nojekyll", b"")  # Or GitHub Pages leaves out the files whose names begin with `_`.
        size = sum(path.stat().st_size for path in new.rglob("*") if path.is_file())
        return Written(pages, size, drawer.plan.last if drawer.plan.last < drawer.plan.runs else None)


def _write_pages(drawer: Drawer, job: _Job) -> int:
    waiting = drawer.plan.starts()
    seen = set(waiting)

    def unseen(linked: set[Page]) -> list[Page]:
        new = sorted(linked - seen)
        seen.update(new)
        return new

    deadline = time.monotonic() + _SECONDS_ALONE
    while waiting and time.monotonic() < deadline:
        waiting += unseen(_write_page(drawer, job.folder, waiting.pop()))
    if waiting:
        processes = min(os.cpu_count() or 1, _MAX_PROCESSES)
        pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_process)
        try:
            while waiting:
                links = pool.map(partial(_write_elsewhere, job), waiting)
                waiting = [page for linked in links for page in unseen(linked)]
        finally:
            pool.shutdown(cancel_futures=True)
    return len(seen)


def _write_page(drawer: Drawer, folder: Path, page: Page) -> set[Page]:
    content, linked = drawer.draw(page)
    _write(folder / page.file, content)
    return linked


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _start_process() -> None:
    # Ctrl-C reaches every process, and the first one stops the others.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Each page makes many short-lived objects, and every collection would walk all that the process remembers.
    gc.set_threshold(100_000)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _write_elsewhere(job: _Job, page: Page) -> set[Page]:
    """In one of the other processes, which keeps its own view of the store."""
    if not _drawers:
        _drawers.append(Drawer(Database(job.db), job.options, job.project, job.last))
    return _write_page(_drawers[0], job.folder, page)
