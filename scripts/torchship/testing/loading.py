"""Loads a wheel's shared objects, imports its packages, and explains what goes wrong."""

from __future__ import annotations

import fnmatch
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from packaging.version import InvalidVersion, Version

from torchship import platforms
from torchship.core import files, process, report
from torchship.core.errors import RefusedError, UserCommandError
from torchship.platforms.interfaces import LoadFault
from torchship.testing import public_modules, results, wheels
from torchship.testing.commands import LoadOptions
from torchship.testing.results import Case, Kind, Results
from torchship.testing.targets import Target
from torchship.testing.workspace import GUEST, Workspace
from torchship.wheelfile.torch_use import minor_in, one_for_each_minor

NEEDS_DRIVER = "Needs a GPU driver"
SLOW = "Raise test-timeout if it is only slow."


class ProbeRequest(TypedDict):
    """What guest/probe.py is to load and import."""

    torch: bool
    site: str
    libraries: Sequence[str]
    imports: Sequence[str]
    packages: Sequence[str]
    # For a merged wheel's copy of a library, the path that names its module.
    places: NotRequired[dict[str, str]]
    load_first: NotRequired[Sequence[str]]


class ProbeEvent(TypedDict, total=False):
    """One line of a guest's log: torch's import, or the start or result of a load or import."""

    event: str
    kind: Kind
    name: str
    seconds: float
    error: str
    trace: str
    output: str
    value: Any
    has_torch: bool
    after: list[str]
    # The module that has turned the GIL on, if any.
    gil: list[str]
    # The files of libraries: in memory at the end, in memory before torch, and asked for.
    mapped: list[str]
    before_torch: list[str]
    opened: list[str]
    # These are added to what the guest wrote.
    is_extension: bool
    lent: str
    explained: bool


def read_events(log: Path) -> Iterator[ProbeEvent]:
    return cast("Iterator[ProbeEvent]", results.events(log))


def is_import_without_driver(case: Case) -> bool:
    return case.kind == "import" and case.message.startswith(NEEDS_DRIVER)


def _imports(site: Path, target: Target, options: LoadOptions) -> list[str]:
    if [name.lower() for name in options.test_imports] == ["none"]:
        return []
    return list(options.test_imports) or public_modules.find(target.wheels, site)


def _is_left_out(library: str, patterns: Sequence[str]) -> bool:
    names = (library, library.rpartition("/")[2])
    return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in patterns)


def probe(
    workspace: Workspace, request: ProbeRequest, timeout: float, start: process.Argv
) -> list[ProbeEvent]:
    """Carry out the request in the environment's Python, and return what happened.

    `start` is the command that runs a Python script.
    """
    folder = workspace.new_folder()
    again = None if platforms.host().forks() else list(map(str, start))
    (folder / "request.json").write_text(json.dumps({"start": again, **request}))
    finished = process.run(
        [*start, GUEST / "probe.py", folder / "request.json", folder / "log"],
        cwd=folder,
        env=workspace.variables,
        timeout=timeout or None,
        end_children=True,
    )
    events = list(read_events(folder / "log"))
    started = [event for event in events if event["event"] == "start"]
    doing = f"{started[-1]['kind'].title()}ing {started[-1]['name']}" if started else "Python"
    finished.check(doing, fix=SLOW if finished.timed_out else "")
    return events


def _uses_torch_classes(library: Path) -> bool:
    """Whether the library uses torch's C++ API.

    c10 is in the mangled name of nearly all that torch's C++ API exports.
    """
    return public_modules.holds(library, b"3c10")


def _check_torch(found: ProbeEvent, target: Target, site: Path) -> None:
    if found["error"]:
        raise UserCommandError(
            "torch cannot be imported in the test environment.",
            details=[found["trace"], found["error"]],
        )
    abi, version = found["value"]["cxx11_abi"], found["value"]["version"]
    for wheel in target.wheels:
        # Only libstdc++ has two.
        if (
            not wheel.record
            or target.platform.system != "linux"
            or abi in (None, wheel.record.cxx11_abi)
        ):
            continue
        if not any(map(_uses_torch_classes, wheels.library_files(wheel, site).values())):
            continue
        raise RefusedError(
            f"{wheel.path.name} was built with the C++11 ABI {'off' if abi else 'on'}, and this "
            f"torch {version} has it {'on' if abi else 'off'}.",
            fix="Test on the very torch it was built against, or build against this one.",
        )


