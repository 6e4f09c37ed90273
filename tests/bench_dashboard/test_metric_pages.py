"""Benchmarks' other metrics on the pages about the default branch."""

import pytest

from tests.bench_dashboard.test_pages import crawl
from tests.metric_history import COPY, LEARN, ODD, fill
from tests.pages import dashboard, figure, table, text
from tests.stored import sha


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with dashboard(str(tmp_path_factory.mktemp("metrics") / "store.db")) as (client, store):
        fill(store)
        table(client, "/shifts", "shifts")  # A download waits until the history has been looked through.
        yield client


def test_the_shifts_are_those_of_the_metrics_that_moved(client):
    found = [
        (s["commit"], s["name"], s["metric"], s["after"], s["verdict"]) for s in table(client, "/shifts", "shifts")
    ]
    assert found == [
        (sha(8), LEARN, ODD, "500.0", "worse"),
        (sha(8), LEARN, "return", "-900.0", "worse"),
        (sha(8), COPY, "peak-memory", "12000000.0", "worse"),
    ]
    page = text(client.get("/shifts", params={"q": "memory", "verdict": "worse"}))
    assert "8.000 MB → 12.00 MB" in page
    assert "test_learn" not in page


def test_the_list_has_one_row_for_a_benchmark_and_names_only_metrics_that_moved(client):
    assert [track["name"] for track in table(client, "/benchmarks", "tracks")] == [COPY, LEARN]
    page = text(client.get("/benchmarks"))
    assert "peak-memory up 50.0%" in page
    assert "first-call" not in page


def test_a_metric_has_a_page_on_which_seconds_stay_seconds(client):
    points = table(client, "/benchmark", "points", name=COPY, metric="first-call")
    assert {point["value"] for point in points} == {"0.49", "0.5", "0.51"}
    assert "Ops/s" not in client.get("/benchmark", params={"name": COPY, "metric": "first-call"}).text
    traces = figure(client.get("/benchmark", params={"name": COPY, "metric": "peak-memory", "run": 15}))["data"]
    drawn = {trace.get("name"): trace["y"] for trace in traces}
    assert (drawn["cpu"], drawn["its base"], drawn["#3"]) == ([8e6] * 8 + [12e6] * 6, [12e6], [24e6])
    assert client.get("/benchmark", params={"name": COPY, "metric": "return"}).status_code == 404


def test_a_run_lists_its_readings(client):
    rows = table(client, "/runs/1", "results")
    assert [(row["peak-memory (bytes)"], row["return (points)"]) for row in rows] == [("8000000.0", ""), ("", "-155.0")]
    assert "peak-memory 8.000 MB" in text(client.get("/runs/1"))


def test_every_link_works_and_names_stay_text(client):
    pages = [*crawl(client, "/shifts"), client.get("/benchmark", params={"name": LEARN, "metric": ODD})]
    for page in pages:
        if page.headers["Content-Type"].startswith("text/html"):
            assert page.status_code == 200
            assert "=<i>" not in page.text
            assert "500 <b>" not in page.text
