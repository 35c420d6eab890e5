"""Whether a binary that uses NumPy's C API was compiled for the NumPy that is installed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from torchship.doctor.binary_reader import BinaryReader
from torchship.doctor.installation import Installation
from torchship.doctor.verdict import Problem
from torchship.wheelfile.contents import Binary

# The texts that NumPy's headers leave in a binary, and those of pybind11, which has its own copy.
_TEXTS = re.compile(rb"numpy\._?core(?:\._multiarray_umath|\.multiarray)?(?=\0)")
_FLOOR = re.compile(rb"C-API version 0x%x \(NumPy (\d\.\d{1,3})\)")


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:2]))


def _problem(name: str, constants: bytes, installed: str) -> Problem | None:
    """What is wrong between one binary and the installed NumPy.

    pybind11 asks for NumPy only on first use, so the import then works.
    """
    if b"_ARRAY_API\0" not in constants:
        return None
    modules = _TEXTS.findall(constants)
    on_import = any(each.endswith(b"umath") for each in modules)
    if not installed:
        text = f"{name} needs NumPy, which is not installed"
        return Problem("old-numpy", text) if on_import else None
    if _numbers(installed) >= (2,) and modules and not any(b"._core" in e for e in modules):
        text = f"{name} was compiled for NumPy 1, and NumPy {installed} is installed"
        return Problem("new-numpy", text, "misfit" if on_import else "risk")
    floor = _FLOOR.search(constants)
    if floor and _numbers(needed := floor[1].decode()) > _numbers(installed):
        text = f"{name} needs NumPy {needed} or newer, and {installed} is installed"
        return Problem("old-numpy", text)
    return None


def of_package(
    found: Iterable[Binary], reader: BinaryReader, installation: Installation
) -> Iterator[Problem]:
    """A package's problems with NumPy, one of each kind.

    Only an extension module is sure to ask for NumPy as it loads.
    """
    first: dict[tuple[str, str], Problem] = {}
    for each in found:
        if "PyCapsule_GetPointer" in each.linking.imports:
            constants = reader.constants(each.member, reader.package.libraries[each.member])
            if problem := _problem(each.member, constants, installation.numpy):
                problem = problem if each.is_extension else replace(problem, level="risk")
                first.setdefault((problem.cause, problem.level), problem)
    yield from first.values()


def of_torch(bindings: Path, installation: Installation) -> Iterator[Problem]:
    """torch's problems with NumPy.

    torch imports with any NumPy or none, but may then not convert arrays.
    """
    if installation.numpy:
        constants = BinaryReader(installation.torch, installation).constants(
            bindings.name, bindings
        )
        if problem := _problem("it", constants, installation.numpy):
            yield replace(problem, text=f"{problem.text}, so it converts no arrays", level="risk")
