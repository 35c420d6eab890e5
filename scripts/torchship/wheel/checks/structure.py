"""The file name, the dist-info and the members must all tell the same story."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version

from torchship.model import requirements
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.findings import Finding, Subject, some
from torchship.wheelfile.stamp import RECORD_FILES
from torchship.wheelfile.writer import record_digest

_REBUILD = "Build the wheel again; do not rename or edit it by hand."
_STRONG_HASHES = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b")


def _identity(name: str, version: str) -> tuple[str, str]:
    return canonicalize_name(name), canonicalize_version(version.replace("_", "-")[:200])


def _names(wheel: Wheel) -> Iterator[Finding]:
    stated = {"METADATA": (wheel.metadata.get("Name"), wheel.metadata.get("Version"))}
    for top in sorted({member.partition("/")[0] for member in wheel.members if "/" in member}):
        if top.endswith((".dist-info", ".data")):
            name, _, version = top.rpartition(".")[0].rpartition("-")
            stated[f"the folder {top}"] = (name, version)
    own = wheel.file_name
    for place, (name, version) in stated.items():
        if _identity(name, version) != _identity(own.name, own.version):
            message = f"The file name says {own.name} {own.version}, but {place} says"
            yield Finding("error", "name", f"{message} {name!r} {version!r}.", _REBUILD)


def _metadata(wheel: Wheel) -> Iterator[Finding]:
    def fault(message: str) -> Finding:
        return Finding("error", "metadata", message, "Correct the project's metadata.")

    for name in ("Metadata-Version", "Name", "Version"):
        if (count := len(wheel.metadata.all(name))) != 1:
            yield fault(f"METADATA has {count} {name} lines, and needs one.")
    try:
        wheel.metadata_bytes.decode()
    except UnicodeDecodeError:
        yield fault("METADATA is not UTF-8.")
    invalid = [line for line in wheel.metadata.all("Requires-Dist") if not requirements.parse(line)]
    if invalid:
        yield fault(f"These are not valid requirements: {some(invalid)}.")
    try:
        SpecifierSet(wheel.metadata.get("Requires-Python"))
    except InvalidSpecifier:
        yield fault(f"Requires-Python is not valid: {wheel.metadata.get('Requires-Python')}.")
    if not (version := wheel.wheel_file.get("Wheel-Version")).startswith("1."):
        yield Finding("error", "metadata", f"Wheel-Version is {version!r}, not 1.x.", _REBUILD)


def _tags(wheel: Wheel) -> Iterator[Finding]:
    def parts(tags: list[str]) -> set[tuple[int, str]]:
        """The tags' single parts.

        Some backends write a set such as py2.py3-none-any on one line.
        """
        fields = (pair for tag in tags for pair in enumerate(tag.lower().split("-")))
        return {(place, part) for place, text in fields for part in text.split(".")}

    stated, named = wheel.wheel_file.all("Tag"), sorted(map(str, wheel.file_name.tags))
    if parts(stated) != parts(named):
        message = f"The file name says {some(named)}, but WHEEL says {some(stated) or 'nothing'}."
        # pytorch/test-infra renames the file alone. PyPI and installers go by that name.
        unrepaired = [re.sub(r"-manylinux(_\d+_\d+|\d+)_", "-linux_", tag) for tag in named]
        if parts(stated) == parts(unrepaired):
            yield Finding("warning", "tags", message, "Retag it with `wheel tags`.")
        else:
            yield Finding("error", "tags", message, _REBUILD)


def _matches(subject: Subject, member: str, stated: str, size: str) -> bool:
    algorithm, _, encoded = stated.partition("=")
    if algorithm not in _STRONG_HASHES:
        return False
    digest = subject.contents.hashes[member]
    if algorithm != "sha256":
        digest = subject.wheel.digest(member, algorithm)
    same = record_digest(digest) == encoded.rstrip("=")
    return same and size in ("", str(subject.wheel.members[member].file_size))


def _record(subject: Subject) -> Iterator[Finding]:
    wheel = subject.wheel
    exempt = [f"{wheel.dist_info}/{name}" for name in RECORD_FILES]
    if exempt[0] not in wheel.members:
        yield Finding("error", "record", "RECORD is missing.", _REBUILD)
        return
    try:
        text = io.StringIO(wheel.read(exempt[0]).decode(), newline="")
        rows = [(name, stated, size) for name, stated, size in filter(None, csv.reader(text))]
    except (ValueError, csv.Error):
        yield Finding("error", "record", "RECORD is not three columns of UTF-8 CSV.", _REBUILD)
        return
    # Some tools for Windows write its separator. Installers and PyPI take that for a slash.
    rows = [(name.replace("\\", "/"), stated, size) for name, stated, size in rows]
    rows = [row for row in rows if row[0] not in exempt and not row[0].endswith("/")]
    listed = {row[0]: row for row in rows}
    wrong = {row[0] for row in rows if row != listed[row[0]]}
    wrong |= {n for n, row in listed.items() if n in wheel.members and not _matches(subject, *row)}
    faults = {
        "has the wrong hash or size for": wrong,
        "does not list": wheel.members.keys() - listed.keys() - set(exempt),
        "lists what the wheel lacks:": listed.keys() - wheel.members.keys(),
    }
    for fault, names in faults.items():
        if names:
            yield Finding("error", "record", f"RECORD {fault} {some(sorted(names))}.", _REBUILD)


def check(subject: Subject) -> Iterator[Finding]:
    yield from _names(subject.wheel)
    yield from _metadata(subject.wheel)
    yield from _tags(subject.wheel)
    yield from _record(subject)
    for member, reason in subject.contents.damaged.items():
        yield Finding("error", "binary", f"{member} is damaged: {reason}.", "Build it again.")
