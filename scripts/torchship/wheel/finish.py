"""Turns what a backend built into the wheel that ships."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from torchship import platforms
from torchship.core import files, report
from torchship.core.errors import RefusedError
from torchship.model.record import FILE_NAME, BuildRecord
from torchship.platforms.interfaces import BinaryFormat, Surroundings
from torchship.wheel import bundled, torch_pin
from torchship.wheel.scan import scan
from torchship.wheelfile import writer
from torchship.wheelfile.archive import Wheel, installed_path
from torchship.wheelfile.contents import Contents, CorruptBinaryError
from torchship.wheelfile.options import FinishOptions
from torchship.wheelfile.stamp import Draft

_VERSION_FILE = re.compile(r"[^/]+/(__init__|_?version|__about__|__version__)\.py")
_VERSION_LINE = re.compile(
    rb"^(?:\w+ *= *)*__version__(?: *: *str)? *= *(?:\w+ *= *)*"
    rb"""["']([^"'\n]+)["'] *(?:#.*)?\r?$""",
    re.MULTILINE,
)


def _warn_of_other_versions(wheel: Wheel, stamped: Version) -> None:
    for member in sorted(wheel.members):
        if _VERSION_FILE.fullmatch(installed_path(member) or ""):
            for text in _VERSION_LINE.findall(wheel.read(member)):
                with suppress(InvalidVersion):
                    stated = Version(text.decode(errors="replace"))
                    if stated not in (stamped, Version(stamped.public)):
                        report.warning(
                            f"{member} sets __version__ to {stated}, but the wheel is {stamped}. "
                            "Have the build read BUILD_VERSION, or use importlib.metadata."
                        )


def _damaged(details: Sequence[str]) -> RefusedError:
    return RefusedError(
        "The build made a damaged binary.",
        details=details,
        fix="Check the build's log and the free disk space, then build again.",
    )


def _is_for_one_platform(found: Contents, record: BuildRecord) -> bool:
    """Whether its binaries are for the build's platform alone.

    A wheel with binaries for several systems or processors may well serve them all.
    """
    architectures = {each.linking.architecture for each in found.binaries}
    return architectures == {record.platform.architecture} and not found.foreign


def _tag_as_compiled(
    draft: Draft, found: Contents, record: BuildRecord, binaries: BinaryFormat
) -> None:
    """Give the wheel a compiled one's tag.

    A backend that did not run the compiler itself takes its wheel for pure Python.
    """
    old = draft.file_name
    if tied := [each for each in found.binaries if each.python_symbols or each.is_extension]:
        abi = "abi3" if all(".abi3." in each.name for each in tied) else record.python.abi_tag
        draft.file_name = replace(old, python=f"cp3{record.python.minor}", abi=abi)
    draft.wheel_file = draft.wheel_file.replaced("Root-Is-Purelib", ["false"])
    draft.retag([binaries.plain_tag(record.platform)])
    report.notice(
        f"The backend tagged the wheel {old.python}-{old.abi}-any, but it holds "
        f"{found.binaries[0].member}. It is tagged for {record.platform} instead."
    )


def finish(
    raw_wheel: Path,
    destination_dir: Path,
    options: FinishOptions,
    *,
    record: BuildRecord,
    name: str = "",
    version: str = "",
    local_label: str | None = None,
    torch_folder: Path | None = None,
    library_dirs: Sequence[Path] = (),
    timestamp: int = writer.EARLIEST,
    claimed_pure: bool = False,
    any_python: bool = False,
    recorded: bool = True,
) -> Path:
    """Stamp, pin, repair and record. The same input gives the same bytes.

    An empty `name` or `version` keeps the project's. A `local_label` of None keeps the
    version's own, and '' removes it. `torch_folder` is site-packages/torch. Libraries to bundle
    are looked for on each binary's RPATH, then in `library_dirs`, then on the system.
    A wheel for `any` platform with binaries for this one is retagged, unless `claimed_pure`.
    With `any_python` it is tagged py3-none, and the audit is to check that this holds.
    What is waived is let through here, for the audit to report. Unless `recorded`, the wheel
    does not get the record: that is for one which torchship did not build.
    """
    waived = options.checks.waive
    with Wheel(raw_wheel) as wheel, files.scratch("repair") as work:
        binaries = platforms.binary_format(record.platform)
        found = scan(wheel, binaries)
        if found.damaged and "binary" not in waived:
            raise _damaged([f"{member}: {reason}" for member, reason in found.damaged.items()])
        draft = Draft(wheel, found.hashes)
        draft.rename(name, version, local_label)
        _warn_of_other_versions(wheel, Version(draft.file_name.version))

        specifier = torch_pin.pin(options.torch_pin, record.torch, binaries.torch_use(found))
        if specifier is not None:
            with suppress(RefusedError) if "torch" in waived else nullcontext():
                lines = torch_pin.pinned(draft.metadata.all("Requires-Dist"), specifier, record)
                draft.metadata = draft.metadata.replaced("Requires-Dist", lines)

        stays_pure = claimed_pure or "pure" in waived
        if wheel.file_name.is_pure and not stays_pure and _is_for_one_platform(found, record):
            _tag_as_compiled(draft, found, record, binaries)
        if any_python:
            draft.file_name = replace(draft.file_name, python="py3", abi="none")
            draft.retag(draft.file_name.platforms)

        around = Surroundings(
            record.platform.architecture,
            record.torch.variant,
            torch_folder,
            library_dirs,
            options,
            work,
        )
        try:
            left_out = binaries.repair(draft, found, around)
        except CorruptBinaryError as error:
            raise _damaged([str(error)]) from error
        bundled.describe(draft, around.bundled)
        record = replace(
            record,
            torch_pin=options.torch_pin,
            require_device_code=options.checks.require_device_code,
            external_libraries=tuple(sorted(left_out)),
            waived=tuple(sorted(set(waived))),
        )
        if recorded:
            draft.entries[f"{wheel.dist_info}/{FILE_NAME}"] = writer.New(bytes(record))
        return draft.write(destination_dir, timestamp)
