import statistics

import numpy as np
import pytest
from pytest import approx

from bench_core.analysis.runs import compare_fixed, compare_runs
from bench_core.project.policy import Policy
from bench_core.records import Environment, Protocol, Result, Run

STEADY = [1.0, 1.01, 0.99, 1.005, 0.995, 1.01, 0.99, 1.0] * 3
NOISY = [1.0, 1.2, 0.85, 1.1, 0.8, 1.25, 0.9, 1.0] * 3


def timed(time, name="a", **fields):
    usual = {"median": time, "mean": time, "q1": 0.99 * time, "q3": 1.01 * time, "rounds": 100}
    return Result(name=name, **usual | fields)


def sampled(samples, *, only_mean=False):
    q1, median, q3 = statistics.quantiles(samples, method="inclusive")
    robust = {} if only_mean else {"q1": q1, "median": median, "q3": q3}
    mean, stddev = statistics.mean(samples), statistics.stdev(samples)
    return Result(name="a", mean=mean, stddev=stddev, rounds=len(samples), **robust)


def run(*results, **fields):
    return Run(results=results, **fields)


def judge(base, head, past=None, threshold=0.05):
    history = {("a", base.unit): past} if past else None
    return compare_runs(run(base), run(head), Policy(threshold), history).rows[0]


def test_summary_statistics_show_a_clear_change_and_no_small_one():
    comparison = compare_runs(
        run(timed(36.0, rounds=5), timed(1.0, "b")), run(timed(0.5, rounds=5), timed(1.024, "b")), Policy()
    )
    fast, other = comparison.rows
    assert (comparison.method, fast.verdict, other.verdict) == ("files", "faster", "unsure")
    assert (fast.base, fast.head, fast.change) == approx((1 / 36, 2, 71))
    assert other.low < 0 < other.high
    assert "bench compare" in other.notes[0]


def test_two_files_say_what_they_can_show_and_name_the_worst_unsure_row():
    times = dict(zip("abcdefg", (1.0, 1.04, 0.9, 1.1, 1.15, 1.0, 1.19), strict=True))
    base, head = run(*(timed(1.0, n) for n in times)), run(*(timed(t, n) for n, t in times.items()))
    reach, gist = compare_runs(base, head, Policy(mute=("g",))).notes
    # Seven tests at 5% in all need 2.69 deviations of 7%, a ratio of 1.207.
    assert "beyond -17% or +21%" in reach
    assert gist == "Of the unsure benchmarks, 2 measured worse by over 5%. The worst is e, at -13.0%."


def test_the_fixed_rule_says_when_its_threshold_is_out_of_any_slowdowns_reach():
    assert "flags no slowdown" in compare_fixed(run(timed(1.0)), run(timed(9.0)), Policy(1.5)).notes[0]


def test_the_interval_of_two_files_is_at_least_the_allowance():
    row = judge(timed(1.0, q1=1.0, q3=1.0), timed(1.0, q1=1.0, q3=1.0))
    assert (row.low, row.high) == approx((np.exp(-1.96 * 0.07) - 1, np.exp(1.96 * 0.07) - 1), abs=1e-4)


def test_more_rows_need_more_evidence():
    others = [timed(1.0, f"b{index}") for index in range(150)]
    assert judge(timed(1.0), timed(1.2)).verdict == "slower"
    assert compare_runs(run(timed(1.0), *others), run(timed(1.2), *others), Policy()).counts["slower"] == 0


@pytest.mark.parametrize("past", [None, STEADY], ids=["files", "history"])
@pytest.mark.parametrize("only_mean", [False, True])
@pytest.mark.parametrize("rounds", [2, 3, 5, 200])
@pytest.mark.parametrize("stall", [3, 40, 10_000])
def test_one_stalled_round_gives_no_verdict(past, only_mean, rounds, stall):
    calm = [1 + index / 10_000 for index in range(rounds)]
    steady, stalled = (sampled(s, only_mean=only_mean) for s in (calm, [*calm[1:], stall]))
    assert judge(steady, stalled, past).verdict in ("same", "unsure")
    assert judge(stalled, steady, past and [*past, stalled.value]).verdict in ("same", "unsure")


