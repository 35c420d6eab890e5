"""The wheel must work on every Python that its tags promise."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from torchship.platforms.linux import libraries
from torchship.platforms.linux.demangle import demangle
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import Finding, Subject, some

_SUFFIX = re.compile(r"\.cpython-(3\d+t?)[a-z]*-[\w-]+\.so$")


@functools.cache
def _stable_since() -> dict[str, int]:
    import abi3info  # type: ignore[import-untyped]

    members = (*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values())
    return {each.symbol.name: each.added.minor for each in members}


def _python_symbols(subject: Subject, binary: Binary) -> list[str]:
    imports = subject.contents.outside_imports(binary)
    return sorted(name for name in imports if re.match(r"_?Py[A-Z_]", name))


def _abi3_faults(subject: Subject, minor: int) -> Iterator[str]:
    """What keeps the binaries from loading on each Python from 3.`minor` on."""
    for binary in subject.contents.binaries:
        since = {name: _stable_since().get(name) for name in _python_symbols(subject, binary)}
        if unstable := [name for name, added in since.items() if added is None]:
            yield f"{binary.member} uses {some(unstable)}, outside Python's stable ABI."
        if newer := [f"{n} (3.{added})" for n, added in since.items() if added and added > minor]:
            yield f"{binary.member} uses {some(newer)}, which Python 3.{minor} does not promise."
    if bindings := subject.torch.python_bindings:
        names = some(demangle(bindings[:3]).values())
        yield f"It uses {names} from libtorch_python, which is built for one Python."


def _pure(subject: Subject) -> Iterator[Finding]:
    contents = subject.contents
    tagged = subject.wheel.file_name.platforms == ["any"]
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


def _module_names(subject: Subject) -> Iterator[Finding]:
    name = subject.wheel.file_name
    abis = {re.sub(r"[mdu]", "", each) for each in name.abi.split(".")}
    if name.abi == "none":
        abis = set(name.python.split("."))
    built_for = {
        each.member: f"cp{found[1]}"
        for each in subject.contents.binaries
        if each.is_extension and (found := _SUFFIX.search(each.member))
    }
    # A wheel for several Pythons may hold one module for each.
    several = len(set(built_for.values())) > 1
    wrong = [member for member, abi in built_for.items() if abi not in abis]
    if wrong and name.platforms != ["any"] and not several:
        yield Finding(
            "error",
            "abi3" if "abi3" in abis else "tags",
            f"The tag says {name.python}-{name.abi}, but only {built_for[wrong[0]]} can import "
            f"{some(wrong)}.",
            "Give the extension and the wheel the same ABI; with setuptools, set py_limited_api "
            "on both or on neither.",
        )


def _abi3(subject: Subject) -> Iterator[Finding]:
    name = subject.wheel.file_name
    minor = subject.oldest_python
    if "abi3" in name.abi.split(".") and minor:
        fix = f"Compile with Py_LIMITED_API=0x03{minor:02X}0000, or build one wheel per Python."
        yield from (Finding("error", "abi3", fault, fix) for fault in _abi3_faults(subject, minor))
    elif subject.expected.abi3 and (minor or name.abi != "none"):
        yield Finding(
            "error",
            "abi3",
            f"The wheel is to serve several Pythons, but is tagged {name.python}-{name.abi}.",
            "Have the backend tag it abi3; with setuptools, set bdist_wheel's py_limited_api.",
        )
    elif subject.expected.abi3:
        fix = "Tag it abi3, with the oldest Python that it supports."
        yield from (Finding("error", "abi3", fault, fix) for fault in _abi3_faults(subject, 8))
    elif minor and re.fullmatch(r"cp\d+", name.abi) and _could_be_abi3(subject, minor):
        message = "Its symbols are all in Python's stable ABI, so one abi3 wheel may serve"
        yield Finding("suggestion", "abi3", f"{message} 3.{minor} and later.")


def _could_be_abi3(subject: Subject, minor: int) -> bool:
    binaries = subject.contents.binaries
    embeds = any(libraries.is_python(name) for each in binaries for name in each.linking.needed)
    return bool(binaries) and not embeds and not any(_abi3_faults(subject, minor))


def check(subject: Subject) -> Iterator[Finding]:
    yield from _pure(subject)
    yield from _module_names(subject)
    yield from _abi3(subject)
