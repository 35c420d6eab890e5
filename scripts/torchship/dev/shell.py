"""The variables of a command in the cell, and the user's shell."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from torchship.core import files
from torchship.core.variables import for_jit
from torchship.dev.state import State, Wanted
from torchship.testing import scripts

# What the variables were outside the cell, as JSON.
_OUTSIDE = "TORCHSHIP_DEV_OUTSIDE"
_PREFIX = "TORCHSHIP_DEV_PREFIX"
# A .bashrc may activate another environment, as the one that `conda init` writes does.
_BASHRC = """\
torchship_path=$PATH
[ ! -f ~/.bashrc ] || . ~/.bashrc
[ "$PATH" = "$torchship_path" ] || PATH=$torchship_path:$PATH
unset torchship_path
export CONDA_PREFIX=$TORCHSHIP_DEV_PREFIX
PS1="($TORCHSHIP_DEV_CELL) $PS1"
"""


def leave_outer_cell() -> None:
    """In a shell of `dev`, take back what that set, or a new build would wrap the old compilers."""
    if not (prefix := os.environ.get(_PREFIX)):
        return
    with suppress(ValueError):
        for name, value in json.loads(os.environ.pop(_OUTSIDE, "{}")).items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
    folders = os.environ.get("PATH", "").split(os.pathsep)
    os.environ["PATH"] = os.pathsep.join(f for f in folders if not Path(f).is_relative_to(prefix))


def variables(wanted: Wanted, state: State) -> dict[str, str]:
    environment, given = wanted.environment, wanted.tests.test_environment
    inside = environment.isolated_variables(given) | state.variables
    folders = [*state.path, *inside["PATH"].split(os.pathsep), *state.end_of_path]
    inside["PATH"] = os.pathsep.join(dict.fromkeys(folders))
    # torch.compile cannot work under a path with a space. Each build empties this folder.
    if " " not in str(environment.prefix):
        inside |= for_jit(environment.state_dir / "dev" / "jit")
    inside["TORCHSHIP_PROJECT"] = str(wanted.run.project)
    inside |= {_PREFIX: str(environment.prefix), "TORCHSHIP_DEV_CELL": wanted.cell.name}
    inside = scripts.with_variables(inside, given)
    changed = (name for name in inside if name != "PATH" and inside[name] != os.environ.get(name))
    return inside | {_OUTSIDE: json.dumps({name: os.environ.get(name) for name in changed})}


def interactive(wanted: Wanted) -> list[str]:
    if sys.platform == "win32":
        return [os.environ.get("COMSPEC") or "cmd.exe"]
    shell = os.environ.get("SHELL") or "/bin/sh"
    if Path(shell).name != "bash":
        return [shell]
    files.write_text(start := wanted.environment.state_dir / "bashrc", _BASHRC)
    return [shell, "--rcfile", str(start)]
