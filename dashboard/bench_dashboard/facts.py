"""Machine, protocol and packages, side by side."""

from dataclasses import dataclass

from bench_core.analysis.conditions import Conditions
from bench_core.records import Environment
from bench_dashboard.table import Table, fields


@dataclass(frozen=True)
class Fact:
    name: str
    base: str | None
    head: str | None
    package: bool
    differs: bool


def _machine(setting: Conditions) -> dict[str, str | None]:
    environment, protocol = setting.environment, setting.protocol
    return {
        "CPU": environment.cpu,
        "Cores": None if environment.cores is None else str(environment.cores),
        "GPU": environment.gpu,
        "System": environment.system,
        "Architecture": environment.architecture,
        "Python": environment.python,
        "Timing": protocol.timing,
        "Allocator": "fixed" if protocol.fixed_allocator else "default",
        "Statistic": protocol.statistic,
    }


def unrecorded(base: Conditions | None, head: Conditions) -> str | None:
    """Which side says nothing of its machine, if one does. Equal blanks are no sign of equal machines."""
    blank = [name for name, side in (("base", base), ("head", head)) if side and side.environment == Environment()]
    if not blank:
        return None
    return "Not recorded" if base is None or len(blank) == 2 else f"Not recorded for the {blank[0]}"


def facts_table(base: Conditions | None, head: Conditions) -> Table[Fact]:
    """What differs comes first, then the machine, then packages by name."""
    old = base or head
    packages = sorted({*old.environment.packages, *head.environment.packages}, key=str.casefold)
    pairs = [
        *((name, _machine(old)[name], value, False) for name, value in _machine(head).items()),
        *((n, old.environment.packages.get(n), head.environment.packages.get(n), True) for n in packages),
    ]
    facts = [Fact(name, a if base else None, b, package, a != b) for name, a, b, package in pairs if a or b]
    facts.sort(key=lambda fact: not fact.differs)
    return Table("facts", facts, fields("name", "base", "head", "package", "differs"))
