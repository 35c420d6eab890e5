"""What each run of an old job does. Whatever is not understood is noted, and never passed over."""

from __future__ import annotations

import posixpath
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from torchship.adopt import expressions, installs, known, shell, triggers
from torchship.adopt.migration import Migration, is_on, listed, table, text_of
from torchship.adopt.old_workflows import Leg, WorkflowJob
from torchship.adopt.repository import Checkout
from torchship.model.requirements import COMPANIONS
from torchship.project.facts import Project, lookup

_HOSTED = {
    r"ubuntu-(latest|\d\d\.04)": "linux-x86_64",
    r"ubuntu-\d\d\.04-arm": "linux-aarch64",
    r"macos-(latest|1[4-9]|2\d)": "macos-arm64",
    r"windows-(latest|20\d\d)": "windows-x86_64",
}
_GPU = re.compile(r"gpu|cuda|nvidia|\b([ahvb][12]00|a10g?|t4|l4|l40s?|g[456]\w*)\b")
_OTHER_DEVICE = re.compile(r"rocm|amd\b|mi\d{3}|xpu|intel|npu|ascend|tpu|hpu|gaudi|mps")
_PYTHON = re.compile(r"(?:cp|py|python)?([23])\.?(\d{1,2})(?:\.(?:\d+|x))?(t?)")
SECRET = re.compile(r"\$\{\{\s*secrets\.(\w+)\s*\}\}")
_READ_KEYS = {
    *("name", "id", "runs-on", "steps", "strategy", "needs", "if", "env", "defaults", "outputs"),
    *("permissions", "timeout-minutes", "concurrency", "environment", "uses", "with", "secrets"),
}


@dataclass
class Run:
    """One leg of a job.

    `does` gives the occasions of each thing that it does. `platform` is empty on a runner that is
    not GitHub's own. Versions are empty where the job names none. `checks` run beside the tests,
    and `paired` are the packages that go with this leg's torch.
    """

    job: WorkflowJob
    runner: str
    occasions: set[str]
    python: str = ""
    newest_python: bool = False
    torch: str = ""
    variant: str = ""
    compiler: str = ""
    does: dict[str, set[str]] = field(default_factory=dict)
    needs: installs.Installs = field(default_factory=installs.Installs)
    tests: list[str] = field(default_factory=list)
    tests_on_requests: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    paired: list[str] = field(default_factory=list)
    test_variables: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    pypi_secret: str = ""
    coverage_step: dict[str, Any] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)

    @property
    def platform(self) -> str:
        label = self.runner.lower()
        return next((name for form, name in _HOSTED.items() if re.fullmatch(form, label)), "")

    @property
    def on_other_device(self) -> bool:
        return not self.platform and bool(_OTHER_DEVICE.search(self.runner.lower()))

    @property
    def on_gpu(self) -> bool:
        named = not self.platform and _GPU.search(self.runner.lower().replace("_", "-"))
        return bool(named) or "--gpus" in str(self.job.body.get("container"))

    @property
    def on_cpu(self) -> bool:
        return not (self.on_gpu or self.on_other_device)

    @property
    def environment(self) -> str:
        """The GitHub environment whose rules guard it."""
        given = self.job.body.get("environment") or ""
        return str(table(given).get("name", given))

    @property
    def is_for_wheels(self) -> bool:
        """Whether its work is that of wheels.yml. A wheel may also be built only for the docs."""
        builds = self.did("wheel", "sdist") and not self.did("docs")
        return builds or self.did("tests", "pypi", "release", "test-infra")

    def did(self, *things: str) -> bool:
        return bool(self.does.keys() & set(things))


def _axis(leg: Leg, name: str) -> str:
    key = re.compile(rf".*\.{name}([-_]?ver(sion)?s?)?")
    return next((value.strip() for each, value in leg.items() if key.fullmatch(each)), "")


def _python(text: str) -> str:
    found = _PYTHON.fullmatch(text.strip())
    return f"{found[1]}.{found[2]}{found[3]}" if found else ""


def _variant(text: str) -> str:
    found = re.fullmatch(r"(?:cu)?(1\d)\.?(\d)(\.\d+)?", text)
    return f"cu{found[1]}{found[2]}" if found else "cpu" * (text == "cpu")


