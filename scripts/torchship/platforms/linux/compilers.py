"""The compilers as a build sees them: behind ccache, and blind to where the build runs."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from torchship.core import cache, files, process, threads
from torchship.core.errors import BadInputError
from torchship.model.cell import Compiler
from torchship.platforms.interfaces import BuildSite, CacheUse

HERE = Path(__file__).parent
# torch 2.14 needs C++20, and CUDA 12.4 takes no newer gcc.
DEFAULT_COMPILER_VERSIONS = {"gcc": "13", "clang": "20"}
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
_TOOLCHAIN_PACKAGES = (
    "gcc",
    "gxx",
    "clang",
    "libclang",
    "libllvm",
    "binutils",
    "cuda-nv",
    "conda-gcc",
)


def write_script(path: Path, *lines: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)
    return path


def _quoted(*words: object) -> str:
    return shlex.join(map(str, words))


class Wrappers:
    """Its files go in `folder`, which lies inside the environment, as the copied sources do.

    Paths relative to the working folder are then the same for any prefix and any checkout,
    and those are the paths that ccache hashes and that the compiler writes into binaries.
    """

    def __init__(self, compiler: Compiler, site: BuildSite) -> None:
        self._site = site
        self._folder = site.folder
        self._bin = site.folder / "bin"
        self._compat = site.folder / "libtorchship_compat.a"
        self._from_conda = compiler.family in ("gcc", "clang")
        self._ccache = self._find("ccache")
        self._cc = self._find(site.variables.get("CC") or "cc")
        self._cxx = self._find(site.variables.get("CXX") or "c++")
        self.usable = bool(self._cc and self._cxx) and compiler.family != "none"

    def _find(self, command: str) -> list[str]:
        try:
            words = [word for word in shlex.split(command) if word != "ccache" or word == command]
        except ValueError as error:
            raise BadInputError(f"{command!r}: {error}.", fix="Correct CC or CXX.") from error
        found = shutil.which(words[0], path=self._site.variables["PATH"]) if words else None
        return [found, *words[1:]] if found else []

    @property
    def family(self) -> str:
        return "clang" if self._cxx and "clang" in Path(self._cxx[0]).resolve().name else "gcc"

    @property
    def places(self) -> list[Path]:
        """The folders whose own paths must not reach an object. The first may be in the second."""
        return [self._site.root, self._site.prefix]

    def launch(self, *command: object, cached: bool = True) -> str:
        """A shell line that becomes `command`, through ccache, with the script's arguments."""
        return f'exec {_quoted(*(self._ccache if cached else ()), *command)} "$@"'

    def _wrap(self, names: tuple[str, ...], compiler: list[str]) -> Path:
        maps = [f"-ffile-prefix-map={self._site.prefix}=/environment"]
        maps.append(f"-ffile-prefix-map={self._site.root}=/source")
        flags = f'{_quoted(*maps)} "-fdebug-prefix-map=$PWD=."'
        linker = ["-B", f"{self._folder}/linker/"] if self._from_conda else []
        for name in names:
            script = write_script(
                self._bin / name,
                'case " $* " in',
                f'*" -c "*) {self.launch(*compiler)} {flags} ;;',
                f'*" -shared "*) exec {_quoted(*compiler, *linker)} "$@" ;;',
                f'*) exec {_quoted(*compiler)} "$@" ;;',
                "esac",
            )
        return script

    def _identity(self, extra: object) -> str:
        """A compiler's date differs on every machine, and its driver is not all of it."""
        if self._from_conda:
            packages = self._site.packages.items()
            hashes = [sha256 for name, sha256 in packages if name.startswith(_TOOLCHAIN_PACKAGES)]
            return files.fingerprint(sorted(hashes), extra)
        versions = [process.capture([*each, "--version"]).stdout for each in (self._cc, self._cxx)]
        return files.fingerprint(versions, files.sha256(Path(self._cxx[0])), extra)

    def _precompiling(self, headers: Mapping[str, str]) -> dict[str, str]:
        folder = self._folder / "headers"
        files.write_text(folder / "plan.json", json.dumps({"files": headers}))
        guest = [
            self._site.prefix / "bin" / "python",
            "-IS",
            HERE / "guest/precompile.py",
            folder / "plan.json",
        ]
        return {"CCACHE_PREFIX": str(write_script(folder / "run", f'exec {_quoted(*guest)} "$@"'))}

    def variables(self, headers: Mapping[str, str], salt: object) -> dict[str, str]:
        """What the build's environment gains. `salt` is whatever else shapes an object file."""
        if not self.usable:
            return {}
        if any(character.isspace() for character in str(self._folder)) and self._from_conda:
            raise BadInputError(
                f"Compilers cannot work from {self._site.prefix}, which holds a space.",
                fix="Choose a --prefix without one. The project's own path may have spaces.",
            )
        own = ("clang", "clang++") if self.family == "clang" else ("gcc", "g++")
        cc, cxx = self._wrap(("cc", own[0]), self._cc), self._wrap(("c++", own[1]), self._cxx)
        if self._from_conda:
            real = self._site.prefix / "bin" / "ld"
            settings_line = f"real_ld={_quoted(real)} compat={_quoted(self._compat)}"
            write_script(
                self._folder / "linker/ld", settings_line, (HERE / "data/ld.sh").read_text()
            )
        plain = [os.path.basename(path) for path, header in headers.items() if not header]
        identity = self._identity([salt, sorted(set(headers.values())), *plain])
        bases = dict.fromkeys([self._site.prefix, self._site.root])
        return {
            "CC": str(cc),
            "CXX": str(cxx),
            "PATH": f"{self._bin}{os.pathsep}{self._site.variables['PATH']}",
            # With caching off the build still goes through ccache, to give the very same bytes.
            "CCACHE_DIR": str(
                cache.COMPILED.folder() if self._site.cached else self._folder / "ccache"
            ),
            "CCACHE_BASEDIR": os.pathsep.join(map(str, bases))
            if self._from_conda
            else str(self._site.prefix),
            "CCACHE_COMPILERCHECK": f"string:{identity}",
            # Headers are hard links, so making any other environment changes their ctime.
            "CCACHE_SLOPPINESS": "include_file_ctime",
            "CCACHE_STATSLOG": str(self._folder / "ccache.log"),
            "CCACHE_TEMPDIR": str(self._folder / "tmp"),
            # torch would put a second ccache in front.
            "TORCH_NO_COMPILER_WRAPPER": "1",
            "CCACHE_CONFIGPATH": os.devnull,
            **(self._precompiling(headers) if headers else {}),
        }

    def make_compat_library(self, variables: Mapping[str, str]) -> None:
        """See data/libstdcxx_compat.cpp."""
        if not self._from_conda:
            return
        folder = self._folder / "compat"
        folder.mkdir()
        shutil.copyfile(HERE / "data/libstdcxx_compat.cpp", folder / "compat.cpp")
        # These compiles are not the project's, so they stay out of its hit rate.
        quiet = {name: value for name, value in variables.items() if name != "CCACHE_STATSLOG"}

        def run(*argv: str | Path) -> str:
            finished = process.capture(argv, cwd=folder, env=quiet)
            return finished.check("Preparing libstdc++ for manylinux", error=BadInputError).stdout

        flags = [
            "-std=c++2a",
            "-O2",
            "-fPIC",
            "-w",
            f"-D_GLIBCXX_USE_CXX11_ABI={int(self._site.cxx11_abi)}",
        ]
        threads.each(
            lambda n: run(
                self._bin / "c++", *flags, f"-DPART={n}", "-c", "compat.cpp", "-o", f"{n}.o"
            ),
            range(_COMPAT_PARTS),
        )
        archiver = self._site.prefix / "bin" / "ar"
        static = run(*self._cxx, "-print-file-name=libstdc++.a").strip()
        if members := set(_STATIC_MEMBERS).intersection(run(archiver, "t", static).split()):
            run(archiver, "x", static, *members)
            # Their debug information is many times their code.
            run(archiver.with_name("strip"), "--strip-debug", *members)
        run(archiver, "rcD", self._compat, *sorted(path.name for path in folder.glob("*.o")))

    def cache_use(self) -> CacheUse:
        log = self._folder / "ccache.log"
        counts = Counter(log.read_text(errors="replace").splitlines() if log.exists() else ())
        hits = counts["direct_cache_hit"] + counts["preprocessed_cache_hit"]
        return CacheUse(hits, counts["cache_miss"])
