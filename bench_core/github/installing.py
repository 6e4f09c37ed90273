"""The script with which a job installs a project and what its benchmarks need."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from bench_core.project import requirements
from bench_core.project.asv import find_asv_config, read_asv_config
from bench_core.project.requirements import Needs
from bench_core.project.suites import uses_codspeed

_PIP = ("python", "-m", "pip", "install")


def guess_install(folder: Path, harness: str = "pytest") -> str:
    """It uses the project's own installer, and leaves the project's interpreter first on PATH."""
    for_pytest = harness == "pytest"
    needs, tools = requirements.find_needs(folder, tests=for_pytest), []
    if for_pytest:
        tools = ["pytest", "pytest-codspeed" if uses_codspeed(folder) else "pytest-benchmark"]
    elif harness == "asv" and (config := find_asv_config(folder, folder)):
        tools = list(read_asv_config(config).packages)
    script = {"uv": _uv, "poetry": _poetry, "hatch": _hatch, "pip": _pip}[
        requirements.find_installer(folder, tests=for_pytest)
    ]
    return "\n".join(script(folder, needs, tools))


def _pip(folder: Path, needs: Needs, tools: Sequence[str]) -> list[str]:
    words = [word for name in needs.files for word in ("-r", name)]
    if requirements.is_package(folder):
        words += ["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."]
    words += [*(word for group in needs.groups for word in ("--group", group)), *tools]
    return [shlex.join([*_PIP, *words])] if words else []


def _uv(folder: Path, needs: Needs, tools: Sequence[str]) -> list[str]:
    options = ["--frozen"] if requirements.find_uv_lock(folder) else []
    options += [*(f"--extra={name}" for name in needs.extras), *(f"--group={name}" for name in needs.groups)]
    return [
        shlex.join([*_PIP, "uv"]),
        'export UV_PROJECT_ENVIRONMENT="$RUNNER_TEMP/project"',
        shlex.join(["uv", "sync", "--no-default-groups", *options]),
        *[f'uv pip install --python "$UV_PROJECT_ENVIRONMENT" {shlex.join(tools)}'] * bool(tools),
        'echo "$UV_PROJECT_ENVIRONMENT/bin" >> "$GITHUB_PATH"',
    ]


def _poetry(folder: Path, needs: Needs, tools: Sequence[str]) -> list[str]:
    groups = ",".join(["main", *needs.poetry_groups, *needs.groups])
    return [
        shlex.join([*_PIP, "poetry"]),
        'python -m venv "$RUNNER_TEMP/project"',
        'VIRTUAL_ENV="$RUNNER_TEMP/project" '
        + shlex.join(["poetry", "install", f"--only={groups}", *(f"--extras={name}" for name in needs.extras)]),
        *[f'"$RUNNER_TEMP/project/bin/python" -m pip install {shlex.join(tools)}'] * bool(tools),
        'echo "$RUNNER_TEMP/project/bin" >> "$GITHUB_PATH"',
    ]


def _hatch(folder: Path, needs: Needs, tools: Sequence[str]) -> list[str]:
    """Hatch has no lock, and its environment may be a matrix. So pip installs what that lists."""
    return _pip(folder, needs, list(dict.fromkeys([*needs.packages, *tools])))
