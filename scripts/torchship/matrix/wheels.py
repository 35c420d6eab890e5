"""Turns cells into rows: which cells share a wheel, what it is called, and which is published."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from torchship.builder.commands import SdistOptions
from torchship.core import report
from torchship.core.errors import BadInputError
from torchship.matrix import cuda_major, labels, merging
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.identity import Identity
from torchship.matrix.overrides import Overrides
from torchship.model.cell import Cell
from torchship.model.row import Claim, Row


def _claim(options: MatrixOptions, cell: Cell) -> tuple[Claim, ...]:
    cuda_major.check_claims(options.build_once)
    if "pure" in options.build_once:
        return ("pure",)
    void = {
        # Free-threaded Python cannot load an abi3 module.
        "abi3": cell.python.free_threaded or "any-python" in options.build_once,
        "cuda-major": cell.variant.kind != "cuda",
    }
    # A merged wheel holds one build for each CUDA major.
    implied: list[Claim] = ["cuda-major"] if "cuda" in options.merge else []
    return tuple(e for e in dict.fromkeys((*options.build_once, *implied)) if not void.get(e))


def _variant_name(options: MatrixOptions, cell: Cell) -> str:
    """What the wheel's label and name call its variant."""
    return cell.variant.major if "cuda-major" in _claim(options, cell) else str(cell.variant)


def _template(style: str | None, options: MatrixOptions) -> str:
    claims = set(options.build_once)
    if style is None:
        axes = options.axes
        named = bool(axes.variant or axes.live_variants) and "any-variant" not in claims
        is_single = len(axes.variant) < 2 and set(axes.live_variants) <= {"cpu"}
        named &= not ("cuda" in options.merge or (options.merge and is_single))
        style = "variant" if named else "none"
    if style == "torch" and claims & {"pure", "stable-abi"}:
        style = "variant"
    return labels.WORDS.get(style, style)


def warn_of_pure_labels(rows: Sequence[Row], options: MatrixOptions) -> None:
    """Warn of a pure wheel with a local label.

    Naming a variant only to test on it also brings the default label.
    """
    found = sorted({f"+{row.local_label}" for row in rows if row.publish and row.local_label})
    if found and "pure" in options.build_once and options.cells.local_label is None:
        report.warning(
            f"The pure wheel is labelled {' and '.join(found)}, which PyPI refuses. For one wheel "
            'that is tested on each variant, set local-label = "none". To keep the labels, set '
            'it to "variant".'
        )


def _other_tags(row: Row, wheel: Path) -> tuple[str, str] | None:
    """What the wheel is that its row did not expect, and the claim that says so."""
    tags = parse_wheel_filename(wheel.name)[3]
    if "pure" in row.claim:
        return None
    if all(tag.platform == "any" and tag.interpreter.startswith("py") for tag in tags):
        return "is pure", "pure"
    for_all = all(tag.abi == "abi3" or tag.interpreter.startswith("py") for tag in tags)
    if for_all and not {"abi3", "any-python"} & {*row.claim} and not row.cell.python.free_threaded:
        return "serves many Pythons", "abi3"
    return None


def warn_of_other_tags(built: Iterable[tuple[Row, Path]]) -> None:
    """Warn of a wheel that serves more Pythons than its row expected.

    Otherwise the first sign would be a release that is refused for two files of one name.
    """
    found = {other: (row, wheel) for row, wheel in built if (other := _other_tags(row, wheel))}
    for (what, claim), (row, wheel) in found.items():
        claims = json.dumps([claim] if claim == "pure" else [*row.claim, claim])
        report.warning(
            f"{wheel.name} {what}, but the plan has one wheel for each Python. Those would get "
            f"one name, and only one could be published. Set build-once = {claims}."
        )


def row_of(
    cell: Cell, options: MatrixOptions, overrides: Overrides, identity: Identity, *, nightly: bool
) -> Row:
    """The row that builds and tests this cell alone."""
    settings = overrides.settings(cell)
    # Beside releases, a nightly is there to be tested.
    is_extra = cell.word == "nightly" and any(
        s.word != "nightly" for s in options.axes.torch_version
    )
    publish = not is_extra if settings.publish is None else settings.publish
    claim, variant = _claim(options, cell), _variant_name(options, cell).replace(".", "-")
    settings = replace(
        settings,
        distribution_name=settings.distribution_name.replace("{variant}", variant),
        nightly_name=settings.nightly_name.replace("{variant}", variant),
    )
    template = _template(settings.local_label, options)
    return Row(
        cell=cell,
        project_name=identity.name,
        distribution_name=settings.name(cell, nightly=nightly),
        version=identity.version,
        local_label=labels.filled(template, cell, _variant_name(options, cell)),
        label_names_torch="torch_minor" in labels.fields(template),
        environment=settings.environment,
        claim=claim,
        publish=publish and not (settings.allow_failure or settings.only_for),
        runner=settings.build_runner(cell),
        checks=(settings.check(cell),),
        may_fail=settings.allow_failure,
        settings=settings.build,
        only_for=settings.only_for,
        cuda_minors=(cell.variant,) if "cuda-major" in claim else (),
    )


