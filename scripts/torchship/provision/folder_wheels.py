"""Makes uv build a folder each time that it is required, as pip does.

uv keeps a folder's wheel until its pyproject.toml or setup.py changes. Its flags against that need
the name of each folder, also of those that only others require, or do not work offline. So its
notes of what it built are removed.
"""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from torchship.core import cache, files
from torchship.environment.prefix import Environment

# Another torchship may still be installing a younger wheel.
_IN_USE_FOR = 24 * 3600


def _remove_if_old(revision: Path, store: Path) -> None:
    with suppress(FileNotFoundError):
        if revision.is_dir() and time.time() - revision.stat().st_mtime > _IN_USE_FOR:
            unpacked = [path.resolve() for path in revision.rglob("*") if path.is_symlink()]
            for folder in (*(p for p in unpacked if p.parent.parent == store), revision):
                files.remove_tree(folder)


def forget_cached() -> None:
    top = cache.UV.folder().resolve()
    for store in (top, *top.glob("torch-*")):
        for kind in ("path", "editable"):
            for path in store.glob(f"sdists-v*/{kind}/*/*"):
                if path.name == "revision.rev":
                    path.unlink(missing_ok=True)
                else:
                    _remove_if_old(path, store)


def forget_installed(environment: Environment) -> None:
    """Have uv build the installed folders anew.

    A package stays in place until something requires its folder again.
    """
    for each in environment.packages.direct_urls():
        if "dir_info" in each.origin and each.name != "torch":
            each.file.with_name("uv_cache.json").unlink(missing_ok=True)
