"""Clicking through the pages in Chromium. Any console error, or any request to another host, fails a test."""

import json
import re
from contextlib import contextmanager
from itertools import combinations

import pytest
from playwright.sync_api import expect, sync_playwright

from bench_core.records import Side
from tests.explained import SLOWER, explained
from tests.pages import HOSTILE, STEPPED, fill
from tests.programs import require
from tests.server import live_server
from tests.stored import PROJECT, make_comparison, make_row, make_run, sha

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LONG = "stairs, on a testbed with a long name"
STAIRS = [1.0] * 30 + [2.0] * 4 + [4.0] * 29 + [9.0]
ALIKE = [f"test_vmap_transformer_speed[True-{middle}-float32-contiguous]" for middle in ("aaa", "bbb")]
SIDES = ("x", "width"), ("y", "height")
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with live_server(tmp_path_factory.mktemp("browser"), "--root-path", "/bench", "--private") as live:
        fill(live.store)
        rows = [make_row(f"t.py::f[{i}]", (i - 500) / 2e4, "slower" if i < 5 else "same") for i in range(1000)]
        live.store.add([make_comparison(rows=rows), make_run(project="other"), explained(pr=None)])
        live.store.add([make_run(n, {"steps": t}, testbed=LONG, ancestors=()) for n, t in enumerate(STAIRS)])
        live.store.add(
            [make_comparison(head=Side(), rows=[make_row(f"t.py::{name}", -0.3, "slower") for name in ALIKE])]
        )
        yield live


@pytest.fixture(scope="module")
def visit(server):
    program = require("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as browser,
    ):

        @contextmanager
        def signed_in(expected=(), **options):
            with browser.new_context(**options) as context:
                context.set_default_timeout(60_000)
                page, faults = context.new_page(), []
                page.on("console", lambda m: m.type in ("error", "warning") and faults.append(m.text))
                page.on("pageerror", faults.append)
                page.on("dialog", faults.append)
                page.on(
                    "request",
                    lambda r: r.url.startswith((server.url, "blob:", "data:")) or faults.append(r.url),
                )
                page.goto(f"{server.url}/signin")
                page.get_by_label("Token").fill(server.token(PROJECT, can_write=False))
                page.keyboard.press("Enter")
                expect(page.get_by_role("heading", name="Overview")).to_be_visible()
                yield page
                assert faults == list(expected)

        yield signed_in


def follow(page, name):
    page.get_by_role("link", name=name, exact=isinstance(name, str)).first.click()


def point_at(page, mark):
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_a_reviewer_goes_from_a_pull_request_to_a_benchmarks_history(visit):
    with visit() as page:
        follow(page, re.compile("^#7 Push 2"))
        expect(page.locator(".chart .point")).to_have_count(4)
        expect(page.get_by_text("partition (sort.py:12)")).to_be_visible()

        page.keyboard.press("/")
        page.keyboard.type("sort")
        expect(page.locator("tr.row")).to_have_count(2)
        expect(page.locator(".chart .point")).to_have_count(2)
        expect(page.get_by_role("searchbox")).to_be_focused()
        page.locator("#sort-name").press("Enter")
        expect(page.locator("tr.row .name")).to_have_text(["test_sort[9]", "test_sort[10]"])
        expect(page.locator("#sort-name")).to_be_focused()
        follow(page, "1 slower")
        expect(page.locator("tr.row")).to_have_count(1)
        with page.expect_download() as download:
            follow(page, "Download the rows table as CSV")
        assert download.value.path().read_text("utf-8-sig").splitlines()[1].startswith(STEPPED)

        page.reload()
        expect(page.locator("tr.row .name")).to_have_text(["test_sort[10]"])
        point_at(page, page.locator(".chart .point"))
        expect(page.locator(".hovertext")).to_contain_text("-20.0%")
        page.mouse.down()
        page.mouse.up()
        expect(page.get_by_role("heading", level=1)).to_have_text("test_sort[10]")
        expect(page.locator(".legendtext")).to_contain_text(["cpu", "machine changed", "#7"])
        page.get_by_label("gpu").check()
        expect(page.locator(".legendtext")).to_contain_text(["cpu", "gpu"])
        page.go_back()
        follow(page, "Against main now")
        expect(page.get_by_text("not measured together")).to_be_visible()
        page.get_by_role("navigation", name="Testbeds").get_by_text("gpu").click()
        expect(page.get_by_role("heading", name="Pushes on gpu")).to_be_visible()


