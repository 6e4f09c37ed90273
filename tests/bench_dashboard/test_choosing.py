"""Choosing what is compared, and keeping that choice from page to page."""

import html
import re
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest

from bench_core.records import Environment, Side
from tests.pages import STEPPED, dashboard, fill, links, table, text
from tests.stored import START, make_comparison, make_row, make_run, sha


def asked(address):
    return dict(parse_qsl(urlsplit(address).query))


def picked(page):
    return dict(re.findall(r'name="(base|head)" value="(run:\d+)"[^>]* checked', page.text))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with dashboard(str(tmp_path_factory.mktemp("choosing") / "store.db")) as (client, store):
        fill(store)
        twins = [make_run(50 + n, commit=f"abcd{n}{sha(0)[5:]}", branch="topic") for n in range(2)]
        store.add([*twins, make_run(60, commit=sha(60)[:7], branch="short")])
        store.add([make_run(61, commit=commit, branch="twice") for commit in (sha(61)[:8], sha(61))])
        yield client


@pytest.mark.parametrize(
    ("base", "head", "messages"),
    [
        (sha(3)[:6], "main", ["Commit 3", "Commit 19"]),
        ("topic", "#8", ["Commit 51", "Commit 41"]),
        (f"{sha(3)[:6]}..{sha(5)}", "", ["Commit 3", "Commit 5"]),
        ("", "run:4...main", ["Commit 3", "Commit 19"]),
        (sha(60), sha(61)[:6], ["Commit 60", "Commit 61"]),
    ],
)
def test_a_side_is_a_commit_in_any_length_a_branch_a_pull_request_or_half_a_range(client, base, head, messages):
    page = text(client.get("/compare", params={"base": base, "head": head}))
    assert f"Base: {messages[0]}Head: {messages[1]}" in page


@pytest.mark.parametrize(
    ("head", "answer"),
    [
        ("mian", "'mian' names no stored commit, and no branch with a recent run."),
        ("#7", "#7 has no run. Its comparisons are under Pull requests."),
        ("#9", "Nothing is stored for pull request 9."),
        (sha("push 1")[:8], "has no run. What measured it is under Comparisons."),
        ("beefbeef", "No run of the commit 'beefbeef' is stored."),
        ("abcd", f"2 commits begin with 'abcd': abcd0{sha(0)[5:10]} (Commit 50), abcd1{sha(0)[5:10]} (Commit 51)."),
        ("abc", "'abc' is too short. Give at least 4 digits of a commit's id."),
    ],
)
def test_a_side_that_names_no_run_gets_its_own_answer(client, head, answer):
    page = client.get("/compare", params={"base": "main", "head": head})
    assert page.status_code == 404
    assert html.unescape(re.search('role="alert">(.*?)<', page.text)[1]).endswith(answer)


def test_main_is_the_newest_commit_of_a_history_that_names_no_branch(empty):
    client, store = empty
    store.add([make_run(n, branch=None) for n in range(3)])
    assert "Head: Commit 2" in text(client.get("/compare", params={"base": sha(0), "head": "main"}))


def test_two_commits_are_compared_on_each_testbed_and_in_each_lane_the_worst_first(empty):
    client, store = empty
    for testbed, python, after in [("cpu", "3.11", 1.0), ("cpu", "3.12", 0.2), ("gpu", "3.11", 5.0)]:
        place = {"testbed": testbed, "environment": Environment(python=python)}
        store.add([make_run(0, {"a": 1.0}, **place), make_run(1, {"a": after}, **place)])
    page = client.get("/compare", params={"base": sha(0), "head": sha(1)})
    assert re.search("cpu, Python 3.11 cpu, Python 3.12 1 faster ?gpu 1 slower.*1 benchmark got slower", text(page))
    assert "1 benchmark got faster" in text(client.get(links(page, "3.12")[0]))


@pytest.mark.parametrize("address", ["/runs", "/runs?branch=other"])
def test_a_list_whose_top_run_has_no_partner_opens(empty, address):
    client, store = empty
    store.add([make_run(pr=1)])
    assert picked(client.get(address)) == {"head": "run:1"}


