"""The torch that an environment holds."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from packaging.version import Version

from torchship.core import files, process, report, stored
from torchship.core.errors import NoMatchError, RefusedError
from torchship.environment.prefix import Environment
from torchship.model import versions
from torchship.model.cell import Torch, TorchSource, Variant
from torchship.pytorch import metadata

_IMPORT_TIMEOUT = 600
_PROBE = Path(__file__).parent / "guest" / "probe.py"


@dataclass(frozen=True)
class InstalledTorch:
    """A torch in its folder. `cuda` is the toolkit's version, such as '13.0', if it has one."""

    torch: Torch
    folder: Path
    cxx11_abi: bool
    cuda: str
    git_version: str

    @property
    def is_left_out(self) -> bool:
        """Whether the environment was made without it, for a pure wheel."""
        return not self.folder.is_dir()


@dataclass(frozen=True)
class Distribution:
    """What torch's metadata says. `stamp` tells apart two builds that share a version."""

    version: str
    stamp: str


@dataclass(frozen=True)
class _Facts:
    """What `torch.version` says. `cxx11_abi` is known only from an import."""

    cuda: str | None = None
    hip: str | None = None
    xpu: str | None = None
    git_version: str | None = None
    version: str = ""
    cxx11_abi: bool | None = None


@dataclass(frozen=True)
class _Receipt:
    """What torchship installed in an environment. With no `stamp`, that torch was left out."""

    FORMAT: ClassVar[int] = 1

    torch: Torch
    stamp: str


def distribution(environment: Environment) -> Distribution | None:
    for package in environment.packages.named("torch"):
        _, version = package.name_and_version() or ("", "")
        lines = package.text("RECORD").splitlines()
        own = sorted(line for line in lines if line.startswith("torch/") and ".pyc," not in line)
        return Distribution(version, files.fingerprint(version, own))
    return None


def is_from_conda(environment: Environment) -> bool:
    return any(environment.prefix.glob("conda-meta/pytorch-[0-9]*.json"))


def _record_path(environment: Environment) -> Path:
    return environment.state_dir / "torch.json"


def recorded(environment: Environment) -> Torch | None:
    """What torchship last installed here, whether or not it is still there."""
    kept = stored.recall(_Receipt, _record_path(environment))
    return kept.torch if kept else None


def holds(environment: Environment, torch: Torch) -> bool:
    kept, present = stored.recall(_Receipt, _record_path(environment)), distribution(environment)
    same = kept and present and (kept.torch, kept.stamp) == (torch, present.stamp)
    return bool(same) and _folder(environment).is_dir()


def record(environment: Environment, torch: Torch, present: Distribution | None) -> None:
    stored.write(_record_path(environment), _Receipt(torch, present.stamp if present else ""))


def has_one_abi(torch: Torch) -> bool:
    """Whether its C++ ABI is known to be the new one. Otherwise only an import can tell."""
    return torch.source != "source" and Version(torch.minor) >= Version("2.7")


def inspect(environment: Environment, *, by_import: bool = False) -> InstalledTorch:
    """The environment's torch. Fails if it has none, or not the one that was installed.

    Only `by_import` shows that it works, and whether `cxx11_abi` is off.
    """
    present, kept = distribution(environment), stored.recall(_Receipt, _record_path(environment))
    if kept and not (kept.stamp or present):
        return InstalledTorch(kept.torch, _folder(environment), True, "", "")
    if kept and (not present or present.stamp != kept.stamp):
        now = f"replaced by another build, {present.version}" if present else "removed"
        raise RefusedError(
            f"torch {kept.torch.version} in {environment.prefix} was {now}.",
            fix="Find the install that did it, and make its package a companion or give it "
            "--no-deps. Then run install-pytorch again.",
        )
    if not present:
        raise NoMatchError(
            f"{environment.prefix} has no torch.", fix="Run `torchship install-pytorch` first."
        )
    facts = _import(environment, present) if by_import else _read(environment)
    built = metadata.built_variant(facts.cuda, facts.hip, facts.xpu)
    if kept:
        _check_variant(kept.torch, built)
    return InstalledTorch(
        kept.torch if kept else _foreign(environment, present, built),
        _folder(environment),
        cxx11_abi=facts.cxx11_abi is not False,
        cuda=facts.cuda or "",
        git_version=facts.git_version or "",
    )


def _folder(environment: Environment) -> Path:
    return environment.site_packages / "torch"


def _read(environment: Environment) -> _Facts:
    path = _folder(environment) / "version.py"
    values = metadata.version_values(files.read_text(path) if path.is_file() else "")
    return _Facts(
        values.get("cuda"), values.get("hip"), values.get("xpu"), values.get("git_version")
    )


def _import(environment: Environment, present: Distribution) -> _Facts:
    report.detail(f"Importing torch {present.version}")
    with files.scratch("probe") as scratch:
        answer = scratch / "facts.json"
        process.capture(
            [environment.python, "-I", _PROBE, answer],
            env=environment.isolated_variables(for_pip=False),
            cwd=scratch,
            timeout=_IMPORT_TIMEOUT,
        ).check(
            f"Importing torch {present.version} in {environment.prefix}",
            error=RefusedError,
            fix="A missing GLIBC version means that this system is too old for this torch. For "
            "a missing library or symbol, look for another copy of it on LD_LIBRARY_PATH. On "
            "Windows, install the newest Microsoft Visual C++ Redistributable.",
        )
        facts = _Facts(**json.loads(answer.read_bytes()))
    if facts.version.partition("+")[0] != present.version.partition("+")[0]:
        report.warning(f"torch {present.version} calls itself {facts.version}.")
    return facts


def _check_variant(torch: Torch, built: Variant) -> None:
    if built != torch.variant and (
        built.kind != torch.variant.kind or built.accelerator.reports_version
    ):
        raise RefusedError(
            f"torch {torch.version} should be a {torch.variant} build, and is a {built} build.",
            fix=f"Its source ({torch.source}) has a wrongly named wheel: remove it there, or "
            "leave that source out of --torch-sources.",
        )


def _foreign(environment: Environment, present: Distribution, built: Variant) -> Torch:
    """Describes a torch that the user installed."""
    version = Version(present.version)
    labelled = versions.label_variant(version.local)
    source: TorchSource = "index" if labelled else "pypi"
    if is_from_conda(environment):
        return Torch(version.base_version, built, source="conda-forge")
    if versions.is_source_build(version):
        source = "source"
    return Torch(present.version, labelled or built, versions.channel_of(version), source)
