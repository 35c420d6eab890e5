"""Folders of test data, such as models, that last from one run to the next."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from torchship.core import cache, files, github, interruption, redaction, report

AREA = cache.Area("test-data")
# A larger file is searched for secrets only by the run that wrote it.
_SMALL = 1 << 20
# Tools write these anew in every run.
_NO_DATA = (".lock", ".log")


def _states(folders: Sequence[Path]) -> dict[Path, tuple[int, int]]:
    """The size and the time of each file and link."""
    found = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                # Another cell may be at work here.
                with suppress(FileNotFoundError):
                    status = path.lstat()
                    found[path] = status.st_size, status.st_mtime_ns
    return found


def _remove_secrets(folders: Sequence[Path], before: dict[Path, tuple[int, int]]) -> None:
    for path, state in _states(folders).items():
        if path.is_file() and not path.is_symlink():
            with suppress(FileNotFoundError):
                is_known = state[0] > _SMALL and before.get(path) == state
                if not is_known and redaction.file_holds_secret(path, suspected=True):
                    path.unlink()
                    report.info(f"{path} is not cached, since it holds a secret")


@contextmanager
def folders(names: Sequence[str], root: Path | None, library: str) -> Iterator[dict[str, str]]:
    """Yield a variable for each name, with its folder. No secret stays there afterwards."""
    if not names:
        yield {}
        return
    paths = [(root or AREA.folder(library)).absolute() / name for name in names]
    for path in paths:
        path.mkdir(parents=True, exist_ok=True)
    variables, before = dict(zip(names, map(str, paths), strict=True)), _states(paths)
    with (
        files.temporary("torchship-", github.runner_temp()) as private,
        interruption.always(lambda: _remove_secrets(paths, before)),
    ):
        if "HF_HOME" in names and "HF_TOKEN_PATH" not in os.environ:
            # A login would store its token in HF_HOME, and torchship may not know that token.
            variables["HF_TOKEN_PATH"] = str(private / "token")
        yield variables


def digest(names: Sequence[str], root: Path) -> str:
    """A text that changes with the folders' content. It is '' while they hold nothing."""
    contents = [
        (files.relative(path, root), os.readlink(path) if path.is_symlink() else files.sha256(path))
        for path in sorted(_states([root / name for name in names]))
        if path.suffix not in _NO_DATA and (path.is_symlink() or path.is_file())
    ]
    return files.fingerprint(contents) if contents else ""
