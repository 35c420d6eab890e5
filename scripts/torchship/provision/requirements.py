"""Installs the user's requirements beside the cell's torch, which none of them may replace."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchship.core import report
from torchship.core.errors import BadInputError, NoMatchError
from torchship.core.redaction import redact
from torchship.environment.prefix import Environment, project_of
from torchship.environment.requirement_files import Entry, Listed, ListedAt, RequirementsReader
from torchship.environment.uv_sources import Index
from torchship.environment.uv_workspace import Pyproject
from torchship.model import requirements
from torchship.model.cell import Platform
from torchship.model.requirements import COMPANIONS, marker_holds
from torchship.provision import checkouts, folder_wheels, late_companions, like_pip, siblings
from torchship.provision.build_isolation import Lender
from torchship.provision.like_pip import Pip, UvCall
from torchship.provision.request import GROUP as GROUP
from torchship.provision.request import Request as Request
from torchship.provision.supplied import SuppliedPackages
from torchship.pytorch import companions, numpy_limit
from torchship.pytorch.commands import TorchOptions


def _say_yields(entry: Entry, winner: str) -> None:
    shown = replace(entry, marker="")
    report.notice(redact(f"{entry.origin}: Using {winner} in place of `{shown}`."))


def _unpinned(entry: Entry) -> Entry:
    return Entry(entry.origin, entry.name, entry.extras, constraint=entry.constraint)


class _Installation:
    def __init__(
        self, pip: Pip, request: Request, platform: Platform, sources: TorchOptions
    ) -> None:
        self._platform = platform
        self._pip, self._request, self._sources = pip, request, sources
        self._environment, self._lender = pip.environment, Lender(pip)
        self._packages = pip.environment.packages
        self._markers = platform.markers(pip.environment.python_version)
        self._versions = self._environment.installed()
        self._has_torch = request.keeps_torch and "torch" in self._versions

    def _applying(self, entries: Sequence[Entry]) -> list[Entry]:
        return [each for each in entries if marker_holds(each.marker, self._markers)]

    def _named(self, entry: Entry) -> Entry:
        wheels, path = self._request.wheels, entry.path
        if wheels and path and path.resolve() == self._pip.cwd.resolve():
            return replace(entry, name=next(iter(wheels)))
        if not entry.name and path and path.is_dir():
            entry = replace(entry, name=Pyproject.of(path).name)
        return entry if entry.name else like_pip.named(entry, self._lender.run)

    def _fixed(self, versions: Mapping[str, str]) -> dict[str, str]:
        """Torch, its companions, and what was released with it, such as triton."""
        if not self._has_torch:
            return {}
        own = self._packages.direct("torch", self._markers)
        exact = [canonicalize_name(each.name) for each in own if "==" in str(each.specifier)]
        names = {"torch", *COMPANIONS, *exact} - self._request.wheels.keys()
        return {name: versions[name] for name in names if name in versions}

    def _settled(self, entry: Entry, fixed: Mapping[str, str], *, quiet: bool = False) -> Entry:
        """The entry with no claim to a package that is already decided."""
        wheels = self._request.wheels
        if entry.name in wheels:
            if entry.url or entry.specifier:
                _say_yields(entry, wheels[entry.name].name)
            return _unpinned(entry)
        held = entry.name == "torch" or entry.name in map(project_of, self._environment.held())
        if (version := fixed.get(entry.name)) and (held or not entry.is_source):
            fits = not entry.url and requirements.admits(SpecifierSet(entry.specifier), version)
            if not (fits or quiet):
                _say_yields(entry, f"{entry.name} {version}")
            return _unpinned(entry)
        if entry.editable and not entry.path:
            return checkouts.cloned(self._environment, entry)
        return entry

    def _add_companions(self, needed: Mapping[str, str], firm: list[str], soft: list[str]) -> None:
        """Install companions of torch.

        `needed` says who requires each. The `soft` wishes yield if nothing meets them.
        """
        torch = self._environment.installed()["torch"]
        locked = [pin for pin in self._environment.held() if project_of(pin) in needed]
        wishes = companions.parse([*needed, *firm, *soft, *locked])
        try:
            if not (self._packages.site / "torch").is_dir():
                raise NoMatchError("this environment has no torch")
            late_companions.add(
                self._environment,
                self._platform,
                wishes,
                self._sources,
                self._pip.listed.find_links,
            )
        except NoMatchError as error:
            if soft:
                return self._add_companions(needed, firm, [])
            names = ",".join(needed)
            raise NoMatchError(
                f"No build of {' and '.join(needed)} goes with torch {torch}.",
                details=[
                    *(f"{who} requires {name}" for name, who in needed.items()),
                    error.message,
                ],
                fix=f"Set --companions {names}, so that a torch is chosen that has one. Or name "
                "a wheel that was built for this torch with --torch-wheels.",
            ) from error
        return None

    def _entries(self, supplies: SuppliedPackages) -> list[Entry]:
        fixed = self._fixed(self._versions)
        listed = (*supplies.entries, *supplies.from_sources.values())
        entries = [self._settled(each, fixed) for each in listed]
        entries += [self._settled(each, fixed, quiet=True) for each in supplies.from_others]
        anew = {*self._request.wheels, *(each.name for each in entries if each.url)}
        return entries + self._pins(n for n in self._environment.supplied() if n not in anew)

    def _install(self, own: Sequence[Entry], supplies: SuppliedPackages) -> list[Entry]:
        request, entries = self._request, self._entries(supplies)
        # Whoever names a companion's sources has it built against this torch.
        present = {*self._versions, *request.wheels, *(e.name for e in entries if e.is_source)}
        absent = [name for name in COMPANIONS if name not in present and self._has_torch]
        decided = {*self._fixed(self._versions), *absent}
        indexes = {name: each for name, each in supplies.indexes.items() if name not in decided}
        overrides = [each for each in supplies.overrides(entries) if each.name not in decided]
        for_builds = [each for each in supplies.for_builds(entries) if each.name not in decided]
        arguments = request.arguments
        while True:
            asked = [each for each in entries if each.name in absent and not each.constraint]
            needed, firm = {each.name: str(each.origin) for each in asked}, []
            if not needed:
                others = [each for each in entries if each.name not in absent]
                call = UvCall([*own, *others], arguments, absent, overrides, for_builds=for_builds)
                if indexes:
                    call = self._after_indexes(call, indexes, supplies.asking_for(indexes))
                self._lender.run(call)
                arguments = ()
                for who, each in self._closure([*own, *others]) if absent else ():
                    if each.name in absent:
                        needed[each.name] = who
                        firm.append(f"{each.name}{each.specifier}")
            if not needed:
                return entries
            soft = [e.name + e.specifier for e in entries if e.name in needed and e.specifier]
            self._add_companions(needed, firm, soft)
            fixed = self._fixed(self._environment.installed())
            entries = [self._settled(e, fixed) if e.name in needed else e for e in entries]
            absent = [name for name in absent if name not in needed]

    def _after_indexes(
        self, call: UvCall, indexes: Mapping[str, Index], asked: Sequence[Entry]
    ) -> UvCall:
        """Install what is tied to an index, and return the call that keeps those versions.

        uv heeds such a tie only in a run in which it also follows the sources of every folder.
        """
        limits = [each.as_constraint for each in call.entries if each.url or each.specifier]
        anew = [f"--reinstall-package={name}" for name in indexes if not self._request.again]
        first = [*call.arguments, *anew]
        self._lender.run(replace(call, entries=[*asked, *limits], arguments=first, indexes=indexes))
        # An argument on one of them would have it chosen again.
        rest = [each for each in call.arguments if each.rpartition("=")[2] not in indexes]
        return replace(call, entries=[*call.entries, *self._pins(indexes)], arguments=rest)

    def _pins(self, names: Iterable[str]) -> list[Entry]:
        versions = self._environment.installed()
        return [
            Entry(ListedAt(name), name, specifier=f"=={versions[name]}", constraint=True)
            for name in names
            if name in versions
        ]

    def _closure(self, entries: Sequence[Entry]) -> list[tuple[str, Requirement]]:
        roots = [(each.name, each.extras) for each in entries if not each.constraint]
        return self._packages.closure(roots, self._markers)

    def run(self, others: Sequence[Entry]) -> list[Entry]:
        request = self._request
        folder_wheels.forget_cached()
        own = [
            Entry(ListedAt(path.name), name, tuple(request.extras), url=path.as_uri())
            for name, path in request.wheels.items()
        ]
        supplies = SuppliedPackages(
            request,
            list(map(self._named, self._applying(self._pip.listed.entries))),
            self._applying(others),
            cwd=self._pip.cwd,
            markers=self._markers,
            variables=self._pip.all_variables,
            named=self._named,
            built=siblings.chosen(self._environment, self._platform),
        )
        try:
            entries = self._install(own, supplies)
        except BadInputError as error:
            raise supplies.explained(error) from None
        if not (supplied := {each.name: each for each in entries if each.url}):
            return []
        used = {each.name for each in entries if not each.constraint}
        used |= {each.name for _, each in self._closure([*own, *entries])}
        versions = self._environment.installed()
        for name in sorted(used & supplied.keys() & supplies.from_sources.keys()):
            if not request.again:
                report.info(f"Taking {name} {versions[name]} from {supplied[name].origin}")
        return [each for name, each in supplied.items() if name in used]


def _read_others(request: Request, reader: RequirementsReader, listed: Listed) -> list[Entry]:
    """What the other installs supply. Wheels have no list, so they look where those look."""
    (request.others or Request()).read(reader)
    theirs = reader.listed
    if request.wheels:
        listed.look_also_in(theirs)
    # Among several places, it may be the version that picks the user's own.
    if request.wheels and (theirs.extra_indexes or theirs.find_links):
        return theirs.entries
    return [e if e.url else replace(e, specifier="", hashes=()) for e in theirs.entries]


def install(
    environment: Environment,
    platform: Platform,
    request: Request,
    sources: TorchOptions,
    *,
    what: str,
    cwd: Path,
) -> list[Entry]:
    """Install the request, and return what came from a folder, a file or an address.

    `cwd` is the project's folder, and `what` starts a sentence.
    """
    variables = {**environment.isolated_variables(for_pip=False), **request.variables}
    request.read(reader := RequirementsReader(request.start or cwd, variables))
    if not request.again:
        folder_wheels.forget_installed(environment)
    if not (reader.listed.entries or request.wheels):
        return []
    others = _read_others(request, RequirementsReader(cwd, variables), reader.listed)
    pip = Pip(environment, reader.listed, request.variables, what, cwd)
    torch = environment.installed().get("torch", "")
    return numpy_limit.install_within(
        environment,
        torch,
        platform,
        lambda: _Installation(pip, request, platform, sources).run(others),
    )
