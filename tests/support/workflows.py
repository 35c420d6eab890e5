"""Runs the release tree's real YAML with act, from a library's own repository.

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
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from maintenance import release_tree
from support import DEV_DIR, ROOT, namespace, stand_ins, step_indexes
from torchship.core.cache import ALLOW_LINKS, MARKER, Area

OWN = "torchship/actions@v1"
RUNNERS = ("ubuntu-latest", "ubuntu-24.04", "ubuntu-22.04")
SHARED_CACHES = (
    "launcher",
    "conda/packages",
    "conda/solves",
    "uv",
    "verified",
    "locks",
    "ccache",
    "bytecode",
)
# act runs a step on a terminal if it can open one, and when the step fails, it closes that without
# reading the rest. Otherwise it takes pipes, as GitHub does, and reads them to their end.
_NO_TERMINALS = [
    *("unshare", "--mount", "sh", "-c"),
    *('mount --no-mtab --bind /dev/null /dev/ptmx && exec "$@"', "sh"),
]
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
    entries: list
    store: Path
    number: int

    @property
    def log(self):
        return "".join(f"[{e.get('jobID', '')}] {e['msg'].rstrip()}\n" for e in self.entries)

    @property
    def jobs(self):
        """The result of each leg of each job that ran, by the job's id, in any called workflow."""
        found = {}
        for entry in self.entries:
            if entry.get("jobResult") in ("success", "failure"):
                found.setdefault(entry["jobID"], []).append(entry["jobResult"])
        return found

    def outputs(self, job):
        """What the steps of that job wrote as outputs. A later step's value wins."""
        written = (e for e in self.entries if e.get("command") == "set-output")
        return {e["name"]: e["arg"] for e in written if e["jobID"] == job}

    def summary(self, job=None):
        written = (e for e in self.entries if e.get("command") == "summary")
        return "\n".join(e["content"] for e in written if job in (None, e["jobID"]))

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
        for action in stand_ins.ACTIONS:
            (folder / "stand-ins" / action).mkdir(parents=True)
            definition = stand_ins.definition(action)
            (folder / "stand-ins" / action / "action.yml").write_text(definition)
            shutil.copy(stand_ins.__file__, folder / "stand-ins" / action / "main.py")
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

    def use_own_uv_cache(self):
        """On a full disk, installing a GPU's torch takes every torch out of uv's cache."""
        (self.cache / "uv").unlink()

    def plan_only(self, workflow="wheels.yml"):
        """Keep a reusable workflow from building, to see a matrix too large to run."""
        path = self.tree / ".github/workflows" / workflow
        text, changes = re.subn(r"if: .*count > 0.*", "if: false", path.read_text())
        assert changes
        path.write_text(text)

    def _mappings(self, repository):
        found = {OWN: self.tree}
        for folder in (self.tree, repository.path / ".github"):
            for path in folder.rglob("*.yml"):
                for name, ref in re.findall(r"uses: ([\w-]+/[\w-]+)\S*@(\S+)", path.read_text()):
                    if (self.folder / "stand-ins" / name).exists():
                        found[f"{name}@{ref}"] = self.folder / "stand-ins" / name
        return [f"--local-repository={used}={path}" for used, path in found.items()]

    def _payload(self, repository, event, ref, labels):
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
        only="",
        api=None,
    ):
        """Run the repository's workflows, or the one named, on its HEAD.

        `payload` is merged into the event, `variables` are `vars`, and `env` reaches every step.
        A job on a label that is in neither RUNNERS nor `runners` fails the test.
        A later `attempt` repeats the last run, with the matrix legs that match `only` (KEY:VALUE).
        `api` is the address of a stand-in for GitHub's API, such as `support.github_api`.
        """
        self.runs += attempt == 1
        ref = ref or ("refs/pull/7/merge" if event.startswith("pull_") else "refs/heads/main")
        repository.git("update-ref", ref, "HEAD")
        event_file = self.folder / "event.json"
        details = {**self._payload(repository, event, ref, labels), "inputs": inputs or {}}
        event_file.write_text(json.dumps(_merged(details, payload or {})))
        context = {
            "GITHUB_REF": ref,
            "GITHUB_REPOSITORY": repository.name,
            "GITHUB_RUN_ATTEMPT": attempt,
            "GITHUB_RUN_ID": self.runs,
            "GITHUB_RUN_NUMBER": self.runs,
            "SHA_REF": repository.git("rev-parse", "HEAD"),
            **({"GITHUB_API_URL": api} if api else {}),
        }
        machine = {
            "ACT_DISABLE_VERSION_CHECK": "1",
            "HOME": self.home,
            "PATH": f"{self.folder / 'bin'}:/usr/bin:/bin",
            "STAND_IN_STORE": self.store,
            "TORCHSHIP_CACHE_DIR": self.cache,
            **self.index.variables,
            **(env or {}),
        }
        program = shutil.which("act")
        assert program, "act is not on PATH. scripts/test installs it."
        command = [*_NO_TERMINALS, "env", "-i", *_assignments("", machine)]
        command += [program, event, "--json"]
        command += ["--action-offline-mode", "--container-daemon-socket=-", "--no-skip-checkout"]
        command += ["--pull=false", "--no-cache-server", "--artifact-server-addr=127.0.0.1"]
        command += ["--cache-server-addr=127.0.0.1", f"--action-cache-path={self.folder / 'jobs'}"]
        command += [f"--eventpath={event_file}", f"--workflows=.github/workflows/{workflow}"]
        command += [f"--platform={label}=-self-hosted" for label in (*RUNNERS, *runners)]
        command += [*self._mappings(repository), *_assignments("--env=", context)]
        command += _assignments("--secret=", {"GITHUB_TOKEN": "github-token", **(secrets or {})})
        command += _assignments("--var=", variables or {})
        command += [f"--matrix={only}"] if only else []
        finished = subprocess.run(
            command, cwd=repository.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        lines = finished.stdout.decode(errors="replace").split("\n")
        entries = [json.loads(n) if n.startswith('{"') else {"msg": n} for n in lines if n]
        run = Run(finished.returncode, entries, self.store, self.runs)
        (self.folder / f"run-{self.runs}.log").write_text(run.log)
        where = f"{run.log[-12000:]}\nAll of it is in {self.folder}/run-{self.runs}.log"
        if "Skipping unsupported platform" in run.log:
            pytest.fail(f"A job names a runner that the test does not offer.\n{where}")
        if succeeds not in (None, run.code == 0):
            pytest.fail(f"act exited with {run.code}.\n{where}")
        return run


def _assignments(flag, values):
    return [f"{flag}{name}={value}" for name, value in values.items()]


def _merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {**base, **{key: _merged(base.get(key), value) for key, value in changes.items()}}


@pytest.fixture
def ci(tmp_path_factory):
    harness = Ci(tmp_path_factory.mktemp("act"))
    yield harness
    harness.index.stop()
    for bulky in ("jobs", "cache"):
        shutil.rmtree(harness.folder / bulky, ignore_errors=True)
