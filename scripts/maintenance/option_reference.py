"""The one reference of options, which the pages of commands and workflows link to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from maintenance import ROOT
from torchship.cli import parser
from torchship.core import values
from torchship.core.options import Command, CommonOptions, Declared, declared

PAGE = ROOT / "docs/options.md"
_EVERY, _SEVERAL = "Every command", "Several commands"
_CONFIG = {"shared": "shared", "command": "own table", "none": "no"}

# One option, as each command that takes it declares it.
Uses = dict[str, Declared]


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def link(name: str, folder: str = "") -> str:
    return f"[`{name}`]({folder}{PAGE.name}#--{name})"


def description(each: Declared) -> str:
    text = each.traits.help
    if parser.choices(each):
        text += f" Choices: {', '.join(f'`{choice}`' for choice in parser.choices(each))}."
    return text


def by_name(commands: Iterable[Command]) -> dict[str, Uses]:
    found = {each.name: {_EVERY.lower(): each} for each in declared(CommonOptions)}
    for command in commands:
        for each in declared(command.options):
            uses = found.setdefault(each.name, {})
            if _EVERY.lower() not in uses or _meaning(uses[_EVERY.lower()]) != _meaning(each):
                uses[command.name] = each
    return found


def _meaning(each: Declared) -> str:
    is_explained = all(f"`{choice}`" in each.traits.help for choice in parser.choices(each))
    text = each.traits.help if is_explained else description(each)
    if values.is_list(each.type) and each.type != values.Tables:
        text += " A list."
    if each.traits.secret:
        text += " A secret."
    if each.traits.env:
        text += f" Variable: `{each.traits.env}`."
    if each.traits.aliases:
        text += f" Also named {', '.join(f'`{name}`' for name in each.traits.aliases)}."
    if not each.traits.in_action:
        text += " Not an action input."
    return text


def _grouped(said: Mapping[str, str]) -> list[tuple[str, list[str]]]:
    """Each text with the commands that say it, the commonest first."""
    texts = Counter(said.values()).most_common()
    return [(text, [name for name in said if said[name] == text]) for text, _ in texts]


def _with_exceptions(said: Mapping[str, str]) -> str:
    (usual, _), *others = _grouped(said)
    if not others:
        return usual
    exceptions = (f"*{', '.join(names)}:* {text or 'none'}" for text, names in others)
    return "; ".join([usual or "none", *exceptions])


def _title(uses: Uses) -> str:
    if titles := Counter(each.section for each in uses.values() if each.section):
        return titles.most_common(1)[0][0]
    if _EVERY.lower() in uses:
        return _EVERY
    return _SEVERAL if len(uses) > 1 else f"Options of {next(iter(uses))}"


def _section(title: str, options: Mapping[str, Uses]) -> list[str]:
    """A row names its commands and its config only where they are not the section's usual ones."""
    entries = []
    for name, uses in options.items():
        meanings = _grouped({command: _meaning(each) for command, each in uses.items()})
        for meaning, commands in meanings:
            taken = {command: uses[command] for command in commands}
            default = _with_exceptions(
                {c: "required" if e.required else parser.default_text(e) for c, e in taken.items()}
            )
            config = _with_exceptions({c: _CONFIG[str(e.traits.config)] for c, e in taken.items()})
            # The dashes keep an option's anchor apart from those of the headings.
            anchor = f'<a id="--{name}"></a>' if meaning == meanings[0][0] else ""
            entries.append((f"{anchor}`{name}`", default, meaning, ", ".join(commands), config))
    usual_commands = Counter(entry[3] for entry in entries).most_common(1)[0][0]
    usual_config = Counter(entry[4] for entry in entries).most_common(1)[0][0]
    # Each command's page lists its options, so a long list of commands would only repeat that.
    is_common = title != _SEVERAL and usual_commands.count(",") > 1
    if title == _SEVERAL or is_common:
        usual_commands = ""
    said_by_title = title.lower().removeprefix("options of ") == usual_commands
    taken_by = f"For {usual_commands}. " if usual_commands and not said_by_title else ""
    lines = [f"## {title}", "", f"{taken_by}Config: {usual_config}.", ""]
    lines += [row("Option", "Default", "Meaning"), "|---|---|---|"]
    for label, default, meaning, takers, config in entries:
        is_general = is_common and label.startswith("<a") and "," in takers
        before = "" if is_general or takers == usual_commands else f"*{takers}:* "
        after = "" if config == usual_config else f" Config: {config}."
        lines.append(row(label, default, before + meaning + after))
    return [*lines, ""]


def reference(commands: Iterable[Command]) -> str:
    sections: dict[str, dict[str, Uses]] = {}
    for name, uses in by_name(commands).items():
        sections.setdefault(_title(uses), {})[name] = uses
    titles = sorted(sections, key=lambda title: (title.startswith("Options of"), title == _SEVERAL))
    return "\n".join(line for title in titles for line in _section(title, sections[title])).rstrip()
