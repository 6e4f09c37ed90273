"""Each way to reach a benchmark, and each place where tracing is blind, with real workers."""

import pytest

from tests.bench_core.measure.reach.cases import causes, compared, traced
from tests.projects import oldest_python

WORK = "benchmark(lib.work)"
SEEN = {
    "function": ("def work(): spend(@)", WORK),
    "method": ("class Shop:\n    def sell(self): spend(@)", "benchmark(lib.Shop().sell)"),
    "inner": ("def work():\n    def inner(): spend(@)\n    inner()", WORK),
    "default": ("def work(seconds=@): spend(seconds)", WORK),
    "set_up": ("def size(): return @", "benchmark(spend, lib.size())"),
    "constant": ("SIZE = @\ndef work(): spend(SIZE)", WORK),
    "derived": ("SMALL = @\nLARGE = SMALL * 2\ndef work(): spend(LARGE)", WORK),
    "imported": ("from sizes import DEPTH as deep\ndef work(): spend(deep)", WORK, {"sizes.py": "DEPTH = @"}),
    "starred": ("from widths import *\ndef work(): spend(WIDTH)", WORK, {"widths.py": "WIDTH = @"}),
    "attribute": ("class Shop:\n    stock = @\ndef work(): spend(Shop().stock)", WORK),
    "dataclass": (
        "import dataclasses\n%dataclasses.dataclass\nclass Box:\n    height: int = @",
        "benchmark(lambda: spend(*vars(lib.Box()).values()))",
    ),
    "table": ("STEPS = {'one': lambda: spend(@)}", "benchmark(lib.STEPS['one'])"),
    "by_string": ("LIMIT_A = @", "benchmark(lambda: spend(getattr(lib, 'LIMIT_' + 'A')))"),
    "by_globals": ("COUNT_A = @\ndef work(): spend(globals()['COUNT_' + 'A'])", WORK),
    "thread": (
        """
        import threading
        def helper(): spend(@)
        def work():
            thread = threading.Thread(target=helper)
            thread.start()
            thread.join()
        """,
        WORK,
    ),
    "pool": (
        """
        from concurrent.futures import ThreadPoolExecutor
        def helper(): spend(@)
        def work(pool): pool.submit(helper).result()
        """,
        "with lib.ThreadPoolExecutor(1) as pool:\n    benchmark(lib.work, pool)",
    ),
    "not_for_types": ("import typing\nif not typing.TYPE_CHECKING:\n    def work(): spend(@)", WORK),
    "data": ("def work(): spend(int(open('n.dat').read()))", WORK, {"n.dat": "@"}),
    "prose": ("def work(): spend(int(open('README.md').read()))", WORK, {"README.md": "@"}),
    "rare": (
        """
        import itertools
        calls = itertools.count(1)
        def flush(): spend(@ * 150)
        def work():
            sum(range(20000))
            flush() if next(calls) == 150 else spend(0.01)
        """,
        WORK,
    ),
}
# An earlier benchmark runs the changed code, and the one that is named only uses what that left.
EARLIER = "from clock import fake\nimport {0}\n@fake\ndef test_before_{0}(benchmark): benchmark({0}.work)"
KEPT = {
    "kept_by_decorator": "from functools import *\n%lru_cache(None)\ndef size(): return @\ndef work(): spend(size())",
    "kept_in_dict": """
        known = {}
        def size(): return @
        def work():
            if not known:
                known['size'] = size()
            spend(known['size'])
        """,
    "kept_in_global": """
        level = None
        def size(): return @
        def work():
            global level
            level = level or size()
            spend(level)
        """,
}
CASES = SEEN | {name: (text, WORK, {f"test_a_{name}.py": EARLIER.format(name)}) for name, text in KEPT.items()}
ELSEWHERE = {"imported": "sizes.py", "starred": "widths.py", "data": "n.dat", "prose": "README.md"}


@pytest.fixture(scope="module", params=["usual", "oldest"])
def rows(request, tmp_path_factory):
    python = ["--python", oldest_python()] if request.param == "oldest" else []
    return compared(tmp_path_factory.mktemp("reach") / "project", CASES, *python)[1]


