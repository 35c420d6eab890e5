"""The name of every finding, by which it is printed and waived."""

from __future__ import annotations

from typing import Literal

# docs/commands/audit-wheel.md describes each. The builder reports the two `missing-` ones itself,
# and the tests `gil`.
FindingName = Literal[
    "abi3",
    "against-torch",
    "any-python",
    "binary",
    "build-record",
    "cuda-major",
    "cxx-runtime",
    "device-code",
    "exec-stack",
    "forbidden-symbols",
    "gil",
    "instruction-set",
    "lfs-pointer",
    "libraries",
    "macos-version",
    "manylinux",
    "metadata",
    "missing-extension",
    "missing-files",
    "name",
    "openmp",
    "platform",
    "pure",
    "purelib",
    "python-library",
    "record",
    "rpath",
    "signature",
    "soname-copies",
    "stable-abi",
    "stray-package",
    "symbols",
    "symlink",
    "tags",
    "torch",
    "variant",
]
