"""What the overview and the list of benchmarks say needs somebody."""

import html
import re
import shlex
from datetime import timedelta

import pytest

from bench_core.edits import Accept, Edit
from bench_core.project.policy import Policy
from bench_core.records import Environment, Result
from tests import metric_history
from tests.pages import PAIRED, dashboard, fill_paired, links, paired_run, settled, table, text
from tests.stored import PROJECT, START, make_comparison, make_row, make_run, sha

CALM = "Nothing needs you"
UNKNOWN = "Nothing is known to need you, but not everything could be judged"


def first_line(client):
    main = settled(client, "/").text.partition("<main")[2]
    return html.unescape(re.search(r">\s*([^<\s][^<]*)<", main)[1])


def history(seconds, **fields):
    return [make_run(n, {"a": t * (1 + 0.002 * (n % 3)), "b": 1.0}, **fields) for n, t in enumerate(seconds)]


def accept(number):
    return Edit(project=PROJECT, time=START, reason="Safer", accept=Accept(commit=sha(number)))


@pytest.mark.parametrize(
    ("seconds", "line"),
    [
        ([1], UNKNOWN),
        ([1, 1.1], UNKNOWN),
        ([1] * 12, CALM),
        ([2] * 6 + [1] * 6, CALM),
        ([1] * 6 + [2] * 6, "Needs a look: 1 benchmark got slower"),
        ([1] * 9 + [2] * 3, "Needs a look: 1 benchmark got slower"),
        ([1] * 6 + [2] * 6 + [1] * 6, CALM),
        ([1] * 6 + [4] * 6 + [2] * 6, "Needs a look: 1 benchmark got slower"),
        ([1] * 11 + [3], "Needs a look: 1 benchmark may be slower in the newest commit"),
        ([1] * 10 + [3] * 2, "Needs a look: 1 benchmark may be slower in the newest commit"),
        ([1] * 2 + [3] * 3, "Needs a look: 1 benchmark may be slower in the newest commit"),
        ([1] * 10 + [3, 1], CALM),
    ],
)
def test_the_first_line_says_whether_the_default_branch_is_slower(empty, seconds, line):
    client, store = empty
    store.add(history(seconds))
    assert first_line(client) == line


def test_each_testbed_has_its_own_standing(empty):
    client, store = empty
    store.add([*history([1] * 12), *history([1] * 11 + [3], testbed="gpu")])
    page = text(settled(client, "/"))
    assert re.search(r"cpu .* no failure or open slowdown gpu .* 1 may be slower -66\.\d% a since", page)
    assert re.search(r"a gpu -66\.\d% in the newest commit", text(settled(client, "/benchmarks")))


def test_a_new_machine_is_not_taken_for_good_news(empty):
    client, store = empty
    store.add(history([1] * 8, environment=Environment(cpu="A")))
    store.add([make_run(8, {"a": 3.0}, environment=Environment(cpu="B"))])
    assert first_line(client) == UNKNOWN


def test_failed_and_removed_benchmarks_do_not_look_current(empty):
    client, store = empty
    store.add([make_run(n, {"a": 1.0, "b": 1.0, "gone": 1.0}) for n in range(10)])
    results = [Result(name="b", median=1.0), *(Result(name=n, status="failed", note="Boom") for n in ("a", "never"))]
    store.add([make_run(n, results=results) for n in range(10, 18)])
    assert first_line(client) == "Needs a look: 2 benchmarks failed"
    for path in ("/", "/benchmarks"):
        assert f"failed a Boom last worked at {sha(9)[:8]} failed never Boom" in text(settled(client, path))
    statuses = {row["name"]: row["status"] for row in table(client, "/benchmarks", "benchmarks")}
    assert statuses == {"a": "failed", "b": "measured", "gone": "absent"}
    assert "gone removed or not run" in text(settled(client, "/benchmarks"))
    marks = {"a": "failed in its newest run", "gone": "removed or not run since"}
    for name in statuses:
        page = text(client.get("/benchmark", params={"name": name}))
        assert [each for each, mark in marks.items() if mark in page] == [name] * (name in marks)


