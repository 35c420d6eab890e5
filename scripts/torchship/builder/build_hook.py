"""A hook in the build's Python that notes setuptools' extensions, and compiles them at once."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from torchship.builder.guest.torchship_side_by_side import MODE_VARIABLE, NOTES_VARIABLE
from torchship.environment.prefix import Environment

_GUESTS = ("torchship_build_hook.py", "torchship_side_by_side.py")


@dataclass(frozen=True)
class Hook:
    """The hook of one build. `folder` holds its code, and what it notes."""

    mode: str
    folder: Path

    @property
    def variables(self) -> dict[str, str]:
        return {MODE_VARIABLE: self.mode, NOTES_VARIABLE: str(self.folder / "notes")}

    def _notes(self) -> list[str]:
        path = self.folder / "notes"
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    @property
    def deferred(self) -> bool:
        return "deferred" in self._notes()

    @property
    def extensions(self) -> set[str]:
        """The modules that setuptools began to build."""
        return {line.partition(" ")[2] for line in self._notes() if line.startswith("extension ")}

    def installed(self, environment: Environment) -> AbstractContextManager[None]:
        scripts = [Path(__file__).parent / "guest" / name for name in _GUESTS]
        notes = self.variables[NOTES_VARIABLE]
        return environment.hook(self.folder, scripts, NOTES_VARIABLE, notes)
