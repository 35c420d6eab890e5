"""Which build of a merged wheel serves a torch. The wheel's own chooser decides, here too."""

from __future__ import annotations

import posixpath
import pprint
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchship.model import requirements
from torchship.model.cell import Variant
from torchship.model.record import MergedBuild
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.guest import chooser


def _terms(build: MergedBuild) -> dict[str, Any]:
    """The torches that the build serves, in a form that needs no parser."""
    minors = [list(each.release) for each in requirements.admitted_minors(build.torches)]
    nightly = re.search(r"==(\d[\d.]*(?:dev|a|rc)\d+)", build.torches)
    oldest_variant = build.record.variants[0]
    return {
        "exact": nightly[1] if nightly else "",
        "minors": [] if requirements.is_open(build.torches) else minors,
        "oldest": min(minors, default=[]),
        "cuda": list(oldest_variant.version),
    }


def _values(version: str, variant: Variant) -> dict[str, str]:
    """What that torch's version.py would say."""
    key = {"rocm": "hip"}.get(variant.kind, variant.kind)
    return {"__version__": version, key: variant.number or variant.kind}


def holds(builds: Sequence[MergedBuild]) -> str:
    """The builds in words, such as 'torch 2.12 (CPU), 2.13 (CPU, CUDA 13)'."""
    variants: dict[str, list[str]] = {}
    for terms in map(_terms, builds):
        minors = (".".join(map(str, each)) for each in terms["minors"] or [terms["oldest"]])
        torch = terms["exact"] or " or ".join(minors) + " and newer" * (not terms["minors"])
        major, minor = terms["cuda"] or (0, 0)
        cuda = f"CUDA {major}" + f" from {major}.{minor}" * bool(minor)
        variants.setdefault(torch, []).append(cuda if major else "CPU")
    return "torch " + ", ".join(f"{torch} ({', '.join(own)})" for torch, own in variants.items())


def build_for(builds: Sequence[MergedBuild], version: str, variant: Variant) -> MergedBuild | None:
    place = chooser.choose(list(map(_terms, builds)), _values(version, variant))
    return None if place is None else builds[place]


def refusal(package: str, builds: Sequence[MergedBuild], version: str, variant: Variant) -> str:
    """What the import says where no build fits."""
    return chooser.refusal(package, holds(builds), _values(version, variant))


def chooser_source(package: str, builds: Sequence[MergedBuild], more: Mapping[str, str]) -> bytes:
    """The wheel's chooser. `more` has stand-ins of extensions, each with the extension's place."""
    table = [
        {**_terms(each), "files": each.files | {k: each.files.get(v, v) for k, v in more.items()}}
        for each in builds
    ]
    arguments = pprint.pformat((package, holds(builds), table), width=100)
    return Path(chooser.__file__).read_text().encode() + f"\n\ninstall{arguments}\n".encode()


def binaries_of(
    build: MergedBuild, builds: Sequence[MergedBuild], found: Iterable[Binary]
) -> list[Binary]:
    """The build's binaries, with the names that they had and needed before the merge."""
    places = {copy: place for place, copy in build.files.items() if copy}
    others = {copy for each in builds for copy in each.files.values()} - places.keys()
    names = {posixpath.basename(copy): posixpath.basename(place) for copy, place in places.items()}

    def restored(binary: Binary) -> Binary:
        old = binary.linking
        linking = replace(
            old,
            needed=tuple(names.get(name, name) for name in old.needed),
            versions={names.get(name, name): each for name, each in old.versions.items()},
        )
        return replace(binary, member=places.get(binary.member, binary.member), linking=linking)

    return [restored(e) for e in found if e.member not in others and e.member not in build.files]
