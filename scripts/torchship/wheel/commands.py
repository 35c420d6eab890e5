"""The options of audit-wheel, and those that build-wheel and `wheels` share with it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.errors import BadInputError
from torchship.core.options import Command, Options, option
from torchship.core.values import Split
from torchship.environment.commands import ChannelOptions
from torchship.model.cell import Variant
from torchship.pytorch.commands import TorchSourceOptions


@dataclass(frozen=True, order=True)
class Manylinux:
    """A manylinux level, by the minor version of glibc 2."""

    glibc: int

    @classmethod
    def parse(cls, text: str) -> Manylinux:
        name = re.sub(r"^manylinux_?|_(x86_64|aarch64)$", "", text.strip().lower())
        name = {"1": "2_5", "2010": "2_12", "2014": "2_17"}.get(name, name)
        if not (found := re.fullmatch(r"2[._](\d{1,2})", name)):
            raise BadInputError(
                f"{text!r} is not a manylinux level.", fix='Write "2.28" or "manylinux_2_28".'
            )
        return cls(int(found[1]))

    def __str__(self) -> str:
        return f"manylinux_2_{self.glibc}"


@dataclass(frozen=True, kw_only=True)
class CheckOptions(Options):
    required_symbols: tuple[str, ...] = option(
        (),
        help="Symbols that the wheel's binaries must export, such as `mylib::add`.",
        config="shared",
        split=Split.LINES,
        metavar="SYMBOL",
    )
    repair_exclude: tuple[str, ...] = option(
        (),
        help="Globs of more libraries that the wheel may need without holding them, such as "
        "`libmpi.so*`.",
        config="shared",
        metavar="GLOB",
    )
    require_device_code: bool = option(
        True, help="Refuse a compiled CUDA or ROCm wheel with no GPU code in it.", config="shared"
    )


@dataclass(frozen=True, kw_only=True)
class FinishOptions(CheckOptions):
    torch_pin: Literal["auto", "minor", "exact", "lower-bound", "none"] = option(
        "auto",
        help="How the wheel requires torch. `auto` decides by what its binaries use.",
        config="shared",
    )
    manylinux: Manylinux | None = option(
        None,
        help="The oldest Linux that the wheel must run on, such as `2.28`.",
        default_text="`2.28`, with only a warning if libstdc++ needs a newer one",
        config="shared",
        metavar="LEVEL",
    )


@dataclass(frozen=True, kw_only=True)
class AuditOptions(ChannelOptions, TorchSourceOptions, CheckOptions):
    wheels: tuple[Path, ...] = option(
        help="Wheels, folders of wheels, or globs.",
        positional=True,
        config="none",
        split=Split.LINES,
        metavar="WHEEL",
    )
    variant: Variant | None = option(
        None,
        help="The variant that the wheels must be for, such as `cpu` or `cu130`.",
        default_text="the build record's, else the one in the version's label",
    )
    cuda_architectures: tuple[str, ...] = option(
        (),
        help="GPU architectures that the wheels must have code for, such as `8.0, 9.0+PTX`.",
        default_text="the build record's",
        metavar="ARCH",
    )
    against_torch: tuple[str, ...] = option(
        (),
        help="Torches that must have every symbol the wheels need: an installed torch's folder, "
        "a wheel or a version.",
        split=Split.COMMAS,
        metavar="TORCH",
    )
    claim: tuple[Literal["pure", "abi3", "stable-abi"], ...] = option(
        (), help="What the wheels must prove to be, whatever their tags say."
    )
    strict: bool = option(False, help="Fail on warnings too.")


COMMANDS = (
    Command(
        name="audit-wheel",
        summary="Check any wheel without running it, and prove which torches it loads with.",
        options=AuditOptions,
        function="torchship.wheel.audit_command:audit_wheels",
        outputs={
            "passed": "Whether every wheel passed.",
            "errors": "The number of errors.",
            "warnings": "The number of warnings.",
            "architectures": "The GPU architectures in the wheels, as a JSON list.",
            "reports": "Each wheel's facts, findings and verdicts, as a JSON list.",
        },
    ),
)
