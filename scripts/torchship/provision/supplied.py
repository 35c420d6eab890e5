"""What the user supplies as a folder, a file or an address, and no index may serve.

Each becomes a constraint. So it is installed only if something requires it, and then from there.
uv could follow a folder's own sources, but would also follow them to another torch.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchship.core.errors import BadInputError
from torchship.environment import private_addresses, uv_sources
from torchship.environment.requirement_files import Entry, ListedAt, is_project
from torchship.environment.uv_sources import Index, UvSource
from torchship.environment.uv_workspace import Pyproject
from torchship.model import requirements
from torchship.project.facts import Project
from torchship.provision import siblings
from torchship.provision.request import Request, is_from_pyproject
from torchship.provision.siblings import Sibling
from torchship.wheelfile.archive import read_info

_MISSING = "missing-source/{}/here"


def are_all_on_an_index(project: Path, lines: Sequence[str]) -> bool:
    """Whether these lines only name packages, for which the project has no source."""
    parsed = list(map(requirements.parse, lines))
    plain = [canonicalize_name(each.name) for each in parsed if each and not each.url]
    supplied = {*uv_sources.read(project, {}), *siblings.names()}
    return len(plain) == len(parsed) and supplied.isdisjoint(plain)


def _normalized(names: Iterable[str]) -> set[str]:
    return set(map(canonicalize_name, names))


def _holding(
    lines: Iterable[object], markers: Mapping[str, str], extras: Collection[str] = ()
) -> list[Requirement]:
    parsed = filter(None, (requirements.parse(str(line)) for line in lines))
    found = [
        each for each in parsed if any(requirements.holds(each, markers, x) for x in ("", *extras))
    ]
    for each in found:
        each.name = canonicalize_name(each.name)
    return found


def _listed_by(folder: Path, extras: Collection[str]) -> list[object]:
    """Its requirements, as far as its files say."""
    file = Pyproject.of(folder)
    optional = file.get("project.optional-dependencies", dict)
    asked = (lines for key, lines in optional.items() if canonicalize_name(key) in extras)
    stated = file.get("project.dependencies", list) or Project(folder).requirements
    return [*stated, *(line for lines in asked if isinstance(lines, list) for line in lines)]


class SuppliedPackages:
    """Works out which packages the user supplies, and from where.

    `entries` are the request's, with their names, and `others` those of `request.others`.
    `named` finds out which package an entry holds. The siblings in `built` outrank all others.
    """

    def __init__(
        self,
        request: Request,
        entries: Sequence[Entry],
        others: Sequence[Entry],
        *,
        cwd: Path,
        markers: Mapping[str, str],
        variables: Mapping[str, str],
        named: Callable[[Entry], Entry],
        built: Mapping[str, Sibling],
    ) -> None:
        self._built = {name: each for name, each in built.items() if name not in request.wheels}
        self._cwd, self._project = cwd.resolve(), (request.original or cwd).resolve()
        self._markers, self._variables, self._wheels = markers, variables, request.wheels
        self._entries, self._others = entries, list(self._with_names(others, named))
        listed, both = [*entries, *self._others], (request, request.others or Request())
        asked = [*(e.extras for e in listed if e.name in self._wheels), *(r.extras for r in both)]
        extras = _normalized(extra for each in asked for extra in each)
        self._needed = self._needed_by_wheels(extras)
        groups = _normalized(name for each in both for name in each.groups)
        # A line of the user's outranks the project's table, which outranks the project's lines.
        lines = {e.name: e for e in reversed(listed) if e.url}
        chosen = self._chosen(self._project, extras, groups)
        self._sources = {
            name: each
            for name, each in chosen.items()
            if name not in self._wheels and (name not in lines or is_from_pyproject(lines[name]))
        }
        self._lines = {name: each for name, each in lines.items() if name not in self._sources}
        for name, sibling in self._built.items():
            # A sibling's folder still says where its own requirements are.
            if name not in self._lines and not (name in self._sources and self._sources[name].url):
                self._sources[name] = sibling.source
        # Each name with each extra that is asked of it, and whether only a build asks.
        self._reached: set[tuple[str, str, bool]] = set()
        for name, more in [
            *((each.name, each.extras) for each in listed if not each.constraint),
            *((each.name, tuple(each.extras)) for each in self._needed),
        ]:
            self._reach(name, more, building=False)
        for name, sibling in self._built.items():
            self._sources[name] = sibling.source

    def _with_names(
        self, others: Sequence[Entry], named: Callable[[Entry], Entry]
    ) -> Iterator[Entry]:
        """The other installs' entries, with their names.

        A script may yet make what a later install names.
        """
        for entry in others:
            path = entry.path
            if path and path.resolve() == self._cwd:
                yield from (replace(entry, name=name, url="") for name in list(self._wheels)[:1])
            elif not path or path.exists():
                # Its build may need what is not installed yet, so its files are asked first.
                stated = not entry.name and path and path.is_dir() and Project(path).name
                yield named(replace(entry, name=canonicalize_name(stated)) if stated else entry)

    def _needed_by_wheels(self, extras: set[str]) -> list[Requirement]:
        """The wheels' requirements. `extras` grows by those that these require in turn."""
        lines = [line for path in self._wheels.values() for line in read_info(path).requires_dist]
        while True:
            needed = _holding(lines, self._markers, extras)
            more = _normalized(x for e in needed if e.name in self._wheels for x in e.extras)
            if more <= extras:
                return needed
            extras |= more

    def _chosen(
        self, project: Path, extras: Collection[str], groups: Collection[str] = ()
    ) -> dict[str, UvSource]:
        listed = uv_sources.read(project, self._variables, itself=bool(groups))
        # A source distribution has left its repository, and pip asks an index for the rest.
        packed = bool(listed) and Project(project).is_source_distribution
        return {
            name: each
            for name, sources in listed.items()
            for each in reversed(sources)
            if each.applies(self._markers, extras, groups) and not (packed and each.missing)
        }

    def _reach(self, name: str, extras: Iterable[str], *, building: bool) -> None:
        """If the package is a folder, take on the sources of what it requires."""
        asked = _normalized(extras)
        wanted = {(name, extra, building) for extra in ("", *asked)}
        if name in self._wheels or wanted <= self._reached:
            return
        self._reached |= wanted
        if name in self._built and (wheel := self._built[name].wheel):
            required = _holding(wheel.requires_dist, self._markers, asked)
            self._needed += required
            for each in required:
                self._reach(each.name, each.extras, building=building)
        place = self._sources.get(name) or self._lines.get(name)
        if not (place and (folder := Entry(place.origin, url=place.url).path) and folder.is_dir()):
            return
        sources, file = self._chosen(folder, asked), Pyproject.of(folder)
        needed = _holding(_listed_by(folder, asked), self._markers, asked)
        to_build = _holding(file.get("build-system.requires", list), self._markers)
        self._needed += [] if building else needed
        for each in (*needed, *to_build):
            if each.url and "://" in each.url:
                sources.setdefault(each.name, UvSource(place.origin, each.url))
        # Only its build knows what it requires, so that may be any of them.
        unknown = "dependencies" in file.get("project.dynamic", list) or not file.name
        for other in list(sources) if unknown else [each.name for each in (*needed, *to_build)]:
            if other in sources and other not in (*self._wheels, *self._lines):
                self._sources.setdefault(other, sources[other])
        for each in needed:
            self._reach(each.name, each.extras, building=building)
        for each in to_build:
            self._reach(each.name, each.extras, building=True)

    def _address(self, name: str, source: UvSource) -> str:
        """A source's address. uv tells whether a missing one is needed, by failing to find it."""
        if source.missing:
            return (self._cwd / _MISSING.format(name)).as_uri()
        path = Entry(source.origin, url=source.url).path
        # A build takes the folder from its own copy of the repository, if that has it.
        if path and path.anchor == self._project.anchor and self._project != self._cwd:
            copy = Path(os.path.normpath(self._cwd / os.path.relpath(path, self._project)))
            return copy.as_uri() if is_project(copy) else source.url
        return source.url

    @property
    def from_sources(self) -> dict[str, Entry]:
        return {
            name: Entry(each.origin, name, url=self._address(name, each), constraint=True)
            for name, each in self._sources.items()
            if not each.index
        }

    @property
    def from_others(self) -> list[Entry]:
        taken = {*self._wheels, *self._sources, *(e.name for e in self._entries if e.url)}
        return [
            each.as_constraint
            for each in self._others
            if (each.url or each.specifier) and each.name not in taken
        ]

    @property
    def entries(self) -> list[Entry]:
        """The request's own entries. In the project's lists, a source takes the version's place."""
        sources = self.from_sources
        return [
            replace(each, url=sources[each.name].url, specifier="")
            if each.name in sources and is_from_pyproject(each)
            else replace(each, url=sources[each.name].url, specifier="", editable=False, hashes=())
            if each.name in self._built and (each.url or self._is_ahead(each.name))
            else each
            for each in self._entries
        ]

    def _is_ahead(self, name: str) -> bool:
        """Whether it is a sibling's development build, of a version that all requirements allow."""
        return name in self._built and all(
            self._built[name].leads_up_to(each.specifier) for each in self.asking_for([name])
        )

    @property
    def indexes(self) -> dict[str, Index]:
        """The index of each package that is tied to one.

        As with uv, an index serves only what the project or a folder requires itself.
        """
        indexes = {name: each.index for name, each in self._sources.items() if each.index}
        return {name: each for name, each in indexes.items() if (name, "", False) in self._reached}

    def asking_for(self, names: Collection[str]) -> list[Entry]:
        """Each of these names, and all that is required of it."""
        asked = [(e.name, tuple(e.extras), str(e.specifier)) for e in self._needed]
        asked += [(e.name, e.extras, e.specifier) for e in (*self._entries, *self._others)]
        return [Entry(self._sources[each[0]].origin, *each) for each in asked if each[0] in names]

    def for_builds(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those of `entries` that the builds of folders require."""
        asked = (each for each in entries if each.url and (each.name, "", True) in self._reached)
        return [Entry(each.origin, each.name, url=each.url) for each in asked]

    def overrides(self, entries: Sequence[Entry]) -> list[Entry]:
        """Overrides for what a package requires at an address: that of `entries`, if it has one."""
        supplied = {each.name: each.url for each in entries if each.url}
        asked = [(each.name, tuple(each.extras)) for each in self._needed]
        asked += [(each.name, each.extras) for each in entries]
        found = []
        addresses = {each.name: each.url for each in self._needed if each.url}
        # To an installer, 1.1.dev5 is older than the 1.1 that a sibling asks for.
        addresses |= {e.name: "" for e in self._needed if e.specifier and self._is_ahead(e.name)}
        for name, url in addresses.items():
            # An address that uv is handed is one that is kept out of its cache.
            if supplied.get(name, url) != url or private_addresses.is_private(url):
                extras = tuple(sorted({x for other, more in asked if other == name for x in more}))
                found.append(Entry(ListedAt(name), name, extras, url=supplied.get(name, url)))
        return found

    def explained(self, error: BadInputError) -> BadInputError:
        output = "".join("".join(error.details).split())
        for name, source in self._sources.items():
            if source.missing and _MISSING.format(name) in output:
                return source.origin.refusal(
                    f"{name} is required, and {source.missing}.",
                    f"Build {name} for this cell too, or exclude the cell."
                    if name in self._built
                    else f"Correct its source. To take {name} from an index, set "
                    f"UV_NO_SOURCES_PACKAGE={name}.",
                )
        return error
