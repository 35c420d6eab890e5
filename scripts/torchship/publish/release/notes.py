"""The install commands in a release's notes. The text around them is the maintainer's."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from torchship.core import report
from torchship.model.versions import channel_folder, channel_of_version, variant_within
from torchship.publish.index.catalog import ANY_VARIANT
from torchship.publish.package import Package
from torchship.publish.release.commands import NotesOptions

LIMIT = 125_000
_BEGIN, _END = "<!-- torchship: begin install -->", "<!-- torchship: end install -->"
_BLOCK = re.compile(rf"{_BEGIN}(?:(?!{_BEGIN}).)*?{_END}", re.DOTALL)
_CUDA_MAJOR = re.compile(r"(cu\d\d)(\.torch\d+\.\d+)?")
_COMMAND = re.compile(r"pip install '?([^\s']+)'? --extra-index-url \S+/([a-z][a-z0-9.]*)'?\s")
_CHECKSUMS = "`sha256sum --check --ignore-missing SHA256SUMS*` checks the files that you download."


def _builds(links: Mapping[str, str]) -> dict[tuple[str, Version], list[str]]:
    """The wheels' names, by project and version."""
    builds = defaultdict(list)
    for name in sorted(links):
        with suppress(ValueError):
            builds[parse_wheel_filename(name)[:2]].append(name)
    return {(project, version): builds[project, version] for project, version in sorted(builds)}


def _code(lines: list[str]) -> str:
    return "\n".join(["```sh", *lines, "```"])


def _recorded(body: str, packages: Iterable[Package]) -> dict[str, str]:
    """The variant's folder for each requirement, since a label need not name it.

    Earlier runs' wheels are not at hand, but the notes have their commands.
    """
    folders = dict(_COMMAND.findall(body))
    for each in packages:
        if each.wheel and each.wheel.record and each.version.local and each.variant:
            variant = each.cuda_minors[0].major if each.cuda_minors else str(each.variant)
            folders[f"{each.project}=={each.version}"] = variant
    return folders


def _through_index(
    links: Mapping[str, str], options: NotesOptions, recorded: Mapping[str, str]
) -> Iterator[str]:
    base, commands = options.base_url.rstrip("/"), []
    for (project, version), names in _builds(links).items():
        pure = all(name.endswith("-any.whl") for name in names)
        label, requirement = version.local or "", f"{project}=={version}"
        major = _CUDA_MAJOR.fullmatch(label)
        named = variant_within(label) or (major and major[1]) or (pure and ANY_VARIANT)
        if variant := (label and recorded.get(requirement)) or named:
            index = f"{base}/{channel_folder(options.channel or channel_of_version(version))}"
            words = [requirement, "--extra-index-url", f"{index}{variant}"]
            commands.append(f"pip install {shlex.join(words)}")
    yield f"The page at <{base}/> gives the commands for your torch, for pip and uv."
    if commands:
        yield _code(commands)


def _direct(links: Mapping[str, str]) -> Iterator[str]:
    for (project, version), names in _builds(links).items():
        commands = _code([f"pip install {shlex.quote(links[name])}" for name in names])
        yield f"<details><summary>{project} {version}</summary>\n\n{commands}\n\n</details>"
    if sources := [links[name] for name in sorted(links) if not name.endswith(".whl")]:
        commands = _code([f"pip install --no-build-isolation {shlex.quote(u)}" for u in sources])
        summary = "From source, against the torch that you have"
        yield f"<details><summary>{summary}</summary>\n\n{commands}\n\n</details>"


def _blocks(
    links: Mapping[str, str], options: NotesOptions, recorded: Mapping[str, str]
) -> Iterator[str]:
    """The forms that the install commands can take, the longest first."""
    indexed = list(_through_index(links, options, recorded)) if options.base_url else []
    lead = "Or take one file" if indexed else "Install torch first. Then take the file"
    ways = (
        [*indexed, f"{lead} that fits your torch and Python:", *_direct(links)],
        [*indexed, f"{lead} below that fits your torch and Python, and give pip its address."],
    )
    for parts in ways:
        yield "\n\n".join([_BEGIN, "## Install", *parts, _CHECKSUMS, _END])


def updated(
    body: str, links: Mapping[str, str], options: NotesOptions, packages: Iterable[Package] = ()
) -> str:
    """The notes with their install commands renewed.

    `links` has each package's address, by name. `packages` are this run's.
    """
    found = _BLOCK.search(body)
    before = body[: found.start()] if found else body and f"{body}\n\n"
    after = body[found.end() :] if found else ""
    for block in _blocks(links, options, _recorded(found[0] if found else "", packages)):
        if len(whole := before + block + after) <= LIMIT:
            return whole
    report.warning("The release's notes are too long to take the install commands.")
    return body
