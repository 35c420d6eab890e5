"""Reads where `[tool.uv.sources]` and a uv workspace say that a project's requirements are."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name

from torchship.core import files
from torchship.core.url import Url
from torchship.core.values import TRUE_WORDS
from torchship.environment import uv_workspace
from torchship.environment.requirement_files import ListedAt
from torchship.environment.uv_workspace import Pyproject
from torchship.model import requirements
from torchship.model.requirements import marker_holds

SWITCHES = ("UV_NO_SOURCES", "UV_NO_SOURCES_PACKAGE")
# It ends the origin of a package that is built in the same run.
SIBLING = ", a sibling"
_KINDS = ("path", "git", "url", "index", "workspace")
_REVISIONS = {"rev": "", "tag": "refs/tags/", "branch": "refs/heads/"}
_TEXTS = ("path", "git", "url", "index", "subdirectory", "marker", "extra", "group", *_REVISIONS)


@dataclass(frozen=True)
class Index:
    """One of `[[tool.uv.index]]`. An `explicit` one serves only the packages that name it."""

    name: str
    url: str
    explicit: bool
    flat: bool


@dataclass(frozen=True)
class UvSource:
    """Where one package is: at `url`, on `index`, or else nowhere, for the reason `missing`."""

    origin: ListedAt
    url: str = ""
    index: Index | None = None
    missing: str = ""
    marker: str = ""
    extra: str = ""
    group: str = ""

    def applies(
        self, markers: Mapping[str, str], extras: Collection[str], groups: Collection[str]
    ) -> bool:
        if (self.extra and self.extra not in extras) or (self.group and self.group not in groups):
            return False
        return any(marker_holds(self.marker, markers, extra) for extra in ("", *extras))


def _origin(file: Pyproject, table: str) -> ListedAt:
    return ListedAt(f"{files.relative(file.file)}, tool.uv.{table}")


def gave(origin: ListedAt) -> bool:
    return origin.name.endswith((", tool.uv.sources", ", tool.uv.workspace", SIBLING))


def _place(file: Pyproject, text: str) -> str:
    return text if re.match(r"[a-z][a-z0-9+]+:", text) else file.path(text).as_uri()


def _fragment(table: Mapping[str, Any], *keys: str) -> str:
    parts = [f"{key}={quote(table[key])}" for key in keys if table.get(key)]
    parts += ["lfs=true"] if table.get("lfs") else []
    return "&".join(parts)


def _git_address(table: Mapping[str, Any]) -> str:
    address, mark, query = table["git"].removeprefix("git+").partition("?")
    revision = "".join(
        f"@{start}{quote(table[key])}" for key, start in _REVISIONS.items() if key in table
    )
    return f"git+{address}{revision}{mark}{query}"


class _Reader:
    def __init__(self, project: Pyproject) -> None:
        self._project, self._root = project, uv_workspace.root_of(project)
        self._members = self._root.members()

    def _index(self, name: str) -> Index | None:
        for file in (self._project, self._root):
            for table in file.get("tool.uv.index", list):
                if not (isinstance(table, dict) and isinstance(table.get("url"), str)):
                    raise file.refusal("An entry of tool.uv.index has no url.")
                if table.get("name") == name:
                    explicit, flat = table.get("explicit") is True, table.get("format") == "flat"
                    return Index(name, _place(file, table["url"]), explicit, flat)
        return None

    def _where(self, file: Pyproject, name: str, table: Mapping[str, Any]) -> dict[str, Any]:
        if "index" in table:
            index = self._index(table["index"])
            absent = f"no [[tool.uv.index]] is named {table['index']!r}"
            return {"index": index} if index else {"missing": absent}
        if "git" in table or "url" in table:
            address = _git_address(table) if "git" in table else table["url"]
            fragment = _fragment(table, "subdirectory", "path")
            return {"url": address + ("#&"["#" in address] + fragment if fragment else "")}
        if "path" in table:
            address = _place(file, table["path"])
            path = Url.parse(address).path
            return {"url": address} if path.exists() else {"missing": f"there is no {path}"}
        other = table["workspace"]
        members = Pyproject.of(file.path(other)).members() if isinstance(other, str) else None
        if folder := (self._members if members is None else members).get(name):
            return {"url": folder.as_uri()}
        return {"missing": "the workspace has no member of that name"}

    def _source(self, file: Pyproject, name: str, table: object) -> UvSource:
        what = f"The source of {name} in tool.uv.sources"
        if not isinstance(table, dict):
            raise file.refusal(f"{what} is not a table.")
        # Beside git, `path` names a file in the repository.
        kinds = {*_KINDS} & table.keys() - ({"path"} if "git" in table else set())
        if len(kinds) != 1 or table.get("workspace") is False:
            raise file.refusal(f"{what} needs exactly one of {', '.join(_KINDS)}.")
        if len(_REVISIONS.keys() & table.keys()) > 1:
            raise file.refusal(f"{what} has more than one of {', '.join(_REVISIONS)}.")
        for key in _TEXTS:
            if not isinstance(text := table.get(key, ""), str) or not text.isprintable():
                raise file.refusal(f"{what} has a {key} that is not one line of text.")
        marker = table.get("marker", "")
        if marker and not requirements.parse(f"any; {marker}"):
            raise file.refusal(f"{what} has the marker {marker!r}, which is not valid.")
        extra, group = (canonicalize_name(table.get(key, "")) for key in ("extra", "group"))
        where = self._where(file, name, table)
        return UvSource(_origin(file, "sources"), marker=marker, extra=extra, group=group, **where)

    def read(self, *, itself: bool) -> dict[str, list[UvSource]]:
        found = {
            name: [UvSource(_origin(self._root, "workspace"), folder.as_uri())]
            for name, folder in self._members.items()
            if itself or name != self._project.name
        }
        for file in (self._root, self._project):
            for key, value in file.get("tool.uv.sources", dict).items():
                name, tables = canonicalize_name(key), value if isinstance(value, list) else [value]
                if not re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", name):
                    raise file.refusal(f"{key!r} in tool.uv.sources is not a package's name.")
                found[name] = [self._source(file, name, table) for table in tables]
        return found


def switches(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in SWITCHES if name in variables}


def read(
    project: Path, variables: Mapping[str, str], *, itself: bool = False
) -> dict[str, list[UvSource]]:
    """Each package's sources by its name, in the order in which they are tried.

    With `itself`, the project's own folder is among them, as it is for a dependency group.
    """
    if variables.get("UV_NO_SOURCES", "").strip().lower() in TRUE_WORDS:
        return {}
    off = set(map(canonicalize_name, variables.get("UV_NO_SOURCES_PACKAGE", "").split()))
    found = _Reader(Pyproject.of(project.resolve())).read(itself=itself)
    return {name: sources for name, sources in found.items() if name not in off}
