"""The sources of a build: a private copy, so that the checkout is left as it was."""

from __future__ import annotations

import codecs
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchship import platforms
from torchship.builder import clean_in_place, history
from torchship.core import cache, file_tree, files, git, report, settings, stored
from torchship.core.errors import BadInputError, RemoteError
from torchship.environment.lock import Lock
from torchship.project.folder import PROJECT_FILES

# A zip file cannot hold a date before 1980.
EARLIEST_TIMESTAMP = 315532800 + 86400
# Tools reserve these names for themselves.
_OF_TOOLS = ("__pycache__", ".git", ".tox", ".nox", ".eggs", "_skbuild", ".torchship")
_SIGNS_OF_BUILD = ("CMakeCache.txt", "meson-private")
_OF_SETUPTOOLS = re.compile(r"(lib|temp|bdist)\.(linux|macosx|win)[-\d].*|scripts-3\.\d+t?")
_DISTRIBUTIONS = (".whl", ".tar.gz", ".files.tar")


@dataclass(frozen=True)
class Source:
    """The sources that one build uses.

    `root` is the repository, `project` the folder to build, `original` the user's `root`.

    `untracked` are the files that git does not track and the user did not name, by paths in `root`.
    """

    root: Path
    project: Path
    original: Path
    commit: str
    timestamp: int
    dirty: bool = False
    untracked: Sequence[Path] = ()


def _is_output(folder: Path, skipped: Sequence[Path]) -> bool:
    """Whether it is an environment, or what an earlier build left and a new one would trip over."""
    if folder in skipped or folder.name in _OF_TOOLS:
        return True
    is_build = any(os.path.exists(folder / sign) for sign in _SIGNS_OF_BUILD)
    if is_build or file_tree.is_environment(folder):
        return not any(os.path.exists(folder / name) for name in (*PROJECT_FILES, "CMakeLists.txt"))
    return folder.parent.name == "build" and _is_of_setuptools(folder)


def _is_of_setuptools(folder: Path) -> bool:
    """Whether setuptools made this folder in `build`.

    A person may keep sources in build/lib too, but no copy of the project's own packages.
    """
    if folder.name != "lib":
        return bool(_OF_SETUPTOOLS.fullmatch(folder.name))
    project, beside = folder.parent.parent, os.listdir(folder.parent)
    originals = (base / name for name in os.listdir(folder) for base in (project, project / "src"))
    return any(map(_OF_SETUPTOOLS.fullmatch, beside)) or any(map(os.path.exists, originals))


def _walk(root: Path, skipped: Sequence[Path]) -> Iterator[Path]:
    """The files of a folder that git knows nothing of."""
    return file_tree.walk(root, lambda folder: _is_output(folder, skipped), folder_links=True)


def _ask_for_paths(root: Path, *arguments: str) -> list[Path]:
    return [Path(name) for name in history.ask(root, *arguments).split("\0") if name]


def _untracked(root: Path, skipped: Sequence[Path]) -> list[Path]:
    untracked = _ask_for_paths(root, "ls-files", "-z", "--others", "--exclude-standard")
    folders = {root / parent for path in untracked for parent in path.parents[:-1]}
    unwanted = {folder for folder in folders if _is_output(folder, skipped)}
    return [path for path in untracked if unwanted.isdisjoint((root / path).parents)]


@dataclass
class _Listing:
    """What a build gets, by its paths in the checkout. Inner repositories come first."""

    files: list[Path] = field(default_factory=list)
    untracked: list[Path] = field(default_factory=list)
    # Each with its submodules that are not checked out.
    repositories: dict[Path, list[Path]] = field(default_factory=dict)

    def add_repository(self, root: Path, skipped: Sequence[Path]) -> None:
        untracked, empty = _untracked(root, skipped), []
        self.untracked += (root / name for name in untracked)
        names = dict.fromkeys([*_ask_for_paths(root, "ls-files", "-z", "--cached"), *untracked])
        # Where a link has replaced a folder, git takes the files behind it for deleted.
        linked = {f for f in {n.parent for n in names} if (root / f).resolve() != root / f}
        for name in names:
            path = root / name
            if name.parent in linked:
                continue
            if path.is_symlink() or not path.is_dir():
                self.files.append(path)
            elif (path / ".git").exists():
                self.add_repository(path, skipped)
            elif any(path.iterdir()):
                self.files += _walk(path, skipped)
            else:
                empty.append(name)
        self.repositories[root] = empty

    def leave_out(self, paths: Collection[Path]) -> None:
        self.files = [path for path in self.files if path not in paths]
        self.untracked = [path for path in self.untracked if path not in paths]

    def is_dirty(self) -> bool:
        """Whether the sources differ from the commit.

        A lock or a distribution that an earlier build wrote is no source.
        """
        status = ("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
        return any(history.ask(root, *status) for root in self.repositories) or not all(
            (path.parent.name in ("dist", "wheelhouse") and path.name.endswith(_DISTRIBUTIONS))
            or (path.suffix == ".json" and stored.recall(Lock, path))
            for path in self.untracked
        )


def _copy_file(source: Path, target: Path) -> None:
    """Copy a file or a link.

    With its mode and its time, so that generated files stay newer than what they came from.
    """
    if source.is_symlink() or source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)


def _place(root: Path, paths: Sequence[Path], folder: Path) -> Path:
    """Where in `folder` the copy must lie for its relative links to lead where they do now."""
    depth, names = 0, set[str]()
    for link in filter(Path.is_symlink, paths):
        if not (target := link.readlink()).is_absolute():
            parts = Path(os.path.normpath(link.parent.relative_to(root) / target)).parts
            if steps := parts.count(".."):
                depth, names = max(depth, steps), names | set(parts) - {".."}
    depth = min(depth, len(root.parents))
    for outer in reversed([root, *root.parents][:depth]):
        folder.mkdir(parents=True, exist_ok=True)
        for name in names - {outer.name}:
            if os.path.lexists(outer.parent / name):
                platforms.host().link(folder / name, outer.parent / name)
        folder /= outer.name
    return folder


