"""Drawing one of the server's pages with no request, and pointing its links at files."""

import html
import inspect
import posixpath
import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, TypeVar
from urllib.parse import unquote, urlencode, urlsplit

from fastapi import Response
from fastapi.routing import APIRoute
from pydantic import ConfigDict, validate_call
from starlette.datastructures import QueryParams

from bench_dashboard import pages
from bench_dashboard.access import Reader
from bench_dashboard.findings import Findings
from bench_dashboard.memo import Later
from bench_dashboard.site import Options, Site
from bench_dashboard.static_site.packing import packed
from bench_dashboard.static_site.plan import Page, Plan
from bench_dashboard.static_site.still import StillStore
from bench_dashboard.table import Table
from bench_dashboard.view import Address, View
from bench_db import Database

T = TypeVar("T")

# What the script reads from the address bar.
_STATE = ("q", "sort", "verdict", "csv")


class Drawer:
    """Pages are drawn under a random prefix, by which their links are told from any text of the users'."""

    def __init__(self, database: Database, options: Options, project: str, last: int | None) -> None:
        self.prefix = f"/{secrets.token_hex(8)}"
        self.site = Site(database, replace(options, root_path=self.prefix, private=False))
        self.site.store = StillStore(database)
        self.site.findings = Findings(self.site.store, options.policy)
        self.project = project
        self.plan = Plan(self.site, project, last)
        self.target = lru_cache(maxsize=2**14)(self._target)
        self._link = re.compile(f'"({self.prefix}[^"]*)"')

    def draw(self, page: Page) -> tuple[bytes, set[Page]]:
        """A page's file, and the pages that it links to."""
        view = StaticView(self, page)
        response = _call(view, page)
        if not page.file.endswith(".html"):
            return bytes(response.body), set()
        linked: set[Page] = set()
        up = "../" * page.file.count("/")

        def point(link: re.Match[str]) -> str:
            """In an attribute, or in a chart's JSON."""
            in_attribute = link.string[link.start() - 1] == "="
            other, address = self.target(link[1].replace("&amp;", "&"))
            if address is None:
                return self.prefix if in_attribute else "null"
            if other:
                linked.add(other)
            return f'"{html.escape(up + address) if in_attribute else up + address}"'

        # An `a` without its `href` is plain text.
        text = self._link.sub(point, bytes(response.body).decode()).replace(f" href={self.prefix}", "")
        return packed(text, view.tables, view.file_name, up).encode(), linked

    def _target(self, link: str) -> tuple[Page | None, str | None]:
        """The page behind a link, and the address from the site's root. An asset has only the address."""
        parts = urlsplit(link.removeprefix(self.prefix))
        if parts.path.startswith("/static/"):
            return None, f"{parts.path[1:]}?{parts.query}"
        query = QueryParams(parts.query)
        page = self.plan.page(posixpath.normpath(unquote(parts.path) or "/"), query)
        if page is None:
            return None, None
        state = urlencode([(name, query[name]) for name in _STATE if query.get(name) and name not in dict(page[1])])
        return page, page.file + (f"?{state}" if state else "") + (f"#{parts.fragment}" if parts.fragment else "")


class StaticView(View):
    """It waits for everything, and shows every row. The script folds and pages them."""

    static = True

    def __init__(self, drawer: Drawer, page: Page) -> None:
        address = Address(drawer.prefix + page.path, QueryParams([("project", drawer.project), *page.parameters]))
        super().__init__(address, drawer.site, Reader(frozenset([drawer.project])))
        self._drawer = drawer
        self._unfolded = page.path != "/shifts"
        self.tables: Sequence[Table[Any]] = ()

    def asked(self, name: str) -> str:
        return "all" if name == "verdict" and self._unfolded else super().asked(name)

    def offers(self, link: str) -> bool:
        return self._drawer.target(str(link).replace("&amp;", "&"))[1] is not None

    def arranged(self, table: Table[T]) -> Table[T]:
        return replace(table, whole=True)

    def settle(self, laters: Iterable[Later[Any]]) -> None:
        for later in laters:
            later.now()

    def render(self, template: str, *tables: Table[Any], status: int = 200, **context: Any) -> Response:
        self.tables = tables
        return super().render(template, *tables, status=status, **context)


def _call(view: View, page: Page) -> Response:
    """The function that the server would call, with the parameters that it would give."""
    for route in (route for router in pages.ROUTERS for route in router.routes if isinstance(route, APIRoute)):
        if "GET" in (route.methods or ()) and (found := route.path_regex.match(page.path)):
            function, names = _checked(route.endpoint)
            asked = {name: view.address.query.getlist(name) for name in names}
            given = {name: values if len(values) > 1 else values[0] for name, values in asked.items() if values}
            return function(view=view, **found.groupdict(), **given)
    raise LookupError(f"the dashboard has no page {page.path}")


@cache
def _checked(endpoint: Callable[..., Response]) -> tuple[Callable[..., Response], list[str]]:
    converting = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    return converting(endpoint), list(inspect.signature(endpoint).parameters)
