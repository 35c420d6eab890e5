"""A digest of every name that a compile could include.

ccache checks only the headers that it read last time, so it would miss a new one that comes
earlier in the search, or that `__has_include` asks for.
"""

from __future__ import annotations

import hashlib
import os
import re

from . import arguments
from .plan import lasting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Plan

# These come and go while a build runs, and nothing includes them.
PRODUCTS = re.compile(
    r"\.(o|d|a|so|py|pyc|pyi|tmp|log|whl)$|^\.ninja_|^build\.ninja$|\.o\.|^install_manifest"
)
NOT_SEARCHED = re.compile(r"\.git|\.cmake|__pycache__|CMakeFiles|meson-\w+|.*\.(egg|dist)-info")


def names_below(folder: str, seen: set[str], start: str = "") -> list[str]:
    """What an #include could find there. `seen` holds the folders that are already listed."""
    if folder in seen:
        return []
    seen.add(folder)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []
    if start and any(entry.name in ("conda-meta", "pyvenv.cfg") for entry in entries):
        return []
    names = []
    for entry in entries:
        if not entry.is_dir():
            if not PRODUCTS.search(entry.name) and entry.is_file():
                names.append(start + entry.name)
        elif not NOT_SEARCHED.fullmatch(entry.name):
            inner = entry.path
            if entry.is_symlink():
                inner = os.path.realpath(inner)
                names.append(f"{start}{entry.name} -> {os.path.relpath(inner, folder)}")
            names += names_below(inner, seen, f"{start}{entry.name}/")
    return names


def _contested(plan: Plan, folders: list[str]) -> list[str]:
    """Those of Python's headers whose presence could change this compile.

    Each Python has other headers. One that no compile read can still matter in two ways:
    it hides a header of that name in another folder, or the project asks whether it exists.
    """
    python = plan["python_headers"]
    if python not in folders:
        return []
    others = {
        name
        for folder in folders
        if folder != python and os.path.isdir(folder)
        for name in os.listdir(folder)
    }
    return [
        name
        for name in names_below(python, set())
        if name.partition("/")[0] in others or name in plan["asked_for"]
    ]


def digest(plan: Plan, words: list[str], sources: list[str]) -> str:
    near = [os.path.dirname(os.path.abspath(source)) for source in sources]
    given = (plan["root"], *arguments.include_folders(words), *near, os.getcwd(), *plan["searched"])
    folders = list(map(os.path.realpath, given))
    seen = {plan["folder"], plan["python_headers"]}
    # Headers for NIS, which conda-forge's Python brings along up to 3.12.
    if not any(name.startswith("rpcsvc/") for name in plan["asked_for"]):
        seen.add(os.path.realpath(f"{plan['prefix']}/include/rpcsvc"))
    listings = [_contested(plan, folders), *(names_below(folder, seen) for folder in folders)]
    text = "\0".join(map("\n".join, listings))
    return hashlib.sha256(os.fsencode(lasting(text))).hexdigest()
