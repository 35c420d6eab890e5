"""What an audit is given, and what its checks find."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.model import gpu
from torchship.model.cell import Variant
from torchship.model.record import BuildRecord
from torchship.model.wheel import WheelInfo
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.contents import Contents
from torchship.wheelfile.finding_names import FindingName
from torchship.wheelfile.options import CheckOptions
from torchship.wheelfile.torch_use import TorchUse

Level = Literal["error", "warning", "suggestion"]


@dataclass(frozen=True)
class Finding:
    """One thing that a check found. If `waived`, it keeps its level and counts for nothing."""

    level: Level
    check: FindingName
    message: str
    fix: str = ""
    waived: bool = False

    def __str__(self) -> str:
        return printable(f"[{self.check}] {self.message} {self.fix}".rstrip())


def printable(text: str) -> str:
    """`text` made safe to print.

    A stranger's names may hold line ends, terminal codes and broken characters.
    """
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda c: ascii(c[0])[1:-1], text)


def some(names: Iterable[str], limit: int = 5) -> str:
    listed = list(names)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(name[:300] for name in listed[:limit]) + rest


@dataclass(frozen=True, kw_only=True)
class Expectations:
    """What an audit is to find true of a wheel.

    What is not given is taken from the wheel's build record, or else from its name.

    pure, abi3, any_python, stable_abi: claims that the wheel must bear out, whatever its tags say.
    waived: the names of findings to accept. torch_folder: the torch that built the wheel.
    other_torches: the caller will compare the wheel with torches that the user named.
    """

    variant: Variant | None = None
    cuda_architectures: tuple[str, ...] = ()
    required_symbols: tuple[str, ...] = ()
    allowed_libraries: tuple[str, ...] = ()
    require_device_code: bool = True
    pure: bool = False
    abi3: bool = False
    any_python: bool = False
    stable_abi: bool = False
    waived: tuple[str, ...] = ()
    torch_folder: Path | None = None
    other_torches: bool = False

    @property
    def claims(self) -> list[FindingName]:
        """The checks that this audit was asked for, beyond those that every wheel gets."""
        asked: dict[FindingName, object] = {
            "pure": self.pure,
            "abi3": self.abi3,
            "any-python": self.any_python,
            "stable-abi": self.stable_abi,
            "variant": self.variant,
            "device-code": self.cuda_architectures,
            "symbols": self.required_symbols,
            "against-torch": self.other_torches,
        }
        return [name for name, value in asked.items() if value]

    @classmethod
    def of(
        cls,
        options: CheckOptions,
        *,
        pure: bool = False,
        abi3: bool = False,
        any_python: bool = False,
        stable_abi: bool = False,
    ) -> Expectations:
        return cls(
            required_symbols=options.required_symbols,
            allowed_libraries=options.repair_exclude,
            require_device_code=options.require_device_code,
            pure=pure,
            abi3=abi3,
            any_python=any_python,
            stable_abi=stable_abi,
        )


@dataclass(frozen=True)
class Subject:
    wheel: Wheel
    info: WheelInfo
    contents: Contents
    torch: TorchUse
    expected: Expectations

    @property
    def record(self) -> BuildRecord | None:
        return self.info.record

    @property
    def variant(self) -> Variant | None:
        return self.expected.variant or self.info.variant

    @property
    def waivers(self) -> tuple[str, ...]:
        """The waived findings' names.

        Those of its build hold too, but not against what this audit was asked to prove.
        """
        recorded = set(self.record.waived if self.record else ()) - set(self.expected.claims)
        return tuple(sorted({*self.expected.waived, *recorded}))

    @property
    def allowed_libraries(self) -> list[str]:
        """Globs of the libraries that the wheel may need without holding them."""
        recorded = self.record.external_libraries if self.record else ()
        return [*self.expected.allowed_libraries, *recorded]

    @property
    def unread(self) -> list[str]:
        """The binaries that it may load, and of which nothing is known."""
        never_loaded = self.wheel.file_name.target and self.contents.binaries
        return [*self.contents.damaged, *([] if never_loaded else self.contents.foreign)]

    @property
    def gpu_architectures(self) -> list[str]:
        """The architectures of the project's own code.

        A bundled library's say nothing about its kernels.
        """
        own = (each for each in self.contents.binaries if not each.is_vendored)
        return gpu.ordered(name for each in own for name in each.gpu_architectures)
