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
from torchship.pytorch import conda_forge, locate
from torchship.pytorch.commands import TorchOptions
from torchship.pytorch.resolve import Resolver
from torchship.wheel.audit import Report
from torchship.wheel.compatibility import format_of
from torchship.wheel.torch_symbols import remembered
from torchship.wheelfile.torch_use import TorchExports

Named = Path | VersionSpec


def parse(items: tuple[str, ...]) -> list[Named]:
    """The torches that `items` name.

    A comma separates torches, and also the clauses of a range such as >=2.12,<2.14.
    """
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
    return Python(max(sys.version_info.minor, name.oldest_python or 0))


def _platform(audited: Report) -> Platform:
    """The platform of the torch to compare with.

    A universal wheel's tag names no one processor, and a pure one's names none.
    """
    target = audited.file_name.target or Platform()
    architecture = audited.contents.binaries[0].linking.architecture
    if target.system == "linux":
        return Platform.parse(architecture)
    return Platform(architecture, target.system) if "universal" in target.architecture else target


class TorchFinder:
    def __init__(self, options: TorchOptions, variant: Variant | None) -> None:
        self._options, self._variant = options, variant
        self._resolver = Resolver(options)
        self._read: dict[tuple[str, Path | Torch], TorchExports] = {}

    def exports(self, named: Named, audited: Report) -> TorchExports:
        torch = named if isinstance(named, Path) else self._choose(named, audited)
        key = (audited.file_name.target or Platform()).system, torch
        if key not in self._read:
            with report.stage(f"Reading the symbols of torch {named}"):
                self._read[key] = self._load(torch, audited)
        return self._read[key]

    def _choose(self, spec: VersionSpec, audited: Report) -> Torch:
        """A build of the wheel's own variant; failing that, one that the wheel could use."""
        python, platform = _python(audited), _platform(audited)
        if variant := spec.variant or self._variant:
            return self._resolver.resolve(python, platform, variant, None, spec)
        names = [name for each in audited.contents.binaries for name in each.linking.needed]
        needed = list(map(format_of(audited).library, names))
        kind = max((library.gpu for library in needed), default="")
        failure = None
        if audited.variant or not kind:
            try:
                return self._resolver.resolve(python, platform, audited.variant, None, spec)
            except NoMatchError as error:
                failure = error
        live = self._resolver.variants(platform, spec.channel or "release", spec)
        runtimes = {(library.cuda,) for library in needed}
        for each in sorted(live, key=lambda each: each.version[:1] not in runtimes):
            if kind in ("", each.kind):
                with suppress(NoMatchError):
                    return self._resolver.resolve(python, platform, each, None, spec)
        if failure:
            raise failure
        return self._resolver.resolve(python, platform, None, None, spec)

    def _load(self, torch: Path | Torch, audited: Report) -> TorchExports:
        read = format_of(audited).torch_exports
        if isinstance(torch, Path):
            return read(torch)
        python, platform = _python(audited), _platform(audited)

        def fetch() -> TorchExports:
            if torch.source != "conda-forge" or platform.system != "linux":
                return read(locate.fetch(torch, python, platform, self._options))
            with files.scratch("torch") as prefix:
                self._unpack_from_conda(torch, platform, prefix)
                return read(prefix)

        return remembered(torch.sha256, fetch) if torch.sha256 else fetch()

    def _unpack_from_conda(self, torch: Torch, platform: Platform, prefix: Path) -> None:
        """Unpack only the two conda packages that hold torch's libraries."""
        from torchship.environment import conda

        channels = self._options.channels
        found = conda.search(conda_forge.packages(torch)[0], platform, channels)[:1]
        for need in found[0].depends:
            if re.match(r"libtorch\b", need):
                found += conda.search(need, platform, channels)[:1]
        conda.install(found, prefix, channels)
