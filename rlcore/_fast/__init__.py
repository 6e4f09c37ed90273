"""The hand-tuned paths, and the one switch that turns them off.

`RLCORE_FAST_OFF=all` turns off every path, and `RLCORE_FAST_OFF=mlp,adam` those that it names.
Each path has a plain twin that gives the same results, up to rounding.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

VARIABLE = "RLCORE_FAST_OFF"

PATHS = {
    "mlp": "An MLP's forward and backward pass as one kernel each",
    "relu-zeros": "Within that kernel, skipping the terms that ReLU has made zero",
    "adam": "ClippedAdam's clipping and step as one kernel",
    "ppo": "PPO's actor term for a categorical policy, and its gradient, as one kernel",
    "estimators": "The estimators as compiled loops",
    "numpy-policy": "A collector's small nn.Sequential networks in NumPy",
    "gather": "A replay buffer's wide items and frames, copied several at a time",
    "recycling": "Within that copy, reusing the memory of large frame stacks that are no longer held",
}


def _parse(setting: str) -> set[str]:
    names = set(setting.replace(",", " ").split())
    if unknown := sorted(names - {"all", *PATHS}):
        raise ValueError(f"{VARIABLE} names {unknown[0]!r}, which is not a fast path; choose all or {', '.join(PATHS)}")
    return set(PATHS) if "all" in names else names


_off = _parse(os.environ.get(VARIABLE, ""))


def enabled(path: str) -> bool:
    """Whether the path of this name in `PATHS` may be taken."""
    return path in PATHS and path not in _off


@contextmanager
def switched_off(*paths: str) -> Iterator[None]:
    """Turn `paths`, or "all", off for a while, in this process and in the workers that it starts meanwhile."""
    added, before = _parse(",".join(paths)) - _off, os.environ.get(VARIABLE)
    _off.update(added)
    os.environ[VARIABLE] = ",".join(sorted(_off))
    try:
        yield
    finally:
        _off.difference_update(added)
        if before is None:
            del os.environ[VARIABLE]
        else:
            os.environ[VARIABLE] = before
