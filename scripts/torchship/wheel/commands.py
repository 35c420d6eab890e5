"""The options of audit-wheel."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.options import Command, Options, group, option
from torchship.core.values import Split
from torchship.model.cell import Variant
from torchship.pytorch.commands import TorchOptions
from torchship.wheelfile.options import CheckOptions


@dataclass(frozen=True, kw_only=True)
class AuditOptions(Options):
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
        common=True,
    )
    claim: tuple[Literal["pure", "abi3", "stable-abi"], ...] = option(
        (), help="What the wheels must prove to be, whatever their tags say."
    )
    strict: bool = option(False, help="Fail on warnings too.", common=True)
    checks: CheckOptions = group(CheckOptions)
    torch: TorchOptions = group(
        TorchOptions, without=("companions", "max_nightly_age", "stale_nightly")
    )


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
