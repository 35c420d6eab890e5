"""The options of setup-conda and exec, and those that other commands share with them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchship.core.options import Command, Options, group, option
from torchship.core.values import Split
from torchship.model.axes import Axes


def channels_option() -> Any:
    """Declare `channels`. Environments come from the channels, and so may torch."""
    return option(
        (),
        help="Conda channels, by name or address, in order of priority.",
        default_text="`conda-forge`",
        config="shared",
    )


@dataclass(frozen=True, kw_only=True)
class SiblingOptions(Options):
    CONFIG = "none"

    sibling_wheels: tuple[Path, ...] = option(
        (),
        help="Wheels of the release's other packages, or folders of them. Whatever requires such "
        "a package gets the wheel for its own cell, and never an index's.",
        split=Split.LINES,
    )


@dataclass(frozen=True, kw_only=True)
class EnvironmentOptions(Options):
    TITLE = "The conda environment"
    CONFIG = "shared"

    channels: tuple[str, ...] = channels_option()
    packages: tuple[str, ...] = option(
        (),
        help="More conda packages, such as `openblas` or `cmake>=3.30`.",
        split=Split.REQUIREMENTS,
    )
    environment_file: Path | None = option(
        None, help="A conda `environment.yml`. Its pip section is installed too."
    )
    sysroot: str = option(
        "2.28", help="The glibc version that the compiler builds for.", metavar="VERSION"
    )
    with_conda: bool = option(False, help="Put a real `conda` on PATH, for scripts that call it.")
    lock_file: Path | None = option(
        None, help="A lock file that pins the packages. If it does not exist, it is written."
    )


@dataclass(frozen=True, kw_only=True)
class PrefixOptions(Options):
    TITLE = "Which environment"
    CONFIG = "none"

    prefix: Path | None = option(
        None,
        help="The environment's folder.",
        default_text="the one that `name` gives, else the active one",
        repeated=False,
    )
    name: str = option("", help="The environment's name, in place of a prefix.")


@dataclass(frozen=True, kw_only=True)
class SetupOptions(Options):
    axes: Axes = group(Axes, only=("python_version", "compiler"))
    place: PrefixOptions = group(
        PrefixOptions,
        prefix={"default_text": "a folder in the cache, by `name`"},
        name={
            "help": "The environment's name, as `conda run -n` takes it.",
            "default_text": "the environment file's, else `torchship`",
            "aliases": ("activate-environment",),
        },
    )
    conda: EnvironmentOptions = group(EnvironmentOptions, packages={"common": True})
    activate: bool = option(
        True, help="In GitHub Actions, make the environment active in later steps."
    )


@dataclass(frozen=True, kw_only=True)
class ExecOptions(Options):
    place: PrefixOptions = group(PrefixOptions)
    command: tuple[str, ...] = option(
        help="The program and its arguments, after `--`.", positional=True, config="none"
    )


COMMANDS = (
    Command(
        name="exec",
        summary="Run a program in an environment.",
        options=ExecOptions,
        function="torchship.environment.execute:execute",
        has_action=False,
    ),
)
