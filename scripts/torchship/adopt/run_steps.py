"""Reads the settings and steps of an old job, once for each leg of its matrix."""

from __future__ import annotations

import re
from typing import Any

from torchship.adopt import expressions, known, triggers
from torchship.adopt.migration import Migration, is_on, listed, table
from torchship.adopt.old_workflows import Leg, WorkflowJob
from torchship.adopt.repository import Checkout
from torchship.adopt.run_commands import CommandReader, python_of
from torchship.adopt.runs import Run
from torchship.project.facts import Project, lookup

_READ_KEYS = {
    *("name", "id", "runs-on", "steps", "strategy", "needs", "if", "env", "defaults", "outputs"),
    *("permissions", "timeout-minutes", "concurrency", "environment", "uses", "with", "secrets"),
}


def _axis(leg: Leg, name: str) -> str:
    key = re.compile(rf".*\.{name}([-_]?ver(sion)?s?)?")
    return next((value.strip() for each, value in leg.items() if key.fullmatch(each)), "")


def _variant(text: str) -> str:
    found = re.fullmatch(r"(?:cu)?(1\d)\.?(\d)(\.\d+)?", text)
    return f"cu{found[1]}{found[2]}" if found else "cpu" * (text == "cpu")


class _Reader(CommandReader):
    def __init__(self, job: WorkflowJob, leg: Leg, project: Project, repository: Checkout) -> None:
        system = {"macos": "macOS", "windows": "Windows"}
        runner = job.runner(leg)
        name = next((each for key, each in system.items() if key in runner.lower()), "Linux")
        super().__init__(Run(job, runner, triggers.occasions(job.triggers)), project, repository)
        self.job, self.leg = job, leg | {"runner.os": name}
        self.run.python = python_of(_axis(leg, "py(thon)?"))
        self.run.torch = _axis(leg, "(py)?torch")
        self.run.compiler = _axis(leg, "compiler")
        named = (_variant(value) for key, value in leg.items() if re.search(r"cuda|\bcu\b", key))
        self.run.variant = next(filter(None, named), "")
        for each in job.chain:
            self.run.occasions = self._when(each.body.get("if"), self.run.occasions)
        self.occasions = self.run.occasions

    def _when(self, condition: object, occasions: set[str]) -> set[str]:
        answers = {
            each: expressions.holds(condition, self.leg | triggers.context(each, self.repository))
            for each in occasions
        }
        # The occasions stand for one branch and one tag, and the condition may want another.
        never = occasions and not any(answers.values())
        is_unsure = never and expressions.holds(condition, self.leg) is None
        if (is_unsure or None in answers.values()) and "cache-hit" not in str(condition):
            self._unread("The condition", condition)
        return {each for each, answer in answers.items() if answer is not False}

    def _local_action(self, uses: str, given: dict[str, str], depth: int) -> bool:
        paths = sorted((self.repository.root / uses).glob("action.y*ml"))
        action = Migration().read(paths[0]) if paths and depth < 3 and ".." not in uses else {}
        if not (steps := lookup(action, "runs", "steps")):
            return False
        defaults = {
            key: table(e).get("default", "") for key, e in table(action.get("inputs")).items()
        }
        outer, variables, occasions = self.leg, self.variables, self.occasions
        self.leg = outer | {f"inputs.{k.lower()}": str(v) for k, v in (defaults | given).items()}
        for step in listed(steps):
            self._step(table(step), variables, occasions, depth + 1)
        self.leg = outer
        return True

    def _action(self, step: dict[str, Any], given: dict[str, str], depth: int) -> bool:
        uses = str(step["uses"])
        name = uses.partition("@")[0].lower()
        if uses.startswith("./"):
            return self._local_action(uses, given, depth)
        if known.PREPARING_ACTION.fullmatch(name):
            version = given.get("python-version", "3.x")
            self.run.python = python_of(version) or self.run.python
            if "python-version" in given:
                self.run.newest_python = version in ("3.x", "3")
            self.run.variant = _variant(given.get("cuda", "")) or self.run.variant
            self._does(*["lfs"] * is_on(given.get("lfs")))
            if given.get("architecture", "x64") != "x64":
                return False
            own = {
                key
                for key in given.keys() & known.OTHER_INPUTS
                if given[key] and "cache" not in name
            }
            return not own and (bool(python_of(version)) or version in ("3.x", "3"))
        if re.fullmatch(r"nick-(fields|invision)/retry", name):
            self._does("retry")
            self._script(given.get("command", ""), "")
            return given.get("new_command_on_retry") is None
        if name == "pypa/gh-action-pypi-publish":
            return self._to_pypi(str(given))
        if name == "pypa/cibuildwheel":
            is_ours = self._cibuildwheel(given.get("package-dir", "."))
            return is_ours and given.keys() <= {"output-dir", "package-dir"}
        if name == "softprops/action-gh-release":
            self._does("release")
            files = given.get("files", "").split()
            packages = all(re.search(r"(dist|wheelhouse)/\*+$|\.whl$|\.tar\.gz$", e) for e in files)
            return packages and given.keys() <= {"files", "token"}
        if name == "codecov/codecov-action":
            self._does("coverage", "codecov")
            self.run.coverage_step = step
            # The new job sends one report, of the package alone.
            several = "," in given.get("files", "")
            return not several and {key for key in given if given[key]} <= known.CODECOV_INPUTS
        if re.search(known.UPLOADS["deploy"], name):
            self._does("deploy")
            elsewhere = r"target|destination|external|repository|cname"
            branch = next((v for k, v in given.items() if "branch" in k.lower()), "gh-pages")
            return branch == "gh-pages" and not re.search(elsewhere, " ".join(given).lower())
        if name == "seemethere/upload-artifact-s3" and "doc" in given.get("s3-bucket", ""):
            self._does("preview")
            self.run.unread.append("Previews need DOCS_PREVIEW_BUCKET and DOCS_PREVIEW_ROLE.")
            return True
        if name == "actions/upload-artifact":
            form = r"(\S*/)?((dist|wheelhouse)(/\**)?|\S*\.whl|\S*\.tar\.gz|html/?)"
            return all(re.fullmatch(form, each) for each in given.get("path", "?").split())
        return name == "actions/download-artifact" and "run-id" not in given

    def _filled(self, given: object) -> dict[str, str]:
        return {key: self.job.filled(each, self.leg) for key, each in table(given).items()}

    def _step(
        self, step: dict[str, Any], variables: dict[str, str], occasions: set[str], depth: int = 0
    ) -> None:
        self.occasions = self._when(step.get("if"), occasions)
        if not self.occasions:
            return
        if is_on(self.job.filled(step.get("continue-on-error"), self.leg)) and "run" in step:
            self._unread("The setting", "continue-on-error")
        self.variables, self.unexported = variables | self._filled(step.get("env")), {}
        usual = [lookup(each, "defaults", "run") for each in (self.job.workflow, self.job.body)]
        settings = self._filled(table(usual[0]) | table(usual[1]) | step)
        self.folder = settings.get("working-directory") or "."
        if "uses" in step:
            self.folder = "."
            self.run.variables |= self.variables
            if not self._action(step, self._filled(step.get("with")), depth):
                self._not_understood("The step", str(step["uses"]).partition("@")[0])
        elif re.match(r"(ba)?sh\b|pwsh|cmd", settings.get("shell", "bash")):
            self._script(settings.get("run", ""), settings.get("name", ""))
        else:
            self._unread("The script", settings.get("name") or settings.get("run"))

    def read(self) -> Run:
        job, run = self.job, self.run
        for key in sorted(job.body.keys() - _READ_KEYS):
            if (text := job.filled(job.body[key], self.leg)) not in ("", "false"):
                self._unread("The setting", key if key == "services" else f"{key}: {text}")
        if job.matrix is None:
            run.unread.append("Its matrix is computed in the run, so it is not carried over.")
        uses = str(job.body.get("uses", ""))
        if re.search(r"test-infra/.*/(generate_binary_build_matrix|build_wheels_\w+)\.yml", uses):
            self._does("test-infra")
        elif uses and not job.called_file:
            self._unread("The call of", uses.partition("@")[0])
            self._script(job.filled(lookup(job.body, "with", "script") or "", self.leg), "script")
        for step in job.steps:
            self._step(step, self._filled(job.environment), run.occasions)
        self._settle_copies()
        for check in () if run.tests else run.checks:
            self._unread("The check", check)
        minutes = job.filled(job.body.get("timeout-minutes"), self.leg)
        if run.tests and minutes.isdecimal() and float(minutes) > 60:
            self._unread("The setting", f"timeout-minutes: {minutes}")
        return run


def of(job: WorkflowJob, project: Project, repository: Checkout) -> list[Run]:
    return [_Reader(job, leg, project, repository).read() for leg in job.every_leg]