@pytest.mark.parametrize("past", [None, STEADY], ids=["files", "history"])
@pytest.mark.parametrize("time", [1.01, 9.0])
def test_a_single_round_gives_no_verdict(past, time):
    row = judge(timed(1.0, rounds=1, stddev=0), timed(time, rounds=1, stddev=0), past)
    assert (row.verdict, row.change, row.low) == ("unsure", approx(1 / time - 1), None)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            {"environment": Environment(cpu="Xeon")},
            {"environment": Environment(cpu="EPYC")},
            "CPU Xeon → EPYC",
        ),
        (
            {"environment": Environment(python="3.11.4")},
            {"environment": Environment(python="3.12.0")},
            "Python",
        ),
        ({"environment": Environment(gpu="A10")}, {"environment": Environment(gpu="H100")}, "GPU A10 → H100"),
        ({}, {"protocol": Protocol(timing="blocks")}, "timing plain → blocks"),
        ({}, {"protocol": Protocol(fixed_allocator=True)}, "allocator"),
    ],
)
def test_another_machine_or_protocol_is_reported_instead_of_a_regression(old, new, said):
    comparison = compare_runs(run(timed(1.0), **old), run(timed(1.26), **new), Policy(), {("a", "s"): STEADY})
    (row,) = comparison.rows
    assert (row.verdict, row.change) == ("incomparable", None)
    assert said in row.notes[0]
    assert said in comparison.notes[0]


def test_patch_and_package_versions_are_noted_and_the_runs_still_compared():
    old = Environment(cpu="Xeon  E5", python="3.10.0", packages={"numpy": "2.0"})
    new = Environment(cpu="XEON E5", cores=4, python="CPython 3.10.14", packages={"numpy": "2.1", "six": "1"})
    comparison = compare_runs(run(timed(1.0), environment=old), run(timed(2.0), environment=new), Policy())
    assert comparison.rows[0].verdict == "slower"
    assert comparison.notes[-1].endswith("Python 3.10.0 → CPython 3.10.14, numpy 2.0 → 2.1.")


def test_a_mean_is_never_compared_with_a_median():
    both, mean, median = timed(1.0, mean=1.5), Result(name="a", mean=1.5), Result(name="a", median=1.0)
    assert judge(mean, both, [1.5] * 10).change == judge(both, mean, [1.0] * 10).change == 0
    assert judge(mean, median).verdict == "incomparable"


def test_a_changed_benchmark_version_is_incomparable():
    assert judge(timed(1.0, details={"version": "1"}), timed(2.0, details={"version": "2"})).verdict == "incomparable"


@pytest.mark.parametrize(("higher", "change", "verdict"), [(False, -0.5, "slower"), (True, 1.0, "faster")])
def test_positive_is_better_in_every_unit(higher, change, verdict):
    row = judge(*(timed(value, unit="things", higher_is_better=higher) for value in (100, 200)))
    assert (row.unit, row.base, row.head, row.change, row.verdict) == (
        "things",
        100,
        200,
        approx(change),
        verdict,
    )


def test_benchmarks_without_two_values_are_not_judged():
    base = run(timed(1.0, "gone"), timed(1.0, "broken"), timed(0.0, "zero"))
    head = run(timed(1.0, "new"), Result(name="broken", status="failed"), timed(1.0, "zero"))
    verdicts = {row.name: row.verdict for row in compare_runs(base, head, Policy()).rows}
    assert verdicts == {"gone": "removed", "new": "added", "broken": "failed", "zero": "incomparable"}


def test_thresholds_and_mutes_apply_by_name():
    policy = Policy(thresholds={"a": 1.5}, mute=("b",))
    a, b = compare_runs(run(timed(1.0), timed(1.0, "b")), run(timed(2.0), timed(2.0, "b")), policy).rows
    assert (a.verdict, a.threshold, b.verdict, b.muted) == ("same", 1.5, "slower", True)


def test_the_fixed_rule_applies_the_threshold_to_the_change_in_mean_rate():
    rates = {"a": 105.05, "b": 105.0, "c": 95.1, "d": 94.9}
    base = run(*(timed(1.0, name, mean=0.01) for name in rates))
    head = run(*(timed(1.0, name, mean=1 / rate, rounds=1) for name, rate in rates.items()))
    rows = compare_fixed(base, head, Policy()).rows
    assert [row.verdict for row in rows] == ["faster", "same", "same", "slower"]
    assert [row.change for row in rows] == approx([0.0505, 0.05, -0.049, -0.051])
    assert (rows[0].base, rows[0].head, rows[0].low) == (approx(100), approx(105.05), None)


