"""Where an environment's Python would look for packages, worked out without starting it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchship.core.errors import BadInputError
from torchship.doctor import text_files
from torchship.environment import prefix as prefixes
from torchship.environment.commands import PrefixOptions
from torchship.model.cell import Python

# In the order of sys.path. Debian calls its own dist-packages, and Windows has no version there.
_SITES = (
    "local/lib/{python}/dist-packages",
    "local/lib64/{python}/site-packages",
    "local/lib/{python}/site-packages",
    "lib64/{python}/site-packages",
    "lib/{python}/site-packages",
    "lib/{python}/dist-packages",
    "lib/python3/dist-packages",
    "Lib/site-packages",
)
_PROGRAMS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_VERSIONED = r"python(3\.\d{1,2}t?)"
OWN = ""


@dataclass(frozen=True)
class PathEntry:
    """An entry of sys.path. `origin` says whose it is, if not the environment's own."""

    folder: Path
    origin: str = OWN


@dataclass(frozen=True)
class Layout:
    """An environment's Python and its sys.path.

    `conda` is the folder with a `conda-meta`: the prefix, or the base that a venv shares.
    """

    prefix: Path
    kind: str
    program: Path
    python: Python | None
    places: tuple[PathEntry, ...]
    conda: Path | None


def _settings(prefix: Path) -> dict[str, str]:
    lines = (line.partition("=") for line in text_files.read(prefix / "pyvenv.cfg").splitlines())
    return {key.strip().lower(): value.strip() for key, sign, value in lines if sign}


def _python_name(prefix: Path, program: Path, settings: Mapping[str, str]) -> str:
    """The name of Python's folder, such as python3.12.

    A prefix may also hold the folders of Pythons that it once had.
    """
    folders = [each for each in prefix.glob("lib*/python3.*") if not each.is_symlink()]
    names = {each.name for each in folders if re.fullmatch(_VERSIONED, each.name)}
    stated = re.match(r"3\.\d{1,2}", settings.get("version", settings.get("version_info", "")))
    hints = [os.path.basename(os.path.realpath(program))]
    hints += [f"python{stated[0]}", f"python{stated[0]}t"] if stated else []
    newest = max(names, key=lambda name: (len(name), name), default=hints[1] if stated else "")
    return next((name for name in hints if name in names), newest)


def _sites(prefix: Path, python: str) -> list[Path]:
    found = (prefix / pattern.format(python=python) for pattern in _SITES)
    # lib64 is often a link to lib, whose name people know.
    real = {os.path.realpath(each): each for each in found if os.path.isdir(each)}
    return list(real.values())


def _with_additions(site: Path, origin: str) -> Iterator[PathEntry]:
    """A site folder and those that its `.pth` files add.

    Python would also run each line that starts with `import`.
    """
    yield PathEntry(site, origin)
    for file in sorted(site.glob("[!.]*.pth")):
        yield from (PathEntry(folder, origin) for folder in added_by(file))


def named_by(pth: Path) -> Iterator[Path]:
    for line in text_files.optional(pth).splitlines():
        if line.strip() and not re.match(r"#|import[ \t]", line):
            yield Path(os.path.abspath(pth.parent / line.rstrip()))


def added_by(pth: Path) -> Iterator[Path]:
    return filter(os.path.isdir, named_by(pth))


def _user_sites(python: str, variables: Mapping[str, str]) -> list[Path]:
    if variables.get("PYTHONNOUSERSITE", "") not in ("", "0") or not python:
        return []
    base = variables.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")
    return [site for site in [Path(base, "lib", python, "site-packages")] if os.path.isdir(site)]


def _base(settings: Mapping[str, str]) -> Path | None:
    """The Python that a virtual environment was made from, if it shares that one's packages."""
    if settings.get("include-system-site-packages", "true").lower() != "true":
        return None
    if not settings.get("home"):
        return None
    home = Path(settings["home"])
    return Path(os.path.realpath(home)).parent if home.name == "bin" else home


def _prefix_of(python: Path) -> Path:
    """The prefix that a Python belongs to.

    On Windows, an installation has its Python at the top.
    """
    return python.parent if os.path.isdir(python.parent / "Lib") else python.parents[1]


def chosen(options: PrefixOptions) -> Path:
    if folder := prefixes.chosen(options):
        # People also name the Python itself.
        if os.path.isfile(folder) and folder.name.startswith("python"):
            return _prefix_of(folder)
        return folder
    if not (program := shutil.which("python3") or shutil.which("python")):
        raise BadInputError(
            "No environment is active, and PATH has no Python.",
            fix="Activate an environment, or name its folder with --prefix.",
        )
    beside = _prefix_of(Path(program).absolute())
    is_virtual = os.path.exists(beside / "pyvenv.cfg")
    return beside if is_virtual else _prefix_of(Path(os.path.realpath(program)))


def of(prefix: Path, variables: Mapping[str, str]) -> Layout:
    settings = _settings(prefix)
    programs = [prefix / name for name in _PROGRAMS]
    program = next(filter(os.path.lexists, programs), programs[0])
    name = _python_name(prefix, program, settings)
    if not (own := _sites(prefix, name)):
        raise BadInputError(
            f"{prefix} is not a Python environment: it has no site-packages.",
            fix="Give --prefix the folder that `python -c 'import sys; print(sys.prefix)'` prints.",
        )
    base = _base(settings)
    mine = [(site, OWN) for site in own]
    user = [(site, "user site-packages") for site in _user_sites(name, variables)]
    shared = [(site, "system site-packages") for site in _sites(base, name)] if base else []
    # Outside a virtual environment, and so also under conda, the user's own packages come first.
    sites = [*mine, *user, *shared] if base else mine if settings else [*user, *mine]
    given = filter(os.path.isdir, variables.get("PYTHONPATH", "").split(os.pathsep))
    places = [PathEntry(Path(folder).absolute(), "PYTHONPATH") for folder in given]
    places += (place for site in sites for place in _with_additions(*site))
    unique: dict[str, PathEntry] = {}
    for place in places:
        unique.setdefault(os.path.realpath(place.folder), place)
    conda = next((f for f in (prefix, base) if f and os.path.isdir(f / "conda-meta")), None)
    kind = "venv" if settings else "conda" if conda else "system"
    python = None
    with suppress(BadInputError):
        python = Python.parse(name)
    return Layout(prefix, kind, program, python, tuple(unique.values()), conda)
