"""Writes every file that follows from the option declarations and the reusable workflows.

`scripts/dev python -m maintenance.generate [COMMAND...]`; with names, only those commands' files.
"""

from __future__ import annotations

import importlib
import json
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from maintenance import ROOT, workflow_blocks, workflow_reference
from torchship.adopt import schema
from torchship.cli import parser, registry
from torchship.core import github, values
from torchship.core.options import Command, CommonOptions, Declared, declared

ROOT_COMMAND = "wheels"
HEADER = "# Generated from the option declarations by scripts/maintenance/generate.py.\n"
BEGIN, END = "<!-- generated: begin -->", "<!-- generated: end -->"


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _description(each: Declared) -> str:
    text = each.traits.help
    if parser.choices(each):
        text += f" Choices: {', '.join(f'`{choice}`' for choice in parser.choices(each))}."
    return text


def action(command: Command, *, at_root: bool = False) -> str:
    inputs: dict[str, dict[str, Any]] = {}
    for each in parser.all_declared(command):
        if not each.traits.in_action:
            continue
        default = parser.default_text(each)
        inputs[each.name] = {
            "description": _description(each) + (f" Default: {default}." if default else "")
        }
        # A default here would outrank the config, so only expressions get one.
        if each.traits.action_default:
            inputs[each.name]["default"] = each.traits.action_default
        for alias in each.traits.aliases:
            inputs[alias] = {"description": f"Another name for `{each.name}`."}
    # Names that differ only by - and _ share a variable.
    variables: dict[str, list[str]] = {}
    # A row grows with its tests, so it may not fit in a variable either.
    large = [e.name for e in declared(command.options) if e.traits.large or e.name == "cell"]
    for name in inputs:
        if name not in large:
            variables.setdefault(github.input_variable(name), []).append(f"inputs.{name}")
    env = {name: f"${{{{ {' || '.join(each)} }}}}" for name, each in variables.items()}
    # The runner signals only the step's first process.
    run = f'exec sh "$GITHUB_ACTION_PATH/{"" if at_root else "../../"}scripts/run" {command.name}'
    if large:
        [env[github.STDIN_VARIABLE]] = large
        # A JSON string is one line that starts with a quote, so it cannot end the here-document.
        run += f" <<'INPUT'\n${{{{ toJSON(inputs.{large[0]}) }}}}\nINPUT\n"
    step = {
        "id": "torchship",
        "shell": "sh",
        "working-directory": "${{ inputs.working-directory }}",
        "env": env,
        "run": run,
    }
    inputs["working-directory"] = {"description": "The folder to run in.", "default": "."}
    document: dict[str, Any] = {
        "name": "torchship" if at_root else f"torchship {command.name}",
        "description": command.summary,
    }
    if at_root:
        document |= {"author": "torchship", "branding": {"icon": "package", "color": "orange"}}
    document["inputs"] = inputs
    if command.outputs:
        document["outputs"] = {
            name: {"description": text, "value": f"${{{{ steps.torchship.outputs.{name} }}}}"}
            for name, text in command.outputs.items()
        }
    document["runs"] = {"using": "composite", "steps": [step]}
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=100, allow_unicode=True)
    return HEADER + text.replace(
        "run: |", "run: | # zizmor: ignore[template-injection] it stays data"
    )


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _option_table(options: Collection[Declared]) -> list[str]:
    lines = [_row("Option", "Default", "Config", "Meaning"), "|---|---|---|---|"]
    for each in options:
        text = _description(each)
        if values.is_list(each.type) and each.type != values.Tables:
            text += " A list."
        if each.traits.positional:
            text += " On the command line, an argument."
        if each.traits.secret:
            text += " A secret: it has no flag."
        if each.traits.env:
            text += f" Variable: `{each.traits.env}`."
        if each.traits.aliases:
            text += f" Also named {', '.join(f'`{name}`' for name in each.traits.aliases)}."
        if not each.traits.in_action:
            text += " Not an action input."
        default = "required" if each.required else parser.default_text(each)
        config = {"shared": "shared", "none": "no"}.get(str(each.traits.config), "own table")
        lines.append(_row(f"`{each.name}`", default, config, text))
    return lines


def reference(command: Command) -> str:
    lines = ["## Options", "", f"`{parser.usage(command)}`", ""]
    for title, options in parser.sections(command).items():
        if options:
            lines += [f"### {title}", "", *_option_table(options), ""]
    lines.append("[Configuration](../configuration.md) has the options of every command.")
    if command.outputs:
        lines += ["", "## Outputs", "", _row("Output", "Meaning"), "|---|---|"]
        lines += [_row(f"`{name}`", text) for name, text in command.outputs.items()]
    return "\n".join(lines)


def command_list(commands: Collection[Command]) -> str:
    def table(*, plumbing: bool) -> str:
        listed = [each for each in commands if each.plumbing == plumbing]
        rows = [_row(f"[{each.name}]({each.name}.md)", each.summary) for each in listed]
        return "\n".join(["| Command | Job |", "|---|---|", *rows])

    if not any(each.plumbing for each in commands):
        return table(plumbing=False)
    return f"{table(plumbing=False)}\n\n## {parser.PLUMBING}\n\n{table(plumbing=True)}"


def command_table(package: Path = ROOT / "scripts/torchship") -> str:
    """The registry's table, from every `commands.py`."""
    table: dict[str, str] = {}
    for path in package.rglob("commands.py"):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for command in importlib.import_module(module).COMMANDS:
            assert command.name not in table, f"{command.name} is declared twice"
            table[command.name] = module
    return json.dumps(table, indent=2, sort_keys=True) + "\n"


def with_block(page: Path, block: str, title: str) -> str:
    """The page with its generated block replaced. The prose around it stays."""
    text = page.read_text() if page.exists() else f"# {title}\n"
    if BEGIN not in text:
        text += f"\n{BEGIN}\n{END}\n"
    return re.sub(f"{BEGIN}.*{END}", lambda _: f"{BEGIN}\n{block}\n{END}", text, flags=re.DOTALL)


def generated(only: Collection[str] = ()) -> dict[Path, str]:
    commands = registry.commands().values()
    locks = "".join(f"{command.name} {command.lock}\n" for command in commands)
    files = {ROOT / "scripts/locks/commands.txt": locks, registry.TABLE: command_table()}
    for command in commands:
        if only and command.name not in only:
            continue
        page = ROOT / "docs/commands" / f"{command.name}.md"
        files[page] = with_block(page, reference(command), command.name)
        if command.has_action:
            files[ROOT / "actions" / command.name / "action.yml"] = action(command)
        # The reusable workflows use the one in actions/, since `uses: $/` cannot name the root.
        if command.name == ROOT_COMMAND:
            files[ROOT / "action.yml"] = action(command, at_root=True)
    if not only:
        page = ROOT / "docs/configuration.md"
        common = "\n".join(_option_table(declared(CommonOptions)))
        files[page] = with_block(page, common, "Configuration")
        page = ROOT / "docs/commands/README.md"
        files[page] = with_block(page, command_list(commands), "Commands")
        files |= workflow_blocks.generated()
        page = workflow_reference.PAGE
        files[page] = with_block(page, workflow_reference.reference(), "Workflows")
        files[schema.PATH] = schema.text()
    return files


def _write(files: Mapping[Path, str]) -> None:
    for path, content in files.items():
        if not path.exists() or path.read_text() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
            print(f"wrote {path.relative_to(ROOT)}")


if __name__ == "__main__":
    # All else is made through the registry, which needs its table to be current.
    _write({registry.TABLE: command_table()})
    _write(generated(sys.argv[1:]))
