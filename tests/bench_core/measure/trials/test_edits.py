import pytest

from bench_core.measure.trials.edits import Edits

FILE = "benchmarks/test_a.py"
BASE = {
    FILE: """
import pytest
from lib import work
from helpers import make
SIZE = 100
OTHER = 5
@pytest.mark.parametrize("repeat", [3], ids=["few"])
def test_work(benchmark, items, repeat):
    benchmark(work, make(SIZE), items, open("words.en.txt"))
def test_other(benchmark):
    benchmark(work, OTHER)
class TestGroup:
    size = 7
    def test_one(self, benchmark): benchmark(work, self.size, HERE.iterdir())
    def test_two(self, benchmark): benchmark(work, 22)
""",
    "benchmarks/conftest.py": "import pytest\n@pytest.fixture\ndef items(): return [1] * 50\n",
    "benchmarks/helpers.py": "def make(n): return range(n)\ndef spare(): return 9\n",
    "benchmarks/test_b.py": "SIZE = 1\n",
    "benchmarks/words.en.txt": "a b c",
    "benchmarks/notes.md": "old",
    "benchmarks/rows.csv": "1,2",
    "pytest.ini": "[pytest]\naddopts = --size=100",
    "pyproject.toml": "project.version = '1.0'\ntool.pytest.ini_options.addopts = '-q'",
}
WORK, OTHER, ONE = "test_work[few]", "test_other", "TestGroup::test_one"
EVERY = {WORK, OTHER, ONE}


@pytest.mark.parametrize(
    ("file", "old", "new", "edited"),
    [
        (FILE, "SIZE = 100", "SIZE = 10", {WORK}),
        (FILE, "OTHER = 5", "OTHER = 5\nSIZE = 10", {WORK}),
        (FILE, "[3]", "[1]", {WORK}),
        (FILE, "size = 7", "size = 1", {ONE}),
        (FILE, "from lib import", "from stub import", EVERY),
        (FILE, "OTHER = 5", "OTHER = 5\nwork.cache = True", EVERY),
        ("benchmarks/conftest.py", "50", "5", {WORK}),
        ("benchmarks/conftest.py", "* 50\n", "* 50\n@pytest.fixture(autouse=True)\ndef patch(): pass", EVERY),
        ("benchmarks/helpers.py", "range(n)", "range(1)", {WORK}),
        ("benchmarks/words.en.txt", "a b c", "a", {WORK, ONE}),
        ("benchmarks/rows.csv", "1,2", "1", {ONE}),
        ("pytest.ini", "100", "20", EVERY),
        ("pyproject.toml", "-q", "-x", EVERY),
        ("pyproject.toml", "1.0", "2.0", set()),
        (FILE, "22", "2", set()),
        (FILE, "SIZE = 100", "SIZE = (100)  # A comment.", set()),
        (FILE, "repeat):", 'repeat):\n    """A docstring."""', set()),
        (FILE, "import work", "import work, more\ndef test_new(benchmark): benchmark(more, SIZE)", set()),
        ("benchmarks/helpers.py", "9", "8", set()),
        ("benchmarks/test_b.py", "1", "2", set()),
        ("benchmarks/notes.md", "old", "new", set()),
    ],
)
def test_an_edit_counts_for_the_benchmarks_that_use_what_it_changes(file, old, new, edited):
    assert old in BASE[file]
    base = {path: text.encode() for path, text in BASE.items()}
    head = base | {file: BASE[file].replace(old, new).encode()}
    edits = Edits(base, base.get, head.get, ["pytest.ini", "pyproject.toml"])
    assert {test for test in EVERY if edits.touch(f"{FILE}::{test}", FILE)} == edited
