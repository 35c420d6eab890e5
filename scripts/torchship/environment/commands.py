"""The options of setup-conda and exec, and those that other commands share with them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from torchship.core.options import Command, Options, option
from torchship.core.values import Split
from torchship.model.cell import Compiler, Python


@dataclass(frozen=True, kw_only=True)
class PythonOptions(Options):
    python_version: tuple[Python, ...] = option(
        (),
        help="Python versions, such as `3.12` or the free-threaded `3.14t`.",
        default_text="that of the machine's `python3`",
        config="shared",
    )


@dataclass(frozen=True, kw_only=True)
class CompilerOptions(Options):
    compiler: tuple[Compiler, ...] = option(
        (),
        help="`gcc` or `clang`, with a version if wanted (`gcc-13`); `system` for the machine's "
        "own; `none`.",
        default_text="`gcc`",
        config="shared",
    )


@dataclass(frozen=True, kw_only=True)
class ChannelOptions(Options):
    channels: tuple[str, ...] = option(
        (),
        help="Conda channels, by name or address, first one first.",
        default_text="`conda-forge`",
        config="shared",
    )


@dataclass(frozen=True, kw_only=True)
class EnvironmentOptions(ChannelOptions):
    packages: tuple[str, ...] = option(
        (),
        help="More conda packages, such as `openblas` or `cmake>=3.30`.",
        config="shared",
        split=Split.REQUIREMENTS,
    )
    environment_file: Path | None = option(
        None, help="A conda `environment.yml`. Its pip section is installed too.", config="shared"
    )
    sysroot: str = option(
        "2.28",
        help="The glibc version that the compiler builds for.",
        config="shared",
        metavar="VERSION",
    )
    with_conda: bool = option(
        False, help="Put a real `conda` on PATH, for scripts that call it.", config="shared"
    )
    lock_file: Path | None = option(
        None,
        help="A lock to replay with no solve. If it does not exist, it is written.",
        config="shared",
    )


@dataclass(frozen=True, kw_only=True)
class PrefixOptions(Options):
    prefix: Path | None = option(
        None,
        help="The environment's folder.",
        default_text="the one that `name` gives, else the active one",
        config="none",
    )
    name: str = option("", help="The environment's name, in place of a prefix.", config="none")


@dataclass(frozen=True, kw_only=True)
class SetupOptions(EnvironmentOptions, CompilerOptions, PythonOptions, PrefixOptions):
    prefix: Path | None = option(
        None,
        help="The environment's folder.",
        default_text="a folder in the cache, by `name`",
        config="none",
    )
    name: str = option(
        "",
        help="The environment's name, as `conda run -n` takes it.",
        default_text="the environment file's, else `torchship`",
        config="none",
        aliases=("activate-environment",),
    )
    activate: bool = option(
        True, help="In GitHub Actions, make the environment active in later steps."
    )


@dataclass(frozen=True, kw_only=True)
class ExecOptions(PrefixOptions):
    command: tuple[str, ...] = option(
        help="The program and its arguments, after `--`.", positional=True, config="none"
    )


COMMANDS = (
    Command(
        name="setup-conda",
        summary="Make a conda environment with Python and a toolchain.",
        options=SetupOptions,
        function="torchship.environment.setup:setup_conda",
        outputs={
            "prefix": "The environment's folder.",
            "python": "The path of its Python.",
            "python-version": "Its Python's full version.",
            "lock-file": "A lock that gives the same packages again.",
            "activation-script": "A script that activates it in any POSIX shell.",
            "cache-key": "A key that changes with anything the environment is made from.",
            "reused": "Whether the environment was already there.",
        },
    ),
    Command(
        name="exec",
        summary="Run a program in an environment.",
        options=ExecOptions,
        function="torchship.environment.setup:execute",
        has_action=False,
    ),
)
