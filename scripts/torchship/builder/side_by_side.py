"""A hook in the build's Python that notes setuptools' extensions, and compiles them at once."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchship.builder.guest.torchship_side_by_side import MODE_VARIABLE, NOTES_VARIABLE

_GUESTS = ("torchship_build_hook.py", "torchship_side_by_side.py")


@dataclass(frozen=True)
class Hook:
    """`folder` holds the hook's code, and what it notes."""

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

    @contextmanager
    def installed(self, site_packages: Path) -> Iterator[None]:
        """A .pth file shadows nobody's sitecustomize, and is inert outside this build."""
        starter = site_packages / "torchship-build.pth"
        self.folder.mkdir()
        for name in _GUESTS:
            shutil.copyfile(Path(__file__).parent / "guest" / name, self.folder / name)
        starter.write_text(
            f"import os, sys; {NOTES_VARIABLE!r} in os.environ and (sys.path.append("
            f"{os.fspath(self.folder)!a}), __import__('torchship_build_hook').start())\n"
        )
        try:
            yield
        finally:
            starter.unlink(missing_ok=True)
