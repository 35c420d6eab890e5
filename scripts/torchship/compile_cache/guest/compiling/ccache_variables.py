"""Keeps torchship's ccache apart from the machine's settings and from a project's own cache."""

from __future__ import annotations

import os

_BY_US = "by-torchship"
# A cache in front of the wrappers cannot tell what they will do, and would keep a shard's objects.
OTHER_CACHES_OFF = {"CCACHE_DISABLE": _BY_US, "BUILDCACHE_DISABLE": "true", "SCCACHE_RECACHE": "1"}
LAUNCHERS = ("ccache", "sccache", "buildcache")
# They say how much is kept or logged, or that less is reused. Any other could change a result.
_HARMLESS = ("DISABLE", "RECACHE", "REMOTE_ONLY", "MAXSIZE", "MAXFILES", "LOGFILE", "STATSLOG")


def is_harmless(name: str, value: str) -> bool:
    """Whether ccache may see this variable of the machine's or the project's."""
    prefix, _, setting = name.partition("_")
    return prefix != "CCACHE" or (setting in _HARMLESS and value != _BY_US)


def for_build(variables: dict[str, str]) -> dict[str, str]:
    """A build's variables. A CCACHE_DISABLE of the user's own stays, and so reaches ours too."""
    return {**OTHER_CACHES_OFF, **{n: v for n, v in variables.items() if is_harmless(n, v)}}


def for_ccache(settings: dict[str, str]) -> dict[str, str]:
    """This process's variables, with `settings` as ccache's only ones."""
    kept = {name: value for name, value in os.environ.items() if is_harmless(name, value)}
    # Headers are put in place moments before the build, so their ctime is always new.
    fixed = {"CCACHE_CONFIGPATH": os.devnull, "CCACHE_SLOPPINESS": "include_file_ctime"}
    return {**kept, **fixed, **settings}
