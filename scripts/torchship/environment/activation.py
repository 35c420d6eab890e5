"""Activation as plain variables, so that it needs no login shell and no profile."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from torchship import platforms
from torchship.core import github, report
from torchship.platforms.interfaces import Activation

# These would send Python or uv to another environment.
_DROPPED = ("PYTHONHOME", "VIRTUAL_ENV", "UV_PYTHON", "UV_SYSTEM_PYTHON")
# Each holds a list, to which the environment adds.
_LISTS = ("PIP_CONSTRAINT", "UV_CONSTRAINT")


def is_active(prefix: Path) -> bool:
    return str(prefix) in (os.environ.get("CONDA_PREFIX"), os.environ.get("VIRTUAL_ENV"))


def _folders(prefix: Path, state_dir: Path) -> list[Path]:
    host = platforms.host()
    # pip may be the first to need its folder, later on.
    listed = (*host.program_folders(prefix), host.programs(state_dir))
    return [folder for folder in listed if folder.is_dir() or folder == host.programs(prefix)]


def _identity(prefix: Path) -> dict[str, str]:
    kind = "CONDA_PREFIX" if (prefix / "conda-meta").is_dir() else "VIRTUAL_ENV"
    return {kind: str(prefix), "PYTHONNOUSERSITE": "1"}


def activated(
    prefix: Path, state_dir: Path, own: Mapping[str, str], inherited: Mapping[str, str]
) -> dict[str, str]:
    variables = {name: value for name, value in inherited.items() if name not in _DROPPED}
    folders = list(map(str, _folders(prefix, state_dir)))
    others = [f for f in variables.get("PATH", os.defpath).split(os.pathsep) if f not in folders]
    variables |= {"PATH": os.pathsep.join([*folders, *others]), **_identity(prefix)}
    # The hooks append to flags, so they must not run twice.
    if not is_active(prefix):
        variables = platforms.host().after_hooks(prefix, variables)
    for name in _LISTS:
        # What another torchship environment holds does not bind this one.
        kept = [e for e in variables.pop(name, "").split() if "/var/torchship/" not in e]
        if entries := [*kept, *own.get(name, "").split()]:
            variables[name] = " ".join(entries)
    # In an active environment, a later step may have chosen otherwise on purpose.
    settled = {*_LISTS, *(inherited if is_active(prefix) else ())}
    return variables | {name: value for name, value in own.items() if name not in settled}


def write_scripts(prefix: Path, state_dir: Path, own: Mapping[str, str]) -> None:
    folders = _folders(prefix, state_dir)
    activation = Activation(prefix, state_dir, _DROPPED, folders, _identity(prefix), own)
    platforms.host().write_activation(activation)


def export_to_later_steps(prefix: Path, state_dir: Path, variables: Mapping[str, str]) -> None:
    """Activate the environment for the job's later steps.

    PATH is only ever added to, so that what earlier steps put there stays.
    """
    before = os.environ.get("PATH", "").split(os.pathsep)
    ours = list(map(str, _folders(prefix, state_dir)))
    added = [f for f in variables["PATH"].split(os.pathsep) if f in ours or f not in before]
    for folder in reversed(added):
        github.prepend_path(Path(folder))
    for name, value in variables.items():
        if name != "PATH" and os.environ.get(name) != value:
            github.export_variable(name, value)
    # A job cannot unset a variable, and these tools read an empty one as unset.
    for name in (*_DROPPED, *_LISTS):
        if os.environ.get(name) and name not in variables:
            github.export_variable(name, "")
    report.detail(f"{prefix} is active in later steps")
