"""What a benchmark's name is made of, be it pytest's, asv's or any other."""

import re
from typing import NamedTuple

_DOTTED = re.compile(r"(\w+(?:\.\w+)+)(\(.*\))?", re.DOTALL)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")


class Parts(NamedTuple):
    """`stem` is the name without its `parameters`. `own` is the function's name, and `home` a file, module or class."""

    stem: str
    home: str
    own: str
    parameters: str


def parts(name: str) -> Parts:
    """Of `file.py::Class::test[a]`, or of `module.Class.time_it(a)`."""
    if dotted := _DOTTED.fullmatch(name):
        home, _, own = dotted[1].rpartition(".")
        return Parts(dotted[1], home, own, dotted[2] or "")
    stem, bracket, parameters = name.partition("[")
    return Parts(stem, stem.partition("::")[0], stem.rpartition("::")[2], bracket + parameters)


def without_addresses(text: str) -> str:
    """An object's address differs from one process to the next."""
    return _ADDRESS.sub("", text)
