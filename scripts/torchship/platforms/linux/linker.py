"""What a build with conda-forge's compilers links besides its own objects."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from torchship.compile_cache.guest.compiling import survey
from torchship.core import process, threads
from torchship.core.errors import BadInputError
from torchship.platforms.interfaces import BuildSite

HERE = Path(__file__).parent
_COMPAT = "libtorchship_compat.a"
# Self-contained parts of libstdc++ that changed, or were added, after gcc 8.
_STATIC_MEMBERS = (
    "eh_ptr.o",
    "condition_variable.o",
    "fs_dir.o",
    "fs_ops.o",
    "fs_path.o",
    "floating_to_chars.o",
)
_COMPAT_PARTS = 3


def script(site: BuildSite) -> list[str]:
    """The lines of the `ld` that a shared library is linked with."""
    paths = {"real_ld": site.prefix / "bin" / "ld", "compat": site.folder / _COMPAT}
    settings = " ".join(f"{name}={shlex.quote(str(path))}" for name, path in paths.items())
    clang = site.variables.get("CC") == str(site.prefix / "bin" / "clang")
    guest = [site.prefix / "bin" / "python", "-IS", HERE / "guest/link_openmp.py"]
    guest += [site.prefix, site.folder / "openmp", HERE / "data/openmp_adapter.c"]
    link_openmp = f'link_openmp() {{ exec {shlex.join(map(str, guest))} "$@"; }}'
    return [
        f"{settings} clang={str(clang).lower()}",
        link_openmp,
        (HERE / "data/ld.sh").read_text(),
    ]


def make_compat_library(site: BuildSite, variables: Mapping[str, str]) -> None:
    """See data/libstdcxx_compat.cpp."""
    folder = site.folder / "compat"
    folder.mkdir()
    shutil.copyfile(HERE / "data/libstdcxx_compat.cpp", folder / "compat.cpp")
    # These compiles are not the project's, so they stay out of its hit rate.
    quiet = {**variables, survey.OWN_VARIABLE: "1"}

    def run(*argv: str | Path) -> str:
        finished = process.capture(argv, cwd=folder, env=quiet)
        return finished.check("Preparing libstdc++ for manylinux", error=BadInputError).stdout

    flags = [
        "-std=c++2a",
        "-O2",
        "-fPIC",
        "-w",
        f"-D_GLIBCXX_USE_CXX11_ABI={int(site.cxx11_abi)}",
    ]
    threads.each(
        lambda n: run(
            site.folder / "bin" / "c++", *flags, f"-DPART={n}", "-c", "compat.cpp", "-o", f"{n}.o"
        ),
        range(_COMPAT_PARTS),
    )
    archiver = site.prefix / "bin" / "ar"
    static = run(*shlex.split(site.variables["CXX"]), "-print-file-name=libstdc++.a").strip()
    if members := set(_STATIC_MEMBERS).intersection(run(archiver, "t", static).split()):
        run(archiver, "x", static, *members)
        # Their debug information is many times their code.
        run(archiver.with_name("strip"), "--strip-debug", *members)
    run(archiver, "rcD", site.folder / _COMPAT, *sorted(path.name for path in folder.glob("*.o")))
