"""The options for finishing and checking a wheel, which several commands share."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Literal

from torchship.core.errors import BadInputError
from torchship.core.options import Options, group, option
from torchship.core.values import Split
from torchship.wheelfile.finding_names import FindingName

PYPI_FILE_MIB = 100


def max_file_size_option() -> Any:
    return option(
        None,
        help="The index's limit for one file, in MiB. `0` is no limit.",
        default_text=f"{PYPI_FILE_MIB} under PyPI's rules, and for a merged wheel with no label",
        metavar="MIB",
        config="shared",
        for_jobs=True,
    )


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
    TITLE = "Repair and audit"
    CONFIG = "shared"

    required_symbols: tuple[str, ...] = option(
        (),
        help="Symbols that the wheel's binaries must export, such as `mylib::add`.",
        split=Split.LINES,
        metavar="SYMBOL",
    )
    repair_exclude: tuple[str, ...] = option(
        (),
        help="Globs of more libraries that the wheel may need but should not bundle, such as "
        "`libmpi.so*`.",
        metavar="GLOB",
    )
    waive: tuple[FindingName, ...] = option(
        (), help="Names of findings to accept. Each waiver is printed.", metavar="NAME"
    )
    require_device_code: bool = option(
        True, help="Refuse a compiled CUDA or ROCm wheel with no GPU code in it."
    )


@dataclass(frozen=True, kw_only=True)
class FinishOptions(Options):
    TITLE = CheckOptions.TITLE
    CONFIG = "shared"

    checks: CheckOptions = group(CheckOptions)
    torch_pin: Literal["auto", "minor", "exact", "lower-bound", "none"] = option(
        "auto", help="How the wheel pins torch. `auto` decides by what its binaries use."
    )
    manylinux: Manylinux | None = option(
        None,
        help="The oldest Linux that the wheel must run on, such as `2.28`.",
        default_text="`2.28`, with only a warning if libstdc++ needs a newer one",
        metavar="LEVEL",
    )
