"""Where each file of each build goes in the merged wheel.

A copy lies in the folder of the file that it stands for. So a binary's RPATH and all that it finds
beside itself stay right, and its compressed bytes are copied as they are.
"""

from __future__ import annotations

import posixpath
import re
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchship import platforms
from torchship.core.errors import BadInputError
from torchship.wheel.merging import first_import
from torchship.wheel.merging.parts import Part
from torchship.wheelfile import writer
from torchship.wheelfile.archive import Wheel, installed_path
from torchship.wheelfile.contents import Binary
from torchship.wheelfile.findings import printable

# Nothing reads these while the library runs, or the merge writes them anew.
_OF_THE_NEWEST = re.compile(r".*\.pyi|[^/]*\.dist-info/(?!entry_points\.txt$).*")
_SBOM = re.compile(r"[^/]*\.dist-info/sboms/.*")
_ABOUT = "Each build has its own copy of this file in this folder."


class _Files:
    """One part's files, by their places in the merged wheel."""

    def __init__(self, part: Part, wheel: Wheel, stem: str) -> None:
        def place(member: str) -> str:
            top = re.sub(r"^[^/]*(\.dist-info|\.data)/", lambda m: f"{stem}{m[1]}/", member)
            path = installed_path(top)
            return path if path and not path.startswith(f"{stem}.data/") else top

        self.part, self.wheel = part, wheel
        self.members = {place(member): member for member in wheel.members}
        self.hashes = {at: part.contents.hashes[member] for at, member in self.members.items()}
        self.binaries = {place(each.member): each for each in part.contents.binaries}

    def copied(self, place: str) -> writer.Copied:
        return writer.Copied(self.wheel, self.members[place], self.hashes[place])

    def needs(self, place: str) -> dict[str, str]:
        """The places of the wheel's own libraries that this binary needs, by needed name."""
        found = {}
        for name in self.binaries[place].linking.needed if place in self.binaries else ():
            named = [
                at for at, each in self.binaries.items() if each.name == posixpath.basename(name)
            ]
            if named:
                # Of several with one name, the nearest is the likeliest.
                found[name] = max(named, key=lambda at: len(posixpath.commonpath([at, place])))
        return found


