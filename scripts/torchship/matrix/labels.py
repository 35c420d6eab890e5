"""A wheel's local label: one of three words, or a template that a cell fills in."""

from __future__ import annotations

import difflib
import re

from packaging.version import Version

from torchship.core.errors import BadInputError, nearest
from torchship.model.cell import Cell

WORDS = {"none": "", "variant": "{variant}", "torch": "{variant}.torch{torch_major}.{torch_minor}"}
_FIELDS = ("variant", "cuda_major", "cuda_minor", "torch_major", "torch_minor", "torch_patch")
_FIELD = re.compile(r"\{([^{}]*)\}")
# Installers read other separators, and a number's leading zeros, as another spelling.
_PART = r"(?!0\d+(?:\.|$))[A-Za-z0-9]+"
_LABEL = re.compile(rf"{_PART}(?:\.{_PART})*")


def fields(template: str) -> set[str]:
    return set(_FIELD.findall(template))


def _require_valid(label: str, template: str) -> None:
    if not _LABEL.fullmatch(label):
        raise BadInputError(
            f"local-label: {template!r} gives no valid label.",
            fix="Use letters, digits and fields, with single dots between them, as in "
            "pt{torch_major}{torch_minor}{variant}. Leave out the +, and start no number with 0.",
        )


def checked(text: str) -> str:
    """The option's value: one of WORDS, or a sound template."""
    if text.lower() in WORDS:
        return text.lower()
    if unknown := sorted(fields(text) - {*_FIELDS}):
        raise BadInputError(
            f"local-label: {text!r} has the unknown field {{{unknown[0]}}}.",
            fix="The fields are " + ", ".join(f"{{{each}}}" for each in _FIELDS) + ".",
        )
    _require_valid(_FIELD.sub("x", text), text)
    if not fields(text) and difflib.get_close_matches(text.lower(), WORDS, cutoff=0.75):
        raise BadInputError(
            f"local-label: {text!r} is not a known choice.", fix=nearest(text, list(WORDS))
        )
    return text


def filled(template: str, cell: Cell, variant: str) -> str:
    """The cell's label. `variant` is what its wheel calls the variant."""
    if not template:
        return ""
    torch = Version(cell.torch.public_version)
    known: dict[str, object] = {
        "variant": variant,
        "torch_major": torch.major,
        "torch_minor": torch.minor,
        "torch_patch": torch.micro,
    }
    if cell.variant.kind == "cuda":
        known |= zip(("cuda_major", "cuda_minor"), cell.variant.version, strict=False)
    if lacking := sorted(fields(template) - known.keys()):
        raise BadInputError(
            f"local-label: {template!r} has {{{lacking[0]}}}, but {cell.name} has no CUDA.",
            fix=f'Give it its own local-label in overrides, by select = "variant:{cell.variant}".',
        )
    label = template.format_map(known)
    _require_valid(label, template)
    return label
