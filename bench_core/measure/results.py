"""From what the processes measured to results and rows."""

import itertools
import json
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from bench_core import wording
from bench_core.analysis.rows import absent_row, plain_row
from bench_core.judge import paired
from bench_core.judge.blocks import time_per_call
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.plan import LONGEST_SHARE, Sample
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.metrics import FIRST_CALL, TIME
from bench_core.records import Result, Row, Status, Verdict

_NO_TIME = "Its timer measured no time."


def result(name: str, samples: Sequence[Sample]) -> Result:
    """One side's result over its processes. `median` is that of the processes; the rest describes all blocks."""
    for sample in samples:
        if sample.outcome.status is not Status.MEASURED:
            return Result(name=name, status=sample.outcome.status, note=sample.outcome.reason)
    blocks = [sample.blocks for sample in samples if sample.blocks]
    levels = [time_per_call(each) for each in blocks]
    if not levels or min(levels) <= 0:
        return Result(name=name, status=Status.INCOMPARABLE, note=_NO_TIME)
    times = [time for each in blocks for time in each.per_call]
    q1, _, q3 = statistics.quantiles(times, method="inclusive") if len(times) > 1 else (None, None, None)
    return Result(
        name=name,
        note=" ".join(samples[0].outcome.notes) or None,
        median=statistics.median(levels),
        mean=statistics.fmean(times),
        min=min(times),
        max=max(times),
        stddev=statistics.stdev(times) if len(times) > 1 else None,
        q1=q1,
        q3=q3,
        rounds=len(times),
        details={"processes": levels},
    )


def rounded(timed: Result) -> Result:
    """With its times to five digits. No timing is finer, and more would double the size of a stored run."""

    def short(seconds: float) -> float:
        return float(f"{seconds:.5g}")

    changes: dict[str, object] = {name: short(value) for name, value in timed if isinstance(value, float)}
    if levels := timed.details.get("processes"):
        changes["details"] = {"processes": list(map(short, levels))}
    if first := timed.metrics.get(FIRST_CALL.name):
        first = first.replace(value=short(first.value), samples=tuple(map(short, first.samples)))
        changes["metrics"] = timed.metrics | {FIRST_CALL.name: first}
    return timed.replace(**changes)


def row(name: str, known: Evidence, judgement: paired.Judgement | None, threshold: float) -> Row:
    base, head = (
        result(name, samples) if (samples := [pair[side] for pair in known.samples if side in pair]) else None
        for side in (BASE, HEAD)
    )
    if judgement is None:
        return absent_row(base, head) or plain_row(base, head, Verdict.INCOMPARABLE)
    estimate = judgement.estimate
    verdict, notes = judgement.verdict, list(known.notes)
    if side := None if known.plan.full_length or known.plan.screen else _side_with_one_off(known, threshold):
        notes.append(f"Each {side} process had one slow moment, which is not counted.")
    if verdict is Verdict.UNSURE:
        notes.append(_advice(judgement, known, threshold))
    elif side and verdict is not (Verdict.SLOWER if side == HEAD else Verdict.FASTER) and _may_recur(known, side):
        verdict = Verdict.UNSURE
        notes.append("There were too few calls to tell whether it recurs. More rounds or a longer max_time would.")
    plain = plain_row(base, head, verdict, *notes)
    return plain.replace(
        # The mean of all blocks would lean towards the pairs that met a fast machine, and disagree with the Ops/s.
        mean=judgement.head,
        max=max(plain.max or 0.0, judgement.head),
        base=TIME.shown(judgement.base),
        head=TIME.shown(judgement.head),
        change=estimate.change,
        low=estimate.low,
        high=estimate.high,
        pairs=judgement.pairs,
        watched=known.watched,
        clock=statistics.mode(pair[HEAD].clock for pair in known.samples),
        times=() if verdict is Verdict.SAME else tuple((p.base, p.head) for p in known.pairs[: judgement.pairs]),
        cost=round(_cost(known), 3),
    )


def _cost(known: Evidence) -> float:
    """What a pair takes. A screen is shorter than the pairs that another change may need."""
    seconds = statistics.fmean(sum(sample.seconds for sample in pair.values()) for pair in known.samples)
    return seconds + LONGEST_SHARE * known.plain_seconds() * known.plan.screen


def samples_json(evidence: Mapping[str, Evidence]) -> str:
    """Every timed block that counted: per benchmark, a list of pairs."""
    pairs = {
        name: [
            {
                "alternated": not known.plan.exclusive,
                "crowded": bool(pair and pair.crowded),
                "threads": pair.threads if pair else 0,
                **{side: asdict(sample.blocks) for side, sample in samples.items() if sample.blocks},
            }
            for samples, pair in itertools.zip_longest(known.samples, known.pairs)
        ]
        for name, known in evidence.items()
    }
    return json.dumps({"schema": 1, "benchmarks": pairs})


def _side_with_one_off(known: Evidence, threshold: float) -> str | None:
    """The side whose slowest stretch, which is not counted, would have changed the answer in every pair."""
    shifts = []
    for samples, pair in zip(known.samples, known.pairs, strict=False):
        base, head = (statistics.fmean(blocks.per_call) for side in (BASE, HEAD) if (blocks := samples[side].blocks))
        shifts.append(pair.log_ratio - math.log(base / head))
    limit = math.log1p(threshold)
    return HEAD if min(shifts) > limit else BASE if max(shifts) < -limit else None


def _may_recur(known: Evidence, side: str) -> bool:
    """Whether no sample went on for long enough after its slow moment to show that it was a one-off."""
    samples = [blocks for pair in known.samples if (blocks := pair[side].blocks)]
    late = all(2 * each.seconds.index(max(each.seconds)) >= len(each.seconds) for each in samples)
    return late or known.watched < max(2, min(each.calls * (len(each.seconds) - 1) for each in samples))


def _advice(judgement: paired.Judgement, known: Evidence, threshold: float) -> str:
    """What would settle an unsure row."""
    pairs = f"{judgement.pairs} process pairs"
    if known.plan.screen:
        return "Its screen was off, and measuring stopped before that was followed up."
    if judgement.crowded:
        return (
            "It uses several threads or processes, and other programs had the cores. Measure it on a quieter machine."
        )
    if judgement.open:
        if judgement.suspect:
            return f"Flagged but not confirmed when measuring stopped, after {pairs}."
        return f"Undecided when time ran out, after {pairs}. Raise --budget, or select fewer benchmarks."
    if judgement.estimate.margin(0.05) < math.log1p(threshold) / 2:
        return f"The change is too near the {wording.threshold(threshold)} threshold to place on either side of it."
    few_rounds = not known.plan.exclusive and any(pair.coarse for pair in known.pairs)
    cure = "More rounds" if few_rounds else "A quieter machine"
    return f"Still too noisy after {pairs}. {cure} or a wider threshold for it would settle this."
