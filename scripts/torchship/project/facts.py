"""What a project's files say about it. None of its code runs."""

from __future__ import annotations

import configparser
import functools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version

from torchship.core import documents, file_tree, git
from torchship.core.errors import BadInputError
from torchship.model import requirements
from torchship.model.cell import Python
from torchship.project import poetry, version
from torchship.project.folder import PROJECT_FILES
from torchship.project.reading import StatedVersion, read_source, stated_version, version_text
from torchship.project.reading import lookup as lookup
from torchship.project.setup_script import Script
from torchship.wheelfile.headers import Headers

_TAG_READERS = re.compile(
    r"setuptools[-_]scm|use_scm_version|hatch[-_]vcs|git[-_]versioning|dynamic[-_]versioning"
    r"|versioneer|versioningit|dunamai|'source': 'scm|\bpbr\b"
)
_BUILD_TOOLS = (
    *("setuptools", "distutils", "hatch", "pdm", "scikit-build", "meson-python", "maturin"),
    *("setuptools_scm", "setuptools-git-versioning", "poetry-dynamic-versioning", "versioningit"),
)
NATIVE_SUFFIXES = frozenset(
    {".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".sycl", ".pyx", ".rs", ".f", ".f90"}
)
_NATIVE_BUILDS = re.compile(
    r"ext_modules|ext-modules|build_ext|cpp_extension|cmake|scikit[-_]build|skbuild|meson|maturin"
    r"|cython|mypyc|cffi|bazel",
    re.IGNORECASE,
)
_NOT_SOURCE = frozenset({"build", "dist", "node_modules", "wheelhouse", "__pycache__"})


def _holds_no_sources(folder: Path) -> bool:
    name = folder.name
    return name.startswith(".") or name in _NOT_SOURCE or file_tree.is_environment(folder)


class Project:
    """A project's folder, and the metadata that its files state.

    `pkg_info` is empty unless the folder is an unpacked source distribution.
    """

    def __init__(self, directory: Path, version_file: Path | None = None) -> None:
        self.directory = directory
        self._version_file = version_file
        self.texts = {
            name: read_source(directory / name)
            for name in PROJECT_FILES
            if (directory / name).is_file()
        }
        self.pyproject = documents.parse_toml(
            self.texts.get("pyproject.toml", ""), directory / "pyproject.toml"
        )
        self.script = Script(self.texts.get("setup.py", ""))
        self.setup_cfg = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):
            self.setup_cfg.read_string(self.texts.get("setup.cfg", ""))
        self.pkg_info = Headers.parse(b"")
        if (path := directory / "PKG-INFO").is_file() and not (directory / ".git").exists():
            headers = Headers.parse(read_source(path).encode())
            if self._was_packed_as(headers.get("Name"), headers.get("Version")):
                self.pkg_info = headers

    def _was_packed_as(self, name: str, number: str) -> bool:
        """Whether more than PKG-INFO says so, since one may be left from any earlier version."""
        if canonicalize_name(self.directory.resolve().name) == canonicalize_name(
            f"{name}-{number}"
        ):
            return True
        own_name, own_number = self.identity or ("", "")
        return (
            bool(own_name)
            and canonicalize_name(own_name) == canonicalize_name(name)
            and canonicalize_version(own_number) == canonicalize_version(number)
            and not git.checkout_root(self.directory)
        )

    @property
    def is_source_distribution(self) -> bool:
        return bool(self.pkg_info.get("Version"))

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
        stated = version.static(self)
        return (self.name, str(stated.version)) if self.name and stated else None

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

    @property
    def reads_history(self) -> bool:
        """Whether its build may fail, or record another version, in a shallow checkout."""
        asks_git = re.search(r"\bgit\W+(describe|rev-list|tag)\b", self.build_text)
        return self.versioned_by_tags or bool(asks_git)

    def _stated(self, header: str, key: str, section: str, argument: str) -> tuple[Any, Path]:
        """One piece of metadata, from the first file that has it."""
        places = {
            "pyproject.toml": lookup(self.pyproject, "project", key),
            "PKG-INFO": self.pkg_info.get(header),
            "setup.py": self.script.setup_argument(argument),
            "setup.cfg": self.setup_cfg.get(section, argument, fallback=None),
        }
        if key == "name" and not places["pyproject.toml"]:
            places["pyproject.toml"] = lookup(self.pyproject, "tool", "poetry", key)
        name = next((name for name, value in places.items() if value), "pyproject.toml")
        return places[name], self.directory / name

    @property
    def _as_poetry_reads(self) -> Mapping[str, Any]:
        """pyproject.toml if Poetry is the backend, and else nothing.

        Poetry may also manage a project that another backend builds.
        """
        return self.pyproject if self.backend.startswith("poetry") else {}

    @functools.cached_property
    def name(self) -> str:
        return str(self._stated("Name", "name", "metadata", "name")[0] or "").strip()

    @functools.cached_property
    def requires_python(self) -> SpecifierSet:
        text, file = self._stated(
            "Requires-Python", "requires-python", "options", "python_requires"
        )
        try:
            return SpecifierSet(str(text or poetry.requires_python(self._as_poetry_reads)))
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
        listed = self.pkg_info.all("Requires-Dist")
        if not listed:
            listed = self._stated("", "dependencies", "options", "install_requires")[0]
        listed = listed or poetry.requirements(self._as_poetry_reads)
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
            *self.pkg_info.all("Provides-Extra"),
            *(lookup(self.pyproject, "project", "optional-dependencies") or ()),
            *(lookup(self._as_poetry_reads, "tool", "poetry", "extras") or ()),
            *self.script.setup_keys("extras_require"),
            *(self.setup_cfg.options(section) if self.setup_cfg.has_section(section) else ()),
        }

    def requirements_of(self, extra: str) -> list[Requirement]:
        """What the extra of this normalized name requires. Their markers are yet to be judged."""
        if listed := self.pkg_info.all("Requires-Dist"):
            return list(filter(None, map(requirements.parse, listed)))
        section = "options.extras_require"
        table = (
            lookup(self.pyproject, "project", "optional-dependencies")
            or self.script.setup_argument("extras_require")
            or (dict(self.setup_cfg[section]) if self.setup_cfg.has_section(section) else {})
        )
        pairs = table.items() if isinstance(table, dict) else ()
        listed = next((value for key, value in pairs if canonicalize_name(str(key)) == extra), [])
        lines = listed if isinstance(listed, list | tuple) else str(listed).splitlines()
        return list(filter(None, (requirements.parse(str(line).strip()) for line in lines)))

    @functools.cached_property
    def declared(self) -> StatedVersion | None:
        """The version in the file that the user named, or else the one that is beyond doubt."""
        if not (path := self._version_file):
            return version.static(self)
        if not (text := version_text(path)):
            raise BadInputError(
                "This file holds no version.",
                fix='Write it alone on a line, or as __version__ = "1.2.0" in a Python file.',
                file=path,
            )
        return stated_version(text, path)

    def declare(self, version: str, origin: str) -> None:
        """Take this version in place of what the files say."""
        self.declared = stated_version(version, Path(origin))

    def customary_version(self) -> StatedVersion | None:
        """The version in a version.txt, which the build may or may not read."""
        for folder in filter(None, (self.directory, git.checkout_root(self.directory))):
            for path in (folder / name for name in ("version.txt", "VERSION", "VERSION.txt")):
                with suppress(BadInputError):
                    if path.is_file() and (text := version_text(path)):
                        return stated_version(text, path)
        return None

    def modules(self, dotted: str) -> Iterator[Path]:
        """Where a module of this name may lie."""
        for root in (self.directory, self.directory / "src"):
            path = root.joinpath(*dotted.split("."))
            yield from (path / "__init__.py", path.parent / f"{path.name}.py")

    @functools.cached_property
    def files(self) -> tuple[Path, ...]:
        """Its files when first asked for, outside hidden folders, environments and build output."""
        return tuple(file_tree.walk(self.directory, _holds_no_sources))

    @functools.cached_property
    def native_sources(self) -> tuple[Path, ...]:
        return tuple(path for path in self.files if path.suffix.lower() in NATIVE_SUFFIXES)

    @property
    def declares_extensions(self) -> bool:
        return bool(_NATIVE_BUILDS.search(self.build_text))

    @property
    def may_compile(self) -> bool:
        """Whether its build may compile.

        False only if neither the build's files nor the sources show any sign of it.
        """
        hidden = "subprocess" in self.build_text or (self.directory / ".gitmodules").exists()
        return self.declares_extensions or hidden or bool(self.native_sources)
