import html
import re
from urllib.parse import parse_qsl, urlsplit

import plotly.graph_objects as go
import pytest

from bench_core.project.policy import Policy
from bench_core.records import DETACHED, Environment, Result, Row, Side
from tests.pages import HOSTILE, NOISY, STEADY, STEPPED, dashboard, figure, fill, table, text, times
from tests.stored import DATABASES, PROJECT, START, empty_database, make_comparison, make_row, make_run, sha


@pytest.fixture(scope="module", params=DATABASES)
def client(request, tmp_path_factory):
    with dashboard(empty_database(request.param, tmp_path_factory.mktemp("pages"))) as (client, store):
        fill(store)
        yield client


def crawl(client, start):
    """Follow the links, one for each kind of page and set of parameters. Yields every response."""
    waiting, seen = [start], set()
    while waiting:
        response = client.get(waiting.pop())
        assert response.status_code == 200, response.url
        yield response
        for link in map(html.unescape, re.findall(r'href="(/[^"]*)"', response.text)):
            parts = urlsplit(link)
            asked = dict(parse_qsl(parts.query))
            last = next((key for key in ("csv", "sort", "verdict") if key in asked), None)
            path = re.sub(r"(?<!pulls/)\b\d+", "N", parts.path)
            kind = (last, asked[last]) if last else (path, asked.get("name") or frozenset(asked) - {"testbed"})
            if kind not in seen:
                seen.add(kind)
                waiting.append(link)


def test_every_link_works_and_names_stay_text(client):
    pages = [r for r in crawl(client, "/") if r.headers["Content-Type"].startswith("text/html")]
    sections = {page.url.path.split("/")[1] for page in pages}
    lists = {"", "pulls", "benchmarks", "shifts", "runs", "comparisons", "edits"}
    assert sections == {*lists, "benchmark", "shift", "compare", "signin"}
    for page in pages:
        assert "<img src=x" not in page.text
        assert "script-src 'self';" in page.headers["Content-Security-Policy"]
        assert not re.search(r'src="(https?:)?//', page.text)


def test_the_overview_has_verdict_counts_shifts_and_the_noisiest(client):
    pulls = [(p["pr"], p["testbed"], p["slower"], p["failed"]) for p in table(client, "/", "pulls")]
    assert pulls == [("8", "cpu", "1", "0"), ("7", "cpu", "1", "1"), ("7", "gpu", "0", "0")]
    [shift] = [shift for shift in table(client, "/", "shifts") if shift["testbed"] == "cpu"]
    assert (shift["name"], shift["since"], shift["commit"]) == (STEPPED, sha(13), sha(14))
    assert float(shift["change"]) == pytest.approx(-0.2, abs=0.005)
    assert table(client, "/", "noisiest")[0]["name"] == NOISY


def test_a_pull_request_shows_its_latest_push_worst_first_with_the_cause(client):
    page = text(client.get("/pulls/7", params={"project": PROJECT, "testbed": "cpu"}))
    assert "1 benchmark got slower, and 1 failed" in page
    assert "400.0 500.0 -20.0% -21.0% to -19.0% slower +500.0 µs per call in partition (sort.py:12)" in page
    assert [row["verdict"] for row in table(client, "/pulls/7", "rows")][:3] == ["slower", "failed", "faster"]
    earlier = text(client.get("/pulls/7", params={"push": "comparison:1"}))
    assert "This is an earlier push" in earlier
    assert "No change past the threshold" in earlier


def test_against_the_default_branch_now_a_slowdown_that_main_shares_is_none(client):
    [row] = table(client, "/pulls/7", "rows", against="head", q="sort[10]")
    assert (float(row["base"]), row["verdict"]) == (pytest.approx(400, rel=0.01), "same")


def test_each_push_of_runs_is_held_against_the_base_and_not_the_push_before(client):
    for push in ("run:29", "run:30"):
        [row] = table(client, "/pulls/8", "rows", push=push, verdict="slower")
        assert (row["name"], float(row["change"])) == (STEADY, pytest.approx(-1 / 3, abs=0.005))


def test_the_table_is_searched_filtered_and_sorted(client):
    def names(**parameters):
        return [row["name"] for row in table(client, "/comparisons/2", "rows", **parameters)]

    assert names(q="SORT t.py", sort="name") == [NOISY, STEPPED]
    assert names(verdict="same") == [STEADY]
    assert names(sort="-change") == [f"'{HOSTILE}", NOISY, STEADY, STEPPED, "t.py::test_broken"]
    assert names(sort="change")[::4] == [STEPPED, "t.py::test_broken"]
    assert "No benchmark matches" in text(client.get("/comparisons/2?q=nothing&page=9&sort=nonsense"))