def _short(text: str) -> str:
    """One line of it, without what may be a password."""
    line = re.sub(r"://\S*@|(?i:token|password|secret|key)=\S+|(?<!mkdir) -p \S+", " ...", text)
    line = "".join(filter(str.isprintable, " ".join(line.split())))
    return line if len(line) <= 70 else f"{line[:67]}..."


class _Reader:
    def __init__(self, job: WorkflowJob, leg: Leg, project: Project, repository: Checkout) -> None:
        self.job, self.project, self.repository = job, project, repository
        system = {"macos": "macOS", "windows": "Windows"}
        runner = job.runner(leg)
        name = next((each for key, each in system.items() if key in runner.lower()), "Linux")
        self.leg = leg | {"runner.os": name}
        self.run = Run(job, runner, triggers.occasions(job.triggers))
        self.run.python = _python(_axis(leg, "py(thon)?"))
        self.run.torch = _axis(leg, "(py)?torch")
        self.run.compiler = _axis(leg, "compiler")
        named = (_variant(value) for key, value in leg.items() if re.search(r"cuda|\bcu\b", key))
        self.run.variant = next(filter(None, named), "")
        for each in job.chain:
            self.run.occasions = self._when(each.body.get("if"), self.run.occasions)
        self.occasions = self.run.occasions
        self.variables: dict[str, str] = {}
        self.folder = "."
        self.tested_with = ""
        self.module = re.escape(project.name.replace("-", "_"))

    def _unread(self, what: str, text: object) -> None:
        self.run.unread.append(f"{what} `{_short(str(text))}` is not carried over.")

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

    def _does(self, *things: str) -> None:
        for thing in things:
            self.run.does.setdefault(thing, set()).update(self.occasions)

    def _not_understood(self, what: str, text: str, whole: str = "") -> None:
        self._unread(what, text)
        whole = whole or text
        self._does(*(thing for thing, sign in known.SIGNS.items() if re.search(sign, whole)))
        if re.search(r"(?m)^.*install.*torch(?!rec|[a-z]).*\bnightly\b", whole):
            self.run.torch = self.run.torch or "nightly"
        if re.search(known.UPLOADS["pypi"], whole):
            self._take_secret(f"{whole} {self.variables}")
        if re.search(r"(?m)^.*install.*torch.* cpu$", whole):
            self.run.variant = "cpu"

    def _inside(self) -> str | None:
        """The current folder as seen from the project's, or None if it is outside."""
        path = posixpath.relpath(f"/{self.folder}", f"/{self.repository.subfolder}")
        return None if re.search(r"^\.\.|[^\w./-]", path) or self.folder[0] in "/~" else path

    def _install(self, command: str) -> bool:
        self.run.needs.packages += known.ADDRESS.findall(command)
        command = known.ADDRESS.sub("pip", command)
        for name in ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"):
            if known.TORCH_INDEX.fullmatch(self.variables.get(name, "")):
                command += f"--extra-index-url {self.variables[name]} "
        found = installs.of(command, self.project.directory)
        for theirs in re.findall(r"\S*://\S+", command):
            if not (
                index := re.search(r"download\.pytorch\.org/whl/(nightly)?/?(cpu|cu\d+)?", theirs)
            ):
                return False
            if re.search(r"/whl/(nightly/)?(test|rocm|xpu)", theirs):
                return False
            self.run.variant = index[2] or self.run.variant
            self.run.torch = index[1] or self.run.torch
        lines = "\n".join([command, *(text_of(self.project.directory / e) for e in found.files)])
        if pin := re.search(r"""[\s"']torch\s*([=~<>]=?)\s*([\w.*+]+)""", lines):
            exact = pin[1] == "==" or (pin[1] == "~=" and pin[2].count(".") == 2)
            bounded = self.run.torch if ">" in pin[1] else pin[1] + pin[2]
            self.run.torch = pin[2] if exact else bounded
        flags = (
            r"\s(-c|--(constraint|resolution|no-deps|only-group|no-group|all-groups|config-s\w+))\b"
        )
        if re.search(flags, command) or (self._inside() != "." and found.uses_project):
            return False
        if " --pre " in command and "nightly" not in command:
            return False
        # Such a pin fits one patch of torch, and a cell has the newest.
        if self.run.torch:
            names = ((each.partition("==")[0], each) for each in found.packages)
            found.packages = [name if name in COMPANIONS else each for name, each in names]
        if command.startswith("uv sync"):
            self._uv(command)
        self.run.needs.add(found)
        return found.complete

    def _uv(self, options: str) -> None:
        if "--all-extras" in options:
            self.run.needs.extras += sorted(self.project.extras)
        if lookup(self.project.pyproject, "dependency-groups", "dev") and "--no-dev" not in options:
            self.run.needs.groups.append("dev")
        if (self.repository.root / "uv.lock").is_file():
            self._unread("The choice of versions in", "uv.lock")

    def _test(self, command: str, assigned: str) -> bool:
        if (folder := self._inside()) is None:
            return False
        command = f"{assigned}{command}"
        self.run.tests.append(command if folder == "." else f"(cd {folder} && {command})")
        # The new job installs everything first.
        installed = repr((self.run.python, self.run.torch, self.run.needs.settings("test")))
        if self.tested_with not in ("", installed):
            self._unread("The change of packages before", command)
        self.tested_with = installed
        if "pull_request" in self.occasions:
            self.run.tests_on_requests.append(self.run.tests[-1])
        earlier = self.run.test_variables
        if len(self.run.tests) > 1 and earlier != self.variables:
            self._unread("The difference in variables of", command)
        self.run.test_variables = self.variables | earlier
        self._does("tests")
        return True

    def _take_secret(self, text: str) -> None:
        secrets = SECRET.findall(text)
        self.run.pypi_secret = next(
            (e for e in secrets if not re.search("(?i)user|^github_", e)), ""
        )

    def _to_pypi(self, text: str) -> bool:
        self._take_secret(text)
        if re.search(r"(?i)test\.?pypi|repository.url.*://(?!upload\.pypi\.org)", text):
            self._unread("The upload to an index other than", "PyPI")
        else:
            self._does("pypi")
        return True

    def _simple(self, command: str, depth: int) -> bool:
        """Take in one command, and say whether all of it is understood."""
        if re.fullmatch(r"(echo|printf)\b[^>|`]*", command) and "$(" not in command:
            return True
        # Such an output is the key or the folder of a cache.
        if re.fullmatch(
            r'echo "\w+=\$\((/bin/)?(date|pip cache)[^()]*\)" >> "?\$GITHUB_OUTPUT"?', command
        ):
            return True
        start = r"""(TWINE_(USERNAME|PASSWORD)=("[^"]*"|\S+) +)*(python3? -m )?"""
        if re.match(rf"{start}({known.UPLOADS['pypi']})\b(?!.*( -r |--repository[ =]))", command):
            return "publish_to" not in command and self._to_pypi(f"{command} {self.variables}")
        command = re.sub(r"^conda run (-n|--name) \S+ +|^[\w./-]*venv[\w-]*/bin/", "", command)
        if not shell.is_plain(command):
            return False
        if chosen := re.match(
            r"uv (?:python (?:install|pin)|.*(?:--python|-p))[ =](3\S+)", command
        ):
            self.run.python = _python(chosen[1]) or self.run.python
        if setting := re.fullmatch(r"export (\w+)=(\S*|\"[^\"]*\"|'[^']*')", command):
            self.variables[setting[1]] = "".join(shlex.split(setting[2]))
            return True
        if re.fullmatch(r"cd [\w./-]+", command):
            self.folder = posixpath.join(self.folder, command[3:])
            return True
        command = re.sub(r"^uv add (?!.*(?<!\S)-)", "uv pip install ", command)
        parts = re.fullmatch(rf"((?:\w+=\S* +)*)({known.UV_RUN})?(.+)", command)
        assert parts
        assigned, uv, command = parts[1], parts[2], parts[3]
        if uv and "--no-sync" not in uv:
            self._uv(uv)
        if uv and not self._install(uv.replace("uv run", "pip install -q").replace("--with ", "")):
            return False
        if measured := re.match(
            r"(python3? -m )?coverage run( --(source[ =]\S+|branch))* -m ", command
        ):
            self._does("coverage")
            command = f"python -m {command[measured.end() :]}"
        bare = re.sub(r"^python[\d.]* -m ", "", command)
        program = re.match(
            r"python[\d.]* ((\S*/)?[\w-]*(?<![a-z])tests?(?![a-z])[\w-]*\.py)( |$)", command
        )
        is_own = program and installs.is_project_file(
            self.repository.root / self.folder, program[1]
        )
        if is_own or re.match(r"(pytest|py\.test|unittest)( (?!--version)|$)", bare):
            return self._test(re.sub(r"^python[\d.]*", "python", command), assigned)
        self.run.variables |= dict(each.partition("=")[::2] for each in assigned.split())
        if re.match(r"(uv )?pip3? install |uv sync\b", bare):
            return self._install(f"{bare} ")
        if known.BUILD.fullmatch(bare) and self._inside() == ".":
            sdist, wheel = (re.search(e, bare) for e in (r"sdist| -s\b", r"wheel| -w\b"))
            self._does(*["sdist"] * bool(sdist or not wheel), *["wheel"] * bool(wheel or not sdist))
        elif re.fullmatch(r"cibuildwheel( (--output-dir \S+|\.))*", bare):
            self._does("wheel", "cibuildwheel")
        elif re.fullmatch(r"coverage (xml|report|lcov)( -[mi])*", bare):
            self._does("coverage")
        elif re.fullmatch(
            r"make (-C docs?/? )?html|mkdocs build|sphinx(-build)?( -[bM] html)?( [\w./]+){2}", bare
        ):
            self._does("docs")
        elif re.fullmatch(r"mkdocs gh-deploy( --(force|clean))*", bare):
            self._does("docs", "deploy")
        elif known.CHECK.fullmatch(bare) and self._inside() == "." and not assigned:
            self.run.checks.append(f"(cd {{project}} && {command})")
        elif re.fullmatch(rf"{self.module} --help", bare):
            self.run.checks.append(command)
        elif re.fullmatch(rf"""python3? -c ["']import {self.module}["']""", bare):
            pass
        elif not (known.HARMLESS.fullmatch(bare) or known.IN_PLACE.fullmatch(bare)):
            script = shell.behind(shlex.split(bare), self.repository.root / self.folder)
            if script is None or assigned or depth > 3:
                return False
            before = self.folder, dict(self.variables)
            self._script(script, command, depth + 1)
            self.folder, self.variables = before
        return True

    def _script(self, script: str, name: str, depth: int = 0) -> None:
        if (commands := shell.commands(script)) is None:
            self._not_understood("The script", name or script, script)
        for command in commands or ():
            command = shell.with_variables(command, self.variables)
            try:
                understood = self._simple(command, depth)
            except (ValueError, OSError):
                understood = False
            if not understood:
                self._not_understood("The command", command)
            self.run.variables |= self.variables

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
            self.run.python = _python(version) or self.run.python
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
            return not own and (bool(_python(version)) or version in ("3.x", "3"))
        if re.fullmatch(r"nick-(fields|invision)/retry", name):
            self._does("retry")
            self._script(given.get("command", ""), "")
            return given.get("new_command_on_retry") is None
        if name == "pypa/gh-action-pypi-publish":
            return self._to_pypi(str(given))
        if name == "pypa/cibuildwheel":
            self._does("wheel", "cibuildwheel")
            return given.keys() <= {"output-dir"}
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
        self.variables = variables | self._filled(step.get("env"))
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
        for check in () if run.tests else run.checks:
            self._unread("The check", check)
        minutes = job.filled(job.body.get("timeout-minutes"), self.leg)
        if run.tests and minutes.isdecimal() and float(minutes) > 60:
            self._unread("The setting", f"timeout-minutes: {minutes}")
        return run


def of(job: WorkflowJob, project: Project, repository: Checkout) -> list[Run]:
    return [_Reader(job, leg, project, repository).read() for leg in job.every_leg]
