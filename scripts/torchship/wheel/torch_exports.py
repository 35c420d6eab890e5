"""The symbols that one build of torch offers, read from its libraries without loading them."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from torchship import __version__
from torchship.core import cache, files, report
from torchship.core.errors import BadInputError
from torchship.platforms.linux import elf, libraries, torch_api
from torchship.wheelfile import contents
from torchship.wheelfile.archive import Wheel

_CACHE_FORMAT = 1


@dataclass(frozen=True)
class TorchExports:
    version: str
    architecture: str
    libraries: frozenset[str]
    symbols: frozenset[str]

    @property
    def kind(self) -> str:
        """'cpu', 'cuda', 'rocm' or 'xpu'."""
        return max(map(libraries.gpu_kind, filter(libraries.is_torch, self.libraries))) or "cpu"

    @property
    def cxx11_abi(self) -> bool | None:
        return torch_api.cxx11_abi(name for name in self.symbols if name.startswith("_ZN3c10"))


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
        except elf.CorruptBinaryError as error:
            raise _not_torch(source, f"{name} is damaged, as {error}") from error
        symbols |= linking.exports
        architecture = linking.architecture
    if "libc10.so" not in (present := frozenset(names)) or not symbols:
        raise _not_torch(source, "it has no libc10.so")
    return TorchExports(version, architecture, present, frozenset(symbols))


def from_wheel(path: Path) -> TorchExports:
    with Wheel(path) as wheel:
        found = (re.fullmatch(r"torch(?:/lib|\.libs)/([^/]+)", each) for each in wheel.members)
        members = {each[1]: each[0] for each in found if each}

        def opened() -> Iterator[tuple[str, IO[bytes]]]:
            for name in filter(_is_read, members):
                with contents.spooled(wheel.chunks(members[name])) as file:
                    yield name, file

        return _collect(path, wheel.file_name.version, members, opened())


def from_folder(given: Path) -> TorchExports:
    """`given` is torch's folder, its `lib`, site-packages, or a whole environment."""
    whole = given.absolute()
    candidates = [whole, whole / "torch", *sorted(whole.glob("lib*/python3*/site-packages/torch"))]
    candidates += [whole.parent] * (whole.name == "lib")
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

    def opened() -> Iterator[tuple[str, IO[bytes]]]:
        for name in filter(_is_read, paths):
            with paths[name].open("rb") as file:
                yield name, file

    return _collect(given, version[1], paths, opened())


def remembered(sha256: str, read: Callable[[], TorchExports]) -> TorchExports:
    """The symbols take a megabyte, and the torch that they come from up to a gigabyte."""
    if not sha256:
        return read()
    path = cache.TORCH_SYMBOLS.folder() / files.fingerprint(_CACHE_FORMAT, __version__, sha256)
    with suppress(OSError, ValueError, TypeError, zlib.error):
        version, architecture, names, symbols = json.loads(zlib.decompress(path.read_bytes()))
        return TorchExports(version, architecture, frozenset(names), frozenset(symbols))
    found = read()
    data = [found.version, found.architecture, sorted(found.libraries), sorted(found.symbols)]
    with files.replacing(path) as partial:
        partial.write_bytes(zlib.compress(json.dumps(data).encode(), 1))
    return found
