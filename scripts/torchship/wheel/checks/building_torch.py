"""A wheel must load with the very torch that built it."""

from __future__ import annotations

from collections.abc import Iterator

from torchship.core.errors import BadInputError
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheel import torch_symbols
from torchship.wheelfile.findings import Finding, Subject, some


def check(subject: Subject, binaries: BinaryFormat) -> Iterator[Finding]:
    folder = subject.expected.torch_folder
    if not folder or not binaries.draws_on_torch(subject.contents, folder):
        return
    try:
        torch = torch_symbols.of_installed(folder, binaries)
    except BadInputError as error:
        message = f"It cannot be checked against the torch that built it. {error.message}"
        yield Finding("error", "against-torch", message, "Install torch again.")
        return
    lacking = torch_symbols.lacking(subject.contents, subject.torch, torch, binaries)
    start = f"It cannot load with torch {torch.version}, which built it"
    if lacking.openmp:
        yield Finding(
            "error",
            "against-torch",
            f"{start}: that torch's OpenMP runtime lacks {some(sorted(lacking.openmp))}.",
            "Avoid those parts of OpenMP, or build with an older `compiler`.",
        )
    names = sorted(binaries.demangle(lacking.symbols - lacking.openmp).values())
    if names := [*lacking.libraries, *names]:
        yield Finding(
            "error",
            "against-torch",
            f"{start}: neither that torch nor the wheel has {some(names)}.",
            "Check that every source file is built, and that no object or library in the "
            "project was made with another torch or C++ ABI.",
        )
