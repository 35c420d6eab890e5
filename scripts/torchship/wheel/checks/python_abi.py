"""The wheel must work on every Python that its tags promise."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from torchship.platforms.interfaces import BinaryFormat
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import Finding, Subject, some


@functools.cache
def _stable_since() -> dict[str, int]:
    import abi3info  # type: ignore[import-untyped]

    members = (*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values())
    return {each.symbol.name: each.added.minor for each in members}


def _python_symbols(subject: Subject, binary: Binary) -> list[str]:
    return sorted(binary.python_symbols & subject.contents.outside_imports(binary))


def _abi3_faults(subject: Subject, binaries: BinaryFormat, minor: int) -> Iterator[str]:
    """What keeps the binaries from loading on each Python from 3.`minor` on."""
    for binary in subject.contents.binaries:
        since = {name: _stable_since().get(name) for name in _python_symbols(subject, binary)}
        if unstable := [name for name, added in since.items() if added is None]:
            yield f"{binary.member} uses {some(unstable)}, outside Python's stable ABI."
        if newer := [f"{n} (3.{added})" for n, added in since.items() if added and added > minor]:
            yield f"{binary.member} uses {some(newer)}, which Python 3.{minor} does not promise."
    if bindings := subject.torch.python_bindings:
        names = some(binaries.demangle(bindings[:3]).values())
        yield f"It uses {names} from libtorch_python, which is built for one Python."


def _pure(subject: Subject) -> Iterator[Finding]:
    contents = subject.contents
    tagged = subject.wheel.file_name.is_pure
    native = [each.member for each in contents.binaries] + contents.foreign
    if native and (tagged or subject.expected.pure):
        # A pure wheel may carry programs, or libraries for several systems, as data.
        loaded = subject.torch.linked or any(each.is_extension for each in contents.binaries)
        yield Finding(
            "error" if loaded or subject.expected.pure else "warning",
            "pure",
            f"The wheel is said to be pure Python, but holds {some(native)}.",
            "Have the backend build a platform wheel, or leave those files out.",
        )
    elif subject.expected.pure and subject.wheel.file_name.python.startswith("cp"):
        message = (
            f"The wheel is to serve every Python, but is tagged {subject.wheel.file_name.python}."
        )
        yield Finding("error", "pure", message, "Have the backend tag it py3-none-any.")
    elif contents.pure and not tagged:
        message = "The wheel holds no binary, so one py3-none-any wheel could serve every cell."
        yield Finding("suggestion", "pure", message)


def _module_names(subject: Subject, binaries: BinaryFormat) -> Iterator[Finding]:
    name = subject.wheel.file_name
    abis = {re.sub(r"[mdu]", "", each) for each in name.abi.split(".")}
    if name.abi == "none":
        abis = set(name.python.split("."))
    built_for = {
        each.member: abi
        for each in subject.contents.binaries
        if each.is_extension and (abi := binaries.module_abi(each.member))
    }
    # A wheel for several Pythons may hold one module for each.
    several = len(set(built_for.values())) > 1
    wrong = [member for member, abi in built_for.items() if abi not in abis]
    if wrong and not name.is_pure and not several:
        yield Finding(
            "error",
            "abi3" if "abi3" in abis else "tags",
            f"The tag says {name.python}-{name.abi}, but only {built_for[wrong[0]]} can import "
            f"{some(wrong)}.",
            "Give the extension and the wheel the same ABI; with setuptools, set py_limited_api "
            "on both or on neither.",
        )


def _abi3(subject: Subject, binaries: BinaryFormat) -> Iterator[Finding]:
    name = subject.wheel.file_name
    minor = name.oldest_python
    if "abi3" in name.abi.split(".") and minor:
        fix = f"Compile with Py_LIMITED_API=0x03{minor:02X}0000, or build one wheel per Python."
        yield from (
            Finding("error", "abi3", fault, fix) for fault in _abi3_faults(subject, binaries, minor)
        )
    elif subject.expected.abi3 and (minor or name.abi != "none"):
        yield Finding(
            "error",
            "abi3",
            f"The wheel is to serve several Pythons, but is tagged {name.python}-{name.abi}.",
            "Have the backend tag it abi3; with setuptools, set bdist_wheel's py_limited_api.",
        )
    elif subject.expected.abi3:
        fix = "Tag it abi3, with the oldest Python that it supports."
        yield from (
            Finding("error", "abi3", fault, fix) for fault in _abi3_faults(subject, binaries, 8)
        )
    elif minor and re.fullmatch(r"cp\d+", name.abi) and _could_be_abi3(subject, binaries, minor):
        message = "Its symbols are all in Python's stable ABI, so one abi3 wheel may serve"
        yield Finding("suggestion", "abi3", f"{message} 3.{minor} and later.")


def _could_be_abi3(subject: Subject, binaries: BinaryFormat, minor: int) -> bool:
    needed = (name for each in subject.contents.binaries for name in each.linking.needed)
    embeds = any(binaries.library(name).is_python for name in needed)
    return (
        bool(subject.contents.binaries)
        and not embeds
        and not _could_serve_any_python(subject, binaries)
        and not any(_abi3_faults(subject, binaries, minor))
    )


def _uses_of_python(subject: Subject, binaries: BinaryFormat) -> Iterator[tuple[str, str]]:
    """Each way in which a binary needs Python, and its fix."""
    rewrite = (
        "Register its functions with TORCH_LIBRARY or call them through ctypes, and load it by "
        "its path. If it needs Python's API, take any-python out of build-once."
    )
    for binary in subject.contents.binaries:
        needed = binary.linking.needed
        if symbols := _python_symbols(subject, binary):
            yield f"{binary.member} uses {some(symbols)} of Python.", rewrite
        elif tied := [n for n in needed if "torch_python" in n or binaries.library(n).is_python]:
            fix = "Do not link to it; with torch's CppExtension, set py_limited_api=True."
            yield f"{binary.member} links to {some(tied)}.", fix
    if bindings := subject.torch.python_bindings:
        yield (
            f"It uses {some(binaries.demangle(bindings[:3]).values())} of libtorch_python.",
            rewrite,
        )


def _could_serve_any_python(subject: Subject, binaries: BinaryFormat) -> bool:
    found = subject.contents.binaries
    is_known = found and not subject.unread and not any(each.is_extension for each in found)
    return bool(is_known) and not any(_uses_of_python(subject, binaries))


def _any_python(subject: Subject, binaries: BinaryFormat) -> Iterator[Finding]:
    name = subject.wheel.file_name
    is_tagged = name.abi == "none" and "py3" in name.python.split(".")
    if not subject.expected.any_python:
        if name.oldest_python and _could_serve_any_python(subject, binaries):
            message = "It uses nothing of Python, so one py3-none wheel may serve every Python."
            yield Finding("suggestion", "any-python", message, "Add any-python to build-once.")
        return
    faults = list(_uses_of_python(subject, binaries))
    # Code that finds a library by the running Python's suffix would miss it on any other.
    if named := [e.member for e in subject.contents.binaries if binaries.module_abi(e.member)]:
        fix = (
            "Build it under a plain name; with torch's BuildExtension, use "
            "with_options(no_python_abi_suffix=True)."
        )
        faults.append((f"One Python's suffix is in the name of {some(named)}.", fix))
    if not is_tagged:
        message = f"The wheel is to serve every Python, but is tagged {name.python}-{name.abi}."
        faults.append((message, "Build it with any-python in build-once, which tags it py3-none."))
    yield from (Finding("error", "any-python", *fault) for fault in faults)


def check(subject: Subject, binaries: BinaryFormat) -> Iterator[Finding]:
    yield from _pure(subject)
    yield from _module_names(subject, binaries)
    yield from _abi3(subject, binaries)
    yield from _any_python(subject, binaries)
