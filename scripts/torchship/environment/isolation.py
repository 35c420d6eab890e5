"""The caller's variables, less those that would choose a build's torch or Python packages."""

from __future__ import annotations

import configparser
import functools
import os
import re
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from torchship import platforms
from torchship.core import file_tree, report

_PYTHON = re.compile(
    r"PYTHON(HOME|USERBASE|STARTUP|PLATLIBDIR|EXECUTABLE|SAFEPATH|PYCACHEPREFIX|INSPECT|OPTIMIZE"
    r"|CASEOK|_PRESITE)|_(CONDA_)?PYTHON_\w+|__PYVENV_LAUNCHER__|SETUPTOOLS_USE_DISTUTILS"
)
# Where packages come from, how to reach it, and how much is said. Both tools keep gaining
# settings that choose packages, so it is the harmless ones that are listed.
_HARMLESS = re.compile(
    r"(PIP|UV)_((EXTRA_)?INDEX_URL|FIND_LINKS|NO_INDEX|KEYRING_PROVIDER|CACHE_DIR|NO_CACHE(_DIR)?)"
    r"|PIP_(CERT|CLIENT_CERT|TRUSTED_HOST|PROXY|(DEFAULT_)?TIMEOUT|(RESUME_)?RETRIES|CONFIG_FILE"
    r"|DISABLE_PIP_VERSION_CHECK|NO_INPUT|NO_COLOR|PROGRESS_BAR|QUIET|VERBOSE|ROOT_USER_ACTION"
    r"|BREAK_SYSTEM_PACKAGES|NO_WARN_\w+|INSTALL_TORCH)"
    r"|UV_(DEFAULT_INDEX|INDEX|INDEX_\w+_(USERNAME|PASSWORD)|CREDENTIALS_DIR|INSECURE_HOST|OFFLINE"
    r"|NATIVE_TLS|SYSTEM_CERTS|HTTP_\w+|REQUEST_TIMEOUT|LOCK_TIMEOUT|CONCURRENT_\w+|NO_PROGRESS"
    r"|NO_CONFIG|NO_SOURCES(_PACKAGE)?)"
)
# Of the settings that are left out, those that would have brought other packages or versions.
_MISSED = re.compile(
    r"PYTHONPATH|(PIP|UV)_((BUILD_)?CONSTRAINT|OVERRIDE|REQUIREMENT|PRE(RELEASE)?|RESOLUTION"
    r"|EXCLUDE(_NEWER)?|UPLOADED_PRIOR_TO|(ONLY|NO|PREFER)_BINARY|NO_DEPS|TORCH_BACKEND)"
)
_CONSTRAINTS = ("PIP_CONSTRAINT", "UV_CONSTRAINT")
_ACTIVE = re.compile(r"VIRTUAL_ENV|CONDA_PREFIX(_\d+)?")
_SEARCHED = {
    **dict.fromkeys(("PATH", "PYTHONPATH", "DYLD_LIBRARY_PATH"), os.pathsep),
    "LD_LIBRARY_PATH": ":;",
    "LD_PRELOAD": ": ",
}
_TORCH_LIBRARY = re.compile(r"lib(torch|c10|shm)(_\w+)?\.(so|dylib)")
_said: set[str] = set()


def _pip_files() -> list[str]:
    """The machine's, and then the user's."""
    if sys.platform == "win32":
        folders = ("%PROGRAMDATA%", "%USERPROFILE%", "%APPDATA%")
        return [os.path.expandvars(f"{folder}/pip/pip.ini") for folder in folders]
    shared, own = "/etc/xdg", os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    if sys.platform == "darwin":
        shared = "/Library/Application Support"
        own = f"~{shared}" if os.path.isdir(os.path.expanduser(f"~{shared}/pip")) else "~/.config"
    folders = (f"{shared}/pip", "/etc", "~/.pip", f"{own}/pip")
    return [os.path.expanduser(f"{folder}/pip.conf") for folder in folders]


