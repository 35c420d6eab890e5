"""One declaration per option gives the flag, the config key, the action input and the docs."""

from __future__ import annotations

import dataclasses
import functools
import typing
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from torchship.core import settings
from torchship.core.errors import BadInputError
from torchship.core.values import Split

Outputs = dict[str, object]
Value = TypeVar("Value")
Scope = Literal["shared", "command", "none"]


class Origin(str):
    """Where a value came from. The text is for messages, and `kind` for decisions."""

    kind: Literal["caller", "own table", "shared table"] = "caller"

    @classmethod
    def table(cls, command: str, key: str, *, own: bool) -> Origin:
        origin = cls(f"[tool.torchship{f'.{command}' if command else ''}] {key}")
        origin.kind = "own table" if own else "shared table"
        return origin


@dataclass(frozen=True, kw_only=True)
class Traits:
    """How an option may be given, and what it bears on.

    config: 'shared' is read from [tool.torchship] and from the command's own table,
        'command' only from [tool.torchship.<command>], 'none' from neither. It defaults to
        the `CONFIG` of the option's class.
    after_dashes: on the command line, it also takes the words after `--`.
    env: a variable that ranks below a flag and above the config.
    secret: has no flag and no config key, and is hidden from all output.
    aliases: other names, as flags and as action inputs.
    action_default: an expression for the input's default, such as '${{ github.token }}'.
    default_text: how the docs describe a default that is worked out at run time.
    large: may not fit in a variable, so the action passes it on stdin. One for each command.
    common: most users need it, so it is listed first.
    for_jobs: concerns only the wheels and jobs of a matrix, so build-sdist does not take it.
    for_backend: may change what a project's backend answers, so the plan takes it too.
    repeated: belongs in the command that repeats a failed step. A place of one run does not.
    incidental: changes no verdict of bisect, so a search resumes even if it differs.
    """

    help: str
    config: Scope | None = None
    positional: bool = False
    after_dashes: bool = False
    split: Split = Split.WORDS
    env: str = ""
    secret: bool = False
    aliases: tuple[str, ...] = ()
    in_action: bool = True
    action_default: str = ""
    default_text: str = ""
    metavar: str = ""
    large: bool = False
    common: bool = False
    for_jobs: bool = False
    for_backend: bool = False
    repeated: bool = True
    incidental: bool = False


def option(default: Any = MISSING, **traits: Any) -> Any:
    """Declare a field of an `Options` dataclass. With no default it is required.

    The field's type decides how text is read: see `torchship.core.values.convert`.
    """
    declared = Traits(**traits)
    if declared.secret:
        declared = dataclasses.replace(declared, config="none")
    metadata = {"traits": declared}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata, repr=not declared.secret)


def github_token_option(default: Any = MISSING, *, help: str) -> Any:
    """Declare the option for GitHub's token. An action passes the job's own."""
    return option(
        default,
        help=help,
        secret=True,
        env="TORCHSHIP_GITHUB_TOKEN",
        action_default="${{ github.token }}",
    )


@dataclass(frozen=True)
class _Group:
    only: Collection[str]
    without: Collection[str]
    borrowed_from: str
    changes: Mapping[str, Mapping[str, Any]]


def group(
    kind: type[Value],
    *,
    only: Collection[str] = (),
    without: Collection[str] = (),
    borrowed_from: str = "",
    **changes: Any,
) -> Value:
    """Declare a field that holds other `Options`. Users see their options as the command's own.

    only, without: the attributes that this command takes. The rest keep their defaults.
    borrowed_from: a command whose config fills the group too, and fills the rest.
    changes: other traits for an attribute, in this command.
    """
    metadata = {"group": _Group(only, without, borrowed_from, changes)}
    return field(default_factory=kind, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """A command's options, or a group of them, which `TITLE` heads in the help and the manual.

    An option named `directory` says where the config is.
    """

    TITLE: ClassVar[str] = ""
    CONFIG: ClassVar[Scope] = "command"

    origins: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def given(self, attribute: str) -> bool:
        """Whether the user set this option, in any way."""
        return attribute in self.origins

    def given_by(self, attribute: str) -> Literal["", "caller", "own table", "shared table"]:
        """Who set the option. 'caller' is a flag, an input or a variable. '' is nobody."""
        origin = self.origins.get(attribute)
        return "" if origin is None else origin.kind if isinstance(origin, Origin) else "caller"


@dataclass(frozen=True, kw_only=True)
class CommonOptions(Options):
    CONFIG = "none"

    json: bool = option(
        False, help="Print the outputs as one JSON object on stdout.", in_action=False
    )
    config: Path | None = option(
        None,
        help="The config file.",
        default_text="`torchship.toml` or `pyproject.toml` in the project",
    )
    cache_dir: Path | None = option(
        None,
        help="Where downloads, environments and compiler output are kept.",
        default_text="`~/.cache/torchship`",
        env=settings.CACHE_DIR_VARIABLE,
    )
    cache_limit: float = option(
        30,
        help="The cache's size limit in GB, or 0 for none. A command that leaves it larger "
        "removes what was used longest ago.",
        env="TORCHSHIP_CACHE_LIMIT",
        in_action=False,
        metavar="GB",
    )
    offline: bool = option(
        False, help="Use only the cache and local files.", env=settings.OFFLINE_VARIABLE
    )
    verbose: bool = option(
        False,
        help="Print the output of every tool, as in GitHub Actions.",
        env=settings.VERBOSE_VARIABLE,
    )
    allow_plain_http: tuple[str, ...] = option(
        (),
        help="Hosts that may be sent a password or token over `http://`.",
        env=settings.PLAIN_HTTP_VARIABLE,
        metavar="HOST",
    )
    # Last, because from here on the name hides the module.
    settings: str = option(
        "",
        help="Any config, as the text of a `torchship.toml`. It overrides the file, key by key.",
        metavar="TOML",
    )


@dataclass(frozen=True)
class Declared:
    """One option, flattened. `path` leads to it from the command's options.

    `section` is its group's title, and `lender` the command whose config it also reads.
    """

    path: tuple[str, ...]
    type: Any
    default: Any
    traits: Traits
    section: str = ""
    lender: str = ""
    offered: bool = True

    @property
    def attribute(self) -> str:
        return self.path[-1]

    def value_in(self, options: Options) -> Any:
        return functools.reduce(getattr, self.path, options)

    @property
    def name(self) -> str:
        return self.attribute.rstrip("_").replace("_", "-")

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.traits.aliases)

    @property
    def required(self) -> bool:
        return self.default is MISSING


