"""The fields of test-infra's rows. Ours carry them too, for the filters written against them."""

from __future__ import annotations

from typing import Any

from torchship.model import row as rows
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.row import Row


def _aliases(python: Python, variant: Variant, platform: Platform) -> dict[str, Any]:
    arm = "-aarch64" if platform.architecture == "aarch64" else ""
    kind, number = variant.kind + arm, variant.number and variant.number + arm
    package_type = "wheel" if arm or platform.system != "linux" else "manywheel"
    return {
        "gpu_arch_type": kind,
        "gpu_arch_version": number,
        "desired_cuda": str(variant),
        "package_type": package_type,
        "build_name": f"{package_type}-py{python}-{kind}{number}".replace(".", "_"),
    }


def arch(platform: Platform) -> str:
    """test-infra's ARCH, which ends the names of its artifacts. On macOS it never sets one."""
    return {"macos": "", "windows": "x64"}.get(platform.system, platform.architecture)


def axis_fields(
    python: Python, variant: Variant, compiler: Compiler, platform: Platform
) -> dict[str, Any]:
    """The fields that rules can select by before torch is known."""
    return rows.axis_fields(python, variant, compiler, platform) | _aliases(
        python, variant, platform
    )


def cell_fields(cell: Cell) -> dict[str, Any]:
    """The fields that rules can select a cell by."""
    return rows.cell_fields(cell) | _aliases(cell.python, cell.variant, cell.platform)


def install_arguments(torch: Torch, *, pre: bool = False) -> str:
    """pip's arguments for this torch.

    With `pre`, packages that a script adds beside a nightly torch are nightlies too.
    """
    early = " --pre" if pre and torch.channel == "nightly" else ""
    index = f" --index-url {torch.index_url}" if torch.source == "index" else ""
    return f"install torch=={torch.version}{early}{index}"


def row_json(row: Row, stable_version: str = "") -> dict[str, Any]:
    """A row with test-infra's fields.

    Beside a nightly, `stable_version` names the newest release.
    """
    return {
        **row.to_json(),
        **cell_fields(row.cell),
        "installation": f"pip3 {install_arguments(row.cell.torch)}",
        "upload_to_base_bucket": "no",
        "stable_version": stable_version or row.cell.torch.public_version,
    }
