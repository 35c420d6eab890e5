"""What Linux and macOS share as hosts: an environment's layout, and the shell."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from torchship.core import files, process
from torchship.core.errors import BadInputError
from torchship.core.variables import PROJECT
from torchship.platforms.interfaces import Activation, Variables

STRICT = ("--noprofile", "--norc", "-eo", "pipefail")
_OUR_HOOK = "torchship.sh"
SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL", process.ANCESTRY_VARIABLE)
_IN_QUOTES = {
    "": '"${TORCHSHIP_PROJECT}"',
    '"': "${TORCHSHIP_PROJECT}",
    "'": "'\"${TORCHSHIP_PROJECT}\"'",
}


def programs(prefix: Path) -> Path:
    return prefix / "bin"


def program_folders(prefix: Path) -> list[Path]:
    return [programs(prefix)]


def python(prefix: Path) -> Path:
    return prefix / "bin" / "python"


def site_packages(prefix: Path) -> list[Path]:
    return [p for p in prefix.glob("lib/python3.*/site-packages") if not p.parent.is_symlink()]


def link(path: Path, target: Path) -> None:
    path.symlink_to(target)


def link_program(folder: Path, prefix: Path, name: str) -> Path:
    """Make a program of `prefix` callable from `folder`, and return its own path."""
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(programs(prefix) / name)
    return programs(prefix) / name


def with_project(command: str, project: Path) -> str:
    """Fill in `{project}` so that the path stays one word, inside quotes or not."""
    if shlex.quote(path := project.as_posix()) == path:
        return re.sub(PROJECT, path, command)
    quote, pieces = "", []
    for piece in re.split(rf"""({PROJECT}|['"]|\\[\\"']|(?<!\S)#[^\n]*$)""", command, flags=re.M):
        if piece == "{project}":
            pieces.append(_IN_QUOTES[quote])
            continue
        pieces.append(piece)
        # Inside single quotes, a backslash escapes nothing.
        mark = "'" if (quote, piece) == ("'", "\\'") else piece
        if mark in ("'", '"') and quote in ("", mark):
            quote = "" if quote else mark
    return "".join(pieces)


def _strict_shell() -> list[str]:
    """The command of a shell that stops at the first failure."""
    if bash := shutil.which("bash"):
        return [bash, *STRICT]
    return ["sh", "-e"]


def shell(
    command: str, project: Path | None = None, variables: Variables | None = None
) -> list[str]:
    return [*_strict_shell(), "-c", with_project(command, project) if project else command]


def script(path: Path) -> list[str]:
    """The command that runs a script, which need not be executable."""
    return [*_strict_shell(), str(path)]


def remove_later(paths: Sequence[Path]) -> None:
    """The removal outlives torchship, and holds none of its pipes open."""
    process.launch(["sh", "-c", 'nice rm -rf "$@" &', "sh", *paths])


def _package_hooks(prefix: Path) -> list[Path]:
    return sorted(p for p in prefix.glob("etc/conda/activate.d/*.sh") if p.name != _OUR_HOOK)


def after_hooks(prefix: Path, variables: dict[str, str]) -> dict[str, str]:
    """The variables, as the activation scripts of the conda packages leave them."""
    if not (hooks := _package_hooks(prefix)):
        return variables
    command = 'for hook in "$@"; do . "$hook" >&2; done; env -0'
    finished = process.capture(
        [shutil.which("bash") or "sh", "-c", command, "activate", *hooks], env=variables
    )
    finished.check("A conda package's activation script", error=BadInputError)
    return _listed(finished.stdout)


def after_script(path: Path, variables: Variables, cwd: Path, what: str) -> dict[str, str]:
    """The variables, as a shell that reads `path` leaves them. `what` names it in an error."""
    env = shutil.which("env") or "env"
    argv = [*_strict_shell(), "-c", '. "$1" >&2; "$2" -0', "read", str(path), env]
    finished = process.capture(argv, cwd=cwd, env=variables).check(what, error=BadInputError)
    if not finished.stdout:
        raise BadInputError(f"{what} ends the shell.", fix="Take its `exit` out.")
    return _listed(finished.stdout)


def _listed(output: str) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in output.split("\0") if entry)
    return {name: value for name, _, value in pairs if name not in SHELLS_OWN}


def activation_script(state_dir: Path) -> Path:
    return state_dir / "activate.sh"


def activation_command(state_dir: Path) -> str:
    return f". {shlex.quote(str(activation_script(state_dir)))}"


def _exports(variables: Variables) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]


def write_activation(activation: Activation, spelled: Callable[[Path], str] = str) -> None:
    """Write one activation script for people to source, and one for a real conda to find.

    `spelled` gives a folder as the shell's PATH has it.
    """
    prefix, own = activation.prefix, _exports(activation.own)
    folders = ":".join(map(spelled, activation.folders))
    lines = [
        f"unset {' '.join(activation.dropped)}",
        f'export PATH={shlex.quote(folders)}"${{PATH:+:$PATH}}"',
        *_exports(activation.identity),
        *(f". {shlex.quote(str(hook))}" for hook in _package_hooks(prefix)),
        *own,
        "hash -r 2>/dev/null || true",
    ]
    files.write_text(activation_script(activation.state_dir), "\n".join(lines) + "\n")
    if (prefix / "conda-meta").is_dir():
        # `conda run` inside a build must keep the build's compiler wrappers.
        hook = ['if [ -z "${TORCHSHIP_BUILDING:-}" ]; then', ":", *own, "fi"]
        files.write_text(prefix / "etc/conda/activate.d" / _OUR_HOOK, "\n".join(hook) + "\n")
