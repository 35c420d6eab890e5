"""Runs the release tree's real YAML on GitHub's own runner, from a library's own repository.

    def test_a_push(ci):
        library = ci.repository(ROOT / "examples/pure", callers=["wheels.yml"])
        run = ci.run(library, "push")
        assert run.jobs["build"] == ["success"]

`namespace` says how such a test is cut off from the network.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import pytest

from maintenance import release_tree
from support import DEV_DIR, ROOT, github_js, namespace, stand_ins, step_indexes
from support.real_runner import scheduler
from support.real_runner.services import Services
from support.real_runner.worker import Leg, Worker
from torchship.core.cache import ALLOW_LINKS, MARKER, Area

OWN = "torchship/actions@v1"
RUNNERS = ("ubuntu-latest", "ubuntu-24.04", "ubuntu-22.04")
SHARED_CACHES = (
    "launcher",
    "conda/packages",
    "conda/solves",
    "uv",
    "locks",
    "ccache",
    "bytecode",
)
_REFS = dict.fromkeys(("pull_request", "pull_request_target"), "refs/pull/7/merge")
_REFS["merge_group"] = "refs/heads/gh-readonly-queue/main/pr-7"
_GIT_CONFIG = """
[user]
name = Tests
email = tests@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
[uploadpack]
allowAnySHA1InWant = true
allowFilter = true
[url "file://{folder}/"]
insteadOf = https://github.com/
"""


@dataclass
class Repository:
    """A checkout that is also what https://github.com/<name> leads to."""

    name: str
    path: Path
    home: Path

    def git(self, *arguments):
        variables = {"HOME": str(self.home), "PATH": os.environ["PATH"]}
        output = subprocess.check_output(["git", *arguments], cwd=self.path, env=variables)
        return output.decode().strip()

    def commit(self, files=None):
        """Write `files` (text by path; None removes one) and commit everything."""
        for name, text in (files or {}).items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Change the library")
        return self.git("rev-parse", "HEAD")

    def substitute(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text, f"{old!r} is not in {name}"
        self.commit({name: text.replace(old, new)})


@dataclass
class Run:
    code: int
    legs: list
    store: Path
    number: int

    @property
    def log(self):
        return "".join(f"[{leg.job}] {n}\n" for leg in self.legs for n in leg.log.splitlines())

    @property
    def errors(self):
        return re.findall(r"(?m)^\[[\w-]*\] ##\[error\](.*)", self.log)

    @property
    def jobs(self):
        """The result of each leg of each job that ran, by the job's id, in any called workflow."""
        found = {}
        for leg in self.legs:
            found.setdefault(leg.job, []).append(leg.result)
        return found

    def outputs(self, job):
        """What the steps of that job wrote as outputs. A later step's value wins."""
        return {n: v for leg in self.legs if leg.job == job for n, v in leg.outputs.items()}

    def summary(self, job=None):
        return "".join(leg.summary for leg in self.legs if job in (None, leg.job))

    @property
    def artifacts(self):
        """Each artifact's folder, by name."""
        return {path.name: path for path in self.store.glob(f"artifacts/{self.number}/*")}

    def calls(self, action):
        """The inputs and outputs of each use of a stand-in, such as 'actions/cache/restore'."""
        path = self.store / f"calls-{self.number}.jsonl"
        calls = map(json.loads, path.read_text().splitlines() if path.exists() else [])
        return [call for call in calls if call["action"] == action]


class Ci:
    """`index` is what steps see as torch's index and PyPI; `cache` is their TORCHSHIP_CACHE_DIR."""

    def __init__(self, folder):
        namespace.assert_isolated()
        self.folder = folder
        self.runs = 0
        self.home, self.cache, self.store = (folder / n for n in ("home", "cache", "store"))
        for made in (self.home, self.cache, self.store, folder / "bin"):
            made.mkdir()
        (self.home / ".gitconfig").write_text(_GIT_CONFIG.format(folder=folder / "github"))
        (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
        for name in SHARED_CACHES:
            with mock.patch.dict(os.environ, TORCHSHIP_CACHE_DIR=str(DEV_DIR / "cache")):
                shared = Area(name).folder()
            (self.cache / name).parent.mkdir(exist_ok=True)
            (self.cache / name).symlink_to(shared)
        (self.cache / "conda" / MARKER).touch()
        (self.cache / ALLOW_LINKS).touch()
        self.tree = release_tree.write(folder / "tree", own_actions=OWN)
        stand_ins.write(folder / "stand-ins", github_js.bundle("storage"))
        self.services, self.passed = Services(self.store, self._find), {}
        self.worker = Worker(folder, self.services)
        self.index = step_indexes.Indexes(folder / "stubs")

    def repository(self, source=None, *, callers=(), files=None, name="acme/library"):
        """A copy of the folder `source`, with `callers` from workflows/ and more `files`."""
        path = self.folder / "github" / name
        path.mkdir(parents=True)
        if source:
            junk = shutil.ignore_patterns(".git", "__pycache__", "wheelhouse")
            shutil.copytree(source, path, ignore=junk, dirs_exist_ok=True, symlinks=True)
        path.with_name(f"{path.name}.git").symlink_to(path)
        made = Repository(name, path, self.home)
        made.git("init", "--quiet")
        made.git("remote", "add", "origin", f"https://github.com/{name}")
        copied = {f".github/workflows/{n}": (ROOT / "workflows" / n).read_text() for n in callers}
        made.commit({**copied, **(files or {})})
        return made

    def forget_compiler_output(self):
        """Give later runs an empty ccache of their own, as a new runner has."""
        ccache = self.cache / "ccache"
        ccache.unlink() if ccache.is_symlink() else shutil.rmtree(ccache, ignore_errors=True)

    def plan_only(self, workflow="wheels.yml"):
        """Keep a reusable workflow from building, to see a matrix too large to run."""
        path = self.tree / ".github/workflows" / workflow
        text, changes = re.subn(r"if: .*count > 0.*", "if: false", path.read_text())
        assert changes
        path.write_text(text)

    def _find(self, repository):
        if repository == OWN.partition("@")[0]:
            return self.tree
        return next(filter(Path.is_dir, [self.folder / "stand-ins" / repository]), None)

    def machine(self, env=None):
        """The variables of a runner's machine."""
        return {
            "HOME": self.home,
            "PATH": f"{self.folder / 'bin'}:/usr/bin:/bin",
            "STAND_IN_STORE": self.store,
            "TORCHSHIP_CACHE_DIR": self.cache,
            "TORCHSHIP_CACHE_LIMIT": 0,
            **self.index.variables,
            **(env or {}),
        }

    def payload(self, repository, event, ref, labels):
        sha = repository.git("rev-parse", "HEAD")
        own = {"full_name": repository.name, "default_branch": "main"}
        if not event.startswith("pull_request"):
            return {"repository": own, "ref": ref, "after": sha, "deleted": False}
        request = {
            "number": 7,
            "labels": [{"name": label} for label in labels],
            "base": {"ref": "main", "repo": own},
            "head": {"ref": "feature", "sha": sha, "repo": own},
        }
        return {"repository": own, "action": "synchronize", "number": 7, "pull_request": request}

    def run(
        self,
        repository,
        event="push",
        *,
        ref=None,
        workflow="",
        labels=(),
        payload=None,
        inputs=None,
        secrets=None,
        variables=None,
        env=None,
        runners=(),
        succeeds=True,
        attempt=1,
        api=None,
        server=None,
        instead=None,
    ):
        """Run the repository's workflows that name `event`, or only `workflow`, on its HEAD.

        `payload` is merged into the event, `variables` are `vars`, and `env` reaches every step.
        A job on a label that is in neither RUNNERS nor `runners` fails the test.
        A later `attempt` repeats the last run's failed jobs, and those that need them.
        `api` and `server` are the addresses of stand-ins for GitHub's API and its git host.
        `instead` may give a job's `Outcome`, and that job then does not run.
        A job that is cancelled has the whole run cancelled.
        """
        if attempt == 1:
            self.runs, self.passed = self.runs + 1, {}
        ref = ref or _REFS.get(event, "refs/heads/main")
        repository.git("update-ref", ref, "HEAD")
        self.services.run, self.services.attempt, self.services.ref = self.runs, attempt, ref
        details = {**self.payload(repository, event, ref, labels), "inputs": inputs or {}}
        github = context(repository.name, event, ref, _merged(details, payload or {}))
        github |= {"sha": repository.git("rev-parse", "HEAD"), "run_attempt": str(attempt)}
        github |= dict.fromkeys(("run_id", "run_number"), str(self.runs))
        github |= {"api_url": api or self.services.server.url}
        github |= {"server_url": server} if server else {}
        legs, results = [], []

        def work(job):
            if not (outcome := instead and instead(job)):
                asked = job.setting("runs-on")
                if not {*([asked] if isinstance(asked, str) else asked)} <= {*RUNNERS, *runners}:
                    pytest.fail(f"{job.title} names a runner that the test does not offer: {asked}")
                if job.id == "keep-alive":
                    # The other stand-ins for the API know nothing of workflows.
                    own = {**job.contexts["github"], "api_url": self.services.server.url}
                    job = replace(job, contexts={**job.contexts, "github": own})
                outcome, leg = self.worker.run(job, self.machine(env))
                legs.append(leg)
            order.is_cancelled |= outcome.result == "cancelled"
            return outcome

        def find(uses):
            path = uses.partition("@")[0].partition(".github/")
            return (repository.path if path[0] == "./" else self.tree) / ".github" / path[2]

        for path in sorted(repository.path.glob(f".github/workflows/{workflow or '*.yml'}")):
            if event in scheduler.events(path):
                own = {**github, "workflow": path.name}
                own["workflow_ref"] = f"{repository.name}/.github/workflows/{path.name}@{ref}"
                passed = self.passed.setdefault(path.name, {})
                texts = {name: str(value) for name, value in (variables or {}).items()}
                order = scheduler.Scheduler(own, texts, work, find, passed)
                results.append(order.run(path, inputs or {}, secrets or {}).result)
                legs += (Leg("", None, "failure", f"##[error]{each}") for each in order.faults)
        assert results, f"No workflow runs on {event}."
        code = int(not {*results} <= {"success", "skipped"})
        return self.judged(Run(code, legs, self.store, self.runs), succeeds)

    def judged(self, run, succeeds):
        (self.folder / f"run-{self.runs}.log").write_text(run.log)
        if succeeds not in (None, run.code == 0):
            failed = [leg.log[-6000:] for leg in run.legs if leg.result != "success"]
            where = f"All of it is in {self.folder}/run-{self.runs}.log"
            pytest.fail("\n".join([str(run.jobs), *failed[:1], *run.errors, where]))
        return run


def context(repository, event, ref, payload):
    """The context `github`, as far as the event alone decides it."""
    request = payload.get("pull_request", {})
    return {
        "event_name": event,
        "event": payload,
        "ref": ref,
        "ref_name": ref.split("/", 2)[2],
        "ref_type": "tag" if ref.startswith("refs/tags/") else "branch",
        **{f"{end}_ref": request.get(end, {}).get("ref", "") for end in ("base", "head")},
        "repository": repository,
        "repository_owner": repository.partition("/")[0],
        "actor": "maintainer",
        "retention_days": "90",
        "server_url": "https://github.com",
    }


def _merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {**base, **{key: _merged(base.get(key), value) for key, value in changes.items()}}


@pytest.fixture
def ci(tmp_path_factory):
    harness = Ci(tmp_path_factory.mktemp("ci"))
    yield harness
    harness.index.stop()
    harness.services.server.stop()
    harness.worker.remove()
    for bulky in ("jobs", "cache", "store/blobs"):
        shutil.rmtree(harness.folder / bulky, ignore_errors=True)
