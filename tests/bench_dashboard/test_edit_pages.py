"""Editing history on the page, and who may."""

import re

import pytest

from bench_core.records import StoredPolicy
from bench_db import Tokens
from tests.pages import HOSTILE, STEPPED, dashboard, fill, table, text
from tests.stored import PROJECT, make_run, sha

ACCEPT = f"/edits/accept?project={PROJECT}&commit={sha(14)}&testbed=cpu"
DELETE = f"/edits/delete?project={PROJECT}&kind=run&id=3"
RENAME = f"/edits/rename?project={PROJECT}"
UNDO = f"/edits/undo?project={PROJECT}"


@pytest.fixture
def site(tmp_path):
    with dashboard(str(tmp_path / "store.db")) as (client, store):
        fill(store)
        yield client, store


def token(store, project=PROJECT, **options):
    return Tokens(store.database).create(project, name="laptop", **options)


def sign_in(client, store):
    """The proof that this sign-in's forms carry."""
    page = client.post("/signin", data={"token": token(store)[1], "next": DELETE})
    return re.search(r'name="proof" value="(\w+)"', page.text)[1]


def test_a_shift_is_accepted_with_a_reason_and_that_is_undone(site):
    client, store = site
    assert "Sign in with a token" in text(client.get(ACCEPT))
    form = {"proof": sign_in(client, store), "benchmark": STEPPED}
    assert f"{STEPPED} -20.0%" in text(client.get(ACCEPT))
    refused = client.post(ACCEPT, data=form | {"reason": " "})
    assert (refused.status_code, "needs a reason" in refused.text) == (422, True)
    for _ in range(2):
        listing = client.post(ACCEPT, data=form | {"reason": HOSTILE})
    assert "<img src=x" not in listing.text
    [edit] = store.edits(PROJECT)
    assert (edit.who, edit.reason, edit.accept.benchmarks) == ("laptop", HOSTILE, (STEPPED,))
    assert "No shift at this commit is waiting" in client.get(ACCEPT).text
    client.post(UNDO, data={"proof": form["proof"], "key": edit.key})
    assert "-20.0%" in text(client.get(ACCEPT))
    assert [bool(row["undone"]) for row in table(client, "/edits", "edits")] == [True]


def test_pages_that_were_worked_out_before_an_edit_follow_it(site):
    client, store = site
    store.add([make_run(20, {"renamed": 0.0025})])
    proof = sign_in(client, store)

    def names():
        return {row["name"] for row in table(client, "/comparisons/2", "rows")}

    assert STEPPED in names()
    refused = client.post(RENAME, data={"proof": proof, "old": STEPPED, "new": "renamde"})
    assert (refused.status_code, 'value="renamde"' in refused.text) == (422, True)
    client.post(RENAME, data={"proof": proof, "old": STEPPED, "new": "renamed"})
    assert {STEPPED, "renamed"} & names() == {"renamed"}
    client.post(DELETE, data={"proof": proof})
    assert "3" not in [row["id"] for row in table(client, "/runs", "runs")]


def test_a_form_from_another_site_or_another_sign_in_changes_nothing(site):
    client, store = site
    earlier, proof = sign_in(client, store), sign_in(client, store)
    for path in (ACCEPT, RENAME, DELETE, UNDO):
        for wrong in ("", "é", proof[:32], earlier):
            assert client.post(path, data={"proof": wrong}).status_code == 400
        for origin in ("cross-site", "same-site"):
            assert client.post(path, data={"proof": proof}, headers={"Sec-Fetch-Site": origin}).status_code == 400
    assert store.edits(PROJECT) == []


def test_only_a_new_sign_in_with_a_live_writing_token_of_the_project_may_edit(site):
    client, store = site
    proof = sign_in(client, store)
    secret = client.cookies["bench_writing"]
    client.cookies.delete("bench_writing")  # As after a sign-in with an earlier release.
    for other in (token(store, can_write=False), token(store, "other/project")):
        client.post("/signin", data={"token": other[1]}, follow_redirects=False)
    assert client.post(DELETE, data={"proof": proof}).status_code == 403
    client.post("/signin", data={"token": secret}, follow_redirects=False)
    Tokens(store.database).revoke(1)
    assert client.post(DELETE, data={"proof": proof}).status_code == 403
    assert store.edits(PROJECT) == []


def test_a_form_cannot_reach_a_run_of_another_project(site):
    client, store = site
    [theirs] = store.add([make_run(project="other/project")])
    address = DELETE.replace("id=3", f"id={theirs.id}")
    assert client.post(address, data={"proof": sign_in(client, store)}).status_code == 404
    assert store.edits(PROJECT) == store.edits("other/project") == []


def test_each_project_is_judged_by_its_own_thresholds(tmp_path):
    with dashboard(str(tmp_path / "store.db")) as (client, store):
        for project in ("a", "b"):
            store.add([make_run(n, {"x": (1.3 if n > 5 else 1) + n % 2 / 1000}, project=project) for n in range(12)])

        def shifted():
            return [len(table(client, "/shifts", "shifts", project=project)) for project in ("a", "b")]

        assert shifted() == [1, 1]
        store.add([make_run(12, project="b", testbed="gpu", policy=StoredPolicy(threshold=0.5))])
        assert shifted() == [1, 0]


def test_a_private_server_says_when_a_token_is_for_another_project_and_lets_no_page_be_kept(tmp_path):
    with dashboard(str(tmp_path / "store.db"), private=True) as (client, store):
        store.add([make_run(), make_run(project="other")])
        page = client.post("/signin", data={"token": token(store, "other")[1], "next": "/runs/1"})
        assert (page.status_code, "Your token is for other, and this page" in text(page)) == (403, True)
        assert PROJECT not in page.text
        assert client.get("/runs/2").headers["Cache-Control"] == "no-store"
        for path in ("edits", "contents", "policy", "ratios", "results"):
            assert client.get(f"/api/v1/{path}", params={"project": PROJECT, "run": 1}).status_code == 403
