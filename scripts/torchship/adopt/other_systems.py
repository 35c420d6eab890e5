"""Carries over a repository's jobs for macOS and Windows, and the settings that differ there."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from torchship.adopt import from_cibuildwheel, from_test_infra
from torchship.adopt.migration import Migration
from torchship.adopt.old_workflows import BUILDS, TESTS, WorkflowJob
from torchship.adopt.survey import Survey
from torchship.model.cell import Platform, System

_SYSTEMS: dict[System, str] = {"macos": "macOS", "windows": "Windows"}
_OTHER_PROCESSOR = re.compile(r"macos-1[0-3]\b|macos-[\w.]+-(intel|large)|windows[\w.-]*arm|win32")
# One system's value of these may well break another's build.
_OWN_TO_A_SYSTEM = (
    *("environment", "pre-script", "post-script", "config-settings", "build-requirements"),
    *("test-environment", "before-test", "smoke-test-script"),
)


def _builds_on(job: WorkflowJob, system: System) -> bool:
    return system in from_test_infra.systems_of(job) or bool(job.does(BUILDS) and job.legs[system])


def _served(jobs: Sequence[WorkflowJob], system: System, migration: Migration) -> list[WorkflowJob]:
    """The jobs that build or test there, on a processor that torchship has."""
    found = []
    for job in (job for job in jobs if job.legs[system]):
        runners = [job.runner(leg).lower() for leg in job.legs[system]]
        others = list(filter(_OTHER_PROCESSOR.search, runners))
        if not (_builds_on(job, system) or job.does(TESTS)):
            continue
        if others:
            why = f"Keep that job: torchship has only {Platform.parse(system)} there."
            migration.leave(job.file, f"{_SYSTEMS[system]} on another processor", why)
        found += [job] if others != runners else []
    return found


def _settings_on(system: System, found: Survey, jobs: Sequence[WorkflowJob]) -> Migration:
    own = Migration()
    from_cibuildwheel.carry(found.project, jobs, own, system)
    from_test_infra.carry_build(found.project.directory, jobs, own, system)
    return own


def _split(own: dict[System, Migration], migration: Migration) -> dict[System, dict[str, Any]]:
    """Take what is not the same everywhere out of the general settings, and give it by system."""
    changes: dict[System, dict[str, Any]] = {system: {} for system in own}
    for key in _OWN_TO_A_SYSTEM:
        values = {system: each.settings.get(key) for system, each in own.items()}
        if any(value != values["linux"] for value in values.values()):
            migration.settings.pop(key, None)
            migration.carried.pop(key, None)
            for system in filter(values.get, values):
                changes[system][key] = values[system]
    for system, each in own.items():
        if each.settings.get("test-command") not in (None, migration.settings.get("test-command")):
            changes[system]["test-command"] = each.settings["test-command"]
    return changes


def carry(found: Survey, jobs: Sequence[WorkflowJob], migration: Migration) -> None:
    """Carry over the other systems.

    Call it after the settings of cibuildwheel and test-infra, and before any others.
    """
    served = {system: own for system in _SYSTEMS if (own := _served(jobs, system, migration))}
    if found.cuda and not found.cpu and (own := served.pop("macos", [])):
        migration.leave(own[0].file, "macOS", "The project needs CUDA, which no Mac has.")
    if not served:
        return
    source = next(iter(served.values()))[0].file
    linux = str(migration.inputs.get("platform", Platform()))
    migration.carry_input(
        source, "platform", ",".join([linux, *map(str, map(Platform.parse, served))])
    )
    systems: list[System] = ["linux", *served]
    settings = {system: _settings_on(system, found, jobs) for system in systems}
    changes = _split(settings, migration)
    for system, users in served.items():
        migration.left += [line for line in settings[system].left if line not in migration.left]
        # Users are not handed wheels that the project has only ever tested.
        if found.compiled and not any(_builds_on(job, system) for job in users):
            changes[system]["publish"] = False
    entries = [{"select": f"platform:{name}", **each} for name, each in changes.items() if each]
    migration.carry(source, "overrides", entries)
