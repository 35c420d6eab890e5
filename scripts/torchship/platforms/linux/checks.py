"""The binaries must load on every system that the platform tag promises."""

from __future__ import annotations

import re
from collections.abc import Iterator

from torchship.model import requirements
from torchship.model.cell import Platform
from torchship.platforms.linux import instruction_set, libraries, loader_checks, manylinux
from torchship.platforms.linux.demangle import demangle
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import Finding, Level, Subject, some
from torchship.wheelfile.options import Manylinux

_REPAIR = "Build it with `torchship build-wheel`, which repairs that."


def _architecture(subject: Subject, architecture: str) -> Iterator[Finding]:
    binaries = subject.contents.binaries
    others = [each for each in binaries if each.linking.architecture != architecture]
    if others and manylinux.policies(architecture):
        # A debugger or an emulator may well carry helpers for other machines.
        serious = len(others) == len(binaries) or any(each.is_extension for each in others)
        named = some(f"{each.member} ({each.linking.architecture})" for each in others)
        yield Finding(
            "error" if serious else "warning",
            "platform",
            f"The tag says {architecture}, which does not fit {named}.",
            "Build on the machine that the tag names.",
        )


def _may_come_from_a_dependency(subject: Subject) -> bool:
    found = map(requirements.parse, subject.info.requires_dist)
    return any(each and each.name.lower() not in ("torch", "numpy") for each in found)


def _outside_libraries(
    subject: Subject, binaries: list[Binary], policy: manylinux.Policy
) -> Iterator[Finding]:
    allowed = [*subject.expected.allowed_libraries]
    allowed += subject.record.external_libraries if subject.record else ()

    def is_outside(name: str) -> bool:
        own = name.rpartition("/")[2] if libraries.is_relocatable(name) else name
        provided = policy.provides(name) or libraries.comes_with_torch(name)
        return not (
            own in subject.contents.libraries or provided or libraries.matches(own, allowed)
        )

    users = [each for each in binaries if any(map(is_outside, each.linking.needed))]
    if not users:
        return
    names = sorted({name for each in users for name in filter(is_outside, each.linking.needed)})
    loaded = any(map(libraries.is_surely_loaded, users))
    certain = subject.record or (loaded and not _may_come_from_a_dependency(subject))
    yield Finding(
        "error" if certain else "warning",
        "libraries",
        f"Neither the wheel, torch nor {policy.level} has {some(names, 10)}, needed by "
        f"{some((each.member for each in users), 2)}.",
        "Bundle each, or name it in `repair-exclude` if something else installs it.",
    )


def _copies_of_torch(subject: Subject) -> Iterator[Finding]:
    core = re.compile(r"lib(c10|torch_cpu|torch_cuda|torch_python)([-.][0-9a-f]{8})?\.so")
    copies = [each.member for each in subject.contents.binaries if core.fullmatch(each.name)]
    if copies and subject.wheel.file_name.name.lower() != "torch":
        yield Finding(
            "error" if subject.record else "warning",
            "libraries",
            f"The wheel holds its own {some(copies)}, which clashes with an installed torch's.",
            "Leave torch's libraries out of the wheel.",
        )


def _forbidden(subject: Subject, binary: Binary, policy: manylinux.Policy) -> Iterator[Finding]:
    found = policy.forbidden(binary, subject.contents.libraries)
    fixes = dict.fromkeys(found, "Do without them, or bundle that library.")
    if of_python := manylinux.forbidden_of_python(binary):
        found["Python"], fixes["Python"] = of_python, "Compile it again with a current Python."
    for provider, names in found.items():
        message = (
            f"{binary.member} needs {some(names)} of {provider}, which {policy.level} forbids."
        )
        yield Finding("error", "forbidden-symbols", message, fixes[provider])


def _musl(subject: Subject) -> Iterator[Finding]:
    binaries = subject.contents.binaries
    if for_glibc := [each.member for each in binaries if "libc.so.6" in each.linking.needed]:
        message = f"The tag says musllinux, but glibc is needed by {some(for_glibc)}."
        yield Finding("error", "platform", message, "Tag it manylinux, or build it with musl.")
    else:
        message = "Its libraries were not checked against musllinux, for which there is no torch."
        yield Finding("warning", "platform", message, "Check them with auditwheel.")


