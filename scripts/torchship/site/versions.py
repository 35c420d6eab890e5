"""The version list, the aliases and the redirect that stand beside a site's versions."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from torchship.branch import paths
from torchship.branch.tree import SYMLINK
from torchship.core import documents, files
from torchship.core.errors import BadInputError, RefusedError
from torchship.site import naming
from torchship.site.layout import Branch

_REDIRECT_MARK = '<meta name="generator" content="torchship redirect">'
_REDIRECT = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
{mark}
<title>Redirecting</title>
<script>location.replace("{link}" + location.search + location.hash)</script>
<noscript><meta http-equiv="refresh" content="0; url={link}"></noscript>
</head>
<body>The documentation is at <a href="{link}">{name}</a>.</body>
</html>
"""
_NUMBER = re.compile(r"\d+(?:\.\d+)*(?:[.-]?(?:a|b|rc|post|dev)\d+)*")
_STABLE = re.compile(r"\bstable\b", re.IGNORECASE)
_STABLE_LABEL = re.compile(r"\s*[(\[][^()\[\]]*\bstable\b[^()\[\]]*[)\]]", re.IGNORECASE)
_STABLE_FOLDER = re.compile(r"(?<![^/])stable(?=/?$|/index\.html$)")


def _text(entry: Mapping[str, Any], key: str) -> str:
    return value if isinstance(value := entry.get(key), str) else ""


def _renumbered(example: str, name: str) -> str:
    found = _NUMBER.search(name)
    return _NUMBER.sub(found[0], example, count=1) if found else name


@dataclass(frozen=True)
class ListStyle:
    """How an existing version list names its releases, so that new and changed entries match.

    `plain` and `stable` are examples of names. `base` is the address above the versions.
    """

    plain: str
    stable: str
    stable_url: str
    base: str

    @classmethod
    def of(cls, entries: Sequence[Mapping[str, Any]]) -> ListStyle:
        releases = [entry for entry in entries if naming.number(entry["version"])]
        names = [_text(entry, "name") or _text(entry, "title") for entry in releases]
        stable = next(filter(_STABLE.search, names), "")
        # A name with more words, such as "1.0 (old)", says something about that release alone.
        plain = (name for name in (*names, _STABLE_LABEL.sub("", stable)) if cls._is_bare(name))
        urls = [(_text(entry, "url"), f"/{entry['version']}/") for entry in entries]
        stable_urls = (_text(entry, "url") for entry in releases)
        bases = (url.removesuffix(end) + "/" for url, end in urls if url.endswith(end))
        return cls(
            next(plain, ""),
            stable,
            next(filter(_STABLE_FOLDER.search, stable_urls), ""),
            next(bases, ""),
        )

    @staticmethod
    def _is_bare(name: str) -> bool:
        return bool(re.fullmatch(rf"(?i)(v|version |release )?{_NUMBER.pattern}", name))

    def title(self, version: str, name: str = "") -> str:
        """The name of a version that is not the stable one. `name` is what it had."""
        if name and not (naming.number(version) and _STABLE.search(name)):
            return name
        if (shorter := _STABLE_LABEL.sub("", name)) and not _STABLE.search(shorter):
            return shorter
        if not (self.plain and naming.number(version)):
            return version
        return _renumbered(self.plain, name if _NUMBER.search(name) else version)

    def stable_name(self, title: str) -> str:
        if not self.stable or not _NUMBER.search(title):
            return f"{title} (stable)"
        label = _STABLE_LABEL.search(self.stable)
        if label and label.start() and not _NUMBER.search(label[0]):
            return title + label[0]
        return _renumbered(self.stable, title)


def _says_stable(name: object) -> bool:
    return isinstance(name, str) and bool(_STABLE.search(name))


def own_url(url: object, folder: str) -> object:
    """The address of the version's own folder, if `url` is that of the stable one."""
    return _STABLE_FOLDER.sub(lambda _: folder, url) if isinstance(url, str) else url


