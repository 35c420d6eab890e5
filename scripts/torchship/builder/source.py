"""The sources of a build: a private copy, so that the checkout is left as it was."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.core import cache, git, report, settings
from torchship.core.errors import BadInputError, RemoteError
from torchship.project.folder import PROJECT_FILES

# A zip file cannot hold a date before 1980.
EARLIEST_TIMESTAMP = 315532800 + 86400
_LEFTOVERS = ("__pycache__", ".git", ".tox", ".nox", ".eggs")
_OUTPUT_FOLDERS = ("build", "dist", "wheelhouse", "_skbuild")


@dataclass(frozen=True)
class Source:
    """`root` is the repository, `project` the folder to build, `original` the user's `root`."""

    root: Path
    project: Path
    original: Path
    commit: str
    timestamp: int
    dirty: bool = False


def _is_environment(folder: Path) -> bool:
    return (folder / "conda-meta").is_dir() or (folder / "pyvenv.cfg").is_file()


def _walk(root: Path, skipped: Sequence[Path]) -> Iterator[Path]:
    """Without git to ask, leave out what earlier builds are known to leave."""
    for parent, folders, names in os.walk(root):
        here = Path(parent)
        beside_project = any(name in names for name in PROJECT_FILES)
        entered = []
        for name in folders:
            path = here / name
            output = beside_project and name in _OUTPUT_FOLDERS
            # An unpacked source distribution holds no build output.
            stale = output and not (here / "PKG-INFO").exists()
            stale = stale or (output and any(path.glob("lib*/")))
            if path.is_symlink():
                names.append(name)
            elif not (name in _LEFTOVERS or stale or path in skipped or _is_environment(path)):
                entered.append(name)
        folders[:] = entered
        yield from ((here / name).relative_to(root) for name in names)


def _listed(root: Path, skipped: Sequence[Path]) -> Iterator[Path]:
    def ask(*arguments: str) -> list[Path]:
        listing = git.run(root, "ls-files", "-z", *arguments)
        listing.check(f"Listing the files of {root}", error=BadInputError)
        return [Path(name) for name in listing.stdout.split("\0") if name]

    yield from ask("--cached")
    untracked = ask("--others", "--exclude-standard")
    folders = {root / parent for path in untracked for parent in path.parents[:-1]}
    unwanted = {f for f in folders if f in skipped or f.name in _LEFTOVERS or _is_environment(f)}
    unwanted |= {
        f
        for f in folders
        if f.name in _OUTPUT_FOLDERS and any((f.parent / name).exists() for name in PROJECT_FILES)
    }
    yield from (path for path in untracked if unwanted.isdisjoint((root / path).parents))


def _copy_file(source: Path, target: Path, root: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        inside = not source.readlink().is_absolute() and source.resolve().is_relative_to(root)
        target.unlink(missing_ok=True)
        target.symlink_to(source.readlink() if inside else source.resolve())
    elif source.is_file():
        shutil.copyfile(source, target)
        status = source.stat()
        # Generated files stay newer than what they were generated from.
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
        target.chmod(0o755 if status.st_mode & 0o100 else 0o644)


def _clone_history(root: Path, copy: Path) -> None:
    """Builds ask git for versions and hashes. The copy borrows the checkout's objects."""
    if not git.ask(root, "rev-parse", "--verify", "HEAD"):
        return
    steps: list[list[str | Path]] = [
        ["clone", "--quiet", "--shared", "--no-checkout", "--template=", root, "."],
        ["reset", "--quiet"],
    ]
    if origin := git.ask(root, "remote", "get-url", "origin"):
        # Submodules may have addresses relative to it. It can hold a token, so not through argv.
        steps.insert(1, ["remote", "remove", "origin"])
    for step in steps:
        git.run(copy, *step).check(f"Copying the history of {root}", error=BadInputError)
    if origin:
        quoted = origin.replace("\\", "\\\\").replace('"', '\\"')
        with (copy / ".git" / "config").open("a") as config:
            config.write(f'[remote "origin"]\n\turl = "{quoted}"\n')


def _copy_checkout(root: Path, copy: Path, skipped: Sequence[Path], *, submodules: bool) -> None:
    copy.mkdir(parents=True, exist_ok=True)
    _clone_history(root, copy)
    missing = []
    for name in dict.fromkeys(_listed(root, skipped)):
        path = root / name
        if path.is_symlink() or not path.is_dir():
            _copy_file(path, copy / name, root)
        elif (path / ".git").exists():
            _copy_checkout(path, copy / name, skipped, submodules=submodules)
        elif any(path.iterdir()):
            for inner in _walk(path, skipped):
                _copy_file(path / inner, copy / name / inner, root)
        else:
            (copy / name).mkdir(parents=True, exist_ok=True)
            missing.append(name)
    if missing and submodules and (root / ".gitmodules").is_file():
        fetch_submodules(copy, missing)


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
    if copy is None:
        status = git.ask(root, "submodule", "status", "--recursive") if checkout else ""
        if submodules and any(line.startswith("-") for line in (status or "").splitlines()):
            fetch_submodules(root)
        return Source(root, project, root, commit, _timestamp(checkout))
    skipped = [path.resolve() for path in (*skipped, cache.root())]
    if checkout:
        _copy_checkout(root, copy, skipped, submodules=submodules)
    else:
        for name in _walk(root, skipped):
            _copy_file(root / name, copy / name, root)
    for match in (path for glob in include_ignored for path in matching(project, glob)):
        _copy_file(match, copy / match.relative_to(root), root)
    inside = copy / project.relative_to(root)
    inside.mkdir(parents=True, exist_ok=True)
    return Source(copy, inside, root, commit, _timestamp(checkout))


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
