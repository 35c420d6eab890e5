"""Options are composed of groups, and users see them flat."""

import re
from dataclasses import dataclass

import pytest

from support import ROOT
from torchship.cli import registry
from torchship.core import binding, config
from torchship.core.options import Options, declared, flattened, group, option


@dataclass(frozen=True, kw_only=True)
class Speed(Options):
    TITLE = "Speed"

    jobs: int = option(1, help="Jobs.", config="shared")
    depth: int = option(1, help="Depth.", config="shared")


def bound(tmp_path, field, text, **flags):
    @dataclass(frozen=True, kw_only=True)
    class Outer(Options):
        speed: Speed = field

    (tmp_path / "torchship.toml").write_text(text)
    return binding.bind(Outer, "own", binding.Given(flags, {}), config.load(tmp_path))


def test_what_a_command_leaves_out_of_a_group_keeps_its_default(tmp_path):
    options = bound(tmp_path, group(Speed, without=["depth"]), "depth = 5", jobs=["3"])
    assert options.speed == Speed(jobs=3)
    assert [(each.name, each.section) for each in declared(type(options))] == [("jobs", "Speed")]
    assert (options.given_by("jobs"), options.speed.given_by("depth")) == ("caller", "")


def test_a_borrowed_group_also_reads_the_other_commands_table(tmp_path):
    borrowed = group(Speed, only=["jobs"], borrowed_from="other")
    options = bound(tmp_path, borrowed, "depth = 2\n[own]\njobs = 3\n[other]\njobs = 4\ndepth = 5")
    assert options.speed == Speed(jobs=3, depth=5)
    assert (options.given_by("jobs"), options.given_by("depth")) == ("own table", "shared table")


@pytest.mark.parametrize("command", registry.commands().values(), ids=registry.commands())
def test_no_command_inherits_options_or_has_two_of_one_name(command):
    assert set(command.options.__mro__) <= {command.options, Options, object}
    meanings = {
        (each.name, each.type, each.traits) for each in flattened(command.options) if each.offered
    }
    assert len(meanings) == len(declared(command.options))


def test_only_commands_ask_what_this_machine_is():
    package = ROOT / "scripts/torchship"
    asking = {
        "torchship." + ".".join(path.relative_to(package).with_suffix("").parts)
        for path in package.rglob("*.py")
        if re.search(r"Platform\.host\(", path.read_text())
    }
    commands = {each.function.partition(":")[0] for each in registry.commands().values()}
    assert asking <= commands
