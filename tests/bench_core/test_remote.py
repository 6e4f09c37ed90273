"""How the client meets a server that misbehaves. tests/bench_db/test_store.py holds it against a real one."""

import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bench_core.edits import Edit
from bench_core.errors import BenchError
from bench_core.records import Reading, Result, Run
from bench_core.remote import RemoteStore

DROP = None


@contextmanager
def scripted(*answers):
    """A client of a server that gives these (status, body, headers) in turn; and the client's pauses."""
    remaining, pauses = list(answers), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def do_GET(self):
            if (answer := remaining.pop(0)) is not DROP:
                status, body, headers = answer
                self.send_response_only(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with closing(RemoteStore(f"http://127.0.0.1:{server.server_port}", "t", sleep=pauses.append)) as store:
            try:
                yield store, pauses
            finally:
                server.shutdown()
    assert not remaining


def test_passing_faults_are_retried_with_longer_and_longer_pauses():
    with scripted((502, "<html>", {}), DROP, (429, "", {"Retry-After": "7"}), (200, '["p"]', {})) as (
        store,
        pauses,
    ):
        assert store.projects() == ["p"]
    assert pauses[0] < pauses[1] < pauses[2] == 7


def test_it_gives_up_in_the_end_and_says_why():
    away = (503, '{"detail": "the database is away"}', {})
    with (
        scripted(*[away] * 6) as (store, _),
        pytest.raises(BenchError, match="6 attempts: 503: the database"),
    ):
        store.projects()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, '{"detail": "revoked"}', {}), "401: revoked .*BENCH_TOKEN"),
        ((413, "<html>", {}), "413"),
        ((200, "<html>Welcome</html>", {}), "does not answer like a bench dashboard"),
        ((404, "", {}), "does not answer like a bench dashboard"),
        ((301, "", {"Location": "/moved/api/v1/access"}), r"redirects to /moved\."),
    ],
)
def test_a_lasting_refusal_is_explained_and_not_retried(answer, message):
    with scripted(answer) as (store, pauses), pytest.raises(BenchError, match=message):
        store.check()
    assert pauses == []


@pytest.mark.parametrize(
    ("url", "token", "message"),
    [
        ("localhost:8000", None, "needs an address"),
        ("http://localhost:port", None, "needs an address"),
        ("http://user:secret@localhost", None, "cannot hold a user"),
        ("http://localhost", "secrét\nx", "characters that no token has"),
    ],
)
def test_a_bad_address_or_token_is_refused_before_any_request(url, token, message):
    with pytest.raises(BenchError, match=message) as caught:
        RemoteStore(url, token)
    assert "secr" not in str(caught.value)


@pytest.mark.parametrize(
    ("access", "message"),
    [
        ('{"project": null, "can_write": false}', "BENCH_TOKEN is not set"),
        ('{"project": "mine", "can_write": false}', "is read-only"),
        ('{"project": "theirs", "can_write": true}', "is for 'theirs'"),
    ],
)
def test_a_token_that_could_not_store_the_result_is_refused_before_measuring(access, message):
    with scripted(*[(200, access, {})] * 2) as (store, _):
        store.check()
        with pytest.raises(BenchError, match=message):
            store.check("mine")


def test_an_older_server_is_not_asked_for_metrics_and_their_loss_is_told(caplog):
    old = (200, '{"project": "p", "can_write": true}', {})
    run = Run(results=[Result(name="a", mean=1, metrics={"frames": Reading(unit="x", value=1)})])
    with scripted(old, old, (200, '[{"kind": "run", "id": 1, "new": true}]', {})) as (store, _):
        assert store.history("p", "a", "s", metric="first-call") == []
        assert store.add([run])[0].new
    assert "stored the results without 'frames'" in caplog.text


def test_an_older_server_has_no_edits_takes_none_and_its_loss_of_ratios_is_told(caplog):
    old = (200, '{"project": "p", "can_write": true, "metrics": true}', {})
    with scripted(*[old] * 5, (200, '[{"kind": "run", "id": 1, "new": true}]', {})) as (store, _):
        assert (store.edits("p"), store.policy("p"), store.ratios([1])) == ([], None, {})
        with pytest.raises(BenchError, match="Upgrade the server"):
            store.add([Edit(time="2026-01-01T00:00", undo="0" * 64)])
        store.add([Run(paired=["abcd"], results=[Result(name="a", mean=1)])])
    assert "without their lock-step ratios" in caplog.text
