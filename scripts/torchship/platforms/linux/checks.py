"""The binaries must load on every system that the platform tag promises."""

from __future__ import annotations

import re
from collections.abc import Iterator

from packaging.version import Version

from torchship.model import requirements
from torchship.model.cell import Platform
from torchship.platforms.common import checks, required_symbols
from torchship.platforms.common.demangle import demangle
from torchship.platforms.linux import instruction_set, libraries, loader_checks, manylinux
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import Finding, Subject, some
from torchship.wheelfile.options import Manylinux
from torchship.wheelfile.torch_use import one_for_each_minor

_REPAIR = "Build it with `torchship build-wheel`, which repairs that."
# From this torch on, its own wheels need this level.
_TORCH_NEEDS = (Version("2.7"), Manylinux(28))
_TORCH_CORE = re.compile(r"lib(c10|torch_cpu|torch_cuda|torch_python)([-.][0-9a-f]{8})?\.so")


def _outside_libraries(
    subject: Subject, binaries: list[Binary], policy: manylinux.Policy
) -> Iterator[Finding]:
    allowed = subject.allowed_libraries

    def is_outside(name: str) -> bool:
        own = name.rpartition("/")[2] if libraries.is_relocatable(name) else name
        provided = policy.provides(name) or libraries.comes_with_torch(name)
        return not (own in subject.contents.libraries or provided or checks.matches(own, allowed))

    lacking = [
        (each, name) for each in binaries for name in filter(is_outside, each.linking.needed)
    ]
    return checks.missing_libraries(subject, lacking, str(policy.level), libraries.is_surely_loaded)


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


def _harms_no_user(subject: Subject, binary: Binary, fitting: Manylinux | None) -> bool:
    """Whether another tool's wheel works, though this binary needs more than the tag says.

    It may be a plugin for one kind of GPU, or need no more than its oldest torch does.
    """
    if subject.record:
        return False
    needed = (name for each in subject.contents.binaries for name in each.linking.needed)
    for_gpu = any(map(libraries.gpu_kind, binary.linking.needed))
    if for_gpu and not (libraries.is_surely_loaded(binary) or binary.name in needed):
        return True
    torch, level = _TORCH_NEEDS
    own = one_for_each_minor(each.member for each in subject.contents.binaries).get(binary.member)
    oldest = [own] if own else requirements.admitted_minors(str(subject.info.torch_range()))[:1]
    return bool(fitting and fitting <= level and oldest and oldest[0] >= torch)


def _level(subject: Subject, level: Manylinux, architecture: str) -> Iterator[Finding]:
    policy = manylinux.policy(level, architecture)
    own = subject.contents.libraries
    binaries = [b for b in subject.contents.binaries if b.linking.architecture == architecture]
    for binary in binaries:
        if newer := policy.violations(binary, own):
            fitting = manylinux.oldest_fitting([binary], architecture, own)
            yield Finding(
                "warning" if _harms_no_user(subject, binary, fitting) else "error",
                "manylinux",
                f"{binary.member} needs {manylinux.describe(binary, newer)}, which {level} lacks.",
                "Build for an older system" + (f", or tag it {fitting}." if fitting else "."),
            )
        outside = subject.contents.outside_imports(binary)
        if names := [name for name in policy.unversioned(binary) if name in outside]:
            yield Finding(
                "error" if subject.record else "warning",
                "manylinux",
                f"{binary.member} needs {some(names)}, which the glibc of {level} lacks.",
                "Some object in it was compiled with the machine's own headers. Have the build "
                "use $CC and $CXX, or give that compiler their --sysroot.",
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
        if len(architectures) == 1 and manylinux.policies(architecture):
            yield from checks.architecture(subject, architecture)
        named = (tag for tag in tags if tags[tag] == architecture and tag.startswith("many"))
        levels = [Manylinux.parse(tag.removesuffix(f"_{architecture}")) for tag in named]
        if levels and manylinux.policies(architecture):
            yield from _level(subject, min(levels), architecture)


def check(subject: Subject) -> Iterator[Finding]:
    if bare := [each for each in subject.wheel.file_name.platforms if each.startswith("linux_")]:
        message = f"The tag {bare[0]} names no glibc version, and PyPI refuses it."
        yield Finding("warning", "platform", message, _REPAIR)
    if subject.contents.binaries:
        yield from _platforms(subject)
        yield from checks.copies_of_torch(subject, _TORCH_CORE)
        yield from checks.search_paths(subject, libraries.is_relocatable, _REPAIR)
        yield from instruction_set.check(subject)
        yield from loader_checks.check(subject)
    yield from required_symbols.check(subject, demangle)
