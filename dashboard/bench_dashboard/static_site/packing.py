"""Giving a page what `site.js` needs in order to do the server's work: every row, its order, and the CSV.

All of that, and the charts, is kept in the page as gzipped JSON. That keeps the site small, and a page
that fetches nothing also works when it is opened from a disk.
"""

import base64
import gzip
import re
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import to_json

from bench_core.analysis.reach import is_folded, labels
from bench_core.records import Row
from bench_dashboard.static_site.folder import GENERATOR
from bench_dashboard.table import Table

# The rows that a reader sees before the script has run.
_FIRST_ROWS = 10

_CHART = re.compile(r'<div class="chart([^>]*)><script type="application/json">(.*?)</script>', re.DOTALL)
_DOWNLOAD = re.compile(r'href="[^"]*[?;]csv=(\w+)"')
_BODY = re.compile(r'id="table".*?<tbody>(.*?)</tbody>', re.DOTALL)
_ROW = re.compile(r'(?=<tr class="(?:row|family))')
_SORT = re.compile(r'id="sort-(\w+)"')
_INDENT = re.compile(r"\n +(?=<)")

_HEAD = f"""<meta name="generator" content="{GENERATOR}">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'self' file:; \
style-src 'self' file: 'unsafe-inline'; img-src 'self' file: data: blob:; base-uri 'none'">
<link rel="stylesheet" href="{{up}}static/site.css">
<script src="{{up}}static/site.js" defer></script>
</head>"""
_TAIL = """<noscript><p class="note">Charts, whole tables, search and CSV need JavaScript.</p></noscript>
<script id="packed" type="application/gzip">{data}</script>
</main>"""


def packed(page: str, tables: Sequence[Table[Any]], file_name: Callable[[Table[Any]], str], up: str) -> str:
    """`page` is HTML that shows every row. `up` leads from it to the site's root."""
    page = _INDENT.sub("\n", page).replace("</head>", _HEAD.format(up=up), 1)
    charts = [figure for _, figure in _CHART.findall(page)]
    page = _CHART.sub(r'<div class="packed-chart\1><script type="application/json"></script>', page)

    body = _BODY.search(page)
    listed = next((table for table in tables if table.whole and body), None)
    downloads = set(_DOWNLOAD.findall(page))
    data = {
        table.name: _data(table, file_name(table)) for table in tables if table is listed or table.name in downloads
    }
    if body and listed:
        places = {column: listed.places(column) for column in _SORT.findall(page)}
        data[listed.name] |= {"size": listed.page_size, "places": places}
        items = data[listed.name]["items"]
        _add_rows(items, body[1])
        first = [item["row"] for item in items if not item.get("folded")][:_FIRST_ROWS]
        page = page[: body.start(1)] + "".join(first) + page[body.end(1) :]
    if not (charts or data):
        return page
    content = gzip.compress(to_json({"charts": charts, "tables": data}), 6, mtime=0)
    return page.replace("</main>", _TAIL.format(data=base64.b64encode(content).decode()), 1)


def _data(table: Table[Any], file: str) -> dict[str, Any]:
    header, *lines = table.csv()
    items = [_item(table, item, line) for item, line in zip(table.items, lines, strict=True)]
    return {"file": file, "header": header, "items": items}


def _item(table: Table[Any], item: Any, line: str) -> dict[str, Any]:
    found: dict[str, Any] = {"line": line}
    if table.text:
        found["text"] = table.text(item)
    if isinstance(item, Row):
        found |= {"labels": sorted(labels(item)), "folded": is_folded(item)}
    return found


def _add_rows(items: Sequence[dict[str, Any]], body: str) -> None:
    """Each item's HTML, and the heading of its family."""
    family, rows = "", []
    for part in _ROW.split(body)[1:]:
        if part.startswith('<tr class="family'):
            family = part
        else:
            rows.append({"row": part, "family": family} if family else {"row": part})
    for item, row in zip(items, rows, strict=True):
        item.update(row)
