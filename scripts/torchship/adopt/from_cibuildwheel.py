"""Carries over [tool.cibuildwheel], cibuildwheel.toml and the CIBW_ variables of workflows."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from torchship.adopt import installs
from torchship.adopt.from_matrices import is_supported
from torchship.adopt.migration import Migration, listed, obstacle, table
from torchship.adopt.old_workflows import WorkflowJob
from torchship.model.cell import System
from torchship.project.facts import Project, lookup

_OTHER_SYSTEM = re.compile(r"macos|windows|linux$|ios|android|pyodide|musllinux|i686|pypy")
_NEEDLESS = re.compile(
    r"build-verbosity|build-frontend|container-engine|environment-pass|enable|test-sources"
    r"|manylinux-.*-image|free-threaded-support|prerelease-pythons"
)
_ADVICE = {
    "repair-wheel-command": "The repair is built in, and repair-exclude names more to leave out.",
    "dependency-versions": "Use lock-file.",
    "overrides": "Write torchship's own overrides.",
    "test-skip": "Every cell is tested. exclude drops a cell.",
}
_LISTS = ("test-extras", "test-groups")
# Each with our key for it, in the order in which cibuildwheel runs them.
_SCRIPTS = {
    "before-all": "pre-script",
    "before-build": "pre-script",
    "before-test": "before-test",
    "test-requires": "before-test",
}


def _for(system: System, options: dict[str, Any]) -> dict[str, Any]:
    ending = f"-{system}"
    own = {key.removesuffix(ending): each for key, each in options.items() if key.endswith(ending)}
    merged = options | table(options.get(system)) | own
    return {key: value for key, value in merged.items() if not _OTHER_SYSTEM.search(key)}


def _of_job(job: WorkflowJob, system: System) -> dict[str, Any]:
    variables = dict(job.environment)
    for step in job.steps:
        variables |= table(step.get("env"))
    options = {
        name.removeprefix("CIBW_").lower().replace("_", "-"): job.resolved(value, system)
        for name, value in variables.items()
        if name.startswith("CIBW_")
    }
    return _for(system, options)


def _options(
    project: Project, jobs: Sequence[WorkflowJob], migration: Migration, system: System
) -> dict[str, tuple[str, Any]]:
    """Each option with its source. As in cibuildwheel, a variable outranks the file."""
    own = project.directory / "cibuildwheel.toml"
    sources = [
        (name, _for(system, table(lookup(document, "tool", "cibuildwheel"))))
        for name, document in (
            ("[tool.cibuildwheel]", project.pyproject),
            (own.name, migration.read(own)),
        )
    ]
    for job in reversed(jobs):
        if job.legs[system]:
            sources.append((f"CIBW_ in {job.file}", _of_job(job, system)))
    found: dict[str, tuple[str, Any]] = {}
    for source, options in sources:
        for key, value in options.items():
            if _NEEDLESS.fullmatch(key):
                continue
            if key in found and "${{" in str(value) and key != "environment":
                migration.leave(source, key, obstacle(value, project.directory))
            else:
                if key in found and found[key][1] != value:
                    reason = (
                        f"It is {found[key][1]!r} there, but {value!r} in "
                        f"{'another job' if source == found[key][0] else source}, which was taken. "
                        "If some cells need the first, add an entry of overrides."
                    )
                    migration.leave(found[key][0], key, reason)
                found[key] = source, value
    return found


def _words(value: Any) -> list[str]:
    return " ".join(map(str, listed(value))).split()


def _pairs(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        yield from ((name, str(each)) for name, given in value.items() for each in listed(given))
        return
    written = " ".join(map(str, listed(value)))
    for word in shlex.split(re.sub(r"\$\{\{.*?\}\}|\$\(.*?\)", "$COMPUTED", written)):
        name, equals, text = word.partition("=")
        if equals:
            yield name, text


def _pythons(value: Any) -> list[str]:
    """The Pythons that build selectors name; empty unless each selector names its own."""
    found = []
    for selector in _words(value):
        match = re.match(r"cp(\d*)(?:\{([\dt,]+)\}|(t?))[-*]", selector)
        if not match:
            return []
        found += [match[1] + end for end in (match[2] or match[3]).split(",")]
    valid = all(re.fullmatch(r"3[0-9]{1,2}t?", each) for each in found)
    return [f"3.{each[1:]}" for each in found] if valid else []


def _command(value: Any) -> str:
    return " && ".join(map(str, listed(value))).replace("{package}", "{project}")


def _script(migration: Migration, source: str, key: str, value: Any, directory: Path) -> str:
    """What must still run as a command, once the requirements are carried over."""
    command = _command(value)
    if key == "test-requires" and "${{" not in command:
        words = shlex.join(map(str, value)) if isinstance(value, list) else " ".join(_words(value))
        command = f"pip install {words}"
    found = installs.of(command, directory)
    if found.complete:
        test = _SCRIPTS[key] == "before-test"
        migration.carry(source, f"{'test' if test else 'build'}-requirements", found.packages)
        migration.carry(source, f"{'test-' if test else ''}requirements-files", found.files)
    elif why := obstacle(command, directory):
        migration.leave(source, key, why)
    else:
        return command.replace("{project}", ".").strip()
    return ""


def _in_turn(commands: Sequence[str]) -> str:
    """The commands as one.

    Each had a shell of its own, so a `cd` or an `exit` in one does not reach the next.
    """
    if len(commands) == 1:
        return commands[0]
    return " && ".join(f"(\n{c}\n)" if re.search(r"[#\n]", c) else f"( {c} )" for c in commands)


def _selection(migration: Migration, source: str, key: str, value: Any, project: Project) -> None:
    words = [word for word in _words(value) if not re.search(r"win|mac|musl|i686|^[gp]p", word)]
    if key == "archs":
        if "aarch64" in words:
            both = "linux-aarch64" if words == ["aarch64"] else "linux-x86_64,linux-aarch64"
            migration.carry_input(source, "platform", both)
        if others := set(words) - {"aarch64", "x86_64", "auto", "auto64", "native"}:
            migration.leave(source, f"archs {' '.join(sorted(others))}", "Set platform.")
    elif key == "build" and (pythons := _pythons(words)):
        migration.carry(source, "python-version", pythons)
    elif key == "skip" and (pythons := _pythons(words)) and all(w[-2:] == "-*" for w in words):
        if possible := [each for each in pythons if is_supported(project, each)]:
            migration.carry(source, "exclude", [f"python_version:{','.join(possible)}"])
    elif any(re.search(r"cp[\d{?*]|\$|aarch64|x86", word) for word in words):
        migration.leave(source, key, "Choose the cells with python-version, include and exclude.")


def _option(migration: Migration, source: str, key: str, value: Any, project: Project) -> None:
    directory = project.directory
    command = _command(value)
    if key in ("environment", "test-environment"):
        migration.carry_variables(source, key, list(_pairs(value)))
    elif key in ("build", "skip", "archs"):
        _selection(migration, source, key, value, project)
    elif key in _ADVICE:
        migration.leave(source, key, _ADVICE[key])
    elif "${{" in command:
        migration.leave(source, key, obstacle(command, directory))
    elif key in _LISTS:
        migration.carry_names(source, key, value)
    elif key == "config-settings":
        migration.carry(source, key, [f"{name}={text}" for name, text in _pairs(value)])
    elif key != "test-command":
        migration.leave(source, key, "It has no counterpart.")
    elif why := obstacle(command, directory):
        migration.leave(source, key, why)
    else:
        migration.carry(source, key, command.replace("{wheel}", "$TORCHSHIP_WHEEL").strip())


def carry(
    project: Project, jobs: Sequence[WorkflowJob], migration: Migration, system: System = "linux"
) -> None:
    options, scripts = _options(project, jobs, migration, system), {}
    for key, (source, value) in options.items():
        if key == "archs" and system != "linux":
            built = {"auto", "auto64", "native", "arm64" if system == "macos" else "amd64"}
            if others := " ".join(e for e in _words(value) if e.lower() not in built):
                migration.leave(source, f"archs {others}", f"torchship has none on {system}.")
        if not value or (system != "linux" and key in ("archs", "build", "skip")):
            continue
        if system == "windows" and re.search(r"%\w+%|\w\\\w", " ".join(map(str, listed(value)))):
            migration.leave(source, key, "It is written for cmd.exe, and commands run in bash.")
            continue
        with suppress(ValueError):
            if key in _SCRIPTS:
                scripts[key] = _script(migration, source, key, value, project.directory)
            else:
                _option(migration, source, key, value, project)
            continue
        migration.leave(source, key, "Its quotes do not match.")
    for ours in dict.fromkeys(_SCRIPTS.values()):
        if keys := [key for key in _SCRIPTS if _SCRIPTS[key] == ours and scripts.get(key)]:
            migration.carry(options[keys[0]][0], ours, _in_turn([scripts[key] for key in keys]))
