"""What one install is asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchship.environment.requirement_files import Entry, RequirementsReader

# In `lines`, a dependency group is listed under this and its name.
GROUP = "pyproject.toml, group "


@dataclass(frozen=True, kw_only=True)
class Request:
    """The requirements of one install.

    `lines` are listed under the option or group that has them.
    `wheels` are the project's own, by name, and `extras` are theirs.
    """

    lines: Mapping[str, Sequence[str]] = field(default_factory=dict)
    files: Sequence[Path] = ()
    wheels: Mapping[str, Path] = field(default_factory=dict)
    extras: Sequence[str] = ()
    arguments: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    # What other installs put in this environment. What they supply is not taken from an index.
    others: Request | None = None
    # Whether this run has installed here already, so that its folders need no second build.
    again: bool = False
    # The user's folder of the project, if the install runs in a copy of it.
    original: Path | None = None
    # Where the relative paths of `lines` start, if not in the project's folder.
    start: Path | None = None
    # False if no torch was chosen for the environment, which leaves that to the requirements.
    keeps_torch: bool = True

    @property
    def groups(self) -> list[str]:
        return [name.removeprefix(GROUP) for name in self.lines if name.startswith(GROUP)]

    def read(self, reader: RequirementsReader) -> None:
        for path in self.files:
            reader.read_file(path)
        for name, lines in self.lines.items():
            reader.read_lines(lines, name)


def is_from_pyproject(entry: Entry) -> bool:
    return entry.origin.name.startswith((GROUP, "build-system.requires"))
