"""A wheel for several CUDA minors may use only what the oldest one's libraries have."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from torchship import platforms
from torchship.core import files, report
from torchship.core.errors import NoMatchError, RemoteError
from torchship.environment import installer
from torchship.model.cell import Platform, Variant
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheel.audit import Report
from torchship.wheelfile.contents import Binary, Contents, Linking
from torchship.wheelfile.findings import Finding, some

# By the extra of NVIDIA's cuda-toolkit that has them, how the names of its functions start. Its
# libraries are named for the extra. The driver is the machine's, and cuDNN does not follow CUDA.
_FUNCTIONS = {
    **{name: name for name in ("cublas", "cufft", "cupti", "curand", "cusolver", "nvrtc")},
    "cudart": "cuda",
    "cufile": "cuFile",
    "cusparse": "cusparse(?!Lt)",
    "npp": "npp[is]?",
    "nvfatbin": "nvFatbin",
    "nvjitlink": "nvJitLink",
    "nvjpeg": "nvjpeg",
}
_FUNCTION = re.compile("|".join(f"_*(?P<{e}>{start})[A-Z]" for e, start in _FUNCTIONS.items()))
_LIBRARY = re.compile(rf"(?:lib)?(?!cusparselt|nvjpeg2k)({'|'.join(_FUNCTIONS)}).*\.(so|dll)")
_FIX = (
    "Do without it, or look it up at run time. Or take the oldest minor out of the matrix, or "
    "cuda-major out of build-once."
)


def _extras(contents: Contents, binary: Binary) -> dict[str, str]:
    """The extra that has each of CUDA's libraries and functions that the binary needs.

    Many extensions call cuBLAS without linking to it, since torch has loaded it.
    """
    needed = (name for name in binary.linking.needed if name not in contents.libraries)
    libraries = {name: found[1] for name in needed if (found := _LIBRARY.match(name.lower()))}
    functions = ((name, _FUNCTION.match(name)) for name in contents.outside_imports(binary))
    return libraries | {name: str(found.lastgroup) for name, found in functions if found}


def _fetch(extras: Collection[str], oldest: Variant, target: Platform, folder: Path) -> None:
    """Unpack the packages in `folder`. They stay in the cache, for the tests on that minor."""
    system = "pc-windows-msvc" if target.system == "windows" else "manylinux_2_39"
    where = [f"--python-platform={target.architecture}-{system}", f"--target={folder}"]
    wanted = f"cuda-toolkit[{','.join(sorted(extras))}]=={oldest.number}.*"
    installer.uv(
        ["pip", "install", "--python", sys.executable, "--only-binary=:all:", *where, wanted],
        what=f"Fetching {wanted}",
        # Nothing runs in the folder, so links do no harm there.
        changes={"UV_LINK_MODE": "hardlink"},
    )


def _libraries(folder: Path, binaries: BinaryFormat) -> Iterator[tuple[str, Linking]]:
    for path in sorted(folder.glob("nvidia/**/*")):
        if _LIBRARY.match(name := path.name.lower()):
            with path.open("rb") as file:
                if library := binaries.read(name, file):
                    yield name, library.linking


def _lacking(user: Linking, needs: Collection[str], offered: Mapping[str, Linking]) -> list[str]:
    """The libraries, symbol versions and symbols that the loader would not find."""
    lacking = []
    for name in sorted(needs):
        if name not in user.needed:
            lacking += [] if any(name in each.exports for each in offered.values()) else [name]
        elif library := offered.get(name.lower()):
            versions = user.versions.get(name, set()) - library.offered_versions
            lacking += (f"version {each} of {name}" for each in sorted(versions))
        else:
            lacking.append(name)
    return lacking


def findings(audited: Report, *, own_toolkit: bool = False) -> list[Finding]:
    """What the wheel needs and its oldest CUDA lacks.

    A wheel that the oldest built has been linked against it, unless by the user's `own_toolkit`.
    """
    record, contents = audited.record, audited.contents
    if not (record and record.cuda_minors):
        return []
    oldest = min(record.cuda_minors)
    needs = [(each, _extras(contents, each)) for each in contents.binaries]
    extras = {extra for _, names in needs for extra in names.values()}
    if not extras or (oldest == record.torch.variant and not own_toolkit):
        return []
    with files.scratch("cuda") as folder:
        report.progress(f"reading the libraries of CUDA {oldest.number}")
        try:
            _fetch(extras, oldest, record.platform, folder)
        except (NoMatchError, RemoteError) as error:
            message = f"It cannot be checked against CUDA {oldest.number}. {error.message}"
            return [Finding("error", "cuda-major", message, "Run once with access to PyPI.")]
        offered = dict(_libraries(folder, platforms.binary_format(record.platform)))
    return [
        Finding(
            "error",
            "cuda-major",
            f"{each.member} needs {some(lacking)}, which CUDA {oldest.number} lacks, so it cannot "
            f"serve {oldest}.",
            _FIX,
        )
        for each, names in needs
        if (lacking := _lacking(each.linking, names, offered))
    ]
