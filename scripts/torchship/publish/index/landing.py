"""The page where a visitor picks torch, a variant and Python, and gets the install command."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from string import Template
from typing import NamedTuple

from torchship.model.cell import Platform
from torchship.publish.index.catalog import ANY_VARIANT, Entry, channel_folder, parse_version
from torchship.pytorch.commands import OFFICIAL_INDEX


class Listing(NamedTuple):
    """A wheel on one page. `folder` is what pip takes as the index; `minor` may be empty."""

    entry: Entry
    folder: str
    variant: str
    minor: str


@cache
def _python(interpreter: str, abi: str, requires_python: str) -> str:
    if found := re.fullmatch(r"cp3(\d+)", interpreter):
        suffix = "+" if abi == "abi3" else "t" if abi.endswith("t") else ""
        return f"3.{found[1]}{suffix}"
    oldest = re.fullmatch(r">=\s*(3\.\d+)(\.0)?", requires_python)
    return f"{oldest[1]}+" if oldest else requires_python or "any"


@cache
def _machine(platform: str) -> str:
    found = re.match(r"(many|musl)?linux(?:_\d+_\d+|\d+)?_([^.]+)", platform)
    if not found:
        target = Platform.of_tag(platform.partition(".")[0])
        names = {"macos": "macOS", "windows": "Windows"}
        return f"{names[target.system]} {target.architecture}" if target else platform
    return f"Linux {found[2]} (musl)" if found[1] == "musl" else f"Linux {found[2]}"


def _torch_to_install(listing: Listing) -> tuple[str, str]:
    """The requirement and the index for a visitor who has no torch yet. PyPI's is ''."""
    entry = listing.entry
    built = parse_version(entry.torch or "0")
    exact = bool(entry.torch_minor and built.is_devrelease)
    requirement = entry.requires_torch
    if exact or (listing.minor and not re.search(r"==[\w.+]+(,|$)", requirement)):
        requirement = f"=={built.public}" if exact else f"=={listing.minor}.*"
    channel = "nightly" if exact or ".dev" in requirement else "release"
    index = f"{OFFICIAL_INDEX}/{channel_folder(channel)}"
    if listing.variant != ANY_VARIANT:
        return f"torch{requirement}", index + listing.variant
    return f"torch{requirement}", f"{index}cpu" if channel == "nightly" else ""


def _choices(listed: Sequence[Listing]) -> list[dict[str, str]]:
    """The newest wheel for each combination of answers."""
    newest: dict[tuple[str, ...], Listing] = {}
    for each in listed:
        entry = each.entry
        if not entry.is_wheel or (entry.torch_minor and not each.minor):
            continue
        if entry.variant == ANY_VARIANT and each.variant != ANY_VARIANT:
            continue
        # A visitor picks the minor, which torch's own index goes by.
        if entry.cuda_minors and each.variant == entry.variant != "cpu":
            continue
        interpreter, abi, platform = entry.filename.removesuffix(".whl").split("-")[-3:]
        answers = (
            entry.project,
            entry.channel,
            each.minor or entry.requires_torch or "any",
            each.variant,
            _python(interpreter, abi, entry.requires_python),
            _machine(platform),
        )
        if answers not in newest or entry.version > newest[answers].entry.version:
            newest[answers] = each
    questions = ("project", "channel", "torch", "variant", "python", "machine")
    return [
        {
            **dict(zip(questions, answers, strict=True)),
            **dict(zip(("torchRequirement", "torchIndex"), _torch_to_install(each), strict=True)),
            "version": str(each.entry.version),
            "folder": each.folder,
        }
        for answers, each in sorted(newest.items())
    ]


def render(listed: Sequence[Listing], mark: str, links: Iterable[str]) -> bytes:
    """`links` are those that a layout puts on the root's page."""
    template = Template(Path(__file__).with_name("landing.html").read_text(encoding="utf-8"))
    folders = sorted({each.folder for each in listed})
    items = [*(f'<a href="{folder}/">{folder}/</a>' for folder in folders), *links]
    return template.substitute(
        mark=mark,
        title=", ".join(sorted({each.entry.project for each in listed})),
        folders="\n".join(f"<li>{item}</li>" for item in items),
        # No text of a wheel's metadata can then end the script element.
        choices=json.dumps(_choices(listed), separators=(",", ":")).replace("<", "\\u003c"),
    ).encode()
