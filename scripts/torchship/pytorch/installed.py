"""The torch that an environment holds, as an import of it reports."""

from __future__ import annotations

import json
import os
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from torchship.core import cache, files, process, report
from torchship.core.errors import NoMatchError, RefusedError
from torchship.environment.prefix import Environment
from torchship.model import versions
from torchship.model.cell import Torch, TorchSource, Variant
from torchship.pytorch import bytecode, metadata

FORMAT = 1
_PROBE = Path(__file__).parent / "guest" / "probe.py"
_IMPORT_TIMEOUT = 600


@dataclass(frozen=True)
class InstalledTorch:
    """`cuda` is the toolkit's version, such as '13.0', and empty for other variants."""

    torch: Torch
    folder: Path
    cxx11_abi: bool
    cuda: str
    git_version: str


@dataclass(frozen=True)
class Distribution:
    """`stamp` tells apart two builds that share a version."""

    version: str
    stamp: str


def distribution(environment: Environment) -> Distribution | None:
    site = environment.site_packages
    info = next(site.glob("torch-[0-9]*-info"), None)
    if info is None:
        return None
    version = info.name.removeprefix("torch-").rpartition(".")[0].partition("-")[0]
    record = info / "RECORD"
    lines = record.read_text(errors="replace").splitlines() if record.is_file() else []
    own = sorted(line for line in lines if line.startswith("torch/") and ".pyc," not in line)
    return Distribution(version, files.fingerprint(version, own))


def is_from_conda(environment: Environment) -> bool:
    return any(environment.prefix.glob("conda-meta/pytorch-[0-9]*.json"))


def _record_path(environment: Environment) -> Path:
    return environment.state_dir / "torch.json"


def _read(path: Path) -> dict[str, Any]:
    try:
        data = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return data if data.get("format") == FORMAT else {}


def recorded(environment: Environment) -> Torch | None:
    """What torchship last installed here, whether or not it is still there."""
    record = _read(_record_path(environment))
    return Torch.from_json(record["torch"]) if record else None


def holds(environment: Environment, torch: Torch) -> bool:
    record, present = _read(_record_path(environment)), distribution(environment)
    intact = present and record.get("stamp") == present.stamp and _folder(environment).is_dir()
    return bool(intact) and record["torch"] == torch.to_json()


def record(environment: Environment, torch: Torch, present: Distribution) -> None:
    document = {"format": FORMAT, "torch": torch.to_json(), "stamp": present.stamp}
    files.write_text(_record_path(environment), json.dumps(document))


def inspect(environment: Environment, *, verify: bool = True) -> InstalledTorch:
    """Fails if there is no torch, if it does not import, or if it is not the one installed.

    With `verify=False` nothing is imported, and `cxx11_abi` may be only torch's usual setting.
    """
    present, kept = distribution(environment), _read(_record_path(environment))
    torch = Torch.from_json(kept["torch"]) if kept else None
    if torch and (not present or present.stamp != kept["stamp"]):
        now = f"replaced by another build, {present.version}" if present else "removed"
        raise RefusedError(
            f"torch {torch.version} in {environment.prefix} was {now}.",
            fix="Find the install that did it, and make its package a companion or give it "
            "--no-deps. Then run install-pytorch again.",
        )
    if not present:
        raise NoMatchError(
            f"{environment.prefix} has no torch.", fix="Run `torchship install-pytorch` first."
        )
    facts = kept.get("facts") or _facts(environment, present, verify=verify)
    built = metadata.built_variant(facts["cuda"], facts["hip"], facts["xpu"])
    if torch:
        _check_variant(torch, built)
        if "cxx11_abi" in facts and "facts" not in kept:
            files.write_text(_record_path(environment), json.dumps({**kept, "facts": facts}))
    return InstalledTorch(
        torch or _foreign(environment, present, built),
        _folder(environment),
        cxx11_abi=facts.get("cxx11_abi", True),
        cuda=facts["cuda"] or "",
        git_version=facts["git_version"] or "",
    )


def _folder(environment: Environment) -> Path:
    return environment.site_packages / "torch"


def _facts(environment: Environment, present: Distribution, *, verify: bool) -> dict[str, Any]:
    """An import takes seconds, so its result is kept for every environment just like this one."""
    key = files.fingerprint(
        present.stamp,
        environment.installed(),
        sorted(path.name for path in environment.prefix.glob("conda-meta/*.json")),
        str(environment.python_version),
        platform.libc_ver(),
        os.environ.get("LD_LIBRARY_PATH"),
    )
    memo = cache.VERIFIED.folder() / f"torch-{key}.json"
    made = (_folder(environment) / "__init__.py", bytecode.store(environment, present.stamp))
    if (remembered := _read(memo)) and all(map(Path.is_file, made)):
        return remembered
    if not verify:
        path = _folder(environment) / "version.py"
        values = metadata.version_values(files.read_text(path) if path.is_file() else "")
        return {name: values.get(name) for name in ("cuda", "hip", "xpu", "git_version")}
    facts = {"format": FORMAT, **_import(environment, present)}
    files.write_text(memo, json.dumps(facts))
    return facts


def _import(environment: Environment, present: Distribution) -> dict[str, Any]:
    report.detail(f"Importing torch {present.version}")
    store = bytecode.store(environment, present.stamp)
    with files.scratch("probe") as scratch, files.replacing(store) as compiled:
        answer = scratch / "facts.json"
        process.capture(
            [environment.python, "-I", _PROBE, answer, compiled, environment.site_packages],
            env=environment.variables(),
            cwd=scratch,
            timeout=_IMPORT_TIMEOUT,
        ).check(
            f"Importing torch {present.version} in {environment.prefix}",
            error=RefusedError,
            fix="A missing GLIBC version means that this system is too old for this torch. For "
            "a missing library or symbol, look for another copy of it on LD_LIBRARY_PATH.",
        )
        facts: dict[str, Any] = json.loads(answer.read_bytes())
    if facts["version"].partition("+")[0] != present.version.partition("+")[0]:
        report.warning(f"torch {present.version} calls itself {facts['version']}.")
    return facts


def _check_variant(torch: Torch, built: Variant) -> None:
    # HIP's version is not always that of the ROCm release.
    if built.kind != torch.variant.kind or (built.kind == "cuda" and built != torch.variant):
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
