"""Other metrics in two runs that were not measured in lock step."""

import numpy as np
import pytest

from bench_core.analysis.runs import compare_fixed, compare_head, compare_runs
from bench_core.project.policy import Policy
from bench_core.records import Environment, MetricChange, Reading, Result, Run
from tests.stored import make_comparison, make_row

COUNT = {"unit": "calls", "exact": True}
RETURN = {"unit": "points", "higher_is_better": True}
BYTES, SECONDS = {"unit": "bytes"}, {"unit": "s"}


def run(name, value, meaning, cpu="one"):
    """`value` may be the samples, or None for no reading."""
    samples = value if isinstance(value, tuple) else ()
    metrics = {} if value is None else {name: Reading(value=np.median(value), samples=samples, **meaning)}
    return Run(results=[Result(name="a", median=1.0, mean=1.0, metrics=metrics)], environment=Environment(cpu=cpu))


def judged(name, meaning, base, head, past=(), cpu="one"):
    history = {("a", name, meaning["unit"]): [*past, np.median(base)]}
    compared = compare_runs(run(name, base, meaning), run(name, head, meaning, cpu), Policy(), {}, history)
    return compared.rows[0].metrics.get(name)


@pytest.mark.parametrize(
    ("name", "meaning", "base", "head", "verdict", "noted"),
    [
        ("calls", COUNT, 0, 500, "worse", False),
        ("calls", COUNT, 1000, 1100, "worse", False),
        ("calls", COUNT, 1000, 1001, "same", False),
        ("calls", COUNT, (900, 1000, 1100), (1000, 1100, 1200), "unsure", False),
        ("calls", COUNT, 1000, None, "unsure", True),
        ("return", RETURN, 200, 20, "unsure", True),
        ("return", RETURN, 200, 190, "unsure", False),
        ("return", RETURN, (-150, -152, -149), (-900, -910, -880), "worse", False),
        ("return", RETURN, (-20, -21, -19), (50, 52, 49), "better", False),
        ("return", RETURN, (-100, 0, 100), (-150, -50, 50), "unsure", False),
        ("peak-memory", BYTES, 8e6, 10e6, "worse", False),
        ("peak-memory", BYTES, 8e6, 8.4e6, "unsure", False),
        ("peak-memory", BYTES, 0, 8e6, "worse", False),
        ("peak-memory", BYTES, 200, 40_000, "same", False),
        ("first-call", SECONDS, (0.001, 0.001), (0.008, 0.008), "same", False),
        ("first-call", SECONDS, (0.1, 0.1, 0.1), (0.16, 0.16, 0.16), "unsure", False),
        ("first-call", SECONDS, (0.02, 0.021, 0.02), (0.52, 0.53, 0.52), "worse", False),
        ("first-call", SECONDS, 0.02, 0.52, "unsure", True),
    ],
)
def test_two_runs_flag_only_what_their_noise_allows(name, meaning, base, head, verdict, noted):
    found = judged(name, meaning, base, head)
    assert (found.verdict, bool(found.notes)) == (verdict, noted)


def test_a_history_measures_the_noise_of_any_sign():
    past = [-150, -155, -148, -152, -147, -153, -151, -149]
    assert judged("return", RETURN, -150, -200, past).verdict == "worse"
    assert judged("return", RETURN, -150, -151, past).verdict != "worse"
    assert judged("return", RETURN, -150, -200, [-100, -200, -130, -190, -90, -170]).verdict == "unsure"
    assert "spike" in judged("return", RETURN, -50, -150, past).notes[0]
    assert judged("retries", {"unit": "x"}, 0, 1, [0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0]).verdict == "unsure"


@pytest.mark.parametrize(("centre", "scatter"), [(-150, 20), (0, 5), (5, 5), (500, 50)])
def test_an_unchanged_noisy_metric_is_rarely_flagged(centre, scatter):
    draws = np.random.default_rng(1).normal(centre, scatter, (200, 21))
    flags = [judged("return", RETURN, base, head, past).verdict in ("worse", "better") for *past, base, head in draws]
    assert np.mean(flags) <= 0.08


def test_only_exact_metrics_are_judged_between_unlike_machines():
    assert judged("calls", COUNT, 0, 500, cpu="other").verdict == "worse"
    found = judged("first-call", SECONDS, (0.02, 0.02), (0.5, 0.5), cpu="other")
    assert (found.verdict, found.head, found.change, found.notes) == ("unsure", 0.5, None, ())


def test_a_metric_that_is_new_or_no_longer_measured_is_no_news_and_another_unit_is_not_compared():
    assert judged("peak-memory", BYTES, 8e6, None) is None
    assert compare_runs(run("calls", None, COUNT), run("calls", 5, COUNT), Policy()).rows[0].metrics == {}
    row = compare_runs(run("size", 1, BYTES | {"exact": True}), run("size", 1000, COUNT), Policy()).rows[0]
    assert (row.metrics["size"].verdict, row.metrics["size"].head) == ("unsure", None)


def test_the_fixed_rule_ignores_noise():
    row = compare_fixed(run("return", 200, RETURN), run("return", 180, RETURN), Policy()).rows[0]
    assert row.metrics["return"].verdict == "worse"


def test_the_head_of_a_comparison_is_held_against_another_base():
    own = MetricChange(unit="calls", base=1100, head=1100, verdict="same")
    comparison = make_comparison(rows=[make_row("a", metrics={"calls": own})])
    found = compare_head(run("calls", 1000, COUNT), comparison, Policy(), {}).rows[0].metrics["calls"]
    assert (found.base, found.head, found.verdict) == (1000, 1100, "worse")


def test_a_steady_history_does_not_make_a_cold_start_news():
    assert judged("first-call", SECONDS, 0.2, 0.36, [0.2] * 20).verdict == "unsure"
    assert judged("first-call", SECONDS, 0.2, 0.7, [0.2] * 20).verdict == "worse"
