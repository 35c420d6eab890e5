"""Fills a command's options: flag or input, then variable, `settings`, config file and default."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from torchship.core import github, redaction, values
from torchship.core.config import SETTINGS, Config
from torchship.core.errors import BadInputError
from torchship.core.options import Declared, Options, Origin, flattened

Bound = TypeVar("Bound", bound=Options)


@dataclass(frozen=True)
class Given:
    """What the caller passed. `flags` holds every occurrence, by attribute."""

    flags: Mapping[str, list[Any]]
    inputs: Mapping[str, str]


def _from_caller(each: Declared, given: Given) -> Iterator[tuple[str, list[Any]]]:
    if occurrences := given.flags.get(each.attribute):
        # A shell has already split positional arguments.
        whole = each.traits.positional and values.is_list(each.type)
        origin = each.name.upper() if each.traits.positional else f"--{each.name}"
        yield origin, [occurrences] if whole else occurrences
    # An alias goes first, because the main name may only be holding the action's default.
    for name in reversed(each.names):
        if text := given.inputs.get(github.input_variable(name)):
            yield f"input {name}", [text]
    if each.traits.env and (text := os.environ.get(each.traits.env, "")).strip():
        yield each.traits.env, [text]


def _from_tables(each: Declared, command: str, config: Config) -> Iterator[tuple[Origin, Any]]:
    scope = each.traits.config
    tables = [command] if each.offered and scope != "none" else []
    if each.lender and scope == "shared":
        tables.append(each.lender)
    for name in tables:
        table = config.table.get(name)
        if isinstance(table, dict) and each.name in table:
            yield Origin.table(name, each.name, own=name == command), table[each.name]
    if scope == "shared" and each.name in config.table:
        yield Origin.table("", each.name, own=False), config.table[each.name]


def _sources(
    each: Declared, command: str, given: Given, config: Config
) -> Iterator[tuple[str, list[Any], Config | None]]:
    """Each place that gives the option, the winner first, with the config that it is in."""
    if each.offered:
        yield from ((*found, None) for found in _from_caller(each, given))
    for layer in config.layers:
        for origin, value in _from_tables(each, command, layer):
            named = Origin(origin if layer.path else f"{origin} in {SETTINGS}")
            named.kind = origin.kind
            yield named, [value], layer


def _convert(each: Declared, occurrences: list[Any], base: Path) -> Any:
    if each.attribute == SETTINGS:
        # Not stripped, so that an error's line is the one that the user counts.
        return occurrences[-1]
    if each.traits.positional and each.type == tuple[str, ...] and isinstance(occurrences[0], list):
        return tuple(occurrences[0])
    parts = [
        values.convert(one, each.type, how=each.traits.split, base=base) for one in occurrences
    ]
    if values.is_list(each.type):
        return tuple(item for part in parts for item in part)
    if values.is_mapping(each.type):
        return {key: item for part in parts for key, item in part.items()}
    return parts[-1]


def read_option(each: Declared, command: str, given: Given, config: Config) -> tuple[str, Any]:
    """Where the option's value came from ('' for its default), and the value."""
    found = next(_sources(each, command, given, config), None)
    if found is None:
        if each.required:
            how = f"Set {each.traits.env}." if each.traits.secret else each.traits.help
            raise BadInputError(f"{command} needs {each.name}.", fix=how)
        return "", each.default
    origin, occurrences, layer = found
    if each.traits.secret:
        redaction.keep_secret(occurrences[-1].strip())
    try:
        return origin, _convert(each, occurrences, layer.folder if layer else Path())
    except BadInputError as error:
        message = f"{origin}: {error.message}"
        if layer is None:
            raise BadInputError(message, fix=error.fix) from error
        raise layer.error(each.name, message, error.fix) from error


def _assembled(options: type[Bound], read: Mapping[tuple[str, ...], tuple[str, Any]]) -> Bound:
    fields = {path[0]: value for path, (_, value) in read.items() if len(path) == 1}
    groups: dict[str, Any] = {
        each.name: each.default_factory for each in dataclasses.fields(options)
    }
    for name in {path[0] for path in read if len(path) > 1}:
        inside = {path[1:]: found for path, found in read.items() if path[0] == name}
        fields[name] = _assembled(groups[name], inside)
    origins = {path[-1]: origin for path, (origin, _) in read.items() if origin}
    return options(**fields, origins=origins)


def bind(options: type[Bound], command: str, given: Given, config: Config) -> Bound:
    read = {each.path: read_option(each, command, given, config) for each in flattened(options)}
    return _assembled(options, read)