def test_a_sceptic_unfolds_the_table_and_searches_and_zooms_a_flame_graph(visit, server):
    with visit() as page:
        page.goto(f"{server.url}/comparisons/5")
        expect(page.locator("tr.row")).to_have_count(4)
        follow(page, "Show 6 untouched benchmarks")
        expect(page.locator("tr.row .badge.untouched")).to_have_count(6)
        follow(page, re.compile("^Flame graph"))
        expect(page.locator(".chart .point")).to_have_count(10)

        def share(name):
            box, graph = page.get_by_role("button", name=name, exact=True), page.locator(".flame")
            return round(box.bounding_box()["width"] / graph.bounding_box()["width"], 2)

        assert (share("partition"), share("swap")) == (0.81, 0.19)
        page.get_by_role("button", name="partition").click()
        assert (share("partition"), share("swap")) == (1, 0.23)
        expect(page.locator(".flame button:visible")).to_have_text(["The whole call", "sort", "partition", "swap"])
        expect(page.locator("#flame-detail")).to_contain_text("700.0 µs → 1.300 ms")
        page.keyboard.press("Escape")
        assert share("check") == 0.06

        page.keyboard.press("/")
        page.keyboard.type("SWAP")
        expect(page.locator(".flame .found")).to_have_text(["swap"])
        expect(page.locator("#flame-found")).to_have_text("30.0% of the base, 20.0% of the head")
        page.get_by_role("searchbox").fill("sort.py")
        expect(page.locator("#flame-found")).to_have_text("100.0% of the base, 100.0% of the head")

        with page.expect_download() as download:
            follow(page, "Download both profiles for speedscope")
        assert json.loads(download.value.path().read_text())["name"] == SLOWER
        page.locator(".chart").hover()
        with page.expect_download() as download:
            page.locator(".modebar-btn").click()
        assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_every_other_page_opens_from_the_one_before(visit):
    with visit() as page:
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
        follow(page, "Pull requests")
        expect(page.locator("#table li").first).to_contain_text("1 slower")
        follow(page, "Shifts")
        follow(page, "Commit 14")
        expect(page.get_by_role("heading", name="1 benchmark got slower")).to_be_visible()
        expect(page.locator("tr.row")).to_contain_text("400.0 Ops/s")
        follow(page, "Runs")
        follow(page, "cpu")
        page.get_by_label("Run 11 as base").check()
        page.get_by_role("button", name="Compare the two picked").click()
        follow(page, "Commit 10")
        follow(page, "Results")
        expect(page.locator("tr.row")).to_have_count(4)
        follow(page, "Benchmarks")
        follow(page, re.compile("onerror"))
        expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
        follow(page, "Comparisons")
        follow(page, "Try something")
        expect(page.locator(".chart .point")).to_have_count(1000)
        follow(page, "Next")
        expect(page.get_by_text("201 to 400 of 1,000")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched_and_charts_follow_it(visit, server):
    with visit(color_scheme="dark") as page:
        page.goto(f"{server.url}/comparisons/2")
        label = page.locator(".ytick text").last
        expect(label).to_have_text(HOSTILE)
        point_at(page, page.locator(".chart .trace.scatter:has(.point)").nth(2).locator(".point"))
        expect(page.locator(".hovertext")).to_contain_text(HOSTILE)
        expect(label).to_have_css("fill", "rgb(154, 165, 182)")
        page.get_by_role("button", name="Switch between light and dark").click()
        expect(label).to_have_css("fill", "rgb(91, 101, 117)")
        page.goto(server.url)
        expect(page.locator("html")).to_have_attribute("data-theme", "light")


def overlap(one, other):
    return all(one[a] < other[a] + other[size] and other[a] < one[a] + one[size] for a, size in SIDES)


def test_a_historys_zoom_is_in_the_link_and_its_axes_follow(visit, server):
    with visit() as page:
        page.goto(f"{server.url}/benchmark?name=steps")
        expect(page.locator(".ytitle")).to_have_text("Ops/s")
        page.get_by_role("button", name="Zoom in").press("Enter")
        expect(page).to_have_url(re.compile(f"#from={sha(31)[:8]}&to={sha(63)[:8]}$"))
        page.get_by_role("button", name="Zoom in").press("Enter")
        for _ in range(5):
            page.get_by_role("button", name="Earlier").press("Enter")
        page.select_option("[name=last]", "1000")
        expect(page).to_have_url(re.compile(f"last=1000.*#from={sha(7)[:8]}&to={sha(23)[:8]}$"))
        page.reload()
        expect(page.locator(".xtick text").first).to_contain_text(sha(8)[:8])
        assert page.locator(".chart").evaluate("chart => chart.layout.yaxis.range") == pytest.approx([0.95, 1.05])
        expect(page.locator(".textpoint text")).to_have_count(0)

        page.get_by_role("button", name="Show all").click()
        expect(page.locator(".textpoint text")).to_have_count(2)
        area = page.locator(".nsewdrag").bounding_box()
        page.mouse.move(area["x"] + 0.4 * area["width"], area["y"] + 200)
        page.mouse.down()
        page.mouse.move(area["x"] + 0.5 * area["width"], area["y"] + 200, steps=3)
        page.mouse.up()
        expect(page).to_have_url(re.compile(f"#from={sha(25)[:8]}&to={sha(31)[:8]}$"))
        expect(page.locator(".textpoint text")).to_have_count(1)
        with page.expect_download() as download:
            page.get_by_role("button", name="Save PNG").click()
        assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_a_hidden_testbed_takes_its_shifts_along_and_none_may_be_ticked(visit, server):
    with visit() as page:
        page.goto(f"{server.url}/benchmark?name={STEPPED}&testbed=cpu")
        expect(page.locator(".textpoint text")).to_have_text(["-20.0%"])
        page.locator(".legendtoggle").first.click()
        expect(page.locator(".textpoint text")).to_have_count(0)
        expect(page.locator("[data-line]")).to_be_hidden()
        page.get_by_label("cpu", exact=True).uncheck()
        expect(page.get_by_text("Tick a testbed")).to_be_visible()


def test_on_a_phone_shifts_stand_apart_and_a_tap_zooms_or_opens_one(visit, server):
    with visit(**PHONE) as page:
        page.goto(f"{server.url}/benchmark?name=steps")
        expect(page.locator(".textpoint text")).to_have_text(["-50.0%", "-50.0%"])
        marks = page.locator(".trace:has(.textpoint) :is(.point, text)")
        assert not any(overlap(*pair) for pair in combinations([mark.bounding_box() for mark in marks.all()], 2))
        page.get_by_role("button", name="Zoom in").tap()
        expect(page.locator(".textpoint text")).to_have_count(1)
        marks.first.scroll_into_view_if_needed()
        box = marks.first.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.get_by_role("heading", level=1)).to_have_text("Shift at Commit 34")


