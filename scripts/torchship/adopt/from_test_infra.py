"""Carries over the inputs of pytorch/test-infra's workflows for wheels."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from torchship.adopt.installs import is_project_file
from torchship.adopt.migration import Migration, obstacle, table, text_of
from torchship.adopt.old_workflows import WorkflowJob
from torchship.core import git
from torchship.model.cell import System

_PLAN = r"test-infra/\.github/workflows/generate_binary_build_matrix\.yml"
_BUILD = r"test-infra/\.github/workflows/build_wheels_{}\.yml"
_NEEDLESS = {
    *("package-type", "os", "repository", "ref", "test-infra-repository", "test-infra-ref"),
    *("build-matrix", "trigger-event", "architecture", "setup-miniconda", "submodules"),
    *("build-platform", "python-versions", "with-cpu", "with-cuda", "with-rocm", "with-xpu"),
    *("runner-type", "delocate-wheel"),
}
_DROP_IN = "torchship's drop-in for test-infra can run it: see the manual's page Migration."


def _inputs(job: WorkflowJob) -> dict[str, str]:
    return {key: job.resolved(value).strip() for key, value in table(job.body.get("with")).items()}


def _assignments(script: str) -> list[tuple[str, str]] | None:
    """The variables that a shell script sets, or None if it does anything else."""
    found = []
    for line in re.sub(r"(?m)(^|\s)#[^\"'\n]*$|^\s*#.*", "", script).splitlines():
        try:
            words = shlex.split(line)
        except ValueError:
            return None
        if words[:1] == ["set"]:
            continue
        for word in words[words[:1] == ["export"] :]:
            name, equals, value = word.partition("=")
            if not equals or re.search(r"[;&|<>]", re.sub(r"\".*?\"|'.*?'", "", line)):
                return None
            found.append((name, value))
    return found


def _script(migration: Migration, source: str, key: str, name: str, directory: Path) -> None:
    # test-infra names a script from the repository's root.
    root = git.checkout_root(directory) or directory
    if not is_project_file(directory, name) and is_project_file(root, name):
        name = Path(os.path.relpath(root / name, directory.resolve())).as_posix()
    elif not is_project_file(directory, name):
        migration.leave(source, key, f"The project has no file {name}.")
        return
    if name.startswith("..") and key != "env-var-script":
        migration.leave(source, f"{key} {name}", f"It is outside the project's folder. {_DROP_IN}")
    elif not (text := text_of(directory / name)) and (directory / name).stat().st_size:
        migration.leave(source, f"{key} {name}", "It is not UTF-8 text.")
    elif key == "env-var-script":
        if (pairs := _assignments(text)) is not None:
            migration.carry_variables(name, "environment", pairs)
        else:
            migration.leave(source, f"{key} {name}", f"It does more than assign. {_DROP_IN}")
    elif why := obstacle(text, directory):
        migration.leave(source, f"{key} {name}", f"{why} {_DROP_IN}")
    else:
        migration.carry(source, key, name)


def _input(migration: Migration, source: str, key: str, value: str, directory: Path) -> None:
    if "${{" in value:
        migration.leave(source, key, obstacle(value, directory))
    elif key == "env-script":
        migration.leave(source, key, "torchship activates Visual Studio. Set the rest yourself.")
    elif key.endswith("-script"):
        _script(migration, source, key, value, directory)
    elif key == "package-name":
        migration.carry_names(source, "test-imports", value.replace("-", "_"))
    elif key == "timeout" and re.fullmatch(r"[0-9]{1,5}", value):
        migration.carry(source, key, int(value))
    elif key != "build-command":
        migration.leave(source, key, "See the manual's page Migration for its counterpart.")
    elif not re.fullmatch(r"python3? -m build( (--wheel|--no-isolation|-[wn]))*", value):
        migration.leave(source, key, "Set build-command, with no build isolation.")


def _builds(job: WorkflowJob, kind: str) -> bool:
    """Whether the job builds this kind of variant.

    Only `enable` turns a kind on, and an expression may give that.
    """
    value = _inputs(job).get(f"with-{kind}", "disable" if kind == "xpu" else "enable")
    return value == "enable" or "${{" in value


def systems_of(job: WorkflowJob) -> list[System]:
    """The systems that the job calls a build workflow for."""
    return [system for system in get_args(System) if job.does(_BUILD.format(system))]


def carry_build(
    directory: Path, jobs: Sequence[WorkflowJob], migration: Migration, system: System = "linux"
) -> None:
    _carry_inputs(directory, [job for job in jobs if system in systems_of(job)], migration)


def _carry_inputs(directory: Path, jobs: Sequence[WorkflowJob], migration: Migration) -> None:
    for job in jobs:
        for key, value in _inputs(job).items():
            if value and key not in _NEEDLESS:
                _input(migration, job.file, key, value, directory)


def carry(directory: Path, jobs: Sequence[WorkflowJob], migration: Migration) -> set[str] | None:
    """Carry over the callers' inputs.

    Returns the kinds of variant that were built, or None if there is no such caller.
    """
    plans = [
        job
        for job in jobs
        if job.does(_PLAN)
        and _inputs(job).get("os", "linux").startswith("linux")
        and _inputs(job).get("package-type", "wheel") == "wheel"
    ]
    _carry_inputs(directory, plans, migration)
    carry_build(directory, jobs, migration)
    pythons = {
        job.file: re.findall(r"3\.\d+t?", _inputs(job).get("python-versions", "")) for job in plans
    }
    for file, versions in pythons.items():
        if all(pythons.values()):
            migration.carry(file, "python-version", versions)
        elif "python-versions" in str([job.body for job in plans if job.file == file]):
            migration.leave(file, "python-versions", "Not every caller lists them. Use include.")
    systems = {_inputs(job).get("os", "linux"): job.file for job in plans}
    if source := systems.get("linux-aarch64"):
        both = "linux-x86_64,linux-aarch64" if "linux" in systems else "linux-aarch64"
        migration.carry_input(source, "platform", both)
    for job in plans:
        for kind in ("rocm", "xpu"):
            if _builds(job, kind) and _inputs(job).get("os", "linux") == "linux":
                why = "Add the variant, with a container that has its toolkit."
                migration.leave(job.file, f"with-{kind}", why)
    kinds = {kind for job in plans for kind in ("cpu", "cuda") if _builds(job, kind)}
    return kinds if plans else None
