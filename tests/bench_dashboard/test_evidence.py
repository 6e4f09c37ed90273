"""A row's own page, and its profiles as a file."""

import re

import pytest

from bench_core.analysis.flames import boxes
from bench_core.records import Cause, Code, Profile, Side, Stack, Trial
from bench_core.report.links import Links
from tests.explained import HEAD, HUNGRY, PROFILE, SLOWER, explained, memory, spot
from tests.pages import HOSTILE, dashboard, table, text
from tests.stored import make_row, sha


@pytest.fixture
def site(tmp_path):
    with dashboard(str(tmp_path / "store.db")) as (client, store):
        store.add([explained()])
        yield client, store


def test_a_box_holds_its_callees_and_code_that_is_gone_keeps_its_place():
    drawn = {
        box.code and box.code.function: (box.depth, box.start * 16, box.width * 16, box.moved, box.own_change * 1e4)
        for box in boxes(PROFILE)
    }
    expected = {
        None: (0, 0, 16, 5 / 16, 0),
        "sort": (1, 0, 16, 5 / 16, 0),
        "partition": (2, 0, 13, 6 / 13, 6),
        "swap": (3, 0, 3, 0, 0),
        "check": (2, 13, 1, -1, -1),
    }
    assert list(drawn) == list(expected)
    assert drawn == {name: pytest.approx(numbers) for name, numbers in expected.items()}
    assert boxes(PROFILE.replace(stacks=[Stack(frames=[0], base=0, head=0)])) == []


def test_the_comments_link_leads_to_the_push_that_it_was_about(site):
    client, store = site
    store.add([explained(head=Side(commit=sha("later")), rows=[make_row(SLOWER)])])
    record = explained()
    link = Links(pull="/pulls/7?project=acme%2Fwidgets&testbed=cpu").row(record, record.rows[-1])
    page = client.get(link)
    assert "Slower -33.3%" in text(page)
    assert f'href="https://github.com/acme/widgets/blob/{HEAD}/widgets/sort.py#L14-L16"' in page.text
    assert "Same" in text(client.get("/pulls/7/row", params={"name": SLOWER}))


def test_pairs_and_metrics_download(site):
    client, _ = site
    first, *others = table(client, "/comparisons/1/row", "pairs", name=SLOWER)
    assert ([float(value) for value in first.values()], len(others)) == (pytest.approx([1, 0.001, 0.0015, -1 / 3]), 4)
    (metric,) = table(client, "/comparisons/1/row", "metrics", name=HUNGRY)
    assert (metric["metric"], float(metric["head"]), metric["verdict"]) == ("peak-memory", 12e6, "worse")


def test_the_speedscope_file_has_each_sides_stacks_from_the_outermost_caller_down(site):
    client, _ = site
    file = client.get("/comparisons/1/profile", params={"name": SLOWER}).json()
    assert file["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    frames = file["shared"]["frames"]
    assert frames[2:] == [{"name": "swap", "file": "widgets/sort.py", "line": 40}, {"name": "check"}]
    base, head = file["profiles"]
    assert (base["type"], base["unit"], base["startValue"]) == ("sampled", "seconds", 0)
    assert (base["endValue"], head["endValue"]) == pytest.approx((0.001, 0.0015))
    stacks = [";".join(frames[at]["name"] for at in sample) for sample in head["samples"]]
    expected = {"sort": 0.0002, "sort;partition": 0.001, "sort;partition;swap": 0.0003}
    assert dict(zip(stacks, head["weights"], strict=True)) == expected


def test_an_edited_benchmark_shows_the_evidence_of_its_trial(site):
    client, store = site
    trial = Trial(definition="base", change=-0.3, verdict="slower", profile=PROFILE, times=[(1, 2)])
    store.add([explained(rows=[make_row("edited", trial=trial)])])
    page = text(client.get("/comparisons/2/row", params={"name": "edited"}))
    assert "partition" in page and "in 1 pair of processes" in page


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/comparisons/1/row?name=nothing", "has no benchmark"),
        (f"/comparisons/1/profile?name={HUNGRY}", "has no profile of"),
        (f"/pulls/7/row?name={HUNGRY}&commit=abcdef", "of pull request 7 at abcdef is stored yet"),
    ],
)
def test_what_is_missing_is_named(site, path, said):
    response = site[0].get(path)
    assert (response.status_code, said in text(response)) == (404, True)


def test_users_text_stays_text(site):
    client, store = site
    code, cause = Code(function=HOSTILE, file=HOSTILE, line=1), Cause(how="doubt", name=HOSTILE, file=HOSTILE, line=1)
    hotspots = [spot(cause, 1, 2, 1, [2])]
    row = make_row(
        HOSTILE,
        -0.5,
        "slower",
        causes=[cause.replace(why=HOSTILE)],
        hotspots=hotspots,
        profile=Profile(frames=[code], stacks=[Stack(frames=[0], base=1, head=2)]),
        metrics={HOSTILE: memory(1, 2, "worse", notes=[HOSTILE], hotspots=hotspots).replace(unit=HOSTILE)},
    )
    store.add([explained(rows=[row], uncovered=[code], arguments=[HOSTILE])])
    for path in ("/comparisons/2", "/comparisons/2/row"):
        page = client.get(path, params={"name": HOSTILE})
        assert "&lt;img src=x" in page.text
        assert not re.search(r"<img src=x|<b>é|&amp;lt;img", re.sub(r"<script.*?</script>", "", page.text))