def test_on_a_phone_names_are_whole_intervals_show_and_compare_stays_in_view(visit, server):
    with visit(**PHONE) as page:
        page.goto(f"{server.url}/comparisons/6")
        expect(page.locator(".ytick text")).to_have_text(ALIKE)
        expect(page.get_by_text("95%: -31.0% to -29.0%").first).to_be_visible()
        page.get_by_role("searchbox").fill("aaa")
        expect(page.locator(".ytick text")).to_have_text(ALIKE[:1])
        chart = page.locator(".chart").bounding_box()
        for label in page.locator(".ytick text, .xtick text").all():
            box = label.bounding_box()
            for start, size in SIDES:
                assert chart[start] <= box[start] <= chart[start] + chart[size] - box[size]
        page.goto(f"{server.url}/runs")
        page.get_by_role("radio").nth(40).tap()
        expect(page.get_by_role("button", name="Compare the two picked")).to_be_in_viewport()


def test_a_pick_survives_the_way_to_older_runs(visit, server):
    with visit() as page:
        page.goto(f"{server.url}/runs")
        page.get_by_role("row", name="Commit 60").get_by_label(re.compile("as head")).check()
        follow(page, "Older")
        page.get_by_role("row", name="Commit 2 ").filter(has_text=LONG).get_by_label(re.compile("as base")).check()
        page.get_by_role("button", name="Compare the two picked").click()
        expect(page.get_by_text("Base: Commit 2")).to_be_visible()
        expect(page.get_by_text("Head: Commit 60")).to_be_visible()


def test_the_address_the_box_and_the_table_agree_after_quick_clicks_and_back(visit, server):
    with visit() as page:
        page.goto(f"{server.url}/comparisons/2")
        follow(page, "Machine")
        # In one go, so that the search cannot have been sent.
        page.get_by_role("searchbox").evaluate("""box => {
            box.value = "steady";
            box.dispatchEvent(new Event("input", { bubbles: true }));
            document.querySelector("#filter-slower").click();
        }""")
        expect(page).to_have_url(re.compile("verdict=slower&q=steady"))
        expect(page.get_by_text("No benchmark matches")).to_be_visible()
        page.evaluate("setTimeout(() => history.back())")
        expect(page.locator("tr.row")).to_have_count(5)
        expect(page.get_by_role("searchbox")).to_have_value("")
        expect(page).to_have_url(f"{server.url}/comparisons/2")


def test_a_chart_that_cannot_load_says_so(visit, server):
    with visit(expected=["Failed to load resource: net::ERR_FAILED"]) as page:
        page.route("**/plotly.min.js*", lambda route: route.abort())
        page.goto(f"{server.url}/benchmark?name=steps")
        expect(page.get_by_text("The chart could not be loaded")).to_be_visible()
        expect(page.get_by_role("button", name="Zoom in")).to_be_hidden()


def test_nothing_is_cut_off_on_a_phone_and_searching_needs_no_script(visit, server):
    with visit(viewport={"width": 360, "height": 700}, java_script_enabled=False) as page:
        page.goto(f"{server.url}/benchmarks")
        expect(page.get_by_text("last shift -20.0%")).to_be_visible()
        for path in (
            "",
            "benchmarks",
            "shifts",
            "shift?since=14&run=15",
            "runs",
            "runs/30",
            "runs/30?show=results",
            "comparisons",
            f"benchmark?name={STEPPED}",
            "comparisons/5",
            f"comparisons/5/row?name={SLOWER}",
            "pulls/7",
        ):
            page.goto(f"{server.url}/{path}")
            for part in page.locator("main > *, main table, nav a").all():
                box = part.bounding_box()
                assert box is None or box["x"] + box["width"] <= 360, path
        page.get_by_role("searchbox").fill("steady")
        page.keyboard.press("Enter")
        expect(page.locator("tr.row")).to_have_count(1)
