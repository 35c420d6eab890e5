"""What a new user meets: the wheel's libraries and packages, with only what it declares."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchship import platforms
from torchship.core import files, process, report, threads
from torchship.platforms.interfaces import OldSystem
from torchship.pytorch import installed
from torchship.testing import clean_view, loading, old_system, public_modules, required_gpu, wheels
from torchship.testing.clean_view import CleanView, DeclaredPackages
from torchship.testing.commands import TestOptions
from torchship.testing.loading import ProbeEvent, ProbeRequest
from torchship.testing.results import Results
from torchship.testing.targets import Target
from torchship.testing.workspace import Workspace


@dataclass
class ImportReport:
    """The results of loading and importing, and the warnings to show with them."""

    results: Results
    warnings: list[str] = field(default_factory=list)


def _ending(finished: process.Finished) -> str:
    if finished.crash:
        return f"crashed with {finished.crash}"
    return f"ended the process with exit code {finished.returncode}"


def _import_first(workspace: Workspace, view: CleanView, name: str, timeout: float) -> ProbeEvent:
    folder, started = workspace.new_folder(), time.monotonic()
    finished = process.run(
        [workspace.environment.python, *view.start, "import", name, folder / "log"],
        cwd=folder,
        env=workspace.variables,
        timeout=timeout or None,
        end_children=True,
    )
    if finished.timed_out:
        finished.check(f"Importing {name}", fix=loading.SLOW)
    unfinished: ProbeEvent = {"error": _ending(finished)}
    result = next(loading.read_events(folder / "log"), unfinished)
    if not (result["error"] or finished.ok):
        result["error"] = f"imports, and then {_ending(finished)} as Python shut down"
    seconds, output = time.monotonic() - started, "\n".join(finished.tail)
    known: ProbeEvent = {"event": "result", "kind": "import", "name": name, "error": ""}
    return {**known, "seconds": seconds, "output": output, **result}


def _observe(
    workspace: Workspace, view: CleanView, request: ProbeRequest, timeout: float, *, ask_gpu: bool
) -> list[ProbeEvent]:
    """Import each package in a Python of its own, while another loads the libraries."""
    start: process.Argv = [workspace.environment.python, *view.start, "run"]

    def imports() -> list[ProbeEvent]:
        return [_import_first(workspace, view, name, timeout) for name in request["imports"]]

    def loads() -> list[ProbeEvent]:
        return loading.probe(workspace, {**request, "imports": []}, timeout, start)

    if request["libraries"] or ask_gpu:
        done, loaded = threads.each(lambda work: work(), (imports, loads))
        return [*loaded, *done]
    done = imports()
    torch_works = any(each.get("has_torch") and not each["error"] for each in done)
    return [*loads(), *done] if request["torch"] and not torch_works else done


def _without_private(
    events: Sequence[ProbeEvent], extensions: Mapping[str, Path]
) -> list[ProbeEvent]:
    """The events without the failed imports of extensions that a package loads itself.

    Compiled code can import an extension too, which shows only when it runs.
    """
    imports = [event for event in events if event.get("kind") == "import" and "error" in event]
    used = {path for event in imports if not event["error"] for path in event["mapped"]}
    private = []
    for event in imports:
        if event["error"] and (file := extensions.get(event["name"])):
            event["is_extension"] = True
            private += [event] if os.path.realpath(file) in used else []
    return [event for event in events if event not in private]


def _torch_event(events: Sequence[ProbeEvent]) -> ProbeEvent:
    return next((event for event in events if event["event"] == "torch"), ProbeEvent())


def _lent(
    events: Sequence[ProbeEvent], view: CleanView, own: Sequence[Path], conda_torch: bool
) -> None:
    """Fail each load and import that worked only through a library which users do not have."""
    real = {os.path.realpath(each): each for each in own}
    needs = {path: platforms.host().left_to_the_loader(each) for path, each in real.items()}
    # A bundled library often relies on the RPATH of the one that needs it.
    bundled = {
        os.path.normcase(real[path].name)
        for event in events
        for path in real.keys() & set(event.get("mapped", ()))
        if path != os.path.realpath(event.get("name", ""))
    }
    of_torch = set(_torch_event(events).get("mapped", ())) if conda_torch else set()

    def faults(mapped: set[str], allowed: set[str]) -> Iterator[ProbeEvent]:
        for path in sorted(real.keys() & mapped):
            for name in sorted(set(needs[path]) - bundled):
                if (file := view.lent(name, mapped)) and file not in allowed:
                    only = f"finds it only because this environment has {file}"
                    yield {"lent": name, "error": f"{real[path]} needs {name}, and {only}."}

    for event in events:
        if event["event"] == "result" and not event["error"]:
            early = faults(set(event.get("before_torch", ())), set())
            found: list[ProbeEvent] = [{**each, "has_torch": False} for each in early]
            found += faults(set(event.get("mapped", ())), of_torch)
            event.update(found[0] if found else {})


def _swallowed(events: Sequence[ProbeEvent], site: Path) -> Iterator[str]:
    """Warnings of the libraries that a package tried in vain to load.

    A package may catch the error of a library that would have loaded after torch.
    """
    passed = [event for event in events if event["event"] == "result" and not event["error"]]
    loadable = {os.path.realpath(e["name"]): e["name"] for e in passed if e["kind"] == "load"}
    for event in passed:
        for path in sorted(loadable.keys() & set(event.get("opened", ())) - set(event["mapped"])):
            yield (
                f"Importing {event['name']} fails to load {files.relative(loadable[path], site)}, "
                "and carries on without it. Put `import torch` first."
            )


def _on_old_systems(
    workspace: Workspace,
    view: CleanView,
    target: Target,
    request: ProbeRequest,
    events: Sequence[ProbeEvent],
    timeout: float,
) -> old_system.LoadResult:
    loaded = {e["name"]: e for e in events if e["event"] == "result" and not e["error"]}
    site, merged = workspace.environment.site_packages, old_system.LoadResult()
    # With each system, what it leaves open of a tag's claim.
    by_system: dict[tuple[OldSystem, str], list[str]] = defaultdict(list)
    for wheel in target.wheels:
        paths = map(str, wheels.library_files(wheel, site).values())
        if own := [path for path in paths if path in loaded]:
            system, gap = platforms.host().oldest_system(wheel.file_name.platforms, target.platform)
            if system:
                by_system[system, gap] += own
            elif gap:
                merged.notes.append(f"{old_system.UNCHECKED}: {gap}.")
    for (system, gap), own in by_system.items():
        found = old_system.check(workspace, view, system, target.platform, own, request, timeout)
        for path, error in found.errors.items():
            loaded[path].update({"error": error, "explained": True, "trace": "", "output": ""})
        if found.errors or found.notes:
            merged.notes += found.notes
        elif gap:
            merged.notes.append(f"The libraries load on the oldest system at hand: {gap}.")
        else:
            report.info(f"The libraries load on {system.name} too")
    return merged


def check(
    workspace: Workspace,
    target: Target,
    declared: DeclaredPackages,
    options: TestOptions,
    torch: str,
) -> ImportReport:
    """Load the libraries and import the packages as a new user would.

    The workspace's variables gain a C++ runtime if one is needed.
    """
    environment, site, timeout = workspace.environment, declared.site, options.test_timeout.seconds
    excluded = options.audit.repair_exclude
    view = clean_view.create(workspace, target, declared, excluded)
    users, _ = clean_view.stripped(workspace, excluded, options.test_environment)
    request, skipped = loading.request(site, target, options.loading, torch)
    found = ImportReport(Results(skipped))
    ask_gpu = bool(torch) and (bool(options.test_require_gpu) or target.is_for_gpu)
    extensions = (
        {} if options.loading.test_imports else public_modules.extensions(target.wheels, site)
    )

    def observe() -> list[ProbeEvent]:
        events = _observe(users, view, request, timeout, ask_gpu=ask_gpu)
        return _without_private(events, extensions)

    with threads.meanwhile(lambda: old_system.prefetch(target)):
        events = observe()
    callers, folders = platforms.host().without_search_paths(workspace.variables, lambda _: True)
    if _torch_event(events).get("error") and folders:
        users = replace(users, variables=callers)
        events = observe()
        found.results.notes.append(
            "torch imports only with the caller's library path, so a library there may hide one "
            "that the wheel lacks."
        )
    if warning := loading.lend_runtime(events, workspace, users):
        found.warnings.append(warning)
        events = observe()
    conda_torch = installed.is_from_conda(environment)
    _lent(events, view, list(map(Path, request["libraries"])), conda_torch)
    if conda_torch and request["libraries"]:
        found.results.notes.append(
            "This torch is conda's, so the libraries that it loads may hide one that the wheel "
            "lacks. Test on a wheel of torch for that."
        )
    if not _torch_event(events).get("error"):
        old = _on_old_systems(users, view, target, request, events, timeout)
        found.results.notes += old.notes
    explained, doubts = loading.explain(events, site, target, torch)
    found.results.add(explained)
    found.warnings += [*doubts, *_swallowed(events, site)]
    if options.test_require_gpu:
        found.results.cases += required_gpu.check(_torch_event(events), target, site, torch)
    return found
