"""One wheel to build, with the cells that test it, and its form as a row of a GitHub matrix."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torchship.core import values
from torchship.core.errors import BadInputError
from torchship.core.values import Split
from torchship.matrix.commands import Claim
from torchship.matrix.document import test_rows
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.occasion import Occasion

PUBLIC_RUNNERS = {"x86_64": "ubuntu-latest", "aarch64": "ubuntu-24.04-arm"}


def axis_fields(
    python: Python, variant: Variant, compiler: Compiler, platform: Platform
) -> dict[str, Any]:
    """A cell's fields apart from torch. The first six are spelled as in pytorch/test-infra."""
    arm = "-aarch64" * (platform.architecture == "aarch64")
    kind, number = variant.kind + arm, variant.number and variant.number + arm
    package_type = "wheel" if arm else "manywheel"
    build_name = f"{package_type}-py{python}-{kind}{number}".replace(".", "_")
    return {
        "python_version": str(python),
        "gpu_arch_type": kind,
        "gpu_arch_version": number,
        "desired_cuda": str(variant),
        "package_type": package_type,
        "build_name": build_name,
        "variant": str(variant),
        "compiler": str(compiler),
        "platform": str(platform),
        "architecture": platform.architecture,
    }


def cell_fields(cell: Cell) -> dict[str, Any]:
    """What rules can select a cell by."""
    return {
        **axis_fields(cell.python, cell.variant, cell.compiler, cell.platform),
        "torch_version": cell.torch.version,
        "channel": cell.torch.channel,
    }


def _torch_json(torch: Torch) -> dict[str, Any]:
    return {key: value for key, value in torch.to_json().items() if value}


def _read_cell(data: Mapping[str, Any]) -> Cell:
    cell = Cell(
        values.convert(data["python_version"], Python),
        Torch.from_json(data["torch"]),
        values.convert(data["compiler"], Compiler),
        values.convert(data["platform"], Platform),
    )
    for key in ("variant", "desired_cuda"):
        if key in data and values.convert(data[key], Variant) != cell.variant:
            raise BadInputError(
                f"The row's {key} is {data[key]}, but its torch is for {cell.variant}.",
                fix="Choose variants before the matrix is generated; a filter may only drop them.",
            )
    return cell


