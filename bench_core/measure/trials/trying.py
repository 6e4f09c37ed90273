"""Which benchmarks get a trial, with whose definition, and what it shows."""

from collections.abc import Collection, Mapping

from bench_core.measure.harness.protocol import Benchmark
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.names import parts
from bench_core.records import Row, Trial, Verdict

_ONE_SIDED = (Verdict.ADDED, Verdict.REMOVED, Verdict.SKIPPED)
_EDITED = "The benchmark's own code differs between the two sides."


def awaiting_trial(row: Row, edited: Collection[str]) -> Row:
    """A row that says so if its trial has not run, in case measuring ends first."""
    definition = next((side for side in (BASE, HEAD) if wants_trial(row, side, edited)), None)
    if row.trial or definition is None:
        return row
    trial = {
        "definition": definition,
        "verdict": Verdict.UNSURE,
        "notes": ["Measuring was cut short before one version of it ran on both sides' code."],
    }
    return row.replace(trial=Trial.model_validate(trial))


def wants_trial(row: Row, definition: str, edited: Collection[str]) -> bool:
    """Whether to try this side's definition: it runs on its own side, and no trial has given an answer yet."""
    runs = (row.base if definition == BASE else row.head) is not None
    answered = row.trial is not None and _is_answer(row.trial)
    return runs and not answered and (row.verdict in _ONE_SIDED or row.name in edited)


def with_trial(row: Row, definition: str, tried: Row | str) -> Row:
    """`tried` is the row that the definition gave on both sides' code, or why it gave none."""
    if isinstance(tried, Row) and _is_answer(tried):
        shown = tried.model_dump(include=set(Trial.model_fields))
        return row.replace(trial=Trial.model_validate({**shown, "definition": definition}))
    reason = tried if isinstance(tried, str) else " ".join(tried.notes)
    # A benchmark may go with the code that it measured. One that is only skipped still counts on that code.
    broken = row.verdict is Verdict.SKIPPED and isinstance(tried, Row) and tried.verdict is Verdict.FAILED
    verdict = Verdict.FAILED if broken and definition == BASE else Verdict.INCOMPARABLE
    notes = (*(row.trial.notes if row.trial else ()), _does_not_run(definition, reason))
    return row.replace(trial=Trial.model_validate({"definition": definition, "verdict": verdict, "notes": notes}))


def _is_answer(tried: Row | Trial) -> bool:
    """A gauge that moves from or to zero has a verdict but no ratio."""
    return tried.change is not None or tried.verdict in (Verdict.SLOWER, Verdict.FASTER)


def not_run(row: Row, definition: str, reason: str) -> Row:
    """Where all rows use one definition, a side that cannot load it has failed, as if it had raised."""
    verdict = Verdict.FAILED if definition == BASE else Verdict.INCOMPARABLE
    return row.replace(verdict=verdict, notes=(_does_not_run(definition, reason),))


def _does_not_run(definition: str, reason: str) -> str:
    other = HEAD if definition == BASE else BASE
    return f"The {definition}'s definition does not run on the {other}'s code. {reason}".rstrip()


def remarks(found: Mapping[str, Mapping[str, Benchmark]], edited: Collection[str]) -> dict[str, str]:
    """A note for each benchmark that was edited, or that moved to another file."""
    notes = dict.fromkeys(edited, _EDITED)
    gone, come = ({n: b for n, b in found[a].items() if n not in found[z]} for a, z in ((BASE, HEAD), (HEAD, BASE)))
    by_test = {_within_home(name): name for name in come}
    for old in gone:
        if _within_home(old) and (new := by_test.pop(_within_home(old), None)):
            notes |= {old: f"It moved to {new}.", new: f"It moved from {old}."}
    return notes


def _within_home(name: str) -> str:
    return name.removeprefix(parts(name).home)
