import tracemalloc
from dataclasses import asdict

import pytest

from evaluation.accuracy import repository, workloads
from evaluation.accuracy.__main__ import main
from evaluation.accuracy.parts import blind, hotspots, memory, small, wall


def row(module, verdict="same", **more):
    return {"name": repository.benchmark(module), "verdict": verdict, "reached": True, "change": 0.0} | more


def compared(*rows, seconds=10, **more):
    return {"seconds": seconds, "comparison": {"rows": list(rows)}, **more}


def loaded(text):
    exec(text, names := {})
    return names


def steps_taken(text):
    names, steps = loaded(text), []
    step = names["step"]
    names["step"] = lambda: steps.append(step())
    names["work"]()
    return len(steps)


def test_a_planted_edit_adds_three_steps_in_a_hundred_and_a_neutral_one_none():
    for name in workloads.names(10):
        texts = [workloads.sources([name], edits)[name] for edits in ({}, {name: 0}, {name: 3})]
        assert len(set(texts)) == 3
        assert list(map(steps_taken, texts)) == [100, 100, 103]


def test_four_comparisons_slow_each_row_once():
    names = workloads.names()
    turns = [small.planted(names, 1, number) for number in range(4)]
    assert [len(turn) for turn in turns] == [10] * 4
    assert {name for turn in turns for name in turn} == set(names)


def test_wall_times_are_held_against_the_plain_runs():
    lines = wall.table(
        [
            {"sort": "plain", "pytest": 80},
            compared(row("a", reached=False), row("b", reached=None), sort="nothing", seconds=20),
            *(compared(row("a", "faster"), sort="every", seconds=seconds) for seconds in (100, 140)),
            compared(sort="off", seconds=96),
        ]
    ).splitlines()
    assert "| **A change that reaches nothing** | at most 0.35× | 0.25× (20 s) |" in lines
    assert "| **Every row is reached, and none changed** | at most 1.5× | 1.50× (100 s, 140 s) |" in lines
    assert lines[-1].endswith("| at most 15% | +25% (96 s without) |")
    assert {"| Rows reached | none | 1 of 2 |", "| Rows flagged | none | 2 of 2 |"} < set(lines)


def test_a_slowed_row_that_is_unsure_or_missing_is_not_found():
    planted = {repository.benchmark(name): [(1, 1.03)] * 3 for name in "abcd"}
    rows = row("a", "slower"), row("b", "unsure"), row("c"), row("e", "slower"), row("f", reached=False)
    lines = small.table([compared(*rows, variant="alone", planted=planted)]).splitlines()
    assert "| **Slowed rows reported `slower`** | 90% | 1 of 4 (25.0%) |" in lines
    assert "| Their size by plain loops (95% interval) | +3% | +3.0% (+3.0% to +3.0%) |" in lines
    assert "| Other rows flagged | none | 1 of 2 (50.0%) |" in lines


@pytest.mark.parametrize("name", blind.SPOTS)
def test_a_blind_spot_changes_one_file_that_the_benchmark_does_not_name(name):
    base, head = blind.sides(blind.SPOTS[name])
    (changed,) = (path for path in head if head[path] != base[path])
    assert changed not in ("library/target.py", "test_library.py")
    for path, text in (*base.items(), *head.items()):
        if path.endswith(".py"):
            compile(text, path, "exec")


def test_reach_gets_no_credit_for_what_the_screen_found():
    cause = {"how": "doubt", "why": "compiled code"}
    said = {
        "numba": row("target", "slower", causes=[cause]),
        "data": row("target", "slower", reached=False, causes=[]),
        "child": row("target", "slower", causes=[]),
        "thread": row("target", "unsure", causes=[cause]),
    }
    lines = blind.table([compared(r, spot=spot, rounds=[(4, 5)] * 2) for spot, r in said.items()]).splitlines()
    assert "| **Reported `slower`** | all | 3 of 4 |" in lines
    assert [line.split(" | ")[4] for line in lines[-4:]] == ["reach", "the screen", "the screen", "**missed**"]


