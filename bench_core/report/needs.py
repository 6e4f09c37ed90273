"""Whether anything needs somebody, in words."""

from bench_core.analysis.health import Needs
from bench_core.wording import count


def needed(needs: Needs) -> str:
    """Such as `Needs a look: 2 benchmarks failed, 1 got slower, 1 pull request got worse`."""
    way = "worse" if needs.metrics else "slower"
    of_benchmarks = [
        (needs.failing, "failed"),
        (needs.slowed, f"got {way}"),
        (needs.sudden, f"may be {way} in the newest commit"),
    ]
    told: list[str] = []
    for amount, what in of_benchmarks:
        if amount:
            told.append(f"{amount:,} {what}" if told else f"{count(amount, 'benchmark')} {what}")
    if needs.pulls:
        told.append(f"{count(len(needs.pulls), 'pull request')} got worse")
    if told:
        return f"Needs a look: {', '.join(told)}"
    return "Nothing needs you" if needs.judged else "Nothing is known to need you, but not everything could be judged"
