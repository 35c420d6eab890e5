"""A GPU wheel must hold the kernels that were asked for, and a CPU wheel must need no GPU."""

from __future__ import annotations

from collections.abc import Iterator

from torchship.model.accelerators import ACCELERATORS, CUDA
from torchship.model.cell import Variant
from torchship.model.gpu import codes_for
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheelfile.findings import Finding, Subject, some

_PREFIXES = {"cuda": ("sm_", "compute_"), "rocm": ("gfx", "amdgcn")}
_NAMES = {"cuda": "CUDA", "rocm": "ROCm"}


def _libraries(subject: Subject, variant: Variant, binaries: BinaryFormat) -> Iterator[Finding]:
    def is_foreign(name: str) -> bool:
        library = binaries.library(name)
        if library.cuda is not None:
            return variant.kind != "cuda" or library.cuda != variant.version[0]
        return library.is_torch and library.gpu not in ("", variant.kind)

    for binary in subject.contents.binaries:
        if foreign := list(filter(is_foreign, binary.linking.needed)):
            yield Finding(
                "error",
                "variant",
                f"{binary.member} needs {some(foreign)}, which is not for {variant}.",
                "Build against the torch and toolkit of that variant, or correct --variant.",
            )


def _device_code(subject: Subject, variant: Variant | None) -> Iterator[Finding]:
    record, found = subject.record, subject.gpu_architectures
    kind = variant.kind if variant else ""
    wants_code = subject.expected.require_device_code and (not record or record.require_device_code)
    if kind in _PREFIXES and not any(name.startswith(_PREFIXES[kind]) for name in found):
        # A pure-Python library may still have one wheel for each variant.
        if wants_code and (subject.contents.binaries or subject.expected.cuda_architectures):
            yield Finding(
                "error",
                "device-code",
                f"This is a {variant} wheel, but it holds no {_NAMES[kind]} device code.",
                "Its build probably saw no GPU or toolkit and fell back to the CPU: have it obey "
                "FORCE_CUDA. If it has no kernels on purpose, set require-device-code to false.",
            )
        return
    # Many a library has a wheel for XPU that only uses torch's own kernels.
    is_read = subject.contents.binaries and subject.info.platform.system == "linux"
    if kind == "xpu" and is_read and wants_code and not any(n.startswith("spir") for n in found):
        yield Finding(
            "warning",
            "device-code",
            "This is an xpu wheel, but it holds no SYCL device code.",
            "Check that its .sycl files are built, and linked with -fsycl-link. If it has no "
            "kernels on purpose, set require-device-code to false.",
        )
    asked = subject.expected.cuda_architectures
    if not asked and record and kind in _PREFIXES:
        asked = record.cuda_architectures
    wanted = codes_for(asked)
    if kind in _PREFIXES and not subject.expected.cuda_architectures:
        wanted = [name for name in wanted if name.startswith(_PREFIXES[kind])]
    if missing := [name for name in wanted if name not in found]:
        variable = ACCELERATORS.get(kind, CUDA).architecture_variable or CUDA.architecture_variable
        yield Finding(
            "error",
            "device-code",
            f"It has no code for {', '.join(missing)}; it has {', '.join(found) or 'none'}.",
            f"Have the build obey {variable}, or set cuda-architectures to what it builds.",
        )


def check(subject: Subject, binaries: BinaryFormat) -> Iterator[Finding]:
    if variant := subject.variant:
        yield from _libraries(subject, variant, binaries)
    # A damaged binary may be the one with the kernels.
    if not subject.contents.damaged:
        yield from _device_code(subject, variant)
