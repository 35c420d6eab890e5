"""The cache's layout: what lies where, what may be pruned, and what goes to the next runner."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from torchship.core import settings

MARKER = ".made-by-torchship"


def root() -> Path:
    if given := os.environ.get(settings.CACHE_DIR_VARIABLE):
        return Path(given).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "torchship"


@dataclass(frozen=True)
class Part:
    """A top folder. `entries` are globs of what can be removed on its own."""

    name: str
    holds: str
    entries: tuple[str, ...] = ("*",)

    @property
    def is_ours(self) -> bool:
        """The cache's folder may also hold another tool's `ccache`, which is not ours to prune."""
        return (root() / self.name / MARKER).exists()


@dataclass(frozen=True)
class Area:
    """A folder with one use. `name` is its path from the root."""

    name: str

    def folder(self, *inner: str) -> Path:
        """It is created on first use."""
        top = root() / self.name.partition("/")[0]
        if not top.exists():
            top.mkdir(parents=True, exist_ok=True)
            (top / MARKER).touch()
        folder = root().joinpath(self.name, *inner)
        folder.mkdir(parents=True, exist_ok=True)
        return folder


PARTS = (
    Part("bytecode", "torch's compiled Python files"),
    Part("ccache", "compiler output", ("?/?/*",)),
    Part("conda", "conda packages and solves", ("packages/*/", "repodata/*", "solves/*", "tool-*")),
    Part("uv", "Python packages, torch among them", (".",)),
    Part("torch", "index pages, symbol lists and builds of torch", ("*/*",)),
    Part("verified", "checks that passed"),
    Part("work", "scratch folders of running or killed commands"),
    Part("envs", "named environments, never pruned", ()),
    Part("launcher", "torchship's own environments, never pruned", ()),
)

BYTECODE = Area("bytecode")
COMPILED = Area("ccache")
CONDA = Area("conda")
CONDA_PACKAGES = Area("conda/packages")
CONDA_REPODATA = Area("conda/repodata")
CONDA_SOLVES = Area("conda/solves")
ENVIRONMENTS = Area("envs")
LOCKS = Area("locks")
TORCH_BUILDS = Area("torch/builds")
TORCH_COMPILED = Area("torch/ccache")
TORCH_DOWNLOADS = Area("torch/downloads")
TORCH_ENVIRONMENTS = Area("torch/environments")
TORCH_HASHES = Area("torch/hashes")
TORCH_METADATA = Area("torch/metadata")
TORCH_PAGES = Area("torch/pages")
TORCH_SYMBOLS = Area("torch/symbols")
TRASH = Area("work/trash")
UV = Area("uv")
UV_RECEIPTS = Area("uv/torchship")
VERIFIED = Area("verified")
WORK = Area("work")

# What goes to the next runner beside COMPILED, with the number of files to keep, newest first.
CARRIED = {VERIFIED: 200, CONDA_SOLVES: 200, BYTECODE: 1}
DOWNLOADS = (CONDA_PACKAGES, UV)
