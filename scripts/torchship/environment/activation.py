"""Activation as plain variables, so that it needs no login shell and no profile."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from torchship.core import files, github, process, report
from torchship.core.errors import BadInputError

_OUR_HOOK = "torchship.sh"
# These would send Python or uv to another environment.
_DROPPED = ("PYTHONHOME", "VIRTUAL_ENV", "UV_PYTHON", "UV_SYSTEM_PYTHON")
_SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL")
# Each holds a list, to which the environment adds.
_LISTS = ("PIP_CONSTRAINT", "UV_CONSTRAINT")


def is_active(prefix: Path) -> bool:
    return str(prefix) in (os.environ.get("CONDA_PREFIX"), os.environ.get("VIRTUAL_ENV"))


def _folders(prefix: Path, state_dir: Path) -> list[Path]:
    return [folder for folder in (prefix / "bin", state_dir / "bin") if folder.is_dir()]


def _identity(prefix: Path) -> dict[str, str]:
    kind = "CONDA_PREFIX" if (prefix / "conda-meta").is_dir() else "VIRTUAL_ENV"
    return {kind: str(prefix), "PYTHONNOUSERSITE": "1"}


def _package_hooks(prefix: Path) -> list[Path]:
    return sorted(p for p in prefix.glob("etc/conda/activate.d/*.sh") if p.name != _OUR_HOOK)


def _after_hooks(hooks: list[Path], variables: dict[str, str]) -> dict[str, str]:
    script = 'for hook in "$@"; do . "$hook" >&2; done; env -0'
    finished = process.capture(
        [shutil.which("bash") or "sh", "-c", script, "activate", *hooks], env=variables
    )
    finished.check("A conda package's activation script", error=BadInputError)
    pairs = (entry.partition("=") for entry in finished.stdout.split("\0") if entry)
    return {name: value for name, _, value in pairs if name not in _SHELLS_OWN}


def activated(prefix: Path, state_dir: Path, own: Mapping[str, str]) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in _DROPPED}
    folders = list(map(str, _folders(prefix, state_dir)))
    inherited = [f for f in variables.get("PATH", os.defpath).split(os.pathsep) if f not in folders]
    variables |= {"PATH": os.pathsep.join([*folders, *inherited]), **_identity(prefix)}
    # The hooks append to flags, so they must not run twice.
    if not is_active(prefix) and (hooks := _package_hooks(prefix)):
        variables = _after_hooks(hooks, variables)
    for name in _LISTS:
        # What another torchship environment holds does not bind this one.
        kept = [e for e in variables.pop(name, "").split() if "/var/torchship/" not in e]
        if entries := [*kept, *own.get(name, "").split()]:
            variables[name] = " ".join(entries)
    # In an active environment, a later step may have chosen otherwise on purpose.
    settled = {*_LISTS, *(os.environ if is_active(prefix) else ())}
    return variables | {name: value for name, value in own.items() if name not in settled}


def script_path(state_dir: Path) -> Path:
    return state_dir / "activate.sh"


def write_scripts(prefix: Path, state_dir: Path, own: Mapping[str, str]) -> None:
    """One script for people to source, and one for a real conda to find."""

    def exports(variables: Mapping[str, str]) -> list[str]:
        return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]

    folders = os.pathsep.join(map(str, _folders(prefix, state_dir)))
    lines = [
        f"unset {' '.join(_DROPPED)}",
        f'export PATH={shlex.quote(folders)}"${{PATH:+:$PATH}}"',
        *exports(_identity(prefix)),
        *(f". {shlex.quote(str(hook))}" for hook in _package_hooks(prefix)),
        *exports(own),
        "hash -r 2>/dev/null || true",
    ]
    files.write_text(script_path(state_dir), "\n".join(lines) + "\n")
    if (prefix / "conda-meta").is_dir():
        # `conda run` inside a build must keep the build's compiler wrappers.
        hook = ['if [ -z "${TORCHSHIP_BUILDING:-}" ]; then', ":", *exports(own), "fi"]
        files.write_text(prefix / "etc/conda/activate.d" / _OUR_HOOK, "\n".join(hook) + "\n")


def export_to_later_steps(prefix: Path, state_dir: Path, variables: Mapping[str, str]) -> None:
    """PATH is only ever added to, so that what earlier steps put there stays."""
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
