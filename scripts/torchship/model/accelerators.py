"""The kinds of hardware that torch is built for, and all that differs from one to the next."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

VariantKind = Literal["cpu", "cuda", "rocm", "xpu"]

# From this ROCm on, torch requires its SDK as Python packages.
ROCM_FROM_PIP = (7, 14)
_GB = 10**9


@dataclass(frozen=True)
class MachineToolkit:
    """A toolkit that a Linux machine must bring. Each of `variables` may name its folder."""

    compiler: str
    variables: tuple[str, ...]
    usual_folder: str


@dataclass(frozen=True, kw_only=True)
class Accelerator:
    """One kind of variant.

    name: what messages call it.
    prefix, separator: a label is the prefix, and then the version's numbers with that between.
    label: a pattern for such a label.
    spellings: patterns for what a user may write. Their groups are the version's numbers.
    oldest: a lower version is a slip of the pen.
    example: how to write it, for a message.
    systems: where torch has such a build.
    space: the bytes of that torch, unpacked, with the libraries that it brings.
    on_pypi: PyPI has such builds of torch.
    reports_version: torch itself tells the version that its label has.
    brings_openmp: that torch comes with another OpenMP runtime than GNU's.
    architecture_variable: lists the GPUs to compile for.
    source_switch: turns it on in a build of torch itself.
    machine_toolkit: None if torchship installs the toolkit, or none is needed.
    torch_libraries: the words that mark torch's libraries for it, as in libtorch_hip.so.
    toolkit_libraries: by system, a pattern for the start of the names of its toolkit's libraries.
    symbols: a pattern found in the symbols that only such a torch has.
    """

    kind: VariantKind
    name: str
    is_gpu: bool = True
    prefix: str
    separator: str = ""
    label: str
    spellings: tuple[str, ...]
    oldest: tuple[int, ...] = ()
    example: str
    systems: tuple[str, ...]
    space: int
    on_pypi: bool = False
    reports_version: bool = False
    brings_openmp: bool = False
    architecture_variable: str = ""
    source_switch: str = ""
    machine_toolkit: MachineToolkit | None = None
    torch_libraries: tuple[str, ...] = ()
    toolkit_libraries: Mapping[str, str] = field(default_factory=dict)
    symbols: str = ""

    def version_in(self, text: str) -> tuple[int, ...] | None:
        """None if the text does not name a variant of this kind."""
        for found in filter(None, (re.fullmatch(each, text) for each in self.spellings)):
            version = tuple(int(number) for number in found.groups() if number)
            return version if version >= self.oldest else None
        return None


CPU = Accelerator(
    kind="cpu",
    name="CPU",
    is_gpu=False,
    prefix="cpu",
    label="cpu",
    spellings=("cpu",),
    example="cpu",
    # On a Mac it includes MPS.
    systems=("linux", "macos", "windows"),
    space=_GB,
    on_pypi=True,
)
CUDA = Accelerator(
    kind="cuda",
    name="CUDA",
    prefix="cu",
    label=r"cu\d{2,3}(?!\d)",
    spellings=(r"cu(?:da)?(\d{1,2})(\d)", r"cu(?:da)?[/ -]?(\d{1,2})\.(\d)(?:\.\d+)?"),
    oldest=(9,),
    example="cu126 (or cuda/12.6)",
    systems=("linux", "windows"),
    space=7 * _GB,
    on_pypi=True,
    reports_version=True,
    architecture_variable="TORCH_CUDA_ARCH_LIST",
    source_switch="USE_CUDA",
    torch_libraries=("cuda", "nvrtc", "nvshmem"),
    toolkit_libraries={
        "linux": (
            r"lib(cuda|cudart|cu(blas|dnn|fft|rand|solver|sparse|tensor|file|pti|dss|inj|obj)\w*"
            r"|nccl|npp\w+|nv(rtc|JitLink|jpeg|ToolsExt|tx|shmem|fatbin|vm|blas|perf|cuvid|idia)[\w-]*)"
            r"\.so"
        ),
        "windows": (
            r"((cu(dart|blas|blaslt|dnn|fftw?|pti|rand|solver|solvermg|sparse)|nvrtc|nvtoolsext)"
            r"[\w-]*64_|nvjitlink_|nvperf_|nvcuda\.|nvml\.|nvcuvid\.|nvencodeapi64\.)"
        ),
    },
    symbols="cuda|CUDA|cudnn|nccl",
)
ROCM = Accelerator(
    kind="rocm",
    name="ROCm",
    prefix="rocm",
    separator=".",
    label=r"rocm\d+(?:\.\d+){1,2}",
    spellings=(r"rocm[/ -]?(\d{1,2})\.(\d{1,2})(?:\.(\d{1,2}))?",),
    example="rocm7.2 (or rocm/7.2)",
    systems=("linux",),
    space=16 * _GB,
    # HIP's version is not always that of the ROCm release.
    reports_version=False,
    architecture_variable="PYTORCH_ROCM_ARCH",
    source_switch="USE_ROCM",
    machine_toolkit=MachineToolkit("hipcc", ("ROCM_HOME", "ROCM_PATH"), "/opt/rocm"),
    torch_libraries=("hip",),
    toolkit_libraries={
        "linux": (
            r"lib(amd(hip|_comgr|_smi)\w*|hsa[\w-]+|hip(blas|fft|rand|solver|sparse|rtc|tensor)[\w-]*"
            r"|roc(blas|fft|rand|solver|sparse|tracer|tx|profiler|m|roller|decode|jpeg)[\w-]*"
            r"|MIOpen|rccl|aotriton\w*)\.so"
        ),
        "windows": (r"amdhip64|(lib)?(hip|roc)(blas|fft|rand|solver|sparse|rtc)|miopen"),
    },
    symbols="3hip|HIP",
)
XPU = Accelerator(
    kind="xpu",
    name="XPU",
    prefix="xpu",
    label="xpu",
    spellings=("xpu",),
    example="xpu",
    systems=("linux", "windows"),
    space=9 * _GB,
    brings_openmp=True,
    source_switch="USE_XPU",
    machine_toolkit=MachineToolkit("icpx", ("CMPLR_ROOT",), "/opt/intel/oneapi/compiler/latest"),
    torch_libraries=("xpu",),
    toolkit_libraries={
        "linux": (
            r"lib(sycl[\w-]*|ur_\w+|ze_\w+|mkl_sycl\w*|pti\w*|ccl|umf|OpenCL|svml|imf|intlc|irng)\.so"
        ),
        "windows": (r"sycl\d|ur_|ze_loader|mkl_sycl|opencl\.|svml_dispmd|libmmd"),
    },
    symbols="3xpu|XPU|_xpu",
)

ACCELERATORS: dict[str, Accelerator] = {each.kind: each for each in (CPU, CUDA, ROCM, XPU)}
GPUS = tuple(each for each in ACCELERATORS.values() if each.is_gpu)
# Patterns that match for any of them.
LABEL = "|".join(each.label for each in ACCELERATORS.values())
GPU_SYMBOL = "|".join(each.symbols for each in GPUS)
TORCH_LIBRARY = "|".join(word for each in GPUS for word in each.torch_libraries)


def of_torch_library(name: str) -> str:
    """The kind of GPU that this library of torch's is for, or ''."""
    marks = ((each.kind, f"_{word}") for each in GPUS for word in each.torch_libraries)
    return next((kind for kind, mark in marks if mark in name), "")


def of_toolkit_library(name: str, system: str) -> str:
    """The kind of GPU whose toolkit has this library, or ''."""
    patterns = ((each.kind, each.toolkit_libraries.get(system)) for each in GPUS)
    return next((kind for kind, pattern in patterns if pattern and re.match(pattern, name)), "")
