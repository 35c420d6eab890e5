"""Decides which files compile with a precompiled torch header."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path

from torchship.compile_cache.blank_headers import USES_PYTHON
from torchship.core import file_tree

WHOLE_API = "torch/torch.h"
_LARGE_HEADERS = (WHOLE_API, "torch/extension.h", "torch/script.h", "torch/all.h", "ATen/ATen.h")
# Making a header costs gcc what it then saves in three files, and clang in one and a half.
_WORTH_IT_FROM = {"clang": 3, "gcc": 6}
# Files that likely need other blank headers than the rest, and so a precompiled one of their own.
_NEEDS = (USES_PYTHON, re.compile(rb"\b(?:nn|optim|data|serialize)::"))
_FIRST_INCLUDE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|//[^\n\\]*+(?=\n)|/\*.*?\*/)*+#[ \t]*include[ \t]*[<\"]([^>\"\n]+)",
    re.DOTALL,
)


def first_include(source: bytes) -> str:
    """The header that a file includes before it does anything else, or ''."""
    found = _FIRST_INCLUDE.match(source)
    return found[1].decode(errors="replace") if found else ""


def plan(root: Path, family: str, mode: str, *, unties: bool) -> dict[str, str]:
    """The header to precompile for each source file, by real path.

    It follows from the sources alone, so a build takes the same path whatever is cached. The
    largest file gets none: it starts first, and keeps a core busy while the header is made.
    """
    chosen = _candidates(root, family, mode, unties)
    if len(chosen) > 2:
        chosen[max(sorted(chosen), key=os.path.getsize)] = ""
    return chosen


def _candidates(root: Path, family: str, mode: str, unties: bool) -> dict[str, str]:
    if mode == "never" or (mode == "auto" and family not in _WORTH_IT_FROM):
        return {}
    first: dict[str, tuple[str, object]] = {}
    # A build may compile a file from any folder, even an environment.
    for path in file_tree.walk(root, skips=lambda _: False):
        if path.suffix in (".cpp", ".cc", ".cxx") and path.is_file():
            text = path.read_bytes()
            needs = next((each for each in _NEEDS if unties and each.search(text)), None)
            first[str(path.resolve())] = first_include(text[:16384]), needs
    if mode == "always":
        return dict.fromkeys(first, WHOLE_API)
    uses = Counter(first.values())
    return {
        path: header
        for path, (header, needs) in first.items()
        if header in _LARGE_HEADERS and uses[header, needs] >= _WORTH_IT_FROM[family]
    }
