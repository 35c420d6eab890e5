"""From what `--against-torch` names to that torch's symbols."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from pathlib import Path

from torchship.core import files, report
from torchship.core.errors import BadInputError, NoMatchError
from torchship.model.cell import Platform, Python, Torch, Variant
from torchship.model.versions import VersionSpec
from torchship.platforms.linux import libraries
from torchship.pytorch import conda_forge, locate
from torchship.pytorch.resolve import Resolver
from torchship.wheel import torch_exports
from torchship.wheel.audit import Report
from torchship.wheel.commands import AuditOptions
from torchship.wheel.torch_exports import TorchExports

Named = Path | VersionSpec


def parse(items: tuple[str, ...]) -> list[Named]:
    """A comma separates torches, and also the clauses of a range such as >=2.12,<2.14."""
    texts: list[str] = []
    for item in items:
        if texts and re.match(r"[<!]", item) and re.match(r"[<>!~]", texts[-1]):
            texts[-1] += f",{item}"
        else:
            texts += item.split() if re.fullmatch(r"(\d[\w.+]* +)+\d[\w.+]*", item) else [item]
    return [_named(text) for text in dict.fromkeys(texts)]


def _named(text: str) -> Named:
    if (path := Path(text).expanduser()).exists():
        return path
    if "/" in text or text.endswith(".whl"):
        raise BadInputError(f"--against-torch: {text} does not exist.", fix="Check the path.")
    return VersionSpec.parse(text)


def _python(audited: Report) -> Python:
    name = audited.file_name
    if re.fullmatch(r"cp3\d+t?", name.abi):
        return Python.parse(name.abi)
    if audited.record:
        return audited.record.python
    oldest = re.match(r"cp3(\d+)", name.python)
    return Python(max(sys.version_info.minor, int(oldest[1]) if oldest else 0))


def _platform(audited: Report) -> Platform:
    return Platform.parse(audited.contents.binaries[0].linking.architecture)


class Finder:
    def __init__(self, options: AuditOptions) -> None:
        self._options = options
        self._resolver = Resolver(options)
        self._read: dict[Path | Torch, TorchExports] = {}

    def exports(self, named: Named, audited: Report) -> TorchExports:
        key = named if isinstance(named, Path) else self._choose(named, audited)
        if key not in self._read:
            with report.stage(f"Reading the symbols of torch {named}"):
                self._read[key] = self._load(key, audited)
        return self._read[key]

    def _choose(self, spec: VersionSpec, audited: Report) -> Torch:
        """A build of the wheel's own variant; failing that, one that the wheel could use."""
        python, platform = _python(audited), _platform(audited)
        if variant := spec.variant or self._options.variant:
            return self._resolver.resolve(python, platform, variant, None, spec)
        needed = [name for each in audited.contents.binaries for name in each.linking.needed]
        kind = max(map(libraries.gpu_kind, needed), default="")
        failure = None
        if audited.variant or not kind:
            try:
                return self._resolver.resolve(python, platform, audited.variant, None, spec)
            except NoMatchError as error:
                failure = error
        live = self._resolver.variants(platform, spec.channel or "release", spec)
        for each in sorted(live, key=lambda each: not _has_runtime(each, needed)):
            if kind in ("", each.kind):
                with suppress(NoMatchError):
                    return self._resolver.resolve(python, platform, each, None, spec)
        if failure:
            raise failure
        return self._resolver.resolve(python, platform, None, None, spec)

    def _load(self, torch: Path | Torch, audited: Report) -> TorchExports:
        if isinstance(torch, Path):
            read = torch_exports.from_folder if torch.is_dir() else torch_exports.from_wheel
            return read(torch)
        python, platform = _python(audited), _platform(audited)

        def fetch() -> TorchExports:
            if torch.source == "conda-forge":
                return self._from_conda(torch, platform)
            return torch_exports.from_wheel(locate.fetch(torch, python, platform, self._options))

        return torch_exports.remembered(torch.sha256, fetch)

    def _from_conda(self, torch: Torch, platform: Platform) -> TorchExports:
        """Only the two packages that hold torch's libraries are unpacked."""
        from torchship.environment import conda

        channels = self._options.channels
        found = conda.search(conda_forge.packages(torch)[0], platform, channels)[:1]
        for need in found[0].depends:
            if re.match(r"libtorch\b", need):
                found += conda.search(need, platform, channels)[:1]
        with files.scratch("torch") as prefix:
            conda.install(found, prefix, channels)
            return torch_exports.from_folder(prefix)


def _has_runtime(variant: Variant, needed: list[str]) -> bool:
    major = variant.number.partition(".")[0]
    return any(name.startswith("libcudart") and name.endswith(f".so.{major}") for name in needed)