class Layout:
    """The merged wheel's `entries`, and for each part the `files` of its build.

    `stand_ins` has the module that stands for each extension outside any package.
    """

    def __init__(
        self, parts: Sequence[Part], wheels: Sequence[Wheel], stem: str, chooser: str, work: Path
    ) -> None:
        self._all = [_Files(part, wheel, stem) for part, wheel in zip(parts, wheels, strict=True)]
        self._chooser, self._work = chooser, work
        self.entries: dict[str, writer.Entry] = {}
        self.files: list[dict[str, str]] = [{} for _ in parts]
        self.stand_ins: dict[str, str] = {}
        self._owners = self._find_owners()
        self._refuse_what_cannot_differ()
        for place in self._owners:
            self._place(place)
        self._add_first_imports()

    def _find_owners(self) -> dict[str, dict[int, int]]:
        """For each place and each part that has it, the first part with the very same file.

        Two equal binaries are not the same if the libraries that they need differ.
        """
        places = sorted({place for each in self._all for place in each.members})
        keys: dict[str, dict[int, object]] = {
            place: {
                n: each.hashes[place] for n, each in enumerate(self._all) if place in each.hashes
            }
            for place in places
        }
        needs = [{place: each.needs(place) for place in each.binaries} for each in self._all]
        owners: dict[str, dict[int, int]] = {}
        while True:
            found = {
                place: {n: min(m for m in own if own[m] == own[n]) for n in own}
                for place, own in keys.items()
            }
            if found == owners:
                return owners
            owners = found
            for n, needed in enumerate(needs):
                for place, libraries in needed.items():
                    keys[place][n] = owners[place][n], [owners[e][n] for e in libraries.values()]

    def _differs(self, place: str) -> bool:
        return len(set(self._owners[place].values())) > 1

    def _binary(self, place: str) -> Binary | None:
        return self._all[min(self._owners[place])].binaries.get(place)

    def _can_be_chosen(self, place: str) -> bool:
        binary = self._binary(place)
        is_code = not binary.linking.is_program if binary else place.endswith(".py")
        return is_code and installed_path(place) == place

    def _refuse_what_cannot_differ(self) -> None:
        differing = filter(self._differs, self._owners)
        if fixed := [
            e for e in differing if not (self._can_be_chosen(e) or _OF_THE_NEWEST.fullmatch(e))
        ]:
            raise BadInputError(
                "These files differ between the builds, and only modules and shared libraries can "
                "be chosen on import.",
                details=list(map(printable, fixed[:20])),
                fix="Have each build write the same, or leave them out of the wheels.",
            )

    def _copy_name(self, place: str, number: int) -> str:
        """No glob for libraries or modules matches it."""
        folder, name = posixpath.split(place)
        build = self._all[self._owners[place][number]].part.build.name
        return posixpath.join(folder, f"{build}-{name.replace('.', '_')}.build")

    def _place(self, place: str) -> None:
        owners = self._owners[place]
        if self._can_be_chosen(place):
            for number, files in enumerate(self.files):
                if number not in owners:
                    files[place] = ""
                elif self._differs(place):
                    files[place] = self._copy_name(place, number)
        if not self._differs(place):
            self.entries[place] = self._linked(place, min(owners))
        elif self._can_be_chosen(place):
            self.entries[place] = self._stand_in(place)
            for number in set(owners.values()):
                self.entries[self._copy_name(place, number)] = self._linked(place, number)
        elif _SBOM.fullmatch(place):
            folder, name = posixpath.split(place)
            for own in (self._all[number] for number in set(owners.values())):
                self.entries[f"{folder}/{own.part.build.name}.{name}"] = own.copied(place)
        else:
            self.entries[place] = self._all[max(owners)].copied(place)

    def _stand_in(self, place: str) -> writer.New:
        if place.endswith(".py"):
            code = f'# {_ABOUT}\n__import__("{self._chooser}").stand_in(globals())\n'
            return writer.New(code.encode())
        return writer.New(f"{_ABOUT}\nImport the package, and it loads the right one.\n".encode())

    def _linked(self, place: str, number: int) -> writer.Entry:
        """The part's file, changed to need its own build's copies of the wheel's libraries."""
        own = self._all[number]
        needs = own.needs(place).items()
        copies = {name: self._copy_name(at, number) for name, at in needs if self._differs(at)}
        if not copies:
            return own.copied(place)
        member = own.members[place]
        path = own.wheel.extract(member, self._work / str(number) / place)
        platforms.redirect_needs(path, own.binaries[place], copies)
        return writer.New(path, own.wheel.is_executable(member))

    def _outermost(self) -> Iterator[str]:
        """The modules and libraries that Python can reach without running a package's code."""
        for place in filter(self._can_be_chosen, self._owners):
            *folders, name = place.split("/")
            around = folders[: -1 if name.startswith("__init__.") else None]
            packages = ("/".join([*around[: n + 1], "__init__.py"]) for n in range(len(around)))
            is_module = all(map(str.isidentifier, [*folders, name.partition(".")[0]]))
            if is_module and not any(each in self._owners for each in packages):
                yield place

    def _add_first_imports(self) -> None:
        reached = False
        for place in self._outermost():
            binary, module = self._binary(place), re.sub(r"\.[^/]*$", "", place)
            if binary and module.endswith("/__init__"):
                raise BadInputError(
                    f"{place} is compiled, so nothing could choose a build before it is loaded.",
                    fix="Give the package an __init__.py, and the extension a name of its own.",
                )
            if binary and binary.is_extension and f"{module}/__init__.py" not in self._owners:
                # Python prefers a package to an extension of the same name.
                self.stand_ins[f"{module}/__init__.py"] = place
                self.entries[f"{module}/__init__.py"] = self._stand_in(f"{module}/__init__.py")
            elif not binary and not self._differs(place):
                self.entries[place] = self._with_import(place)
            reached |= not binary or binary.is_extension
        if not reached:
            raise BadInputError(
                "The wheels hold no module, so nothing could choose a build on import.",
                fix="Put their libraries in a package with an __init__.py.",
            )

    def _with_import(self, place: str) -> writer.New:
        own = self._all[min(self._owners[place])]
        source = own.wheel.read(own.members[place])
        try:
            return writer.New(first_import.with_import(source, self._chooser))
        except (SyntaxError, UnicodeError, tokenize.TokenError) as error:
            raise BadInputError(
                f"{place} cannot be read as Python: {error}.", fix="Correct it, or leave it out."
            ) from error
