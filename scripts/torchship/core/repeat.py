"""The command line that repeats a failed step of a workflow on the user's own machine."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Any

from torchship.core import github, report, values
from torchship.core.options import Options, declared


def spelled(value: Any) -> list[str]:
    """The texts that, each given to an option's flag, make this value."""
    if isinstance(value, dict):
        return (
            [json.dumps(value)]
            if any("\n" in v for v in value.values())
            else [f"{key}={item}" for key, item in value.items()]
        )
    if isinstance(value, tuple):
        if any(isinstance(item, dict) for item in value):
            return [json.dumps(value)]
        texts = list(map(str, value))
        plain = all(values.split(t, how) == [t] for t in texts for how in values.Split)
        return texts if plain else [json.dumps(texts)]
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def _portable(text: str | Path, downloads: set[str]) -> str:
    """A path on the runner becomes one from the checkout. `downloads` gains what is not in it."""
    for root in (github.runner_temp(), github.workspace()):
        if root and Path(text).is_relative_to(root):
            if root == github.workspace():
                return str(Path(text).relative_to(root))
            downloads.add(Path(text).name)
            return Path(text).name
    return str(text)


def show(command: str, options: Options, subject: str) -> None:
    """Print the command line.

    Settings from the config are left out, since the checkout brings them along.
    """
    if not github.active():
        return
    words, downloads = ["torchship", command], set[str]()
    for each in declared(type(options)):
        told = options.given_by(each.attribute) == "caller"
        if told and not each.traits.secret and each.traits.repeated:
            value = each.value_in(options)
            if value is None:
                continue
            if isinstance(value, tuple):
                value = tuple(
                    _portable(v, downloads) if isinstance(v, str | Path) else v for v in value
                )
            elif isinstance(value, Path):
                value = _portable(value, downloads)
            if each.traits.positional:
                words += value if isinstance(value, tuple) else [value]
            else:
                words += [f"--{each.name}={text}" for text in spelled(value)]
    title = f"To repeat {subject} on your machine"
    if downloads:
        title += f", with {' and '.join(sorted(downloads))} from this run's artifacts"
    report.info(f"{title}:\n{shlex.join(words)}")
    report.summary(title, shlex.join(words), preformatted=True)
