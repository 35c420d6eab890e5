"""Reads a conda `environment.yml`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torchship.core import documents, files, report
from torchship.core.errors import BadInputError, nearest
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.spec import DEFAULT_CHANNEL, PipSection, Spec, package_name
from torchship.model.cell import Platform

_KEYS = ("name", "channels", "dependencies", "variables", "prefix", "platforms", "category")
_INCLUDE = re.compile(r"(?:-[rc]\s*|--(?:requirement|constraint)[=\s]+)(.+?)(?:\s+#.*)?")
_SELECTOR = re.compile(r"sel\((\w+)\)")
_SELECTED_LINE = re.compile(r"^.*#\s*\[(not )?(win|osx|linux|unix)\][ \t]*$", re.MULTILINE)
_SELECTORS = {"linux": ("linux", "unix"), "macos": ("osx", "unix"), "windows": ("win",)}
# These ask for consent to terms of service, which is not ours to give.
_ANACONDA_CHANNELS = ("defaults", "anaconda", "main")


@dataclass(frozen=True)
class EnvironmentFile:
    name: str = ""
    channels: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    pip: PipSection = field(default_factory=PipSection)
    variables: Mapping[str, str] = field(default_factory=dict)


def _included(line: str, folder: Path) -> Path | None:
    include = _INCLUDE.fullmatch(line.strip())
    if not include or "://" in include[1]:
        return None
    return (folder / include[1].removeprefix("file:").strip("\"'")).resolve()


def included_files(lines: Iterable[str], folder: Path, found: dict[Path, str]) -> dict[Path, str]:
    """The text of each local file that these requirement lines include, however indirectly."""
    for line in lines:
        if (path := _included(line, folder)) and path not in found:
            found[path] = files.read_text(path)
            included_files(found[path].splitlines(), path.parent, found)
    return found


def _list(document: Mapping[str, Any], key: str, path: Path) -> list[Any]:
    value = document.get(key) or []
    if not isinstance(value, list):
        raise BadInputError(
            f"{key} is not a list.", fix="Put each item on its own line, after '- '.", file=path
        )
    return value


def _texts(items: list[Any], key: str, path: Path) -> tuple[str, ...]:
    for item in items:
        if not isinstance(item, str):
            raise BadInputError(
                f"{item!r} in {key} is not a single value.",
                fix="Check its indentation, and quote it if it holds ': '.",
                file=path,
            )
    return tuple(item.strip() for item in items if item.strip())


def _channels(document: Mapping[str, Any], path: Path) -> tuple[str, ...]:
    listed = _texts(_list(document, "channels", path), "channels", path)
    kept = [name for name in listed if name.lower() != "nodefaults"]
    for name in kept:
        if name.lower() in _ANACONDA_CHANNELS:
            report.notice(
                f"Using {DEFAULT_CHANNEL} in place of {name}, which has terms of service. "
                "To use it, give its address.",
                file=path,
            )
    replaced = (*_ANACONDA_CHANNELS, DEFAULT_CHANNEL)
    return tuple(dict.fromkeys(DEFAULT_CHANNEL if n.lower() in replaced else n for n in kept))


def read(path: Path, platform: Platform | None = None) -> EnvironmentFile:
    """What the file asks for. Selectors choose for `platform`, or else for Linux."""
    ours = _SELECTORS[platform.system if platform else "linux"]
    # conda-lock's comment selectors, which YAML alone would drop.
    text = _SELECTED_LINE.sub(
        lambda line: line[0] if (line[2] in ours) != bool(line[1]) else "", files.read_text(path)
    )
    document = documents.parse_yaml(text, path)
    if not isinstance(document, dict):
        raise BadInputError(
            "This is not an environment file.",
            fix="List packages under `dependencies:`.",
            file=path,
        )
    if key := min(document.keys() - set(_KEYS), default=""):
        raise BadInputError(f"Unknown key {key!r}.", fix=nearest(key, _KEYS), file=path)
    packages: list[Any] = []
    pip: list[Any] = []
    for item in _list(document, "dependencies", path):
        key = next(iter(item)) if isinstance(item, dict) and len(item) == 1 else ""
        if key == "pip":
            pip += _list(item, "pip", path)
        elif selector := _SELECTOR.fullmatch(key):
            packages += [item[key]] if selector[1] in ours else []
        else:
            packages.append(item)
    variables = document.get("variables") or {}
    if not isinstance(variables, dict):
        raise BadInputError("variables is not a mapping.", fix="Write NAME: value.", file=path)
    _texts(list(variables.values()), "variables", path)
    lines = _texts(pip, "pip", path)
    folder = path.absolute().parent
    content = list(included_files(lines, folder, {}).values())
    return EnvironmentFile(
        name="".join(_texts([document.get("name", "")], "name", path)),
        channels=_channels(document, path),
        packages=_texts(packages, "dependencies", path),
        pip=PipSection(lines, folder, files.fingerprint(lines, content) if lines else ""),
        variables=variables,
    )


def with_options(spec: Spec, options: EnvironmentOptions) -> Spec:
    """`spec` with the user's packages, channels and environment file added."""
    file = EnvironmentFile()
    if options.environment_file:
        file = read(options.environment_file, spec.platform)
    # The cell's Python outranks the file's, so that one file serves a whole matrix.
    listed = [p for p in file.packages if not (spec.python and package_name(p) == "python")]
    return replace(
        spec,
        sysroot=options.sysroot,
        packages=(*spec.packages, *listed, *options.packages),
        channels=tuple(dict.fromkeys([*options.channels, *file.channels])),
        pip=file.pip,
        variables={**file.variables, **spec.variables},
        with_conda=options.with_conda,
    )
