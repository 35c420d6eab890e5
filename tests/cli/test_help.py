"""The groups of options and of commands, in --help and in the reference."""

import re
from dataclasses import dataclass, replace

import pytest

from maintenance import generate
from torchship.cli import parser, registry
from torchship.core.options import Command, Options, group, option


@dataclass(frozen=True, kw_only=True)
class Oven(Options):
    TITLE = "The oven"

    fan: bool = option(False, help="Use the fan.")
    heat: int = option(180, help="Degrees.", common=True)


@dataclass(frozen=True, kw_only=True)
class Bake(Options):
    oven: Oven = group(Oven)
    salt: int = option(1, help="Grams.")
    dish: str = option("", help="What to bake.", positional=True)


BAKE = Command(name="bake", summary="Bake.", options=Bake, function="")
ASH = replace(BAKE, name="ash", plumbing=True)


def test_help_has_the_common_options_then_its_own_then_each_group(capsys, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    with pytest.raises(SystemExit):
        parser.parse(BAKE, ["--help"])
    shown = re.findall(r"^(\w.*:$|  [-\w]+)", capsys.readouterr().out, re.MULTILINE)
    assert [each.strip() for each in shown] == [
        *["Common options:", "DISH", "--heat"],
        *["--json", "--config", "--cache-dir", "--cache-limit", "--offline", "--verbose"],
        *["--allow-plain-http", "--settings", "-h"],
        *["Options of bake:", "--salt", "The oven:", "--fan"],
    ]


def test_the_reference_has_the_same_order():
    shown = re.findall(r"(?:^- |\[`)([\w ]+)", generate.reference(BAKE), re.MULTILINE)
    assert shown == ["Common options", "dish", "heat", "Options of bake", "salt", "The oven", "fan"]


def test_an_empty_group_has_no_heading():
    assert "\n- " not in generate.reference(replace(BAKE, options=Options))


@pytest.mark.parametrize(
    "listed", [parser.overview, lambda commands: generate.command_list(commands.values())]
)
def test_plumbing_is_listed_apart_and_last(listed):
    before, after = listed({"ash": ASH, "bake": BAKE}).split(parser.PLUMBING)
    assert ("bake" in before, "ash" in before) == (True, False)
    assert ("bake" in after, "ash" in after) == (False, True)
    assert parser.PLUMBING not in listed({"bake": BAKE})


@pytest.mark.parametrize("command", registry.commands().values(), ids=lambda each: each.name)
def test_help_fits_two_screens_and_the_rest_is_behind_a_flag(command, capsys):
    shown = {}
    for flag in ("--help", "--help-all"):
        with pytest.raises(SystemExit):
            parser.parse(command, [flag])
        shown[flag] = capsys.readouterr().out
    lines = shown["--help"].splitlines()
    assert len(lines) <= 48 and max(map(len, lines)) <= 80
    flags = [flag for each in parser.all_declared(command) for flag in parser.flags(each)]
    assert all(flag in shown["--help-all"] for flag in flags)
    assert "--help-all" in shown["--help"] or all(flag in shown["--help"] for flag in flags)
