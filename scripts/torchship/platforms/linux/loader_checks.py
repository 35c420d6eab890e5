"""What goes wrong when the loader brings a wheel's libraries into a process with torch."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from packaging.version import Version

from torchship.model import requirements
from torchship.platforms.common import checks
from torchship.platforms.linux import cuda_libraries, libraries
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import Finding, Subject, some
from torchship.wheelfile.torch_use import minor_in

_OTHER_OPENMP = re.compile(r"lib(omp|iomp5|nvomp)([-.][0-9a-f]{8})*\.so")


def _is_library(binary: Binary) -> bool:
    return bool(binary.linking.soname or re.search(r"\.so(\.|$)", binary.name))


def _executable_stacks(subject: Subject) -> Iterator[Finding]:
    binaries = subject.contents.binaries
    if found := [each for each in binaries if each.linking.executable_stack and _is_library(each)]:
        needed = {name for each in binaries for name in each.linking.needed}
        # Other libraries may be plugins, or data.
        loaded = any(libraries.is_surely_loaded(each) or each.name in needed for each in found)
        yield Finding(
            "error" if loaded or subject.record else "warning",
            "exec-stack",
            f"An executable stack is asked for by {some(each.member for each in found)}, and "
            "glibc 2.41 and later refuse to load such a library.",
            "Link with -Wl,-z,noexecstack. The usual cause is an assembly file with no "
            ".note.GNU-stack section.",
        )


def _is_openmp(binary: Binary) -> bool:
    named = libraries.is_gnu_openmp(binary.name) or _OTHER_OPENMP.match(binary.name)
    return bool(named) or checks.exports_openmp(binary)


def _second_openmp(subject: Subject) -> Iterator[Finding]:
    contents, record = subject.contents, subject.record
    if "libc10.so" in contents.libraries:
        return
    found = [f"holds one in {each.member}" for each in contents.binaries if _is_openmp(each)]
    needed = {name for each in contents.binaries for name in each.linking.needed}
    # These builds of torch come with Intel's or LLVM's runtime themselves.
    brings_another = (subject.variant and subject.variant.accelerator.brings_openmp) or (
        record and record.torch.source == "conda-forge"
    )
    if not brings_another:
        outside = sorted(needed - contents.libraries.keys())
        found += [f"needs {name}" for name in outside if _OTHER_OPENMP.match(name)]
    yield from checks.second_openmp("warning", found, libraries.OPENMP)


def _copies(subject: Subject) -> Iterator[Finding]:
    alike: dict[object, list[str]] = {}
    for each in filter(_is_library, subject.contents.binaries):
        stem = each.linking.soname or each.name.partition(".so")[0]
        key = (subject.contents.hashes[each.member], stem, minor_in(each.member))
        alike.setdefault(key, []).append(each.member)
    for members in alike.values():
        if len(members) > 1:
            yield Finding(
                "warning",
                "soname-copies",
                f"{some(members)} are copies of one library, as symlinks become in a wheel. "
                "Each that is loaded has its own state.",
                "Install it under one name; with CMake, set no VERSION or SOVERSION.",
            )


def _search_folders(binary: Binary) -> list[str]:
    entries = filter(libraries.is_relocatable, binary.linking.search_path)
    return [libraries.expanded(entry, binary.folder or ".") for entry in entries]


def _unreached_from(root: Binary, paths: dict[str, Binary], held: set[str]) -> Iterator[str]:
    """The wheel's libraries that would not be found once `root` is loaded.

    Goes through the needs as the loader does: breadth first, and each name once.
    """
    loaded = {root.linking.soname}
    queue: list[tuple[Binary, list[str]]] = [(root, [])]
    for binary, inherited in queue:
        own = _search_folders(binary)
        search = own + inherited if binary.linking.inherits else own
        for name in binary.linking.needed:
            if name in held and name not in loaded:
                loaded.add(name)
                places = (posixpath.normpath(f"{folder}/{name}") for folder in search)
                if found := next((paths[place] for place in places if place in paths), None):
                    queue.append((found, search if binary.linking.inherits else inherited))
                else:
                    yield f"{name} from {binary.member}"


def _unreached(subject: Subject) -> Iterator[Finding]:
    binaries = [each for each in subject.contents.binaries if each.folder]
    paths = {posixpath.normpath(f"{each.folder}/{each.name}"): each for each in binaries}
    held = {name for name in subject.contents.libraries if not libraries.comes_with_torch(name)}
    needed = {name for each in binaries for name in each.linking.needed}
    roots = [b for b in binaries if needed.isdisjoint((b.name, b.linking.soname))]
    faults = {each for root in roots for each in _unreached_from(root, paths, held)}
    return checks.unreached(sorted(faults))


def _toolkit_libraries(subject: Subject) -> Iterator[Finding]:
    """The findings for CUDA libraries that a user who has only torch would lack."""
    info, record, binaries = subject.info, subject.record, subject.contents.binaries
    users: dict[str, list[Binary]] = {}
    for binary in binaries:
        for name in set(binary.linking.needed) - subject.contents.libraries.keys():
            users.setdefault(name, []).append(binary)
    for name in sorted(users):
        package = cuda_libraries.package_of(name)
        if not package or checks.matches(name, subject.expected.allowed_libraries):
            continue
        if all(map(package.comes_with, requirements.admitted_minors(str(info.torch_range())))):
            continue
        variant = subject.variant if subject.variant and subject.variant.kind == "cuda" else None
        needs = f"{some((each.member for each in users[name]), 2)} needs {name}"
        if not package.is_required(info.requires_dist, info.platform):
            # Another's wheel may get it by way of a dependency, or load it only where it can.
            certain = (
                record
                and name not in record.external_libraries
                and not package.comes_with(Version(record.torch.version))
            )
            wanted = package.requirement(variant) if variant else f"NVIDIA's {package.name} package"
            yield Finding(
                "error" if certain else "warning",
                "libraries",
                f"{needs}, which {'not every' if package.torches else 'no'} torch installs.",
                f"Require {wanted}, or name it in `repair-exclude` if users install it themselves.",
            )
        elif variant and not any(package.folder(variant) in _search_folders(b) for b in binaries):
            yield Finding(
                "warning",
                "libraries",
                f"{needs}, and no RPATH leads to it, so that loads only if the package has "
                "loaded the library first.",
                f"Add {package.folder(variant)} to the RPATH, relative to $ORIGIN.",
            )


def check(subject: Subject) -> Iterator[Finding]:
    for each in (_executable_stacks, _second_openmp, _copies, _unreached, _toolkit_libraries):
        yield from each(subject)