@functools.cache
def pip_config() -> dict[str, str]:
    given = os.environ.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser()
    with suppress(configparser.Error, UnicodeDecodeError):
        parser.read([] if given == os.devnull else [*_pip_files(), given])
    sections = [name for name in ("global", "install") if parser.has_section(name)]
    return {key.replace("_", "-"): value for name in sections for key, value in parser.items(name)}


def _chooses_packages(name: str) -> bool:
    installers = name.startswith(("PIP_", "UV_")) and not _HARMLESS.fullmatch(name)
    return installers or bool(_PYTHON.fullmatch(name))


def _has_torch_libraries(folder: Path) -> bool:
    with suppress(OSError):
        return any(map(_TORCH_LIBRARY.match, os.listdir(folder)))
    return False


def _is_foreign(name: str, entry: str, prefix: Path | None, active: Collection[Path]) -> bool:
    """Whether this entry of a search path leads to another environment's packages."""
    path = Path(os.path.realpath(entry))
    if prefix and entry and path.is_relative_to(prefix):
        return False
    if name == "PYTHONPATH" or (os.path.isabs(entry) and any(map(path.is_relative_to, active))):
        return True
    if name == "PATH":
        homes = filter(file_tree.is_environment, (path, path.parent))
        sites = (site for home in homes for site in platforms.host().site_packages(home))
        return any(os.path.isdir(site / "torch") for site in sites)
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return True
    return bool(_TORCH_LIBRARY.match(path.name)) or _has_torch_libraries(path)


def _say_ignored(names: Collection[str]) -> None:
    """Say once which settings are ignored: only their names, since a value may hold a password."""
    if new := sorted(set(names) - _said):
        _said.update(new)
        report.remark(
            f"Ignoring {', '.join(new)}, so that a cell has the same packages on every machine. "
            "If the project needs a package or a version from there, add it to "
            "build-requirements or test-requirements."
        )


def inherited(
    prefix: Path | None = None, own: Mapping[str, str] | None = None, given: Collection[str] = ()
) -> dict[str, str]:
    """What the environment at `prefix` may inherit. It sets `own` itself, and the user `given`."""
    prefix = prefix and prefix.resolve()
    marks = {n: Path(v).resolve() for n, v in os.environ.items() if v and _ACTIVE.fullmatch(n)}
    marks = {name: folder for name, folder in marks.items() if folder != prefix}
    active = list(filter(file_tree.is_environment, marks.values()))
    kept, ignored = {}, []
    for name, value in os.environ.items():
        if name in given and name != "PATH":
            kept[name] = value
        elif name in _SEARCHED:
            entries = re.split(f"[{_SEARCHED[name]}]", value)
            left = [each for each in entries if not _is_foreign(name, each, prefix, active)]
            if any(left):
                kept[name] = os.pathsep.join(left)
            if value and left != entries:
                ignored.append(name)
        elif _chooses_packages(name):
            held = name in _CONSTRAINTS and all("/var/torchship/" in e for e in value.split())
            if value and not held and value != (own or {}).get(name):
                ignored.append(name)
        elif name not in marks:
            kept[name] = value
    _say_ignored(list(filter(_MISSED.fullmatch, ignored)))
    # A uv that a script runs would link too, from a cache that other builds use.
    return {**kept, "UV_LINK_MODE": "copy"}


def instead_of_pip_config() -> dict[str, str]:
    """If pip's files choose packages, the variables that turn them off and keep the rest."""
    settings = {f"PIP_{key.upper().replace('-', '_')}": key for key in pip_config()}
    if not (unwanted := [key for name, key in settings.items() if _chooses_packages(name)]):
        return {}
    _say_ignored(
        [f"{key} in pip.conf" for name, key in settings.items() if _MISSED.fullmatch(name)]
    )
    wanted = {name: pip_config()[key] for name, key in settings.items() if key not in unwanted}
    unset = {name: value for name, value in wanted.items() if name not in os.environ}
    return {**unset, "PIP_CONFIG_FILE": os.devnull}
