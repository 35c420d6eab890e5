"""The compilers as a build sees them: behind ccache, and blind to where the build runs."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchship.compile_cache import blank_headers, wrapping
from torchship.compile_cache.calls import CallLog
from torchship.compile_cache.guest.compiling import ccache_variables
from torchship.compile_cache.guest.compiling.records import Plan
from torchship.compile_cache.wrapping import write_script
from torchship.core import file_tree, files, process
from torchship.core.errors import BadInputError
from torchship.model.cell import Compiler
from torchship.platforms.interfaces import BuildSite
from torchship.platforms.linux import linker

# torch 2.14 needs C++20, and CUDA 12.4 takes no newer gcc.
DEFAULT_COMPILER_VERSIONS = {"gcc": "13", "clang": "20"}
_COMPILER_PACKAGES = ("gcc", "gxx", "clang", "libclang", "libllvm", "binutils", "conda-gcc")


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
_C_FILE = re.compile(r"\.(c|cc|cpp|cxx|cu|h|hh|hpp|hxx|cuh|inl|inc|ipp)$")


def _python_headers(site: BuildSite) -> Path:
    """The folder of Python.h.

    A venv has none of its own, so the Python that it was made from is asked for them.
    """
    base = (site.prefix / "bin" / "python").resolve().parent.parent
    name = site.site_packages.parent.name
    return min((base / "include").glob(f"{name}*"), default=base / "include" / name)


def _asked_for(root: Path) -> list[str]:
    """The names of headers whose mere presence the project's files may test."""
    found: set[bytes] = set()
    # A project may be made an environment in place, so an environment's own files are read.
    for path in file_tree.walk(root, lambda folder: file_tree.is_environment(folder.parent)):
        is_c_file = _C_FILE.search(path.name) and path.is_file()
        if is_c_file and b"__has_include" in (text := path.read_bytes()):
            found.update(re.findall(rb'[<"]([\w/]+\.h)[>"]', text))
    return sorted(map(bytes.decode, found))


@dataclass(frozen=True)
class GpuCompiler:
    """nvcc, hipcc or icpx. `version` tells one from another. `takes_seed` is only nvcc's."""

    tool: str
    command: list[str]
    version: str
    takes_seed: bool = False


