"""Whether anything needs somebody, in words."""

from bench_core.analysis.health import Needs
from bench_core.wording import count


def needed(needs: Needs) -> str:
    """Such as `Needs a look: 2 failing benchmarks, 1 benchmark with a lasting slowdown`."""
    reasons = [
        (needs.failing, count(needs.failing, "failing benchmark")),
        (needs.slowed, f"{count(needs.slowed, 'benchmark')} with a lasting slowdown"),
        (needs.sudden, f"{count(needs.sudden, 'benchmark')} worse in the newest commit"),
        (len(needs.pulls), f"{count(len(needs.pulls), 'pull request')} with worse or failed benchmarks"),
    ]
    if told := [words for amount, words in reasons if amount]:
        return f"Needs a look: {', '.join(told)}"
    return "Nothing needs you" if needs.judged else "Nothing is known to need you, but not everything could be judged"