def _parse(data: bytes, path: str) -> list[dict[str, Any]]:
    try:
        listed = documents.parse_json(files.decode(data, path), path)
    except BadInputError:
        listed = None
    if not isinstance(listed, list) or not all(
        isinstance(entry, dict)
        and isinstance(entry.get("version"), str)
        and not re.search(r"[\ud800-\udfff]", entry["version"])
        and isinstance(aliases := entry.get("aliases", []), list)
        and all(isinstance(alias, str) for alias in aliases)
        for entry in listed
    ):
        raise RefusedError(
            f"{path} on the branch is not a version list that torchship can extend.",
            fix="Correct or delete it, or keep torchship's list elsewhere with --versions-file.",
        )
    return listed


class Versions:
    """The versions in one folder. Entries and keys that another tool wrote are kept."""

    def __init__(self, branch: Branch, folder: str, list_name: str) -> None:
        self.branch = branch
        self.tree = branch.tree
        self.folder = folder
        self.list_path = paths.join(folder, list_name)
        self.notices: list[str] = []
        data = self.tree.read(self.list_path)
        self.entries = self._found() if data is None else _parse(data, self.list_path)
        self.style = ListStyle.of(self.entries)
        for entry in self.entries:
            entry.setdefault("aliases", [])

    def _path(self, name: str) -> str:
        return paths.join(self.folder, name)

    def _found(self) -> list[dict[str, Any]]:
        """The versions on a branch that has no list yet."""
        return [
            {"version": name}
            for name, path in self.tree.folders(self.folder).items()
            if naming.looks_like_version(name)
            and name not in naming.ORDERED_ALIASES
            and name not in self.branch.state.sites.get(self.folder, ())
            and path not in self.branch.state.indexes
            and "index.html" in self.tree.entries(path)
        ]

    def _deployed(self) -> list[str]:
        folders = self.tree.folders(self.folder)
        return [entry["version"] for entry in self.entries if entry["version"] in folders]

    def _holder(self, alias: str) -> dict[str, Any] | None:
        return next((entry for entry in self.entries if alias in entry["aliases"]), None)

    def _is_free(self, alias: str) -> bool:
        """Whether an alias of this name would replace nothing but a link or a copy."""
        if any(entry["version"] == alias for entry in self.entries):
            return False
        there = self.tree.get(self._path(alias))
        if there is None or there.mode == SYMLINK or self._holder(alias):
            return True
        return any(there == self.tree.get(self._path(name)) for name in self._deployed())

    def _drop_alias(self, alias: str) -> None:
        if holder := self._holder(alias):
            holder["aliases"].remove(alias)
            if alias in self.tree.entries(self.folder) and alias not in self._deployed():
                self.branch.remove(self._path(alias))

    def _point(self, alias: str, version: str) -> None:
        if holder := self._holder(alias):
            holder["aliases"].remove(alias)
        entry = next(entry for entry in self.entries if entry["version"] == version)
        entry["aliases"] = sorted([*entry["aliases"], alias], key=lambda a: (a != "stable", a))
        self.tree.put(self._path(alias), self.tree.get(self._path(version)))
        self.branch.state.forget(self._path(alias))
        self.branch.state.shared.add(self._path(alias))

    def check_name(self, version: str) -> None:
        if version in self.branch.state.sites.get(self.folder, ()):
            raise RefusedError(
                f"The version would overwrite {self._path(version)}, which belongs to the site "
                "around it.",
                fix="Choose another name, or take that site away first with --remove.",
            )
        if holder := self._holder(version):
            raise RefusedError(
                f"{version} is an alias of {holder['version']}, so it cannot be a version.",
                fix=f"Choose another name, or run with --remove --version {version} first.",
            )

    def add(self, version: str, aliases: Sequence[str]) -> None:
        """List a version whose folder is in place, and refresh its aliases."""
        if version not in self._deployed():
            self.entries.append({"version": version, "aliases": []})
        own = next(entry["aliases"] for entry in self.entries if entry["version"] == version)
        for alias in [alias for alias in own if alias == paths.SitePath.parse(alias) != ""]:
            if self._is_free(alias):
                self._point(alias, version)
        for alias in aliases:
            if alias in naming.ORDERED_ALIASES:
                continue
            if not self._is_free(alias):
                raise RefusedError(
                    f"The alias {alias} would overwrite {self._path(alias)} on the branch.",
                    fix="Choose another alias, or take that folder away first with --remove.",
                )
            self._point(alias, version)

    def remove(self, name: str) -> bool:
        """Remove an alias, or a version with its aliases. False if there is neither."""
        found = [entry for entry in self.entries if entry["version"] == name]
        listed = bool(found or self._holder(name))
        for alias in [name, *(alias for entry in found for alias in entry["aliases"])]:
            self._drop_alias(alias)
        self.entries = [entry for entry in self.entries if entry not in found]
        return self.branch.remove(self._path(name)) or listed

    def follow_order(self, wanted: Sequence[str]) -> None:
        """Move `stable` to the highest final release, and `latest` to the highest of any kind."""
        ranked = [(name, naming.number(name)) for name in naming.newest_first(self._deployed())]
        choices = {
            "stable": [name for name, number in ranked if number and not number.is_prerelease],
            "latest": [name for name, number in ranked if number],
        }
        for alias, candidates in choices.items():
            holder = self._holder(alias)
            pinned = holder and naming.number(holder["version"]) is None
            if pinned or not candidates or not (holder or alias in wanted):
                continue
            if self._is_free(alias):
                self._point(alias, candidates[0])
            else:
                self.notices.append(
                    f"{self._path(alias)} on the branch is not an alias, so it was left as it is. "
                    f"To let it follow the versions, run with --remove --version {alias}."
                )

    def _write_redirect(self, wanted: bool | None) -> None:
        path = self._path("index.html")
        page = self.tree.read(path)
        ours = page is None or _REDIRECT_MARK.encode() in page
        if wanted is False or not (ours or wanted):
            return
        aliases = [alias for alias in naming.ORDERED_ALIASES if self.tree.get(self._path(alias))]
        best = next(iter([*aliases, *naming.newest_first(self._deployed())]), None)
        if best:
            link = f"{quote(best)}/"
            text = _REDIRECT.format(mark=_REDIRECT_MARK, link=link, name=html.escape(best))
            self.tree.write_text(path, text)
        elif ours:
            self.tree.put(path, None)

    def _describe(self, entry: dict[str, Any], site_url: str) -> None:
        """Fill in an entry.

        MkDocs Material reads title and aliases; pydata-sphinx-theme name, url and preferred.
        """
        version = entry["version"]
        style, is_stable = self.style, "stable" in entry["aliases"]
        # What the list says of stable is left alone, unless that alias is known to be elsewhere.
        outdated = bool(self._holder("stable") and naming.number(version))
        title = entry.setdefault("title", entry.get("name") or style.title(version))
        if outdated and _says_stable(title):
            title = entry["title"] = style.title(version, title)
        name = entry.get("name", title)
        if name in (title, f"{title} (stable)") or (outdated and _says_stable(name)):
            entry["name"] = style.stable_name(str(title)) if is_stable else title
        if "url" not in entry or self._path(version) in self.branch.state.sites:
            own = f"{site_url or '/'}{quote(self._path(version))}/"
            entry["url"] = f"{style.base}{quote(version)}/" if style.base and not site_url else own
        if is_stable and style.stable_url:
            entry["url"] = style.stable_url
        elif outdated and not is_stable:
            entry["url"] = own_url(entry["url"], quote(version))
        if "stable" in entry["aliases"]:
            entry["preferred"] = True
        elif self._holder("stable"):
            entry.pop("preferred", None)

    def save(self, site_url: str, *, redirect: bool | None) -> None:
        for entry in self.entries:
            self._describe(entry, site_url)
        order = naming.newest_first([entry["version"] for entry in self.entries])
        self.entries.sort(key=lambda entry: order.index(entry["version"]))
        self.tree.write_text(self.list_path, json.dumps(self.entries, indent=2) + "\n")
        self.branch.state.shared.add(self.list_path)
        self._write_redirect(redirect)
