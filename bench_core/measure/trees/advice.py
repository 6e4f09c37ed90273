"""The cure for an import that failed in a copy."""

import re
from pathlib import Path

from bench_core.measure.trees.copies import Copy

UNBUILT = (
    "Each side runs in a fresh tree without git-ignored files. --isolate builds the project there. To make generated "
    "or compiled files in another way, use --setup COMMAND, or `setup` under [tool.bench]."
)
_NO_MODULE = re.compile(
    r"No module named '([\w.]+)'|cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'"
)
_NO_METADATA = re.compile(r"PackageNotFoundError: (?:No package metadata was found for )?([\w.-]+)")
_SKIPPED = re.compile(r"could not import '([\w.]+)'")
_NO_OPTION = re.compile(r"unrecognized arguments: .*--codspeed")


def lacks_a_package(output: str) -> bool:
    """Whether another environment might do better."""
    return any(sign.search(output) for sign in (_NO_MODULE, _NO_METADATA, _SKIPPED, _NO_OPTION))


def advice(copy: Copy, output: str) -> str | None:
    if modules := _NO_MODULE.findall(output):
        missing, name, holder = modules[-1]
        return _for_module(copy, missing or f"{holder}.{name}", whole=bool(missing))
    if distributions := _NO_METADATA.findall(output):
        return _not_installed(copy, distributions[-1])
    if _NO_OPTION.search(output):
        return _not_installed(copy, "pytest-codspeed")
    return UNBUILT if "ImportError" in output or "FileNotFoundError" in output else None


def _for_module(copy: Copy, module: str, *, whole: bool) -> str | None:
    """Unless the `whole` module is missing, it may be only a name in the module above."""
    layout, top = copy.layout, module.partition(".")[0]
    roots = [Path(root).relative_to(layout.tree) for root in copy.roots if Path(root).is_relative_to(layout.tree)]
    is_own = any(_holds(layout.tree / root, top) for root in roots)
    only_in_checkout = any(
        _holds(checkout / root, module) and not _holds(layout.tree / root, module)
        for checkout in layout.checkouts
        for root in roots
    )
    if is_own or only_in_checkout:
        looks_built = whole or only_in_checkout or module.rpartition(".")[2].startswith("_")
        return UNBUILT if looks_built and not copy.isolated else None
    if elsewhere := sorted([*layout.tree.glob(f"*/{top}/__init__.py"), *layout.tree.glob(f"*/*/{top}/__init__.py")]):
        folder = elsewhere[0].parents[1].relative_to(layout.tree)
        return f"{top} lies in {folder}. Name that folder in `import-roots` under [tool.bench], or use --isolate."
    if not whole and not copy.isolated:
        return (
            f"The installed {top} may be another version than the {copy.side} needs. --isolate gives each side "
            "the versions that it declares."
        )
    return _not_installed(copy, top) if whole else None


def _holds(root: Path, module: str) -> bool:
    path = root.joinpath(*module.split("."))
    return path.is_dir() or any(each.suffix in (".py", ".so") for each in path.parent.glob(f"{path.name}.*"))


def _not_installed(copy: Copy, name: str) -> str:
    if copy.isolated:
        return (
            f"--isolate did not install {name}. Name the extra, group, requirement file or package that has it "
            "with --needs, or in `needs` under [tool.bench]."
        )
    return (
        f"{name} is not installed for {copy.python}. Name the project's interpreter with --python, "
        "or have --isolate build an environment for each side."
    )
