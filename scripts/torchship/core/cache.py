"""The cache's layout: what lies where, what may be pruned, and what goes to the next runner."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from torchship.core import report, settings
from torchship.core.errors import BadInputError

MARKER = ".made-by-torchship"
THROWAWAY_VARIABLE = "TORCHSHIP_THROWAWAY_CACHE"
ALLOW_LINKS = "allow-hard-links"
_ASIDE = "-torchship"
# In an entry that serves one checkout, these name it, and are locked while the entry is in use.
_OWNER, _IN_USE = "torchship-checkout", "torchship-in-use"
# The markers that this process holds open, by device and inode.
_held: dict[tuple[int, int], int] = {}


def root() -> Path:
    if given := os.environ.get(settings.CACHE_DIR_VARIABLE):
        return Path(given).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "torchship"


def is_throwaway() -> bool:
    """Whether the cache ends with the job."""
    return os.environ.get(THROWAWAY_VARIABLE) == "true"


def _is_of_others(top: Path) -> bool:
    if os.path.exists(top / MARKER):
        return False
    try:
        names = set(os.listdir(top)) - {"lost+found"}
    except FileNotFoundError:
        return False
    except (NotADirectoryError, PermissionError):
        return os.path.lexists(top)
    # Another command may have claimed it just now.
    return bool(names) and not os.path.exists(top / MARKER)


def _top(name: str) -> Path:
    """Where a folder of this name is somebody else's, torchship keeps its own beside it.

    Mixed with theirs, its files could never be pruned, and uv or ccache would evict theirs.
    """
    usual, aside = root() / name, root() / f"{name}{_ASIDE}"
    if not any(part.name == name and part.entries for part in PARTS):
        return usual
    return aside if os.path.exists(aside / MARKER) or _is_of_others(usual) else usual


def locate(name: Path | str) -> Path:
    """Where the file or folder with this path in the cache's layout really is."""
    top, *inner = Path(name).parts
    return _top(top).joinpath(*inner)


def _claim(name: str) -> None:
    top = _top(name)
    if not _is_of_others(top):
        top.mkdir(parents=True, exist_ok=True)
        if not (top / MARKER).exists():
            (top / MARKER).touch()
        _hold(top / MARKER)
    elif top.name != name:
        raise BadInputError(
            f"{top} holds files that torchship did not put there.",
            fix="Choose another --cache-dir.",
        )


def _lock(descriptor: int, *, exclusive: bool, wait: bool = False) -> bool:
    """Lock an open file, and return whether that worked.

    It lasts until the file is closed. filelock has no shared locks on a plain file.
    """
    if sys.platform == "win32":
        from torchship.core import win32

        return win32.lock(descriptor, exclusive=exclusive, wait=wait)
    import fcntl

    kind = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        return True
    return False


def _hold(marker: Path) -> None:
    """Keep a prune out of this part until the process ends. Not every disk has locks."""
    with suppress(OSError):
        status = marker.stat()
        if (key := (status.st_dev, status.st_ino)) not in _held:
            descriptor = os.open(marker, os.O_RDONLY)
            try:
                if not _lock(descriptor, exclusive=False):
                    report.info(f"Waiting for another torchship to finish pruning {marker.parent}")
                    _lock(descriptor, exclusive=False, wait=True)
            finally:
                _held[key] = descriptor


def let_go() -> None:
    """Say that this process has finished with the cache, so that it may be pruned."""
    while _held:
        os.close(_held.popitem()[1])


def occupy(entry: Path, checkout: Path) -> None:
    """Keep an entry while this process, or the program that it becomes, runs. Others may too."""
    entry.mkdir(exist_ok=True)
    descriptor = os.open(entry / _IN_USE, os.O_RDONLY | os.O_CREAT)
    os.set_inheritable(descriptor, True)
    with suppress(OSError):
        _lock(descriptor, exclusive=False, wait=True)
    (entry / _OWNER).write_bytes(os.fsencode(checkout))


def is_occupied(entry: Path) -> bool:
    with suppress(OSError), (entry / _IN_USE).open("r+") as file:
        return not _lock(file.fileno(), exclusive=True)
    return False


def is_orphan(entry: Path) -> bool:
    """Whether the checkout that the entry served is gone."""
    with suppress(OSError):
        checkout = (entry / _OWNER).read_bytes()
        return bool(checkout) and not os.path.exists(checkout)
    return False


@dataclass(frozen=True)
class Part:
    """A top folder. `entries` are globs of what can be removed on its own.

    The size limit takes `pieces` instead, if there are any.
    """

    name: str
    holds: str
    entries: tuple[str, ...] = ("*",)
    pieces: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return _top(self.name)

    @property
    def is_ours(self) -> bool:
        """The cache's folder may also hold another tool's `ccache`, which is not ours to prune."""
        return os.path.exists(self.path / MARKER)

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Yield whether no running command uses this part. If so, none starts to meanwhile."""
        with (self.path / MARKER).open("r+") as marker:
            yield _lock(marker.fileno(), exclusive=True)


@dataclass(frozen=True)
class Area:
    """A folder with one use. `name` is its path from the root."""

    name: str

    def folder(self, *inner: str) -> Path:
        """Its path, or that of a folder inside. It is created on first use."""
        _claim(self.name.partition("/")[0])
        folder = locate(self.name).joinpath(*inner)
        folder.mkdir(parents=True, exist_ok=True)
        return folder


PARTS = (
    Part("bytecode", "torch's compiled Python files"),
    Part("ccache", "compiler output", ("?/?/*",)),
    Part("times", "how long files took to compile"),
    Part("conda", "conda packages and solves", ("packages/*/", "repodata/*", "solves/*", "tool-*")),
    Part(
        "uv",
        "Python packages, torch among them",
        (".",),
        # uv fetches these again if they are gone.
        ("packages/archive-v*/*", "packages/torch-*", "packages/sdists-v*", "packages/git-v*"),
    ),
    Part("torch", "index pages, symbol lists and builds of torch", ("*/*",)),
    Part("work", "scratch folders, and wheels whose tests failed"),
    Part("dev", "the environments of `torchship dev`", ("environments/*", "choices/*")),
    Part("envs", "named environments, never pruned", ()),
    Part("launcher", "torchship's own environments, never pruned", ()),
)

BYTECODE = Area("bytecode")
COMPILED = Area("ccache")
COMPILE_TIMES = Area("times")
CONDA = Area("conda")
CONDA_PACKAGES = Area("conda/packages")
CONDA_REPODATA = Area("conda/repodata")
CONDA_SOLVES = Area("conda/solves")
DEV_CHOICES = Area("dev/choices")
DEV_ENVIRONMENTS = Area("dev/environments")
ENVIRONMENTS = Area("envs")
LAUNCHER = Area("launcher")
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
UV = Area("uv/packages")
UV_RECEIPTS = Area("uv/receipts")
UV_WATCHED = Area("uv/watched")
WORK = Area("work")

# What goes to the next runner beside COMPILED, with the number of files to keep, newest first.
CARRIED = {CONDA_SOLVES: 200, BYTECODE: 1, COMPILE_TIMES: 20}
DOWNLOADS = (CONDA_PACKAGES, UV, UV_RECEIPTS)
