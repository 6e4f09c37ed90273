"""Reach, metrics and lines in the comment."""

import re

import pytest

from bench_core.records import Cause, Code, Hotspot, Side, Trial
from bench_core.report.links import Links, Source
from bench_core.report.markdown import render_markdown
from tests.bench_core.report.rendered import BASE, HEAD, comparison, parse, row
from tests.explained import PARTITION, PROFILE, memory, spot

REPOSITORY = "https://forge.example/acme/widgets"
LINKS = Links({}, REPOSITORY, "https://bench.example/pulls/7?project=p")
GROWN = {"peak-memory": memory(8e6, 12e6, "worse")}


def title(*rows):
    return parse(render_markdown(comparison(*rows))).all("h3")[0].text().removeprefix("CPU benchmarks: ")


def test_when_only_time_changed_no_more_lines_show_than_without_the_new_fields():
    def shown(slower, other):
        rows = [row("a", "slower", -0.3, **slower), *(row(f"b{n}", **other) for n in range(9))]
        return render_markdown(comparison(*rows), links=LINKS).partition("<details>")[0].count("\n")

    hotspots = [spot(PARTITION, 1, 2, 0.9, [14, 20])]
    everything = {"reached": True, "causes": [PARTITION], "metrics": {"peak-memory": memory()}, "profile": PROFILE}
    plain = {"hotspots": [hotspots[0].replace(share=None, lines=())]}
    assert shown(everything | {"hotspots": hotspots}, {"reached": False}) == shown(plain, {})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"metrics": GROWN}, "peak-memory worse in 1"),
        ({"metrics": GROWN, "muted": True}, "peak-memory worse in 1 (1 muted)"),
        ({"metrics": {"peak-memory": memory(8e6, 4e6, "better")}}, "peak-memory better in 1"),
        ({"metrics": dict.fromkeys("xyz", GROWN["peak-memory"])}, "3 metrics worse in 1"),
        ({"metrics": {"peak-memory": memory(verdict="unsure")}}, "no change"),
        ({"metrics": {"peak-memory": memory(notes=["Children are not counted."])}}, "no change"),
        ({"metrics": {"x": memory(verdict="unsure", notes=["It varies."])}}, "no clear change, x in doubt in 1"),
        ({"trial": Trial(definition="base", change=0, verdict="same", metrics=GROWN)}, "peak-memory worse in 1"),
        ({"metrics": GROWN, "trial": Trial(definition="base", change=0, verdict="same")}, "peak-memory worse in 1"),
    ],
)
def test_the_title_tells_of_a_metric_only_if_it_moved(fields, expected):
    assert title(row("a", **fields)) == expected


def test_a_note_on_a_metric_that_is_the_same_takes_one_line_however_many_rows_have_it():
    rows = (row(f"r{n}", metrics={"peak-memory": memory(n + 1, n + 1, notes=["It grows."])}) for n in range(7))
    (note,) = parse(render_markdown(comparison(*rows))).all("blockquote")
    assert note.text().strip() == "peak-memory of r0, r1, r2, r3, r4 and 2 more: It grows."


def test_a_change_that_reaches_nothing_keeps_every_speed_in_one_fold():
    page = parse(render_markdown(comparison(row("a", reached=False), row("b", change=0.2, reached=False))))
    assert page.all("strong")[0].text() == "The change reaches 0 of 2 benchmarks."
    (fold,) = page.all("details")
    assert [line[3:] for line in fold.cells()[1:]] == [
        ["1.000k", "1.000k", "untouched"],
        ["1.200k", "1.000k", "untouched"],
    ]


def test_the_reach_owns_up_to_what_it_missed_or_does_not_know():
    rows = row("a", reached=True), row("b", "slower", -0.3, reached=False), row("c")
    assert parse(render_markdown(comparison(*rows))).all("strong")[0].text() == (
        "The change reaches 1 of 3 benchmarks, and may reach 1 more. "
        "Tracing did not find the cause of 1 flagged benchmark."
    )


@pytest.mark.parametrize("text", ["a|b\\|c`d``", "@team #26 $x$ :tada:", "<img src=x></details><!--", "x](y) *b* (z"])
def test_users_text_in_causes_metrics_and_commands_stays_text(text):
    where = {"file": f"lib/{text}", "line": 1}
    hotspots = [Hotspot(function=text, base=0, head=1, share=1, lines=[2], **where)]
    metrics = {text: memory(0, 5, "worse", notes=[text], hotspots=hotspots).replace(unit=text)}
    one = row(text, reached=True, causes=[Cause(how="doubt", name=text, why=text, **where)], metrics=metrics)
    record = comparison(one, uncovered=[Code(function=text, **where)], arguments=[text])
    page = parse(render_markdown(record, links=LINKS))
    assert not page.all("img") and not page.all("em")
    assert not re.search(r"[@#$<|*]|:tada:", page.text(without=["code"]))
    assert [link.text() for link in page.all("a")] == [f"{text} (lib/{text}:1)", text, "line 2"]
    assert page.all("table")[0].cells()[1][:2] == [text, text]


@pytest.mark.parametrize("limit", [8_000, 65_000])
def test_a_flood_of_everything_fits_and_keeps_both_kinds_of_bad_news(limit):
    def flooded(n):
        causes = [PARTITION.replace(name=f"{'f' * 300}{n}")]
        return row(f"r{n}", "slower", -0.3, reached=True, causes=causes, metrics=GROWN)

    uncovered = [Code(function="g" * 300, file="a.py", line=n) for n in range(500)]
    report = render_markdown(comparison(*map(flooded, range(500)), uncovered=uncovered), limit=limit, links=LINKS)
    assert len(report.encode()) <= limit
    assert [each.all("td")[1].text() for each in parse(report).all("table")[:2]] == ["700.0", "peak-memory"]
    assert "these 500 changed functions" in report
    assert "worse metrics left out to fit" in report


@pytest.mark.parametrize(
    ("head", "file", "side", "expected"),
    [
        (Side(commit=HEAD), "a b.py", "head", f"{REPOSITORY}/blob/{HEAD}/a%20b.py#L3-L4"),
        (Side(commit=HEAD, dirty=True), "a.py", "base", f"{REPOSITORY}/blob/{BASE}/a.py#L3-L4"),
        (Side(commit=HEAD, dirty=True), "a.py", "head", None),
        (Side(commit=HEAD), "../../other/a.py", "head", None),
        (Side(commit=HEAD), "/usr/lib/a.py", "head", None),
        (Side(commit=HEAD), "<string>", "head", None),
    ],
)
def test_only_committed_lines_of_the_repository_are_linked(head, file, side, expected):
    assert Source(comparison(head=head), REPOSITORY).address(file, 3, 4, side) == expected
