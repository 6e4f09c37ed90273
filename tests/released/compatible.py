"""When what exists today still serves those who use what was released. Additions do, and nothing else does."""

import json
import math
from pathlib import Path

DATA = Path(__file__).parent / "data"


def pinned(name):
    return json.loads((DATA / name).read_text(encoding="utf-8"))


def losses(released, today, where=""):
    """What differs between two JSON values, apart from new keys. A key that ends in `()` holds a signature."""
    if where.endswith("()"):
        return [f"{where}: {problem}" for problem in broken_calls(released, today)]
    if isinstance(released, dict) and isinstance(today, dict):
        found = []
        for key, value in released.items():
            place = f"{where} {key}".strip()
            found += losses(value, today[key], place) if key in today else [f"{place} is gone"]
        return found
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        pairs = enumerate(zip(released, today, strict=True))
        return [loss for index, (old, new) in pairs for loss in losses(old, new, f"{where}[{index}]")]
    # The last digits of a computed number depend on the processor and on NumPy's version.
    close = isinstance(released, float) and isinstance(today, float) and math.isclose(released, today, abs_tol=1e-15)
    return [] if close or released == today else [f"{where} was {released!r}, and is {today!r}"]


def broken_calls(released, today):
    """Why a call that fitted one signature may not fit the other. Each is a list such as `["a", "*", "b=1"]`."""
    old_order, old = _parameters(released)
    new_order, new = _parameters(today)
    problems = []
    takes_any_number = any(name.startswith("*") and not name.startswith("**") for name in old)
    if old_order != (new_order if takes_any_number else new_order[: len(old_order)]):
        problems.append(f"the order was {old_order}, and is {new_order}")
    for name, default in old.items():
        if name not in new:
            problems.append(f"{name} is gone")
        elif default and new[name] != default:
            problems.append(f"{name} had the default {default}, and has {new[name] or 'none'}")
    required = [name for name, default in new.items() if not default and not name.startswith("*")]
    return problems + [f"{name} is new and required" for name in required if name not in old]


def _parameters(signature):
    """The names that can be given by position, and every name's default."""
    order, defaults, by_position = [], {}, True
    for entry in signature:
        name, _, default = entry.partition("=")
        by_position = by_position and not name.startswith("*")
        if by_position:
            order.append(name)
        if name != "*":
            defaults[name] = default
    return order, defaults
