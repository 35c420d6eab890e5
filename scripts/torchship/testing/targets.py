"""Sorts wheels into the environments they are tested in, and chooses the torch of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.core import files, report
from torchship.core.errors import NoMatchError, RefusedError
from torchship.environment.prefix import host_python, project_of
from torchship.model.axes import Axes
from torchship.model.cell import Platform, Python, Torch, Variant
from torchship.model.versions import VersionSpec
from torchship.model.wheel import WheelInfo
from torchship.pytorch import metadata
from torchship.pytorch.commands import TorchOptions
from torchship.pytorch.resolve import Resolver, spelled_out
from torchship.testing.wheels import clash, fits, libraries, uses_torch
from torchship.wheelfile import merged


@dataclass(frozen=True)
class Target:
    """Wheels that are installed together. The first one decides on torch."""

    python: Python
    platform: Platform
    wheels: tuple[WheelInfo, ...]

    @property
    def recorded_torch(self) -> Torch | None:
        for wheel in self.wheels:
            if built := wheel.record:
                same_file = built.python.abi_tag == self.python.abi_tag
                same_file &= built.platform == self.platform
                return built.torch if same_file else replace(built.torch, url="", sha256="")
        return None

    @property
    def variant(self) -> Variant | None:
        built = self.recorded_torch
        own = next(filter(None, (wheel.variant for wheel in self.wheels)), None)
        return own or (built.variant if built else None)

    def beside(self, site: Path) -> Target:
        """With each merged wheel as the torch in `site` sees it."""
        if not any(wheel.builds for wheel in self.wheels):
            return self
        values = metadata.version_values(files.read_text(site / "torch" / "version.py"))
        torch = (values.get("__version__", ""), metadata.stated_variant(values))

        def seen(wheel: WheelInfo) -> WheelInfo:
            if build := merged.build_for(wheel.builds, *torch):
                return wheel.as_built(build)
            if wheel.builds:
                raise RefusedError(
                    merged.refusal(wheel.path.name, wheel.builds, *torch),
                    fix="Test on one of those, or add this torch to the matrix.",
                )
            return wheel

        return replace(self, wheels=tuple(map(seen, self.wheels)))

    def for_each_build(self, variant: Variant | None) -> list[Target]:
        """One for each build of its first wheel that serves `variant`, or itself."""
        first, *others = self.wheels
        builds = (e for e in first.builds if not variant or variant in e.record.variants)
        return [replace(self, wheels=(first.as_built(e), *others)) for e in builds] or [self]

    @property
    def is_for_gpu(self) -> bool:
        return bool(self.variant and self.variant.is_gpu)


def _own_python(wheel: WheelInfo) -> Python | None:
    """The one it was built with, or else the nearest to the host's that it fits."""
    if wheel.record and fits(wheel, wheel.record.python):
        return wheel.record.python
    host = host_python()
    others = sorted(wheel.pythons, key=lambda p: (p.free_threaded, abs(p.minor - host.minor)))
    return next((each for each in (host, *others) if fits(wheel, each)), None)


def _belongs(wheel: WheelInfo, target: Target) -> bool:
    if not fits(wheel, target.python):
        return False
    if not (wheel.record and libraries(wheel) and (torch := target.recorded_torch)):
        return True
    if wheel.builds:
        return bool(merged.build_for(wheel.builds, torch.version, torch.variant))
    return (torch.version, torch.variant) == (wheel.record.torch.version, wheel.variant)


def group(wheels: Sequence[WheelInfo], python: Python | None, platform: Platform) -> list[Target]:
    """A library and its plugin share an environment; two builds of one library do not."""
    targets: list[Target] = []
    unfit = []
    for wheel in sorted(
        wheels, key=lambda each: (not libraries(each), not each.record, bool(each.builds))
    ):
        own = python or _own_python(wheel)
        if own is None or not fits(wheel, own):
            unfit.append(wheel.path.name)
            continue
        fitting = [target for target in targets if _belongs(wheel, target)]
        joined = [each for each in fitting if not any(clash(wheel, w) for w in each.wheels)]
        targets = [replace(t, wheels=(*t.wheels, wheel)) if t in joined else t for t in targets]
        if fitting and not joined:
            others = (each for each in fitting[0].wheels if not clash(wheel, each))
            targets.append(Target(fitting[0].python, platform, (wheel, *others)))
        elif not fitting:
            targets.append(Target(own, platform, (wheel,)))
    where = f"{f'Python {python} on ' if python else ''}this {platform} machine"
    if not targets:
        raise NoMatchError(
            f"No wheel fits {where}.",
            details=unfit,
            fix="Test on the Python, processor and system that the file's name gives.",
        )
    for name in unfit:
        report.warning(f"{name} is not tested, as it does not fit {where}.")
    return targets


def _required(target: Target) -> VersionSpec:
    ranges = (wheel.torch_range(target.python, target.platform) for wheel in target.wheels)
    clauses = sorted(str(clause) for each in ranges for clause in each)
    exact = [c for c in clauses if c.startswith("==") and not c.endswith("*")]
    return VersionSpec.parse(exact[0].replace("===", "==") if exact else ",".join(clauses))


def versions_of(
    target: Target, sources: TorchOptions, axes: Axes, asked: VersionSpec
) -> list[VersionSpec]:
    """The versions of torch to test on. `oldest` and `all` stay within what the wheels require."""
    if not asked.is_span:
        return [asked]
    spec = replace(asked, clauses=f"{asked.clauses},{_required(target).clauses}".strip(","))
    variant = axes.one_variant or asked.variant or target.variant
    where = (target.python, target.platform, variant, axes.torch_channel)
    return spelled_out(spec, Resolver(sources).versions(*where, spec))


def choose_torch(
    target: Target, sources: TorchOptions, axes: Axes, version: VersionSpec | None = None
) -> Torch | None:
    """What was asked for, else the recorded torch, else the newest that the wheels allow."""
    variant, channel, pins = axes.one_variant, axes.torch_channel, tuple[str, ...]()
    if version is None and (built := target.recorded_torch):
        covered = set(map(project_of, sources.companions)) <= set(map(project_of, built.companions))
        if channel in (None, built.channel):
            if variant in (None, built.variant):
                if covered:
                    return built
                pins = built.companions
            version, channel = VersionSpec.parse(built.public_version), built.channel
    wanted = version or variant or channel or sources.companions or sources.torch_wheels
    if not wanted and not any(map(uses_torch, target.wheels)):
        return None
    version = version or _required(target)
    variant = variant or version.variant or target.variant
    resolver = Resolver(replace(sources, companions=(*sources.companions, *pins)))
    return resolver.resolve(target.python, target.platform, variant, channel, version)
