"""Score the `history` method beside other tools' rules: `python -m evaluation.history_accuracy [--data DIR]`.

Each commit is compared with the one before, once as it was measured and once with its times doubled. Real
histories hold real changes too, so a flag on the first is not always false. Every rule gets the same rows:
those with enough history for the `history` method.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
from scipy import special

from bench_core.analysis.runs import compare_fixed, compare_runs
from bench_core.judge.history import MIN_RUNS, History, Key
from bench_core.judge.noise import Floats
from bench_core.project.policy import Policy
from bench_core.records import SECONDS, Comparison, Run, Verdict
from bench_core.report import gfm
from evaluation.histories import Suite, add_arguments, load_suites

Rule = Callable[[Run, Run, History], dict[str, Verdict]]
_FLAGS = (Verdict.SLOWER, Verdict.FASTER)


def bencher(past: Floats, time: float) -> Verdict:
    """Bencher's documented recipe: a t-test on the last 64 values, with an upper limit only, at 0.99."""
    recent = past[-64:]
    count, deviation = len(recent), recent.std(ddof=1)
    limit = recent.mean() + deviation * np.sqrt(1 + 1 / count) * special.stdtrit(count - 1, 0.99)
    return Verdict.SLOWER if deviation > 0 and time > limit else Verdict.SAME


def rustc_perf(past: Floats, time: float) -> Verdict:
    """rustc-perf's "relevant": past a fence on the 30 commits before the base, and of magnitude 2 or more."""
    before, fence = past[-31:-1], 0.002
    if len(before) == 30:
        changes = np.sort(np.abs(np.diff(before)) / before[1:])
        q1, q3 = changes[6:8].mean(), changes[21:23].mean()
        fence = max(q3 + 3 * (q3 - q1), 1e-12)
    change = abs(time - past[-1]) / past[-1]
    scores = 2 + np.digitize(change / fence, (1.5, 3, 6, 12)) + np.digitize(change, (0.004, 0.02, 0.04, 0.1))
    if change < fence or scores // 2 < 2:
        return Verdict.SAME
    return Verdict.SLOWER if time > past[-1] else Verdict.FASTER


def _verdicts(comparison: Comparison) -> dict[str, Verdict]:
    return {row.name: row.verdict for row in comparison.rows}


def _by_series(rule: Callable[[Floats, float], Verdict]) -> Rule:
    def judge(_base: Run, head: Run, history: History) -> dict[str, Verdict]:
        return {
            result.name: rule(np.asarray(history[result.name, result.unit]), result.value)
            for result in head.results
            if (result.name, result.unit) in history and result.value
        }

    return judge


RULES: dict[str, Rule] = {
    "history": lambda base, head, history: _verdicts(compare_runs(base, head, Policy(), history)),
    "files": lambda base, head, _: _verdicts(compare_runs(base, head, Policy())),
    "fixed ±5%": lambda base, head, _: _verdicts(compare_fixed(base, head, Policy())),
    "Bencher": _by_series(bencher),
    "rustc-perf": _by_series(rustc_perf),
}


def slowed(run: Run, factor: float) -> Run:
    """No rule lets one row's new value bear on another, so planting all at once is planting each alone."""
    statistics = ("median", "mean", "min", "max", "stddev", "q1", "q3")
    return run.replace(
        results=[
            result.replace(**{name: factor * v for name in statistics if (v := getattr(result, name))})
            for result in run.results
        ]
    )


def score(suite: Suite) -> dict[str, Counter[str]]:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for index in range(MIN_RUNS, len(suite.runs)):
        history: dict[Key, Floats] = {}
        for key, values in suite.values.items():
            past = values[:index][values[:index] > 0]
            if key[1] == SECONDS and len(past) >= MIN_RUNS and (values[index - 1 : index + 1] > 0).all():
                history[key] = past
        if not history:
            continue
        base, head = suite.runs[index - 1 : index + 1]
        heads = {"quarter": slowed(head, 1.25), "doubled": slowed(head, 2)}
        for name, rule in RULES.items():
            verdicts = rule(base, head, history)
            flagged = sum(verdicts[key[0]] in _FLAGS for key in history)
            tallies[name].update(commits=1, rows=len(history), flagged=flagged)
            for plant, planted in heads.items():
                verdicts = rule(base, planted, history)
                tallies[name][plant] += sum(verdicts[key[0]] is Verdict.SLOWER for key in history)
    return tallies


def table(title: str, tallies: dict[str, Counter[str]]) -> str:
    fixed = tallies["fixed ±5%"]
    headers = ("Rule", "Flags", "Per commit", "Share of fixed's", "+25% found", "Doubling found")
    rows = [
        (
            name,
            f"{tally['flagged']:,}",
            f"{tally['flagged'] / tally['commits']:.2f}",
            f"{tally['flagged'] / fixed['flagged']:.1%}" if fixed["flagged"] else "–",
            f"{tally['quarter'] / tally['rows']:.1%}",
            f"{tally['doubled'] / tally['rows']:.1%}",
        )
        for name, tally in tallies.items()
    ]
    caption = f"{title}: {fixed['commits']} commits, {fixed['rows']:,} rows"
    return f"{caption}\n\n{gfm.table(headers, rows, left=('Rule',))}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--all", action="store_true", help="score the tuned and the other suites together")
    arguments = parser.parse_args()
    suites = load_suites(arguments.data, arguments.tuning)
    if arguments.all and arguments.data:
        suites += load_suites(arguments.data, not arguments.tuning)
    total: dict[str, Counter[str]] = defaultdict(Counter)
    for suite in suites:
        if tallies := score(suite):
            print(table(suite.name, tallies))
            for name, tally in tallies.items():
                total[name].update(tally)
    if not total:
        raise SystemExit(f"error: no series has more than {MIN_RUNS} runs")
    print(table("All together", total))


if __name__ == "__main__":
    main()
