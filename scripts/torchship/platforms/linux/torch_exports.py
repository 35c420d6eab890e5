"""The symbols that one build of torch offers, read from its libraries without loading them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from torchship.core import files, report
from torchship.core.errors import BadInputError
from torchship.platforms.linux import elf, libraries
from torchship.platforms.linux.symbols import cxx11_abi
from torchship.wheelfile import contents
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.contents import CorruptBinaryError
from torchship.wheelfile.torch_use import TorchExports


def _is_read(name: str) -> bool:
    return libraries.is_torch(name) or name == libraries.OPENMP


def _not_torch(source: Path, reason: str) -> BadInputError:
    return BadInputError(
        f"{source} is not a Linux build of torch: {reason}.",
        fix="Name the `torch` folder in site-packages, a wheel of torch, or a version.",
    )


def _collect(
    source: Path, version: str, names: Iterable[str], opened: Iterator[tuple[str, IO[bytes]]]
) -> TorchExports:
    symbols: set[str] = set()
    architecture = ""
    for name, file in opened:
        report.progress(name)
        try:
            linking = elf.linking(elf.ElfFile(file))
        except CorruptBinaryError as error:
            raise _not_torch(source, f"{name} is damaged, as {error}") from error
        symbols |= linking.exports
        architecture = linking.architecture
    if "libc10.so" not in (present := frozenset(names)) or not symbols:
        raise _not_torch(source, "it has no libc10.so")
    kind = max(map(libraries.gpu_kind, filter(libraries.is_torch, present))) or "cpu"
    abi = cxx11_abi(name for name in symbols if name.startswith("_ZN3c10"))
    return TorchExports(version, architecture, kind, abi, present, frozenset(symbols))


def from_wheel(path: Path) -> TorchExports:
    with Wheel(path) as wheel:
        found = (re.fullmatch(r"torch(?:/lib|\.libs)/([^/]+)", each) for each in wheel.members)
        members = {each[1]: each[0] for each in found if each}

        def opened() -> Iterator[tuple[str, IO[bytes]]]:
            for name in filter(_is_read, members):
                with contents.spooled(wheel.chunks(members[name])) as file:
                    yield name, file

        return _collect(path, wheel.file_name.version, members, opened())


def _installed(given: Path) -> tuple[str, dict[str, Path]]:
    """The version, and the libraries by name."""
    whole = given.absolute()
    candidates = [whole, whole / "torch", *sorted(whole.glob("lib*/python3*/site-packages/torch"))]
    if whole.name == "lib":
        candidates.append(whole.parent)
    folder = next((each for each in candidates if (each / "version.py").is_file()), None)
    if folder is None:
        raise _not_torch(given, "it has no torch/version.py")
    text = files.read_text(folder / "version.py")
    if not (version := re.search(r"""__version__[^=\n]*= *["'](\d+\.\d+[\w.+]*)["']""", text)):
        raise _not_torch(given, "its version.py names no version")
    paths = {each.name: each for each in folder.glob("lib/*.so*") if each.is_file()}
    if "libc10.so" not in paths or "libtorch_cpu.so" not in paths:
        # conda-forge's are in the environment's own lib folder.
        shared = (folder / "../../..").resolve().glob("lib*.so")
        paths = {each.name: each for each in shared if libraries.is_torch(each.name)} | paths
    return version[1], paths


def digest_of_folder(given: Path) -> str:
    """Of all that `from_folder` reads. The tables are a fortieth of the libraries."""
    version, paths = _installed(given)
    tables = {}
    for name in filter(_is_read, paths):
        try:
            with paths[name].open("rb") as file:
                tables[name] = elf.ElfFile(file).symbols_digest()
        except CorruptBinaryError as error:
            raise _not_torch(given, f"{name} is damaged, as {error}") from error
    return files.fingerprint(version, sorted(paths), tables)


def from_folder(given: Path) -> TorchExports:
    """`given` is torch's folder, its `lib`, site-packages, or a whole environment."""
    version, paths = _installed(given)

    def opened() -> Iterator[tuple[str, IO[bytes]]]:
        for name in filter(_is_read, paths):
            with paths[name].open("rb") as file:
                yield name, file

    return _collect(given, version, paths, opened())
