"""The kinds of field that the formats share.

Measurements are checked strictly. What describes them is read leniently, since plugins can replace any of it.
"""

import re
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from bench_core.records import MAX_LABEL_LENGTH, shortened

MAX_DETAIL_LENGTH = 2000
_MAX_DETAIL_ITEMS = 1000
_MAX_DETAIL_DEPTH = 6


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _name(value: Any) -> Any:
    return shortened(value) if isinstance(value, str) else value


def _bounded(value: float) -> float:
    if abs(value) > 1e100:
        raise ValueError("Input should be a finite number below 1e100")
    return value


Reading = Annotated[float, BeforeValidator(_not_a_flag)]
"""Any number, NaN and infinity included."""
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_flag), AfterValidator(_bounded)]
Amount = Annotated[Number, Field(ge=0)]
Rounds = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_not_a_flag)]
BenchmarkName = Annotated[str, Field(min_length=1), BeforeValidator(_name)]


class Shape(BaseModel):
    """A part of a file. Keys that it does not name are kept in `model_extra`."""

    model_config = {"extra": "allow"}


def lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def label(value: Any) -> str | None:
    return shortened(value.strip(), MAX_LABEL_LENGTH) or None if isinstance(value, str) else None


def first_word(value: Any) -> str | None:
    """`Linux` from `Linux-5.8-x86_64` or `Linux (Fedora 20)`, and `3.8.5` from `3.8.5 (64-bit)`."""
    match = re.match(r"[\w.]+", label(value) or "")
    return match[0] if match else None


def whole_number(value: Any) -> int | None:
    text = str(value).removesuffix(".0")
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


def moment(value: Any) -> datetime | None:
    """An ISO 8601 time, taken as UTC if it has no offset, or milliseconds or seconds since 1970."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value.strip().replace("/", "-"))
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        # 1e11 is 1973 in milliseconds, and three thousand years away in seconds.
        return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
    except (ValueError, TypeError, OverflowError, OSError):
        return None


def details(values: dict[str, Any]) -> dict[str, Any]:
    """What a file says beside its numbers, without empty entries, and with each cut to a bounded size."""
    kept = (item for item in values.items() if item[1] not in (None, "", {}, []))
    return {
        shortened(key, MAX_LABEL_LENGTH): _capped(value, 0, [_MAX_DETAIL_ITEMS])
        for key, value in islice(kept, _MAX_DETAIL_ITEMS)
    }


def _capped(value: Any, depth: int, room: list[int]) -> Any:
    """`room` holds how many more values the entry may have, shared by all its levels."""
    room[0] -= 1
    if isinstance(value, str):
        return shortened(value, MAX_DETAIL_LENGTH)
    if isinstance(value, dict | list) and depth >= _MAX_DETAIL_DEPTH:
        return "…"
    if isinstance(value, dict):
        return {
            shortened(key, MAX_LABEL_LENGTH): _capped(item, depth + 1, room)
            for key, item in value.items()
            if room[0] > 0
        }
    if isinstance(value, list):
        return [_capped(item, depth + 1, room) for item in value if room[0] > 0]
    return value
