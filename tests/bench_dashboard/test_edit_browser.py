"""Signing in, editing and signing out, in a real browser."""

from playwright.sync_api import expect, sync_playwright

from tests.bench_dashboard.test_browser import QUIET
from tests.pages import STEPPED, fill
from tests.programs import require
from tests.server import live_server
from tests.stored import PROJECT


def test_a_reader_signs_in_to_accept_a_shift_and_back_shows_nothing_after_signing_out(tmp_path):
    program, with_back_cache = require("chromium"), ["--disable-back-forward-cache"]
    with (
        live_server(tmp_path, "--private", "--root-path", "/bench") as server,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET, ignore_default_args=with_back_cache) as browser,
    ):
        fill(server.store)
        page = browser.new_page()
        page.set_default_timeout(60_000)

        def sign_in(**rights):
            page.get_by_label("Token").fill(server.token(PROJECT, **rights))
            page.get_by_role("button", name="Sign in").click()

        page.goto(f"{server.url}/shifts?testbed=cpu")
        sign_in(can_write=False)
        page.locator('a[href*="/shift?"]').first.click()
        page.get_by_role("link", name="Accept…").click()
        sign_in(name="laptop")
        page.get_by_label("Reason").fill("Now stable")
        page.get_by_role("button", name="Accept").click()
        page.get_by_role("button", name="Undo").wait_for()
        [edit] = server.store.edits(PROJECT)
        assert (edit.who, edit.reason, edit.accept.benchmarks) == ("laptop", "Now stable", (STEPPED,))

        page.get_by_role("button", name="Sign out").first.click()
        page.get_by_label("Token").wait_for()
        page.go_back(wait_until="commit")
        assert "/edits" in page.url
        expect(page.get_by_role("heading")).to_have_text("Sign in", timeout=60_000)
