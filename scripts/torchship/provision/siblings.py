"""The other packages of a release. Whatever requires one gets this run's wheel for its own cell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.core import files
from torchship.core.errors import BadInputError, RefusedError
from torchship.environment.prefix import Environment
from torchship.environment.requirement_files import ListedAt
from torchship.environment.uv_sources import SIBLING, UvSource
from torchship.model import requirements
from torchship.model.cell import Platform, Python, Torch
from torchship.model.wheel import WheelInfo
from torchship.project import members
from torchship.pytorch import installed
from torchship.wheelfile import merged
from torchship.wheelfile.archive import read_info


@dataclass(frozen=True)
class _Offer:
    wheels: Sequence[WheelInfo] = ()
    folders: Mapping[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Sibling:
    """Where a sibling is for one environment. It has no `wheel` if none is built or none fits."""

    source: UvSource
    wheel: WheelInfo | None = None

    def leads_up_to(self, specifier: str) -> bool:
        """Whether it is a development build of a version that `specifier` allows."""
        if not (self.wheel and self.wheel.version.is_devrelease):
            return False
        return requirements.admits(SpecifierSet(specifier), self.wheel.version.base_version)


_offer: ContextVar[_Offer | None] = ContextVar("siblings", default=None)


def _offered() -> _Offer:
    return _offer.get() or _Offer()


def _wheels_at(place: Path) -> list[Path]:
    if found := [place] if place.is_file() else sorted(place.rglob("*.whl")):
        return found
    raise BadInputError(
        f"sibling-wheels: {place} holds no wheel.",
        fix="Build the sibling first. In a workflow, list its job under `needs`, and check the "
        "pattern in sibling-artifacts.",
    )


@contextmanager
def offering(
    project: Path, places: Iterable[Path] = (), others: Iterable[Path] = ()
) -> Iterator[None]:
    """Give the block's installs the wheels in `places`.

    A sibling with none comes from its folder, which is among `others` or in the root's `members`.
    """
    folders = members.siblings_of(project) | members.by_name(others, project)
    wheels = [read_info(path.absolute()) for place in places for path in _wheels_at(place)]
    outer = _offered()
    token = _offer.set(_Offer([*outer.wheels, *wheels], {**outer.folders, **folders}))
    try:
        yield
    finally:
        _offer.reset(token)


def names() -> set[str]:
    return {*_offered().folders, *(each.name for each in _offered().wheels)}


def _fits(wheel: WheelInfo, python: Python, platform: Platform, torch: Torch | None) -> bool:
    if not (wheel.installs_on(python) and wheel.file_name.serves(python, platform)):
        return False
    if not torch:
        return True
    if wheel.builds:
        return bool(merged.build_for(wheel.builds, torch.version, torch.variant))
    other_gpu = wheel.variant and wheel.variant.is_gpu and torch.variant not in wheel.variants
    return not other_gpu and requirements.admits(wheel.torch_range(python, platform), torch.version)


def _nearness(wheel: WheelInfo, python: Python, torch: Torch | None) -> tuple[object, ...]:
    built = wheel.record
    return (
        # A GPU wheel that fits outranks the CPU's.
        bool(wheel.variant and wheel.variant.is_gpu) == bool(torch and torch.variant.is_gpu),
        bool(built and torch and built.torch.public_version == torch.public_version),
        bool(built and built.python.abi_tag == python.abi_tag),
        # An output folder may still hold an earlier version.
        Version(wheel.version.public),
        # The wheels that are not published lie in subfolders.
        -len(wheel.path.parts),
    )


def chosen(environment: Environment, platform: Platform) -> dict[str, Sibling]:
    offer = _offered()
    found = {
        name: Sibling(UvSource(ListedAt(f"{files.relative(folder)}{SIBLING}"), folder.as_uri()))
        for name, folder in offer.folders.items()
    }
    if not offer.wheels:
        return found
    python, has_torch = environment.python_version, "torch" in environment.installed()
    torch = installed.inspect(environment).torch if has_torch else None
    for name in {each.name for each in offer.wheels}:
        own = [each for each in offer.wheels if each.name == name]
        if fitting := [each for each in own if _fits(each, python, platform, torch)]:
            best = max(fitting, key=lambda each: _nearness(each, python, torch))
            origin = ListedAt(f"{best.path.name}{SIBLING}")
            found[name] = Sibling(UvSource(origin, best.path.as_uri()), best)
        else:
            cell = f"Python {python}" + (f" and torch {torch.version}" if torch else "")
            why = f"none of its wheels of this run fits {cell} on {platform}"
            found[name] = Sibling(UvSource(ListedAt(f"{name}{SIBLING}"), missing=why))
    return found


def require_allowed(wheel: Path) -> None:
    """Refuse to publish a wheel that users could not install with its siblings of this run."""
    if not (offered := _offered().wheels):
        return
    info = read_info(wheel)
    markers = info.platform.markers(info.record.python if info.record else info.python)
    for asked in filter(None, map(requirements.parse, info.requires_dist)):
        versions = [each.version for each in offered if each.name == canonicalize_name(asked.name)]
        allowed = any(requirements.admits(asked.specifier, str(each)) for each in versions)
        if versions and not allowed and requirements.holds(asked, markers, ""):
            raise RefusedError(
                f"{wheel.name} requires {asked}, and this run publishes {versions[0]}.",
                fix=f"Allow that version, as in {asked.name}>={versions[0].base_version}.dev0.",
            )
