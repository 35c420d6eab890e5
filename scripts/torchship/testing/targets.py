"""Sorts wheels into the environments they are tested in, and chooses the torch of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchship.core import report
from torchship.core.errors import NoMatchError
from torchship.environment.prefix import host_python, project_of
from torchship.model.cell import Platform, Python, Torch, Variant
from torchship.model.versions import VersionSpec
from torchship.pytorch.commands import TorchOptions, TorchSourceOptions
from torchship.pytorch.resolve import Resolver
from torchship.testing.candidate import Candidate

_NEWEST_MINOR = 30


@dataclass(frozen=True)
class Target:
    """Wheels that are installed together. The first one decides on torch."""

    python: Python
    wheels: tuple[Candidate, ...]

    @property
    def recorded_torch(self) -> Torch | None:
        for wheel in self.wheels:
            if built := wheel.record:
                same_file = built.python.abi_tag == self.python.abi_tag
                same_file &= built.platform == Platform.host()
                return built.torch if same_file else replace(built.torch, url="", sha256="")
        return None

    @property
    def variant(self) -> Variant | None:
        return next(filter(None, (wheel.variant for wheel in self.wheels)), None)


def _own_python(wheel: Candidate) -> Python | None:
    """The one it was built with, or else the nearest to the host's that it fits."""
    if wheel.record and wheel.fits(wheel.record.python):
        return wheel.record.python
    host = host_python()
    others = [Python(minor) for minor in range(8, _NEWEST_MINOR)]
    others += [Python(minor, free_threaded=True) for minor in range(13, _NEWEST_MINOR)]
    others.sort(key=lambda each: (each.free_threaded, abs(each.minor - host.minor)))
    return next(filter(wheel.fits, [host, *others]), None)


def _belongs(wheel: Candidate, target: Target) -> bool:
    if not wheel.fits(target.python):
        return False
    if not (wheel.record and wheel.libraries and (torch := target.recorded_torch)):
        return True
    return (torch.version, torch.variant) == (wheel.record.torch.version, wheel.variant)


def group(wheels: Sequence[Candidate], python: Python | None) -> list[Target]:
    """A library and its plugin share an environment; two builds of one library do not."""
    targets: list[Target] = []
    unfit = []
    for wheel in sorted(wheels, key=lambda each: (not each.libraries, not each.record)):
        own = python or _own_python(wheel)
        if own is None or not wheel.fits(own):
            unfit.append(wheel.path.name)
            continue
        fitting = [target for target in targets if _belongs(wheel, target)]
        joined = [each for each in fitting if not any(map(wheel.replaces, each.wheels))]
        targets = [replace(t, wheels=(*t.wheels, wheel)) if t in joined else t for t in targets]
        if fitting and not joined:
            others = (each for each in fitting[0].wheels if not wheel.replaces(each))
            targets.append(Target(fitting[0].python, (wheel, *others)))
        elif not fitting:
            targets.append(Target(own, (wheel,)))
    where = f"{f'Python {python} on ' if python else ''}this {Platform.host()} machine"
    if not targets:
        raise NoMatchError(
            f"No wheel fits {where}.",
            details=unfit,
            fix="Test on the Python, processor and glibc that the file's name gives.",
        )
    for name in unfit:
        report.warning(f"{name} is not tested, as it does not fit {where}.")
    return targets


def companions(sources: TorchSourceOptions) -> tuple[str, ...]:
    return sources.companions if isinstance(sources, TorchOptions) else ()


def _required(target: Target) -> VersionSpec:
    ranges = (wheel.torch_range(target.python) for wheel in target.wheels)
    clauses = sorted(str(clause) for each in ranges for clause in each)
    exact = [c for c in clauses if c.startswith("==") and not c.endswith("*")]
    return VersionSpec.parse(exact[0].replace("===", "==") if exact else ",".join(clauses))


def choose_torch(
    target: Target, sources: TorchSourceOptions, version: VersionSpec | None = None
) -> Torch | None:
    """What was asked for, else the recorded torch, else the newest that the wheels allow."""
    asked = sources if isinstance(sources, TorchOptions) else TorchOptions()
    variant = asked.variant[0] if asked.variant else None
    channel, pins = asked.torch_channel, tuple[str, ...]()
    if version is None and (built := target.recorded_torch):
        covered = set(map(project_of, asked.companions)) <= set(map(project_of, built.companions))
        if channel in (None, built.channel):
            if variant in (None, built.variant):
                if covered:
                    return built
                pins = built.companions
            version, channel = VersionSpec.parse(built.public_version), built.channel
    wanted = version or variant or channel or asked.companions or sources.torch_wheels
    if not wanted and not any(wheel.uses_torch() for wheel in target.wheels):
        return None
    version = version or _required(target)
    variant = variant or version.variant or target.variant
    return Resolver(sources, pins).resolve(
        target.python, Platform.host(), variant, channel, version
    )
