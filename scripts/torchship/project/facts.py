"""What a project's files say about it. None of its code runs."""

from __future__ import annotations

import configparser
import functools
import os
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from torchship.core import documents, files, git
from torchship.core.errors import BadInputError
from torchship.model import requirements
from torchship.model.cell import Python
from torchship.project.setup_script import Script
from torchship.wheelfile.headers import Headers

_TAG_READERS = re.compile(
    r"setuptools[-_]scm|use_scm_version|hatch[-_]vcs|git[-_]versioning|dynamic[-_]versioning"
    r"|versioneer|versioningit|dunamai|'source': 'scm"
)
_BUILD_TOOLS = (
    *("setuptools", "distutils", "hatch", "pdm", "scikit-build", "meson-python", "maturin"),
    *("setuptools_scm", "setuptools-git-versioning", "poetry-dynamic-versioning", "versioningit"),
)
_NATIVE_SUFFIXES = frozenset(
    {".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".sycl", ".pyx", ".rs", ".f", ".f90"}
)
_NATIVE_BUILDS = re.compile(
    r"ext_modules|ext-modules|build_ext|cpp_extension|cmake|scikit[-_]build|skbuild|meson|maturin"
    r"|cython|mypyc|cffi|bazel",
    re.IGNORECASE,
)
_NOT_SOURCE = frozenset({"build", "dist", "node_modules", "wheelhouse", "__pycache__"})


@dataclass(frozen=True)
class StatedVersion:
    """The project's version, and the file that gives it.

    `certain` is false where the build may add to it, as with a version.txt that setup.py reads.
    """

    version: Version
    file: Path
    certain: bool = True


def lookup(table: object, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _version(text: object, file: Path) -> Version:
    try:
        return Version(str(text).strip())
    except (InvalidVersion, ValueError) as error:
        raise BadInputError(
            f"{str(text)[:80]!r} is not a version.", fix="Write one such as 1.2.0.", file=file
        ) from error


def _read(path: Path) -> str:
    """Python source names its own encoding."""
    if path.suffix.lower() != ".py":
        return files.read_text(path)
    try:
        with tokenize.open(path) as file:
            return file.read(files.TEXT_LIMIT)
    except (SyntaxError, UnicodeError) as error:
        raise BadInputError(
            f"Python cannot read this file: {error}.", fix="Save it as UTF-8.", file=path
        ) from error


def _version_text(path: Path, variable: str = "") -> str | None:
    """The version in a Python module, or on the one line of a text file that is no comment."""
    text = _read(path)
    if path.suffix.lower() == ".py":
        names = (variable,) if variable else ("__version__", "VERSION", "version")
        found = map(Script(text).variable, names)
        return next((each for each in found if isinstance(each, str)), None)
    lines = [kept for line in text.splitlines() if (kept := line.partition("#")[0].strip())]
    if len(lines) > 1:
        raise BadInputError(
            "This version file has more than one line.", fix="Keep the version alone.", file=path
        )
    return re.sub(r"^\w+\s*[=:]\s*", "", lines[0]).strip("\"'") if lines else None


class Project:
    def __init__(self, directory: Path, version_file: Path | None = None) -> None:
        self.directory = directory
        self._version_file = version_file
        self.texts = {
            name: _read(directory / name)
            for name in ("pyproject.toml", "setup.py", "setup.cfg", "PKG-INFO")
            if (directory / name).is_file()
        }
        self.pyproject = documents.parse_toml(
            self.texts.get("pyproject.toml", ""), directory / "pyproject.toml"
        )
        self.script = Script(self.texts.get("setup.py", ""))
        self._pkg_info = Headers.parse(self.texts.get("PKG-INFO", "").encode())
        self._setup_cfg = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):
            self._setup_cfg.read_string(self.texts.get("setup.cfg", ""))

    @property
    def is_source_distribution(self) -> bool:
        return bool(self._pkg_info.get("Version"))

    @property
    def is_buildable(self) -> bool:
        return bool(self.texts.keys() & {"pyproject.toml", "setup.py"})

    @property
    def backend(self) -> str:
        """The package of its PEP 517 backend, as it is imported."""
        named = lookup(self.pyproject, "build-system", "build-backend") or "setuptools"
        return str(named).partition(".")[0]

    @property
    def build_requirements(self) -> list[str]:
        listed = lookup(self.pyproject, "build-system", "requires")
        return list(map(str, listed)) if isinstance(listed, list) else []

    @property
    def identity(self) -> tuple[str, str] | None:
        """Its name and version, where no backend may give others."""
        table = [lookup(self.pyproject, "project", key) for key in ("name", "version")]
        for name, version in (table, map(self._pkg_info.get, ("Name", "Version"))):
            if name and version:
                return str(name), str(version)
        return None

    @property
    def build_text(self) -> str:
        """What configures the build, without comments or the settings of unrelated tools."""
        tools = lookup(self.pyproject, "tool")
        builders = {
            name: lookup(tools, name) for name in _BUILD_TOOLS if lookup(tools, name) is not None
        }
        parts = [self.texts.get(name, "") for name in ("setup.py", "setup.cfg")]
        code = re.sub(r"(?m)^\s*#.*", "", "\n".join(parts))
        return f"{code}\n{self.pyproject.get('build-system', '')}\n{builders}"

    @property
    def versioned_by_tags(self) -> bool:
        return bool(_TAG_READERS.search(self.build_text))

    def _stated(self, header: str, key: str, section: str, argument: str) -> tuple[Any, Path]:
        """One piece of metadata, from the first file that has it."""
        places = {
            "PKG-INFO": self._pkg_info.get(header),
            "pyproject.toml": lookup(self.pyproject, "project", key),
            "setup.py": self.script.setup_argument(argument),
            "setup.cfg": self._setup_cfg.get(section, argument, fallback=None),
        }
        if key in ("name", "version") and not places["pyproject.toml"]:
            places["pyproject.toml"] = lookup(self.pyproject, "tool", "poetry", key)
        name = next((name for name, value in places.items() if value), "pyproject.toml")
        return places[name], self.directory / name

    @functools.cached_property
    def name(self) -> str:
        return str(self._stated("Name", "name", "metadata", "name")[0] or "").strip()

    @functools.cached_property
    def requires_python(self) -> SpecifierSet:
        text, file = self._stated(
            "Requires-Python", "requires-python", "options", "python_requires"
        )
        try:
            return SpecifierSet(str(text or ""))
        except InvalidSpecifier as error:
            raise BadInputError(
                f"{text!r} is not a range of Python versions.",
                fix='Write one such as ">=3.10".',
                file=file,
            ) from error

    def supports(self, python: Python) -> bool:
        return self.requires_python.contains(python.full_version)

    @functools.cached_property
    def requirements(self) -> tuple[Requirement, ...]:
        """What the project needs on every Python and platform."""
        listed = self._pkg_info.all("Requires-Dist")
        if not listed:
            listed = self._stated("", "dependencies", "options", "install_requires")[0] or []
        lines = listed if isinstance(listed, list | tuple) else str(listed).splitlines()
        found = (requirements.parse(str(line).strip()) for line in lines)
        return tuple(each for each in found if each and not each.marker)

    @property
    def torch_requirement(self) -> SpecifierSet:
        return requirements.combined(e for e in self.requirements if e.name.lower() == "torch")

    @property
    def extras(self) -> set[str]:
        section = "options.extras_require"
        return {
            *self._pkg_info.all("Provides-Extra"),
            *(lookup(self.pyproject, "project", "optional-dependencies") or ()),
            *self.script.setup_keys("extras_require"),
            *(self._setup_cfg.options(section) if self._setup_cfg.has_section(section) else ()),
        }

    @functools.cached_property
    def declared(self) -> StatedVersion | None:
        if path := self._version_file:
            if not (text := _version_text(path)):
                raise BadInputError(
                    "This file holds no version.",
                    fix='Write it alone on a line, or as __version__ = "1.2.0" in a Python file.',
                    file=path,
                )
            return StatedVersion(_version(text, path), path)
        stated, file = self._stated("Version", "version", "metadata", "version")
        # Plugins that read tags keep a placeholder there.
        placeholder = self.versioned_by_tags and stated in ("0", "0.0.0")
        if stated and not placeholder and not str(stated).startswith(("attr:", "file:")):
            return StatedVersion(_version(stated, file), file)
        for path, variable in self._pointed_at(str(stated or "")):
            if path.is_file() and (text := _version_text(path, variable)):
                return StatedVersion(_version(text, path), path)
        if self.versioned_by_tags:
            return None
        for path in self._customary():
            if path.is_file() and (text := _version_text(path)):
                return StatedVersion(_version(text, path), path, certain=False)
        return None

    def declare(self, version: str, origin: str) -> None:
        """Take this version in place of what the files say."""
        self.declared = StatedVersion(_version(version, Path(origin)), Path(origin))

    def _modules(self, dotted: str) -> Iterator[Path]:
        for root in (self.directory, self.directory / "src"):
            path = root.joinpath(*dotted.split("."))
            yield from (path / "__init__.py", path.parent / f"{path.name}.py")

    def _pointed_at(self, directive: str) -> Iterator[tuple[Path, str]]:
        """The files that the backend is told to take the version from."""
        tools = lookup(self.pyproject, "tool")
        kind, _, target = directive.partition(":")
        dynamic = lookup(tools, "setuptools", "dynamic", "version") or {kind: target.strip()}
        for named in (
            lookup(dynamic, "file"),
            lookup(tools, "hatch", "version", "path"),
            lookup(tools, "pdm", "version", "path"),
        ):
            if isinstance(name := named[0] if isinstance(named, list) and named else named, str):
                yield self.directory / name, ""
        if isinstance(attribute := lookup(dynamic, "attr"), str):
            module, _, variable = attribute.rpartition(".")
            yield from ((path, variable) for path in self._modules(module))

    def _customary(self) -> Iterator[Path]:
        names = ("version.txt", "VERSION", "VERSION.txt")
        yield from (self.directory / name for name in names)
        if package := re.sub(r"[-.]", "_", self.name):
            for module in ("", ".version", "._version", ".__about__"):
                yield from self._modules(package + module)
        if root := git.checkout_root(self.directory):
            yield from (root / name for name in names)

    @functools.cached_property
    def native_sources(self) -> tuple[Path, ...]:
        found: list[Path] = []
        for folder, folders, names in os.walk(self.directory):
            folders[:] = sorted(
                name
                for name in folders
                if not name.startswith(".")
                and name not in _NOT_SOURCE
                and not any(Path(folder, name, m).exists() for m in ("pyvenv.cfg", "conda-meta"))
            )
            paths = (Path(folder, name) for name in sorted(names))
            found += [path for path in paths if path.suffix.lower() in _NATIVE_SUFFIXES]
        return tuple(found)

    @property
    def declares_extensions(self) -> bool:
        return bool(_NATIVE_BUILDS.search(self.build_text))

    @property
    def may_compile(self) -> bool:
        """False only if neither the build's files nor the sources show any sign of it."""
        hidden = "subprocess" in self.build_text or (self.directory / ".gitmodules").exists()
        return self.declares_extensions or hidden or bool(self.native_sources)
