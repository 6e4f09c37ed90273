"""Reading a static site as a browser would, and a plain file server for it."""

import base64
import gzip
import json
import re
import threading
from contextlib import contextmanager
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

FORGE = "https://github.com/"


class _Elements(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def unpacked(file):
    found = re.search(r'<script id="packed"[^>]*>(.*?)</script>', file.read_text("utf-8"))
    return json.loads(gzip.decompress(base64.b64decode(found[1]))) if found else {"charts": [], "tables": {}}


def elements(file):
    """Each tag with its attributes, also those of the rows that the script adds."""
    rows = [item.get("row", "") for table in unpacked(file)["tables"].values() for item in table["items"]]
    return _Elements(file.read_text("utf-8") + "".join(rows)).found


def follow_every_link(site):
    """The files that can be reached from the front page. A dead link or control fails."""
    seen, waiting = set(), [site / "index.html"]
    while waiting:
        file = waiting.pop()
        if file not in seen:
            seen.add(file)
            waiting += _targets(site, file) if file.suffix == ".html" else []
    return {file.relative_to(site).as_posix() for file in seen}


def _targets(site, file):
    found, data = elements(file), unpacked(file)
    links = [link for chart in data["charts"] for t in json.loads(chart)["data"] for link in t.get("customdata", ())]
    for tag, attributes in found:
        where = f"{file}: <{tag} {attributes}>"
        links += [attributes[name] for name in ("href", "src", "action", "data-plotly") if name in attributes]
        assert tag != "form" or attributes.get("role") == "search", where
        assert tag not in ("select", "textarea") and attributes.get("type") not in ("radio", "checkbox"), where
        assert "data-pending" not in attributes and attributes.get("class") != "working", where
        if tag == "a" and "href" not in attributes:
            assert not {"button", "csv"} & set(attributes.get("class", "").split()), where
    for link in filter(None, links):
        if link.startswith(FORGE):
            continue
        parts = urlsplit(link)
        assert not (parts.scheme or link.startswith("/")), f"{file} links to {link}"
        target = (file.parent / unquote(parts.path)).resolve() if parts.path else file
        assert target.is_file() and target.is_relative_to(site), f"{file} links to {link}"
        assert set(parse_qs(parts.query).get("csv", ())) <= set(data["tables"]), f"{file} lacks {link}"
        if parts.fragment and "=" not in parts.fragment:
            assert f'id="{parts.fragment}"' in target.read_text("utf-8"), f"{file} links to {link}"
        yield target


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def file_server(folder):
    """Its address, which ends in no slash."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
