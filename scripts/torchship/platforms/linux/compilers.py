"""The compilers as a build sees them: behind ccache, and blind to where the build runs."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from torchship.core import cache, files, process
from torchship.core.errors import BadInputError
from torchship.model.cell import Compiler
from torchship.platforms.interfaces import BuildSite, CacheUse
from torchship.platforms.linux import linker

HERE = Path(__file__).parent
# torch 2.14 needs C++20, and CUDA 12.4 takes no newer gcc.
DEFAULT_COMPILER_VERSIONS = {"gcc": "13", "clang": "20"}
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
        own_linker = ["-B", f"{self._folder}/linker/"] if self._from_conda else []
        for name in names:
            script = write_script(
                self._bin / name,
                'case " $* " in',
                f'*" -c "*) {self.launch(*compiler)} {flags} ;;',
                f'*" -shared "*) exec {_quoted(*compiler, *own_linker)} "$@" ;;',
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
            write_script(self._folder / "linker/ld", *linker.script(self._site))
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

    def warm_up(self, variables: Mapping[str, str]) -> None:
        if self._from_conda:
            linker.make_compat_library(self._site, variables)

    def cache_use(self) -> CacheUse:
        log = self._folder / "ccache.log"
        counts = Counter(log.read_text(errors="replace").splitlines() if log.exists() else ())
        hits = counts["direct_cache_hit"] + counts["preprocessed_cache_hit"]
        return CacheUse(hits, counts["cache_miss"])
