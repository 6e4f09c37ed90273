"""What is asked of the released store, and the answers in a form that depends on neither clock nor screen."""

import csv
import io
import os
import re
import shlex
import shutil
import time
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout
from html.parser import HTMLParser
from unittest.mock import patch

from starlette.testclient import TestClient

from bench_cli.main import main
from bench_dashboard import create_app
from bench_db import Database
from tests.released.compatible import DATA

P = "project=acme/widgets"
SORT = "name=tests/test_sort.py::test_sort[1000]"
COMMANDS = {
    "report-paired": "report --pr 7 --testbed cpu",
    "report-paired-markdown": "report --pr 7 --format markdown",
    "report-paired-json": "report --pr 7 --testbed cpu --format json",
    "report-gate": "report --pr 7 --testbed gpu --fail-on slower",
    "report-run": "report --pr 8",
    "report-run-markdown": "report --pr 8 --format markdown",
    "report-run-json": "report --pr 8 --format json",
    "report-commit": "report --commit 17ba0791 --testbed cpu",
    "report-unknown": "report --pr 99",
    "history": "history test_sort[1000]",
    "history-markdown": "history test_sort[1000] --testbed cpu --format markdown",
    "history-json": "history test_sort[1000] --testbed gpu --last 2 --format json",
    "history-bytes": "history wheel --project acme/sizes",
    "shifts": "shifts",
    "shifts-markdown": "shifts --format markdown",
    "shifts-json": "shifts --testbed cpu --format json",
    "diff": "diff base.json run.json",
    "diff-fixed": "diff base.json run.json --rule fixed --threshold 10%",
    "diff-markdown": "diff base.json run.json --format markdown",
    "export-csv": "export --pr 8",
    "export-json": "export --project acme/sizes --format json",
}
ON_A_TERMINAL = ["report-paired", "report-run", "history", "shifts"]
PAGES = {
    "projects": "/",
    "overview": f"/?{P}",
    "pulls": f"/pulls?{P}",
    "pull-paired": f"/pulls/7?{P}&testbed=cpu",
    "pull-earlier-push": f"/pulls/7?{P}&push=comparison:1",
    "pull-run": f"/pulls/8?{P}",
    "benchmarks": f"/benchmarks?{P}",
    "benchmark": f"/benchmark?{P}&{SORT}",
    "shifts": f"/shifts?{P}",
    "runs": f"/runs?{P}&testbed=gpu",
    "run": "/runs/15",
    "run-results": "/runs/15?show=results",
    "comparisons": f"/comparisons?{P}",
    "comparison": "/comparisons/4",
    "comparison-filtered": "/comparisons/2?verdict=slower&q=sort&sort=-name",
    "compare": f"/compare?{P}&base=run:10&head=run:20",
    "not-found": f"/pulls/99?{P}",
}
TABLES = {
    "overview": ["pulls", "comparisons", "shifts", "noisiest"],
    "pulls": ["pulls"],
    "pull-paired": ["rows", "facts", "pushes"],
    "pull-run": ["rows", "facts", "pushes"],
    "benchmarks": ["tracks"],
    "benchmark": ["points", "jumps"],
    "shifts": ["shifts"],
    "runs": ["runs"],
    "run": ["rows", "facts"],
    "run-results": ["results", "facts"],
    "comparisons": ["comparisons"],
    "comparison": ["rows", "facts"],
    "compare": ["rows", "facts"],
}
API = [
    *("health", "access", "projects", f"testbeds?{P}", f"series?{P}&limit=3", "values?run=1&run=15"),
    *(f"runs?{P}&limit=2", f"runs?{P}&pr=8", "runs/15", "runs/999", f"history?{P}&{SORT}&testbed=cpu&limit=2"),
    *(f"comparisons?{P}&pr=7", "comparisons/2"),
]


def copy_data(folder):
    """Opening a store may migrate it, so the committed one is never opened."""
    for name in ("store.db", "base.json", "run.json", "comparison.json"):
        shutil.copy(DATA / name, folder)
    (folder / "pyproject.toml").write_text('[tool.bench]\nproject = "acme/widgets"\n')
    return folder


class _Terminal(io.StringIO):
    def isatty(self):
        return True


def bench(line, folder, *, terminal=False, env=None):
    """A command's exit status, its output and its messages. A terminal is 80 columns wide, without colour."""
    out, err = _Terminal() if terminal else io.StringIO(), io.StringIO()
    plain = {"BENCH_DB": "store.db", "TERM": "dumb", "COLUMNS": "80", "FORCE_COLOR": "", "TTY_COMPATIBLE": ""}
    with (
        patch.dict(os.environ, plain | (env or {})),
        patch("signal.signal"),
        chdir(folder),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main(shlex.split(line))
        except SystemExit as ended:
            return ended.code, out.getvalue(), err.getvalue()


@contextmanager
def dashboard(folder):
    with closing(Database(str(folder / "store.db"))) as database, TestClient(create_app(database)) as client:
        yield client


def page(client, address):
    """The status and the visible text, once the page has nothing left to work out."""
    while "data-pending" in (response := client.get(address)).text:
        time.sleep(0.05)
    reader = _VisibleText()
    reader.feed(response.text)
    lines = (" ".join(line.split()).rstrip(" |") for line in reader.text.split("\n"))
    return response.status_code, "".join(f"{line}\n" for line in lines if line)


def download(client, address, table):
    response = client.get(f"{address}{'&' if '?' in address else '?'}csv={table}")
    assert response.headers["Content-Type"].startswith("text/csv"), f"{address} has no table {table}"
    return response.content.decode("utf-8-sig")


def columns(client, folder):
    """The header of every CSV."""
    texts = {f"{name} {each}": download(client, PAGES[name], each) for name in TABLES for each in TABLES[name]}
    texts["bench export"] = bench("export", folder)[1]
    return {name: next(csv.reader(io.StringIO(text))) for name, text in texts.items()}


def rounded(text):
    """A CSV with nine digits to a number, since the last ones depend on the processor."""
    return re.sub(r"\d+\.\d{10,}(e-?\d+)?", lambda number: f"{float(number[0]):.9g}", text.replace("\r\n", "\n"))


class _VisibleText(HTMLParser):
    """A line for each block or table row, with `|` between cells."""

    _UNSEEN = frozenset({"script", "style", "svg", "noscript", "datalist", "template"})
    _BLOCKS = re.compile(r"title|h\d|p|div|li|tr|dt|nav|form|header|footer|section|summary|pre|caption")

    def __init__(self):
        super().__init__()
        self.text, self._unseen, self._in_row = "", 0, False

    def handle_starttag(self, tag, attrs):
        self._unseen += tag in self._UNSEEN
        self._separate(tag)
        self._in_row |= tag == "tr"

    def handle_endtag(self, tag):
        self._unseen -= tag in self._UNSEEN
        self._in_row &= tag != "tr"
        self._separate(tag)
        if tag in ("td", "th"):
            self.text += " | "

    def handle_data(self, data):
        if not self._unseen:
            self.text += data.replace("\n", " ")

    def _separate(self, tag):
        if self._BLOCKS.fullmatch(tag):
            self.text += " " if self._in_row else "\n"
        elif tag in ("dd", "option", "br", "label", "button"):
            self.text += " "
