"""Loads a wheel's libraries on the oldest system that its tag claims."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchship import platforms
from torchship.core import cache, files, process
from torchship.core.errors import NoMatchError, TorchshipError
from torchship.model.cell import Platform
from torchship.platforms.interfaces import Launch, OldSystem
from torchship.testing import loading, wheels
from torchship.testing.clean_view import CleanView
from torchship.testing.loading import ProbeEvent, ProbeRequest
from torchship.testing.targets import Target
from torchship.testing.workspace import Workspace

UNCHECKED = "Not loaded on the oldest system"


@dataclass
class LoadResult:
    """The error of each library that does not load there, and what could not be checked."""

    errors: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _fetch(system: OldSystem, platform: Platform) -> Path:
    """The folder of the system's packages. There is no solve, since they are to stand alone."""
    root = cache.CONDA.folder() / f"tool-{files.fingerprint(system.packages, str(platform))}"
    with files.locked(str(root)):
        if not (root / "ready").exists():
            from torchship.environment import conda

            packages = []
            for spec in system.packages:
                if not (builds := conda.search(spec, platform)):
                    raise NoMatchError(f"conda-forge has no {spec} for {platform}.")
                packages.append(max(builds, key=lambda each: (each.version, each.build_number)))
            conda.install(packages, root, afresh=True)
        (root / "ready").touch()
    return root


def prefetch(target: Target) -> None:
    """Download the systems that the wheels will be loaded on. `check` reports a failure."""
    for wheel in filter(wheels.libraries, target.wheels):
        system, _ = platforms.host().oldest_system(wheel.file_name.platforms, target.platform)
        if system:
            with suppress(TorchshipError):
                _fetch(system, target.platform)


def _starts(launch: Launch, workspace: Workspace, timeout: float) -> bool:
    argv: process.Argv = [*launch.argv, workspace.environment.python, "-c", "import ctypes"]
    with suppress(TorchshipError):
        return process.capture(argv, env=workspace.variables, timeout=timeout or None).ok
    return False


def _load(
    workspace: Workspace,
    view: CleanView,
    launch: Launch,
    libraries: Sequence[str],
    request: ProbeRequest,
    timeout: float,
) -> list[ProbeEvent]:
    """Load the libraries. torch is imported only if one does not load without it."""
    start: process.Argv = [*launch.argv, workspace.environment.python, *view.start, "run"]
    asked: ProbeRequest = {**request, "libraries": libraries, "imports": []}
    asked["load_first"] = list(map(str, launch.load_first))
    events = loading.probe(workspace, {**asked, "torch": False, "packages": []}, timeout, start)
    if any(event.get("error") for event in events):
        return loading.probe(workspace, asked, timeout, start)
    return events


def _judge(
    events: Sequence[ProbeEvent], system: OldSystem, launch: Launch, site: Path
) -> LoadResult:
    found, host = LoadResult(), platforms.host()
    for event in events:
        if event["event"] == "torch" and event["error"]:
            reason = event["error"].replace(f"{site}/", "").splitlines()[-1]
            return LoadResult(
                notes=[f"{UNCHECKED}: torch does not import on {system.name}: {reason}"]
            )
    results = [event for event in events if event["event"] == "result"]
    own = [event["name"] for event in results]
    for event in results:
        name, error = event["name"].removeprefix(f"{site}/"), event["error"]
        fault, said = host.load_fault(error), error.replace(f"{site}/", "")
        # The old system has only the C and C++ libraries, and the machine's others are too new.
        if fault.missing or (fault.needed_by and fault.needed_by not in own):
            found.notes.append(f"{UNCHECKED}: {name} needs more than {system.name}: {said}")
        elif error:
            parts = (f"On {system.name}, which its tag allows: {said}", fault.advice)
            found.errors[event["name"]] = "\n".join(filter(None, (*parts, event["output"])))
        elif not set(map(str, launch.proof)) <= set(event["mapped"]):
            found.notes.append(f"{UNCHECKED}: {name} took this machine's own libraries.")
    return found


def check(
    workspace: Workspace,
    view: CleanView,
    system: OldSystem,
    platform: Platform,
    libraries: Sequence[str],
    request: ProbeRequest,
    timeout: float,
) -> LoadResult:
    """Load the libraries on `system`.

    `libraries` have loaded on this machine. `request` is the one that they loaded with.
    """
    try:
        launch = platforms.host().launch_on(_fetch(system, platform))
    except TorchshipError as error:
        note = f"{UNCHECKED}: {system.name} could not be fetched. {error.message}"
        return LoadResult(notes=[note])
    variables, _ = platforms.host().without_search_paths(workspace.variables, lambda _: False)
    # The old system has no locales.
    workspace = replace(workspace, variables={**variables, "PYTHONUTF8": "1"})
    if not (launch and _starts(launch, workspace, timeout)):
        note = f"{UNCHECKED}: this environment's Python does not start on {system.name} here."
        return LoadResult(notes=[note])
    events = _load(workspace, view, launch, libraries, request, timeout)
    return _judge(events, system, launch, workspace.environment.site_packages)
