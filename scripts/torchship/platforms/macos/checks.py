"""The binaries must load on every Mac that the platform tag promises."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from torchship.platforms.common import checks, required_symbols
from torchship.platforms.common.demangle import demangle
from torchship.platforms.macos import libraries, tags
from torchship.platforms.macos.libraries import is_surely_loaded, linking_of
from torchship.platforms.macos.macho import MacOSVersion
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import Finding, Subject, some

_TORCH_CORE = re.compile(r"lib(c10|torch_cpu|torch_python)\.dylib")
_SWIFT_OR_CXX = re.compile(r"lib(swift|c\+\+)")


def _release(subject: Subject, architecture: str, promised: MacOSVersion) -> Iterator[Finding]:
    needs = [
        (b, linking_of(b).oldest.get(architecture, promised)) for b in subject.contents.binaries
    ]
    if not (newer := [(binary, release) for binary, release in needs if release > promised]):
        return
    tag = tags.as_tagged(max(release for _, release in newer))
    # dyld loads a library for a newer system, unless that takes a symbol which is missing here.
    # And no tag can tell 12.3 from 12.0.
    serious = any(
        (subject.record or is_surely_loaded(binary)) and tags.as_tagged(release) > promised
        for binary, release in newer
    )
    retag = f", or tag it macosx_{tag.major}_{tag.minor}" if tag > promised else ""
    yield Finding(
        "error" if serious else "warning",
        "macos-version",
        f"The tag says macOS {promised} on {architecture}, which is too old for "
        f"{some(f'{binary.member} ({release})' for binary, release in newer)}.",
        f"Build with MACOSX_DEPLOYMENT_TARGET={promised}{retag}.",
    )


def _signatures(subject: Subject) -> Iterator[Finding]:
    if found := [b for b in subject.contents.binaries if "arm64" in linking_of(b).unsigned]:
        yield Finding(
            "error" if any(map(is_surely_loaded, found)) else "warning",
            "signature",
            f"There is no code signature in {some(each.member for each in found)}, and macOS "
            "runs no unsigned code on arm64.",
            "Run `codesign --force --sign -` on it after the last change.",
        )


def _is_outside(subject: Subject, binary: Binary, install_name: str) -> bool:
    name = posixpath.basename(install_name)
    if libraries.is_of_the_system(install_name):
        return False
    if checks.matches(name, subject.allowed_libraries):
        return False
    # Other checks speak of these.
    if libraries.is_python(name) or name == libraries.OPENMP:
        return False
    if _SWIFT_OR_CXX.match(name) and any(
        map(libraries.is_of_the_system, binary.linking.search_path)
    ):
        return False
    provided = name in subject.contents.libraries or libraries.is_torch(name)
    return install_name.startswith("/") or not provided


def _outside_libraries(subject: Subject) -> Iterator[Finding]:
    lacking = [
        (binary, name if name.startswith("/") else posixpath.basename(name))
        for binary in subject.contents.binaries
        for name in linking_of(binary).install_names
        if _is_outside(subject, binary, name)
    ]
    return checks.missing_libraries(subject, lacking, "macOS", is_surely_loaded)


def _unreached(subject: Subject) -> Iterator[Finding]:
    """The findings for libraries of the wheel that dyld would not find.

    A library also searches the RPATH of whatever loaded it, which may be any other.
    """
    folders = {each.member: each.folder for each in subject.contents.binaries if each.folder}
    binaries = [each for each in subject.contents.binaries if each.folder]
    paths = {posixpath.normpath(f"{each.folder}/{each.name}") for each in binaries}
    search = {
        each.member: [libraries.expanded(e, folders[each.member]) for e in each.linking.search_path]
        for each in binaries
    }
    every = {folder for each in search.values() for folder in each}
    needed = {name for each in binaries for name in each.linking.needed}
    faults = [
        f"{name} from {each.member}"
        for each in binaries
        for name in linking_of(each).install_names
        if posixpath.basename(name) in subject.contents.libraries
        and not name.startswith("/")
        and paths.isdisjoint(
            libraries.places(
                name, folders[each.member], every if each.name in needed else search[each.member]
            )
        )
    ]
    return checks.unreached(faults)


def _second_openmp(subject: Subject) -> Iterator[Finding]:
    contents = subject.contents
    if subject.torch.holds_torch:
        return
    held = [b for b in contents.binaries if libraries.is_openmp(b.name) or checks.exports_openmp(b)]
    # LLVM's runtime ends the process when it meets a second copy of itself.
    aborts = subject.torch.linked and any("__kmpc_fork_call" in b.linking.exports for b in held)
    found = [f"holds one in {each.member}" for each in held]
    names = {name for each in contents.binaries for name in linking_of(each).install_names}
    found += [
        f"needs {name}"
        for name in sorted(names)
        if name.startswith("/") and posixpath.basename(name) == libraries.OPENMP
    ]
    torchs = libraries.RPATH + libraries.OPENMP
    yield from checks.second_openmp("error" if aborts else "warning", found, torchs)


def _cxx_runtime(subject: Subject) -> Iterator[Finding]:
    held = [b.member for b in subject.contents.binaries if re.match(r"libc\+\+(abi)?\.", b.name)]
    if held:
        yield Finding(
            "warning",
            "cxx-runtime",
            f"The wheel holds its own C++ runtime in {some(held)}, and torch uses the system's. "
            "Exceptions and strings that pass between the two may not be understood.",
            "Link to /usr/lib/libc++.1.dylib, and leave the copy out of the wheel.",
        )


def _python_library(subject: Subject) -> Iterator[Finding]:
    binaries = [each for each in subject.contents.binaries if not each.linking.is_program]
    held = [f"holds {each.member}" for each in binaries if libraries.is_python(each.name)]
    users = [each for each in binaries if any(map(libraries.is_python, each.linking.needed))]
    if found := held + [f"links {each.member} to one" for each in users]:
        calls = any(
            each.is_extension and any(map(libraries.is_python, each.linking.providers.values()))
            for each in users
        )
        yield Finding(
            "error" if calls else "warning",
            "python-library",
            f"The wheel depends on a library of Python: it {some(found)}. A user's Python may "
            "have no such library, and a call into a second copy crashes.",
            "Link with `-undefined dynamic_lookup`; with CMake, to Python::Module.",
        )


def check(subject: Subject) -> Iterator[Finding]:
    if subject.contents.binaries:
        promised = tags.promised(subject.wheel.file_name.platforms)
        for architecture, release in promised.items():
            yield from checks.architecture(subject, architecture)
            yield from _release(subject, architecture, release)
        if "arm64" in promised:
            yield from _signatures(subject)
        yield from checks.copies_of_torch(subject, _TORCH_CORE)
        yield from checks.search_paths(subject, libraries.is_sound_rpath, checks.REPAIR)
        for each in (_outside_libraries, _unreached, _second_openmp, _cxx_runtime, _python_library):
            yield from each(subject)
    yield from required_symbols.check(subject, demangle)
