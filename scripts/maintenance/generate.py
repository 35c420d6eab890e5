"""Writes every file that follows from the option declarations and the reusable workflows.

`scripts/dev python -m maintenance.generate [COMMAND...]`; with names, only those commands' files.
"""

from __future__ import annotations

import importlib
import json
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from maintenance import ROOT, option_reference, workflow_blocks, workflow_reference
from maintenance.option_reference import row
from torchship.adopt import schema
from torchship.cli import parser, registry
from torchship.core import github
from torchship.core.options import Command, Declared, declared

ROOT_COMMAND = "wheels"
PAGES = ROOT / "docs/commands"
PLUMBING_PAGE = PAGES / "for-workflows.md"
HEADER = "# Generated from the option declarations by scripts/maintenance/generate.py.\n"
BEGIN, END = "<!-- generated: begin -->", "<!-- generated: end -->"


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def action(command: Command, *, at_root: bool = False) -> str:
    inputs: dict[str, dict[str, Any]] = {}
    for each in parser.all_declared(command):
        if not each.traits.in_action:
            continue
        default = parser.default_text(each)
        inputs[each.name] = {
            "description": option_reference.description(each)
            + (f" Default: {default}." if default else "")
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


def page_of(command: Command) -> Path:
    return PLUMBING_PAGE if command.plumbing else PAGES / f"{command.name}.md"


def _option(each: Declared) -> str:
    link = option_reference.link(each.name, "../")
    return f"{link} (Variable: `{each.traits.env}`)" if each.traits.env else link


def pointer(command: Command) -> str:
    """The page of a command that is described on the shared one, so that each has an address."""
    variables = [_option(each) for each in declared(command.options) if each.traits.env]
    section = f"See [{command.name}]({PLUMBING_PAGE.name}#{command.name})."
    return f"{section} It takes {', '.join(variables)}." if variables else section


def reference(command: Command) -> str:
    lines = [f"`{parser.usage(command)}`", ""]
    if not command.plumbing:
        lines = ["## Options", "", *lines]
    for title, options in parser.sections(command).items():
        if links := [_option(each) for each in options]:
            lines.append(f"- {title}: {', '.join(links)}")
    if command.outputs:
        lines += ["", "Outputs:" if command.plumbing else "## Outputs", ""]
        lines += [f"- `{name}`: {text}" for name, text in command.outputs.items()]
    return "\n".join(lines)


def command_list(commands: Collection[Command]) -> str:
    def link(each: Command) -> str:
        return f"[{each.name}]({each.name}.md)"

    lines = ["| Command | Job |", "|---|---|"]
    lines += [row(link(each), each.summary) for each in commands if not each.plumbing]
    if plumbing := [link(each) for each in commands if each.plumbing]:
        lines += ["", f"## {parser.PLUMBING}", "", ", ".join(plumbing)]
    return "\n".join(lines)


def command_table(package: Path = ROOT / "scripts/torchship") -> str:
    """The registry's table, from every `commands.py`."""
    table: dict[str, str] = {}
    for path in package.rglob("commands.py"):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for command in importlib.import_module(module).COMMANDS:
            assert command.name not in table, f"{command.name} is declared twice"
            table[command.name] = module
    return json.dumps(table, indent=2, sort_keys=True) + "\n"


def with_block(text: str, block: str, heading: str) -> str:
    """A page with the generated block after `heading` replaced. The prose around it stays."""
    if f"\n{heading}\n" not in f"\n{text}":
        text = f"{text}\n{heading}\n".lstrip()
    start = f"\n{text}".index(f"\n{heading}\n")
    if BEGIN not in text[start:]:
        text += f"\n{BEGIN}\n{END}\n"
    begin = text.index(BEGIN, start)
    return f"{text[:begin]}{BEGIN}\n{block}\n{text[text.index(END, begin) :]}"


def generated(only: Collection[str] = ()) -> dict[Path, str]:
    commands = registry.commands().values()
    locks = "".join(f"{command.name} {command.lock}\n" for command in commands)
    files = {ROOT / "scripts/locks/commands.txt": locks, registry.TABLE: command_table()}

    def fill(page: Path, block: str, heading: str) -> None:
        text = files.get(page) or (page.read_text() if page.exists() else "")
        files[page] = with_block(text, block, heading)

    for command in commands:
        if only and command.name not in only:
            continue
        level = "##" if command.plumbing else "#"
        fill(page_of(command), reference(command), f"{level} {command.name}")
        if command.plumbing:
            fill(PAGES / f"{command.name}.md", pointer(command), f"# {command.name}")
        if command.has_action:
            files[ROOT / "actions" / command.name / "action.yml"] = action(command)
        # The reusable workflows use the one in actions/, since `uses: $/` cannot name the root.
        if command.name == ROOT_COMMAND:
            files[ROOT / "action.yml"] = action(command, at_root=True)
    if not only:
        fill(option_reference.PAGE, option_reference.reference(commands), "# Options")
        fill(PAGES / "README.md", command_list(commands), "# Commands")
        fill(workflow_reference.PAGE, workflow_reference.reference(commands), "# Workflows")
        files |= workflow_blocks.generated()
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