def _level(subject: Subject, level: Manylinux, architecture: str) -> Iterator[Finding]:
    policy = manylinux.policy(level, architecture)
    own = subject.contents.libraries
    binaries = [b for b in subject.contents.binaries if b.linking.architecture == architecture]
    for binary in binaries:
        if newer := policy.violations(binary, own):
            fitting = manylinux.oldest_fitting([binary], architecture, own)
            yield Finding(
                "error",
                "manylinux",
                f"{binary.member} needs {manylinux.describe(binary, newer)}, which {level} lacks.",
                "Build for an older system" + (f", or tag it {fitting}." if fitting else "."),
            )
        yield from _forbidden(subject, binary, policy)
    yield from _outside_libraries(subject, binaries, policy)


def _platforms(subject: Subject) -> Iterator[Finding]:
    targets = {tag: Platform.of_tag(tag) for tag in subject.wheel.file_name.platforms}
    tags = {tag: it.architecture for tag, it in targets.items() if it and it.system == "linux"}
    architectures = set(tags.values())
    if all(tag.startswith("musllinux") for tag in targets):
        yield from _musl(subject)
    for architecture in sorted(architectures):
        if len(architectures) == 1:
            yield from _architecture(subject, architecture)
        named = (tag for tag in tags if tags[tag] == architecture and tag.startswith("many"))
        levels = [Manylinux.parse(tag.removesuffix(f"_{architecture}")) for tag in named]
        if levels and manylinux.policies(architecture):
            yield from _level(subject, min(levels), architecture)


def _search_paths(subject: Subject) -> Iterator[Finding]:
    members: dict[str, list[str]] = {}
    for binary in subject.contents.binaries:
        for entry in dict.fromkeys(binary.linking.search_path):
            if not libraries.is_relocatable(entry):
                members.setdefault(entry, []).append(binary.member)
    for entry, names in members.items():
        level: Level = "error" if subject.record else "warning"
        what = "a folder of the machine that built it"
        if not entry.startswith("/"):
            what = "which depends on the working directory"
        elif re.match(r"/(tmp|var/tmp|dev/shm)(/|$)", entry):
            level, what = "error", "where any user could plant a library"
        yield Finding(level, "rpath", f"The RPATH of {some(names)} has {entry!r}, {what}.", _REPAIR)


def _is_exported(wanted: str, exports: set[str]) -> bool:
    if wanted in exports:
        return True
    name = re.sub(r"\s+", "", wanted)
    parts = re.split(r"[(<]", name)[0].split("::")
    if name == "::".join(parts) and "operator" not in name:
        spelt = "".join(f"{len(part)}{part}" for part in parts)
        end = "[EIB]" if len(parts) > 1 else ""
        start = re.compile(rf"_Z(N[rVKRO]*)?{re.escape(spelt)}{end}")
        if any(map(start.match, exports)):
            return True
    word = re.findall(r"\w+", parts[-1].partition("operator")[0] or parts[0])[:1]
    names = demangle(each for each in exports if word and word[0] in each).values()
    return any(re.match(rf"{re.escape(name)}($|[(<\[])", each.replace(" ", "")) for each in names)


def _required_symbols(subject: Subject) -> Iterator[Finding]:
    lines = subject.expected.required_symbols
    # A signature has commas and spaces of its own.
    wanted = [
        name
        for line in lines
        for name in ([line] if re.search(r"[(<]", line) else re.findall(r"[^,\s]+", line))
    ]
    exports = {name for b in subject.contents.binaries if wanted for name in b.linking.exports}
    for name in wanted:
        if not _is_exported(name, exports):
            yield Finding(
                "error",
                "symbols",
                f"No binary exports {name}.",
                "Check that its source file is built, and that it is not hidden or static.",
            )


def check(subject: Subject) -> Iterator[Finding]:
    if bare := [each for each in subject.wheel.file_name.platforms if each.startswith("linux_")]:
        message = f"The tag {bare[0]} names no glibc version, and PyPI refuses it."
        yield Finding("warning", "platform", message, _REPAIR)
    if subject.contents.binaries:
        yield from _platforms(subject)
        yield from _copies_of_torch(subject)
        yield from _search_paths(subject)
        yield from instruction_set.check(subject)
        yield from loader_checks.check(subject)
    if not subject.contents.foreign or not subject.unread:
        yield from _required_symbols(subject)