@dataclass(frozen=True)
class Host:
    """Where a job runs in GitHub Actions. `timeout` is in minutes."""

    runner: tuple[str, ...] = (PUBLIC_RUNNERS["x86_64"],)
    container: str = ""
    container_options: str = ""
    timeout: int = 120

    def to_json(self) -> dict[str, Any]:
        return {
            "validation_runner": self.runner[0] if len(self.runner) == 1 else list(self.runner),
            "container_image": self.container,
            "container_options": self.container_options,
            "timeout": self.timeout,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Host:
        runner = data.get("validation_runner") or list(cls.runner)
        return cls(
            values.convert(runner, tuple[str, ...], how=Split.COMMAS),
            values.convert(data.get("container_image") or "", str),
            values.convert(data.get("container_options") or "", str),
            values.convert(data.get("timeout", cls.timeout), int),
        )


@dataclass(frozen=True)
class Check:
    """A cell that tests a row's wheel."""

    cell: Cell
    host: Host = Host()
    environment: Mapping[str, str] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        cell = self.cell
        return {
            "name": cell.name,
            "python_version": str(cell.python),
            "variant": str(cell.variant),
            "compiler": str(cell.compiler),
            "platform": str(cell.platform),
            "torch_version": cell.torch.version,
            "torch": _torch_json(cell.torch),
            "environment": dict(self.environment),
            **self.host.to_json(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Check:
        environment = values.convert(data.get("environment", {}), Mapping[str, str])
        return cls(_read_cell(data), Host.from_json(data), environment)


@dataclass(frozen=True)
class Row:
    """`version` and `distribution_name` are empty where the project's own is to stay.

    `claim` is what the audit must find true of the wheel, since `checks` rely on it.
    """

    cell: Cell
    project_name: str = ""
    distribution_name: str = ""
    version: str = ""
    local_label: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    claim: tuple[Claim, ...] = ()
    publish: bool = True
    host: Host = Host()
    checks: tuple[Check, ...] = ()
    stable_version: str = ""
    occasion: Occasion | None = None

    @property
    def name(self) -> str:
        return self.cell.name

    @property
    def artifact_name(self) -> str:
        project = re.sub(r"[^a-z0-9]+", "_", self.project_name.lower())
        return "-".join(filter(None, ("wheel", project, self.name)))

    @property
    def package_version(self) -> str:
        """The version with its label. Where it is empty, `local_label` still applies."""
        return self.version and "+".join(filter(None, (self.version, self.local_label)))

    @property
    def test_cells(self) -> tuple[Cell, ...]:
        return tuple(check.cell for check in self.checks)

    @property
    def wheel_name(self) -> str:
        """The file name to expect. `*` stands for what only the build can tell."""
        name = re.sub(r"[-_.]+", "_", self.distribution_name or self.project_name).lower()
        version = "+".join(filter(None, (self.version or "*", self.local_label)))
        python = self.cell.python
        abi = "cp3*-abi3" if "abi3" in self.claim else f"cp3{python.minor}-{python.abi_tag}"
        tag = f"{abi}-manylinux*_{self.cell.platform.architecture}"
        return f"{name or '*'}-{version}-{'py3-none-any' if 'pure' in self.claim else tag}.whl"

    def to_json(self) -> dict[str, Any]:
        torch = self.cell.torch
        index = f" --index-url {torch.index_url}" if torch.source == "index" else ""
        fields = {
            "name": self.name,
            **cell_fields(self.cell),
            **self.host.to_json(),
            "installation": f"pip3 install torch=={torch.version}{index}",
            "upload_to_base_bucket": "no",
            "stable_version": self.stable_version or torch.public_version,
            "artifact_name": self.artifact_name,
            "project_name": self.project_name,
            "distribution_name": self.distribution_name,
            "package_version": self.package_version,
            "local_label": self.local_label,
            "environment": dict(self.environment),
            "claim": list(self.claim),
            "publish": self.publish,
            "torch": _torch_json(torch),
            **({"occasion": self.occasion.to_json()} if self.occasion else {}),
        }
        # A step's input holds 128 KiB, so a test lists only what differs from its row.
        tests = [
            {key: value for key, value in check.to_json().items() if value != fields[key]}
            for check in self.checks
        ]
        return {**fields, "tests": tests}

    @classmethod
    def from_json(cls, data: object) -> Row:
        """Read what `to_json` wrote, perhaps edited by a filter. Other fields are ignored."""
        fix = "Pass a row of generate-matrix. Its `--complete` takes rows made elsewhere."
        if not isinstance(data, Mapping):
            raise BadInputError("A row must be a JSON object.", fix=fix)
        tests = data.get("tests", [])
        if not isinstance(tests, list) or not all(isinstance(each, Mapping) for each in tests):
            raise BadInputError("The row's tests are not a list of objects.", fix=fix)
        if missing := sorted({"python_version", "torch", "compiler", "platform"} - set(data)):
            raise BadInputError(f"The row has no {', '.join(missing)}.", fix=fix)

        def text(key: str) -> str:
            return str(values.convert(data.get(key) or "", str))

        version, _, label = text("package_version").partition("+")
        return cls(
            cell=_read_cell(data),
            project_name=text("project_name"),
            distribution_name=text("distribution_name"),
            version=version,
            local_label=label or text("local_label"),
            environment=values.convert(data.get("environment", {}), Mapping[str, str]),
            claim=values.convert(data.get("claim", []), tuple[Claim, ...]),
            publish=values.boolean(data.get("publish", True)),
            host=Host.from_json(data),
            checks=tuple(map(Check.from_json, test_rows({"tests": [{}], **data}))),
            stable_version=text("stable_version"),
            occasion=Occasion(**data["occasion"]) if "occasion" in data else None,
        )