def drop_byte_order_mark(source: Source, path: Path) -> None:
    """Remove the byte order mark from the copy of a file.

    No backend reads a pyproject.toml with one. Git must not see the copy's loss of it.
    """
    marks = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    if not path.is_file() or not path.read_bytes().startswith(marks):
        return
    shown, path = source.original / path.relative_to(source.root), path.resolve()
    refusal = BadInputError(
        "This file starts with a byte order mark, which no build backend reads.",
        details=["It cannot be dropped here without changing your files or what git says of them."],
        fix="Save it as UTF-8 without the mark.",
        file=shown,
    )
    if source.root == source.original or not path.is_relative_to(source.root.resolve()):
        raise refusal
    status = ("status", "--porcelain", "--", path.name)
    in_git = (source.root / ".git").exists()
    before, text = in_git and git.ask(path.parent, *status), files.read_as_saved(path)[0]
    with files.replacing(path) as partial:
        partial.write_bytes(text.encode())
        shutil.copymode(path, partial)
    if in_git and git.ask(path.parent, *status) != before:
        git.run(path.parent, "update-index", "--assume-unchanged", "--", path.name)
        if git.ask(path.parent, *status) != before:
            raise refusal
    report.warning(
        f"{shown} starts with a byte order mark, which no build backend reads. The build's copy "
        "does without it. Save the file as UTF-8 without the mark."
    )


def fetch_submodules(root: Path, paths: Sequence[Path] = ()) -> None:
    report.info("Fetching submodules")
    allowed = ["-c", "protocol.allow=never"] if settings.offline() else []
    update = [*allowed, "submodule", "update", "--init", "--recursive", "--jobs=8"]
    git.run(root, *update, "--", *paths).check(
        "Fetching submodules",
        error=RemoteError,
        fix="Check them out first (`submodules: recursive`), or set submodules to false.",
    )


def _timestamp(root: Path | None) -> int:
    given = os.environ.get("SOURCE_DATE_EPOCH", "").strip()
    if given and not (given.isdecimal() and len(given) < 12):
        raise BadInputError(f"SOURCE_DATE_EPOCH is {given!r}.", fix="Set it to whole seconds.")
    committed = root and git.ask(root, "log", "-1", "--no-show-signature", "--format=%ct")
    return max(EARLIEST_TIMESTAMP, int(given or committed or 0))


def prepare(
    project: Path,
    copy: Path | None,
    *,
    submodules: bool = False,
    include_ignored: Sequence[str] = (),
    skipped: Sequence[Path] = (),
) -> Source:
    """Copy the project's repository to `copy`. With None, the build uses the checkout itself."""
    project = project.resolve()
    checkout = git.checkout_root(project)
    root = checkout or project
    commit = (checkout and git.ask(root, "rev-parse", "--verify", "HEAD")) or ""
    skipped = [path.resolve() for path in (*skipped, cache.root())]
    if copy is None and checkout and submodules:
        status = git.ask(root, "submodule", "status", "--recursive") or ""
        if any(line.startswith("-") for line in status.splitlines()):
            fetch_submodules(root)
    listing = _Listing()
    if checkout:
        listing.add_repository(root, skipped)
    elif copy:
        listing.files += _walk(root, skipped)
    built = clean_in_place.left_by_dev(root, project)
    if left := built.intersection(listing.untracked if checkout else listing.files):
        listing.leave_out(left)
        if copy:
            names = ", ".join(sorted(files.relative(path, root) for path in left)[:5])
            report.info(f"Leaving out what the build of `dev` wrote, such as {names}")
    dirty, timestamp = listing.is_dirty(), _timestamp(checkout)
    if copy is None:
        return Source(root, project, root, commit, timestamp, dirty)
    named = {path: None for glob in include_ignored for path in matching(project, glob)}
    listing.files += named
    # git lists a repository that lies inside another as one entry.
    loose = {*listing.untracked}
    untracked = [
        path.relative_to(root)
        for path in listing.files
        if loose and path not in named and not loose.isdisjoint((path, *path.parents))
    ]
    copy = _place(root, listing.files, copy)
    for path in dict.fromkeys(listing.files):
        if not os.path.lexists(target := copy / path.relative_to(root)):
            _copy_file(path, target)
    for repository, empty in listing.repositories.items():
        there = copy / repository.relative_to(root)
        for name in empty:
            (there / name).mkdir(parents=True, exist_ok=True)
        history.mirror(repository, there)
        if empty and submodules and (repository / ".gitmodules").is_file():
            fetch_submodules(there, empty)
    inside = copy / project.relative_to(root)
    inside.mkdir(parents=True, exist_ok=True)
    return Source(copy, inside, root, commit, timestamp, dirty, untracked)


def matching(folder: Path, glob: str) -> list[Path]:
    """The files that `glob` names in `folder`, with everything in the folders that it names."""
    if Path(glob).is_absolute() or ".." in Path(glob).parts or not Path(glob).parts:
        raise BadInputError(
            f"{glob!r} is not inside the project.", fix="Write a glob such as data/*."
        )
    found = [
        path
        for match in sorted(folder.glob(glob))
        for path in (match, *sorted(match.rglob("*")))
        if not path.is_dir() or path.is_symlink()
    ]
    if not found:
        raise BadInputError(f"{glob!r} matches no file.", fix="Write it from the project's folder.")
    return found
