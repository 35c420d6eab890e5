"""The files of an install that has no list of them: an editable one, an egg, or Debian's."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from torchship.doctor import layout, texts
from torchship.doctor.package import LIBRARY
from torchship.model.wheel import STRAYS

# Nothing is loaded from these. The last are setuptools' folders inside `build`.
_PASSED_OVER = re.compile(
    r"__pycache__|CMakeFiles|node_modules|site-packages|\..*|(lib|temp|bdist)\.(linux|macosx|win).*"
)
# These lie beside a project's packages, and are none of its namespaces.
_NO_NAMESPACES = STRAYS | {
    "build",
    "dist",
    "third_party",
    "thirdparty",
    "extern",
    "external",
    "deps",
}


def _named_folders(node: ast.AST) -> Iterable[object]:
    match node:
        # setuptools maps each package to its folder.
        case (
            ast.Assign(targets=[ast.Name(id="MAPPING")], value=mapping)
            | ast.AnnAssign(target=ast.Name(id="MAPPING"), value=ast.expr() as mapping)
        ):
            return dict(ast.literal_eval(mapping)).values()
        # meson-python loads from its build folder. The call's shape depends on its version.
        case ast.Call(func=ast.Name(id="install" | "MesonpyMetaFinder"), args=arguments):
            return [each.value for each in arguments if isinstance(each, ast.Constant)]
        # The package `editables`, which hatchling and pdm use, maps each to its first file.
        case ast.Call(func=ast.Attribute(attr="map_module"), args=[_, ast.Constant(str(file))]):
            return [re.sub(r"([/\\]__init__)?\.py$", "", file)]
    return ()


def hooked_by(module: Path) -> list[Path]:
    """The paths that an import hook leads to, read from its text."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        nodes = ast.walk(ast.parse(texts.optional(module)))
        found = (each for node in nodes for each in _named_folders(node))
        return [Path(each) for each in found if isinstance(each, str) and os.path.isabs(each)]
    return []


def _holds_modules(folder: Path, depth: int = 3) -> bool:
    """Whether it is a package, or a namespace that leads to one or to a library."""
    if os.path.exists(folder / "__init__.py"):
        return True
    is_environment = any(os.path.exists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta"))
    if (
        not depth
        or is_environment
        or not folder.name.isidentifier()
        or folder.name in _NO_NAMESPACES
    ):
        return False
    with suppress(OSError), os.scandir(folder) as entries:
        return any(
            _holds_modules(Path(e.path), depth - 1) if e.is_dir() else LIBRARY.search(e.name)
            for e in entries
        )
    return False


def importable_in(folder: Path, names: Iterable[str]) -> list[Path]:
    """The paths of these modules, with no suffix. With no names, those of all that it has."""
    if listed := [name for name in names if name.isidentifier()]:
        return [folder / name for name in listed]
    with suppress(OSError):
        return [
            each.with_name(each.name.partition(".")[0])
            for each in sorted(folder.iterdir())
            if LIBRARY.search(each.name) or _holds_modules(each)
        ]
    return []


def roots(listed: Iterable[Path], names: list[str]) -> list[Path]:
    """An editable install's modules, by the `.pth` files and import hooks that it put in place."""
    found = []
    for file in listed:
        if file.suffix == ".pth":
            found += [p for folder in layout.added_by(file) for p in importable_in(folder, names)]
        elif "editable" in file.name:
            found += hooked_by(file)
    return found


def is_gone(listed: Iterable[Path], source: str) -> bool:
    """Whether all that it leads to was moved or deleted. A hook names a module with no suffix."""
    places: list[Path] = []
    for file in listed:
        if file.suffix == ".pth":
            places += layout.named_by(file)
        elif "editable" in file.name:
            places += [each.parent for each in hooked_by(file)]
    return not any(map(os.path.exists, places or [Path(source)]))


def libraries_of(root: Path) -> Iterator[tuple[str, Path]]:
    """The libraries of one module: beside it if it is an extension, or below it if a package."""
    with suppress(OSError):
        for name in sorted(os.listdir(root.parent)):
            if name.startswith(f"{root.name}.") and LIBRARY.search(name):
                yield name, root.parent / name
    found = {}
    for top in (root, f"{root}.libs"):
        for folder, inner, names in os.walk(top):
            inner[:] = sorted(name for name in inner if not _PASSED_OVER.fullmatch(name))
            for name in sorted(filter(LIBRARY.search, names)):
                path = Path(folder, name)
                found[path.relative_to(root.parent).as_posix()] = path
    # A build may leave a library in its folder, or copy it out and leave an old one behind.
    copied = {path.name for member, path in found.items() if "/build/" not in member}
    yield from ((m, p) for m, p in found.items() if "/build/" not in m or p.name not in copied)
