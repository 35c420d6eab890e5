"""The command lines that repeat a failed cell on the user's own machine, and that work in it."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchship.core import config, documents, github, report, values
from torchship.core.options import Options, declared

# The cell's own flags stand for these, or they cannot change how it ends.
_LEFT_OUT = {
    *("cell", "wheels", "python-version", "torch-version", "torch-channel", "variant", "compiler"),
    *("platform", "live-variants", "allow-failure", "pull-request-cells", "missing-from", "shard"),
    *("output-dir", "parallel", "test-artifacts", "directory", "name", "test"),
}
_RULES = ("include", "exclude")
# Besides the cell's flags, `dev` takes these, and they shape its environment.
_FOR_DEV = {
    *("config", "settings", "torch-sources", "torch-index-url", "torch-wheels", "companions"),
    *("packages", "build-requirements", "requirements-files", "config-settings", "environment"),
    *("pre-script", "cuda-architectures", "test-requirements", "test-requirements-files"),
    *("test-extras", "test-groups", "test-packages", "test-environment"),
}
_WORDS = "latest|oldest|all|nightly"
# Those that `--event` and a rule may name.
EVENTS = (
    "push",
    "pull_request",
    "merge_group",
    "schedule",
    "workflow_dispatch",
    "release",
    "create",
)
Flags = list[tuple[str, str]]


@dataclass(frozen=True)
class FailedCell:
    """A cell that failed, in the `fields` of a row or a test row.

    `builder` is the cell that built the wheel, where it is another and that matters. `word` is
    the one in torch-version that led to the cell, if that is known. `folder` has the sources.
    """

    fields: Mapping[str, Any]
    builder: FailedCell | None = None
    word: str | None = None
    folder: Path | None = None


def spelled(value: Any) -> list[str]:
    """The texts that, each given to an option's flag, make this value."""
    if isinstance(value, dict):
        return (
            [json.dumps(value)]
            if any("\n" in v for v in value.values())
            else [f"{key}={item}" for key, item in value.items()]
        )
    if isinstance(value, tuple):
        if any(isinstance(item, dict) for item in value):
            return [json.dumps(value)]
        texts = list(map(str, value))
        plain = all(values.split(t, how) == [t] for t in texts for how in values.Split)
        return texts if plain else [json.dumps(texts)]
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def _portable(text: str | Path, downloads: set[str]) -> str:
    """A path on the runner becomes one from the checkout. `downloads` gains what is not in it."""
    for root in (github.runner_temp(), github.workspace()):
        if root and Path(text).is_relative_to(root):
            if root == github.workspace():
                return str(Path(text).relative_to(root))
            downloads.add(Path(text).name)
            return Path(text).name
    return str(text)


def _given(options: Options, downloads: set[str], without: Collection[str] = ()) -> Flags:
    """The flags that the caller gave. The checkout brings the config, and a shell its variables."""
    flags: Flags = []
    for each in declared(type(options)):
        traits, value = each.traits, each.value_in(options)
        told = options.given_by(each.attribute) == "caller" and value is not None
        if not told or traits.secret or not traits.repeated or each.name in without:
            continue
        if traits.env and traits.env in options.origins[each.attribute] and not github.active():
            continue
        if isinstance(value, tuple):
            value = tuple(
                _portable(v, downloads) if isinstance(v, str | Path) else v for v in value
            )
        elif isinstance(value, Path):
            value = _portable(value, downloads)
        if traits.positional:
            flags += [("", text) for text in (value if isinstance(value, tuple) else [value])]
        else:
            flags += [(each.name, text) for text in spelled(value)]
    return flags


def _line(command: str, flags: Flags) -> str:
    words = ["torchship", command]
    for name, text in flags:
        if not name:
            words += [text] * (text != "." or command != "wheels")
        # Such a value would pass for a flag, or for an argument after a switch.
        elif text.startswith("-") or text in ("", "true", "false"):
            words.append(f"--{name}={text}")
        else:
            words += [f"--{name}", text]
    return shlex.join(words)


def _settings(options: Options) -> dict[str, Any]:
    """What `wheels` will read from the config, and the caller's own choices, by their keys."""
    own = {each.name: each.value_in(options) for each in declared(type(options))}
    found = config.load(own["directory"], own["config"]).under(own["settings"], own["directory"])
    merged: dict[str, Any] = {"torch-index-url": own["torch-index-url"]}
    for layer in reversed(found.layers):
        merged |= {**layer.table, **layer.table.get("wheels", {})}
    told = (name for name in own if options.given_by(name.replace("-", "_")) == "caller")
    return merged | {name: own[name] for name in told if name not in _RULES or name in merged}


def _torch_spelling(cell: FailedCell, settings: Mapping[str, Any]) -> str | None:
    """The exact torch, spelled so that the same rules select it. None if nothing does."""
    torch, overrides = cell.fields["torch"], settings.get("overrides", ())
    version = str(torch["version"]).partition("+")[0]
    selects = [each.get("select") for each in overrides if isinstance(each, Mapping)]
    rules = str([selects, *(settings.get(key) for key in _RULES)])
    named = set(re.findall(rf"\b({_WORDS})\b", rules)) if "torch_version" in rules else set()
    word = cell.word
    if word is None and torch.get("channel") == "nightly":
        word = "nightly"
    if word is None and named - {"nightly"}:
        is_unchanged = not (_changes(cell.fields) or "!" in rules or settings.get("include"))
        return version if is_unchanged else None
    if word not in named:
        return version
    return None if word == "latest" else f"{word}=={version}"


