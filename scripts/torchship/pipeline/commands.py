"""The options of `wheels`: those of all its parts, and a few of its own."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from torchship.builder.commands import BuildOptions, ProjectPaths
from torchship.core.options import Command, CommonOptions, Options, group, option
from torchship.environment.commands import EnvironmentOptions
from torchship.matrix.commands import MatrixOptions
from torchship.testing.commands import TestOptions


@dataclass(frozen=True, kw_only=True)
class WheelsOptions(Options):
    CONFIG = "none"

    paths: ProjectPaths = group(ProjectPaths)
    cell: str = option(
        "", help="One row of generate-matrix, as JSON. Exactly that row is built.", metavar="ROW"
    )
    prefix: Path | None = option(
        None, help="For a single cell: make the build's environment here, and keep it."
    )
    test: bool = option(
        True, help="Test each wheel in a clean environment.", common=True, config="command"
    )
    parallel: int | None = option(
        None,
        help="How many cells to work on at once. They share `jobs`.",
        default_text="one for every two jobs",
        config="command",
    )
    dry_run: bool = option(
        False, help="Show the cells, wheels and settings, and build nothing.", common=True
    )
    matrix: MatrixOptions = group(MatrixOptions)
    conda: EnvironmentOptions = group(
        EnvironmentOptions,
        lock_file={
            "help": "A lock of the environment, torch and the build requirements. If it does not "
            "exist, it is written. `{cell}` in the path stands for the cell's name."
        },
    )
    build: BuildOptions = group(BuildOptions)
    tests: TestOptions = group(TestOptions)
    # The repeat command passes these on.
    config_source: CommonOptions = group(CommonOptions, only=("config", "settings"))


@dataclass(frozen=True, kw_only=True)
class CacheOptions(Options):
    CONFIG = "none"

    prune: bool = option(False, help="Remove what has not been used lately.")
    older_than: int = option(30, help="The days after which `prune` removes an entry; 0 for all.")
    only: tuple[str, ...] = option(
        (), help="The parts to show or prune.", default_text="all", metavar="PART"
    )


COMMANDS = (
    Command(
        name="wheels",
        summary="Build, audit and test the wheels of a PyTorch library.",
        options=WheelsOptions,
        function="torchship.pipeline.wheels:wheels",
        outputs={
            "wheels": "The paths of the finished wheels, as a JSON list.",
            "output-dir": "The folder that holds them.",
            "cells": "For each cell, as JSON: its name, wheel, size, SHA-256, torch, seconds "
            "per stage and compiler cache hits. After a failed test, `kept-wheel` is the wheel.",
        },
    ),
    Command(
        name="cache",
        summary="Show the size of the cache, and prune it.",
        options=CacheOptions,
        function="torchship.pipeline.prune:show_and_prune",
        outputs={"cache-dir": "The cache's folder.", "sizes": "The bytes in each part, as JSON."},
        has_action=False,
    ),
)
