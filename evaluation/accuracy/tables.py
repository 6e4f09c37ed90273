"""The scores of the recorded trials, as Markdown tables."""

import statistics
from collections.abc import Mapping, Sequence

from bench_core.report import gfm
from evaluation.accuracy import rules, score
from evaluation.accuracy.kinds import KINDS
from evaluation.accuracy.plan import MACHINES
from evaluation.accuracy.score import Answer, Share
from evaluation.kept import Record

_SUMMARY = {
    "wrong way": ("Changes flagged in the wrong direction", "none"),
    "same": ("Changes of 25% or more called `same`", "none"),
    "reported": ("Changes of 25% or more reported", "98% / 90%"),
    "explained": ("Of the rest, `unsure` with a reason", "all"),
    "false alarms": ("No-change comparisons with a flag", "at most 1 in 20"),
    "reached": ("Changed rows that are reached", "all"),
    "twins reached": ("Unchanged rows that are reached, and so put to the test", "all"),
    "traced": ("Rows that name their own edit as a cause", ""),
    "small": ("+10% CPU work reported", ""),
    "twins flagged": ("Unchanged rows flagged", ""),
    "twins unsure": ("Unchanged rows left `unsure`", ""),
    "twins without a verdict": ("Unchanged rows without a verdict", ""),
    "twins covered": ("Unchanged rows whose interval holds 0", ""),
    "covered": ("Changed rows whose interval holds the plain loop's figure", ""),
    "overlapping": ("Changed rows whose interval meets the plain loop's interval", ""),
}
_RULES = {
    "false alarms": "No-change runs with a flag",
    "twins flagged": "Unchanged rows flagged",
    "small": "+10% reported",
    "reported": "25% or more reported",
    "same": "25% or more called `same`",
    "wrong way": "Wrong direction",
}
_BY_KIND = {
    "reported": "Reported",
    "same": "Called `same`",
    "wrong way": "Wrong direction",
    "overlapping": "Intervals that meet",
    "twins flagged": "Twin flagged",
    "twins unsure": "Twin `unsure`",
}

_Trials = Mapping[str, Sequence[Record]]
_Answers = Mapping[str, Sequence[Answer]]


def report(trials: Sequence[Record]) -> str:
    groups = {machine: [trial for trial in trials if trial["machine"] == machine] for machine in MACHINES}
    found = {machine: score.answers(group, rules.ours) for machine, group in groups.items()}
    sections = {
        "Against the targets": _summary(groups),
        "By kind, quiet / loaded": _by_kind(found),
        "Against other rules, which judge plain runs": _by_rule(groups),
        "The truth, by plain loops": _truths([answer for group in found.values() for answer in group]),
        "Changes that were not reported, and twins that were": _misses(found),
    }
    return "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items())


def _scores(trials: Sequence[Record], rule: rules.Rule) -> dict[str, Share]:
    return {"false alarms": score.false_alarms(trials, rule), **score.count(score.answers(trials, rule))}


def _summary(groups: _Trials) -> str:
    scores = [_scores(group, rules.ours) for group in groups.values()]
    lines = [[label, target, *(own[key].with_percent for own in scores)] for key, (label, target) in _SUMMARY.items()]
    for planted, label in ((False, "no change"), (True, "planted changes")):
        times = [_wall_time([trial for trial in group if trial["planted"] == planted]) for group in groups.values()]
        lines.append([f"Mean wall time against two plain runs, {label}", "", *times])
    return gfm.table(("`bench compare`", "Target", "Quiet", "Loaded"), lines, left=("`bench compare`", "Target"))


def _wall_time(trials: Sequence[Record]) -> str:
    if not trials:
        return "–"
    ours = statistics.fmean(trial["seconds"] for trial in trials)
    if plain := [trial["plain_seconds"] for trial in trials if "plain" in trial]:
        return f"{ours / statistics.fmean(plain):.2f}× ({ours:.0f} s, {statistics.fmean(plain):.0f} s)"
    return f"{ours:.0f} s"


def _by_kind(found: _Answers) -> str:
    lines = []
    for name, kind in KINDS.items():
        scores = [score.count([answer for answer in group if answer.kind == name]) for group in found.values()]
        lines.append([kind.title, *(" / ".join(str(own[key]) for own in scores) for key in _BY_KIND)])
    return gfm.table(("Kind", *_BY_KIND.values()), lines, left=("Kind",))


def _by_rule(groups: _Trials) -> str:
    lines = []
    for name, rule in {"**`bench compare`**": rules.ours, **rules.RIVALS}.items():
        for machine, group in groups.items():
            scores = _scores([trial for trial in group if rule is rules.ours or "plain" in trial], rule)
            lines.append([name, machine, *(str(scores[key]) for key in _RULES)])
    return gfm.table(("Rule", "Machine", *_RULES.values()), lines, left=("Rule", "Machine"))


def _truths(found: Sequence[Answer]) -> str:
    lines = []
    for name, kind in KINDS.items():
        if own := [answer for answer in found if answer.kind == name]:
            ratios = sorted({answer.truth.ratio for answer in own if answer.planted})
            twins = {_true_time(answer) for answer in own if not answer.planted}
            call = statistics.median(answer.truth.seconds for answer in own)
            lines.append([kind.title, f"{call * 1e3:.1f} ms", ", ".join(f"{r:.2f}" for r in ratios), ", ".join(twins)])
    headers = ("Kind", "One call", "Head's time over the base's", "The twin's (95% interval)")
    return gfm.table(headers, lines, left=("Kind",))


def _true_time(answer: Answer) -> str:
    return f"{answer.truth.ratio:.2f} ({answer.truth.low:.2f} to {answer.truth.high:.2f})"


def _misses(found: _Answers) -> str:
    lines = [
        [
            gfm.code(answer.name),
            machine,
            gfm.code(answer.verdict),
            _true_time(answer),
            "–" if answer.change is None else f"{1 / (1 + answer.change):.2f}",
            gfm.prose(" ".join(answer.notes)),
        ]
        for machine, group in found.items()
        for answer in sorted(group, key=lambda answer: answer.name)
        if (not answer.reported if answer.planted else answer.flagged)
    ]
    headers = ("Edit", "Machine", "Verdict", "True ratio of times", "Ratio given", "Notes")
    return gfm.table(headers, lines, left=("Edit", "Machine", "Verdict", "Notes")) if lines else "None."
