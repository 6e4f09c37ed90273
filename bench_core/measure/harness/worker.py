"""A worker process, started by a harness and spoken to as `_rlcore_bench/channel.py` describes."""

import functools
import importlib.util
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench_core.errors import BenchError
from bench_core.measure.harness import commands
from bench_core.measure.harness.identity import bare_code, stable_name, stable_names
from bench_core.measure.harness.process import FrozenProcess, Gone
from bench_core.measure.harness.protocol import INSIDE, Benchmark, Gaps, Harness, Outcome, Target, Timing
from bench_core.measure.trees.advice import advice, lacks_a_package
from bench_core.measure.trees.copies import Copy, DoesNotRun
from bench_core.measure.workspace import Workspace, last_lines
from bench_core.records import Status

_REASON_LENGTH = 300
_ESCAPED = "Possible import leak: a child process ignores PYTHONPATH, so both sides would run the installed project: "
_LEFT_OUT = "It times more than one thing, and only the first was measured."
_UNWATCHED = "GPU work queued through {} is timed only if the target waits for it."


class NeverAnswered(DoesNotRun):
    """A worker hung before it listed its benchmarks."""


class WorkerProcess:
    """The real `protocol.Worker`. `env` is added to the copy's."""

    def __init__(
        self,
        workspace: Workspace,
        harness: Harness,
        copy: Copy,
        hash_seed: int,
        *,
        plain_allocator: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.benchmarks: dict[str, Benchmark] = {}
        self.gaps = Gaps()
        self.notes: list[str] = []
        self.windows: list[dict[str, Any]] = []
        """What it has traced so far."""
        self._harness, self._copy = harness, copy
        self._ids: dict[str, str] = {}
        self._log = copy.home / "worker.log"
        self._outcome: Outcome | None = None
        allocator = {} if plain_allocator else copy.allocator
        env = {"PYTHONHASHSEED": str(hash_seed), **copy.env, **harness.environment(copy), **allocator, **(env or {})}
        env["PYTHONPATH"] = os.pathsep.join([*copy.roots, str(_install(copy.home / "worker", harness.libraries))])
        settings = {
            "fixed_allocator": bool(allocator),
            "roots": copy.roots if copy.layout.is_installed else [],
            "packages": [path.name.partition(".")[0] for path in copy.layout.facts.own],
            "commands": commands.lines(harness.commands, copy),
            "lenient": harness.lenient,
            "options": harness.options(copy),
        }
        command = functools.partial(harness.command, copy)
        self._process = FrozenProcess(workspace, command, cwd=copy.cwd, env=env, log=self._log)
        self._process.send(settings)

    @property
    def alive(self) -> bool:
        return self._process.alive

    def collect(self, limit: float) -> None:
        """Wait until it has found its benchmarks."""
        try:
            reply = self._receive(limit)
        except Gone as gone:
            raise (NeverAnswered if gone.hung else DoesNotRun)(self._explain_failed_start(gone)) from None
        layout, found, gaps = self._copy.layout, reply["benchmarks"], reply["gaps"]
        self.notes = [note.replace(f"{layout.tree}/", "") for note in reply["notes"]]
        if not found and not gaps:
            why = " ".join(self.notes) or self._harness.none_found
            raise DoesNotRun(f"{self._copy.label} has no benchmarks: {why}")
        if gaps:
            unloaded = {layout.own_file(file) or file: self._brief(why) for file, why in gaps["unloaded"].items()}
            self.gaps = Gaps(
                frozenset(argument.removeprefix(f"{layout.tree}/") for argument in gaps["missing"]), unloaded
            )
        self._ids = stable_names(found, layout.tree)
        for name, own_id in self._ids.items():
            facts = found[own_id]
            self.benchmarks[name] = Benchmark(
                file=layout.own_file(facts["file"]),
                definition=bare_code(facts["source"]),
                exclusive=facts.get("exclusive", False),
                parameters=stable_name(facts.get("parameters", ""), layout.tree),
                names=tuple(facts.get("names", ())),
                independent=facts.get("independent", False),
                time_limit=facts.get("time_limit"),
                unit=facts.get("unit"),
            )

    def queue(self, names: Sequence[str], limit: float) -> None:
        """Fix the order of the benchmarks to come, so that the harness can keep what they share between them."""
        self._turn([self._ids[name] for name in names], limit)

    def begin(self, limit: float) -> Target | None:
        self._outcome = None
        reply = self._turn(True, limit) if self.alive else None
        if self._outcome and self._outcome.status is Status.MEASURED:
            self._outcome = Outcome(Status.SKIPPED, self._harness.never_timed)
        if reply:
            self._process.serving = reply.pop("pid")
        return None if reply is None else Target(**reply)

    def time(self, calls: int, limit: float, *, core: int | None, probe: bool) -> Timing | None:
        reply = self._turn({"calls": calls, "core": core, "probe": probe}, limit)
        return Timing(**reply) if reply else None

    def inspect(self, instrument: str, limit: float, **options: object) -> Any:
        reply = self._turn({"instrument": instrument, "options": options}, limit)
        return reply["found"] if reply else None

    def finish(self, limit: float) -> Outcome:
        if self._outcome is None and self.alive:
            self._turn(None, limit)
        return self._outcome or Outcome(Status.FAILED, "its process ended before the test began")

    def cpu_seconds(self) -> tuple[float, float]:
        return self._process.cpu_seconds()

    def has_children(self) -> bool:
        return self._process.has_children()

    def children(self) -> list[str]:
        return self._process.children()

    def works_unasked(self) -> bool:
        return self._process.works_unasked()

    def dismiss(self) -> None:
        """Ask an idle worker to end, so that it tears down what it set up."""
        self.has_children()
        self._process.send(None)

    def close(self) -> None:
        self._process.close()

    def kill(self) -> None:
        self._process.kill()

    def interrupt(self) -> None:
        """Kill it from another thread than the one that waits for it, which then finds it gone."""
        self._process.interrupt()

    def _turn(self, order: object, limit: float) -> dict[str, Any] | None:
        """Give an order and wait for the reply. If the benchmark ends instead, keep its outcome and return None."""
        self._process.send(order)
        try:
            reply = self._receive(limit)
        except Gone as gone:
            self._outcome = Outcome(Status.FAILED, str(gone), hung=gone.hung)
            return None
        if reply.pop("event") != "idle":
            return reply
        if reply["outcome"]:
            self._check_imports(reply["outcome"].get("modules", {}))
            self._outcome = self._read_outcome(reply["outcome"])
            self.windows += reply["outcome"].get("windows", ())
            if reply["outcome"]["fault"]:
                self.kill()  # CUDA refuses all further work in this process.
            elif reply["outcome"]["last"]:
                self.dismiss()
                self.close()
        return None

    def _receive(self, limit: float) -> dict[str, Any]:
        reply = self._process.receive(limit)
        self._check_imports(reply.pop("modules", {}))
        return reply

    def _check_imports(self, modules: Mapping[str, str]) -> None:
        leaks = self._copy.layout.leaks(modules) if modules else {}
        if leaks:
            listed = "".join(f"\n  {name} from {path}" for name, path in sorted(leaks.items())[:5])
            raise BenchError(
                f"import leak: {self._copy.label} ran code from outside its own tree, "
                f"so its times prove nothing:{listed}\n"
                "--isolate gives each side an environment of its own, in which the project is built. Without it, name "
                "the folder that holds the package in `import-roots` under [tool.bench], and make generated or "
                "compiled files in each tree with --setup."
            )

    def _read_outcome(self, outcome: Mapping[str, Any]) -> Outcome:
        layout = self._copy.layout
        status, reason = Status(outcome["status"]), outcome.get("reason", "")
        if outcome["fault"] and status is not Status.FAILED:
            status, reason = Status.FAILED, outcome["fault"]
        elif outcome["escaped"] and status is Status.MEASURED:
            status, reason = Status.INCOMPARABLE, _ESCAPED + outcome["escaped"][0]
        reason = self._brief(reason)
        if file := layout.own_file(outcome.get("file", "")):
            reason += f" ({file}:{outcome['line']})"
        if status is Status.FAILED and lacks_a_package(reason) and (cure := advice(self._copy, reason)):
            reason += f". {cure}"
        notes = [_UNWATCHED.format(outcome["unwatched"])] if outcome["unwatched"] else []
        notes += [_LEFT_OUT] if outcome["left_out"] else []
        return Outcome(
            status,
            reason or None,
            numbers=outcome["numbers"],
            notes=tuple(notes),
            gpu=outcome["device"],
            left_out=outcome["left_out"],
            window=outcome.get("window", -1),
        )

    def _brief(self, reason: str) -> str:
        return reason.replace(f"{self._copy.layout.tree}/", "").strip().partition("\n")[0][:_REASON_LENGTH]

    def _explain_failed_start(self, gone: Gone) -> str:
        output = last_lines(self._log).replace(f"{self._copy.layout.tree}/", "")
        how = self._harness.explain_exit(gone.status, output) or gone
        lines = [f"{self._harness.name} stopped on {self._copy.label} before measuring: {how}. Its output:", output]
        if self._copy.missing_submodules:
            names = ", ".join(self._copy.missing_submodules)
            lines.append(f"The submodules {names} are empty: run `git submodule update --init --recursive`.")
        lines += filter(None, [advice(self._copy, output)])
        if "already in use" in output:
            lines.append("If the suite claims a port while it is collected, use --exclusive.")
        return "\n".join(lines)


def _install(folder: Path, libraries: Sequence[str]) -> Path:
    """Put the worker's own code in a folder that holds nothing else, so that it hides none of the project's."""
    sources = {INSIDE: Path(__file__).with_name(INSIDE)}
    for name in libraries:
        spec = importlib.util.find_spec(name)
        assert spec is not None and spec.origin is not None
        sources[name] = Path(spec.origin).parent
    for name, source in sources.items():
        if not (folder / name).exists():
            shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    return folder
