"""Checks a branch against its host's size limits, without downloading it every time.

The branch is cut into parts that change apart from each other. The commit message records each
part's size under its git id, so the next deploy measures only the parts that have changed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from torchship.branch import paths, state
from torchship.branch.contents import Contents
from torchship.branch.tree import Node
from torchship.core.errors import RefusedError

MIB = 2**20
_TRAILER = "Torchship-Sizes-1"
_ID_LENGTH = 12


def _mib(size: float) -> str:
    return f"{size / MIB:,.2f} MiB"


def check_files(sizes: Mapping[str, int], limit_mib: float, way_out: str) -> None:
    large = {path: size for path, size in sizes.items() if 0 < limit_mib * MIB < size}
    if large:
        raise RefusedError(
            f"The site has files over the limit of {limit_mib:g} MiB.",
            details=[f"{path}: {_mib(size)}" for path, size in large.items()][:20],
            fix=f"GitHub refuses files over 100 MiB: {way_out}. For another host, set "
            "--file-size-limit.",
        )


def _parts(branch: Contents, folder: str, containers: set[str]) -> Iterator[tuple[str, Node]]:
    own = set(branch.state.sites.get(folder, ()))
    rest = {}
    for name, entry in branch.tree.entries(folder).items():
        path = paths.join(folder, name)
        if entry.is_folder and path in containers:
            yield from _parts(branch, path, containers)
        elif entry.is_folder and name not in own:
            yield path, entry
        elif path != state.FILE_NAME:
            rest[name] = entry
    if remainder := branch.tree.store.add_folder(rest):
        yield folder, remainder


class Sizes:
    def __init__(self, branch: Contents, last_message: str) -> None:
        trailer = re.search(rf"^{_TRAILER}:(.*)", last_message, re.MULTILINE)
        pairs = re.findall(r"(\w+)=(\d{1,15})", trailer[1] if trailer else "")
        known = {name: int(size) for name, size in pairs}
        self.before = sum(int(size) for _, size in pairs)
        containers = {
            path[: slash.start()] for path in branch.state.paths for slash in re.finditer("/", path)
        }
        store = branch.tree.store
        parts = list(_parts(branch, "", containers))
        unknown = {
            part.id[:_ID_LENGTH]: store.flatten(store.entries(part)).values()
            for _, part in parts
            if part.id[:_ID_LENGTH] not in known
        }
        store.measure([file for files in unknown.values() for file in files])
        for name, files in unknown.items():
            known[name] = sum(store.sizes.get(file.id, 0) for file in files)
        self.parts = [(path, e.id[:_ID_LENGTH], known[e.id[:_ID_LENGTH]]) for path, e in parts]
        self.total = sum(size for _, _, size in self.parts)

    @property
    def trailer(self) -> str:
        return f"{_TRAILER}: " + " ".join(f"{name}={size}" for _, name, size in self.parts)

    def check(self, limit_mib: float, way_out: str, *, adding: bool) -> str:
        """Check the size, and return a warning or ''.

        A branch already too large may still shrink.
        """
        if not limit_mib or self.total <= 0.9 * limit_mib * MIB:
            return ""
        fix = (
            f"{way_out}. GitHub Pages serves at most 1 GiB; for another host, set "
            "--site-size-limit."
        )
        if adding and self.total > max(limit_mib * MIB, self.before):
            largest = sorted(self.parts, key=lambda part: -part[2])[:10]
            raise RefusedError(
                f"The site would be {_mib(self.total)}, over the limit of {limit_mib:g} MiB.",
                details=[f"{path or '(root)'}: {_mib(size)}" for path, _, size in largest],
                fix=fix,
            )
        return f"The site is {_mib(self.total)}, and its limit is {limit_mib:g} MiB. {fix}"
