import textwrap

import pytest

from bench_core.judge.hotspots import Function
from bench_core.measure.explain.lines import Lines
from bench_core.measure.explain.users import users
from bench_core.measure.reach.difference import of_trees
from bench_core.records import Hotspot

OLD = """\
def f(items):
    total = 0
    for item in items:
        total += g(item, 'a')
    check(total)
    return total
"""
F = Function("lib.py", "f")


def lines_of(folder, old, new):
    for side, text in (("base", old), ("head", new)):
        (folder / side).mkdir()
        (folder / side / "lib.py").write_text(textwrap.dedent(text))
    return Lines({"base": folder / "base", "head": folder / "head"})


@pytest.mark.parametrize(
    ("before", "after", "touched"),
    [
        ("    total = 0", '    """Adds."""\n    # Start.\n\n    total = (0)  # here', ()),
        ("g(item, 'a')", 'g(\n            item,\n            "a",\n        )', ()),
        ("def f", "import os\n\ndef other():\n    pass\n\ndef f", ()),
        ("'a'", "'b'", (4,)),
        ("g(item, 'a')", "g(\n            item,\n            'b',\n        )", (6,)),
        ("    check(total)", "        check(total)", (5,)),
        ("    check(total)\n", "", (5,)),
        ("    return total\n", "", (5,)),
        ("    total = 0", "    items = sorted(items)\n    total = 0", (2,)),
        ("def f", "@cache\ndef f", (1,)),
        ("(items):", "(items, deep=True):", (1,)),
    ],
)
def test_only_edits_of_the_code_touch_a_line(tmp_path, before, after, touched):
    assert lines_of(tmp_path, OLD, OLD.replace(before, after)).touched(F) == touched


def test_a_function_of_one_side_is_touched_throughout_on_that_side(tmp_path):
    lines = lines_of(tmp_path, OLD, "\n\ndef new():\n    # Nothing.\n    return 1\n")
    spots = [Hotspot(function=name, file="lib.py", base=1, head=2) for name in ("f", "new", "unknown")]
    assert [(spot.side, spot.line, spot.lines) for spot in lines.located(spots)] == [
        ("base", 1, (1, 2, 3, 4, 5, 6)),
        ("head", 3, (3, 5)),
        ("head", None, ()),
    ]


def test_a_line_belongs_to_the_innermost_def(tmp_path):
    source = """\
    SIZE = 1
    class A:
        @staticmethod
        def outer():
            def inner():
                return [x for x in range(SIZE)]
            return lambda: inner()
    """
    lines = lines_of(tmp_path, source, source.replace("= 1", "= 2"))
    found = [lines.function_at("head", "lib.py", line) for line in (1, 3, 6, 7)]
    assert [function.name for function in found] == ["<module>", "A.outer", "A.outer.<locals>.inner", "A.outer"]
    assert users(of_trees(tmp_path / "base", tmp_path / "head"), ["lib.py"]) == {found[2]}
    assert lines.function_at("head", "missing.py", 1) is None
