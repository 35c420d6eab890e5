"""Finds the libraries that a binary lacks, on a system whose loader has no symbol versions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torchship.platforms.interfaces import Load, Unmet


@dataclass(frozen=True)
class ByName:
    """A `DryLoader` that goes only by libraries' names.

    `lacking` gives the libraries that a binary needs and that the loader would not find.
    """

    lacking: Callable[[Path], list[str]]
    sees_symbols: bool = False

    def load(
        self,
        library: Path,
        elsewhere: Callable[[str], Path | None],
        *,
        keep: bool = False,
        share: bool = False,
    ) -> Load:
        found: dict[str, Path | None] = {}
        waiting = [library]
        while waiting:
            for name in self.lacking(waiting.pop()):
                if name not in found:
                    found[name] = path = elsewhere(name)
                    waiting += [path] if path else []
        return Load(
            {name: path for name, path in found.items() if path},
            [
                Unmet("missing-library", name, f"needs {name}, which was not found")
                for name, path in found.items()
                if not path
            ],
        )
