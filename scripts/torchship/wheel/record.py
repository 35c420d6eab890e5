"""What a wheel was built with, kept in its dist-info."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from torchship import __version__
from torchship.core import documents
from torchship.core.cell import Cell, Compiler, Platform, Python, Torch
from torchship.core.errors import BadInputError
from torchship.wheel.archive import Wheel

FORMAT = 1
FILE_NAME = "torchship.json"


def _without_local_paths(torch: Torch) -> Torch:
    def remote(url: str) -> bool:
        return urlsplit(url).scheme in ("http", "https")

    name = torch.url.rpartition("/")[2]
    return replace(
        torch,
        url=torch.url if remote(torch.url) else unquote(name),
        index_url=torch.index_url if remote(torch.index_url) else "",
    )


@dataclass(frozen=True, kw_only=True)
class BuildRecord:
    """It holds no build path, credential or clock. A local torch is named by file name and hash.

    lock: the fingerprint of the environment's lock.
    cuda_architectures: the GPU architectures asked for, such as '8.0', '9.0+PTX' or 'gfx90a'.
    torch_pin, require_device_code, external_libraries: set by `finish`, so that a later audit
        judges the wheel as the first one did.
    """

    python: Python
    torch: Torch
    compiler: Compiler = Compiler()
    platform: Platform = Platform()
    cxx11_abi: bool = True
    commit: str = ""
    lock: str = ""
    cuda_architectures: tuple[str, ...] = ()
    torch_pin: str = "auto"
    require_device_code: bool = True
    external_libraries: tuple[str, ...] = ()
    torchship: str = __version__

    @property
    def cell(self) -> Cell:
        return Cell(self.python, self.torch, self.compiler, self.platform)

    def to_json(self) -> dict[str, Any]:
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            "format": FORMAT,
            **{key: list(item) if isinstance(item, tuple) else item for key, item in data.items()},
            **{key: str(data[key]) for key in ("python", "compiler", "platform")},
            "torch": _without_local_paths(self.torch).to_json(),
        }

    def __bytes__(self) -> bytes:
        return (json.dumps(self.to_json(), indent=2) + "\n").encode()

    @classmethod
    def from_json(cls, data: object) -> BuildRecord:
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise BadInputError(f"It is not of format {FORMAT}.")
        plain: dict[str, Any] = {}
        for each in fields(cls):
            if each.name in data and isinstance(each.default, str | bool | tuple):
                value = data[each.name]
                if isinstance(value, list) and all(isinstance(item, str) for item in value):
                    value = tuple(value)
                if type(value) is not type(each.default):
                    raise BadInputError(f"Its {each.name} has the wrong type.")
                plain[each.name] = value
        return cls(
            python=Python.parse(str(data.get("python"))),
            torch=Torch.from_json(data.get("torch")),
            compiler=Compiler.parse(str(data.get("compiler"))),
            platform=Platform.parse(str(data.get("platform"))),
            **plain,
        )


def of(wheel: Wheel) -> BuildRecord | None:
    member = f"{wheel.dist_info}/{FILE_NAME}"
    if member not in wheel.members:
        return None
    text = wheel.read(member).decode(errors="replace")
    try:
        return BuildRecord.from_json(documents.parse_json(text, member))
    except BadInputError as error:
        raise BadInputError(
            f"The build record of {wheel.path.name} cannot be read. {error.message}",
            fix="Use the torchship that built the wheel, or build it again.",
        ) from error


def read(path: Path) -> BuildRecord | None:
    """The record of the wheel at `path`, or None if torchship did not build it."""
    with Wheel(path) as wheel:
        return of(wheel)
