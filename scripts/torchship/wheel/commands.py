"""The options of audit-wheel and repair-wheel."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from torchship.core.options import Command, Options, group, option
from torchship.core.values import Split
from torchship.model.cell import Variant
from torchship.pytorch.commands import TorchOptions
from torchship.wheelfile.options import CheckOptions, FinishOptions, max_file_size_option


def _wheels() -> Any:
    return option(
        help="Wheels, folders of wheels, or globs.",
        positional=True,
        config="none",
        split=Split.LINES,
        metavar="WHEEL",
    )


@dataclass(frozen=True, kw_only=True)
class AuditOptions(Options):
    wheels: tuple[Path, ...] = _wheels()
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
    claim: tuple[Literal["pure", "abi3", "any-python", "stable-abi"], ...] = option(
        (), help="Check that the wheels meet these claims, whatever their tags say."
    )
    strict: bool = option(False, help="Fail on warnings too.", common=True)
    checks: CheckOptions = group(CheckOptions)
    torch: TorchOptions = group(
        TorchOptions, without=("companions", "max_nightly_age", "stale_nightly")
    )


@dataclass(frozen=True, kw_only=True)
class RepairOptions(Options):
    wheels: tuple[Path, ...] = _wheels()
    built_against: Path = option(
        help="The torch that the wheels were built against: its folder, or its environment.",
        metavar="FOLDER",
        common=True,
    )
    library_dirs: tuple[Path, ...] = option(
        (),
        help="Folders that hold the libraries to bundle.",
        split=Split.LINES,
        metavar="FOLDER",
        common=True,
    )
    output_dir: Path = option(
        Path("wheelhouse"), help="Where finished wheels go.", config="shared", common=True
    )
    finish: FinishOptions = group(FinishOptions)


@dataclass(frozen=True, kw_only=True)
class MergeOptions(Options):
    wheels: tuple[Path, ...] = _wheels()
    output_dir: Path = option(
        Path("wheelhouse"), help="Where finished wheels go.", config="shared", common=True
    )
    label: str = option(
        "", help="A local label for the merged wheels, such as `cu130`. PyPI takes none."
    )
    max_file_size: float | None = max_file_size_option()
    checks: CheckOptions = group(CheckOptions)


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
    Command(
        name="repair-wheel",
        summary="Bundle libraries into a wheel that was built elsewhere, pin torch, and audit it.",
        options=RepairOptions,
        function="torchship.wheel.repair_command:repair_wheels",
        outputs={"wheels": "The paths of the repaired wheels, as a JSON list."},
    ),
    Command(
        name="merge-wheels",
        summary="Merge the wheels for several torches and CUDAs into one that picks on import.",
        options=MergeOptions,
        function="torchship.wheel.merging.merge:merge_wheels",
        outputs={"wheels": "The paths of the merged wheels, as a JSON list."},
    ),
)
