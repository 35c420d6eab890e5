"""Reads requirements in pip's format, of which uv understands only a part."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn
from urllib.parse import parse_qs, unquote, urljoin

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchship.core import files, http, likely_secrets, report, settings
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.redaction import redact
from torchship.core.url import ADDRESS, Url, require_safe_transport
from torchship.environment import uv_lock
from torchship.model import requirements

_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_ADDRESS = re.compile(r"[a-z][a-z0-9+]*://|file:", re.IGNORECASE)
_NAMED = re.compile(r"[\w.-]+\s*(\[[^\]]*\])?\s*@")
_DEEPEST = 50


@dataclass(frozen=True)
class ListedAt:
    """A file and its line, or the name of an option or group."""

    name: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.name}:{self.line}" if self.line else self.name

    def refusal(self, message: str, fix: str = "Write it as pip takes it.") -> BadInputError:
        return BadInputError(redact(f"{self}: {message}"), fix=fix)


@dataclass(frozen=True)
class Entry:
    """One requirement. `name` is empty for a path or address that does not give it."""

    origin: ListedAt
    name: str = ""
    extras: tuple[str, ...] = ()
    specifier: str = ""
    url: str = ""
    marker: str = ""
    editable: bool = False
    constraint: bool = False
    hashes: tuple[str, ...] = ()
    config_settings: tuple[str, ...] = ()

    @property
    def path(self) -> Path | None:
        local = self.url.startswith("file:")
        return Url.parse(self.url).path if local else None

    @property
    def is_source(self) -> bool:
        """Whether it names the very sources to build."""
        return bool(self.url) and not self.url.partition("#")[0].partition("?")[0].endswith(".whl")

    @property
    def as_constraint(self) -> Entry:
        return replace(self, extras=(), editable=False, constraint=True)

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        text = f"{self.name}{extras}{f' @ {self.url}' if self.url else self.specifier}"
        text = text if self.name else self.url
        return f"{text} ; {self.marker}" if self.marker else text

    @property
    def line(self) -> str:
        hashes = (f"--hash={each}" for each in self.hashes)
        return " ".join([*(["-e"] if self.editable else []), str(self), *hashes])


@dataclass
class Listed:
    """All that some files and lines ask for. `arguments` are uv's, and hold no address."""

    entries: list[Entry] = field(default_factory=list)
    index: str = ""
    extra_indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)

    def look_also_in(self, other: Listed) -> None:
        self.index = self.index or other.index
        self.extra_indexes += other.extra_indexes
        self.find_links += other.find_links
        self.arguments += other.arguments


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        valued = (
            "-r --requirement, -c --constraint, -e --editable, -i --index-url --pypi-url, "
            "--extra-index-url, -f --find-links, --no-binary, --only-binary, --trusted-host, "
            "--use-feature, --hash, -C --config-settings, --global-option, --install-option"
        )
        for names in valued.split(", "):
            self.add_argument(*names.split(), action="append", default=[])
        for name in ("--no-index", "--pre", "--prefer-binary", "--require-hashes"):
            self.add_argument(name, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line, joined at backslashes and without comments."""
    start, joined = 0, ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        start = start or number
        is_comment = line.lstrip().startswith("#")
        if line.endswith("\\") and not is_comment:
            joined += line[:-1]
            continue
        whole = joined if is_comment else joined + line
        if whole := re.split(r"(?:^|\s)#", whole, maxsplit=1)[0].strip():
            yield start, whole
        start, joined = 0, ""


def _of(requirement: Requirement, origin: ListedAt) -> Entry:
    name, extras = canonicalize_name(requirement.name), tuple(sorted(requirement.extras))
    marker = str(requirement.marker or "")
    return Entry(origin, name, extras, str(requirement.specifier), requirement.url or "", marker)


def is_project(path: Path) -> bool:
    return any(os.path.isfile(path / name) for name in ("pyproject.toml", "setup.py"))


class RequirementsReader:
    """Gathers requirement files and lines into `listed`.

    `cwd` is where pip would run, and `variables` give each `${NAME}` its value.
    """

    def __init__(self, cwd: Path, variables: Mapping[str, str]) -> None:
        self.listed = Listed()
        self._cwd, self._variables, self._parser = cwd.absolute(), variables, _Parser()
        self._open: list[str] = []
        self._needs_hashes: ListedAt | None = None

    def read_lines(self, lines: Iterable[str], name: str) -> None:
        for _, line in _logical_lines("\n".join(lines)):
            self._read_line(line, ListedAt(name), constraint=False)

    def read_file(self, place: Path | str, *, constraint: bool = False) -> None:
        """Read the file at a path, or at an address on the web."""
        if isinstance(place, Path):
            text, place = files.read_text(place), os.path.abspath(place)
            name = os.path.relpath(place) if Path(place).is_relative_to(Path.cwd()) else place
        else:
            text, name = self._download(place), str(Url.parse(place))
        if os.path.basename(place) == uv_lock.NAME:
            for pin in uv_lock.pins(text, Path(name)):
                self._read_line(str(pin), ListedAt(name), constraint=True)
            return
        if place in self._open or len(self._open) > _DEEPEST:
            raise ListedAt(name).refusal("It includes itself.", "Remove that -r or -c line.")
        first = len(self.listed.entries)
        self._open.append(place)
        for number, line in _logical_lines(text):
            self._read_line(line, ListedAt(name, number), constraint=constraint)
        self._open.pop()
        if not self._open and (asking := self._needs_hashes):
            self._needs_hashes = None
            for entry in self.listed.entries[first:]:
                if not (entry.hashes or entry.constraint or "#sha256=" in entry.url):
                    raise entry.origin.refusal(
                        f"{entry} has no hash, and {asking} requires one.", "Add its --hash."
                    )

    def _download(self, address: str) -> str:
        url = Url.web(address, "A requirements file")
        if settings.offline():
            raise RemoteError(f"{url} is not on this machine.", fix="Run without --offline.")
        answer = http.request("GET", str(url), auth=url.login)
        if not answer.ok:
            raise RemoteError(f"{url} answers HTTP {answer.status_code}.", fix="Check the address.")
        return files.decode(answer.content, str(url))

    def _beside(self, name: str) -> Path | str:
        """A place as the open file means it."""
        base = self._open[-1] if self._open else str(self._cwd / "-")
        if name.startswith("file:"):
            return Path(base).parent / Url.parse(name).path
        if _ADDRESS.match(name) or _ADDRESS.match(base):
            return urljoin(base, name)
        return Path(base).parent / os.path.expanduser(name)

    def _local(self, name: str) -> Path:
        """The file or folder that a name means.

        pip starts at its own folder. A file that was written for another one starts at its.
        """
        usual, beside = self._cwd / os.path.expanduser(name), self._beside(name)
        found = os.path.isfile(usual) or is_project(usual)
        other = isinstance(beside, Path) and (os.path.isfile(beside) or is_project(beside))
        return Path(os.path.abspath(beside if other and not found else usual))

    def _read_line(self, line: str, origin: ListedAt, *, constraint: bool) -> None:
        likely_secrets.mask_in_setting("", line)
        line = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda m: self._variables.get(m[1]) or m[0], line)
        for address in ADDRESS.findall(line):
            require_safe_transport(address, str(origin))
        # The split into words would take the quotes from a marker.
        marker = ""
        if line.startswith(("-e", "--e")) and (found := re.search(r";\s.*?(?=\s-|$)", line)):
            line, marker = line.replace(found[0], " "), found[0]
        start = found.start() if (found := re.search(r"(?:^|\s)-", line)) else len(line)
        text = line[:start].strip()
        try:
            options, rest = self._parser.parse_known_args(shlex.split(line[start:]))
        except ValueError as error:
            raise origin.refusal(f"{error}.") from error
        if unknown := [word for word in rest if word.startswith("-")]:
            raise origin.refusal(f"A requirements file has no option {unknown[0]}.", "Remove it.")
        if not (text or options.editable):
            self._apply(options, origin)
            return
        # pip also takes the other options after a name, and does nothing with them.
        if options.global_option or options.install_option:
            report.warning(f"{origin}: --global-option and --install-option have no effect.")
        entry = self._entry(text or options.editable[0] + marker, origin, editable=not text)
        if not text and not entry.is_source:
            raise origin.refusal(f"{entry} cannot be editable.", "Name a folder or a git address.")
        entry = replace(entry, editable=not text, constraint=constraint)
        hashes, given = tuple(options.hash), tuple(options.config_settings)
        self.listed.entries.append(replace(entry, hashes=hashes, config_settings=given))

    def _apply(self, options: argparse.Namespace, origin: ListedAt) -> None:
        listed = self.listed
        for name in options.requirement:
            self.read_file(self._beside(name))
        for name in options.constraint:
            self.read_file(self._beside(name), constraint=True)
        if options.index_url:
            listed.index, listed.extra_indexes = options.index_url[-1], []
        listed.extra_indexes += options.extra_index_url
        for name in options.find_links:
            places = (self._beside(name), self._cwd / name)
            if usable := [p for p in places if isinstance(p, str) or os.path.exists(p)]:
                first = usable[0]
                listed.find_links.append(first.as_uri() if isinstance(first, Path) else first)
            else:
                report.warning(f"{origin}: There is no {name}, so no package comes from there.")
        listed.arguments += [f"--allow-insecure-host={host}" for host in options.trusted_host]
        for kind, values in (("no", options.no_binary), ("only", options.only_binary)):
            listed.arguments += [f"--{kind}-binary={n}" for v in values for n in v.split(",") if n]
        listed.arguments += ["--no-index"] if options.no_index else []
        listed.arguments += ["--prerelease=allow"] if options.pre else []
        if options.require_hashes:
            self._needs_hashes = origin

    def _entry(self, text: str, origin: ListedAt, *, editable: bool) -> Entry:
        is_address = bool(_ADDRESS.match(text))
        place, *marker = re.split(r";\s" if is_address else ";", text, maxsplit=1)
        place, extras = place.strip(), ""
        if found := re.fullmatch(r"(.+)(\[[^\[\]]*\])", place):
            place, extras = found.groups()
        is_path = editable or place.startswith((".", "~")) or "/" in place or _ARCHIVE.search(place)
        if not is_address and (_NAMED.match(text) or not is_path):
            if not (parsed := requirements.parse(text)):
                raise origin.refusal(f"{text[:200]!r} is not a requirement.")
            entry = _of(parsed, origin)
            return replace(entry, url=self._address(entry.url)) if entry.url else entry
        address, _, fragment = place.partition("#") if is_address else (place, "", "")
        name = parse_qs(fragment).get("egg", [""])[0]
        kept = "&".join(part for part in fragment.split("&") if not part.startswith("egg="))
        if address.endswith(".whl"):
            name = unquote(address.rpartition("/")[2]).partition("-")[0]
        name, bracket, more = re.split(r"[=<>]|-\d+\.", name)[0].partition("[")
        described = f"{name or 'unnamed'}{extras or bracket + more}"
        if not (parsed := requirements.parse(";".join([described, *marker]))):
            raise origin.refusal(f"{text[:200]!r} is not a requirement.")
        entry = _of(parsed, origin)
        url = self._address(address) + (f"#{kept}" if kept else "")
        return replace(entry, name=entry.name if name else "", url=url)

    def _address(self, text: str) -> str:
        """An address, with a path made absolute.

        uv would take a relative path from the folder of our own list.
        """
        if _ADDRESS.match(text) and not re.match(r"file:(?!/)", text):
            return text
        return self._local(text.removeprefix("file:")).as_uri()
