"""Running torchship as a user does, on a laptop or in GitHub Actions."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass

from support import ROOT

COMMAND = [sys.executable, "-m", "torchship"]


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr


def environment(changes=None):
    """This process's variables with `changes` applied; None removes one."""
    merged = {**os.environ, "PYTHONPATH": ROOT / "scripts", **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*arguments, cwd, env=None, stdin="", expect=0, command=COMMAND):
    """Fails the test on a traceback, and on any exit code but `expect` (None accepts all)."""
    finished = subprocess.run(
        [*map(str, command), *map(str, arguments)],
        cwd=cwd,
        env=environment(env),
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
    )
    result = Result(finished.returncode, finished.stdout, finished.stderr)
    assert not re.search(r'File ".*/torchship/cli/main\.py"', result.stderr), result.stderr
    assert expect in (None, result.code), f"exit code {result.code}\n{result.output}"
    return result


class Actions:
    """The variables and files that GitHub's runner gives a step."""

    def __init__(self, folder):
        self.folder = folder

    def env(self, event="push", ref="refs/heads/main", payload=None, **variables):
        (self.folder / "event.json").write_text(json.dumps(payload or {}))
        files = {f"GITHUB_{n}": self.folder / n for n in ("OUTPUT", "ENV", "PATH", "STEP_SUMMARY")}
        for path in files.values():
            path.touch()
        return {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": self.folder / "event.json",
            "GITHUB_REF": ref,
            "GITHUB_REPOSITORY": "acme/library",
            "GITHUB_RUN_ID": "1000",
            "GITHUB_RUN_NUMBER": "1",
            "GITHUB_RUN_ATTEMPT": "1",
            "RUNNER_TEMP": self.folder,
            **files,
            **variables,
        }

    def _assignments(self, name):
        lines = iter((self.folder / name).read_bytes().decode().split("\n")[:-1])
        found = {}
        for line in lines:
            key, delimiter = line.split("<<")
            found[key] = "\n".join(iter(lines.__next__, delimiter))
        return found

    @property
    def outputs(self):
        return self._assignments("OUTPUT")

    @property
    def exported(self):
        return self._assignments("ENV")

    @property
    def path(self):
        """The folders that later steps get in front of PATH, first one first."""
        return (self.folder / "PATH").read_text().splitlines()[::-1]

    @property
    def summary(self):
        return (self.folder / "STEP_SUMMARY").read_text()
