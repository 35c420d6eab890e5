"""Makes a wheel load on other Macs: bundles libraries, mends their paths, raises the tag.

What is to be bundled is decided here, and delocate then works on just the binaries that change.
"""

from __future__ import annotations

import json
import os
import posixpath
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from torchship.core import process, report
from torchship.core.errors import BadInputError, RefusedError
from torchship.platforms import extras
from torchship.platforms.common import checks, repairing
from torchship.platforms.interfaces import Surroundings
from torchship.platforms.macos import libraries, macho, tags
from torchship.platforms.macos.macho import MachOLinking
from torchship.wheelfile import writer
from torchship.wheelfile.contents import Contents, CorruptBinaryError
from torchship.wheelfile.stamp import Draft

# Apple's programs that delocate runs, with the names of conda-forge's builds, which Linux has too.
_PROGRAMS = {
    "otool": "*-apple-darwin*-otool",
    "install_name_tool": "*-apple-darwin*-install_name_tool",
    "codesign": "sigtool-codesign",
}


@dataclass
class _File:
    """A binary of the wheel, or with `source` one to bundle. `path` is below site-packages.

    `needs` has the file that each install name is to lead to, and `edits` the other changes, as
    arguments of install_name_tool.
    """

    member: str
    path: str
    linking: MachOLinking
    source: Path | None = None
    needs: dict[str, _File] = field(default_factory=dict)
    edits: list[tuple[str, ...]] = field(default_factory=list)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path) or "."


def _find_program(name: str) -> Path | None:
    if plain := shutil.which(name):
        return Path(plain).absolute()
    found = (path for each in os.get_exec_path() for path in Path(each).glob(_PROGRAMS[name]))
    return next((path.absolute() for path in found), None)


def _linked_into(folder: Path) -> Path:
    """A folder in which each program has the name that delocate calls it by."""
    found = {name: _find_program(name) for name in _PROGRAMS}
    if absent := [name for name, path in found.items() if not path]:
        raise BadInputError(
            f"This wheel needs changes that delocate cannot make here: {', '.join(absent)} "
            "must be on PATH.",
            fix="On macOS, run `xcode-select --install`. On Linux, install conda-forge's "
            "cctools_impl_osx-arm64 and sigtool-codesign.",
        )
    folder.mkdir()
    for name, path in found.items():
        (folder / name).symlink_to(str(path))
    return folder


def _delocate(order: Mapping[str, object], work: Path) -> None:
    """Have delocate carry out `order`, which is what guest/relocate.py reads."""
    path = os.pathsep.join([str(_linked_into(work / "programs")), *os.get_exec_path()])
    script = Path(__file__).parent / "guest" / "relocate.py"
    done = process.capture(
        [*extras.provide("macos"), script],
        env={**os.environ, "PATH": path},
        stdin=json.dumps(order).encode(),
    )
    fix = "If a name does not fit, link with -Wl,-headerpad_max_install_names."
    done.check("delocate", error=RefusedError, fix=fix)


