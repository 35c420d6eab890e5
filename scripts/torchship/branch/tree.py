"""Edits a commit's files in memory, reading only the folders that an edit touches."""

from __future__ import annotations

import functools
import hashlib
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from torchship.branch import paths
from torchship.branch.clone import Clone
from torchship.core.errors import RefusedError

FILE, FOLDER, SYMLINK, SUBMODULE = "100644", "40000", "120000", "160000"
_TREE_ENTRY = re.compile(rb"0?(\d+) ([^\0]+)\0(.{20})", re.DOTALL)


class Node(NamedTuple):
    mode: str
    id: str

    @property
    def is_folder(self) -> bool:
        return self.mode == FOLDER


def object_id(kind: str, data: bytes) -> str:
    digest = hashlib.sha1(f"{kind} {len(data)}\0".encode(), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def _serialise(entries: Mapping[str, Node]) -> bytes:
    rows = []
    for name, entry in entries.items():
        raw = name.encode(errors="surrogateescape")
        row = b"%s %s\0%s" % (entry.mode.encode(), raw, bytes.fromhex(entry.id))
        rows.append((raw + b"/" if entry.is_folder else raw, row))
    return b"".join(row for _, row in sorted(rows))


class Objects:
    """The clone's objects, and new ones. A new one is written only if a commit needs it."""

    def __init__(self, clone: Clone) -> None:
        self.clone = clone
        self.sizes: dict[str, int] = {}
        self._folders: dict[str, dict[str, Node]] = {}
        self._contents: dict[str, Callable[[], bytes]] = {}
        self._written: set[str] = set()
        self._streamed: dict[Path, Node] = {}

    def add_file(self, read: Callable[[], bytes]) -> Node:
        """A new file. `read` is called again later, so that a site need not fit in memory."""
        data = read()
        name = object_id("blob", data)
        self._contents[name] = read
        self.sizes[name] = len(data)
        return Node(FILE, name)

    def add_large_file(self, path: Path) -> Node:
        """A new file that git reads in pieces, so it is never in memory whole."""
        if path not in self._streamed:
            name = self.clone.git(
                *("hash-object", "-w", "--no-filters", "--", str(path.absolute())),
                GIT_CONFIG_PARAMETERS="'core.bigFileThreshold=1m' 'pack.compression=0'",
            ).strip()
            self.sizes[name] = path.stat().st_size
            self._streamed[path] = Node(FILE, name)
        return self._streamed[path]

    def add_folder(self, entries: Mapping[str, Node]) -> Node | None:
        """A new folder. Names may be paths. Git has no empty folders, so no entries give None."""
        direct: dict[str, Node] = {}
        deeper: dict[str, dict[str, Node]] = {}
        for path, entry in entries.items():
            first, slash, rest = path.partition("/")
            if slash:
                deeper.setdefault(first, {})[rest] = entry
            else:
                direct[path] = entry
        direct |= {name: made for name in deeper if (made := self.add_folder(deeper[name]))}
        if not direct:
            return None
        name = object_id("tree", _serialise(direct))
        self._folders[name] = direct
        return Node(FOLDER, name)

    def load(self, folders: Iterable[Node]) -> None:
        if missing := {entry.id for entry in folders if entry.id not in self._folders}:
            for name, data in self.clone.read(missing).items():
                self._written.add(name)
                self._folders[name] = {
                    raw.decode(errors="surrogateescape"): Node(mode.decode(), digest.hex())
                    for mode, raw, digest in _TREE_ENTRY.findall(data)
                }

    def entries(self, folder: Node | None) -> Mapping[str, Node]:
        if folder is None or not folder.is_folder:
            return {}
        self.load([folder])
        return self._folders[folder.id]

    def flatten(self, entries: Mapping[str, Node]) -> dict[str, Node]:
        """Every file in or below `entries`, by path."""
        found: dict[str, Node] = {}
        while entries:
            found |= {path: entry for path, entry in entries.items() if not entry.is_folder}
            folders = {path: entry for path, entry in entries.items() if entry.is_folder}
            self.load(folders.values())
            entries = {
                f"{path}/{name}": entry
                for path, folder in folders.items()
                for name, entry in self._folders[folder.id].items()
            }
        return found

    def measure(self, files: Collection[Node]) -> None:
        """Learn these files' sizes, downloading those that are not here."""
        unknown = {entry.id for entry in files if entry.mode != SUBMODULE} - self.sizes.keys()
        if unknown:
            self.sizes |= self.clone.sizes()
        if missing := unknown - self.sizes.keys():
            self.clone.download(missing)
            self.sizes |= self.clone.sizes()

    def preload(self, files: Collection[Node]) -> None:
        """Read many small files at once."""
        self.measure(files)
        names = {each.id for each in files if each.mode != SUBMODULE} - self._contents.keys()
        for name, data in self.clone.read(names).items():
            self._contents[name] = functools.partial(bytes, data)

    def read(self, file: Node) -> bytes:
        if file.id not in self._contents:
            self.measure([file])
            data = self.clone.read([file.id])[file.id]
            self._contents[file.id] = lambda: data
        return self._contents[file.id]()

    def _write_object(self, kind: str, name: str, data: bytes) -> None:
        if object_id(kind, data) != name:
            raise RefusedError(
                "A file of the site changed during the deploy.",
                fix="Let the docs build finish, then run again.",
            )
        path = self.clone.folder / "objects" / name[:2] / name[2:]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(f"{kind} {len(data)}\0".encode() + data, 1))
        self._written.add(name)

    def write(self, new: Node, old: Node | None) -> None:
        """Give git what `new` needs beyond `old`, the entry it replaces on the remote."""
        if new == old:
            return
        if not new.is_folder:
            if new.id in self._contents and new.id not in self._written:
                self._write_object("blob", new.id, self._contents[new.id]())
        elif new.id in self._folders:
            before = self._folders.get(old.id, {}) if old else {}
            for name, entry in self._folders[new.id].items():
                self.write(entry, before.get(name))
            if new.id not in self._written:
                self._write_object("tree", new.id, _serialise(self._folders[new.id]))


class Tree:
    """The files of a branch, being edited."""

    def __init__(self, store: Objects, root: str | None) -> None:
        self.store = store
        self.root = Node(FOLDER, root) if root else None

    def get(self, path: str) -> Node | None:
        entry = self.root
        for name in filter(None, path.split("/")):
            entry = self.store.entries(entry).get(name)
        return entry

    def entries(self, path: str) -> Mapping[str, Node]:
        return self.store.entries(self.get(path))

    def read(self, path: str) -> bytes | None:
        entry = self.get(path)
        is_file = entry and entry.mode not in (FOLDER, SUBMODULE)
        return self.store.read(entry) if entry and is_file else None

    def put(self, path: str, entry: Node | None) -> None:
        """Replace what is at `path`. None removes it."""
        if self.get(path) == entry:
            return
        if not path:
            self.root = entry
            return
        parent, _, name = path.rpartition("/")
        if (above := self.get(parent)) and not above.is_folder:
            raise RefusedError(
                f"{parent} is a file on the branch, so it cannot hold {name}.",
                fix="Choose another target folder.",
            )
        entries = {**self.entries(parent), name: entry}
        kept = {each: found for each, found in entries.items() if found}
        self.put(parent, self.store.add_folder(kept))

    def write_text(self, path: str, text: str) -> None:
        self.put(path, self.store.add_file(text.encode))

    def folders(self, path: str) -> dict[str, str]:
        """The paths of the folders directly in `path`, by name."""
        found = self.entries(path).items()
        return {name: paths.join(path, name) for name, entry in found if entry.is_folder}
