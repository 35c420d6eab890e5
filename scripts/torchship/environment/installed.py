"""The Python packages in a site-packages folder: versions, files, requirements and origins."""

from __future__ import annotations

import csv
import functools
import importlib.metadata
import json
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchship.core import files, git
from torchship.model import requirements

_METADATA_FOLDERS = (".dist-info", ".egg-info")
# Installers write these, and they differ from one environment to the next.
_LOCAL = ("../", ".dist-info/", ".pyc,")


@dataclass(frozen=True)
class Package:
    """An installed distribution. `folder` holds its metadata, or for an old egg-info is it."""

    folder: Path

    @property
    def name(self) -> str:
        """The normalised name, as the folder gives it."""
        return canonicalize_name(self.folder.stem.partition("-")[0])

    def text(self, name: str) -> str:
        with suppress(OSError, ValueError):
            return (self.folder / name).read_text(encoding="utf-8")
        return ""

    def name_and_version(self) -> tuple[str, str] | None:
        """Both as its metadata spells them. Only the first lines of that long file are read."""
        for path in (self.folder / "METADATA", self.folder / "PKG-INFO", self.folder):
            found: dict[str, str] = {}
            with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
                while line := file.readline().rstrip("\n"):
                    key, _, value = line.partition(":")
                    found.setdefault(key.lower(), value.strip())
                    if "name" in found and "version" in found:
                        return found["name"], found["version"]
        return None

    def requires(self) -> list[Requirement]:
        lines = importlib.metadata.PathDistribution(self.folder).requires or ()
        return list(filter(None, map(requirements.parse, lines)))

    @property
    def record(self) -> frozenset[str]:
        """The files in its RECORD, less bytecode, by their paths from site-packages."""
        with suppress(OSError):
            status = (self.folder / "RECORD").stat()
            return _record(self, (status.st_ino, status.st_ctime_ns, status.st_size))
        return frozenset()

    def owns(self) -> set[str]:
        """Its paths. With no RECORD, as some conda packages have, only the top ones are known."""
        if record := self.record:
            return {self.folder.name, *record}
        tops = self.text("top_level.txt").split() or [self.name.replace("-", "_")]
        return {self.folder.name, *tops, *(f"{top}.py" for top in tops)}

    def entries(self) -> set[str]:
        """The files and folders that it has right in site-packages."""
        return {path.partition("/")[0] for path in self.owns()} - {".."}

    def outside_site(self) -> set[str]:
        """The full paths of its files elsewhere in the prefix, such as programs."""
        site = self.folder.parent
        return {os.path.join(site, path) for path in self.record if path.startswith("../")}

    def fingerprint(self, *, built_here: bool) -> str:
        lines = self.text("RECORD").splitlines()
        kept = (line for line in lines if not any(part in line for part in _LOCAL))
        # What was compiled on the way need not give the same bytes twice.
        return files.fingerprint(sorted(line for line in kept if not built_here or ".py," in line))


@functools.lru_cache(maxsize=512)
def _record(package: Package, state: tuple[int, ...]) -> frozenset[str]:
    """The files in a RECORD. `state` changes whenever the file does."""
    rows = csv.reader(package.text("RECORD").splitlines())
    return frozenset(row[0] for row in rows if len(row) > 1 and not row[0].endswith(".pyc"))


@dataclass(frozen=True)
class DirectUrl:
    """A package's direct_url.json (PEP 610)."""

    name: str
    file: Path
    origin: dict[str, Any]


@dataclass(frozen=True)
class Installed:
    """A site-packages folder. Every answer is about what it holds at that moment."""

    site: Path

    def all(self) -> list[Package]:
        with suppress(OSError):
            names = (name for name in os.listdir(self.site) if name.endswith(_METADATA_FOLDERS))
            return [Package(self.site / name) for name in sorted(names)]
        return []

    def named(self, name: str) -> list[Package]:
        """The packages of that name. A faulty install may have left more than one."""
        wanted = canonicalize_name(name)
        return [each for each in self.all() if each.name == wanted]

    def split(self, names: Collection[str]) -> tuple[list[Package], list[Package]]:
        """The packages with these normalised names, and the others."""
        every = self.all()
        return [e for e in every if e.name in names], [e for e in every if e.name not in names]

    def direct(self, name: str, markers: Mapping[str, str], extra: str = "") -> list[Requirement]:
        """What this package itself requires."""
        listed = (each for package in self.named(name) for each in package.requires())
        return [each for each in listed if requirements.holds(each, markers, extra)]

    def closure(
        self, roots: Iterable[tuple[str, Iterable[str]]], markers: Mapping[str, str]
    ) -> list[tuple[str, Requirement]]:
        """Each requirement after the package that has it. `roots` are names with their extras."""
        waiting = [(name, extra) for name, extras in roots for extra in ("", *extras)]
        seen, found = set(), []
        while waiting:
            name, extra = wanted = waiting.pop()
            if wanted in seen:
                continue
            seen.add(wanted)
            for each in self.direct(name, markers, extra):
                each.name = canonicalize_name(each.name)
                found.append((name, each))
                waiting += [(each.name, more) for more in ("", *each.extras)]
        return found

    def needed_by(
        self, roots: Collection[tuple[str, Iterable[str]]], markers: Mapping[str, str]
    ) -> set[str]:
        """The normalised names of `roots`, and of all that they require."""
        names = [*(name for name, _ in roots), *(e.name for _, e in self.closure(roots, markers))]
        return set(map(canonicalize_name, names))

    def direct_urls(self) -> list[DirectUrl]:
        """The direct_url.json of each package that no index served."""
        return [
            DirectUrl(Package(file.parent).name, file, json.loads(file.read_bytes()))
            for file in self.site.glob("*.dist-info/direct_url.json")
        ]

    def origins(self, checkouts: Path) -> dict[str, str | Path]:
        """By name: the folder that such a package was installed from, or else what identifies it.

        No address is among them, since one may hold a password. `checkouts` holds clones.
        """
        found: dict[str, str | Path] = {}
        for each in self.direct_urls():
            origin, name = each.origin, each.name
            path = unquote(urlsplit(origin["url"]).path)
            if "vcs_info" in origin:
                found[name] = f"commit {origin['vcs_info']['commit_id']}"
            elif "dir_info" in origin:
                is_clone = checkouts in Path(path).parents
                commit = is_clone and git.ask(Path(path), "rev-parse", "HEAD")
                found[name] = f"commit {commit}" if commit else Path(path)
            else:
                built_here = not path.endswith(".whl")
                contents = Package(each.file.parent).fingerprint(built_here=built_here)
                found[name] = f"files {contents}"
        return found


def versions_of(packages: Iterable[Package]) -> dict[str, str]:
    """The version of each package, by normalised name."""
    known = filter(None, (each.name_and_version() for each in packages))
    return {canonicalize_name(name): version for name, version in known}
