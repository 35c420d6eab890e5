"""The command `wheels`. It is declared here, since it may read the configs of several packages."""

from __future__ import annotations

from torchship.core.options import Command
from torchship.pipeline.commands import WheelsOptions
from torchship.testing.commands import COVERAGE_OUTPUTS

COMMANDS = (
    Command(
        name="wheels",
        summary="Build, audit and test the wheels of a PyTorch library.",
        options=WheelsOptions,
        function="torchship.cli.members:wheels",
        outputs={
            "wheels": "The paths of the finished wheels, as a JSON list.",
            "output-dir": "The folder that holds them.",
            "sdist": "The path of the source distribution, if one was made. With "
            "`members`, the first.",
            "cells": "For each cell, as JSON: its name, wheel, size, SHA-256, torch, seconds "
            "per stage, compiler cache hits and misses, the CPU seconds of compiling, and the "
            "files that are `tied-to-python` or `not-cached`. After a failed test, "
            "`kept-wheel` is the wheel. `allowed-failures` names its cells that failed and may.",
            "failed": "How many cells failed in the library's own build or tests, allowed or not.",
            **COVERAGE_OUTPUTS,
        },
    ),
)