def test_an_unsure_row_whose_interval_excludes_zero_is_not_buried(empty):
    client, store = empty
    rows = [make_row("a"), make_row("b", 0.0, "unsure"), make_row("c", -0.2, "unsure"), make_row("d", 0.1, "faster")]
    store.add([make_comparison(rows=rows)])
    assert [row["name"] for row in table(client, "/comparisons/1", "rows")] == ["d", "c", "a", "b"]


def test_what_differs_from_the_base_comes_first(client):
    first, second, *_ = table(client, "/pulls/7", "facts")
    assert (first["name"], first["base"], first["head"], second["differs"]) == (
        "numpy",
        "2.0",
        "2.3",
        "false",
    )
    assert table(client, "/runs/4", "facts")[0]["base"] == "Old CPU"


def test_a_history_has_its_band_shift_machine_change_and_the_pull_requests_point(client):
    page = client.get("/benchmark", params={"name": STEPPED, "comparison": 2})
    traces = {trace.get("name", trace.get("fill")): trace for trace in figure(page)["data"]}
    assert traces["cpu"]["y"] == pytest.approx([1 / times(n)[STEPPED] for n in range(20)])
    assert traces["gpu"]["x"] == list(range(12, 20))
    assert 13.5 in traces["shift, slower"]["x"]
    assert traces["machine changed"]["x"] == [3]
    assert (traces["#7"]["y"], traces["its base"]["y"]) == ([400], [500])
    assert "toself" in traces
    assert f"https://github.com/{PROJECT}/commit/{sha(19)}" in page.text


@pytest.mark.parametrize("path", ["/pulls/7", f"/benchmark?name={STEPPED}&comparison=2"])
def test_a_figure_uses_only_what_plotly_knows(client, path):
    def coloured(node):
        if isinstance(node, dict):
            return {key: "red" if key.endswith("color") else coloured(value) for key, value in node.items()}
        return list(map(coloured, node)) if isinstance(node, list) else node

    assert go.Figure(coloured(figure(client.get(path)))).data