def _explanation(event: ProbeEvent, fault: LoadFault, target: Target, torch_version: str) -> str:
    error, binaries = event["error"], platforms.binary_format(target.platform)
    if event.get("explained"):
        return ""
    missing = event.get("lent") or fault.missing
    of_torch = fault.torch_symbol or binaries.library(missing).is_torch
    if of_torch and event.get("is_extension"):
        return (
            "No package of the wheel imports this extension, so users import it themselves. Add "
            "one that has `import torch` first: that loads torch's libraries."
        )
    if of_torch and event.get("has_torch") is False:
        return "Put `import torch` before the extension's import: that loads torch's libraries."
    if missing:
        unnamed = "" if missing in error.lower() or missing in error else f"It needs {missing}. "
        return (
            f"{unnamed}Bundle that library, or import the package that loads it first. If users "
            "are to install it themselves, name it in repair-exclude."
        )
    if fault.torch_symbol:
        built = target.recorded_torch
        return (
            f"torch {torch_version} lacks this symbol"
            f"{f', and the wheel was built against {built.version}' if built else ''}. "
            "`torchship audit-wheel --against-torch` lists all that are missing."
        )
    if "No module named" in error:
        return "Users have only the wheel and its requirements, so their import fails too."
    return fault.advice


def _case(event: ProbeEvent, site: Path, target: Target, torch_version: str) -> Case:
    name = files.relative(event["name"], site) if event["kind"] == "load" else event["name"]
    kind, seconds = event["kind"], event.get("seconds", 0)
    title = f"{kind} {name}"
    if not (error := event["error"].replace(f"{site}{os.sep}", "")):
        return Case(title, "passed", seconds=seconds, kind=kind)
    own = [e for wheel in target.wheels for e in wheels.library_files(wheel, site).values()]
    if (fault := platforms.host().load_fault(error, own)).driver:
        reason = f"{NEEDS_DRIVER} ({fault.driver}): {title}"
        return Case(title, "skipped", reason, seconds, kind=kind)
    parts = (
        error,
        _explanation(event, fault, target, torch_version),
        event.get("trace"),
        event["output"],
    )
    return Case(title, "failed", "\n".join(filter(None, parts)), seconds, kind=kind)


def _agrees(stated: str, version: Version) -> bool:
    try:
        return Version(stated) in (version, Version(version.public))
    except InvalidVersion:
        return False


def _doubts(event: ProbeEvent, site: Path, target: Target) -> Iterator[str]:
    name, stated = event["name"], event.get("value")
    if after := event.get("after"):
        siblings = ", ".join(files.relative(sibling, site) for sibling in after)
        yield (
            f"{files.relative(name, site)} loads only after {siblings}. Importing the package "
            "does not see to that: link it to them, with an RPATH."
        )
    for wheel in target.wheels:
        if stated and name in wheel.imports and not _agrees(stated, wheel.version):
            yield (
                f"{name}.__version__ is {stated}, and the wheel's version is {wheel.version}. "
                "Read it from importlib.metadata, or from BUILD_VERSION."
            )


def _gil(events: Sequence[ProbeEvent], target: Target) -> tuple[list[str], list[str]]:
    """Warnings of the wheels' modules that turn the GIL on, and notes on others that do."""
    warnings, notes = [], []
    loads = (event for event in events if event.get("kind") == "load")
    for module in sorted({name for event in loads for name in event.get("gil", ())}):
        stems = tuple(module.replace(".", "/") + end for end in (".", "/__init__."))
        owner = next((w for w in target.wheels if any(f.startswith(stems) for f in w.files)), None)
        message = f"[gil] Importing {module} turns the GIL on in free-threaded Python."
        if owner is None:
            notes.append(
                f"{module}, of another package, turns the GIL on. That hides whether the wheel's "
                "own modules would."
            )
        elif owner.record and "gil" in owner.record.waived:
            report.notice(f"Waived: {message}")
        else:
            warnings.append(
                f"{message} If it is thread-safe, declare that: py::mod_gil_not_used() in "
                "pybind11, freethreading_compatible=True in Cython, or Py_MOD_GIL_NOT_USED in C. "
                'If not, build with waive = ["gil"].'
            )
    return warnings, notes


