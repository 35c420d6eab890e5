"""One wheel for the minors of a CUDA major: which minors it serves, and which one builds it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import Version

from torchship.core import values
from torchship.core.errors import BadInputError
from torchship.model.accelerators import CUDA
from torchship.model.cell import Variant
from torchship.model.gpu import GpuArchitecture
from torchship.model.row import Claim, Row
from torchship.platforms.common import cuda


def check_claims(claims: Sequence[Claim]) -> None:
    if "cuda-major" in claims and (wider := {"pure", "any-variant"} & set(claims)):
        raise BadInputError(
            f"build-once has cuda-major, which says that the wheel is compiled for one CUDA "
            f"major, and {min(wider)}, which says that it is not.",
            fix="Keep one of the two.",
        )


def _asked(
    row: Row, architectures: Sequence[str], minors: Sequence[Variant]
) -> Sequence[GpuArchitecture]:
    own = row.environment.get(CUDA.architecture_variable) or row.settings.get("cuda-architectures")
    # torch knows a few words more than we do.
    with suppress(BadInputError):
        texts = values.convert(own, tuple[str, ...]) if own else architectures
        texts = cuda.spelled_out(texts, minors, row.cell.platform)
        return [each for each in GpuArchitecture.parse_list(texts) if each.kind == "cuda"]
    return ()


def builder(group: Sequence[Row], architectures: Sequence[str]) -> Row:
    """The row that builds for the group, with the minors that its wheel serves.

    That is the oldest minor that compiles every architecture, since a newer toolkit may need newer
    libraries and drivers. A cell that is not published is only tested.
    """

    def standing(row: Row) -> tuple[bool, ...]:
        return row.may_fail, row.is_trial, not row.publish

    def age(row: Row) -> tuple[object, ...]:
        return Version(row.cell.torch.public_version), row.cell.python

    best = min(map(standing, group))
    served = sorted((row for row in group if standing(row) == best), key=age)
    first, minors = served[0], tuple(sorted({row.cell.variant for row in served}))
    needed = _asked(first, architectures, minors)
    needed = needed or cuda.default_architectures(minors, first.cell.platform)
    toolkits = [minor for minor in minors if all(cuda.compiles(minor, each) for each in needed)]
    toolkits = [minor for minor in toolkits if cuda.accepts(minor, first.cell.compiler)]
    # Where none is known to fit, the newest is the best chance, and its build says what is wrong.
    toolkits = toolkits or [minors[-1]]
    able = [row for row in served if age(row) == age(first) and row.cell.variant in toolkits]
    if not able:
        cell = first.cell
        raise BadInputError(
            f"One wheel for {', '.join(map(str, minors))} needs CUDA {toolkits[0].number}. It must "
            f"be built on torch {cell.torch.public_version} and Python {cell.python}, for which "
            f"the matrix has no {toolkits[0]}.",
            fix="Drop that torch or Python, or the newer variants, or one claim of build-once.",
        )
    return replace(min(able, key=lambda row: row.cell.variant), cuda_minors=minors)