def test_a_rerun_of_a_part_of_the_suite_hides_no_failure(empty):
    client, store = empty
    store.add([*history([1] * 8), make_run(8, results=[Result(name="a", status="failed")])])
    store.add([make_run(8, {"b": 1.0}, time=START + timedelta(days=9))])
    assert first_line(client) == "Needs a look: 1 benchmark failed"


def test_an_accepted_slowdown_needs_nobody_and_hides_no_other(empty):
    client, store = empty
    store.add([*history([1] * 6 + [2] * 6 + [4] * 6), accept(12)])
    assert [shift["commit"] for shift in table(client, "/shifts", "shifts", verdict="open")] == [sha(6)]
    store.add([accept(6)])
    assert first_line(client) == CALM


def test_a_muted_benchmark_needs_nobody(tmp_path):
    with dashboard(str(tmp_path / "store.db"), policy=Policy(mute=("a", "c"))) as (client, store):
        store.add(history([1] * 6 + [2] * 6))
        results = [Result(name="a", median=9.0), Result(name="b", median=1.0), Result(name="c", status="failed")]
        store.add([make_run(12, results=results)])
        assert first_line(client) == CALM


def test_memory_that_grew_is_not_called_slower(empty):
    client, store = empty
    store.add(list(map(metric_history.measured, range(14))))
    assert first_line(client) == "Needs a look: 2 benchmarks got worse"


def test_lock_step_confirms_a_slowdown_at_once_and_ignores_the_machine(empty):
    client, store = empty
    store.add([paired_run(number, PAIRED) for number in range(12)])
    assert first_line(client) == CALM
    store.add([paired_run(12, PAIRED)])
    assert first_line(client) == "Needs a look: 1 benchmark got slower"


def test_recent_pull_requests_with_bad_news_are_named(empty):
    client, store = empty
    for number, day, verdict in [(1, 0, "slower"), (2, 20, "failed"), (3, 25, "faster")]:
        store.add([make_comparison(pr=number, time=START + timedelta(day), rows=[make_row(verdict=verdict)])])
    assert first_line(client) == "Needs a look: 1 pull request got worse"
    assert "See #2." in text(client.get("/"))


def test_the_list_searches_every_testbed_and_names_a_shifts_commit(empty):
    client, store = empty
    store.add([*history([1] * 6 + [2] * 6), make_run(0, {"only": 1.0}, testbed="gpu")])
    assert "only gpu" in text(settled(client, "/benchmarks", q="only"))
    assert [row["name"] for row in table(client, "/benchmarks", "tracks")] == ["a", "b"]
    [address] = links(settled(client, "/benchmarks"), sha(6)[:8])
    assert "1 benchmark got slower" in text(settled(client, address))


def test_the_list_sorts_the_noisiest_first(empty):
    client, store = empty
    store.add(history([1] * 12))
    [address] = links(settled(client, "/benchmarks"), "Noise")
    assert address.endswith("sort=-noise")
    assert links(client.get(address), "Noise")[0].endswith("sort=noise")


def test_the_list_says_which_levels_come_from_lock_step(empty):
    client, store = empty
    fill_paired(store)
    assert "step lock step" in text(settled(client, "/benchmarks"))


def test_bytes_are_never_under_the_heading_of_ops(empty):
    client, store = empty
    results = [Result(name="size", unit="bytes", mean=2e6), Result(name="time", mean=0.5)]
    store.add([make_run(n, results=results) for n in range(2)])
    for path in ("/benchmarks", "/runs/2", "/runs/2?show=results"):
        page = settled(client, path)
        assert "Ops/s" not in re.search("<thead>.*?</thead>", page.text, re.DOTALL)[0]
        assert "2.000M bytes" in text(page)
        assert "2.000 Ops/s" in text(page)


def test_the_welcome_pages_commands_name_the_store_that_is_served(tmp_path):
    with dashboard(str(tmp_path / "my store.db")) as (client, _):
        commands = [html.unescape(each) for each in re.findall("<code>(bench .*?)</code>", client.get("/").text)]
    assert len(commands) == 4
    assert {tuple(shlex.split(line)[-2:]) for line in commands} == {("--db", str(tmp_path / "my store.db"))}
