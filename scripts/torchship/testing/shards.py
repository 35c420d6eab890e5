"""Which tests run where: named shards, or shards balanced by recorded durations."""

from __future__ import annotations

import glob
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from torchship.core import files, report, stored, values
from torchship.core.duration import Duration
from torchship.core.errors import BadInputError, NoMatchError, nearest
from torchship.testing.commands import ShardOptions

# GitHub runs no larger matrix.
SHARD_LIMIT = 256
_KEYS: dict[str, Any] = {
    "name": str,
    "environment": Mapping[str, str],
    "command": str,
    "files": tuple[str, ...],
    "requirements": tuple[str, ...],
    "extras": tuple[str, ...],
    "timeout": Duration,
    "runner": tuple[str, ...],
}
_SPLITS = {"requirements": values.Split.REQUIREMENTS, "extras": values.Split.WORDS}


@dataclass(frozen=True)
class Shard:
    """The tests that run together.

    It is part `number` of `count` of its files. What it leaves empty comes from the options.
    Its `requirements` join theirs, and its `extras`, even none, take the place of theirs.
    """

    name: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    command: str = ""
    files: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    extras: tuple[str, ...] | None = None
    timeout: Duration | None = None
    runner: tuple[str, ...] = ()
    number: int = 1
    count: int = 1

    @property
    def has_own_packages(self) -> bool:
        return bool(self.requirements) or self.extras is not None


def _named(table: Mapping[str, Any]) -> Shard:
    fields = {}
    for key, value in table.items():
        if key not in _KEYS:
            raise BadInputError(f"A shard has no key {key!r}.", fix=nearest(key, _KEYS))
        try:
            how = _SPLITS.get(key, values.Split.COMMAS)
            fields[key] = values.convert(value, _KEYS[key], how=how)
        except BadInputError as error:
            raise BadInputError(f"A shard's {key}: {error.message}", fix=error.fix) from error
    if not re.fullmatch(r"\w[\w .+-]{0,79}", fields.get("name", "")):
        raise BadInputError(
            f"The shard {dict(table)!r} has no usable name.",
            fix="Give it a `name` of up to 80 letters, digits, spaces, dots and dashes.",
        )
    return Shard(**fields)


def _numbered(count: int) -> list[Shard]:
    if not 1 <= count <= SHARD_LIMIT:
        raise BadInputError(f"There cannot be {count} shards.", fix=f"Use 1 to {SHARD_LIMIT}.")
    if count == 1:
        return [Shard()]
    return [Shard(f"{n}/{count}", number=n, count=count) for n in range(1, count + 1)]


def declared(options: ShardOptions) -> list[Shard]:
    if not options.test_shards:
        return _numbered(options.test_shard_count)
    if options.test_shard_count != 1:
        raise BadInputError("test-shards and test-shard-count are both set.", fix="Keep one.")
    if len(options.test_shards) > SHARD_LIMIT:
        raise BadInputError(f"There are more than {SHARD_LIMIT} shards.", fix="Join some.")
    shards = [_named(table) for table in options.test_shards]
    names = [shard.name.lower() for shard in shards]
    for shard in shards:
        if names.count(shard.name.lower()) > 1:
            raise BadInputError(f"Two shards are named {shard.name!r}.", fix="Rename one.")
    return shards


def chosen(options: ShardOptions, wanted: str) -> list[Shard]:
    shards = declared(options)
    if not wanted:
        return shards
    if named := [shard for shard in shards if shard.name.lower() == wanted.lower()]:
        return named
    if place := re.fullmatch(r"(\d{1,9})(?: ?(?:/|of) ?(\d{1,9}))?", wanted):
        if place[2] and not options.test_shards:
            shards = _numbered(int(place[2]))
        if 1 <= int(place[1]) <= len(shards) == int(place[2] or len(shards)):
            return [shards[int(place[1]) - 1]]
    known = [shard.name for shard in shards if shard.name]
    fix = nearest(wanted, known) if known else "Write 2/4, or name shards in test-shards."
    raise BadInputError(f"There is no shard {wanted!r}.", fix=fix)


def _matching(project: Path, pattern: str) -> set[str]:
    pattern = pattern.replace("{project}/", "")
    literal = (project / pattern).exists()
    found = set()
    for match in [pattern] if literal else glob.glob(pattern, root_dir=project, recursive=True):
        path = project / match
        inside = [*path.rglob("test_*.py"), *path.rglob("*_test.py")] if path.is_dir() else [path]
        found |= {files.relative(each, project) for each in inside}
    return found


def find_files(project: Path, patterns: Sequence[str]) -> list[str]:
    """The test files, sorted, given from the project's folder."""
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    found: set[str] = set()
    for pattern in wanted or ("tests", "test"):
        matches = _matching(project, pattern)
        if wanted and not matches:
            raise NoMatchError(
                f"No test file in {project} matches {pattern!r}.",
                fix="Correct test-files, or name the project's folder with --directory.",
            )
        found |= matches
    for pattern in patterns:
        if pattern.startswith("!"):
            found -= _matching(project, pattern[1:].strip())
    if not found:
        raise NoMatchError(f"No test file is left to run in {project}.", fix="Set test-files.")
    return sorted(found)


def balance(names: Sequence[str], durations: Mapping[str, float], count: int) -> list[list[str]]:
    """Longest file first, each to the shard with least to do. Any machine gets the same answer."""
    known = [durations[name] for name in names if name in durations]
    usual = statistics.median(known) if known else 1.0
    weights = {name: max(durations.get(name, usual), 0.001) for name in names}
    parts: list[list[str]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for name in sorted(names, key=lambda each: (-weights[each], each)):
        lightest = loads.index(min(loads))
        parts[lightest].append(name)
        loads[lightest] += weights[name]
    return [sorted(part) for part in parts]


@dataclass(frozen=True)
class _Durations:
    FORMAT: ClassVar[int] = 1

    seconds: dict[str, float]

    def __post_init__(self) -> None:
        if not all(0 <= each < 1e9 for each in self.seconds.values()):
            raise ValueError("a duration is out of range")


def read_durations(path: Path | None) -> dict[str, float]:
    if path is None:
        return {}
    if not path.exists():
        report.info(f"{path} does not exist yet, so every test file counts the same.")
        return {}
    refusal = f"These are not test durations of format {_Durations.FORMAT}."
    fix = "Use the durations.json that test-results-dir gets."
    return stored.read(_Durations, path, refusal, fix).seconds


def write_durations(path: Path, durations: Mapping[str, float]) -> None:
    seconds = {name: round(durations[name], 2) for name in sorted(durations)}
    stored.write(path, _Durations(seconds), indent=1)
