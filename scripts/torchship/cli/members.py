"""Starts `wheels`. In a repository of several packages, it first reads the options of each."""

from __future__ import annotations

import os
from pathlib import Path

from torchship.cli import registry
from torchship.core import binding, config, repeat, secrets
from torchship.core.options import Outputs, declared
from torchship.pipeline import members
from torchship.pipeline import wheels as one
from torchship.pipeline.commands import WheelsOptions


def _options_of(folder: Path, root: WheelsOptions) -> WheelsOptions:
    """The options that the same command line would give in `folder`."""
    flags = {}
    for each in declared(WheelsOptions):
        if root.given_by(each.attribute) == "caller":
            texts, name = repeat.spelled(each.value_in(root)) or [""], each.traits.env
            # A variable is read again, unless its secret has been taken out of it since.
            is_whole = name in os.environ and os.environ[name] == secrets.address_in(name)
            if not (is_whole and root.origins[each.attribute] == name):
                flags[each.attribute] = texts
    source = root.config_source
    found = config.load(folder, source.config).under(source.settings, folder)
    config.check_keys(found, list(registry.commands().values()))
    given = binding.Given({**flags, "directory": [str(folder)]}, {})
    options = binding.bind(WheelsOptions, "wheels", given, found)
    secrets.mask(options)
    secrets.require_safe_addresses(options, installs=True)
    return options


def wheels(options: WheelsOptions) -> Outputs:
    if folders := members.folders(options):
        return members.wheels(options, [_options_of(each, options) for each in folders])
    return one.wheels(options)
