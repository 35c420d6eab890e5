"""Every package that an environment's Python would find, from pip's, uv's and conda's records.

Some installs list no files, so those are searched for: editable ones, eggs, and Debian's.
"""

from __future__ import annotations

import ast
import csv
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.request import url2pathname

from packaging.utils import canonicalize_name

from torchship.doctor import layout, text_files
from torchship.doctor.layout import Layout, PathEntry
from torchship.doctor.package import LIBRARY, InstalledPackage
from torchship.model.wheel import STRAYS
from torchship.wheelfile.headers import Headers

# Far quicker than to parse the 13,000 rows of a RECORD such as torch's.
_MAY_MATTER = re.compile(r"\.(?:so|dylib|pyd|dll|pth)\b|editable", re.IGNORECASE)
_INFO = re.compile(r"(.*site-packages/[^/]+\.(?:dist|egg)-info)(?:/|$)")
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


@dataclass(frozen=True)
class Inventory:
    """The installed packages.

    `hidden` are the copies that one earlier on sys.path keeps from being imported.
    """

    packages: list[InstalledPackage]
    hidden: list[InstalledPackage]


def _headers(text: str) -> Headers:
    return Headers.parse(text.encode(errors="surrogateescape"))


def _source(info: Path) -> tuple[str, bool]:
    """What to give pip to build it again, and whether the install is editable (PEP 610)."""
    match text_files.json_object(info / "direct_url.json"):
        case {"url": str(url), "dir_info": dict(folder)}:
            return url2pathname(url.removeprefix("file://")), folder.get("editable") is True
        case {"url": str(url), "vcs_info": {"vcs": str(tool), "commit_id": str(commit)}} as whole:
            inner = f"#subdirectory={whole['subdirectory']}" if "subdirectory" in whole else ""
            return f"{tool}+{url}@{commit}{inner}", False
    return "", False


def _listed(info: Path) -> dict[str, Path] | None:
    """The libraries and hooks among its files. None if it has no list."""
    if text := text_files.read(info / "RECORD"):
        names = [row[0] for row in csv.reader(filter(_MAY_MATTER.search, text.splitlines()))]
    elif text := text_files.read(info / "installed-files.txt"):
        names = [f"{info.name}/{line}" for line in filter(_MAY_MATTER.search, text.splitlines())]
    else:
        return None
    relative = (posixpath.normpath(name.replace("\\", "/")) for name in names)
    # A path that leaves site-packages may be private.
    return {
        posixpath.basename(name) if name.startswith(("/", "../")) else name: info.parent / name
        for name in relative
    }


def _egg_requirements(info: Path) -> list[str]:
    """An egg's requirements. The extras follow, each under a heading."""
    return re.split(r"(?m)^\[", text_files.optional(info / "requires.txt"))[0].split("\n")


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


def _hooked_by(module: Path) -> list[Path]:
    """The paths that an import hook leads to, read from its text."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        nodes = ast.walk(ast.parse(text_files.optional(module)))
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


def _importable_in(folder: Path, names: Iterable[str]) -> list[Path]:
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


def _editable_roots(listed: Iterable[Path], names: list[str]) -> list[Path]:
    """An editable install's modules, by the `.pth` files and import hooks that it put in place."""
    found = []
    for file in listed:
        if file.suffix == ".pth":
            found += [p for folder in layout.added_by(file) for p in _importable_in(folder, names)]
        elif "editable" in file.name:
            found += _hooked_by(file)
    return found


def _is_gone(listed: Iterable[Path], source: str) -> bool:
    """Whether all that it leads to was moved or deleted. A hook names a module with no suffix."""
    places: list[Path] = []
    for file in listed:
        if file.suffix == ".pth":
            places += layout.named_by(file)
        elif "editable" in file.name:
            places += [each.parent for each in _hooked_by(file)]
    return not any(map(os.path.exists, places or [Path(source)]))


def _libraries_of(root: Path) -> Iterator[tuple[str, Path]]:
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


def _with_files(package: InstalledPackage, info: Path) -> InstalledPackage:
    source, is_editable = _source(info)
    listed, roots = _listed(info), []
    names = text_files.optional(info / "top_level.txt").split()
    if listed is None:
        roots = _importable_in(info.parent, names or [package.name.replace("-", "_")])
        # `setup.py develop` leaves its record among the sources.
        if info.suffix == ".egg-info" and not info.parent.name.endswith("-packages"):
            near = (info.parent, info.parents[1])
            source = str(next((f for f in near if os.path.exists(f / "setup.py")), ""))
            is_editable = bool(source)
    elif is_editable:
        hooks = [path for path in listed.values() if path.suffix in (".pth", ".py")]
        roots = _editable_roots(hooks, names)
        if _is_gone(hooks, source):
            package = replace(package, fault="the folder that it is installed from is gone")
    libraries = {name: path for name, path in (listed or {}).items() if LIBRARY.search(name)}
    libraries |= dict(pair for root in roots for pair in _libraries_of(root))
    return replace(
        package, libraries=libraries, source=source, editable=is_editable, roots=tuple(roots)
    )


