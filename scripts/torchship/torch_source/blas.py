"""BLAS and LAPACK for torch. They are linked statically, since its wheel is not repaired."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torchship.core import files, process
from torchship.environment.prefix import Environment
from torchship.environment.spec import package_name
from torchship.model.cell import Platform

_OWN_CHOICES = {"mkl", "mkl-devel", "nomkl", "openblas", "libopenblas", "blas", "blas-devel"}
# All that LAPACK's solvers take from libgfortran, whose archive cannot go into a shared library.
_CONCATENATE = """\
#include <stddef.h>

__attribute__((weak, visibility("hidden"))) void _gfortran_concat_string(
    size_t size, char *joined, size_t left_size, const char *left, size_t right_size,
    const char *right) {
  for (size_t i = 0; i < size; i++)
    joined[i] = i < left_size ? left[i] : i - left_size < right_size ? right[i - left_size] : ' ';
}
"""


@dataclass(frozen=True)
class Blas:
    """The BLAS that torch is built with.

    `name` is the value of torch's BLAS variable, and empty if the user has chosen.
    """

    name: str = ""
    packages: tuple[str, ...] = ()

    def prepare(self, environment: Environment) -> dict[str, str]:
        """The build's variables. With BLAS set, torch stops if it cannot find that library."""
        if self.name != "OpenBLAS":
            return {"BLAS": self.name} if self.name else {}
        # CMake would take the shared library that lies beside the real archive.
        root = environment.prefix / "var" / "static-openblas"
        source, compiled = root / "concatenate.c", root / "concatenate.o"
        files.write_text(source, _CONCATENATE)
        variables = environment.variables()
        compiler = shlex.split(variables.get("CC") or "cc")
        process.capture(
            [*compiler, "-O2", "-fPIC", "-c", source, "-o", compiled], env=variables
        ).check("Compiling a part of the static OpenBLAS", fix="Set BLAS in `environment`.")
        inputs = f'"{environment.prefix}/lib/libopenblas.a" "{compiled}" -lpthread -lm'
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
    return Blas("OpenBLAS", ("openblas",))
