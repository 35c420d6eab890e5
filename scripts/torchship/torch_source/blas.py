"""BLAS and LAPACK for torch. They are linked statically, since its wheel is not repaired."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.core import files
from torchship.core.errors import NoMatchError
from torchship.environment.spec import package_name
from torchship.model.cell import Platform

_OWN_CHOICES = {"mkl", "mkl-devel", "nomkl", "openblas", "libopenblas", "blas", "blas-devel"}


@dataclass(frozen=True)
class Blas:
    """`name` is the value of torch's BLAS variable, and empty if the user has chosen."""

    name: str = ""
    packages: tuple[str, ...] = ()

    def prepare(self, prefix: Path) -> dict[str, str]:
        """The build's variables. With BLAS set, torch stops if it cannot find that library."""
        if self.name != "OpenBLAS":
            return {"BLAS": self.name} if self.name else {}
        if not (fortran := next(prefix.rglob("libgfortran.a"), None)):
            raise NoMatchError(
                "conda-forge's gfortran has no libgfortran.a, which a static OpenBLAS needs.",
                fix="Name openblas in `packages`, and have it wherever this torch is used.",
            )
        # CMake would take the shared library that lies beside the real archive.
        root = prefix / "var" / "static-openblas"
        inputs = f'"{prefix}/lib/libopenblas.a" "{fortran}" -lpthread -lm'
        files.write_text(root / "lib" / "libopenblas.a", f"GROUP({inputs})\n")
        return {"BLAS": self.name, "OpenBLAS_ROOT": str(root)}


def choose_blas(
    platform: Platform, packages: Sequence[str], environment: Mapping[str, str]
) -> Blas:
    named = set(map(package_name, packages))
    if "BLAS" in environment or named & _OWN_CHOICES:
        return Blas()
    if platform.architecture == "x86_64":
        return Blas("MKL", ("mkl-static", "mkl-include"))
    return Blas("OpenBLAS", ("openblas", "gfortran"))
