"""The dependencies that are not torch's own. Its index keeps copies of them, which grow old."""

from __future__ import annotations

import re

from torchship.model.cell import Platform, Python
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.locate import Located

_OWN = re.compile(r"torch|triton|rocm|nvidia")
# A companion's other dependencies may need torch, or be built for one variant.
_OF_COMPANIONS = ("numpy", "pillow", "requests")


def requirements(found: Located, python: Python, platform: Platform, catalog: Catalog) -> list[str]:
    """The requirements that are not torch's own, of which its index keeps copies that grow old.

    What torch pins exactly was released with it, and so counts as its own.
    """
    needed = catalog.metadata.requirements(found.torch, python, platform)
    for _, wheel in found.companions:
        theirs = catalog.metadata.requirements(wheel, python, platform)
        needed += [each for each in theirs if each.name in _OF_COMPANIONS]
    return [
        f"{each.name}{each.specifier}"
        for each in needed
        if not (_OWN.search(each.name) or each.url or "==" in str(each.specifier))
    ]


def pypi_first(index: str, catalog: Catalog) -> dict[str, str]:
    """The variables that make uv ask PyPI before `index`. It asks the default index last."""
    return {
        "UV_INDEX": catalog.client.with_credentials(catalog.pypi_url),
        "UV_DEFAULT_INDEX": catalog.client.with_credentials(index),
    }
