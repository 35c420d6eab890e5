"""The completion command. The script that it prints asks `cli.parser.complete` on each Tab."""

from __future__ import annotations

import argcomplete

from torchship.adopt.commands import CompletionOptions
from torchship.core.options import Outputs


def print_script(options: CompletionOptions) -> Outputs:
    return {"script": argcomplete.shellcode(["torchship"], shell=options.shell)}
