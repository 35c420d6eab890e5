"""The compilers as a build sees them: behind ccache, and blind to where the build runs."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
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


# Where a compiler looks for headers by itself.
_CONDA_INCLUDES = (
    "include",
    "lib/gcc",
    "lib/clang",
    "*-linux-gnu/include",
    "*-linux-gnu/sysroot/usr/include",
    "targets/*/include",
)
_SYSTEM_INCLUDES = ("/usr/include", "/usr/local/include")
# Each would let ccache overlook a change, or put another program in the compiler's place.
_UNSAFE_SETTINGS = (
    "DEPEND",
    "IGNOREHEADERS",
    "HARDLINK",
    "NOHASHDIR",
    "NOCPP2",
    "COMPILER",
    "CC",
    "PREFIX",
)
_CPU_FLAG = re.compile(
    r"(?<![\w-])-m(?:(?:arch|cpu)=[\w.+-]+"
    r"|(?:avx|amx|sse[34]|ssse3|fma|f16c|bmi|popcnt|lzcnt|movbe|aes|vaes|pclmul|sha|gfni)[\w.-]*)"
)
_PROBE_FOLDERS = {"CMakeFiles", "meson-private"}


def write_script(path: Path, *lines: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)
    return path


def _quoted(*words: object) -> str:
    return shlex.join(map(str, words))


@dataclass(frozen=True)
class Nvcc:
    path: Path
    version: str
    takes_seed: bool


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
        self._plan = site.folder / "compiles" / "plan.json"
        self._calls = self._plan.with_name("calls")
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

    def _guest(self, script: Path, name: str, *arguments: object) -> Path:
        python = self._site.prefix / "bin" / "python"
        line = _quoted(python, "-IS", HERE / "guest" / name, *arguments)
        return write_script(script, f'exec {line} "$@"')

    def wrap(self, tool: str, script: Path) -> Path:
        return self._guest(script, "compile.py", self._plan, tool)

    def _write_plan(self, headers: Mapping[str, str], identity: str, nvcc: Nvcc | None) -> None:
        site = self._site
        searched = [path for glob in _CONDA_INCLUDES for path in sorted(site.prefix.glob(glob))]
        plan = {
            "tools": {"cc": self._cc, "c++": self._cxx, "nvcc": [nvcc and nvcc.path]},
            "nvcc_takes_seed": bool(nvcc and nvcc.takes_seed),
            "ccache": self._ccache,
            "identity": identity,
            "linker": ["-B", f"{self._folder}/linker/"] if self._from_conda else [],
            "prefix_maps": [
                f"-ffile-prefix-map={site.prefix}=/environment",
                f"-ffile-prefix-map={site.root}=/source",
            ],
            "forced": headers if site.precompiled_header == "always" else {},
            "searched": searched if self._from_conda else _SYSTEM_INCLUDES,
            "root": site.root,
            "prefix": site.prefix,
            "folder": site.folder,
            "calls": self._calls,
        }
        files.write_text(self._plan, json.dumps(plan, default=str))

    def _precompiling(self, headers: Mapping[str, str]) -> Path:
        plan = self._folder / "headers" / "plan.json"
        files.write_text(plan, json.dumps({"files": headers}))
        return self._guest(plan.with_name("run"), "precompile.py", plan)

    def _identity(self, extra: object) -> str:
        """A compiler's date differs on every machine, and its driver is not all of it."""
        if self._from_conda:
            packages = self._site.packages.items()
            hashes = [sha256 for name, sha256 in packages if name.startswith(_TOOLCHAIN_PACKAGES)]
            return files.fingerprint(sorted(hashes), extra)
        versions = [process.capture([*each, "--version"]).stdout for each in (self._cc, self._cxx)]
        return files.fingerprint(versions, files.sha256(Path(self._cxx[0])), extra)

    def variables(self, headers: Mapping[str, str], nvcc: Nvcc | None) -> dict[str, str]:
        """The build's environment, with the wrappers in place of its compilers."""
        if not self.usable:
            return dict(self._site.variables)
        if any(character.isspace() for character in str(self._folder)) and self._from_conda:
            raise BadInputError(
                f"Compilers cannot work from {self._site.prefix}, which holds a space.",
                fix="Choose a --prefix without one. The project's own path may have spaces.",
            )
        own = ("clang", "clang++") if self.family == "clang" else ("gcc", "g++")
        for tool, name in zip(("cc", "c++"), own, strict=True):
            self.wrap(tool, self._bin / tool)
            self.wrap(tool, self._bin / name)
        if self._from_conda:
            write_script(self._folder / "linker/ld", *linker.script(self._site))
        plain = [os.path.basename(path) for path, header in headers.items() if not header]
        # A precompiled header shapes the object, and belongs to one torch.
        salt = [nvcc.version if nvcc else "", self._site.torch if headers else ""]
        identity = self._identity([salt, sorted(set(headers.values())), *plain])
        bases = dict.fromkeys([self._site.prefix, self._site.root])
        self._write_plan(headers, identity, nvcc)
        unsafe = {f"CCACHE_{name}" for name in _UNSAFE_SETTINGS}
        return {
            **{name: value for name, value in self._site.variables.items() if name not in unsafe},
            "CC": str(self._bin / own[0]),
            "CXX": str(self._bin / own[1]),
            "PATH": f"{self._bin}{os.pathsep}{self._site.variables['PATH']}",
            # With caching off the build still goes through ccache, to give the very same bytes.
            "CCACHE_DIR": str(
                cache.COMPILED.folder() if self._site.cached else self._folder / "ccache"
            ),
            "CCACHE_BASEDIR": os.pathsep.join(map(str, bases))
            if self._from_conda
            else str(self._site.prefix),
            "CCACHE_COMPILERCHECK": f"string:{identity}",
            # Headers are put in place moments before the build, so their ctime is always new.
            "CCACHE_SLOPPINESS": "include_file_ctime",
            # How many threads nvcc gets depends on the moment, and changes no object.
            "CCACHE_IGNOREOPTIONS": "--threads=*",
            "CCACHE_STATSLOG": str(self._folder / "ccache.log"),
            "CCACHE_TEMPDIR": str(self._folder / "tmp"),
            # torch would put a second ccache in front.
            "TORCH_NO_COMPILER_WRAPPER": "1",
            "CCACHE_CONFIGPATH": os.devnull,
            **({"CCACHE_PREFIX": str(self._precompiling(headers))} if headers else {}),
        }

    def warm_up(self, variables: Mapping[str, str]) -> None:
        if self._from_conda:
            linker.make_compat_library(self._site, variables)

    def cache_use(self) -> CacheUse:
        log = self._folder / "ccache.log"
        counts = Counter(log.read_text(errors="replace").splitlines() if log.exists() else ())
        hits = counts["direct_cache_hit"] + counts["preprocessed_cache_hit"]
        return CacheUse(hits, counts["cache_miss"])

    def cpu_flags(self) -> tuple[str, ...]:
        """Those that the project's files were compiled with. What tries a flag out is left out."""
        found: set[str] = set()
        for line in self._calls.read_text().splitlines() if self._calls.exists() else ():
            sources, words = json.loads(line)
            own = (Path(each) for each in sources if Path(each).is_relative_to(self._site.root))
            if any(each.exists() and _PROBE_FOLDERS.isdisjoint(each.parts) for each in own):
                # Of several -march flags, the last one counts.
                flags = _CPU_FLAG.findall(" ".join(words))
                found.update({flag.partition("=")[0]: flag for flag in flags}.values())
        return tuple(sorted(found))
