"""The binaries must load on a Windows that has only Python and torch."""

from __future__ import annotations

import re
from collections.abc import Iterator

from torchship.model.cell import Platform
from torchship.platforms.common import checks, required_symbols
from torchship.platforms.windows import libraries
from torchship.platforms.windows.demangle import demangle
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import Finding, Subject, some

# delvewheel puts a hash in the name of what it bundles.
_TORCH_CORE = re.compile(r"(c10|torch_cpu|torch_cuda|torch_python)(-[0-9a-f]{32})?\.dll", re.I)


def _outside_libraries(subject: Subject) -> Iterator[Finding]:
    allowed = [glob.lower() for glob in subject.allowed_libraries]
    lacking = [
        (binary, name)
        for binary in subject.contents.binaries
        for name in binary.linking.needed
        if name not in subject.contents.libraries
        and not libraries.every_user_has(name, binary.linking.architecture)
        and not libraries.comes_with_torch(name, subject.expected.torch_folder)
        and not checks.matches(name, allowed)
    ]
    return checks.missing_libraries(subject, lacking, "Windows", libraries.is_surely_loaded)


def _changes_the_search(subject: Subject) -> bool:
    sources = (each for each in subject.wheel.members if each.endswith(".py"))
    chunks = (chunk for each in sources for chunk in subject.wheel.chunks(each))
    return any(re.search(rb"add_dll_directory|(Add|Set)DllDirectory", each) for each in chunks)


def _unreached(subject: Subject) -> Iterator[Finding]:
    """The loader looks beside the file that Python loads, and does not search PATH."""
    binaries, held = subject.contents.binaries, subject.contents.libraries
    beside = {(each.folder, each.linking.soname) for each in binaries}
    faults = [
        f"{name} from {each.member}"
        for each in filter(libraries.is_surely_loaded, binaries)
        for name in each.linking.needed
        if name in held
        and (each.folder, name) not in beside
        and not libraries.every_user_has(name, each.linking.architecture)
        and not libraries.comes_with_torch(name, None)
    ]
    if faults and not _changes_the_search(subject):
        yield Finding(
            "warning",
            "libraries",
            f"Windows does not look for the wheel's own {some(faults, 3)} where it lies, so that "
            "loads only if the package has loaded the library first.",
            "Put the two in one folder, or call os.add_dll_directory in the package.",
        )


def _second_openmp(subject: Subject) -> Iterator[Finding]:
    def is_runtime(binary: Binary) -> bool:
        return libraries.is_openmp(binary.linking.soname) or checks.exports_openmp(binary)

    contents = subject.contents
    found = [f"holds one in {each.member}" for each in filter(is_runtime, contents.binaries)]
    needed = {name for each in contents.binaries for name in each.linking.needed}
    outside = sorted(needed - contents.libraries.keys() - {libraries.OPENMP})
    found += [f"needs {name}" for name in outside if libraries.is_openmp(name)]
    if not subject.torch.holds_torch:
        yield from checks.second_openmp("warning", found, libraries.OPENMP)


def _python_copies(subject: Subject) -> Iterator[Finding]:
    binaries = subject.contents.binaries
    if held := [each.member for each in binaries if libraries.is_python(each.linking.soname)]:
        yield Finding(
            "warning",
            "python-library",
            f"The wheel holds its own {some(held)}. The running Python's is used in its place, "
            "and a process that does load it has two interpreters.",
            "Leave it out of the wheel.",
        )


def _python_of_the_tag(subject: Subject) -> Iterator[Finding]:
    """The finding for binaries that need another Python than the tag's.

    An extension names Python's DLL, so that ties it to one Python as its file name may.
    """
    name = subject.wheel.file_name
    abis = set((name.python if name.abi == "none" else name.abi).split("."))
    tied = {
        each.member: (library, abi)
        for each in filter(libraries.is_surely_loaded, subject.contents.binaries)
        for library in each.linking.needed
        if (abi := libraries.python_abi(library))
    }
    # A wheel for several Pythons may hold one module for each.
    if len(set(tied.values())) != 1:
        return
    ((library, abi),) = set(tied.values())
    if abi not in abis:
        limited = "abi3" in abis or subject.expected.abi3
        yield Finding(
            "error",
            "abi3" if limited else "tags",
            f"The tag says {name.python}-{name.abi}, but {library}, which only {abi} has, is "
            f"needed by {some(tied)}.",
            "Link to python3.lib, by defining Py_LIMITED_API."
            if limited
            else "Build it with the Python that the tag names.",
        )


def check(subject: Subject) -> Iterator[Finding]:
    if subject.contents.binaries:
        targets = set(map(Platform.of_tag, subject.wheel.file_name.platforms))
        if len(targets) == 1:
            yield from checks.architecture(subject, subject.info.platform.architecture)
        yield from checks.copies_of_torch(subject, _TORCH_CORE)
        faults = (
            _outside_libraries,
            _unreached,
            _second_openmp,
            _python_copies,
            _python_of_the_tag,
        )
        for each in faults:
            yield from each(subject)
    yield from required_symbols.check(subject, demangle)
