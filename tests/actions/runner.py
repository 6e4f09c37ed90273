"""Runs a real workflow file on this machine: its shell steps and the composite action's, in bash.

GitHub's own actions cannot run here, so checkout, setup-python, the artifacts and the cache have stand-ins.
pip is real but offline: it builds the wheels, and their dependencies come from the tests' environment.
"""

import fnmatch
import itertools
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.actions.cache import Cache
from tests.actions.expressions import expand, holds, text
from tests.actions.origin import Origin, Trigger, git
from tests.github_server import REPOSITORY, GitHub

ROOT = Path(__file__).parents[2]


def load(path):
    document = yaml.safe_load(path.read_text(encoding="utf-8"))
    return {"on" if key is True else key: value for key, value in document.items()}


@dataclass
class Job:
    name: str
    run: "Run"
    permissions: dict
    folder: Path
    env: dict
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)
    failed_steps: list = field(default_factory=list)
    opened_cache: bool = False


@dataclass
class Run:
    """`jobs` has the newest attempt of each job that was not skipped, by the name of its check."""

    id: int
    workflow: dict
    trigger: Trigger
    origin: Origin
    github: GitHub
    context: dict
    attempt: int = 0
    jobs: dict = field(default_factory=dict)

    @property
    def failures(self):
        return {name: job.failed_steps for name, job in self.jobs.items() if job.failed_steps}

    @property
    def log(self):
        return "".join(f"=== {name}\n{job.log}" for name, job in self.jobs.items())


