"""Score the shift detector beside its peers: `python -m evaluation.shift_accuracy [--data DIR]`.

Apache Otava needs an older NumPy, so it runs in an environment of its own, which `--install-otava` makes.
"""

import argparse
import json
import math
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench_core.judge.noise import Floats, step_noise
from bench_core.judge.shifts import find_steps
from bench_core.report import gfm
from evaluation.histories import Suite, add_arguments, load_suites

OTAVA = "apache-otava==0.8.0"
OTAVA_PYTHON = Path(__file__).parent / "out" / "otava" / "bin" / "python"
FACTORS = (1.1, 1.25, 1.5, 2.0)
THRESHOLD = 0.05

_PLANT_MARGIN = 2
_LABEL_MARGIN = 5
_OTAVA_PROGRAM = """
import json, sys
from otava.analysis import compute_change_points
series, least = json.load(sys.stdin)
found = [compute_change_points(values, min_magnitude=least)[0] for values in series]
json.dump([[int(point.index) for point in points] for points in found], sys.stdout)
"""

Detector = Callable[[Sequence[Floats], float], list[list[int]]]
"""From series and the least change that matters, the first index of each new level in each series."""


def ours(series: Sequence[Floats], threshold: float) -> list[list[int]]:
    return [[step.index for step in find_steps(values, threshold)] for values in series]


def plain_pelt(series: Sequence[Floats], threshold: float) -> list[list[int]]:
    """ruptures alone, on the same logs and noise, with the BIC penalty and the same least change."""
    import ruptures  # It has no wheel for every Python, and nothing else here needs it.

    found = []
    for values in series:
        logs = np.log(values)
        signal = (logs - logs[0]) / max(step_noise(logs) / math.sqrt(2), 1e-4)
        cuts = ruptures.KernelCPD(min_size=3).fit(signal).predict(pen=2 * math.log(len(logs)))[:-1]
        sizes = np.abs(np.diff([part.mean() for part in np.split(logs, cuts)]))
        found.append([int(cut) for cut, size in zip(cuts, sizes, strict=True) if size > math.log1p(threshold)])
    return found


def otava(series: Sequence[Floats], threshold: float) -> list[list[int]]:
    """At its default window and p-value. It must be given lists: for an array it skips its windows."""
    request = json.dumps([[values.tolist() for values in series], threshold])
    done = subprocess.run(
        [OTAVA_PYTHON, "-c", _OTAVA_PROGRAM], input=request, stdout=subprocess.PIPE, text=True, check=True
    )
    found: list[list[int]] = json.loads(done.stdout)
    return found


@dataclass(frozen=True)
class Plant:
    """`values` is the real series number `source`, with a step or a spike at `index`, or else shuffled."""

    kind: str
    source: int
    index: int
    values: Floats


def plant(real: Sequence[Floats], repeats: int) -> list[Plant]:
    rng = np.random.default_rng(0)
    plants = []
    for source, values in enumerate(real):
        positions = np.arange(len(values))
        for _ in range(repeats):
            index = int(rng.integers(5, len(values) - 4))
            for factor in FACTORS:
                stepped = values * np.where(positions >= index, factor, 1)
                plants.append(Plant(f"×{factor:g}", source, index, stepped))
            plants.append(Plant("spike", source, index, values * np.where(positions == index, 3, 1)))
            plants.append(Plant("shuffled", source, index, rng.permutation(values)))
    return plants


def score_plants(detector: Detector, real: Sequence[Floats], plants: Sequence[Plant]) -> list[str]:
    """A step or a spike counts only where the detector finds nothing near it in the untouched series."""
    results = detector([*real, *(each.values for each in plants)], THRESHOLD)
    outcomes: dict[str, list[bool]] = {}
    for each, found in zip(plants, results[len(real) :], strict=True):
        if each.kind == "shuffled":
            outcomes.setdefault(each.kind, []).append(bool(found))
        elif not _near(results[each.source], each.index):
            outcomes.setdefault(each.kind, []).append(_near(found, each.index))
    kinds = (*(f"×{factor:g}" for factor in FACTORS), "spike", "shuffled")
    return [f"{np.mean(outcomes[kind]):.1%}" for kind in kinds]