def test_each_case_is_reached_by_its_own_edit_and_found_slower(rows):
    missed = {
        name: rows[name]
        for name in CASES
        if ELSEWHERE.get(name, f"{name}.py") not in dict(map(reversed, causes(rows[name])))
    }
    assert not missed
    assert {name: rows[name]["verdict"] for name in CASES if name != "rare" and rows[name]["verdict"] != "slower"} == {}


def test_the_other_benchmarks_of_the_same_modules_get_one_pair(rows):
    idle = {
        name: (row["reached"], row["verdict"], row["pairs"]) for name, row in rows.items() if name.endswith("_idle")
    }
    assert idle == {f"{name}_idle": (False, "same", 1) for name in CASES}


OVERRIDE = """
class Base:
    def step(self): spend(1)
class Shop(Base):
    open = True
"""


def test_a_new_override_or_special_method_reaches_the_users_of_its_class(tmp_path):
    cases = {
        "override": (OVERRIDE, "benchmark(lib.Shop().step)"),
        "special": (
            "class Cart:\n    pass",
            "cart = lib.Cart()\nbenchmark(lambda: spend(1 + hasattr(cart, '__len__')))",
        ),
    }
    idle = "\ndef idle():\n    spend(1)\n"
    more = {
        "override.py": f"from clock import spend\n{OVERRIDE}    def step(self): spend(2)\n{idle}",
        "special.py": f"from clock import spend\nclass Cart:\n    def __len__(self): return 0\n{idle}",
    }
    _, rows = compared(tmp_path, cases, more=more)
    assert {name: (row["reached"], row["verdict"]) for name, row in rows.items()} == {
        "override": (True, "slower"),
        "special": (True, "slower"),
        "override_idle": (False, "same"),
        "special_idle": (False, "same"),
    }


def test_a_shared_fixture_reaches_every_benchmark_that_uses_it(tmp_path):
    conftest = "import pytest, shared\n%pytest.fixture(scope='session')\ndef size(): return shared.size()"
    users = "from clock import *\n" + "".join(
        f"@fake\ndef test_{name}(benchmark, size): benchmark(spend, size)\n" for name in ("one", "two")
    )
    cases = {
        "shared": ("def size(): return @", "benchmark(lib.idle)", {"conftest.py": conftest, "test_users.py": users})
    }
    _, rows = compared(tmp_path, cases)
    assert {name for name, row in rows.items() if row["reached"]} == {"one", "two"}


def test_a_child_process_is_reached_by_any_change_to_code(tmp_path):
    run = "import subprocess, sys\ndef size(): return int(subprocess.check_output([sys.executable, '-S', 'tool.py']))"
    forked = """
        import multiprocessing
        def size(): return @
        def ask():
            with multiprocessing.get_context('fork').Pool(1) as pool:
                return pool.apply(size)
        """
    cases = {
        "program": (run, "benchmark(spend, lib.size())", {"tool.py": "print(@)"}),
        "forked": (forked, "benchmark(spend, lib.ask())"),
    }
    _, rows = compared(tmp_path, cases)
    assert {name: row["verdict"] for name, row in rows.items() if row["reached"]} == dict.fromkeys(cases, "slower")
    assert "child process" in rows["program"]["causes"][0]["why"]


@pytest.mark.parametrize(
    ("module", "others", "how"),
    [
        ("import sys\nsys.setswitchinterval(@)", {}, "imports"),
        ("def size(): return @\nSIZE = size()", {}, "imports"),
        ("import contextvars\ntoken = contextvars.ContextVar('v').set(@)", {}, "imports"),
        ("def work(): return " + "+".join("@" * 1100), {}, "doubt"),
        ("", {"fast.c": "int size = @;"}, "doubt"),
        ("", {"requirements.txt": "numpy==@"}, "doubt"),
        ("", {"pyproject.toml": "[tool.bench]\nreaches-all = ['models']", "models/big.md": "@"}, "doubt"),
    ],
    ids=[
        "side effect",
        "run at import",
        "method named like a built-in",
        "too deep",
        "compiled",
        "dependency",
        "setting",
    ],
)
def test_some_changes_reach_everything(tmp_path, module, others, how):
    _, rows = compared(tmp_path, {"wide": (module, "benchmark(lib.idle)", others)})
    assert [(row["reached"], row["causes"][0]["how"]) for row in rows.values()] == [(True, how)] * 2


