"""A small project with one of everything that the pages show, and a client of the dashboard."""

import csv
import html
import io
import json
import math
import random
import re
import time
from contextlib import closing, contextmanager
from datetime import timedelta

from starlette.testclient import TestClient

from bench_core.records import Environment, Hotspot, Ratio, Result, Row, Side
from bench_dashboard import Options, create_app
from bench_db import Database, SqlStore
from tests.stored import START, make_comparison, make_row, make_run, sha

HOSTILE = "=1+1</script><img src=x onerror=alert(1)>&amp;%{x}\"'[<b>é😀#?]"
STEADY, STEPPED, NOISY = "t.py::test_steady", "t.py::test_sort[10]", "t.py::test_sort[9]"
OLD_MACHINE = Environment(cpu="Old CPU", packages={"numpy": "2.0", "torch": "2.1"})
MACHINE = OLD_MACHINE.replace(cpu="New CPU")


def times(number):
    """STEPPED takes a quarter longer from commit 14 on. NOISY swings by 10% either way."""
    wobble = 1 + 0.002 * (number % 3 - 1)
    return {
        STEADY: 0.001 * wobble,
        STEPPED: (0.0025 if number >= 14 else 0.002) * wobble,
        NOISY: 0.01 * (1 + 0.1 * (-1) ** number),
        HOSTILE: 0.004 * wobble,
    }


def fill(store):
    """Runs 1 to 20 are main's commits 0 to 19 on cpu. #7 has comparisons 1 to 3; #8 has only runs."""
    store.add([make_run(n, times(n), environment=MACHINE if n > 2 else OLD_MACHINE) for n in range(20)])
    store.add([make_run(n, times(n), testbed="gpu") for n in range(12, 20)])
    spot = Hotspot(function="partition", file="sort.py", line=12, base=0.001, head=0.0015)
    rows = [
        make_row(STEADY),
        make_row(NOISY, 0.04, "unsure", base=100.0, head=104.0, notes=["Measure more pairs."]),
        make_row(HOSTILE, 0.25, "faster", base=250.0, head=312.5, notes=[HOSTILE]),
        make_row(STEPPED, -0.2, "slower", base=500.0, head=400.0, hotspots=[spot]),
        Row(name="t.py::test_broken", verdict="failed", notes=[f"Failed on head: {HOSTILE}"]),
    ]
    base = Side(commit=sha(10), environment=MACHINE)
    upgraded = MACHINE.replace(packages={"numpy": "2.3", "torch": "2.1"})
    for push, testbed, own in [(1, "cpu", rows[:1]), (2, "cpu", rows), (2, "gpu", rows[:2])]:
        head = Side(commit=sha(f"push {push}"), message=f"Push {push} {HOSTILE}", branch=HOSTILE, environment=upgraded)
        when = START + timedelta(days=30, hours=push)
        store.add([make_comparison(pr=7, testbed=testbed, base=base, head=head, rows=own, time=when)])
    for push in (40, 41):
        slowed = times(10) | {STEADY: 0.0015}
        store.add([make_run(push, slowed, pr=8, base=sha(10), ancestors=(), environment=MACHINE)])


@contextmanager
def dashboard(url, **options):
    """A client of the app, in this process, and the store behind it."""
    with closing(Database(url)) as database, TestClient(create_app(database, Options(**options))) as client:
        yield client, SqlStore(database)


def table(client, path, name, /, **parameters):
    response = client.get(path, params={"csv": name, **parameters})
    assert response.headers["Content-Type"].startswith("text/csv"), response.text
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def figure(response):
    return json.loads(re.search(r'<script type="application/json">(.*?)</script>', response.text)[1])


def text(response):
    return " ".join(re.sub(r"<script.*?</script>|<[^>]*>", "", response.text, flags=re.DOTALL).split())


def paired_run(number, levels, **fields):
    """Main's commit `number` on a machine of its own. `levels` gives each benchmark's true seconds at any commit."""
    pace, results = 1 + 0.5 * random.Random(number).random(), []
    for name, seconds in levels.items():
        log = math.log(seconds(number - 1) / seconds(number))
        ratios = [Ratio(log=log, error=0.001 if log else 0, flagged=abs(log) > 0.05)] if number else []
        results.append(Result(name=name, median=pace * seconds(number), rounds=100, ratios=ratios))
    machine = Environment(cpu=f"CPU {number // 4}")
    return make_run(number, results=results, paired=[sha(number - 1)] if number else [], environment=machine, **fields)


PAIRED = {
    "flat": lambda n: 0.001,
    "step": lambda n: 0.002 * (1.25 if n >= 12 else 1),
    "creep": lambda n: 0.004 * 1.015 ** min(max(n - 14, 0), 8),
}


def fill_paired(store, **fields):
    """30 commits in lock step. `step` loses a fifth at commit 12, and `creep` 1.5% at each of 15 to 22."""
    store.add([paired_run(number, PAIRED, **fields) for number in range(30)])
    rows = [make_row("step", -0.2, "slower")]
    store.add([make_comparison(base=Side(commit=sha(11)), head=Side(commit=sha(12)), rows=rows, **fields)])


def settled(client, path, **parameters):
    """A page once it has nothing left to work out."""
    while "data-pending" in (response := client.get(path, params=parameters or None)).text:
        time.sleep(0.02)
    return response


def links(response, label):
    """The addresses of the links whose text holds the label."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', response.text, re.DOTALL)
    return [html.unescape(address) for address, inner in found if label in re.sub("<[^>]*>", "", inner)]
