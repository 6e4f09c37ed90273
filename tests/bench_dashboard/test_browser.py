"""Clicking through the pages in Chromium. Any console error, or any request to another host, fails a test."""

import json
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.explained import SLOWER, explained
from tests.pages import HOSTILE, STEPPED, fill
from tests.programs import require
from tests.server import live_server
from tests.stored import PROJECT, make_comparison, make_row, make_run

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with live_server(tmp_path_factory.mktemp("browser"), "--root-path", "/bench", "--private") as live:
        fill(live.store)
        rows = [make_row(f"t.py::f[{i}]", (i - 500) / 2e4, "slower" if i < 5 else "same") for i in range(1000)]
        live.store.add([make_comparison(rows=rows), make_run(project="other"), explained(pr=None)])
        yield live


@pytest.fixture(scope="module")
def visit(server):
    program = require("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as browser,
    ):

        @contextmanager
        def signed_in(**options):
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
                assert faults == []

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
        follow(page, "Runs")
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


def test_the_labels_of_shifts_do_not_run_into_each_other_on_a_phone(visit, server):
    seconds = [1.0] * 30 + [2.0] * 6 + [4.0] * 30
    server.store.add([make_run(n, {"steps": t}, testbed="stairs") for n, t in enumerate(seconds)])
    with visit(viewport={"width": 1200, "height": 700}) as page:
        page.goto(f"{server.url}/benchmark?name=steps&testbed=stairs")
        expect(page.locator(".textpoint text")).to_have_text(["-50.0%", "-50.0%"])
        page.set_viewport_size({"width": 360, "height": 700})
        page.reload()
        expect(page.locator(".textpoint text")).to_have_text(["-50.0%"])


def test_nothing_is_cut_off_on_a_phone_and_searching_needs_no_script(visit, server):
    with visit(viewport={"width": 360, "height": 700}, java_script_enabled=False) as page:
        page.goto(f"{server.url}/benchmarks")
        expect(page.get_by_text("last shift -20.0%")).to_be_visible()
        for path in (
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
