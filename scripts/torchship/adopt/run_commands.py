"""Reads the shell commands of an old job. What is not understood is noted, never passed over."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from torchship.adopt import installs, known, shell
from torchship.adopt.migration import obstacle, text_of
from torchship.adopt.old_workflows import TESTS
from torchship.adopt.repository import Checkout
from torchship.adopt.runs import SECRET, Run
from torchship.core.errors import BadInputError
from torchship.environment import uv_lock
from torchship.model.requirements import COMPANIONS
from torchship.project.facts import Project, lookup

_PYTHON = re.compile(r"(?:cp|py|python)?([23])\.?(\d{1,2})(?:\.(?:\d+|x))?(t?)")


def python_of(text: str) -> str:
    found = _PYTHON.fullmatch(text.strip())
    return f"{found[1]}.{found[2]}{found[3]}" if found else ""


def _short(text: str) -> str:
    """One line of it, without what may be a password."""
    line = re.sub(r"://\S*@|(?i:token|password|secret|key)=\S+|(?<!mkdir) -p \S+", " ...", text)
    line = "".join(filter(str.isprintable, " ".join(line.split())))
    return line if len(line) <= 70 else f"{line[:67]}..."


class CommandReader:
    """Fills `run`. `occasions`, `variables` and `folder` are those of the current command."""

    def __init__(self, run: Run, project: Project, repository: Checkout) -> None:
        self.run, self.project, self.repository = run, project, repository
        self.occasions = run.occasions
        self.variables: dict[str, str] = {}
        self.unexported: dict[str, str] = {}
        self.folder = "."
        self.tested_with = ""
        self.copied: list[str] = []
        self.module = re.escape(project.name.replace("-", "_"))

    def _unread(self, what: str, text: object) -> None:
        self.run.unread.append(f"{what} `{_short(str(text))}` is not carried over.")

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

    def _cibuildwheel(self, folder: str) -> bool:
        """Whether that folder is the project's, and not another package's."""
        self._does("wheel", "cibuildwheel")
        return posixpath.normpath(posixpath.join(self.folder, folder)) == (
            self.repository.subfolder or "."
        )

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
        if (lock := self.project.directory / uv_lock.NAME).is_file():
            self._follow(lock)
        elif (self.repository.root / uv_lock.NAME).is_file():
            self._unread("The choice of versions in", uv_lock.NAME)

    def _follow(self, lock: Path) -> None:
        try:
            pins = uv_lock.pins(text_of(lock), lock)
        except BadInputError:
            self._unread("The choice of versions in", lock.name)
            return
        self.run.needs.files.append(lock.name)
        if torches := [each.version for each in pins if each.name == "torch"]:
            self.run.torch = self.run.torch or torches[-1]

    def _test(self, command: str, assigned: str) -> bool:
        # A folder that the checkout lacks was made by a step that is not carried over.
        if (folder := self._inside()) is None or not (self.project.directory / folder).is_dir():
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
        if len(self.run.tests) - len(self.copied) > 1 and earlier != self.variables:
            self._unread("The difference in variables of", command)
        self.run.test_variables = self.variables | earlier
        self._does("tests")
        return True

    def _copy(self, assigned: str, command: str, script: str | None) -> bool:
        """Keep one of the project's own programs as a part of the test command, if it can be."""
        if not (own := known.OWN_PROGRAM.fullmatch(command)) or known.DOCS_BUILD.fullmatch(command):
            return False
        name = own["file"] or posixpath.join(own["folder"] or ".", "Makefile")
        if self._inside() != "." or not installs.is_project_file(self.project.directory, name):
            return False
        text = f"{command}\n{script or text_of(self.project.directory / name)}"
        if (
            self.occasions != self.run.occasions
            or SECRET.search(str(self.variables))
            or re.search(known.NOT_FOR_TESTS, text)
            or obstacle(text, self.project.directory)
        ):
            return False
        command = re.sub(r"^python[\d.]*", "python", command)
        if script and re.search(TESTS, script):
            return self._test(command, assigned)
        self.copied.append(assigned + command)
        self.run.tests.append(self.copied[-1])
        if "pull_request" in self.occasions:
            self.run.tests_on_requests.append(self.copied[-1])
        self.run.variables |= self.variables
        return True

    def _settle_copies(self) -> None:
        """A job with no tests has no test command that could hold its programs."""
        if self.run.tests == self.copied:
            self.run.tests, self.run.tests_on_requests = [], []
            self.occasions = self.run.occasions
            for command in self.copied:
                self._not_understood("The command", command)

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
            self.run.python = python_of(chosen[1]) or self.run.python
        if setting := re.fullmatch(r"export (\w+)=(\S*|\"[^\"]*\"|'[^']*')", command):
            self.variables[setting[1]] = "".join(shlex.split(setting[2]))
            return True
        if setting := re.fullmatch(r"(\w+)=([\w.+-]*|\"[\w .+-]*\")", command):
            names = self.variables if setting[1] in self.variables else self.unexported
            names[setting[1]] = setting[2].strip('"')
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
        script = shell.behind(shlex.split(bare), self.repository.root / self.folder)
        is_readable = script is not None and shell.commands(script) is not None
        if not is_readable and self._copy(assigned, command, script):
            return True
        self.run.variables |= dict(each.partition("=")[::2] for each in assigned.split())
        if re.match(r"(uv )?pip3? install |uv sync\b", bare):
            return self._install(f"{bare} ")
        if known.BUILD.fullmatch(bare) and self._inside() == ".":
            sdist, wheel = (re.search(e, bare) for e in (r"sdist| -s\b", r"wheel| -w\b"))
            self._does(*["sdist"] * bool(sdist or not wheel), *["wheel"] * bool(wheel or not sdist))
        elif named := re.fullmatch(r"cibuildwheel(?: --output-dir \S+| ([\w.][\w./-]*))*", bare):
            return self._cibuildwheel(named[1] or ".")
        elif re.fullmatch(r"coverage (xml|report|lcov)( -[mi])*", bare):
            self._does("coverage")
        elif known.DOCS_BUILD.fullmatch(bare):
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
            if script is None or assigned or depth > 3:
                return False
            before = self.folder, dict(self.variables), self.unexported
            self.unexported = {}
            self._script(script, command, depth + 1)
            self.folder, self.variables, self.unexported = before
        return True

    def _script(self, script: str, name: str, depth: int = 0) -> None:
        if (commands := shell.commands(script)) is None:
            self._not_understood("The script", name or script, script)
        self._commands(commands or (), depth)

    def _branch(self, branch: shell.Branch, depth: int) -> None:
        condition = shell.with_variables(branch.condition, self.variables | self.unexported)
        if (answer := shell.holds(condition, self.repository.root / self.folder)) is None:
            self._not_understood("The branch", f"if {condition}", branch.text)
        else:
            self._commands(branch.then if answer else branch.otherwise, depth)

    def _commands(self, commands: Sequence[str | shell.Branch], depth: int) -> None:
        for each in commands:
            if isinstance(each, shell.Branch):
                self._branch(each, depth)
                continue
            command = shell.with_variables(each, self.variables | self.unexported)
            try:
                understood = self._simple(command, depth)
            except (ValueError, OSError):
                understood = False
            if not understood:
                self._not_understood("The command", command)
            self.run.variables |= self.variables
