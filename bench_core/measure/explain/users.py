"""The functions that use a value which the change touched, whichever file it comes from."""

from collections.abc import Iterable

from bench_core.judge.hotspots import Function
from bench_core.measure.reach import source
from bench_core.measure.reach.difference import Difference, Why
from bench_core.measure.reach.spread import Spread
from bench_core.measure.trees.copies import HEAD


def users(difference: Difference, loaded: Iterable[str]) -> set[Function]:
    """Those on the head, in the files that it `loaded`. A value is followed through imports and other constants."""
    changed = [unit for unit in difference.units[HEAD] if unit.kind in ("binding", "import")]
    if not changed:
        return set()
    units = [unit for file in loaded for unit in source.read(difference.trees[HEAD], file).units]
    spread = Spread(lambda: (unit for unit in units if unit.kind != "function"))
    for unit in changed:
        spread.mark_name(unit, [Why("uses")], whole_module=False)
    spread.settle()
    return {Function(unit.file, unit.name) for unit in units if unit.kind == "function" and spread.of(unit)}
