"""A project's version, where its backend could give no other. In any doubt there is none."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torchship.core import documents
from torchship.core.errors import BadInputError
from torchship.project.reading import StatedVersion, lookup, read_source, stated_version
from torchship.project.setup_script import Script

if TYPE_CHECKING:
    from torchship.project.facts import Project

# The version as it is written, and the file that has it.
Found = tuple[object, Path] | None

_PLAIN_NUMBER = re.compile(r"\d+(\.\d+)*")
_MESON_PROJECT = re.compile(r"\s*project\s*\(((?:'[^'\\]*'|[^'()])*)\)")
_MESON_VERSION = re.compile(r",\s*version\s*:\s*'([^']*)'\s*(?:,|$)")
# Each of these changes the version that setuptools was given.
_SETUPTOOLS_CHANGES = re.compile(r"tag[-_](?:build|date)['\"]?[ \t]*[=:][ \t]*(?!0|[Ff]alse)\S")
_SETUPTOOLS_PLUGINS = re.compile(r"setup_requires|distclass|egg_info['\"]|\bpbr\b|(?i:calver)")


def _tool(project: Project, *keys: str) -> Any:
    return lookup(project.pyproject, "tool", *keys)


def _constant(path: Path, *names: str) -> Found:
    script = Script(read_source(path))
    bound = [name for name in names if script.binds(name)]
    return (script.constant(bound[0]), path) if len(bound) == 1 else None


def _in_module(project: Project, module: str, name: str) -> Found:
    paths = [path for path in project.modules(module) if path.is_file()]
    return _constant(paths[0], name) if len(paths) == 1 else None


def _setuptools(project: Project) -> Found:
    if project.versioned_by_tags or _SETUPTOOLS_PLUGINS.search(project.build_text):
        return None
    directive = _tool(project, "setuptools", "dynamic", "version")
    if "setup.py" in project.texts and project.script.may_pass("version"):
        given = project.script.constant_argument("version")
        return None if directive else (given, project.directory / "setup.py")
    if not directive:
        text = project.setup_cfg.get("metadata", "version", fallback="")
        kind, colon, target = text.partition(":")
        if not colon:
            return text, project.directory / "setup.cfg"
        directive = {kind: target.strip()}
    if isinstance(attribute := lookup(directive, "attr"), str):
        module, _, name = attribute.rpartition(".")
        return _in_module(project, module, name)
    named = lookup(directive, "file")
    if isinstance(name := named[0] if isinstance(named, list) and len(named) == 1 else named, str):
        return read_source(project.directory / name), project.directory / name
    return None


def _hatch(project: Project) -> Found:
    table = _tool(project, "hatch", "version") or {}
    plain = lookup(table, "source") in (None, "regex") and not lookup(table, "pattern")
    path = lookup(table, "path")
    if plain and isinstance(path, str) and not _tool(project, "hatch", "metadata", "hooks"):
        return _constant(project.directory / path, "__version__", "VERSION", "version")
    return None


def _pdm(project: Project) -> Found:
    table = _tool(project, "pdm", "version")
    path = lookup(table, "path")
    if lookup(table, "source") == "file" and isinstance(path, str) and not lookup(table, "pattern"):
        return _constant(project.directory / path, "__version__")
    return None


def _flit(project: Project) -> Found:
    module = _tool(project, "flit", "module", "name") or project.name.replace("-", "_")
    return _in_module(project, str(module), "__version__")


def _poetry(project: Project) -> Found:
    return _tool(project, "poetry", "version"), project.directory / "pyproject.toml"


def _maturin(project: Project) -> Found:
    path = project.directory / str(_tool(project, "maturin", "manifest-path") or "Cargo.toml")
    text = lookup(documents.parse_toml(read_source(path), path), "package", "version")
    # Cargo spells pre-releases in its own way.
    return (text, path) if _PLAIN_NUMBER.fullmatch(str(text)) else None


def _meson(project: Project) -> Found:
    path = project.directory / "meson.build"
    call = _MESON_PROJECT.match(re.sub(r"(?m)^\s*#.*", "", read_source(path)))
    found = call and "#" not in call[1] and _MESON_VERSION.search(call[1])
    return (found[1], path) if found else None


_READERS: dict[str, Callable[[Project], Found]] = {
    "setuptools": _setuptools,
    "hatchling": _hatch,
    "pdm": _pdm,
    "flit_core": _flit,
    "poetry": _poetry,
    "maturin": _maturin,
    "mesonpy": _meson,
}


def _may_be_replaced(project: Project) -> bool:
    """Whether something outranks even a version that pyproject.toml spells out."""
    if project.backend == "setuptools":
        return bool(_SETUPTOOLS_CHANGES.search(project.build_text))
    if project.backend == "pdm":
        hook = _tool(project, "pdm", "build", "custom-hook") or "pdm_build.py"
        return (project.directory / str(hook)).exists()
    return project.backend == "poetry_dynamic_versioning"


def _find(project: Project) -> Found:
    directory, table = project.directory, lookup(project.pyproject, "project")
    number = project.pkg_info.get("Version")
    packed = (number, directory / "PKG-INFO") if number else None
    if _may_be_replaced(project):
        return packed
    if written := lookup(table, "version"):
        return written, directory / "pyproject.toml"
    if packed or lookup(project.pyproject, "build-system", "backend-path"):
        return packed
    reader = _READERS.get(project.backend)
    return reader(project) if reader else None


def static(project: Project) -> StatedVersion | None:
    """The version that the project's files state beyond doubt.

    A file that cannot be read is no fault here: the backend will judge it.
    """
    with suppress(BadInputError, OSError, ValueError):
        text, file = _find(project) or (None, project.directory)
        if text:
            return stated_version(text, file)
    return None