def _changes(fields: Mapping[str, Any]) -> set[str]:
    """The keys and variables that overrides have set for the row."""
    tables = (fields.get(key) or {} for key in ("build_settings", "test_settings", "environment"))
    return {name for table in tables for name in table}


def _follows_from(settings: Mapping[str, Any], fields: Mapping[str, Any]) -> bool:
    """Whether a plan would make this row again. It may be from a hand-made matrix."""
    torch, overrides = fields["torch"], str(settings.get("overrides", ""))
    index = str(torch.get("index_url", "")).partition("://")[2]
    usual = re.sub(r".*(@|://)", "", settings["torch-index-url"]).rstrip("/")
    is_elsewhere = torch.get("source") == "index" and not index.startswith(usual)
    return not is_elsewhere and all(repr(name) in overrides for name in _changes(fields))


def _cell_flags(cell: FailedCell, settings: Mapping[str, Any], torch_version: str) -> Flags:
    fields, torch = cell.fields, cell.fields["torch"]
    variant, compiler = torch.get("variant", "cpu"), fields.get("compiler", "gcc")
    channel = torch.get("channel", "release")
    flags = [("python-version", str(fields["python_version"])), ("torch-version", torch_version)]
    if variant != "cpu" or fields.get("local_label") or {"variant", "live-variants"} & {*settings}:
        flags.append(("variant", variant))
    is_linux = str(fields.get("platform", "linux")).startswith("linux")
    if "compiler" in settings or (is_linux and compiler not in ("gcc", "none")):
        flags.append(("compiler", compiler))
    if channel == "test" or settings.get("torch-channel", channel) != channel:
        flags.append(("torch-channel", channel))
    if "companions" not in settings:
        flags += [("companions", pin) for pin in torch.get("companions", ())]
    return flags


def _event_flags(cell: FailedCell, settings: Mapping[str, Any]) -> Flags | None:
    """What makes the overrides for the running event hold again. None if no flag is sure to."""
    event, overrides = github.event(), settings.get("overrides", ())
    selects = [each.get("select") for each in overrides if isinstance(each, Mapping)]
    if "event" in settings or not (event and re.search(r"(?i)event\W*:", str(selects))):
        return []
    name = cell.fields.get("only_for") or ("pull_request" if event.is_pull_request else event.name)
    # A label may have turned those overrides off.
    is_unsure = event.is_pull_request and event.labels and not cell.fields.get("only_for")
    return None if is_unsure or name not in EVENTS else [("event", name)]


def _short_lines(cell: FailedCell, options: Options, downloads: set[str]) -> list[str]:
    """The lines for `wheels` and `dev`, or none where flags cannot say the cell."""
    settings = _settings(options)
    torch = _torch_spelling(cell, settings)
    event = _event_flags(cell, settings)
    if not torch or event is None or not _follows_from(settings, cell.fields):
        return []
    given = _given(options, downloads, _LEFT_OUT | ({*_RULES} - {*settings})) + event
    folder = _portable(settings.get("directory", "."), downloads)
    own = both = _cell_flags(cell, settings, torch)
    if builder := cell.builder:
        if not (spelling := _torch_spelling(builder, settings)):
            return []
        both = list(dict.fromkeys([*_cell_flags(builder, settings, spelling), *own]))
    shard = cell.fields.get("shard") or settings.get("shard")
    lines = [_line("wheels", [("", folder), *both, *[("shard", str(shard))] * bool(shard), *given])]
    if Path(folder).is_file():
        folder = str(cell.folder or "")
    if folder:
        place = [("directory", folder)] * (folder != ".")
        lines.append(_line("dev", [*own, *place, *(e for e in given if e[0] in _FOR_DEV)]))
    return lines


def _say(subject: str, lines: Sequence[str], downloads: Collection[str], *, in_log: int) -> None:
    title = f"To repeat {subject}" + " on your machine" * github.active()
    if downloads:
        title += f", with {' and '.join(sorted(downloads))} from this run's artifacts"
    steps = list(zip((title, "To work in that cell"), lines, strict=False))
    for heading, line in steps[:in_log]:
        report.next_step(f"{heading}:\n  {line}")
    for heading, line in steps:
        report.summary(heading, line, preformatted=True)


def show_cell(command: str, options: Options, cell: FailedCell, *, in_log: int = 2) -> None:
    """Give the lines for a failed cell. The summary gets both, and the log the first `in_log`.

    Where flags cannot say the cell, `command` is repeated with the row that `options` hold.
    """
    downloads: set[str] = set()
    lines = _short_lines(cell, options, downloads)
    lines = lines or [_line(command, _given(options, downloads))]
    _say(str(cell.fields.get("name", "this cell")), lines, downloads, in_log=in_log)


def show(command: str, options: Options, subject: str) -> None:
    """In GitHub Actions, give the lines for a failed test job."""
    if not github.active():
        return
    settings, downloads = _settings(options), set[str]()
    fields = documents.parse_json(settings.get("cell") or "null", "cell", parse_float=str) or {}
    # `wheels` reads no table of this command's, and would test a wheel of this cell's own.
    claims = str(settings.get("build-once") or "pure")
    differs = settings.get(command) or "pure" not in claims or "test-variant" in settings
    if "python_version" in fields and not differs:
        show_cell(command, options, FailedCell(fields))
    else:
        _say(subject, [_line(command, _given(options, downloads))], downloads, in_log=1)
