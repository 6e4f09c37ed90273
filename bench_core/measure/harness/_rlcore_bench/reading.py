"""The instrument for a gauge: a benchmark whose result is the number that it returns."""

from __future__ import annotations

from .timing import Calls


def inspect(calls: Calls) -> dict[str, float]:
    with calls.round():
        calls.run(1)
    if isinstance(calls.result, (str, bytes)) or not hasattr(calls.result, "__float__"):
        raise TypeError(f"it must return a number, not {type(calls.result).__name__}")
    return {"value": float(calls.result)}
