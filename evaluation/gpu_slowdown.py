"""`python -m evaluation.gpu_slowdown DEVICE`: whether `bench compare` finds 30% more work on a device.

A GPU works on after the call that gave it the work has returned, so one benchmark waits for it and one does not.
"""

import sys

from evaluation.accuracy import repository
from evaluation.kept import Record

PRODUCTS, MORE_PRODUCTS = 10, 13
PLANTED = PRODUCTS / MORE_PRODUCTS - 1
"""The change of Ops/s."""
TOLERANCE = 0.08
EXPECTED = {"waiting": "slower", "launching": "slower", "renamed": "same"}

_MODULE = """\
import torch

torch.set_num_threads(1)
LEFT, RIGHT, OUT = torch.rand(3, {size}, {size}, device="{device}")


def work():
    for {counter} in range({products}):
        torch.mm(LEFT, RIGHT, out=OUT)
    return {result}
"""


def sides(device: str) -> tuple[repository.Files, repository.Files]:
    def module(products: int = PRODUCTS, result: str = "OUT", counter: str = "_") -> str:
        size = 128 if device == "cpu" else 2048  # On a GPU, large enough that launching is a small part.
        return _MODULE.format(size=size, device=device, products=products, result=result, counter=counter)

    wait = "OUT[0, 0].item()"
    base = {"waiting": module(result=wait), "launching": module(), "renamed": module()}
    head = {"waiting": module(MORE_PRODUCTS, wait), "launching": module(MORE_PRODUCTS), "renamed": module(counter="i")}
    return repository.modules(base), repository.modules(head)


def faults(rows: dict[str, Record]) -> list[str]:
    """Where a comparison's rows differ from the truth."""
    found = []
    for module, verdict in EXPECTED.items():
        row = rows.get(repository.benchmark(module), {"verdict": "missing"})
        if row["verdict"] != verdict:
            found.append(f"{module} is {row['verdict']}, not {verdict}")
        elif verdict == "slower" and abs(row["change"] - PLANTED) > TOLERANCE:
            found.append(f"{module} changed by {row['change']:.0%}, not by about {PLANTED:.0%}")
    return found


def main(device: str) -> int:
    with repository.committed(*sides(device)) as checkout:
        rows = repository.rows(repository.compare(checkout, "--budget=4m"))
    for row in rows.values():
        change = "" if row["change"] is None else f", {row['change']:+.1%}"
        print(f"{row['name']}: {row['verdict']}{change}, by the {row['clock']} clock")
    print(*faults(rows) or [f"Both slowdowns of {PLANTED:.0%} were found, and the harmless edit passed."], sep="\n")
    return int(bool(faults(rows)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