def code_of(package: InstalledPackage) -> Iterator[Path]:
    """Its Python files."""
    if package.info:
        lines = text_files.optional(package.info / "RECORD").splitlines()
        with suppress(csv.Error):
            names = [row[0] for row in csv.reader(line for line in lines if ".py" in line)]
            yield from (package.info.parent / name for name in names if name.endswith(".py"))
    for root in package.roots:
        yield Path(f"{root}.py")
        yield from root.rglob("*.py")


def _distribution(info: Path, origin: str) -> InstalledPackage:
    stem = info.parent.stem if info.name == "EGG-INFO" else info.stem
    name, version, *_ = *stem.split("-"), ""
    package = InstalledPackage(
        name=canonicalize_name(name), version=version, info=info, origin=origin
    )
    try:
        files = (info / "METADATA", info / "PKG-INFO", info)
        fields = _headers(next(filter(None, map(text_files.read, files)), ""))
        package = replace(
            package,
            name=canonicalize_name(fields.get("Name") or name),
            version=fields.get("Version") or version,
            installer=text_files.optional(info / "INSTALLER").strip(),
            tags=tuple(_headers(text_files.optional(info / "WHEEL")).all("Tag")),
            requires_dist=tuple(fields.all("Requires-Dist") or _egg_requirements(info)),
        )
        return _with_files(package, info)
    except (OSError, csv.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is damaged"
        return replace(package, fault=f"its list of files cannot be read: {reason}")


def _distributions(place: PathEntry) -> Iterator[InstalledPackage]:
    """The packages in one folder, newest first.

    An interrupted upgrade leaves the old version's record behind.
    """
    with os.scandir(place.folder) as entries:
        infos = [e for e in entries if e.name.endswith((".dist-info", ".egg-info", "EGG-INFO"))]
    infos.sort(key=lambda each: (-each.stat(follow_symlinks=False).st_mtime, each.name))
    return (_distribution(Path(each.path), place.origin) for each in infos)


def _conda_packages(prefix: Path) -> Iterator[tuple[InstalledPackage, set[str]]]:
    """conda's packages, each with the real paths of the Python metadata that it installed."""
    for path in sorted(prefix.glob("conda-meta/*.json")):
        name, version, *_ = *path.stem.rsplit("-", 2), ""
        package = InstalledPackage(name=name, version=version, installer="conda", conda_name=name)
        record = text_files.json_object(path)
        if not isinstance(listed := record.get("files"), list):
            yield replace(package, fault="its record in conda-meta cannot be read"), set()
            continue
        names = [each for each in listed if isinstance(each, str)]
        infos = {found[1] for each in names if "-info" in each and (found := _INFO.match(each))}
        libraries = {
            each.rpartition("site-packages/")[2]: prefix / each
            for each in filter(LIBRARY.search, names)
        }
        real = {os.path.realpath(prefix / each) for each in infos}
        yield replace(package, libraries=libraries), real


def _with_conda(found: list[InstalledPackage], prefix: Path) -> list[InstalledPackage]:
    """The packages, completed from conda's records.

    conda's list is the whole one, with the libraries outside site-packages. But conda never
    learns that pip has replaced a package.
    """
    merged = {os.path.realpath(each.info or ""): each for each in found}
    others = []
    for conda, infos in _conda_packages(prefix):
        if not infos:
            others.append(conda)
        for info in infos & merged.keys():
            if merged[info].installer not in ("pip", "uv"):
                merged[info] = replace(
                    merged[info],
                    installer="conda",
                    conda_name=conda.name,
                    libraries=conda.libraries,
                    source="",
                )
    return [*merged.values(), *others]


def take(layout: Layout) -> Inventory:
    found = [package for place in layout.places for package in _distributions(place)]
    if layout.conda:
        found = _with_conda(found, layout.conda)
    first: dict[str, InstalledPackage] = {}
    taken = Inventory([], [])
    for each in found:
        # conda's names are not Python's: its `triton` need not hide pip's, nor the other way.
        winner = first.setdefault(each.name, each) if each.info else each
        (taken.packages if winner is each else taken.hidden).append(each)
    return taken
