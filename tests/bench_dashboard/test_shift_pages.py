"""The page about one shift, and histories that were measured in lock step."""

import pytest

from bench_core.edits import Accept, Edit, Rename
from bench_core.records import Environment, Side
from tests.pages import PAIRED, dashboard, figure, fill_paired, links, settled, table, text
from tests.stored import PROJECT, START, make_comparison, make_row, make_run, sha


@pytest.fixture(scope="module")
def paired(tmp_path_factory):
    with dashboard(str(tmp_path_factory.mktemp("paired") / "store.db")) as (client, store):
        fill_paired(store)
        head = Side(commit=sha("head"), environment=Environment(cpu="Another"))
        rows = [make_row("step", base=500.0, head=500.0)]
        store.add([make_comparison(pr=1, base=Side(commit=sha(10)), head=head, rows=rows)])
        yield client


def noisy_step(count=40, at=20):
    """`a` takes 30% longer from `at` on, in noise that makes the two runs beside the step look alike."""
    return [
        make_run(n, {"a": (1.3 if n >= at else 1) * (1 + 0.08 * (-1) ** (n + at + 1)), "b": 1}) for n in range(count)
    ]


def test_a_shift_leads_to_its_own_levels_and_not_to_two_noisy_runs(empty):
    client, store = empty
    store.add(noisy_step())
    [listed] = table(client, "/shifts", "shifts")
    addresses = {
        address
        for page in (settled(client, "/"), settled(client, "/shifts"), client.get("/benchmark?name=a"))
        for address in links(page, listed["message"])
        if "/runs/" not in address
    }
    [address] = addresses
    page = settled(client, address)
    assert "1 benchmark got slower" in text(page)
    assert "found in recorded runs" in text(page)
    [shown] = table(client, "/shift", "shifts", **page.url.params)
    assert shown == listed
    assert (float(shown["before"]), float(shown["after"])) == pytest.approx((1, 1 / 1.3), rel=0.02)
    assert "got slower" not in text(client.get(links(page, "Compare just these two")[0]))


def test_a_shift_from_before_the_lists_window_has_a_page_too(empty):
    client, store = empty
    store.add([make_run(n, {"a": 2.0 if n >= 8 else 1.0}, ancestors=()) for n in range(215)])
    assert table(client, "/shifts", "shifts") == []
    page = client.get("/benchmark?name=a&last=1000")
    [marks] = [trace for trace in figure(page)["data"] if trace.get("name") == "shift, slower"]
    assert "1.000 Ops/s 0.5000 Ops/s -50.0%" in text(client.get(marks["customdata"][0]))


def test_two_runs_without_a_shift_say_so_and_another_projects_are_not_there(empty):
    client, store = empty
    store.add([make_run(0), make_run(1), make_run(project="other")])
    assert "shows no shift between these two runs" in text(settled(client, "/shift", project=PROJECT, since=1, run=2))
    assert client.get("/shift", params={"project": PROJECT, "since": 1, "run": 3}).status_code == 404


def test_an_accepted_shift_gives_its_reason_wherever_it_shows(empty):
    client, store = empty
    store.add([make_run(n, {"a": 2.0 if n >= 6 else 1.0}) for n in range(12)])
    address = "/shift?since=6&run=7"
    assert links(settled(client, address), "Accept")
    store.add([Edit(project=PROJECT, time=START, reason="Checks its input", accept=Accept(commit=sha(6)))])
    for path in (address, "/shifts", "/benchmarks", "/benchmark?name=a"):
        assert "Checks its input" in settled(client, path).text
    assert "1 benchmark got slower, and that was accepted" in text(client.get(address))


def test_a_benchmarks_old_name_leads_to_its_history(empty):
    client, store = empty
    store.add([make_run(0, {"old": 1.0}), make_run(1, {"new": 1.0})])
    store.add([Edit(project=PROJECT, time=START, rename=Rename(names={"old": "new"}))])
    assert [point["name"] for point in table(client, "/benchmark", "points", name="old")] == ["new", "new"]


def test_the_chart_leads_with_the_chained_level(paired):
    page = paired.get("/benchmark?name=step")
    traces = {trace.get("name"): trace for trace in figure(page)["data"]}
    level, timed = traces["cpu, in lock step"]["y"], traces["cpu, as timed"]["y"]
    assert [value / level[0] for value in level] == pytest.approx([0.002 / PAIRED["step"](n) for n in range(30)])
    assert max(timed[:12]) > 1.3 * min(timed[:12])
    assert traces["shift, slower"]["x"] == [11.5]
    assert "do not depend on the machine" in text(page)
    points = table(paired, "/benchmark", "points", name="step")[::-1]
    assert ([float(p["level"]) for p in points], [float(p["value"]) for p in points]) == (level, timed)


def test_a_step_in_lock_step_links_the_comparison_that_found_it(paired):
    page = settled(paired, links(settled(paired, "/shifts"), "Commit 12")[0])
    assert "Levels, found in lock step" in text(page)
    assert links(page, "comparison in lock step") == ["/comparisons/1"]


def test_a_drift_is_shaded_and_blames_no_one_commit(paired):
    traces = figure(paired.get("/benchmark?name=creep"))["data"]
    [shade] = [trace for trace in traces if trace.get("fill") and trace.get("yaxis") == "y2"]
    [marks] = [trace for trace in traces if trace.get("name") == "shift, slower"]
    assert (set(shade["x"]), marks["text"]) == ({14, 22, None}, ["drift -11.2%"])
    assert "Over 8 commits, up to Commit 22" in text(settled(paired, "/shifts"))
    page = text(settled(paired, marks["customdata"][0]))
    assert "Shift in 8 commits, up to Commit 22" in page
    assert "1 benchmark drifted slower" in page


def test_lock_step_holds_a_pull_request_against_main_now_on_any_machine(paired):
    assert "lock-step history" in text(paired.get("/pulls/1?against=head"))
    [row] = table(paired, "/pulls/1", "rows", against="head")
    assert (row["verdict"], float(row["change"])) == ("faster", pytest.approx(0.25))