def _axes(row: Row) -> dict[str, object]:
    """What makes this row's wheel differ from another's, given its claim."""
    cell = row.cell
    if "pure" in row.claim:
        return {"environment": row.changes}
    variant = cell.variant.major if row.cuda_minors else cell.variant
    return {
        "python-version": bool({"abi3", "any-python"} & {*row.claim}) or cell.python,
        "torch-version": "stable-abi" in row.claim or cell.torch.public_version,
        "variant": "any-variant" in row.claim or variant,
        "compiler": cell.compiler,
        "platform": cell.platform,
        "environment": row.changes,
    }


def _file(row: Row) -> tuple[str, ...]:
    name = canonicalize_name(row.distribution_name or row.project_name)
    # To an installer, a label's capitals make no other version.
    return name, row.wheel_name.partition("-")[2].lower()


def _seniority(row: Row) -> tuple[Any, ...]:
    cell = row.cell
    elsewhere = cell.platform.system != "linux"
    return row.may_fail, row.is_trial, elsewhere, Version(cell.torch.public_version), cell.python


def share(rows: Sequence[Row], architectures: Sequence[str] = ()) -> list[Row]:
    """Build each shared wheel on its oldest torch and Python, and test it on all its cells.

    A cell that is only a trial builds for no other. A pure wheel is built on Linux if it can be.
    A CUDA major's toolkit is chosen by the GPU `architectures`, unless a row has its own.
    """
    groups: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        groups[_file(row), tuple(_axes(row).values())].append(row)
    merged = []
    for group in groups.values():
        first = min(group, key=_seniority)
        if first.cuda_minors:
            first = cuda_major.builder(group, architectures)
        own = first.cell.compiler
        checks = [row.checks[0] for row in group if row.cell.compiler == own.on(row.cell.platform)]
        merged.append(replace(first, checks=tuple(checks)))
    return merged


_REMEDIES = {
    "variant": 'Set local-label = "variant", put {variant} in its template or in '
    "distribution-name, add cuda to merge",
    "torch-version": 'Set local-label = "torch" (for different minors), put {torch_minor} or '
    "{torch_patch} in its template, add torch to merge",
    "python-version": "List each Python minor once",
    "environment": "Give the cells one environment and the same build options, or different names",
    "cuda-minors": "Take cuda-major out of build-once, which cannot join rows made elsewhere",
}


def mark_for_publishing(rows: Sequence[Row], merge: Sequence[str] = ()) -> list[Row]:
    """Of rows that differ only by compiler the first is published. Other clashes are refused."""
    owners: dict[tuple[str, ...], Row] = {}
    marked = []
    for row in rows:
        file = (*_file(row), *merging.part_key(row, merge))
        owner = owners.setdefault(file, row) if row.publish else row
        ours, theirs = (_axes(e) | {"cuda-minors": e.cuda_minors} for e in (row, owner))
        differing = [key for key in _REMEDIES if ours.get(key) != theirs.get(key)]
        if "compiler" in ours and ours["compiler"] != theirs["compiler"]:
            differing = [key for key in differing if key not in ("environment", "cuda-minors")]
        if differing:
            raise BadInputError(
                f"{owner.name} and {row.name} would both be {row.wheel_name}.",
                fix=f"{_REMEDIES[differing[0]]}, or set publish = false for one in overrides.",
            )
        marked.append(replace(row, publish=row.publish and owner is row))
    return marked


def wants_sdist(sources: SdistOptions, matrix: MatrixOptions) -> bool:
    """Whether the run makes a source distribution.

    Wheels that are added to a release leave its source distribution as it is.
    """
    return sources.sdist and not matrix.missing_from


def mark_for_sdist(rows: Sequence[Row]) -> list[Row]:
    """One row makes the source distribution: a published one, and for the CPU if there is one."""
    chosen = min(
        rows,
        key=lambda row: (
            *(not row.sdist, not row.publish),
            # Only there do files keep their modes and their line ends.
            *(row.cell.platform.system != "linux", row.cell.variant.is_gpu),
        ),
        default=None,
    )
    return [replace(row, sdist=row is chosen) for row in rows]