@pytest.mark.parametrize(
    ("past", "time", "verdict"),
    [
        (STEADY, 1.0, "same"),
        (STEADY, 1.12, "slower"),
        (STEADY, 0.88, "faster"),
        (NOISY, 1.3, "unsure"),
        (NOISY, 2.0, "slower"),
        ([*STEADY[:8], 9.0, *STEADY[:8], np.nan, 0.2, *STEADY[:8]], 1.12, "slower"),
        ([*(3 * value for value in STEADY), *STEADY[:8]], 1.12, "slower"),
        ([*(value / 3 for value in STEADY), 1.0], 1.0, "same"),
        ([*(value / 3 for value in NOISY), 1.0], 1.1, "unsure"),
        ([*(value / 2 for value in STEADY), 1.0], 0.5, "unsure"),
        ([*(value / 2 for value in STEADY), 1.0, 1.0], 0.5, "faster"),
        ([1.0] * 20, 1.001, "same"),
    ],
    ids=[
        *(
            "steady",
            "slower",
            "faster",
            "within the noise",
            "far out of the noise",
            "old spikes",
            "an old step",
        ),
        *(
            "a step at the base",
            "a noisy step at the base",
            "a spike at the base",
            "a step undone",
            "no noise",
        ),
    ],
)
def test_history_holds_a_change_against_the_series_own_noise(past, time, verdict):
    assert judge(timed(1.0), timed(time), past).verdict == verdict


def test_a_large_slowdown_of_a_noisy_series_is_held_against_its_recent_level():
    # Against the base's own 1.25 it is within the noise. The last five runs have a median of 1.
    row = judge(timed(1.25), timed(2.0), [*NOISY, 1.25])
    assert (row.verdict, row.base, row.change) == ("slower", approx(1), approx(-0.5))
    assert row.high < 0


def test_many_noisy_benchmarks_share_one_chance_of_a_false_flag():
    rng = np.random.default_rng(0)
    alarms = []
    for _ in range(30):
        times = np.exp(rng.normal(0, 0.25, (100, 31)))
        base, head = (run(*(timed(t, str(at)) for at, t in enumerate(times[:, day]))) for day in (-2, -1))
        history = {(str(at), "s"): values[:-1] for at, values in enumerate(times)}
        counts = compare_runs(base, head, Policy(), history).counts
        alarms.append(counts["slower"] + counts["faster"] > 0)
    # Testing each row at 5% would flag some row in nearly all of them.
    assert sum(alarms) <= 5


def test_a_benchmark_with_too_little_history_says_so():
    history = {("a", "s"): STEADY, ("b", "s"): STEADY[-5:]}
    comparison = compare_runs(run(timed(1.0), timed(1.0, "b")), run(timed(1.12), timed(1.12, "b")), Policy(), history)
    assert (comparison.method, [row.verdict for row in comparison.rows]) == ("history", ["slower", "unsure"])
    assert "fewer than 6 runs" in comparison.rows[1].notes[0]


def test_history_is_calibrated_on_simulated_noise():
    rng = np.random.default_rng(0)
    alarms, covered, found = [], [], []
    for _ in range(150):
        times = np.exp(rng.normal(0, 0.04 * rng.lognormal(0, 0.3, (12, 1)), (12, 31)))
        times[0, -1] *= 2
        base, head = (run(*(timed(t, str(at)) for at, t in enumerate(times[:, day]))) for day in (-2, -1))
        history = {(str(at), "s"): values[:-1] for at, values in enumerate(times)}
        planted, *rest = compare_runs(base, head, Policy(), history).rows
        found.append(planted.verdict == "slower")
        alarms.append(any(row.verdict in ("slower", "faster") for row in rest))
        covered += [row.low < 0 < row.high for row in rest]
    assert np.mean(found) >= 0.99
    assert np.mean(alarms) <= 0.08
    assert 0.93 <= np.mean(covered) <= 0.98
