"""Rows of a matrix as these steps get them: JSON text, perhaps edited by the user's filter."""

from __future__ import annotations

import re
from typing import Any

from torchship.core import documents
from torchship.core.errors import BadInputError


def parse_row(text: str) -> dict[str, Any]:
    # toJSON(matrix) is `null` in a job that has no matrix.
    row = documents.parse_json(text or "null", "cell")
    if not isinstance(row, dict | None):
        raise BadInputError("cell is not a JSON object.", fix="Pass `${{ toJSON(matrix) }}`.")
    return row or {}


def legal(text: object) -> str:
    """Text that can be part of a cache key, an artifact's name and a pattern for either."""
    return re.sub(r"[^A-Za-z0-9._+-]", "_", str(text))
