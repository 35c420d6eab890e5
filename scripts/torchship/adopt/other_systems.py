"""Carries over a repository's jobs for Arm, macOS and Windows, and what differs there."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from torchship.adopt import from_cibuildwheel, from_test_infra
from torchship.adopt.migration import Migration
from torchship.adopt.old_workflows import BUILDS, WorkflowJob
from torchship.adopt.runs import Run
from torchship.adopt.survey import Survey
from torchship.model.cell import Platform, System

_SYSTEMS: tuple[System, ...] = ("macos", "windows")
# One system's value of these may well break another's build.
_OWN_TO_A_SYSTEM = (
    *("environment", "pre-script", "post-script", "config-settings", "build-requirements"),
    *("test-environment", "before-test", "smoke-test-script"),
)


def _builds_on(job: WorkflowJob, system: System) -> bool:
    return system in from_test_infra.systems_of(job) or bool(job.does(BUILDS) and job.legs[system])


def _served(runs: Sequence[Run], system: System) -> list[WorkflowJob]:
    """The jobs that build or test there, on a processor that torchship has."""
    return [
        run.job
        for run in runs
        if system in from_test_infra.systems_of(run.job)
        or (run.did("tests", "wheel") and run.platform.startswith(system))
    ]


def _carry_arm(runs: Sequence[Run], migration: Migration) -> None:
    for run in runs:
        is_arm = re.search(r"(?i)(linux|ubuntu).*(arm|aarch64)", run.runner)
        if is_arm and run.did("tests", "wheel") and not run.on_other_device:
            migration.carry_input(run.job.file, "platform", "linux-x86_64,linux-aarch64")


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


def carry(found: Survey, runs: Sequence[Run], migration: Migration) -> None:
    """Carry over the other systems.

    Call it after the settings of cibuildwheel and test-infra, and before any others.
    """
    jobs = list(dict.fromkeys(run.job for run in runs))
    _carry_arm(runs, migration)
    served = {system: own for system in _SYSTEMS if (own := _served(runs, system))}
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


def keep_to_linux(chosen: dict[str, Any], migration: Migration) -> None:
    """Take macOS and Windows out again, whose wheels cannot be merged."""
    platforms = str(migration.inputs.get("platform", Platform())).split(",")
    if not (others := [each for each in platforms if Platform.parse(each).system != "linux"]):
        return
    migration.inputs["platform"] = ",".join(each for each in platforms if each not in others)
    migration.leave(migration.carried["platform"], ", ".join(others), "Only Linux is merged.")
    gone = [f"platform:{system}" for system in _SYSTEMS]
    if entries := [each for each in chosen.pop("overrides", ()) if each["select"] not in gone]:
        chosen["overrides"] = entries
