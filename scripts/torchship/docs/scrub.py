"""Takes the paths of the build's environment out of a finished site."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote

from torchship.core import files
from torchship.project.package_sources import Sources

_TEXT = (".html", ".htm", ".js", ".json", ".xml", ".txt", ".md", ".rst", ".ipynb", ".svg", ".py")
# The last three parts are the same in every environment: lib/python3.11/site-packages.
_COMMON = 3
# Windows has a second separator, which JSON doubles.
_SEPARATORS = sorted({"/", os.sep, os.sep.replace("\\", "\\\\")})


def _spellings(folder: Path, separator: str) -> str:
    """A pattern for the folder's path, whole or relative to any other folder."""
    parts, found = folder.parts[1:], []
    up, top = f"(?:{re.escape('..' + separator)})+", re.escape(folder.drive + separator)
    for start in range(len(parts) - _COMMON):
        tail = separator.join(parts[start:])
        either = "|".join(re.escape(each) for each in {tail, quote(tail)})
        found.append(f"{up}(?:{either})" if start else f"(?:{up}|{top})(?:{either})")
    return "|".join(found)


def _remover(sources: Sources, site: Path, private: Path, separator: str) -> Callable[[str], str]:
    twins, root, step = sources.twins, sources.root.resolve(), re.escape(separator)
    homes = "|".join(_spellings(each, separator) for each in {site, site.resolve()})
    installed = re.compile(rf"(?:{homes}){step}((?:[\w.-]|{step})*\w)?")
    caches = {
        f"{each.as_posix()}/".replace("/", separator) for each in (private, private.resolve())
    }
    cache = re.compile("|".join(map(re.escape, caches)))

    def shortened(found: re.Match[str]) -> str:
        twin = twins.get(inner := (found[1] or "").replace(separator, "/"))
        return files.relative(twin, root) if twin else f"site-packages/{inner}"

    def remove(text: str) -> str:
        if f"site-packages{separator}" in text:
            text = installed.sub(shortened, text)
        return cache.sub("", text)

    return remove


def remove_paths(pages: Iterable[Path], sources: Sources, site: Path, private: Path) -> None:
    """The wheel's own files get their paths in the repository. `private` is torchship's cache."""
    removers = [_remover(sources, site, private, each) for each in _SEPARATORS]
    for page in pages:
        if page.suffix in _TEXT and not page.is_symlink():
            before = text = page.read_bytes().decode(errors="surrogateescape")
            for remove in removers:
                text = remove(text)
            if text != before:
                page.write_bytes(text.encode(errors="surrogateescape"))
