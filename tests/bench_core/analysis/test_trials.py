import pytest

from bench_core import Policy, Row, Trial
from bench_core.analysis.headlines import headline
from bench_core.analysis.runs import compare_head
from bench_core.analysis.trials import as_reported
from bench_core.project.policy import failing_rows
from tests.pages import dashboard, table, text
from tests.stored import make_comparison, make_row, make_run

CHANGES = {"slower": -0.5, "faster": 1.0, "same": 0.01, "unsure": 0.04}


def tried(own, trial):
    row = (
        make_row("a", CHANGES[own], own)
        if own in CHANGES
        else Row(name="a", verdict=own, head=1 if own == "added" else None)
    )
    found = Trial(definition="base", verdict=trial, base=1, head=1 + CHANGES[trial], change=CHANGES[trial])
    return make_comparison(rows=[row.replace(trial=found)], pr=7)


@pytest.mark.parametrize(
    ("own", "trial", "shown", "lead"),
    [
        ("faster", "slower", "slower", "slower"),
        ("faster", "same", "same", "same"),
        ("same", "unsure", "unsure", "unsure"),
        ("slower", "same", "slower", "slower"),
        ("failed", "faster", "failed", "failed"),
        ("added", "faster", "faster", "faster"),
        ("added", "same", "added", "same"),
        ("removed", "slower", "slower", "slower"),
        ("removed", "unsure", "unsure", "unsure"),
        ("unsure", "same", "same", "same"),
    ],
)
def test_a_trial_is_shown_unless_that_hides_what_fails_the_gate(own, trial, shown, lead):
    comparison = tried(own, trial)
    assert (as_reported(comparison).rows[0].verdict, headline(comparison)) == (shown, lead)
    assert [verdict for verdict in CHANGES if failing_rows(comparison, [verdict])] == [shown] * (shown in CHANGES)


@pytest.mark.parametrize(("own", "shown"), [("faster", "unsure"), ("same", "unsure"), ("slower", "slower")])
def test_an_edited_benchmark_that_no_trial_could_run_gets_no_good_news(own, shown):
    row = make_row("a", CHANGES[own], own, trial=Trial(definition="head", verdict="incomparable"))
    assert as_reported(make_comparison(rows=[row])).rows[0].verdict == shown


def test_against_main_an_edited_benchmark_counts_only_with_the_bases_definition():
    shrunk = [
        make_row(side, 1.0, "faster", trial=Trial(definition=side, verdict="slower", head=500, change=-0.5))
        for side in ("base", "head")
    ]
    main = make_run(0, {"base": 0.001, "head": 0.001})
    rows = compare_head(main, make_comparison(rows=shrunk), Policy(), {}).rows
    assert [(row.verdict, row.change) for row in rows] == [("slower", pytest.approx(-0.5)), ("incomparable", None)]


def test_the_pages_list_a_row_under_its_trial(tmp_path):
    with dashboard(str(tmp_path / "store.db")) as (client, store):
        store.add([tried("removed", "slower")])
        page = text(client.get("/pulls/7"))
        assert "1 benchmark got slower" in page
        assert "A removed benchmark, 0.50× the base" in page
        assert table(client, "/pulls", "pulls")[0]["slower"] == "1"
        served = client.get("/api/v1/comparisons/1").json()
        assert (served["rows"][0]["verdict"], served["counts"]["slower"], served["reported"]["slower"]) == (
            "removed",
            0,
            1,
        )
