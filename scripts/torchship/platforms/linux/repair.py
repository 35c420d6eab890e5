"""Makes a wheel load on other machines: bundles libraries, mends RPATHs, picks the tag.

`auditwheel repair` unpacks and recompresses every member. Here its policies, search paths and
library copying are applied to just the binaries that need them.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchship.core import report
from torchship.core.errors import RefusedError
from torchship.model.cell import Platform
from torchship.platforms.common import checks, repairing
from torchship.platforms.interfaces import Surroundings
from torchship.platforms.linux import cuda_libraries, elf, libraries, manylinux, relink
from torchship.wheelfile import writer
from torchship.wheelfile.contents import Binary, Contents, CorruptBinaryError, Linking
from torchship.wheelfile.options import Manylinux
from torchship.wheelfile.stamp import Draft

DEFAULT_TARGET = Manylinux(28)
# No torch runs on an older one.
_OLDEST = Manylinux(17)
# The one library of the policies that can be bundled for a binary that needs more of it.
_ZLIB = "libz.so.1"
_LAUNCHER = """\
#!python
import os
import sys
import sysconfig

os.execv(os.path.join(sysconfig.get_path("platlib"), {program!r}), sys.argv)
"""


@dataclass
class _Plan:
    """What one binary needs changed.

    `folders` lie below site-packages, and must be on the binary's search path.
    """

    renamed: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)


class Repair:
    def __init__(self, draft: Draft, contents: Contents, around: Surroundings) -> None:
        self._draft, self._contents, self._around = draft, contents, around
        self._work, self._target = around.work, around.options.manylinux
        self._policy = manylinux.policy(self._target or DEFAULT_TARGET, around.architecture)
        self._site = repairing.site_packages(around)
        self._bundle_folder = f"{draft.file_name.name}.libs"
        self._bundled: dict[Path, str] = {}
        self._from_packages: dict[str, cuda_libraries.CudaLibrary] = {}
        self._missing: list[str] = []
        self._binaries = [
            each for each in contents.binaries if each.linking.architecture == around.architecture
        ]
        self._waived = around.options.checks.waive
        self.left_out: set[str] = set()

    def run(self) -> list[str]:
        """Edit the draft, and return its platform tags."""
        for binary in list(self._binaries):
            self._mend_member(binary)
        repairing.refuse_missing(self._missing, self._around)
        self._require_packages()
        self._warn_of_libraries_that_torch_lacks()
        return self._tags()

    def forget_build_folders(self) -> None:
        """Take the build's folders off the search paths: all that a wheel for any platform gets."""
        for binary in self._binaries:
            own = tuple(filter(libraries.is_relocatable, binary.linking.search_path))
            if own != binary.linking.search_path:
                self._relink(binary, binary.member, relink.Changes(own))

    def _needs_own_zlib(self, binary: Binary) -> bool:
        return _ZLIB in self._policy.forbidden(binary, self._contents.libraries)

    def _package_of(self, name: str) -> cuda_libraries.CudaLibrary | None:
        """NVIDIA's package, which the wheel requires in place of holding a copy of the library."""
        excluded = checks.matches(name, self._around.options.checks.repair_exclude)
        wanted = self._around.variant.kind == "cuda" and not excluded
        return cuda_libraries.package_of(name) if wanted else None

    def _require_packages(self) -> None:
        lines = list(self._draft.metadata.all("Requires-Dist"))
        platform = Platform(self._around.architecture)
        for name, package in sorted(self._from_packages.items()):
            if not package.is_required(lines, platform):
                lines.append(package.requirement(self._around.variant))
                report.info(f"Requiring {lines[-1]}, for {name}")
                self._draft.metadata = self._draft.metadata.replaced("Requires-Dist", lines)

    def _warn_of_libraries_that_torch_lacks(self) -> None:
        """Only a torch from a wheel brings its libraries along, and so shows which it lacks."""
        if not self._site or not any(self._site.glob("torch/lib/libgomp*")):
            return
        driver = ("libcuda.so", "libnvidia")
        for name in sorted(self.left_out):
            expected = name == libraries.OPENMP or libraries.gpu_kind(name) == "cuda"
            if expected and not name.startswith(driver) and not self._torch_folders(name):
                report.warning(
                    f"The wheel needs {name}, which is never bundled, and this torch has no "
                    "library of that name. Have the project require the package that has it."
                )

    def _linking(self, path: Path) -> Linking | None:
        try:
            with path.open("rb") as file:
                found = elf.linking(elf.ElfFile(file))
        except (OSError, CorruptBinaryError):
            return None
        return found if found.architecture == self._around.architecture else None

    def _candidates(self, name: str, search: Sequence[Path]) -> Iterator[Path]:
        yield from (folder / name for folder in (*search, *self._around.library_dirs))
        if self._site:
            yield from sorted(self._site.rglob(posixpath.basename(name)))
        from auditwheel.lddtree import load_ld_paths
        from auditwheel.libc import Libc

        system = load_ld_paths(Libc.GLIBC)
        yield from (Path(folder, name) for folder in (*system["env"], *system["conf"]))

    def _torch_folders(self, name: str) -> list[str]:
        """Where the installed torch, or a GPU package beside it, has a library of that name."""
        patterns = ("torch/lib", "torch.libs", "nvidia/*/lib")
        site = self._site
        found = [path for each in patterns for path in site.glob(f"{each}/{name}")] if site else []
        folders = [str(repairing.installed_folder(path, self._site)) for path in sorted(found)]
        folders = [each for each in folders if not libraries.only_some_torches_have(name, each)]
        # conda-forge's torch keeps its libraries elsewhere, but the user's may be the official one.
        return ["torch/lib"] if not folders and libraries.is_torch(name) else folders

    def _plan(self, binary: Binary, search: Sequence[Path]) -> _Plan:
        plan = _Plan()
        searched = {repairing.installed_folder(folder / "_", self._site) for folder in search}
        for needed in binary.linking.needed:
            # A library with no SONAME is needed by the path that the linker was given.
            name = posixpath.basename(needed)
            if name != needed and not libraries.is_relocatable(needed):
                plan.renamed[needed] = name
            if own := self._contents.libraries.get(name):
                plan.folders += [own.folder] if own.folder and own.name == name else []
            elif libraries.is_python(name):
                # The interpreter has these symbols itself, and often no such library.
                plan.renamed[needed] = ""
            elif self._policy.provides(name) and not (
                name == _ZLIB and self._needs_own_zlib(binary)
            ):
                continue
            elif package := self._package_of(name):
                self._from_packages[name] = package
                plan.folders.append(package.folder(self._around.variant))
            elif (folders := self._torch_folders(name)) or libraries.comes_with_torch(name):
                self.left_out.add(name)
                # `import torch` loads most of these for a library, but nothing does for a program.
                unloaded = binary.linking.is_program or libraries.torch_leaves_unloaded(name)
                plan.folders += [each for each in folders if unloaded or each in searched]
            elif checks.matches(name, self._around.options.checks.repair_exclude):
                self.left_out.add(name)
            else:
                self._find(binary, needed, search, plan)
        return plan

    def _find(self, binary: Binary, needed: str, search: Sequence[Path], plan: _Plan) -> None:
        for path in self._candidates(needed, search):
            if not (linking := self._linking(path)):
                continue
            folder = repairing.installed_folder(path, self._site)
            if folder is not None and not libraries.only_some_torches_have(path.name, folder):
                report.detail(f"Not bundling {path.name}, which {folder} provides")
                self.left_out.add(path.name)
                plan.folders.append(folder)
            else:
                plan.renamed[needed] = self._bundle(path.resolve(), linking, search)
                plan.folders.append(self._bundle_folder)
            return
        self._missing.append(f"{binary.member} needs {needed}")

    def _bundle(self, source: Path, linking: Linking, inherited: Sequence[Path]) -> str:
        if source not in self._bundled:
            from auditwheel.patcher import ElfPatcher
            from auditwheel.repair import copylib

            # This patcher only takes notes; `relink` sets the name with the other changes.
            name, copy = copylib(source, self._work, ElfPatcher(""))
            self._bundled[source] = name
            repairing.note_bundled(source, self._around)
            binary = Binary(f"{self._bundle_folder}/{name}", linking)
            self._binaries.append(binary)
            search = [Path(libraries.expanded(e, str(source.parent))) for e in linking.search_path]
            plan = self._plan(binary, [*filter(Path.is_absolute, search), *inherited])
            search_path = _search_path([], plan.folders, self._bundle_folder)
            relink.relink(copy, relink.Changes(search_path, plan.renamed, name))
            self._draft.entries[binary.member] = writer.New(copy, executable=True)
        return self._bundled[source]

    def _mend_member(self, binary: Binary) -> None:
        old = binary.linking.search_path
        own = [entry for entry in old if libraries.is_relocatable(entry)]
        search = [Path(entry) for entry in old if os.path.isabs(entry)]
        member, folder = binary.member, binary.folder
        if self._site and folder:
            search += [self._site / libraries.expanded(entry, folder) for entry in own]
        plan = self._plan(binary, search)
        if folder is None and (self._bundle_folder in plan.folders or (plan.folders and not own)):
            member = self._move_program(binary)
            folder = posixpath.dirname(member)
        search_path = _search_path(own, plan.folders, folder) if folder else tuple(own)
        if search_path != old or plan.renamed:
            self._relink(binary, member, relink.Changes(search_path, plan.renamed))

    def _relink(self, binary: Binary, member: str, changes: relink.Changes) -> None:
        copy = self._work / "members" / str(self._binaries.index(binary)) / binary.name
        self._draft.wheel.extract(binary.member, copy)
        relink.relink(copy, changes)
        executable = member != binary.member or self._draft.wheel.is_executable(member)
        self._draft.entries[member] = writer.New(copy, executable)

    def _move_program(self, binary: Binary) -> str:
        """Move a program into site-packages, leave a launcher, and return the new path.

        No relative path leads from `bin` to site-packages on every machine.
        """
        if binary.member.split("/")[1] != "scripts":
            raise RefusedError(
                f"{binary.member} is installed outside site-packages, and needs libraries in it.",
                fix="Install it into the package's folder, or give it an $ORIGIN RPATH.",
            )
        program = f"{self._draft.file_name.name}.scripts/{binary.name}"
        launcher = _LAUNCHER.format(program=program).encode()
        self._draft.entries[binary.member] = writer.New(launcher, executable=True)
        return program

    def _tags(self) -> list[str]:
        target, own = self._policy.level, self._contents.libraries
        level = target
        if binaries := [_without_zlib(b) if self._needs_own_zlib(b) else b for b in self._binaries]:
            fitting = manylinux.oldest_fitting(binaries, self._around.architecture, own)
            if "manylinux" in self._waived:
                fitting = min(fitting or target, target)
            else:
                self._check_target(binaries, fitting)
            level = max(fitting or target, _OLDEST)
        levels = {level, max(level, target)}
        return [f"{each}_{self._around.architecture}" for each in levels]

    def _check_target(self, binaries: list[Binary], fitting: Manylinux | None) -> None:
        found = [(b, self._policy.violations(b, self._contents.libraries)) for b in binaries]
        details = [
            f"{b.member} needs {manylinux.describe(b, newer)}" for b, newer in found if newer
        ]
        glibc = any(version.startswith("GLIBC_") for _, newer in found for version in newer)
        if details and (glibc or self._target or not fitting):
            allow = (
                f", or accept newer systems with --manylinux 2.{fitting.glibc}" if fitting else ""
            )
            raise RefusedError(
                f"The wheel would not load on {self._policy.level}.",
                details=details,
                fix=f"Build with torchship's compiler and an old enough `sysroot`{allow}.",
            )
        if details:
            lines = "\n  ".join(details)
            report.warning(
                f"The wheel is tagged {fitting}, as the compiler's runtime on "
                f"{self._policy.level} is too old for it.\n  {lines}"
            )


def _without_zlib(binary: Binary) -> Binary:
    """What a binary still needs of the system once it has a bundled zlib."""
    old = binary.linking
    needed = tuple(name for name in old.needed if name != _ZLIB)
    versions = {name: each for name, each in old.versions.items() if name != _ZLIB}
    return replace(binary, linking=replace(old, needed=needed, versions=versions))


def redirect_needs(path: Path, binary: Binary, copies: Mapping[str, str]) -> None:
    """`copies` has, for each needed name to replace, the new file's path from site-packages."""
    folders = [posixpath.dirname(each) or "." for each in copies.values()]
    search_path = _search_path(binary.linking.search_path, folders, binary.folder or ".")
    renamed = {name: posixpath.basename(each) for name, each in copies.items()}
    relink.relink(path, relink.Changes(search_path, renamed))


def _search_path(own: Sequence[str], wanted: Sequence[str], folder: str) -> tuple[str, ...]:
    reached = {libraries.expanded(entry, folder) for entry in own}
    added = [libraries.entry_for(target, folder) for target in wanted if target not in reached]
    return tuple(dict.fromkeys([*own, *added]))
