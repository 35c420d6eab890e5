"""Headers that stand before large ones which most files do not need, and bring only standard ones.

Those are Python's, pybind11's, and the modules, optimisers and data loaders of torch's C++ API.
"""

from __future__ import annotations

import re
from pathlib import Path

from torchship.compile_cache.guest.compiling.untie import FRONTEND
from torchship.core import files

# A guess from a source's text that it stays tied. It may cost time, but decides nothing else.
USES_PYTHON = re.compile(rb"\b(?:(?:py|pybind11|nb)::|PYBIND11_|Py(?!Init)[A-Z][a-z]+_|PyObject\b)")
# What the real ones include. Without them, a call such as abs(0.5) could mean another function.
_OF_PYTHON = """assert.h ctype.h errno.h inttypes.h limits.h math.h pthread.h stdarg.h stddef.h
    stdio.h stdlib.h string.h sys/select.h sys/stat.h sys/time.h sys/types.h time.h unistd.h
    wchar.h"""
_OF_PYBIND11 = f"""{_OF_PYTHON} algorithm array atomic cassert cstddef cstdint cstdio cstdlib
    cstring cxxabi.h exception forward_list functional iterator limits memory mutex new sstream
    stack stdexcept string thread tuple type_traits typeindex typeinfo unordered_map unordered_set
    utility vector"""
_OF_CONTAINERS = f"{_OF_PYBIND11} deque list map ostream set valarray"
# A group is used only where a compile could find the first of its headers.
_GROUPS = (
    {"Python.h": _OF_PYTHON},
    {"torch/python.h": _OF_CONTAINERS},
    {
        **dict.fromkeys(
            (f"pybind11/{name}.h" for name in ("pybind11", "functional", "operators", "pytypes")),
            _OF_PYBIND11,
        ),
        "pybind11/complex.h": f"{_OF_PYBIND11} complex",
        "pybind11/numpy.h": f"{_OF_PYBIND11} complex numeric",
        "pybind11/stl.h": _OF_CONTAINERS,
    },
    dict.fromkeys((FRONTEND, "torch/data.h", "torch/optim.h", "torch/serialize.h"), "queue"),
)
# As pyconfig.h does. It chooses the symbols of open() and its like.
_LARGE_FILES = ("#ifndef _FILE_OFFSET_BITS", "#define _FILE_OFFSET_BITS 64", "#endif")


def write(folder: Path, site_packages: Path) -> dict[str, str]:
    """Each group's first header, and the folder of that group."""
    folders = {}
    # What was shown of one torch's headers says nothing of another's.
    real = sorted((site_packages / "torch/include/torch").rglob("*.h"))
    torch = files.fingerprint([files.sha256(path) for path in real if path.is_file()])
    for number, group in enumerate(_GROUPS):
        folders[next(iter(group))] = str(own := folder / str(number))
        for name, standard in group.items():
            guard = "TORCHSHIP_BLANK_" + re.sub(r"\W", "_", name)
            includes = [f"#include <{each}>" for each in standard.split()]
            body = [*_LARGE_FILES * (FRONTEND not in group), *includes]
            body += [f"// {torch}"] * name.startswith("torch/")
            lines = (f"#ifndef {guard}", f"#define {guard}", *body, "#endif\n")
            files.write_text(own / name, "\n".join(lines))
    return folders
