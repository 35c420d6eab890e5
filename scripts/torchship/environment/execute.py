"""The exec command."""

from __future__ import annotations

from torchship.core import process
from torchship.core.options import Outputs
from torchship.environment import prefix
from torchship.environment.commands import ExecOptions


def execute(options: ExecOptions) -> Outputs:
    process.replace(options.command, prefix.find(options.place).variables())
