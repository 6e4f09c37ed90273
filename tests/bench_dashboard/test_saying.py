"""Pages say what is known and no more, in true units, and also when the server fails."""

import pytest
from starlette.testclient import TestClient

from bench_core.records import Environment
from bench_db import SqlStore
from tests.pages import dashboard, table, text
from tests.stored import make_comparison, make_row, make_run


@pytest.mark.parametrize(
    ("changes", "same", "headline"),
    [
        ([3.3, 0.1, -0.2], 1, "Cannot tell, with 3 unsure. The largest is f[0], at +330.0%"),
        ([1.0, -0.6], 0, "Cannot tell, with 2 unsure. The largest is f[1], at -60.0%"),
        ([0.01, 0.02], 1, "Cannot tell, with 2 unsure"),
        ([3.3], 9, "Cannot tell, with 1 unsure. The largest is f[0], at +330.0%"),
        ([-0.08], 9, "No change found, with 1 unsure. The largest is f[0], at -8.0%"),
        ([0.01], 9, "No change found, with 1 unsure"),
    ],
)
def test_a_headline_does_not_pass_doubt_off_as_no_change(empty, changes, same, headline):
    client, store = empty
    rows = [make_row(f"t.py::f[{n}]", change, "unsure") for n, change in enumerate(changes)]
    store.add([make_comparison(rows=[*rows, *(make_row(f"t.py::g[{n}]") for n in range(same))])])
    assert f"<h2>{headline}</h2>" in client.get("/comparisons/1").text


@pytest.mark.parametrize(
    ("cpus", "words"),
    [
        ((None, None), "Not recorded CSV"),
        ((None, "A"), "Not recorded for the base"),
        (("A", "A"), "No difference from the base"),
    ],
)
def test_a_machine_that_was_not_recorded_is_not_called_the_same(empty, cpus, words):
    client, store = empty
    store.add([make_run(n, environment=Environment(cpu=cpu)) for n, cpu in enumerate(cpus)])
    for path in ("/compare?base=run:1&head=run:2", "/runs/2", "/runs/2?show=results"):
        assert f"Machine and packages {words}" in text(client.get(path))


def test_a_benchmarks_runs_download_with_its_name_and_true_units(empty):
    client, store = empty
    store.add([make_run(0, {"t.py::test_a[1]": 0.25})])
    [point] = table(client, "/benchmark", "points", name="t.py::test_a[1]")
    said = [point[column] for column in ("name", "value", "unit", "median", "statistics_unit")]
    assert said == ["t.py::test_a[1]", "4.0", "ops/s", "0.25", "s"]
    download = client.get("/benchmark", params={"name": "t.py::test_a[1]", "csv": "points"})
    assert "acme-widgets-test_a-1-points.csv" in download.headers["Content-Disposition"]


def test_a_notes_commands_are_set_as_code_and_its_markup_stays_text(empty):
    client, store = empty
    notes = ["Try `--budget <N>`. A lone ` stays."]
    store.add(
        [make_comparison(notes=notes, rows=[make_row("a", notes=notes), make_row("b", 1, "slower", notes=notes)])]
    )
    assert client.get("/comparisons/1").text.count("Try <code>--budget &lt;N&gt;</code>. A lone ` stays.") == 3


def test_a_fault_in_the_server_gets_a_styled_page_that_gives_nothing_away(tmp_path, monkeypatch):
    with dashboard(str(tmp_path / "store.db"), root_path="/bench") as (client, store):
        store.add([make_run()])
        monkeypatch.setattr(SqlStore, "run_summary", lambda *_: {}["secret"])
        with pytest.raises(KeyError):  # It reaches the server, which logs it.
            client.get("/runs/1")
        browser = TestClient(client.app, raise_server_exceptions=False)
        page, answer = browser.get("/bench/runs/1"), browser.get("/bench/api/v1/runs/1")
    assert (page.status_code, answer.status_code) == (500, 500)
    assert "This page could not be made" in text(page)
    assert 'href="/bench/static/style.css' in page.text
    assert "script-src 'self'" in page.headers["Content-Security-Policy"]
    assert "log" in answer.json()["detail"]
    assert "secret" not in page.text + answer.text
