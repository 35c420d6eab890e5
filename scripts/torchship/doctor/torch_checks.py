"""The verdict on torch, which may fail to import before any other package has a chance."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torchship.doctor import loads, numpy_abi, verdict
from torchship.doctor.binary_reader import BinaryReader
from torchship.doctor.installation import Installation
from torchship.doctor.package import LIBRARY
from torchship.doctor.verdict import Problem, Verdict
from torchship.model import requirements
from torchship.platforms.common.symbols import is_torch_symbol
from torchship.platforms.interfaces import Load
from torchship.wheelfile.findings import some

_GPU_ADVICE = "Install a build of torch for another CUDA or ROCm: an old GPU needs an older one."


def _own_file(name: str, installation: Installation) -> Path | None:
    """One of torch's libraries. conda keeps them outside site-packages, in the package libtorch."""
    if os.path.exists(inside := installation.folder / "lib" / name):
        return inside
    holders = installation.holders.get(name, ())
    return next((path for package, path in holders if package.name == "libtorch"), None)


def _load(installation: Installation) -> tuple[Load, list[Problem]]:
    modules = [
        each for each in sorted(installation.folder.glob("_C.*")) if LIBRARY.search(each.name)
    ]
    abis = {installation.binaries.module_abi(each.name): each for each in modules}
    module = abis.get(installation.python.abi_tag if installation.python else "") or abis.get("")
    if abis and installation.python and not module:
        text = f"another Python: it is for {some(abis)}, and this is {installation.python.abi_tag}"
        return Load(), [Problem("another-python", text)]
    if not module:
        return Load(), [Problem("no-binaries", "its module torch._C was not found", "unjudged")]
    if not installation.loader:
        return Load(), [loads.OTHER_SYSTEM]

    def elsewhere(name: str) -> Path | None:
        """Where else torch would find a library.

        torch looks for NVIDIA's packages all along sys.path.
        """
        return next((path for _, path in installation.holders.get(name, ())), None)

    first = Load()
    if shared := _own_file("libtorch_global_deps.so", installation):
        first = installation.loader.load(shared, elsewhere, keep=True, share=True)
    load = installation.loader.load(module, elsewhere, keep=True)
    load = replace(load, found={**first.found, **load.found}, unmet=[*first.unmet, *load.unmet])
    return load, [*verdict.unmet(load.unmet), *_undefined(load, installation)]


def _undefined(load: Load, installation: Installation) -> Iterator[Problem]:
    """What its libraries lack of others, such as of an NCCL that is too old."""
    reader = BinaryReader(installation.torch, installation)
    own = (pair for pair in load.found.items() if installation.binaries.library(pair[0]).is_torch)
    needed = {name for pair in own for name in reader.unbound(*pair) if not is_torch_symbol(name)}
    if not load.unmet and (missing := sorted(load.undefined(needed))):
        yield Problem("undefined-symbol", f"no library that it loads has {some(missing, 3)}")


def _numpy(installation: Installation) -> Iterator[Problem]:
    for name in ("libtorch_python.so", "libtorch_python.dylib", "torch_python.dll"):
        if bindings := _own_file(name, installation):
            yield from numpy_abi.of_torch(bindings, installation)


def _strangers(load: Load, installation: Installation) -> Iterator[Problem]:
    """The problems of libraries from another torch.

    A search path can put another torch's libraries before this one's.
    """
    names = [
        name
        for name, path in load.found.items()
        if installation.binaries.library(name).is_torch
        and (own := _own_file(name, installation))
        and not os.path.samefile(own, path)
    ]
    if names:
        text = f"another torch: the loader takes {some(names, 3)} from outside this torch"
        advice = "Take the other torch's folder out of LD_LIBRARY_PATH."
        yield Problem("another-torch", text, "risk", advice)


def _copies(installation: Installation) -> Iterator[Problem]:
    if not installation.torch.origin:
        return
    for each in (*installation.inventory.packages, *installation.inventory.hidden):
        if each.name == "torch" and not each.origin:
            text = (
                f"another torch: this one, from {installation.torch.origin}, hides {each.version}"
            )
            advice = "Uninstall it there, or unset PYTHONPATH and set PYTHONNOUSERSITE=1."
            yield Problem("another-torch", text, "risk", advice)


def _changed_pins(installation: Installation) -> Iterator[Problem]:
    """The problems of packages that are not the version that torch pins.

    With another version of NCCL or nvJitLink, torch itself has undefined symbols.
    """
    installed = {each.name: each.version for each in installation.inventory.packages}
    for pin in installation.torch.required("nvidia", installation.python, installation.target):
        if pin.name in installed and not requirements.admits(pin.specifier, installed[pin.name]):
            text = f"it requires {pin.name}{pin.specifier}, and {installed[pin.name]} is installed"
            yield Problem("old-library", text, "risk")


def _kernels(installation: Installation) -> Iterator[Problem]:
    named = (
        name for name in installation.exports.libraries if installation.binaries.library(name).gpu
    )
    ours = (name for name in named if installation.binaries.library(name).is_torch)
    files = list(filter(None, (_own_file(name, installation) for name in ours)))
    if files and installation.usable_gpus:
        reader = BinaryReader(installation.torch, installation)
        largest = max(files, key=os.path.getsize)
        binary = reader.binary(f"torch/lib/{largest.name}", largest)
        yield from verdict.unreadable(installation.torch, reader.faults)
        codes = binary.gpu_architectures if binary else ()
        for problem in verdict.without_code(codes, installation.usable_gpus):
            yield replace(problem, advice=_GPU_ADVICE)


def examine(installation: Installation) -> Verdict:
    """The verdict on torch.

    It comes first: what torch loads stays loaded for the other packages.
    """
    load, problems = _load(installation)
    problems += (
        *_strangers(load, installation),
        *_copies(installation),
        *_changed_pins(installation),
    )
    package = replace(installation.torch, version=installation.exports.version)
    return Verdict(package, (*problems, *_kernels(installation), *_numpy(installation)))
