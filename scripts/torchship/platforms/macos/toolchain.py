"""Apple's clang, from Xcode or its Command Line Tools, as a `Toolchain`."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchship.compile_cache import wrapping
from torchship.compile_cache.guest.compiling import ccache_variables
from torchship.compile_cache.guest.compiling.records import CacheOnlyPlan
from torchship.compile_cache.model import CacheUse, Compiled
from torchship.compile_cache.wrapping import write_script
from torchship.core import files, process, report
from torchship.core.errors import BadInputError
from torchship.model.cell import Variant
from torchship.model.gpu import GpuArchitecture
from torchship.platforms import extras
from torchship.platforms.common import cuda, system_toolchain
from torchship.platforms.common.other_torches import without_others
from torchship.platforms.common.system_toolchain import SystemToolchain, UnwatchedCalls
from torchship.platforms.interfaces import BuildSite, Compilers, Variables

_TARGET = "MACOSX_DEPLOYMENT_TARGET"
_ADVICE = "Install Apple's compiler with `xcode-select --install`."
# Before this, torch's headers specialise a template in a way that newer libc++ forbids.
_CLEAN_HEADERS_SINCE = (2, 8)


@dataclass(frozen=True)
class _Counted(UnwatchedCalls):
    """Calls that are counted from ccache's log.

    ccache's log has a line with each source's name, and then one for each counter.
    """

    log: Path

    @property
    def not_cached(self) -> Path:
        return self.log.with_name("not-cached")

    def cache_use(self) -> CacheUse:
        text = self.log.read_text(errors="replace") if self.log.exists() else ""
        calls = [each.splitlines() for each in re.split(r"(?m)^# ", text) if each]
        counters = [
            name for source, *own in calls if "/CMakeScratch/" not in source for name in own
        ]
        noted = self.not_cached.read_text().splitlines() if self.not_cached.exists() else ()
        others = [
            Compiled(name=name, object=name, was_cached=False, obstacle=obstacle)
            for name, obstacle in map(json.loads, noted)
        ]
        return CacheUse(
            counters.count("preprocessed_cache_hit"),
            counters.count("cache_miss") + counters.count("recache") + len(others),
            others,
            remote_failed="remote_storage_error" in counters,
        )


def _ask(variables: Variables, *argv: str) -> str:
    if not (program := shutil.which(argv[0], path=variables.get("PATH"))):
        return ""
    finished = process.capture([program, *argv[1:]], env=variables)
    return finished.stdout.strip() if finished.ok else ""


def _compiler(variables: Variables, name: str, usual: str) -> list[str]:
    if given := variables.get(name):
        program, *flags = wrapping.compiler_words(name, given) or [usual]
        found = shutil.which(program, path=variables.get("PATH"))
        return [found, *flags] if found else []
    return list(filter(None, [_ask(variables, "xcrun", "--sdk", "macosx", "--find", usual)]))


def _deployment_target(site: BuildSite) -> str:
    """The oldest macOS that torch runs on. Its wheel's tag has at times claimed an older one."""
    extras.provide("macos")
    from torchship.platforms.macos import macho
    from torchship.wheelfile.contents import CorruptBinaryError

    if given := site.variables.get(_TARGET):
        if not re.fullmatch(r"\d+(\.\d+){0,2}", given):
            raise BadInputError(f"{_TARGET} is {given!r}.", fix="Write a version such as 14.0.")
        return given
    oldest = macho.MacOSVersion(11)
    for folder in (site.site_packages / "torch/lib", site.prefix / "lib"):
        with suppress(OSError, CorruptBinaryError), (folder / "libc10.dylib").open("rb") as file:
            if linking := macho.linking(file, ("arm64",)):
                oldest = max(oldest, *linking.oldest.values())
    return str(oldest)