def test_any_two_commits_or_runs_are_compared(client):
    for base, head in [(sha(13)[:7], sha(19)[:7].upper()), ("run:14", " run 20 ")]:
        [row] = table(client, "/compare", "rows", base=base, head=head, verdict="slower")
        assert row["name"] == STEPPED
    missing = client.get("/compare", params={"base": "beef", "head": "run:1"})
    assert missing.status_code == 404
    assert "No run of the commit &#39;beef&#39; is stored" in missing.text


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/nowhere", 404, "no such page"),
        ("/pulls/99", 404, "Nothing is stored for pull request 99"),
        ("/pulls/7?testbed=%00", 404, "has no testbed"),
        ("/pulls/8?testbed=gpu", 404, "has no measurement on"),
        ("/runs/999", 404, "no run 999"),
        ("/runs/99999999999999999999", 422, "less than"),
        ("/runs/abc", 422, "The address needs a whole number, 1 or more, not &#39;abc&#39;."),
        ("/benchmark?name=a&last=9999", 422, "<code>last</code> needs a number less than 5,001"),
        ("/benchmark", 422, "The address needs <code>name=</code>."),
        ("/benchmark?name=%00", 404, "has no benchmark"),
        ("/?project=typo", 404, "no project"),
        ("/runs?csv=secrets", 404, "no table"),
        ("/compare?base=run:9999999999&head=%00", 404, "no run"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_what_is_wrong(client, path, status, message):
    response = client.get(path)
    assert (response.status_code, response.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
    assert message in response.text


def test_an_empty_store_says_what_to_run(empty):
    assert "bench compare" in text(empty[0].get("/"))


def test_a_store_with_one_comparison_has_no_dead_link(empty):
    client, store = empty
    store.add([make_comparison(project="local", head=Side(dirty=True))])
    assert any(page.url.path == "/benchmark" for page in list(crawl(client, "/")))


def test_a_run_gets_its_verdicts_once_its_baseline_arrives(empty):
    client, store = empty
    store.add([make_run(5, {"a": 2.0}, pr=1, base=sha(2))])
    page = text(client.get("/pulls/1"))
    assert "There is no baseline" in page
    assert "No change" not in page
    store.add([make_run(1, {"a": 2.0})])
    assert table(client, "/pulls", "pulls")[0]["slower"] == "0"
    store.add([make_run(2, {"a": 1.0})])
    assert table(client, "/pulls", "pulls")[0]["slower"] == "1"


def test_a_shift_shows_as_soon_as_its_runs_are_stored(empty):
    client, store = empty
    store.add([make_run(n, times(n)) for n in range(14)])
    assert table(client, "/shifts", "shifts") == []
    store.add([make_run(n, times(n)) for n in range(14, 20)])
    assert [shift["name"] for shift in table(client, "/shifts", "shifts")] == [STEPPED]


def test_two_pythons_on_one_testbed_get_a_line_each_and_neither_hides_the_others_shift(empty):
    client, store = empty
    for python, seconds in [("3.11", lambda n: times(n)[STEPPED]), ("3.12", lambda n: 1.0)]:
        store.add([make_run(n, {"a": seconds(n)}, environment=Environment(python=python)) for n in range(20)])
    traces = {trace.get("name"): trace for trace in figure(client.get("/benchmark?name=a"))["data"]}
    assert traces["cpu, Python 3.12"]["y"] == [1.0] * 20
    assert traces["shift, slower"]["x"] == [13.5]
    assert "machine changed" not in traces
    shifted = {track["setting"]: bool(track["shift"]) for track in table(client, "/benchmarks", "tracks")}
    assert shifted == {"Python 3.11": True, "Python 3.12": False}
    assert [jump["setting"] for jump in table(client, "/benchmark", "jumps", name="a")] == ["Python 3.11"]
    points = table(client, "/benchmark", "points", name="a")
    assert {point["value"] for point in points if point["setting"] == "Python 3.12"} == {"1.0"}


def test_two_commits_are_compared_in_a_setting_that_both_have(empty):
    client, store = empty
    old, new = Environment(python="3.11"), Environment(python="3.12")
    store.add([make_run(0, {"a": 1.0}, environment=old), make_run(0, {"a": 9.0}, environment=new, time=START)])
    store.add([make_run(1, {"a": 1.0}, environment=new)])
    [row] = table(client, "/compare", "rows", base=sha(0), head=sha(1))
    assert (row["verdict"], float(row["change"])) == ("faster", pytest.approx(8))


def test_a_benchmarks_shift_says_when_it_came_and_what_else_changed(empty):
    client, store = empty
    machines = [Environment(cpu="A")] * 14 + [Environment(cpu="B")] * 6
    store.add([make_run(n, times(n), environment=machine) for n, machine in enumerate(machines)])
    assert "Also changed here: CPU A → B." in text(client.get("/benchmark", params={"name": STEPPED}))
    assert table(client, "/benchmarks", "tracks", q="sort[10]")[0]["shift_time"].startswith("2026-01-15")


def test_an_address_without_its_project_offers_each_and_an_error_keeps_the_menu(empty):
    client, store = empty
    store.add([make_comparison(pr=1, project=name, head=Side(branch=DETACHED)) for name in ("one", "two")])
    links = re.findall(r'class="button" href="([^"]*)"', client.get("/pulls/1?testbed=cpu").text)
    assert links == [f"/pulls/1?testbed=cpu&amp;project={name}" for name in ("one", "two")]
    assert "#1 Pull request" in text(client.get(html.unescape(links[0])))
    assert 'href="/runs?project=two"' in client.get("/pulls/2?project=two").text


def test_the_switch_to_the_default_branch_says_why_it_cannot_be_used(empty):
    client, store = empty
    head = Side(environment=Environment(cpu="B"))
    store.add([make_run(environment=Environment(cpu="A")), make_comparison(pr=1, head=head)])
    assert "as it is now: its runs differ: CPU A → B" in text(client.get("/pulls/1?against=head"))


def test_the_servers_settings_judge_runs(tmp_path):
    with dashboard(str(tmp_path / "store.db"), policy=Policy(mute=("a",))) as (client, store):
        store.add([make_run(0, {"a": 1.0}), make_run(1, {"a": 9.0})])
        assert "1 benchmark got slower (1 muted)" in text(client.get("/runs/2"))


def test_extreme_numbers_and_bare_records_break_no_page(empty):
    client, store = empty
    for n in range(8):
        results = [
            Result(name="zero", mean=0.0),
            Result(name="below", unit="points", mean=n - 5.0),
            Result(name="wild", unit="x", higher_is_better=True, mean=1e300 if n > 3 else 1e-300),
            Result(name="tiny", median=5e-324 * n),
            Result(name="::", status="skipped"),
            Result(name="[", mean=1.0),
            Result(name="[", unit="bytes", mean=1.0),
        ]
        store.add([make_run(n, commit=None, message=None, commit_time=None, ancestors=(), results=results)])
    rows = [
        Row(name="a", change=-5.0, low=3.0, high=-1.0, verdict="slower"),
        Row(name="b", change=1e308, low=-1e308, base=0.0, head=-1.0, verdict="faster"),
        Row(name="c", change=0.0, verdict="added"),
    ]
    store.add([make_comparison(pr=1, threshold=1e300, rows=rows), make_comparison(pr=2, threshold=0, rows=[])])
    store.add([make_comparison(pr=3, threshold=0, rows=rows)])
    assert len(list(crawl(client, "/"))) > 30


def test_a_thousand_rows_are_paged_in_the_table_and_whole_in_the_chart_and_the_download(empty):
    client, store = empty
    store.add([make_comparison(rows=[make_row(f"t.py::f{i % 50}[{i}]", i / 1e5) for i in range(1000)])])
    page = client.get("/comparisons/1?page=5")
    assert "801 to 1,000 of 1,000" in page.text
    assert page.text.count('class="family"') == 10
    assert len(figure(page)["data"][1]["y"]) == len(table(client, "/comparisons/1", "rows", page=5)) == 1000


def test_long_lists_go_on_with_nothing_skipped_and_download_whole(empty):
    client, store = empty
    store.add([record for n in range(1, 56) for record in (make_run(n), make_comparison(pr=n))])
    for name, column in [("runs", "id"), ("comparisons", "id"), ("pulls", "pr")]:
        found, cursor = [], {}
        while cursor is not None:
            page = client.get(f"/{name}", params=cursor).text
            found += map(int, re.findall(rf'class="title" href="/{name}/(\d+)', page))
            older = re.search(r'before=(\d+)">Older', page)
            cursor = {"before": older[1]} if older else None
        downloaded = [int(row[column]) for row in table(client, f"/{name}", name, before=9)]
        assert found == downloaded == list(range(55, 0, -1))


def test_under_a_sub_path_every_link_keeps_it_whether_or_not_the_proxy_does(tmp_path):
    with dashboard(str(tmp_path / "store.db"), root_path="/tools/bench/") as (client, store):
        store.add([make_run(0), make_run(1), make_comparison(pr=1)])
        for path in ("/tools/bench", "/tools/bench/pulls/1", "/pulls/1", "/runs", "/tools/bench/runs/", "/signin"):
            response = client.get(path, follow_redirects=False)
            links = re.findall(r'(?:href|src|action|plotly)="(/[^"]*)"', response.text)
            assert response.status_code == 200
            assert links
            assert all(link.startswith("/tools/bench/") for link in links)
        assert client.get("/api/v1/openapi.json").json()["servers"] == [{"url": "/tools/bench"}]


@pytest.mark.parametrize("path", ["benchmarks", "benchmark", "shifts", "runs", "comparisons", "compare", "pulls/7"])
def test_a_misspelt_testbed_is_not_shown_as_an_empty_one(client, path):
    response = client.get(f"/{path}", params={"name": STEADY, "testbed": "cup"})
    assert response.status_code == 404
    assert "This project has no testbed 'cup'. It has cpu, gpu." in html.unescape(text(response))


def test_a_benchmark_in_the_wrong_unit_names_the_right_one(client):
    page = html.unescape(text(client.get("/benchmark", params={"name": STEADY, "unit": "ms"})))
    assert f"This project has no benchmark '{STEADY}' in 'ms'. It is measured in ops/s." in page


def test_a_shift_is_ruled_in_the_colour_of_the_testbed_that_shifted(empty):
    client, store = empty
    for testbed, later in (("cpu", 1.0), ("gpu", 2.0)):
        store.add([make_run(n, {"a": 1.0 if n < 10 else later}, testbed=testbed) for n in range(20)])
    traces = figure(client.get("/benchmark", params={"name": "a"}))["data"]
    [rule] = [trace for trace in traces if trace.get("line", {}).get("dash") == "dot"]
    [gpu] = [trace for trace in traces if trace.get("name") == "gpu"]
    assert (rule["x"][0], rule["line"]["color"]) == (9.5, gpu["marker"]["color"])
