"""A row's profile in the file format of speedscope."""

from typing import Any

from bench_core.records import Profile


def speedscope(name: str, profile: Profile) -> dict[str, Any]:
    """One sampled profile for each side. A sample is a stack from the outermost caller down, weighed in seconds."""
    frames = ({"name": code.function, "file": code.file, "line": code.line} for code in profile.frames)
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": name,
        "exporter": "rlcore-bench",
        "activeProfileIndex": 1,
        "shared": {"frames": [{key: value for key, value in each.items() if value is not None} for each in frames]},
        "profiles": [_side(profile, side) for side in ("base", "head")],
    }


def _side(profile: Profile, side: str) -> dict[str, Any]:
    stacks = [stack for stack in profile.stacks if getattr(stack, side)]
    weights = [getattr(stack, side) for stack in stacks]
    return {
        "type": "sampled",
        "name": f"{side}, one call",
        "unit": "seconds",
        "startValue": 0,
        "endValue": sum(weights),
        "samples": [list(stack.frames) for stack in stacks],
        "weights": weights,
    }