def _near(found: Sequence[int], index: int) -> bool:
    return any(abs(at - index) <= _PLANT_MARGIN for at in found)


def f1_score(found: Sequence[int], labels: Sequence[Sequence[int]]) -> float:
    """As in van den Burg and Williams (2020): precision against all labels, recall averaged over labellers.

    Index 0 counts as a change on every side, and each detection answers for one label at most.
    """
    detected, marked = {0, *found}, [{0, *own} for own in labels]
    precision = _matched(set().union(*marked), detected) / len(detected)
    recall = sum(_matched(own, detected) / len(own) for own in marked) / len(marked)
    return 2 * precision * recall / (precision + recall)


def _matched(marked: set[int], detected: set[int]) -> int:
    free = set(detected)
    for label in sorted(marked):
        near = sorted((abs(at - label), at) for at in free if abs(at - label) <= _LABEL_MARGIN)
        free -= {at for _, at in near[:1]}
    return len(detected) - len(free)


def planted_table(suite: Suite, detectors: dict[str, Detector]) -> str:
    real = [kept for values in suite.values.values() if len(kept := values[values > 0]) >= 12]
    if not real:
        return f"{suite.name}: no series is long enough\n"
    plants = plant(real, repeats=max(1, 140 // len(real)))
    headers = ("Detector", *(f"×{f:g} found" for f in FACTORS), "Spike reported", "Shuffled with a shift")
    rows = [(name, *score_plants(detector, real, plants)) for name, detector in detectors.items()]
    caption = f"{suite.name}: {len(real)} series, {len(plants) // (len(FACTORS) + 2)} plants of each kind"
    return f"{caption}\n\n{gfm.table(headers, rows, left=('Detector',))}\n"


def labelled_table(annotations: Path, detectors: dict[str, Detector]) -> str:
    """The series of the Turing Change Point Dataset that lie beside its `annotations.json`."""
    labels = json.loads(annotations.read_text())
    names = [name for name in sorted(labels) if annotations.with_name(f"{name}.json").exists()]
    documents = [json.loads(annotations.with_name(f"{name}.json").read_text()) for name in names]
    raw = [np.array(document["series"][0]["raw"], dtype=float) for document in documents]
    # Some go below zero. Lifted far above it, they have logs, and those keep their shape.
    series = [100 + (values - values.mean()) / values.std() for values in raw]
    rows = []
    for detector_name, detector in detectors.items():
        found = detector(series, 0.0)
        scores = [f1_score(own, list(labels[name].values())) for name, own in zip(names, found, strict=True)]
        rows.append((detector_name, *(f"{score:.2f}" for score in (*scores, np.mean(scores)))))
    return f"F1 on labelled series\n\n{gfm.table(('Detector', *names, 'Mean'), rows, left=('Detector',))}\n"


def unlabelled_table(path: Path, detectors: dict[str, Detector]) -> str:
    values = np.loadtxt(path, skiprows=1)
    rows = [(name, ", ".join(map(str, detect([values], THRESHOLD)[0]))) for name, detect in detectors.items()]
    return f"{path.name}\n\n{gfm.table(('Detector', 'Shifts'), rows, left=('Detector', 'Shifts'))}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--install-otava", action="store_true", help="make Otava's environment first")
    arguments = parser.parse_args()
    if arguments.install_otava:
        subprocess.run([sys.executable, "-m", "venv", OTAVA_PYTHON.parents[1]], check=True)
        subprocess.run([OTAVA_PYTHON, "-m", "pip", "install", "--quiet", OTAVA], check=True)
    detectors: dict[str, Detector] = {"bench shifts": ours, "ruptures alone": plain_pelt}
    if OTAVA_PYTHON.exists():
        detectors["Apache Otava"] = otava
    else:
        print("Apache Otava is left out. Add it with --install-otava.", file=sys.stderr)
    for suite in load_suites(arguments.data, arguments.tuning):
        print(planted_table(suite, detectors), flush=True)
    if arguments.data and not arguments.tuning:
        for annotations in sorted(arguments.data.rglob("annotations.json")):
            print(labelled_table(annotations, detectors))
        for path in sorted(arguments.data.rglob("otava/*.csv")):
            print(unlabelled_table(path, detectors))


if __name__ == "__main__":
    main()
