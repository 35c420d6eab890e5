"""Mach-O as a `BinaryFormat`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import IO, Literal

from torchship.model.cell import Platform
from torchship.platforms.common import sniffing
from torchship.platforms.common.bound_format import BoundFormat
from torchship.platforms.common.demangle import demangle
from torchship.platforms.common.torch_exports import TorchReader
from torchship.platforms.interfaces import Surroundings
from torchship.platforms.macos import checks, libraries, macho, tags
from torchship.platforms.macos.repair import Repair
from torchship.wheelfile.contents import Binary, Contents, CorruptBinaryError, Linking
from torchship.wheelfile.findings import Finding, Subject
from torchship.wheelfile.stamp import Draft


class MachO(BoundFormat):
    """The `BinaryFormat` of macOS.

    Of a fat file, it reads the code for `architecture`, which is as a tag names it.
    """

    def __init__(self, architecture: str) -> None:
        self._wanted = tags.architectures(architecture)
        torch = TorchReader(
            system="macOS",
            file_name="lib{}.dylib",
            openmp=libraries.OPENMP,
            library=libraries.library,
            linking=self._of_torch,
            keeps_apart=True,
        )
        super().__init__(torch, demangle)

    def _of_torch(self, file: IO[bytes]) -> Linking:
        if not (linking := macho.linking(file, self._wanted)):
            raise CorruptBinaryError("it is no library")
        return linking

    def sniff(self, member: str, head: bytes) -> Literal["own", "foreign", ""]:
        return sniffing.sniff("macos", member, head)

    def read(self, member: str, file: IO[bytes]) -> Binary | None:
        linking = macho.linking(file, self._wanted)
        return Binary(member, linking) if linking else None

    def needed(self, file: IO[bytes]) -> tuple[str, ...]:
        return macho.file_names(macho.chosen(macho.slices(file), self._wanted))

    def module_abi(self, member: str) -> str:
        found = re.search(r"\.cpython-(3\d+t?)[a-z]*-darwin\.so$", member)
        return f"cp{found[1]}" if found else ""

    def plain_tag(self, target: Platform) -> str:
        """The repair raises it to what the binaries need."""
        return f"macosx_11_0_{target.architecture}"

    def repair(self, draft: Draft, contents: Contents, around: Surroundings) -> set[str]:
        return Repair(draft, contents, around).run()

    def check(self, subject: Subject) -> Iterator[Finding]:
        return checks.check(subject)
