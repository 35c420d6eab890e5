"""Makes a wheel load on other machines, by having delvewheel bundle the DLLs that it needs.

What is to be bundled is decided here. delvewheel sees only those files, so that nothing else on
PATH gets in, and it is told each name that stays outside.
"""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from torchship.core import process
from torchship.core.errors import RefusedError
from torchship.platforms import extras
from torchship.platforms.common import checks, repairing
from torchship.platforms.interfaces import Surroundings
from torchship.platforms.windows import libraries, pe
from torchship.wheelfile import writer
from torchship.wheelfile.archive import Wheel, installed_path
from torchship.wheelfile.contents import Contents, CorruptBinaryError, Linking
from torchship.wheelfile.stamp import RECORD_FILES, Draft


def _namespaces(members: Iterable[str]) -> set[str]:
    """The packages with no __init__.py. delvewheel would give each one, which breaks them."""
    paths = set(filter(None, map(installed_path, members)))
    found = set()
    for path in (each for each in paths if each.endswith((".py", ".pyd"))):
        parts = path.split("/")[:-1]
        for depth in range(1, len(parts) + 1):
            if posixpath.join(*parts[:depth], "__init__.py") in paths:
                break
            if all(part.isidentifier() for part in parts[:depth]):
                found.add(".".join(parts[:depth]))
    return found


class Repair:
    def __init__(self, draft: Draft, contents: Contents, around: Surroundings) -> None:
        self._draft, self._contents, self._around = draft, contents, around
        self._excluded = [glob.lower() for glob in around.options.checks.repair_exclude]
        self._seen: set[str] = set()
        self._bundled: dict[str, Path] = {}
        self._missing: list[str] = []
        self._left_out: set[str] = set()

    def run(self) -> set[str]:
        """Edit the draft, and return the libraries that it needs and does not hold."""
        for each in self._contents.binaries:
            # Nothing would tell a program where the bundled DLLs are.
            if each.linking.runs_on(self._around.architecture) and not each.linking.is_program:
                self._plan(each.member, each.linking)
        repairing.refuse_missing(self._missing, self._around)
        if self._bundled:
            self._take_changes(self._delvewheel())
        return self._left_out

    def _plan(self, user: str, linking: Linking) -> None:
        for name in linking.needed:
            if name in self._contents.libraries or name in self._bundled:
                continue
            self._seen.add(name)
            if libraries.every_user_has(name, linking.architecture):
                continue
            of_torch = libraries.comes_with_torch(name, self._around.torch_folder)
            if of_torch or checks.matches(name, self._excluded):
                self._left_out.add(name)
            elif not self._find(name) and name not in linking.optional:
                self._missing.append(f"{user} needs {name}")

    def _candidates(self, name: str) -> Iterator[Path]:
        """Files of that name in any case, which matters on this host and not on Windows."""
        files = [each.glob("*") for each in self._around.library_dirs]
        if site := repairing.site_packages(self._around):
            files.append(site.rglob("*.[dD][lL][lL]"))
        for found in files:
            yield from sorted(each for each in found if each.name.lower() == name)

    def _find(self, name: str) -> bool:
        for path in self._candidates(name):
            linking = None
            with suppress(OSError, CorruptBinaryError), path.open("rb") as file:
                linking = pe.linking(pe.PeFile(file))
            if not linking or not linking.runs_on(self._around.architecture):
                continue
            if repairing.of_another_package(path, self._around):
                self._left_out.add(name)
            else:
                repairing.note_bundled(path, self._around)
                self._bundled[name] = path
                self._plan(path.name, linking)
            return True
        return False

    def _delvewheel(self) -> Path:
        work, wheel = self._around.work, self._draft.wheel
        if f"{wheel.dist_info}/DELVEWHEEL" in wheel.members:
            raise RefusedError(
                f"delvewheel has repaired it before, and will not add {min(self._bundled)}.",
                fix="Repair the wheel as its backend built it.",
            )
        (found := work / "found").mkdir()
        for path in self._bundled.values():
            shutil.copyfile(path, found / path.name)
        argv: list[str | Path] = [*extras.provide("windows"), "-m", "delvewheel", "repair"]
        argv += ["--ignore-existing", "--analyze-existing", "--with-mangle"]
        argv += [f"--exclude={name}" for name in sorted(self._seen - self._bundled.keys())]
        # It visits the wheel's own DLLs twice, and fails on the names that it has given them.
        argv += [f"--no-mangle={Path(name).stem}-*.dll" for name in sorted(self._bundled)]
        argv.append(f"--namespace-pkg={os.pathsep.join(sorted(_namespaces(wheel.members)))}")
        # The date also keeps the command line, with its paths, out of the wheel.
        variables = {"PATH": str(found), "SOURCE_DATE_EPOCH": str(writer.EARLIEST)}
        done = process.capture(
            [*argv, "--wheel-dir", work / "repaired", wheel.path.absolute()],
            env={**os.environ, **variables, "TMPDIR": str(work)},
        )
        fix = "Put the DLL in the package yourself, or name it in `repair-exclude`."
        done.check("delvewheel", error=RefusedError, fix=fix)
        return work / "repaired" / wheel.path.name

    def _take_changes(self, path: Path) -> None:
        old = self._draft.wheel
        records = [f"{old.dist_info}/{name}" for name in RECORD_FILES]
        with Wheel(path) as new:
            for number, member in enumerate(each for each in new.members if each not in records):
                if member not in old.members or new.digest(member) != self._contents.hashes[member]:
                    copy = new.extract(member, self._around.work / "members" / str(number))
                    executable = member in old.members and old.is_executable(member)
                    self._draft.entries[member] = writer.New(copy, executable)
