"""GITHUB_ENV and GITHUB_PATH for one script, read as GitHub's runner reads them after a step."""

from __future__ import annotations

import os
import re
from pathlib import Path

from torchship.core import github, report
from torchship.core.errors import BadInputError

_FIX = "Write NAME=VALUE, or NAME<<END, the value's lines, and END on a line of its own."


def assignments(text: str, writer: str) -> dict[str, str]:
    """The variables that a GITHUB_ENV file sets.

    An error gives only the line's number, since its text may be a secret.
    """

    def fault(number: int, what: str) -> BadInputError:
        return BadInputError(f"Line {number} that {writer} wrote to GITHUB_ENV {what}.", fix=_FIX)

    found = {}
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if not line:
            continue
        parts = re.fullmatch(r"(.*?)(=|<<)(.*)", line)
        if not parts or (parts[2] == "<<" and not (parts[1] and parts[3])):
            raise fault(number, "sets no variable")
        name, sign, value = parts.groups()
        if sign == "<<":
            body = []
            for _, following in lines:
                if following == value:
                    break
                body.append(following)
            else:
                raise fault(number, "starts a value that never ends")
            value = "\n".join(body)
        if "\0" in value:
            raise fault(number, "has a NUL character in its value")
        found[name] = value
    return found


class StepFiles:
    """One script's GITHUB_ENV and GITHUB_PATH.

    `variables` names the two files, which lie in `folder`. `writer` is the script's name.
    """

    def __init__(self, folder: Path, writer: str) -> None:
        self._writer = writer
        self.variables = {name: str(folder / name) for name in ("GITHUB_ENV", "GITHUB_PATH")}
        for path in self.variables.values():
            Path(path).touch()

    def _text(self, variable: str) -> str:
        path = Path(self.variables[variable])
        text = path.read_bytes().decode("utf-8-sig", "replace") if path.is_file() else ""
        # Only on Windows does the runner take CRLF for a line's end.
        return text.replace(os.linesep, "\n")

    def apply(self, variables: dict[str, str]) -> None:
        """Change `variables` as the files say, and the job's later steps too."""
        for name, value in assignments(self._text("GITHUB_ENV"), self._writer).items():
            if not re.fullmatch(r"[\w.-]+", name):
                report.warning(
                    f"A line that {self._writer} wrote to GITHUB_ENV has no effect, since it does "
                    "not start with a variable's name. Write NAME=VALUE, with no `export`."
                )
            elif name.upper() == "NODE_OPTIONS" or (
                name.startswith(("GITHUB_", "RUNNER_")) and name in variables
            ):
                report.warning(f"GITHUB_ENV cannot set {name}, as {self._writer} tried to.")
            else:
                variables[name] = value
                github.export_variable(name, value)
        for folder in re.findall(r"[^\r\n\0]+", self._text("GITHUB_PATH")):
            rest = [each for each in variables.get("PATH", "").split(os.pathsep) if each != folder]
            variables["PATH"] = os.pathsep.join(filter(None, [folder, *rest]))
            github.prepend_path(Path(folder))