def declared(options: type[Options]) -> tuple[Declared, ...]:
    """The options that a user can give. Two groups may hold the same one."""
    offered: dict[str, Declared] = {}
    for each in flattened(options):
        if each.offered:
            offered.setdefault(each.name, each)
    return tuple(offered.values())


def having(options: type[Options], trait: Callable[[Traits], bool]) -> tuple[str, ...]:
    """The attributes of the options with that trait, for a group's `only` or `without`."""
    return tuple(each.attribute for each in flattened(options) if trait(each.traits))


def flattened(options: type[Options]) -> tuple[Declared, ...]:
    # mypy takes a frozen dataclass's own type for unhashable, and a plain `type` for hashable.
    plain: type = options
    return _flattened(plain)


@functools.cache
def _flattened(options: type[Options]) -> tuple[Declared, ...]:
    hints = typing.get_type_hints(options)
    found: list[Declared] = []
    for each in dataclasses.fields(options):
        kind = hints[each.name]
        if "group" in each.metadata:
            found += _members(each.name, kind, each.metadata["group"], options.TITLE)
        elif traits := each.metadata.get("traits"):
            default = each.default if each.default_factory is MISSING else each.default_factory()
            traits = dataclasses.replace(traits, config=traits.config or options.CONFIG)
            found.append(Declared((each.name,), kind, default, traits, options.TITLE))
    return tuple(found)


def _members(name: str, kind: type[Options], taken: _Group, title: str) -> Iterator[Declared]:
    members = flattened(kind)
    named = {*taken.only, *taken.without, *taken.changes}
    assert named <= {each.attribute for each in members}, f"{name} lacks one of {named}"
    for each in members:
        wanted = each.attribute in taken.only if taken.only else each.attribute not in taken.without
        if wanted or taken.borrowed_from:
            yield dataclasses.replace(
                each,
                path=(name, *each.path),
                traits=dataclasses.replace(each.traits, **taken.changes.get(each.attribute, {})),
                section=each.section or title,
                lender=each.lender or taken.borrowed_from,
                offered=each.offered and wanted,
            )


@dataclass(frozen=True, kw_only=True)
class Command:
    """A command and its composite action. Each job lists its own as `commands.COMMANDS`.

    function: 'module:name', imported only when the command runs. It takes the options
        and returns the outputs.
    outputs: the description of each output, by name.
    lock: the file of scripts/locks that the launcher installs for this command.
    prints: the output that goes to stdout when --json is not given.
    plumbing: only the reusable workflows need it, so it is listed apart.
    """

    name: str
    summary: str
    options: type[Options]
    function: str
    outputs: Mapping[str, str] = field(default_factory=dict)
    lock: Literal["light", "build", "publish"] = "build"
    prints: str = ""
    has_action: bool = True
    plumbing: bool = False

    def load(self) -> Callable[[Any], Outputs]:
        import importlib

        module, _, name = self.function.partition(":")
        function: Callable[[Any], Outputs] = getattr(importlib.import_module(module), name)
        return function


def only_one(values: Sequence[Value], name: str) -> Value | None:
    """The one value of an option that may list several, for a command that works on one cell."""
    if len(values) > 1:
        raise BadInputError(
            f"This command takes one {name}, and got {', '.join(map(str, values))}.",
            fix=f"Choose one with --{name}.",
        )
    return values[0] if values else None
