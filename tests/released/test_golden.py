"""The terminal, the comment and the pages, on the released store. `UPDATE_GOLDEN=1` rewrites `golden/`."""

import csv
import io
import json
import os
from pathlib import Path

import pytest

from tests.github_server import github_server
from tests.released import views
from tests.released.compatible import losses, pinned

GOLDEN = Path(__file__).parent / "golden"
# Its released values are wrong, being Ops/s with the unit "s", so only its columns are pinned.
WRONG = ("benchmark", "points")


def golden(name, today):
    file = GOLDEN / name
    if os.environ.get("UPDATE_GOLDEN"):
        file.parent.mkdir(exist_ok=True)
        file.write_text(today, encoding="utf-8")
    return file.read_text(encoding="utf-8")


def check_csv(name, text):
    today = views.rounded(text)
    expected = list(csv.reader(io.StringIO(golden(name, today))))
    assert [row[: len(expected[0])] for row in csv.reader(io.StringIO(today))] == expected


def transcript(line, status, out, err):
    lines = [f"$ bench {line}", *out.splitlines(), *(f"[stderr] {each}" for each in err.splitlines())]
    return "".join(f"{each.rstrip()}\n" for each in [*lines, f"[exit {status}]"])


@pytest.mark.parametrize("name", views.COMMANDS)
def test_a_command_in_a_pipe(folder, name):
    status, out, err = views.bench(views.COMMANDS[name], folder)
    if name.endswith("-json"):
        assert (status, losses(json.loads(golden(f"commands/{name}.json", out)), json.loads(out))) == (0, [])
    elif name.endswith("-csv"):
        assert status == 0
        check_csv(f"commands/{name}.csv", out)
    else:
        today = transcript(views.COMMANDS[name], status, out, err)
        assert today == golden(f"commands/{name}.txt", today)


@pytest.mark.parametrize("name", views.ON_A_TERMINAL)
def test_a_command_on_a_narrow_terminal(folder, name):
    today = transcript(views.COMMANDS[name], *views.bench(views.COMMANDS[name], folder, terminal=True))
    assert today == golden(f"commands/{name}-80-columns.txt", today)


def test_the_comment(folder):
    with github_server() as github:
        github.open_pull(7, pinned("comparison.json")["head"]["commit"])
        views.bench("comment comparison.json --server https://bench.example", folder, env=github.env())
        (today,) = github.bodies(7)
    assert today == golden("comment.txt", today)


@pytest.mark.parametrize("name", views.PAGES)
def test_a_page(client, name):
    status, text = views.page(client, views.PAGES[name])
    today = f"GET {views.PAGES[name]} [{status}]\n{text}"
    assert today == golden(f"pages/{name}.txt", today)


@pytest.mark.parametrize(
    ("name", "table"), [(name, each) for name in views.TABLES for each in views.TABLES[name] if (name, each) != WRONG]
)
def test_a_download(client, name, table):
    check_csv(f"downloads/{name}.{table}.csv", views.download(client, views.PAGES[name], table))
