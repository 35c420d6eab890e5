"""The files to publish: found, audited, and paired with the plan so that no release is partial."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchship.core import report
from torchship.core.errors import BadInputError, NoMatchError, RefusedError, TorchshipError
from torchship.matrix import document
from torchship.model import mixed_versions, requirements
from torchship.model.cell import Cell, Variant
from torchship.model.row import Row
from torchship.model.wheel import WheelInfo
from torchship.publish import package as packages
from torchship.publish.commands import MIXED_VERSIONS, BatchOptions
from torchship.publish.package import Package
from torchship.wheel import audit


@dataclass
class Batch:
    """The files to publish, and their problems.

    `portable` holds the wheels that load with any torch minor that they require, and
    `rows` the planned rows that each file is of. `waived` has each wheel's waivers.
    """

    folder: Path
    packages: list[Package] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    portable: set[Path] = field(default_factory=set)
    rows: dict[Path, list[Row]] = field(default_factory=dict)
    waived: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.folder)) if path.is_relative_to(self.folder) else path.name

    def blame(self, package: Package, problems: Iterable[str]) -> None:
        self.problems += [f"{self.name(package.path)}: {problem}" for problem in problems]

    def add_error(self, error: TorchshipError) -> None:
        self.problems.append(f"{error.message} {error.fix}".strip())

    def one_each(self, placed: Iterable[tuple[str, Package]], fix: str) -> dict[str, Package]:
        """One package for each place.

        Several cells may have built one wheel. Different wheels cannot share a place.
        """
        chosen: dict[str, Package] = {}
        for place, package in placed:
            first = chosen.setdefault(place, package)
            alike = package.wheel and package.content == first.content
            if not alike and package.sha256 != first.sha256:
                self.problems.append(
                    f"{self.name(first.path)} and {self.name(package.path)} differ, and both "
                    f"would be published as {place}. {fix}"
                )
        return chosen

    def raise_for_problems(self) -> None:
        if problems := list(dict.fromkeys(self.problems)):
            count = report.counted(len(problems), "problem")
            raise RefusedError(
                f"Nothing was sent, because the checks found {count}.",
                details=[f"- {problem}" for problem in problems],
                fix="Correct each one, then run again.",
            )


def folder_of(options: BatchOptions) -> Path:
    folder = options.packages_dir
    if not options.given("packages_dir") and not folder.exists() and Path("wheelhouse").is_dir():
        return Path("wheelhouse")
    if not folder.is_dir():
        raise BadInputError(
            f"There is no folder {folder}.",
            fix="Give --packages-dir the folder that holds the wheels. In a workflow, download "
            "the artifacts first.",
        )
    return folder


def _raise(error: OSError) -> None:
    raise error


def _find(folder: Path, only: str) -> list[Path]:
    """The packages in a folder.

    Wheels come first, so that nobody installs from source while they are on their way.
    """
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    wheels = sorted(path for path in found if path.suffix.lower() == ".whl")
    archives = sorted(filter(packages.is_source_distribution, found))
    if only == "wheels":
        return wheels
    for path in found:
        if path.name.lower().endswith(".tar.gz") and path not in archives:
            report.warning(
                f"{path.name} is left out: a source distribution is NAME-VERSION.tar.gz."
            )
    return archives if only == "sdist" else wheels + archives


def _minors(options: BatchOptions) -> set[str]:
    for text in options.torch_version:
        if not re.match(r"\d+\.\d+", text):
            raise BadInputError(f"{text!r} is not a minor of torch.", fix="Write one such as 2.13.")
    return {".".join(re.findall(r"\d+", text)[:2]) for text in options.torch_version}


def _is_chosen(options: BatchOptions, variants: Sequence[Variant | None], minor: str) -> bool:
    minors = _minors(options)
    return (not options.variant or not {None, *options.variant}.isdisjoint(variants)) and (
        not minors or minor in ("", *minors)
    )


def _served(package: Package) -> Sequence[Variant | None]:
    return package.variant, *(package.wheel.variants if package.wheel else ())


def _built_minor(wheel: WheelInfo) -> str:
    if wheel.record and not (wheel.file_name.is_pure or wheel.builds):
        return wheel.record.torch.minor
    return requirements.only_minor(str(wheel.torch_range()))


def _read_rows(given: str) -> list[Row]:
    return [Row.from_json(each) for each in document.read(given).rows]


def _differing(pairs: Iterable[tuple[str, object, object]]) -> list[str]:
    return [
        f"{what} {ours} where the plan has {theirs}"
        for what, ours, theirs in pairs
        if ours != theirs
    ]


def _cell_differences(built: Cell, planned: Cell, *, pure: bool) -> list[str]:
    """How the built cell differs from the planned one.

    A record may know more than the plan did: Python's patch, or the compiler's version.
    """
    pairs: list[tuple[str, object, object]] = [
        ("Python", replace(built.python, patch=""), replace(planned.python, patch="")),
        ("torch", built.torch.public_version, planned.torch.public_version),
        ("the variant", built.variant, planned.variant),
        ("the platform", built.platform, planned.platform),
    ]
    ours, theirs = (f"{cell.compiler}.".replace("-", ".") for cell in (built, planned))
    if not (pure or ours.startswith(theirs) or theirs.startswith(ours)):
        pairs.append(("the compiler", built.compiler, planned.compiler))
    return _differing(pairs)


def _build_differences(wheel: WheelInfo, row: Row) -> list[str]:
    """Why the row is no part of this wheel, where one of them is merged."""
    if not (wheel.builds and row.merged):
        kinds = [
            "one build" if not each else "merged builds" for each in (wheel.builds, row.merged)
        ]
        return [f"{kinds[0]} where the plan has {kinds[1]}"]
    cells = (each.record.cell for each in wheel.builds)
    return min((_cell_differences(each, row.cell, pure=False) for each in cells), key=len)


def _name_differences(package: Package, row: Row) -> list[str]:
    name = canonicalize_name(row.distribution_name or row.project_name or package.project)
    public = Version(package.version.public)
    try:
        version: Version | str = Version(row.version) if row.version else public
    except InvalidVersion:
        version = row.version
    pairs = [("the name", package.project, name), ("the version", public, version)]
    if package.wheel and row.local_label:
        pairs.append(("the label", package.version.local or "(none)", row.local_label.lower()))
    return _differing(pairs)


def _differences(package: Package, row: Row, rows: Sequence[Row]) -> list[str]:
    """Why the file is not this row's: by the artifact's folder in its path, else by the build
    record, else by the file name.

    A source distribution is of every row of its version, whichever artifact it came in.
    """
    found, wheel, folders = _name_differences(package, row), package.wheel, package.path.parts
    if wheel and (wheel.builds or row.merged):
        return found + _build_differences(wheel, row)
    if wheel is None or row.artifact_name in folders:
        return found
    if other := next((each for each in rows if each.artifact_name in folders), None):
        return found + _differing([("the artifact", other.artifact_name, row.artifact_name)])
    if wheel.record:
        return found + _cell_differences(wheel.record.cell, row.cell, pure=wheel.file_name.is_pure)
    if found or wheel.file_name.is_pure or fnmatch.fnmatch(wheel.path.name, row.wheel_name):
        return found
    return _differing([("the file name", wheel.path.name, row.wheel_name)])


def _rows_of(package: Package, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if not _differences(package, row, rows)]


def _nearest(packages: Iterable[Package], among: Sequence[Row], rows: Sequence[Row]) -> str:
    """A sentence on what differs in the file and the row that are most alike, or ''."""
    pairs = [(each, _differences(each, row, rows)) for each in packages for row in among]
    if not pairs:
        return ""
    package, found = min(pairs, key=lambda pair: len(pair[1]))
    return f" {package.filename} has {', and '.join(found)}."


def _keep_planned(batch: Batch, options: BatchOptions) -> None:
    rows = _read_rows(options.matrix)
    wanted = [
        row
        for row in rows
        if row.publish
        and _is_chosen(options, (row.cell.variant, *row.cuda_minors), row.cell.torch.minor)
    ]
    if not wanted:
        raise NoMatchError(
            f"None of the matrix's {len(rows)} rows is marked for publishing and chosen.",
            fix="Check each row's `publish`, and the options variant and torch-version.",
        )
    for package in batch.packages:
        batch.rows[package.path] = _rows_of(package, rows)
        if not batch.rows[package.path]:
            report.warning(
                f"{batch.name(package.path)} is of no planned row, and is left out."
                + _nearest([package], rows, rows)
            )
    strays = [each for each in batch.packages if each.wheel and not batch.rows[each.path]]
    batch.packages = [
        each for each in batch.packages if any(row in wanted for row in batch.rows[each.path])
    ]
    if options.only == "sdist":
        return
    served = [row for each in batch.packages if each.wheel for row in batch.rows[each.path]]
    batch.problems += [
        f"The planned cell {row.name} has no wheel {row.wheel_name}."
        f"{_nearest(strays, [row], rows)} Build it as planned, or take it out of the matrix."
        for row in wanted
        if row not in served
    ]


def _audit(batch: Batch, package: Package, options: BatchOptions) -> None:
    report.progress(package.filename)
    waived = tuple(name for name in options.waive if name != MIXED_VERSIONS)
    try:
        found = audit.audit(package.path, audit.Expectations(waived=waived))
    except (BadInputError, RefusedError) as error:
        batch.add_error(error)
        return
    batch.blame(package, map(str, found.errors))
    found.log_waivers()
    if found.waivers:
        batch.waived[batch.name(package.path)] = found.waivers
    for warning in found.warnings:
        report.warning(f"{package.filename}: {warning}")
    if found.facts.pure or found.facts.stable_abi or found.torch.served or found.builds:
        batch.portable.add(package.path)


def _event_problems(wheel: WheelInfo) -> Iterator[str]:
    """No waiver applies, since such a wheel may lack most of what a release has."""
    if wheel.record and wheel.record.only_for:
        yield (
            f"An override for the event {wheel.record.only_for} changed its build, so it is never "
            "published. Build it in the run that publishes."
        )


def _check_versions(batch: Batch, options: BatchOptions) -> None:
    for mixed in mixed_versions.describe((each.project, each.version) for each in batch.packages):
        finding = f"[{MIXED_VERSIONS}] {batch.folder} holds more than one version of {mixed}."
        if MIXED_VERSIONS in options.waive:
            report.notice(f"waived: {finding}")
        else:
            batch.problems.append(
                f"{finding} Remove what an earlier build left there. To publish them all, pass "
                f"--waive {MIXED_VERSIONS}."
            )


def collect(options: BatchOptions) -> Batch:
    """Find, choose and audit the files to publish."""
    batch = Batch(folder_of(options))
    paths = _find(batch.folder, options.only)
    for path in paths:
        try:
            batch.packages.append(packages.read(path))
        except BadInputError as error:
            batch.add_error(error)
    if options.matrix:
        _keep_planned(batch, options)
    else:
        batch.packages = [
            each
            for each in batch.packages
            if _is_chosen(options, _served(each), _built_minor(each.wheel) if each.wheel else "")
        ]
    _check_versions(batch, options)
    if options.only == "sdist" and not batch.packages and not batch.problems:
        raise NoMatchError(
            f"{batch.folder} holds no source distribution{' of the plan' if paths else ''}.",
            fix="Build one with build-sdist or `wheels --sdist`, or check --packages-dir.",
        )
    only_sources_left = any(path.suffix == ".whl" for path in paths) and not any(
        each.wheel for each in batch.packages
    )
    if (not batch.packages or only_sources_left) and not batch.problems:
        raise NoMatchError(
            f"{batch.folder} holds no wheel{' of that variant and torch' if paths else ''}.",
            fix="Check --variant and --torch-version." if paths else "Check --packages-dir.",
        )
    for package in batch.packages:
        if package.wheel:
            batch.blame(package, _event_problems(package.wheel))
            _audit(batch, package, options)
    return batch
