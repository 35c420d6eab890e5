"""The options of dev."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from torchship.builder.commands import BuildOptions
from torchship.core.errors import BadInputError
from torchship.core.options import (
    Command,
    CommonOptions,
    Options,
    declared,
    flattened,
    group,
    option,
)
from torchship.environment.commands import EnvironmentOptions
from torchship.matrix.commands import TEST_LISTS, MatrixOptions
from torchship.pytorch.commands import TorchOptions
from torchship.testing.commands import TestOptions


@dataclass(frozen=True, kw_only=True)
class DevOptions(Options):
    CONFIG = "none"

    program: tuple[str, ...] = option(
        (),
        help="The program and its arguments, after `--`.",
        default_text="your shell",
        positional=True,
        in_action=False,
        metavar="COMMAND",
    )
    command: str = option(
        "", help="A shell command, or a script in the project, to run in the cell.", common=True
    )
    directory: Path = option(Path(), help="The project's folder.", metavar="DIR", common=True)
    prefix: Path | None = option(
        None, help="The environment's folder.", default_text="a folder in the cache"
    )
    rebuild: bool = option(
        False, help="Build and install again, even if nothing seems changed.", common=True
    )
    fresh: bool = option(
        False, help="Choose the cell's torch again, and make its environment anew.", common=True
    )
    matrix: MatrixOptions = group(
        MatrixOptions,
        only=(
            *("python_version", "torch_version", "torch_channel", "variant", "compiler"),
            *(each.attribute for each in declared(TorchOptions)),
            *TEST_LISTS,
        ),
        borrowed_from="wheels",
    )
    conda: EnvironmentOptions = group(
        EnvironmentOptions, without=("lock_file",), borrowed_from="wheels"
    )
    build: BuildOptions = group(
        BuildOptions,
        only=(
            *("build_requirements", "requirements_files", "config_settings", "environment"),
            *("secret_file_variable", "build_secret", "pre_script", "submodules", "in_place"),
            *("jobs", "compiler_cache", "cuda_architectures", "cuda_home"),
        ),
        borrowed_from="wheels",
    )
    tests: TestOptions = group(
        TestOptions,
        only=(*TEST_LISTS, "test_packages", "test_environment"),
        borrowed_from="wheels",
    )
    # The command takes torchship's place, so nothing sees to these after it.
    common: CommonOptions = group(CommonOptions, only=("json", "cache_limit"))

    def __post_init__(self) -> None:
        if self.program and self.command:
            raise BadInputError(
                "There are two commands, in --command and after `--`.", fix="Give one of them."
            )


def spelled(options: Options) -> list[str]:
    """The values as text, which is the same from any working folder."""
    values = (each.value_in(options) for each in flattened(type(options)) if not each.traits.secret)
    return [
        repr([os.path.abspath(item) if isinstance(item, Path) else item for item in items])
        for items in (value if isinstance(value, tuple) else [value] for value in values)
    ]


COMMANDS = (
    Command(
        name="dev",
        summary="Run a command or a shell in one cell, with the checkout installed editable.",
        options=DevOptions,
        function="torchship.dev.enter:dev",
        outputs={
            "python": "The path of its Python.",
            "prefix": "The environment's folder.",
            "cell": "The cell's name.",
        },
    ),
)