class Runner:
    def __init__(self, folder):
        self.folder = folder
        self.tool = None
        self.storage_full = False
        self.cache = Cache(folder / "cache")
        self.run_ids = itertools.count(1)
        # Without this project's own editable install, so that only the action's install can provide `bench`.
        self.dependencies = folder / "dependencies"
        self.dependencies.mkdir()
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            if "rlcore" not in entry.name and not entry.name.startswith("bench_") and entry.suffix != ".pth":
                (self.dependencies / entry.name).symlink_to(entry)

    def run(self, path, trigger, origin, github, *, variables=None, secrets=None, actor="maintainer", lose=()):
        """A finished run. The jobs named in `lose` fail before their first step, as when a machine is lost."""
        workflow, run_id = load(path), next(self.run_ids)
        assert trigger.name in workflow["on"]
        source = trigger.payload.get("pull_request", {}).get("head", {}).get("repo", {}).get("full_name")
        fork = source not in (None, REPOSITORY)
        event = {"event": trigger.payload, "event_name": trigger.name, "sha": trigger.sha, "base_ref": "main"}
        event["ref"] = trigger.ref
        context = {
            "github": {**event, "repository": REPOSITORY, "actor": actor, "run_id": run_id},
            "vars": variables or {},
            # `permissions` raises Dependabot's token, but not a fork's. Neither gets secrets.
            "secrets": {} if fork or actor == "dependabot[bot]" else secrets or {},
            "fork": fork,
        }
        return self.attempt(Run(run_id, workflow, trigger, origin, github, context), lose)

    def attempt(self, run, lose=()):
        """Run the jobs that have not passed yet, as "Re-run failed jobs" does."""
        run.attempt += 1
        done = {}
        for key, spec in run.workflow["jobs"].items():
            needs = {name: done[name] for name in done if name in listed(spec.get("needs", []))}
            granted = dict.fromkeys(spec["permissions"], "read") if run.context["fork"] else spec["permissions"]
            github = {**run.context["github"], "token": run.github.job_token(granted), "run_attempt": run.attempt}
            context = {**run.context, "needs": needs, "github": github}
            done[key] = {"result": "skipped", "outputs": {}}
            if not holds(spec.get("if"), context, failed=any(each["result"] != "success" for each in needs.values())):
                continue
            jobs = []
            for matrix in matrices(spec, context):
                name = " ".join([expand(spec.get("name", key), context), *map(str, matrix.values())])
                if name not in run.jobs or run.jobs[name].failed_steps:
                    run.jobs[name] = job = self._start(name, run, granted)
                    job.failed_steps += ["Set up job"] * (name in lose)
                    inner = {**context, "matrix": matrix, "env": expand(spec.get("env", {}), context)}
                    job.outputs = expand(spec.get("outputs", {}), self._steps(job, spec["steps"], inner, {}))
                    self._clean_up(job)
                jobs.append(run.jobs[name])
            result = "failure" if any(job.failed_steps for job in jobs) else "success"
            done[key] = {"result": result, "outputs": jobs[-1].outputs}
        return run

    def _clean_up(self, job):
        """All jobs have the same paths, as on GitHub. What one leaves is moved out of the next one's way."""
        job.folder = job.folder.rename(tempfile.mkdtemp(dir=self.folder))
        if not self.tool and (job.folder / "temp" / "rlcore-bench").exists():
            self.tool = job.folder / "temp" / "rlcore-bench"

    def _start(self, name, run, permissions):
        folder, trigger, github = self.folder / "job", run.trigger, run.github
        shutil.rmtree(folder, ignore_errors=True)
        for part in ("workspace", "temp"):
            (folder / part).mkdir(parents=True)
        # The first job installs the tool. For the rest it is there already, as on a second use in one job.
        if self.tool:
            (folder / "temp" / "rlcore-bench").symlink_to(self.tool)
        env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTEST_"))},
            **trigger.env(folder),
            "GITHUB_API_URL": github.url,
            "GITHUB_SERVER_URL": github.origin,
            "GITHUB_RUN_ID": str(run.id),
            "GITHUB_RUN_ATTEMPT": str(run.attempt),
            "RUNNER_TEMP": str(folder / "temp"),
            "PATH": f"{Path(sys.executable).resolve().parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(self.dependencies),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "pytest_benchmark.plugin",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_INDEX": "1",
            "PIP_NO_DEPS": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted
        }
        if permissions.get("id-token") == "write":
            env["ACTIONS_ID_TOKEN_REQUEST_URL"] = f"{github.origin}/identity?api-version=2.0"
            env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = github.job_token({"id-token": "write"})
        return Job(name, run, permissions, folder, env)

    def _steps(self, job, steps, context, env):
        """Gives the context as it is after them."""
        context = {**context, "steps": {}}
        for step in steps:
            if holds(step.get("if"), context, failed=bool(job.failed_steps)):
                outputs, outcome = None, "success"
                if "run" in step:
                    outputs = self._shell(job, expand(step, context), env)
                elif self.storage_full and "upload-artifact" in step["uses"]:
                    outcome = "failure"
                    job.failed_steps += [] if step.get("continue-on-error") else [step["name"]]
                else:
                    inputs = {key: text(value) for key, value in expand(step.get("with", {}), context).items()}
                    outputs = self._action(job, step["uses"], inputs, context)
                context["steps"][step.get("id")] = {"outputs": outputs or {}, "outcome": outcome}
        return context

    def _shell(self, job, step, env):
        files = {name: job.folder / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for path in files.values():
            path.write_text("")
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=job.folder / "workspace" / step.get("working-directory", "."),
            env={name: text(value) for name, value in {**job.env, **env, **files, **step.get("env", {})}.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
        )
        job.log += f"--- {step['name']} (exit {done.returncode})\n{done.stdout}"
        job.summary += files["GITHUB_STEP_SUMMARY"].read_text(encoding="utf-8")
        job.failed_steps += [step["name"]] if done.returncode else []
        return dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())

    def _action(self, job, name, inputs, context):
        run = job.run
        match name.partition("@")[0]:
            case "actions/checkout":
                assert job.permissions["contents"] in ("read", "write")
                commit = run.origin.tip(inputs["ref"]) if inputs.get("ref") else run.trigger.sha
                run.origin.check_out(job.folder / "workspace", commit, int(inputs.get("fetch-depth", 1)))
                if run.github.hosted:
                    git(
                        job.folder / "workspace", "remote", "set-url", "origin", f"{run.github.origin}/{REPOSITORY}.git"
                    )
            case "actions/setup-python" if inputs.get("update-environment") != "false":
                subprocess.run([sys.executable, "-m", "venv", "--without-pip", job.folder / "python"], check=True)
                job.env["PATH"] = f"{job.folder / 'python' / 'bin'}{os.pathsep}{job.env['PATH']}"
            case "actions/setup-python":
                return {"python-path": sys.executable}
            case "actions/upload-artifact":
                pattern, target = Path(inputs["path"]), self.artifacts(run.id) / inputs["name"]
                for path in pattern.parent.glob(pattern.name):
                    target.mkdir(parents=True, exist_ok=True)
                    shutil.copy(path, target)
            case "actions/upload-pages-artifact":
                packed = subprocess.check_output(["tar", "-c", "-C", inputs["path"], "--exclude=.[^/]*", "."])
                run.github.artifacts[key := next(run.github.ids)] = packed
                return {"artifact_id": key}
            case "actions/download-artifact":
                assert inputs["merge-multiple"] == "true"
                assert "run-id" not in inputs or (inputs["github-token"] and job.permissions["actions"] == "read")
                for artifact in self.artifacts(inputs.get("run-id", run.id)).glob("*"):
                    if fnmatch.fnmatch(artifact.name, inputs["pattern"]):
                        shutil.copytree(artifact, inputs["path"], dirs_exist_ok=True)
            case "actions/cache/restore":
                job.opened_cache = True
                return {"cache-matched-key": self.cache.restore(run, inputs["restore-keys"], inputs["path"])}
            case "actions/cache/save":
                self.cache.save(run, inputs["key"], inputs["path"])
            case "./" | "acme/rlcore-bench":
                action = load(ROOT / "action.yml")
                defaults = {key: expand(spec["default"], context) for key, spec in action["inputs"].items()}
                assert inputs.keys() <= defaults.keys()
                inner = {"github": context["github"], "inputs": defaults | inputs}
                after = self._steps(job, action["runs"]["steps"], inner, {"GITHUB_ACTION_PATH": ROOT})
                return {key: expand(spec["value"], after) for key, spec in action["outputs"].items()}
            case _:
                raise AssertionError(f"there is no stand-in for {name}")
        return None

    def artifacts(self, run_id):
        return self.folder / "artifacts" / str(run_id)


def matrices(spec, context):
    axes = expand(spec.get("strategy", {}).get("matrix", {}), context)
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def listed(value):
    return [value] if isinstance(value, str) else value
