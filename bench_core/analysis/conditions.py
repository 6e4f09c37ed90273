"""How the conditions of two runs differ: in ways that rule out a comparison, or that only colour it."""

import re
import typing
from collections.abc import Callable, Iterable

from bench_core.records import Environment, Protocol

_MAX_PACKAGES = 5
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
_ALLOCATORS = {False: "default", True: "fixed"}

_Contrast = tuple[str, object, object]


class Conditions(typing.Protocol):
    """A run, a stored run's summary, or a side of a comparison."""

    @property
    def environment(self) -> Environment: ...

    @property
    def protocol(self) -> Protocol: ...


def obstacles(base: Conditions, head: Conditions) -> list[str]:
    """The differences that make two runs incomparable, such as `Python 3.11.4 → 3.12.1`.

    What either run leaves unsaid is no difference.
    """
    return _worded(_contrasts(base, head))


def distinction(own: Conditions, others: Iterable[Conditions]) -> str:
    """What makes a run incomparable with the others, such as `Python 3.11.4`."""
    found = (f"{what} {value}" for other in others for what, value, _ in _contrasts(own, other))
    return ", ".join(dict.fromkeys(found))


def caveats(base: Conditions, head: Conditions) -> list[str]:
    """The differences that leave two runs comparable, but may be the cause of a change."""
    old, new = base.environment, head.environment
    packages = [
        f"{name} {version} → {new.packages[name]}"
        for name, version in sorted(old.packages.items())
        if new.packages.get(name, version) != version
    ]
    if len(packages) > _MAX_PACKAGES + 1:
        packages[_MAX_PACKAGES:] = [f"{len(packages) - _MAX_PACKAGES} more packages"]
    if _differs("Python", old.python, new.python, _minor_version):
        return packages
    return [*_worded(_differs("Python", old.python, new.python, _version)), *packages]


def _contrasts(base: Conditions, head: Conditions) -> list[_Contrast]:
    old, new = base.environment, head.environment
    found = []
    if old != new:
        found = [
            *_differs("CPU", old.cpu, new.cpu, _plain),
            *_differs("cores", old.cores, new.cores, str),
            *_differs("GPU", old.gpu, new.gpu, _plain),
            *_differs("system", old.system, new.system, _family),
            *_differs("architecture", old.architecture, new.architecture, _architecture),
            *_differs("Python", old.python, new.python, _minor_version),
        ]
    before, after = base.protocol, head.protocol
    if before.timing != after.timing:
        found.append(("timing", before.timing, after.timing))
    elif before.fixed_allocator != after.fixed_allocator:
        found.append(("allocator", _ALLOCATORS[before.fixed_allocator], _ALLOCATORS[after.fixed_allocator]))
    return found


def _differs(what: str, old: object, new: object, key: Callable[[str], object]) -> list[_Contrast]:
    return [(what, old, new)] if old and new and key(str(old)) != key(str(new)) else []


def _worded(contrasts: Iterable[_Contrast]) -> list[str]:
    return [f"{what} {old} → {new}" for what, old, new in contrasts]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _family(system: str) -> str:
    return re.split(r"[\s-]", _plain(system))[0].replace("macos", "darwin")


def _architecture(name: str) -> str:
    return _ARCHITECTURES.get(_plain(name), _plain(name))


def _version(python: str) -> str:
    return _plain(python).removeprefix("cpython").strip()


def _minor_version(python: str) -> str:
    return re.sub(r"(\d+\.\d+).*", r"\1", _version(python))
