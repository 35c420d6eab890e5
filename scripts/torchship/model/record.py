"""What a wheel was built with, kept in its dist-info."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar
from urllib.parse import unquote

from torchship import __version__
from torchship.core import stored
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant

FILE_NAME = "torchship.json"


def _without_local_paths(torch: Torch) -> Torch:
    def remote(url: str) -> bool:
        return url.lower().startswith(("http:", "https:"))

    name = torch.url.rpartition("/")[2]
    return replace(
        torch,
        url=torch.url if remote(torch.url) else unquote(name),
        index_url=torch.index_url if remote(torch.index_url) else "",
    )


@dataclass(frozen=True, kw_only=True)
class BuildRecord:
    """What a wheel was built with.

    It holds no build path, credential or clock. A local torch is named by file name and hash.

    dirty: the sources differed from `commit`.
    lock: the fingerprint of the environment's lock.
    cuda_architectures: the GPU architectures asked for, such as '8.0', '9.0+PTX' or 'gfx90a'.
    cuda_minors: the variants that it serves, if it was built once for a CUDA major.
    cpu_flags: each -march=, -mcpu= and -m<feature> flag that some compile was given.
    only_for: the event whose overrides changed the build. Such a wheel is never published.
    torch_pin, require_device_code, external_libraries, waived: set by `finish`, so that a later
        audit judges the wheel as the first one did.
    builds: those of a merged wheel, oldest first. The other fields are then one of theirs.
    torchship: empty for a build that another tool made, of which only the cell is known.
    """

    FORMAT: ClassVar[int] = 1

    python: Python
    torch: Torch
    compiler: Compiler = Compiler()
    platform: Platform = Platform()
    cxx11_abi: bool = True
    commit: str = ""
    dirty: bool = False
    lock: str = ""
    cuda_architectures: tuple[str, ...] = ()
    cuda_minors: tuple[Variant, ...] = ()
    cpu_flags: tuple[str, ...] = ()
    only_for: str = ""
    torch_pin: str = "auto"
    require_device_code: bool = True
    external_libraries: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    builds: tuple[MergedBuild, ...] = ()
    torchship: str = __version__

    @property
    def cell(self) -> Cell:
        return Cell(self.python, self.torch, self.compiler, self.platform)

    @property
    def variants(self) -> tuple[Variant, ...]:
        """All that it was built to serve, in order."""
        merged = (variant for each in self.builds for variant in each.record.variants)
        return tuple(sorted({self.torch.variant, *self.cuda_minors, *merged}))

    def to_json(self) -> dict[str, Any]:
        data = dict(stored.dump(replace(self, torch=_without_local_paths(self.torch))))
        return {key: value for key, value in data.items() if value or key != "builds"}

    def __bytes__(self) -> bytes:
        return (json.dumps(self.to_json(), indent=2) + "\n").encode()


@dataclass(frozen=True, kw_only=True)
class MergedBuild:
    """One build in a merged wheel.

    torches: a specifier for the torches that it serves.
    files: for each file that is not this build's as it lies, the path of its own copy, or '' if it
        has none. Both lead from site-packages.
    """

    record: BuildRecord
    torches: str
    files: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def name(self) -> str:
        return f"torch{self.record.torch.minor}-{self.record.torch.variant}"