def _with_cache(site: BuildSite, identity: str, calls: _Counted) -> list[str]:
    """The words that put ccache before a compiler. Only that call sees a remote's password."""
    if not (ccache := shutil.which("ccache", path=site.variables["PATH"])):
        report.notice("The compiler cache is off, as there is no ccache on PATH.")
        return []
    settings = {
        "CCACHE_DIR": str(site.store.local),
        "CCACHE_BASEDIR": str(site.prefix),
        "CCACHE_COMPILERCHECK": f"string:{identity}",
        # Only the preprocessor notices a new header that hides an old one.
        "CCACHE_NODIRECT": "1",
        "CCACHE_PREFIX_CPP": "torchship-preprocess",
        "CCACHE_STATSLOG": str(calls.log),
        "CCACHE_REMOTE_STORAGE": " ".join(site.store.remotes),
    }
    hooks, path = site.folder / "hooks", site.folder / "plan.json"
    plan: CacheOnlyPlan = {
        "ccache": ccache,
        "settings": settings,
        "keys": [_TARGET, "SDKROOT"],
        "hooks": str(hooks),
        "not_cached": str(calls.not_cached),
    }
    path.touch(0o600)
    path.write_text(json.dumps(plan))
    for stage in ("preprocess", "call"):
        wrapping.write_wrapper(hooks / f"torchship-{stage}", site.prefix, "cache_only", path, stage)
    return [str(hooks / "torchship-call")]


def _added(variables: Variables, name: str, value: object, separator: str) -> dict[str, str]:
    return {name: separator.join(filter(None, [variables.get(name), str(value)]))}


class Xcode(SystemToolchain):
    def conda_specs(self, sysroot: str) -> list[str]:
        return list(wrapping.BUILD_TOOLS) if self.compiles else []

    def gpu_packages(self, variant: Variant) -> tuple[str, ...]:
        return ()

    def check_gpu(self, variant: Variant, asked: Sequence[GpuArchitecture]) -> None:
        if "macos" not in variant.accelerator.systems:
            raise BadInputError(
                f"torch has no {variant} build for macOS.", fix="Use cpu, which includes MPS."
            )

    def prepare(self, site: BuildSite) -> Compilers:
        variables, folders = (
            without_others(site.variables, site.prefix, "cpu"),
            [site.prefix / "lib"],
        )
        if not self.compiles:
            return system_toolchain.absent(variables, folders)
        # Without the tools, xcrun would open a window that offers them.
        installed = os.path.isdir(_ask(variables, "xcode-select", "--print-path"))
        sdk = installed and _ask(variables, "xcrun", "--sdk", "macosx", "--show-sdk-path")
        names = {"CC": "clang", "CXX": "clang++"}
        real = {name: _compiler(variables, name, names[name]) for name in names if sdk}
        if not sdk or not all(real.values()):
            return system_toolchain.absent(variables, folders, _ADVICE)
        variables = ccache_variables.for_build({"SDKROOT": sdk, **variables})
        flags = [f"-ffile-prefix-map={site.prefix}=/environment"]
        flags.append(f"-ffile-prefix-map={site.root}=/source")
        flags = ["-g"] if site.for_debugger else flags
        if cuda.numbers(site.torch) < _CLEAN_HEADERS_SINCE:
            flags += ["-Wno-unknown-warning-option", "-Wno-invalid-specialization"]
        versions = [_ask(variables, *each, "--version") for each in real.values()]
        calls = _Counted(site.folder / "ccache.log")
        cached = _with_cache(site, files.fingerprint(versions, wrapping.CACHE_GENERATION), calls)
        for name, words in real.items():
            line = f'exec {shlex.join([*cached, *words, *flags])} "$@"'
            variables[name] = str(write_script(site.folder / "bin" / names[name], line))
        variables |= {
            _TARGET: _deployment_target(site),
            # Even a Python for two processors then builds for this one, which is all torch has.
            "ARCHFLAGS": "-arch arm64",
            "_PYTHON_HOST_PLATFORM": "macosx-11.0-arm64",
            "ZERO_AR_DATE": "1",
            "TORCH_NO_COMPILER_WRAPPER": "1",
            # The repair needs room for longer paths.
            **_added(variables, "LDFLAGS", "-Wl,-headerpad_max_install_names", " "),
            **_added(variables, "CMAKE_PREFIX_PATH", site.prefix, os.pathsep),
        }
        return system_toolchain.ready(variables, folders, calls)