def test_a_new_entry_reaches_whoever_looks_through_its_registry(tmp_path):
    route = "ROUTES = []\ndef route(cost):\n    return lambda f: ROUTES.append(cost)\n"
    cases = {
        "route": (route + "%route(@)\ndef home(): pass\ndef work(): spend(sum(ROUTES))", WORK),
        "dispatch": (
            "import functools\n%functools.singledispatch\ndef draw(x): pass\n"
            "%draw.register([int, str][@ - 4])\ndef _(x): pass\ndef work(): spend(len(draw.registry))",
            WORK,
        ),
        "subclass": ("class Rule: pass\nclass Rule@(Rule): pass\ndef work(): spend(len(Rule.__subclasses__()))", WORK),
        "hook": (
            "KINDS = []\nclass Kind:\n    def __init_subclass__(cls): KINDS.append(cls)\n"
            "class Middle(Kind): pass\nclass Kind@(Middle): pass\ndef work(): spend(len(KINDS))",
            WORK,
        ),
    }
    for name, case in cases.items():
        assert traced(tmp_path / name, {name: case})[name], name


def test_caches_and_renamed_modules_are_followed(tmp_path):
    lazy = """
        def build(): return @
        class Table:
            rows = None
            def fill(self): self.rows = build()
            def work(self):
                if self.rows is None:
                    self.fill()
                spend(self.rows)
        work = Table().work
        """
    local = """
        KNOWN = {}
        def size(): return @
        def work():
            cache = KNOWN
            if not cache:
                cache[0] = size()
            spend(cache[0])
        """
    template = """
        import jinja2
        def work(shared=jinja2.Environment(loader=jinja2.FileSystemLoader('.'))):
            spend(int(shared.get_template('page.html').render()))
        """
    cases = {
        "renamed": (
            "from pack import config\ndef work(): spend(config.SIZE)",
            WORK,
            {"pack/__init__.py": "from . import _config as config", "pack/_config.py": "SIZE = @"},
        ),
        "star": (
            "import stars\ndef work(): spend(getattr(stars, 'MASS' + 'A'))",
            WORK,
            {
                "stars/__init__.py": "import sys\nif sys.platform:\n    from .core import *",
                "stars/core.py": "MASSA = @",
            },
        ),
        "corpus": (
            "import subprocess\ndef work(): spend(int(subprocess.check_output('cat ./cor*/*', shell=True)))",
            WORK,
            {"corpus/in.md": "@"},
        ),
        **{
            name: (text, WORK, {f"test_a_{name}.py": EARLIER.format(name), "page.html": "@"})
            for name, text in {"lazy": lazy, "local": local, "template": template}.items()
        },
    }
    found = traced(tmp_path, cases)
    assert {name for name in found if not found[name]} == {f"{name}_idle" for name in cases}, found


def test_compiled_functions_are_followed_through_their_source(tmp_path):
    numba = """
        import numba
        STEP = @
        %numba.njit
        def inner(): return STEP
        %numba.njit
        def outer(): return inner()
        def work(): spend(outer())
        """
    dynamo = """
        import torch
        def scale(x): return x * @
        %torch.compile(backend='eager')
        def model(x): return scale(x)
        def work(): spend(float(model(torch.ones(1))))
        """
    cases = {
        name: (text, WORK, {f"test_a_{name}.py": EARLIER.format(name)})
        for name, text in {"kernel": numba, "graph": dynamo}.items()
    }
    found = traced(tmp_path, cases)
    assert {name for name in found if not found[name]} == {"kernel_idle", "graph_idle"}
    assert (found["kernel"][0].name, found["graph"][0].name) == ("STEP", "scale")
