"""What a user gives to be run: a script of the project, or shell text."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from torchship import platforms
from torchship.core.errors import BadInputError
from torchship.platforms.interfaces import Variables

_SCRIPTS = (".sh", ".bash", ".bat", ".cmd", ".ps1")


@dataclass(frozen=True)
class UserCommand:
    """A script or shell text that the user gave in the option `name`.

    With `any_file`, a file of any suffix is taken for a shell script.
    """

    name: str
    text: str
    project: Path
    any_file: bool = False

    def argv(self, variables: Variables, python: str = "python") -> list[str]:
        """The arguments that run it with these `variables`. A script need not be executable."""
        word = self.text.removeprefix("{project}/")
        path, host = self.project / word, platforms.host()
        if os.path.isfile(path) and path.suffix == ".py":
            return [python, str(path)]
        if os.path.isfile(path) and (self.any_file or path.suffix.lower() in _SCRIPTS):
            return host.script(path)
        names_script = re.fullmatch(r"[\w./-]+\.(sh|bash|py|bat|cmd|ps1)", word)
        if names_script and not shutil.which(word, path=variables.get("PATH")):
            raise BadInputError(
                f"The {self.name} {self.text} does not exist.",
                fix="Give its path from the project's folder.",
            )
        return host.shell(self.text, self.project, variables)