@pytest.mark.parametrize("allocator", ["python", "numpy"])
def test_the_planted_peak_is_a_quarter_higher_and_the_unchanged_one_is_not(allocator):
    def peak(version):
        work = loaded(memory.Holder("a", allocator, 64_000, 16).source(version))["work"]
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert list(map(peak, ("base", "unchanged", "planted"))) == pytest.approx([1_024_000] * 2 + [1_280_000], rel=0.04)


def test_each_allocator_holds_a_megabyte_or_more_and_starts_at_that():
    suite = memory.holders(100, "seed")
    for allocator in ("python", "numpy", "torch", "malloc"):
        sizes = [holder.piece * holder.count for holder in suite if holder.allocator == allocator]
        assert len(sizes) == 25 and 1e6 <= min(sizes) < 1.02e6


def test_memory_is_scored_by_allocator_and_silence_earns_nothing():
    def record(sort, *verdicts, number=0, seconds=10):
        suite = [memory.Holder(f"m{index}", "torch", 250_000, 4) for index in range(len(verdicts))]
        peaks = [{"peak-memory": {"verdict": verdict, "base": 1.1e6}} if verdict else {} for verdict in verdicts]
        rows = [row(holder.module, metrics=peak) for holder, peak in zip(suite, peaks, strict=True)]
        return compared(*rows, sort=sort, number=number, holders=list(map(asdict, suite)), seconds=seconds)

    lines = memory.table(
        [
            record("planted", "worse", "unsure", "better", None),
            record("unchanged", "same", "better", seconds=12),
            record("off", None, None),
            record("unchanged", "same", "unsure", number=1, seconds=99),
            record("unchanged", None, number=2),
        ]
    ).splitlines()
    assert "| **+25% through torch reported `worse`** | 98% | 1 of 4 (25.0%) |" in lines
    assert "| **+25% through NumPy reported `worse`** | 98% | – |" in lines
    assert "| **No-change comparisons with a memory flag** | at most 1 in 20 | 1 of 2 |" in lines
    assert "| **Wall time added, against `memory = false`** | at most 15% | +20% (12 s for 10 s) |" in lines
    assert [line.split("`")[3] for line in lines if line.startswith("| `m")] == [
        *("unsure", "better", "missing"),
        *("better", "unsure", "missing"),
    ]


@pytest.mark.parametrize("name", hotspots.CASES)
def test_a_hotspot_case_edits_only_the_lines_that_it_names_and_the_harmless_one(name, monkeypatch):
    monkeypatch.setattr(hotspots, "_added", lambda *_: 0.2)
    edits = hotspots.CASES[name]["edits"]
    base, head = hotspots.source(name).splitlines(), hotspots.source(name, edits, 9000).splitlines()
    changed = {number for number, (old, new) in enumerate(zip(base, head, strict=True), 1) if old != new}
    assert len(changed) == len(edits) + 1
    for culprit in hotspots.guilty(name, 9000):
        assert culprit["line"] in changed and culprit["share"] == 1 / len(edits)
        assert f"def {culprit['function']}(" in [line for line in base[: culprit["line"]] if "def " in line][-1]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({"A.score": 0.79, "rank": 0.21}, (True, True)),
        ({"score": 0.81, "rank": 0.3}, (True, False)),
        ({"score": 0.6}, (True, False)),
        ({"rank": 0.39, "score": 0.41}, (False, True)),
        ({}, (False, False)),
    ],
)
def test_the_largest_culprit_must_be_first_and_every_share_within_a_third(said, expected):
    guilty = [{"function": "score", "share": 0.6}, {"function": "rank", "share": 0.3}]
    named = [{"function": function, "file": "library/two.py", "share": share} for function, share in said.items()]
    explanation = hotspots.Explanation("two", "quiet", guilty, {"hotspots": named})
    assert (explanation.first, explanation.close) == expected


def test_a_report_of_nothing_is_an_error(tmp_path):
    with pytest.raises(SystemExit, match="no finished comparison"):
        main(["--report", f"--out={tmp_path}"])