class Wrappers:
    """The scripts that stand for one build's compilers.

    Its files go in `folder`, which lies inside the environment, as the copied sources do.

    Paths relative to the working folder are then the same for any prefix and any checkout,
    and those are the paths that ccache hashes and that the compiler writes into binaries.
    """

    def __init__(self, compiler: Compiler, site: BuildSite) -> None:
        self._site = site
        self._folder = site.folder
        self._bin = site.folder / "bin"
        self.is_from_conda = compiler.family in ("gcc", "clang")
        self._ccache = self._find(["ccache"])
        self._cc, self._cxx = (
            self._find(wrapping.compiler_words(name, site.variables.get(name) or usual))
            for name, usual in (("CC", "cc"), ("CXX", "c++"))
        )
        self._plan = site.folder / "compiles" / "plan.json"
        self._wrappers: dict[str, str] = {}
        self.calls = CallLog(self._plan.with_name("calls"))
        self.usable = bool(self._cc and self._cxx) and compiler.family != "none"

    def _find(self, words: list[str]) -> list[str]:
        found = shutil.which(words[0], path=self._site.variables["PATH"]) if words else None
        return [found, *words[1:]] if found else []

    @property
    def family(self) -> str:
        return "clang" if self._cxx and "clang" in Path(self._cxx[0]).resolve().name else "gcc"

    def _guest(self, script: Path, module: str, argument: str) -> Path:
        return wrapping.write_wrapper(script, self._site.prefix, module, self._plan, argument)

    def wrap(self, tool: str, script: Path) -> Path:
        self._wrappers[tool] = str(script)
        return self._guest(script, "call", tool)

    def _python_links(self, headers: Path) -> dict[str, str]:
        """Make a neutral link to each folder that is named after the Python.

        Their names are short, since gcc prefers a header's real path if that is shorter.
        """
        links = {self._site.site_packages: self._folder / "site", headers: self._folder / "py"}
        for real, link in links.items():
            link.symlink_to(real)
        return {str(real): str(link) for real, link in links.items()}

    def _settings(self) -> dict[str, str]:
        """ccache's variables.

        Only our ccache gets these variables. The build's own environment has no password.
        """
        site, store = self._site, self._site.store
        bases = [site.prefix, site.root] if self.is_from_conda else [site.prefix]
        return {
            "CCACHE_DIR": str(store.local),
            "CCACHE_BASEDIR": os.pathsep.join(map(str, dict.fromkeys(bases))),
            "CCACHE_TEMPDIR": str(self._folder / "tmp"),
            "CCACHE_REMOTE_STORAGE": " ".join(store.remotes),
            **({"CCACHE_RESHARE": "1"} if store.exports_hits else {}),
        }

    def _write_plan(
        self, headers: Mapping[str, str], identity: str, gpu: GpuCompiler | None
    ) -> None:
        site = self._site
        searched = [path for glob in _CONDA_INCLUDES for path in sorted(site.prefix.glob(glob))]
        python_headers = _python_headers(site)
        links = self._python_links(python_headers)
        hooks = self._plan.with_name("hooks")
        for stage in ("preprocess", "compile"):
            self._guest(hooks / f"torchship-{stage}", "ccache_hook", stage)
        scratch = self._plan.with_name("scratch")
        scratch.mkdir()
        names = {} if site.for_debugger else {site.prefix: "/environment", site.root: "/source"}
        plan: Plan = {
            "tools": {"cc": self._cc, "c++": self._cxx, **({gpu.tool: gpu.command} if gpu else {})},
            "nvcc_takes_seed": bool(gpu and gpu.takes_seed),
            "ccache": self._ccache,
            "identity": identity,
            "gpu_identity": files.fingerprint(
                identity, gpu and gpu.version, self._hashes("cuda-nv")
            ),
            "build": files.fingerprint(identity, site.torch),
            "linker": ["-B", f"{self._folder}/linker/"] if self.is_from_conda else [],
            "prefix_maps": [f"-ffile-prefix-map={real}={name}" for real, name in names.items()],
            "for_debugger": site.for_debugger,
            "headers": dict(headers),
            "forces_header": site.precompiled_header == "always",
            "python_headers": str(python_headers.resolve()),
            "links": links,
            "python_paths": [
                str(python_headers),
                str(python_headers.resolve()),
                links[str(python_headers)],
            ],
            "blanks": blank_headers.write(self._folder / "blank", site.site_packages)
            if site.unties
            else {},
            "asked_for": _asked_for(site.root),
            "bases": [str(site.prefix), str(site.root)],
            "wrappers": self._wrappers,
            "hooks": str(hooks),
            "scratch": str(scratch),
            "lock_dir": str(site.store.lock_dir),
            "settings": self._settings(),
            "started": scratch.stat().st_ctime,
            "searched": list(map(str, searched if self.is_from_conda else _SYSTEM_INCLUDES)),
            "root": str(site.root),
            "prefix": str(site.prefix),
            "folder": str(site.folder),
            "calls": str(self.calls.path),
        }
        self._plan.parent.chmod(0o700)
        files.write_text(self._plan, json.dumps(plan))

    def _hashes(self, *starts: str) -> list[str]:
        return sorted(sha for name, sha in self._site.packages.items() if name.startswith(starts))

    def _identity(self, extra: object) -> str:
        """A key for the compiler.

        A compiler's date differs on every machine, and its driver is not all of it.
        """
        if self.is_from_conda:
            return files.fingerprint(self._hashes(*_COMPILER_PACKAGES), extra)
        versions = [process.capture([*each, "--version"]).stdout for each in (self._cc, self._cxx)]
        return files.fingerprint(versions, files.sha256(Path(self._cxx[0])), extra)

    def variables(self, headers: Mapping[str, str], gpu: GpuCompiler | None) -> dict[str, str]:
        """The build's environment, with the wrappers in place of its compilers."""
        if not self.usable:
            return dict(self._site.variables)
        if any(character.isspace() for character in str(self._folder)) and self.is_from_conda:
            raise BadInputError(
                f"Compilers cannot work from {self._site.prefix}, which holds a space.",
                fix="Choose a --prefix without one. The project's own path may have spaces.",
            )
        own = ("clang", "clang++") if self.family == "clang" else ("gcc", "g++")
        for tool, name in zip(("cc", "c++"), own, strict=True):
            self.wrap(tool, self._bin / tool)
            self.wrap(tool, self._bin / name)
        if self.is_from_conda:
            write_script(self._folder / "linker/ld", *linker.script(self._site))
        plain = [os.path.basename(path) for path, header in headers.items() if not header]
        # Objects for a debugger hold these paths, and a precompiled header shapes an object.
        salt = [str(self._site.prefix), str(self._site.root)] if self._site.for_debugger else []
        precompiled = [sorted(set(headers.values())), *plain]
        identity = self._identity([wrapping.CACHE_GENERATION, salt, precompiled])
        self._write_plan(headers, identity, gpu)
        return {
            **ccache_variables.for_build(dict(self._site.variables)),
            "CC": str(self._bin / own[0]),
            "CXX": str(self._bin / own[1]),
            "PATH": f"{self._bin}{os.pathsep}{self._site.variables['PATH']}",
            # torch would put a second ccache in front.
            "TORCH_NO_COMPILER_WRAPPER": "1",
        }

    def warm_up(self, variables: Mapping[str, str]) -> None:
        if self.is_from_conda:
            linker.make_compat_library(self._site, variables)
