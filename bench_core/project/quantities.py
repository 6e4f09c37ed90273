"""Percentages and durations as people type them."""

import re

_NUMBER = r"(\d+\.?\d*|\.\d+)"
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


def parse_threshold(value: str | float) -> float:
    """`5%` or `0.05` as 0.05. A bare number of 1 or more is refused: it could mean either."""
    match = re.fullmatch(rf"{_NUMBER}\s*(%?)", str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a threshold; write it like 5%")
    number = float(match[1])
    if match[2]:
        return number / 100
    if number >= 1:
        raise ValueError(f"the threshold {value!r} is ambiguous; write {number:g}% or {number * 100:g}%")
    return number


def parse_duration(value: str | float) -> float:
    """`90`, `90s`, `5m` or `1h` as seconds."""
    match = re.fullmatch(rf"{_NUMBER}\s*(s|m|min|h|)", str(value).strip())
    if not match or float(match[1]) == 0:
        raise ValueError(f"{value!r} is not a length of time; write it like 90s, 5m or 1h")
    return float(match[1]) * _SECONDS_IN[match[2]]
