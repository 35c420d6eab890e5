"""The symbols that one build of torch offers, read from its libraries without loading them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from torchship.core import files, report
from torchship.core.errors import BadInputError
from torchship.platforms.interfaces import Library
from torchship.wheelfile import contents
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.contents import CorruptBinaryError, Linking
from torchship.wheelfile.torch_use import TorchExports


@dataclass(frozen=True, kw_only=True)
class TorchReader:
    """Reads the exports of one system's builds of torch.

    `file_name` makes a library's file name of a name such as c10.
    `conda_folder` is the way from torch's folder to the libraries of a conda environment.
    With `keeps_apart`, it also notes which library has each symbol.
    """

    system: str
    file_name: str
    openmp: str
    library: Callable[[str], Library]
    linking: Callable[[IO[bytes]], Linking]
    cxx11_abi: Callable[[Iterable[str]], bool | None] = lambda _: None
    conda_folder: str = "../../.."
    keeps_apart: bool = False

    def exports(self, given: Path) -> TorchExports:
        """What a torch exports.

        `given` is a wheel, torch's folder, its `lib`, site-packages, or a whole environment.
        """
        if given.is_dir():
            version, paths = self._installed(given)
            return self._collect(given, version, paths, lambda name: paths[name].open("rb"))
        with Wheel(given) as wheel:
            found = (re.fullmatch(r"torch(?:/lib|\.libs)/([^/]+)", each) for each in wheel.members)
            members = {each[1]: each[0] for each in found if each}

            def opened(name: str) -> AbstractContextManager[IO[bytes]]:
                return contents.spooled(wheel.chunks(members[name]))

            return self._collect(given, wheel.file_name.version, members, opened)

    def digest(self, given: Path, of_library: Callable[[IO[bytes]], object]) -> str:
        """A fingerprint of all that `exports` reads from a folder."""
        version, paths = self._installed(given)
        tables = {}
        for name in filter(self._is_read, paths):
            with self._reading(given, name), paths[name].open("rb") as file:
                tables[name] = of_library(file)
        return files.fingerprint(version, sorted(paths), tables)

    def _is_read(self, name: str) -> bool:
        return self.library(name).is_torch or name == self.openmp

    def _refusal(self, source: Path, reason: str) -> BadInputError:
        return BadInputError(
            f"{source} is not a {self.system} build of torch: {reason}.",
            fix="Name the `torch` folder in site-packages, a wheel of torch, or a version.",
        )

    @contextmanager
    def _reading(self, source: Path, name: str) -> Iterator[None]:
        try:
            yield
        except CorruptBinaryError as error:
            raise self._refusal(source, f"{name} is damaged, as {error}") from error

    def _collect(
        self,
        source: Path,
        version: str,
        names: Iterable[str],
        opened: Callable[[str], AbstractContextManager[IO[bytes]]],
    ) -> TorchExports:
        present, c10 = frozenset(names), self.file_name.format("c10")
        found: dict[str, Linking] = {}
        for name in sorted(filter(self._is_read, present)):
            report.progress(name)
            with self._reading(source, name), opened(name) as file:
                found[name] = self.linking(file)
        symbols = frozenset[str]().union(*(each.exports for each in found.values()))
        if c10 not in found or not symbols:
            raise self._refusal(source, f"it has no {c10}")
        kind = max(self.library(name).gpu for name in found) or "cpu"
        abi = self.cxx11_abi(name for name in symbols if name.startswith("_ZN3c10"))
        apart = {name: each.exports for name, each in found.items()} if self.keeps_apart else {}
        return TorchExports(version, found[c10].architecture, kind, abi, present, symbols, apart)

    def _installed(self, given: Path) -> tuple[str, dict[str, Path]]:
        """The version, and the libraries by name."""
        version, folder = installed_torch(given, lambda reason: self._refusal(given, reason))
        suffix = self.file_name.rpartition(".")[2]
        paths = {each.name: each for each in folder.glob(f"lib/*.{suffix}*") if each.is_file()}
        if any(self.file_name.format(name) not in paths for name in ("c10", "torch_cpu")):
            # conda-forge's are in the environment's own folder of libraries.
            shared = (folder / self.conda_folder).resolve().glob(self.file_name.format("*"))
            paths = {each.name: each for each in shared if self.library(each.name).is_torch} | paths
        return version, paths


def installed_torch(given: Path, refusal: Callable[[str], BadInputError]) -> tuple[str, Path]:
    """The version and the folder of the torch that `given` is, holds or is the `lib` of."""
    whole = given.absolute()
    candidates = [whole, whole / "torch", *sorted(whole.glob("lib*/python3*/site-packages/torch"))]
    candidates.append(whole / "Lib/site-packages/torch")
    if whole.name == "lib":
        candidates.append(whole.parent)
    folder = next((each for each in candidates if (each / "version.py").is_file()), None)
    if folder is None:
        raise refusal("it has no torch/version.py")
    text = files.read_text(folder / "version.py")
    if not (version := re.search(r"""__version__[^=\n]*= *["'](\d+\.\d+[\w.+]*)["']""", text)):
        raise refusal("its version.py names no version")
    return version[1], folder