class Repair:
    def __init__(self, draft: Draft, contents: Contents, around: Surroundings) -> None:
        self._draft, self._contents, self._around = draft, contents, around
        self._wanted = tags.architectures(around.architecture)
        self._site = repairing.site_packages(around)
        self._bundle_folder = f"{draft.file_name.name}.dylibs"
        # No relative path leads from `bin` to site-packages on every machine, so those stay.
        self._own = {
            each.member: _File(
                each.member,
                posixpath.normpath(f"{each.folder}/{each.name}"),
                libraries.linking_of(each),
            )
            for each in contents.binaries
            if each.folder and any(map(each.linking.runs_on, self._wanted))
        }
        self._bundled: dict[str, _File] = {}
        self._missing: list[str] = []
        self._left_out: set[str] = set()

    def run(self) -> set[str]:
        """Edit the draft, and return the libraries that it needs and does not hold."""
        for file in self._own.values():
            self._plan(file, [])
        repairing.refuse_missing(self._missing, self._around)
        files = [*self._own.values(), *self._bundled.values()]
        if changed := [each for each in files if each.needs or each.edits]:
            self._carry_out(changed)
        self._retag(files)
        return self._left_out

    def _plan(self, file: _File, inherited: Sequence[str]) -> None:
        # Where it lay when it was linked, which is what its own paths are relative to.
        home = str(file.source.parent if file.source else (self._site or Path("/-")) / file.folder)
        old = file.linking.search_path
        search = [*(libraries.expanded(entry, home) for entry in old), *inherited]
        kept = libraries.is_of_the_system if file.source else libraries.is_sound_rpath
        file.edits += [("-delete_rpath", entry) for entry in old if not kept(entry)]
        if file.source and file.linking.soname:
            # dyld would hand this copy to any other binary that asks for the old name.
            file.edits.append(("-id", f"/torchship/{file.path}"))
        for install_name in file.linking.install_names:
            if not libraries.is_of_the_system(install_name):
                self._plan_need(file, install_name, home, search)

    def _plan_need(self, file: _File, install_name: str, home: str, search: Sequence[str]) -> None:
        name = posixpath.basename(install_name)
        torch = self._around.torch_folder
        if checks.matches(name, self._around.options.checks.repair_exclude):
            self._left_out.add(name)
        elif name in libraries.SYSTEM_CXX and name not in self._contents.libraries:
            file.edits.append(("-change", install_name, libraries.SYSTEM_CXX[name]))
        elif (held := self._contents.libraries.get(name)) and held.member in self._own:
            if not self._reaches(file, install_name):
                file.needs[install_name] = self._own[held.member]
        elif libraries.is_python(name):
            # No tool takes a library off the list, so this is for the audit to report.
            return
        elif libraries.is_torch(name):
            # `import torch` loads these under that name.
            self._leave_to(file, install_name, "torch/lib" if file.linking.is_program else None)
        elif name == libraries.OPENMP or (torch and (torch / "lib" / name).is_file()):
            # torch's copy may go by another install name, such as Homebrew's.
            self._leave_to(file, install_name, "torch/lib")
        else:
            self._find(file, install_name, libraries.places(install_name, home, search), search)

    def _reaches(self, file: _File, install_name: str) -> bool:
        """Whether it leads to a library of the wheel. There may be several of that name."""
        search = [libraries.expanded(entry, file.folder) for entry in file.linking.search_path]
        places = libraries.places(install_name, file.folder, search)
        return not file.source and any(each.path in places for each in self._own.values())

    def _leave_to(self, file: _File, install_name: str, folder: str | None) -> None:
        """Point a binary at a library that another package has, in that folder of site-packages."""
        name = posixpath.basename(install_name)
        self._left_out.add(name)
        if install_name != libraries.RPATH + name:
            file.edits.append(("-change", install_name, libraries.RPATH + name))
        own = () if file.source else file.linking.search_path
        if folder and folder not in (libraries.expanded(entry, file.folder) for entry in own):
            edit = ("-add_rpath", libraries.entry_for(folder, file.folder))
            file.edits += [] if edit in file.edits else [edit]

    def _linking(self, path: Path) -> MachOLinking | None:
        with suppress(OSError, ValueError, CorruptBinaryError):
            if path.is_file():
                with path.open("rb") as opened:
                    found = macho.linking(opened, self._wanted)
                return found if found and all(map(found.runs_on, self._wanted)) else None
        return None

    def _find(
        self, file: _File, install_name: str, places: Sequence[str], search: Sequence[str]
    ) -> None:
        name = posixpath.basename(install_name)
        named = filter(Path.is_absolute, map(Path, places))
        for path in repairing.candidates(name, named, self._around):
            if not (linking := self._linking(path)):
                continue
            if folder := repairing.of_another_package(path, self._around):
                self._leave_to(file, install_name, folder)
            else:
                file.needs[install_name] = self._bundle(path.resolve(), linking, search)
            return
        if name not in file.linking.optional:
            self._missing.append(f"{file.member} needs {install_name}")

    def _bundle(self, source: Path, linking: MachOLinking, inherited: Sequence[str]) -> _File:
        if not (file := self._bundled.get(source.name)):
            repairing.note_bundled(source, self._around)
            member = f"{self._bundle_folder}/{source.name}"
            file = self._bundled[source.name] = _File(member, member, linking, source)
            self._plan(file, inherited)
        elif file.source != source:
            raise RefusedError(
                f"The wheel needs two libraries that are named {source.name}.",
                details=[str(file.source), str(source)],
                fix="Link all its binaries to the same one.",
            )
        return file

    def _carry_out(self, changed: Sequence[_File]) -> None:
        root = self._around.work.resolve() / "wheel"
        users: dict[str, dict[str, str]] = {}
        for file in changed:
            if not file.source:
                self._draft.wheel.extract(file.member, root / file.path)
            for install_name, target in file.needs.items():
                needing = users.setdefault(str(target.source or root / target.path), {})
                needing[str(file.source or root / file.path)] = install_name
        order = {
            "root": str(root),
            "bundle": str(root / self._bundle_folder),
            "users": users,
            "edits": {str(root / each.path): each.edits for each in changed},
        }
        _delocate(order, self._around.work)
        for file in {each.member: each for each in (*changed, *self._bundled.values())}.values():
            executable = bool(file.source) or self._draft.wheel.is_executable(file.member)
            self._draft.entries[file.member] = writer.New(root / file.path, executable)

    def _retag(self, files: Sequence[_File]) -> None:
        needs = {
            name: max(each.linking.oldest.get(name, macho.MacOSVersion()) for each in files)
            for name in (self._wanted if files else ())
        }
        old = self._draft.file_name.platforms
        if (new := {tags.raised(tag, needs) for tag in old}) != set(old):
            newest = max(files, key=lambda each: max(each.linking.oldest.values()))
            report.warning(
                f"The wheel is tagged {min(new)}, as {newest.member} is built for macOS "
                f"{max(newest.linking.oldest.values())}."
            )
            self._draft.retag(list(new))
