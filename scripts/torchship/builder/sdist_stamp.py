"""Gives an unpacked source distribution the wheels' name and version, and no pin of the build's.

pip refuses one that builds under another name or version than its file has.
"""

from __future__ import annotations

import ast
import re
import tokenize
from pathlib import Path
from typing import Any

import tomlkit
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.builder import sdist_archive
from torchship.model import requirements
from torchship.project.facts import Project, lookup
from torchship.wheelfile.headers import Headers
from torchship.wheelfile.stamp import following

# setuptools' own setup() ends by calling this one.
_OVERRIDE = """\
# Added by torchship: the name and version that this source distribution is published under.
import setuptools as _setuptools, distutils.core as _core
_core.setup = lambda _setup=_core.setup, **given: _setup(**dict(given, name={!a}, version={!a}))
"""
_STATES_REQUIREMENTS = (".py", ".toml", ".cfg", ".txt", ".in")


def _egg_infos(folder: Path, name: str) -> list[Path]:
    found = (*folder.glob("*.egg-info"), *folder.glob("*/*.egg-info"))
    return [each for each in found if canonicalize_name(each.stem) == canonicalize_name(name)]


def _is_written(clause: str, folder: Path) -> bool:
    pattern = re.compile(rb"(?i)torch[\d.,<>=!~*(]*" + re.escape(clause.encode()))
    return any(
        pattern.search(b"".join((folder / path).read_bytes().split()))
        for path in sdist_archive.members(folder)
        if path.suffix in _STATES_REQUIREMENTS
        and path.parent.suffix != ".egg-info"
        and (folder / path).is_file()
    )


def _unpinned(line: str, folder: Path, torch_minor: str) -> str:
    """The requirement without a pin to the build's torch.

    A limit that names the build's torch, and that no file spells out, was computed from it.
    """
    found = requirements.parse(line)
    if not found or canonicalize_name(found.name) != "torch":
        return line
    computed = [str(each) for each in found.specifier if not _is_written(str(each), folder)]
    if not any(re.search(rf"(?<![\d.]){re.escape(torch_minor)}(?!\d)", e) for e in computed):
        return line
    found.specifier = SpecifierSet(",".join({*map(str, found.specifier)} - {*computed}))
    return str(found)


def stamp_metadata(folder: Path, name: str, version: str, torch_minor: str) -> None:
    old = Headers.parse((folder / "PKG-INFO").read_bytes())
    own = canonicalize_name(old.get("Name"))
    lines = [_unpinned(line, folder, torch_minor) for line in old.all("Requires-Dist")]
    was_pinned = lines != old.all("Requires-Dist")
    if canonicalize_name(name) != own:
        lines = [following(line, own, name) for line in lines]
    new = old.replaced("Name", [name]).replaced("Version", [version])
    new = new.replaced("Requires-Dist", lines)
    # From 2.2 on, installers trust what is not marked.
    if was_pinned and Version(old.get("Metadata-Version")) >= Version("2.2"):
        marked = dict.fromkeys([*map(str.lower, old.all("Dynamic")), "requires-dist"])
        new = new.replaced("Dynamic", marked)
    (folder / "PKG-INFO").write_bytes(bytes(new))
    for info in _egg_infos(folder, own):
        (info / "PKG-INFO").write_bytes(bytes(new))
        if was_pinned:
            (info / "requires.txt").unlink(missing_ok=True)
        # Without git, setuptools finds the package's data by this list.
        if (listing := info / "SOURCES.txt").is_file():
            listed = listing.read_bytes().splitlines(keepends=True)
            listing.write_bytes(b"".join(line for line in listed if not line.startswith(b"/")))
        if canonicalize_name(name) != own:
            info.rename(info.with_name(f"{re.sub(r'[-_]+', '_', name)}.egg-info"))


def _keep_package(document: Any, project: Project, own: str) -> None:
    """Tell the backend where a renamed project's package is.

    These backends find the package by the project's name, unless they are told.
    """
    module = canonicalize_name(own).replace("-", "_")
    places = (f"{base}{module}{suffix}" for suffix in ("", ".py") for base in ("", "src/"))
    if not (place := next((each for each in places if (project.directory / each).exists()), "")):
        return
    base, _, leaf = place.rpartition("/")
    hatch = lookup(project.pyproject, "tool", "hatch", "build") or {}
    chosen = {*hatch, *(lookup(hatch, "targets", "wheel") or ())}
    settings: dict[str, tuple[str, object]] = {
        "flit_core": ("flit.module.name", module),
        "uv_build": ("uv.build-backend.module-name", module),
        "poetry": ("poetry.packages", [{"include": leaf, **({"from": base} if base else {})}]),
    }
    if chosen.isdisjoint(("packages", "include", "only-include")):
        settings["hatchling"] = ("hatch.build.targets.wheel.packages", [place])
    if project.backend in settings:
        dotted, value = settings[project.backend]
        *tables, key = f"tool.{dotted}".split(".")
        for each in tables:
            if each not in document:
                document[each] = {}
            document = document[each]
        document.setdefault(key, value)


def _stamp_pyproject(project: Project, name: str, version: str) -> bool:
    document: Any = tomlkit.parse(project.texts.get("pyproject.toml", ""))
    if "project" in document:
        table = document["project"]
    elif project.backend == "poetry":
        table = document["tool"]["poetry"]
    else:
        return False
    own = str(table.get("name", name))
    table["name"], table["version"] = name, version
    if "version" in table.get("dynamic", ()):
        table["dynamic"].remove("version")
    if canonicalize_name(own) != canonicalize_name(name):
        for listed in table.get("optional-dependencies", {}).values():
            for place, line in enumerate(listed):
                listed[place] = following(str(line), own, name)
        _keep_package(document, project, own)
    (project.directory / "pyproject.toml").write_text(tomlkit.dumps(document), encoding="utf-8")
    return True


def _stamp_setup_script(path: Path, name: str, version: str) -> None:
    text, encoding = "from setuptools import setup\n\nsetup()\n", "utf-8"
    if path.exists():
        with tokenize.open(path) as file:
            text, encoding = file.read(), file.encoding
    lines = text.split("\n")
    # Comments, a docstring and imports from __future__ must stay first.
    place = next((n for n, line in enumerate(lines) if not line.startswith("#")), 0)
    for node in ast.parse(text).body:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not (is_text or (isinstance(node, ast.ImportFrom) and node.module == "__future__")):
            break
        place = node.end_lineno or place
    lines.insert(place, _OVERRIDE.format(name, version))
    path.write_text("\n".join(lines), encoding=encoding)


def stamp_build_files(folder: Path, name: str, version: str) -> list[str]:
    """Write the name and version into the build files, and return those that changed."""
    project = Project(folder)
    changed = ["pyproject.toml"] if _stamp_pyproject(project, name, version) else []
    if "setup.py" in project.texts or (not changed and project.backend == "setuptools"):
        _stamp_setup_script(folder / "setup.py", name, version)
        changed.append("setup.py")
    return changed