def _for_other_torches(libraries: Mapping[str, Path], torch_version: str) -> list[str]:
    """The libraries for other torches, in a wheel with one for each minor, this one among them."""
    if not torch_version or len(set(filter(None, map(minor_in, libraries)))) < 2:
        return []
    minors = one_for_each_minor(each for each in libraries if _uses_torch_classes(libraries[each]))
    others = [e for e in minors if minors[e].release != Version(torch_version).release[:2]]
    return others if len(others) < len(minors) else []


def request(
    site: Path, target: Target, options: LoadOptions, torch_version: str
) -> tuple[ProbeRequest, list[Case]]:
    """What the probe is to do, and the libraries that it is to leave out."""
    libraries = dict(
        pair for each in target.wheels for pair in wheels.library_files(each, site).items()
    )
    left_out = dict.fromkeys(
        _for_other_torches(libraries, torch_version), "For another version of torch"
    )
    skipped = (each for each in libraries if _is_left_out(each, options.test_skip_libraries))
    left_out |= dict.fromkeys(skipped, "In test-skip-libraries")
    imports = _imports(site, target, options)
    asked: ProbeRequest = {
        "torch": bool(torch_version),
        "site": str(site),
        "libraries": [str(file) for each, file in libraries.items() if each not in left_out],
        "places": {str(file): str(site / each) for each, file in libraries.items()},
        "imports": imports,
        "packages": imports,
    }
    return asked, [Case(f"load {n}", "skipped", why, kind="load") for n, why in left_out.items()]


def lend_runtime(events: Sequence[ProbeEvent], *workspaces: Workspace) -> str:
    """Give the workspaces a C++ runtime if that cures an error, and return a warning of it."""
    errors = "\n".join(event.get("error", "") for event in events)
    prefix, folder = workspaces[0].environment.prefix, workspaces[0].new_folder()
    warning, paths = platforms.host().lend_runtime(prefix, errors, folder)
    for workspace in workspaces:
        for name, path in paths.items():
            known = workspace.variables.get(name)
            workspace.variables[name] = f"{path}{os.pathsep}{known}" if known else path
    return warning


def explain(
    events: Sequence[ProbeEvent], site: Path, target: Target, torch_version: str
) -> tuple[Results, list[str]]:
    """The results and warnings."""
    warnings, notes = _gil(events, target)
    found = Results(notes=notes)
    for event in events:
        if event["event"] == "torch":
            _check_torch(event, target, site)
            if target.is_for_gpu and not event["value"]["devices"]:
                found.notes.append(
                    f"No GPU: the libraries of this {target.variant} wheel were loaded where they "
                    "need no driver, and none of its kernels ran. Test on a GPU runner for that."
                )
        elif event["event"] == "result":
            found.cases.append(_case(event, site, target, torch_version))
            warnings += _doubts(event, site, target)
    return found, warnings


def check(
    workspace: Workspace, target: Target, options: LoadOptions, torch_version: str, timeout: float
) -> tuple[Results, list[str]]:
    """Load and import after torch, with all that the environment holds, as a docs build does."""
    site, start = workspace.environment.site_packages, [workspace.environment.python]
    target = target.beside(site) if torch_version else target
    asked, skipped = request(site, target, options, torch_version)
    events = probe(workspace, asked, timeout, start)
    if warning := lend_runtime(events, workspace):
        events = probe(workspace, asked, timeout, start)
    found, warnings = explain(events, site, target, torch_version)
    found.cases += skipped
    return found, [warning, *warnings] if warning else warnings
