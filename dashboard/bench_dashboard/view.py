"""One request for a page: its project, its links, and the answer as HTML or CSV."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait
from functools import cached_property, lru_cache, partial
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from starlette.background import BackgroundTasks
from starlette.datastructures import QueryParams

from bench_core.records import OPS
from bench_dashboard import assets
from bench_dashboard.access import Reader, ReaderDep
from bench_dashboard.memo import Later
from bench_dashboard.render import templates
from bench_dashboard.site import Site, SiteDep
from bench_dashboard.table import Table

T = TypeVar("T")

# How long a page waits for what is being worked out. After that it shows what it has, and asks again.
_PATIENCE = 0.12

_quoted = lru_cache(maxsize=2**13)(partial(quote, safe="/:"))


class NoProjectError(HTTPException):
    """The address names none of the projects that the reader can see."""


class Address(NamedTuple):
    """All that a page needs of a request. The path begins with the dashboard's prefix."""

    path: str
    query: QueryParams


class View:
    static = False
    """Whether the page is being written to a file, so that no server will be behind it."""

    def __init__(self, request: Request | Address, site: Site, reader: Reader | None) -> None:
        """Without a `reader`, nothing is read from the store."""
        self.address = request if isinstance(request, Address) else Address(request.scope["path"], request.query_params)
        self.site = site
        self._prefix = site.options.prefix
        self.store = site.store
        self.findings = site.findings
        self.reader = reader
        self.projects = [p for p in site.store.projects() if reader.sees(p)] if reader else []
        only = self.projects[0] if len(self.projects) == 1 else ""
        self.project = self.asked("project") or only if reader else ""
        self.pending = False
        self._began = time.monotonic()
        self._afterwards = BackgroundTasks()

    def asked(self, name: str) -> str:
        return self.address.query.get(name, "")

    def require_project(self) -> str:
        """The project, which must exist, as must the testbeds that the address names."""
        if self.project:
            self.enter(self.project)
        if self.project not in self.projects:
            unnamed = "the address names no project" if self.projects else "nothing is stored yet"
            raise NoProjectError(404, f"there is no project {self.project!r} here" if self.project else unnamed)
        # With a misspelt testbed, a page would say that nothing is stored.
        for name in filter(None, self.address.query.getlist("testbed")):
            if name not in self.testbeds:
                raise HTTPException(404, f"this project has no testbed {name!r}. It has {', '.join(self.testbeds)}")
        return self.project

    def enter(self, project: str) -> None:
        """For a page that is named by an id, and learns its project from the store."""
        if self.reader:
            self.reader.require(project)
        self.project = project

    @cached_property
    def testbeds(self) -> list[str]:
        return self.store.testbeds(self.project)

    @property
    def path(self) -> str:
        return quote(self.address.path)

    def root(self, path: str = "/", **parameters: Any) -> str:
        given = {name: value for name, value in parameters.items() if value not in (None, "")}
        query = f"?{urlencode(given, doseq=True, safe='/:', quote_via=quote)}" if given else ""
        return self._prefix + path + query

    def url(self, path: str, **parameters: Any) -> str:
        return self.root(path, project=self.project, **parameters)

    def kept(self, *dropped: str) -> list[tuple[str, str]]:
        """This page's parameters, without those named, and from the first page of its table."""
        asked = self.address.query.multi_items()
        return [(name, value) for name, value in asked if name not in (*dropped, "page", "csv")]

    def here(self, **changes: Any) -> str:
        changed = [(name, value) for name, value in changes.items() if value not in (None, "")]
        query = urlencode(self.kept(*changes) + changed, safe="/:", quote_via=quote)
        return self.path + (f"?{query}" if query else "")

    def offers(self, link: str) -> bool:
        """Whether there is a page at a link. A static site lacks some."""
        return True

    def asset(self, name: str) -> str:
        return self._prefix + assets.path_of(name)

    def benchmarks(self, **parameters: Any) -> "BenchmarkLinks":
        return BenchmarkLinks(self.url("/benchmark", **parameters))

    def forge(self, *path: str | int | None) -> str | None:
        """A page of the project's repository, if its name says where that is."""
        return _forge_page(self.site.options.forge, self.project, path)

    def arranged(self, table: Table[T]) -> Table[T]:
        """Sorted and paged as the URL asks."""
        page = self.asked("page")
        return table.sorted(self.asked("sort")).at_page(int(page) if page.isdecimal() and len(page) < 9 else 1)

    def listed(self, read: Callable[..., Sequence[T]], before: int | None, length: int) -> tuple[list[T], bool]:
        """A page of one of the store's lists, newest first, and whether older ones follow. A download gets all."""
        if self.asked("csv"):
            return list(reversed(read())), False
        found = read(before=before, last=length + 1)
        return list(reversed(found))[:length], len(found) > length

    def settle(self, laters: Iterable[Later[Any]]) -> None:
        """Give these a moment to be worked out. A download waits for all of them."""
        missing = [later for later in laters if not later.fresh]
        patience = self._began + _PATIENCE - time.monotonic()
        if self.asked("csv"):
            for later in missing:
                later.now()
        elif missing and patience > _PATIENCE / 2:  # With less, the work would only slow the page's rendering.
            wait([self.findings.start(later) for later in missing], patience)
        else:
            for later in missing:
                self._afterwards.add_task(self.findings.start, later)
        self.pending |= not all(later.fresh for later in missing)

    def file_name(self, table: Table[Any]) -> str:
        """Of a download, such as `acme-widgets-pulls-7-rows.csv`."""
        about = slug(table.about or self.address.path.removeprefix(self._prefix))
        return "-".join(filter(None, dict.fromkeys([slug(self.project), about, table.name]))) + ".csv"

    def render(self, template: str, *tables: Table[Any], status: int = 200, **context: Any) -> Response:
        """The page, with each table under its name; or with `?csv=NAME`, that table."""
        by_name = {table.name: table for table in tables}
        if status == 200 and (wanted := self.asked("csv")):
            if wanted not in by_name:
                raise HTTPException(404, f"this page has no table {wanted!r}")
            # The byte-order mark makes Excel read it as UTF-8.
            content = "".join(by_name[wanted].csv()).encode("utf-8-sig")
            disposition = {"Content-Disposition": f'attachment; filename="{self.file_name(by_name[wanted])}"'}
            return Response(content, media_type="text/csv", headers=disposition)
        html = templates.get_template(template).render(view=self, **by_name, **context)
        return HTMLResponse(html, status, background=self._afterwards)


@lru_cache(maxsize=2**13)
def _forge_page(forge: str, project: str, path: tuple[str | int | None, ...]) -> str | None:
    plain = re.fullmatch(r"[\w-][\w.-]*/[\w.-]*\w[\w.-]*", project, re.ASCII)
    if not plain or not all(re.fullmatch(r"\w+(\.\.\.\w+)?", str(part or ""), re.ASCII) for part in path):
        return None
    return "/".join([forge.rstrip("/"), project, *map(str, path)])


def slug(text: str) -> str:
    """The end of a text, in characters that are safe in any file's name, address or header."""
    return "-".join(re.findall(r"[A-Za-z0-9_]+", text))[-60:].strip("-")


class BenchmarkLinks:
    """Links to many benchmarks' pages, which differ only in the name."""

    def __init__(self, start: str) -> None:
        self._start = start

    def __call__(self, name: str, unit: str) -> str:
        link = f"{self._start}&name={_quoted(name)}"
        return link if unit == OPS else f"{link}&unit={quote(unit)}"


def _view(request: Request, site: SiteDep, reader: ReaderDep) -> View:
    view = request.state.view = View(request, site, reader)
    return view


ViewDep = Annotated[View, Depends(_view)]
