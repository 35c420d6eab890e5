"""The cache that goes from one runner to the next.

What GitHub stores is a staging folder, not torchship's cache itself. So it holds only what this
job used, and a self-hosted runner's own cache loses nothing.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torchship.ci import rows
from torchship.ci.commands import CarryOptions
from torchship.core import cache, files, github, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs

FORMAT = 1
_BOOKKEEPING = ("stats", "tmp", "lock", "CACHEDIR.TAG", "ccache.conf", cache.MARKER)


def _home() -> Path:
    temp = github.runner_temp()
    if temp is None:
        raise BadInputError(
            "carry-cache runs only in GitHub Actions.", fix="Elsewhere the cache stays in place."
        )
    return temp / "torchship-carry"


def _paths() -> Outputs:
    downloads = (str(cache.root() / area.name) for area in cache.DOWNLOADS)
    return {"path": _home() / "files", "downloads-path": "\n".join(downloads)}


def _keys(options: CarryOptions) -> dict[str, str]:
    """Each key ends in '/', which no part holds, so one cell's is no prefix of another's."""
    row = rows.parse_row(options.cell)
    fields = ("project_name", "python_version", "variant", "compiler", "platform")
    parts = [options.name, *(row.get(field) for field in fields)]
    readable = rows.legal("-".join(str(part) for part in parts if part))[:200]
    host = files.fingerprint(parts, row.get("container_image"), os.uname().machine)[:8]
    torch = rows.legal(row.get("torch_version", "any"))[:100]
    cell = f"torchship{FORMAT}/{readable}/{host}/"
    return {"cell": cell, "torch": f"{cell}{torch}/", "downloads": f"downloads/{cell}{torch}/"}


def _plan(options: CarryOptions) -> Outputs:
    event = github.event()
    on_tag = bool(event and event.tag)
    level = {"auto": "none" if on_tag else "small"}.get(options.cache, options.cache)
    shutil.rmtree(_home(), ignore_errors=True)
    outputs: Outputs = {
        "compiler-cache": "" if options.cache == "auto" else level != "none",
        "key": "",
        "downloads-key": "",
    }
    if level == "none":
        report.info("No cache is restored or saved" + " on a tag" * (options.cache == "auto"))
        return outputs
    keys = _keys(options)
    if level != "all":
        keys["downloads"] = ""
    _write_state(keys)
    for area in (cache.COMPILED, *cache.CARRIED, *cache.DOWNLOADS):
        # Made here and not by the restore, they are marked as torchship's own.
        area.folder()
    # A new nightly mostly has the headers of the last, so another torch's cache is worth having.
    found = {"key": keys["torch"], "restore-keys": keys["cell"], "downloads-key": keys["downloads"]}
    return {**outputs, **found, **_paths()}


def _read_state() -> dict[str, Any]:
    path = _home() / "state.json"
    return dict(json.loads(path.read_text())) if path.is_file() else {}


def _write_state(state: dict[str, Any]) -> None:
    files.write_text(_home() / "state.json", json.dumps(state))


def _below(root: Path, area: cache.Area) -> Iterator[Path]:
    for path in (root / area.name).rglob("*"):
        name = path.relative_to(root)
        if path.is_file() and not path.is_symlink() and set(name.parts).isdisjoint(_BOOKKEEPING):
            yield name


def _copy(names: list[Path], source: Path, destination: Path) -> None:
    for name in names:
        with files.replacing(destination / name) as partial:
            shutil.copy2(source / name, partial)


def _unpack(options: CarryOptions) -> Outputs:
    staged, root = _home() / "files", cache.root()
    restored = [name for area in (cache.COMPILED, *cache.CARRIED) for name in _below(staged, area)]
    _copy([name for name in restored if not (root / name).exists()], staged, root)
    report.info(f"Restored {len(restored)} cached files")
    # The time of this write is the start of the build.
    _write_state({**_read_state(), "restored": options.restored})
    return {}


def _worth_keeping(*, complete: bool) -> list[Path]:
    staged, root = _home() / "files", cache.root()
    started = (_home() / "state.json").stat().st_mtime_ns

    def changed(name: Path) -> int:
        return (root / name).stat().st_mtime_ns

    # ccache touches each entry that it serves.
    compiled = {name for name in _below(root, cache.COMPILED) if changed(name) >= started}
    if not (complete and compiled):
        compiled.update(name for name in _below(staged, cache.COMPILED) if (root / name).exists())
    remembered = [
        name
        for area, most in cache.CARRIED.items()
        for name in sorted(_below(root, area), key=changed)[-most:]
    ]
    return sorted([*compiled, *remembered])


def _pack(options: CarryOptions) -> Outputs:
    state = _read_state()
    if "restored" not in state:
        return {"key": "", "downloads-key": ""}
    staged, root = _home() / "files", cache.root()
    names = _worth_keeping(complete=options.complete)
    # ccache names an entry by its inputs; the other files change under their names.
    contents = [
        (n, "" if n.parts[0] == cache.COMPILED.name else files.sha256(root / n)) for n in names
    ]
    key = state["torch"] + files.fingerprint(contents)
    if key in state["restored"] or not names:
        report.info("There is nothing new to save")
        key = ""
    else:
        shutil.rmtree(staged, ignore_errors=True)
        _copy(names, root, staged)
        size = sum((staged / name).stat().st_size for name in names)
        report.info(f"Saving {len(names)} cached files, {report.size(size)}")
    fresh = options.complete and state["downloads"] not in state["restored"]
    return {"key": key, "downloads-key": state["downloads"] if fresh else "", **_paths()}


def carry_cache(options: CarryOptions) -> Outputs:
    return {"plan": _plan, "unpack": _unpack, "pack": _pack}[options.step](options)
