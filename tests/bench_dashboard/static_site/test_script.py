"""The site in Chromium, under a sub-path of a plain file server. What it shows is held against the real server."""

import html
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from bench_dashboard import Options
from bench_dashboard.static_site import write_site
from tests.explained import UNTOUCHED, explained
from tests.pages import HOSTILE, NOISY, STEADY, STEPPED, dashboard, fill
from tests.programs import require
from tests.static_site import file_server
from tests.stored import PROJECT, make_comparison, make_row

QUIET = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
SUB_PATH = "owner/a b"
MANY = [
    make_row(f"t.py::{'f' if i % 2 else 'Größe'}[{i}]", (i % 90 - 45) / 1e3, "same" if i % 50 else "slower")
    for i in range(230)
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A client of the real server, and the folder that holds the site."""
    require("chromium")
    folder = tmp_path_factory.mktemp("static")
    with dashboard(str(folder / "store.db")) as (client, store):
        fill(store)
        empty = make_row("t.py::gone", verdict="removed", head=None).replace(change=None, low=None, high=None)
        store.add([explained(pr=9), make_comparison(pr=10, rows=[*MANY, empty])])
        write_site(str(folder / "store.db"), PROJECT, folder / "www" / SUB_PATH, Options())
        yield client, folder / "www"


@pytest.fixture(scope="module")
def browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=require("chromium"), args=QUIET) as it,
    ):
        yield it


@pytest.fixture
def page(served, browser):
    """Any console error, missing file or request outside the site fails the test."""
    with file_server(served[1]) as host:
        root, faults = f"{host}/{SUB_PATH.replace(' ', '%20')}/", []
        with browser.new_context(base_url=root) as context:
            context.set_default_timeout(60_000)
            page = context.new_page()
            page.on("console", lambda m: m.type in ("error", "warning") and faults.append(m.text))
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            page.on("request", lambda r: r.url.startswith((root, "blob:", "data:", "file:")) or faults.append(r.url))
            yield page
        assert faults == []


def names(page, *wanted):
    """Wait until the table's rows are these."""
    titles = "[...document.querySelectorAll('#table tr.row a.name')].map((link) => link.title)"
    page.wait_for_function(f"(wanted) => JSON.stringify({titles}) === JSON.stringify(wanted)", arg=list(wanted))


def downloaded(page, table):
    with page.expect_download() as download:
        page.get_by_label(f"Download the {table} table as CSV").click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def agrees(page, client, path, table):
    """The server, asked for the state in the address bar, gives the same rows and the same download."""
    state = dict(parse_qsl(urlsplit(page.url).query))
    file = client.get(path, params=state | {"csv": table})
    name, content = downloaded(page, table)
    assert content == file.content and f'"{name}"' in file.headers["Content-Disposition"]
    text = client.get(path, params=state).text.partition('id="table"')[2]
    names(page, *map(html.unescape, re.findall(r'<a class="name"[^>]* title="([^"]*)"', text)))
    expect(page.locator("#table tr.family")).to_have_count(text.count('<tr class="family'))
    return state


def test_search_sort_filter_pages_and_csv_agree_with_the_server(page, served):
    def agreed():
        return agrees(page, served[0], "/pulls/10", "rows")

    page.goto("pulls/10/")
    assert agreed() == {}
    page.get_by_role("link", name="Next").click()
    assert agreed() == {"page": "2"}
    expect(page.locator(".pager")).to_contain_text("201 to 231 of 231")
    for sort in ({"sort": "change"}, {"sort": "-change"}, {}):
        page.locator("#sort-change").click()
        assert agreed() == sort
    page.locator("#sort-name").click()
    page.get_by_role("searchbox").fill("[10 GRÖSSE")
    assert agreed() == {"sort": "name", "q": "[10 GRÖSSE"}
    expect(page.locator("#filter-all")).to_have_text("6 all")
    page.locator("#filter-slower").click()
    names(page, "t.py::Größe[100]")
    page.reload()
    assert agreed() == {"sort": "name", "q": "[10 GRÖSSE", "verdict": "slower"}
    expect(page.get_by_role("searchbox")).to_have_value("[10 GRÖSSE")
    page.get_by_role("searchbox").fill("nothing")
    page.get_by_role("link", name="Show all").click()
    assert agreed() == {"sort": "name"}


def test_untouched_rows_unfold_and_a_row_leads_to_its_evidence(page, served):
    page.goto("pulls/9/")
    agrees(page, served[0], "/pulls/9", "rows")
    page.get_by_role("link", name="Show 6 untouched benchmarks").click()
    assert agrees(page, served[0], "/pulls/9", "rows") == {"verdict": "all"}
    page.locator("#filter-untouched").click()
    names(page, *UNTOUCHED)
    page.locator("#filter-slower").click()
    page.get_by_role("link", name=re.compile("Flame graph")).click()
    expect(page.locator(".flame button")).to_have_count(5)
    expect(page.locator("#pairs .main-svg").first).to_be_visible()


def test_from_the_overview_to_a_history_and_the_shifts(page, served):
    page.goto("")
    page.get_by_role("link", name="Benchmarks", exact=True).click()
    page.locator("#sort-noise").click()
    expect(page.locator("#table tr.row a.name").first).to_have_attribute("title", NOISY)
    page.get_by_role("searchbox").fill("onerror")
    names(page, HOSTILE, HOSTILE)
    page.locator("#table a.name").first.click()
    expect(page.locator("#figure .main-svg").first).to_be_visible()
    expect(page.locator("#table tr.row")).to_have_count(25)
    wanted = served[0].get("/benchmark", params={"name": HOSTILE, "csv": "points"}).content
    assert downloaded(page, "points")[1] == wanted
    page.go_back()
    names(page, HOSTILE, HOSTILE)

    page.get_by_role("link", name="Shifts", exact=True).click()
    page.get_by_role("searchbox").fill(STEADY)
    expect(page.get_by_text("No shift matches.")).to_be_visible()
    assert downloaded(page, "shifts")[1].count(b"\n") == 1
    page.get_by_role("searchbox").fill("sort[10")
    expect(page.locator(".group").first).to_be_visible()
    page.locator("#filter-slower").click()
    expect(page.locator("#filter-slower")).to_have_attribute("aria-current", "true")
    expect(page.get_by_role("searchbox")).to_have_value("sort[10")
    page.locator(".group a.title").first.click()
    names(page, STEPPED)


def test_a_comment_can_link_to_a_testbed(page):
    page.goto("pulls/7/?testbed=gpu")
    expect(page.locator("#tabs [aria-current] b")).to_have_text("gpu")
    names(page, NOISY, STEADY)


def test_it_works_from_a_disk(page, served):
    page.goto((served[1] / SUB_PATH / "pulls" / "7" / "index.html").as_uri())
    expect(page.locator("#figure .main-svg").first).to_be_visible()
    page.get_by_role("searchbox").fill("steady")
    names(page, STEADY)
