"""The `sitecustomize` of the real conda's own Python, which makes `conda -c CHANNEL` count.

Its channels are marked final, so that no other .condarc adds `defaults`. That mark outranks -c too,
unless --override-channels is given. A wrapper would miss conda's shell function.
"""

from __future__ import annotations

import json
import os
import re
import sys

CHANNELS_FILE = "torchship-channels.json"
_TAKE_CHANNELS = ("create", "install", "remove", "search", "uninstall", "update", "upgrade")


def with_channels(arguments: list[str], channels: list[str]) -> list[str]:
    """conda's arguments with `channels` added, after those that they name."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = arguments[:end]
    command = next((word for word in options if not word.startswith("-")), "")
    names_one = any(re.match(r"--chan(n|ne|nel)?(=|$)|-[dkqvy]*c", word) for word in options)
    overrides = any(re.match(r"--override-c|-[dkqvy]*O", word) for word in options)
    if command not in _TAKE_CHANNELS or not names_one or overrides:
        return arguments
    added = [f"--channel={channel}" for channel in channels]
    return [*options, "--override-channels", *added, *arguments[end:]]


if __name__ == "sitecustomize" and os.path.basename(sys.argv[0]) == "conda":
    with open(os.path.join(sys.prefix, CHANNELS_FILE), encoding="utf-8") as file:
        sys.argv[1:] = with_channels(sys.argv[1:], json.load(file))
