"""Why a torch lacks the symbols and libraries that some binaries need of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from torchship.model.accelerators import ACCELERATORS, GPU_SYMBOL
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheel.torch_symbols import Lacking
from torchship.wheelfile.torch_use import TorchExports, TorchUse, first_version

_GPU_SYMBOL = re.compile(GPU_SYMBOL)


class Cause(NamedTuple):
    kind: Literal["another-torch", "variant", "openmp", "cxx11-abi"]
    text: str


def explain(
    use: TorchUse,
    torch: TorchExports,
    lacking: Lacking,
    binaries: BinaryFormat,
    *,
    built: str,
    subject: str = "the wheel",
) -> Iterator[Cause]:
    """The likely causes. `built` names the torch that they were built against, if that is known."""
    needed, missing, absent = lacking.needed, lacking.symbols, lacking.libraries
    if (served := use.served) and torch.minor not in served:
        text = f"another torch: {subject} has libraries only for {', '.join(map(str, served))}"
        yield Cause("another-torch", text)
    kinds = {binaries.library(name).gpu for name in absent} - {"", torch.kind}
    present = ACCELERATORS[torch.kind]
    on_gpu = set(filter(_GPU_SYMBOL.search, missing)) if kinds or not present.is_gpu else set()
    if kinds or on_gpu:
        kind = ACCELERATORS[min(kinds)].name if kinds else "a GPU"
        text = f"{subject} was built for {kind}, and this is a {present.name} build of torch"
        yield Cause("variant", text)
    missing = missing - on_gpu
    if openmp := missing & lacking.openmp:
        yield Cause("openmp", "this torch's OpenMP runtime is older than that of the compiler")
        missing -= openmp
    own_abi = binaries.cxx11_abi(needed)
    if missing and None not in (own_abi, torch.cxx11_abi) and own_abi != torch.cxx11_abi:
        yield Cause(
            "cxx11-abi",
            f"the C++11 ABI differs: {subject} has _GLIBCXX_USE_CXX11_ABI={int(bool(own_abi))}, "
            f"and this torch has {int(not own_abi)}",
        )
        missing = {name for name in missing if binaries.cxx11_abi([name]) is None}
    if missing and use.stable_only:
        known = all(map(first_version, missing))
        floor = f"torch {use.newest_known[0]} or newer" if known else "a newer torch"
        yield Cause("another-torch", f"another torch: {subject} uses the stable ABI of {floor}")
    elif missing or (absent and not kinds):
        against = built or "a different version or build"
        yield Cause("another-torch", f"another torch: {subject} was built against {against}")
