"""How a user's script passes variables on to what runs after it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchship import platforms
from torchship.core import files, github
from torchship.core.errors import BadInputError, UserCommandError
from torchship.core.step_files import StepFiles

# It names a file, to which a build command that sets its own architectures writes them.
ARCHITECTURES_FILE = "TORCHSHIP_ARCHITECTURES_FILE"
_SHELL_FILE = "BUILD_ENV_FILE"


@contextmanager
def receiving(variables: dict[str, str], writer: str, cwd: Path) -> Iterator[dict[str, str]]:
    """Yield the variables that name a script's files. What it writes there changes `variables`."""
    # Never in the cache, which may be saved.
    with files.temporary("torchship-", github.runner_temp()) as folder:
        step, shell_file = StepFiles(folder, writer), folder / _SHELL_FILE
        shell_file.touch()
        try:
            # A job that has its own BUILD_ENV_FILE has commands that read it.
            yield {**step.variables, _SHELL_FILE: variables.get(_SHELL_FILE) or str(shell_file)}
        except UserCommandError:
            # Steps that run after a failure still get them.
            with suppress(BadInputError):
                step.apply(variables)
            raise
        step.apply(variables)
        if shell_file.is_file() and shell_file.stat().st_size:
            what = f"What {writer} wrote to {_SHELL_FILE}"
            left = platforms.host().after_script(shell_file, variables, cwd, what)
            variables.clear()
            variables.update(left)
