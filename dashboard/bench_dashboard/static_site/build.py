"""Writing every page that can be reached, on all cores if there are many."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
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

# Fewer pages are written before other processes would have started.
_MANY_PAGES = 200
_MAX_PROCESSES = 8


class Written(NamedTuple):
    """`last` is how many runs a benchmark's history shows, or more if it has a shift. Other metrics may show fewer."""

    pages: int
    size: int
    last: int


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
        return Written(pages, size, drawer.plan.last)


def _write_pages(drawer: Drawer, job: _Job) -> int:
    waiting = drawer.plan.starts()
    seen = set(waiting)
    pool = None
    with ExitStack() as stack:
        while waiting:
            if pool is None and len(waiting) >= _MANY_PAGES:
                processes = min(os.cpu_count() or 1, _MAX_PROCESSES)
                pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_process)
                stack.callback(pool.shutdown, cancel_futures=True)
            links: Iterable[set[Page]] = (
                pool.map(partial(_write_elsewhere, job), waiting, chunksize=8)
                if pool
                else map(partial(_write_page, drawer, job.folder), waiting)
            )
            waiting = sorted({page for linked in links for page in linked} - seen)
            seen.update(waiting)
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


_drawers: list[Drawer] = []


def _write_elsewhere(job: _Job, page: Page) -> set[Page]:
    if not _drawers:
        _drawers.append(Drawer(Database(job.db), job.options, job.project, job.last))
    return _write_page(_drawers[0], job.folder, page)