def test_picks_go_along_to_older_runs_and_from_a_runs_page(empty):
    client, store = empty
    store.add([make_run(n, ancestors=()) for n in range(55)])
    older = client.get(links(client.get("/runs?head=run:30"), "Older")[0])
    assert picked(older) == {"head": "run:30"}
    assert "Commit 29 picked on another page" in text(older)
    assert picked(client.get("/runs?before=6")) == {}
    form = client.get(links(client.get("/runs/2"), "Compare with another")[0])
    assert picked(client.get(links(form, "from the list")[0])) == {"head": "run:2"}


def test_a_second_run_without_a_baseline_is_offered_the_first(empty):
    client, store = empty
    store.add([make_run(1, {"a": 1.0}, branch="topic"), make_run(2, {"a": 9.0}, branch="topic")])
    page = client.get("/runs/2")
    assert "Store one" not in page.text
    assert "1 benchmark got slower" in text(client.get(links(page, "Compare it with run 1")[0]))


def test_another_testbed_keeps_the_push_the_baseline_and_the_tables_state(empty):
    client, store = empty
    for push in range(2):
        shared = {"pr": 1, "head": Side(commit=sha(f"push {push}")), "time": START + timedelta(push)}
        store.add([make_comparison(testbed=testbed, **shared) for testbed in ("cpu", "gpu")])
    state = {"against": "head", "q": "a", "verdict": "same", "sort": "-change"}
    [earlier] = links(client.get("/pulls/1", params={"push": "comparison:1", **state}), "gpu")
    assert asked(earlier) == {"testbed": "gpu", "push": "comparison:2", **state}
    assert asked(links(client.get("/pulls/1"), "gpu")[0]) == {"testbed": "gpu"}


@pytest.mark.parametrize("baseline", [{}, {"against": "head"}])
def test_the_way_back_from_a_benchmark_leads_to_the_table_as_it_was_left(client, baseline):
    state = {"push": "comparison:2", "q": "sort[10] t.py", "sort": "-change", "verdict": "all", **baseline}
    page = client.get(links(client.get("/pulls/7", params=state), "test_sort[10]")[0])
    page = page if page.url.path == "/benchmark" else client.get(links(page, "History")[0])
    assert page.url.params["name"] == STEPPED
    assert asked(links(page, "#7")[0]) == {"project": "acme/widgets", **state}


@pytest.mark.parametrize("number", [7, 8])
def test_against_main_now_the_labels_the_counts_and_a_note_speak_of_main(client, number):
    page = text(client.get(f"/pulls/{number}?against=head"))
    for words in ("Ops/s on main", "against main at", "what the default branch gained since", "same against its base"):
        assert words in page
    assert "on base" not in page


def test_a_pull_requests_page_links_its_json(client):
    assert client.get(links(client.get("/pulls/7"), "JSON")[0]).json()["pr"] == 7
    assert client.get(links(client.get("/pulls/8"), "JSON")[0]).json()["pr"] == 8


def test_with_no_testbed_ticked_nothing_is_drawn(client):
    page = client.get("/benchmark", params={"name": STEPPED, "ticked": 1})
    assert "Tick a testbed" in page.text
    assert 'class="chart"' not in page.text


def test_filters_count_what_the_search_found_and_verdicts_sort_by_urgency(empty):
    client, store = empty
    verdicts = {"ax": "same", "ay": "slower", "bx": "faster", "by": "slower", "c": "failed", "d": "added"}
    store.add([make_comparison(rows=[make_row(name, verdict=verdict) for name, verdict in verdicts.items()])])
    assert "2 all 1 slower 0 failed 0 faster 1 same 0 added" in text(client.get("/comparisons/1?q=a"))
    ordered = [row["verdict"] for row in table(client, "/comparisons/1", "rows", sort="verdict")]
    assert ordered == ["slower", "slower", "failed", "faster", "added", "same"]
