"""The plain work around which most kinds are built. Every generated library has a copy."""

MILLISECOND = 16_000
"""Steps that take about that long."""


def compute(steps: int) -> int:
    total = 0
    for step in range(steps):
        total = (total + step) & 0xFFFF
    return total
