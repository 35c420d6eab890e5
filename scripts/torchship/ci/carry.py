"""The cache that goes from one runner to the next.

What GitHub stores is a staging folder, not torchship's cache itself. So it holds only what this
job used, and a self-hosted runner's own cache loses nothing.
"""

from __future__ import annotations

import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.ci.commands import CarryOptions
from torchship.core import cache, files, github, report, stored
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.model.occasion import Occasion
from torchship.model.row import fields_of, legal

# Gives the real path of a name in the cache's layout.
_Place = Callable[[Path | str], Path]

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
    downloads = (str(cache.locate(area.name)) for area in cache.DOWNLOADS)
    return {"path": _home() / "files", "downloads-path": "\n".join(downloads)}


@dataclass(frozen=True)
class _State:
    """The keys. `restored` is None until the cache is unpacked."""

    cell: str
    torch: str
    downloads: str
    restored: tuple[str, ...] | None = None


def _keys(options: CarryOptions) -> _State:
    """Each key ends in '/', which no part holds, so one cell's is no prefix of another's."""
    row = fields_of(options.cell)
    fields = ("project_name", "python_version", "variant", "compiler", "platform")
    parts = [options.name, *(row.get(field) for field in fields)]
    readable = legal("-".join(str(part) for part in parts if part))[:200]
    host = files.fingerprint(parts, row.get("container_image"), platform.machine())[:8]
    torch = legal(row.get("torch_version", "any"))[:100]
    cell = f"torchship{FORMAT}/{readable}/{host}/"
    return _State(cell, f"{cell}{torch}/", f"downloads/{cell}{torch}/")


def _objects_name(options: CarryOptions, start: str, *more: str) -> str:
    """It is the same for all of a build's Pythons and shards."""
    fields = ("project_name", *more, "compiler", "platform")
    parts = [start, options.name, *map(fields_of(options.cell).get, fields)]
    return legal("-".join(str(part) for part in parts if part))[:200]


def level_of(asked: str, cell: str) -> str:
    """What the input `cache` means for this row, or with no row for this event."""
    carried = fields_of(cell).get("occasion")
    occasion = Occasion.from_json(carried) if carried else Occasion.of(github.event())
    return {"auto": "small" if occasion.use_caches else "none"}.get(asked, asked)


def _plan(options: CarryOptions) -> Outputs:
    level = level_of(options.cache, options.cell)
    shutil.rmtree(_home(), ignore_errors=True)
    outputs: Outputs = {
        "compiler-cache": "" if options.cache == "auto" else level != "none",
        "key": "",
        "downloads-key": "",
        "objects": _objects_name(options, "objects", "torch_version", "variant"),
        "common-objects": _objects_name(options, "objects.common"),
    }
    if level == "none":
        report.info(
            f"No cache is restored or saved{' on a tag' if options.cache == 'auto' else ''}"
        )
        return outputs
    keys = _keys(options)
    if level == "all":
        github.export_variable(cache.THROWAWAY_VARIABLE, "false")
    else:
        keys = replace(keys, downloads="")
    stored.write(_home() / "state.json", keys)
    _use_areas()
    # A new nightly mostly has the headers of the last, so another torch's cache is worth having.
    found = {"key": keys.torch, "restore-keys": keys.cell, "downloads-key": keys.downloads}
    return {**outputs, **found, **_paths()}


def _staged(name: Path | str) -> Path:
    return _home() / "files" / name


def _below(place: _Place, area: cache.Area) -> Iterator[Path]:
    folder = place(area.name)
    for path in folder.rglob("*"):
        name = area.name / path.relative_to(folder)
        if path.is_file() and not path.is_symlink() and set(name.parts).isdisjoint(_BOOKKEEPING):
            yield name


def _copy(names: list[Path], source: _Place, destination: _Place) -> None:
    for name in names:
        with files.replacing(destination(name)) as partial:
            shutil.copy2(source(name), partial)


def _use_areas() -> None:
    """Made here and not by a restore, they are marked as torchship's own, and no prune runs."""
    for area in (cache.COMPILED, *cache.CARRIED, *cache.DOWNLOADS):
        area.folder()


def _unpack(options: CarryOptions) -> Outputs:
    _use_areas()
    areas = (cache.COMPILED, *cache.CARRIED)
    restored = [name for area in areas for name in _below(_staged, area)]
    _copy([name for name in restored if not cache.locate(name).exists()], _staged, cache.locate)
    report.info(f"Restored {len(restored)} cached files")
    # The time of this write is the start of the build.
    if state := stored.recall(_State, _home() / "state.json"):
        stored.write(_home() / "state.json", replace(state, restored=options.restored))
    return {}


def _worth_keeping(*, complete: bool) -> list[Path]:
    started = (_home() / "state.json").stat().st_mtime_ns

    def changed(name: Path) -> int:
        return cache.locate(name).stat().st_mtime_ns

    # ccache touches each entry that it serves.
    compiled = {name for name in _below(cache.locate, cache.COMPILED) if changed(name) >= started}
    if not (complete and compiled):
        compiled.update(
            name for name in _below(_staged, cache.COMPILED) if cache.locate(name).exists()
        )
    remembered = [
        name
        for area, most in cache.CARRIED.items()
        for name in sorted(_below(cache.locate, area), key=changed)[-most:]
    ]
    return sorted([*compiled, *remembered])


def _pack(options: CarryOptions) -> Outputs:
    state = stored.recall(_State, _home() / "state.json")
    if not state or state.restored is None:
        return {"key": "", "downloads-key": ""}
    _use_areas()
    names = _worth_keeping(complete=options.complete)
    # ccache names an entry by its inputs; the other files change under their names.
    contents = [
        (n, "" if n.parts[0] == cache.COMPILED.name else files.sha256(cache.locate(n)))
        for n in names
    ]
    key = state.torch + files.fingerprint(contents)
    if key in state.restored or not names:
        report.info("There is nothing new to save")
        key = ""
    else:
        shutil.rmtree(_staged(""), ignore_errors=True)
        _copy(names, cache.locate, _staged)
        size = sum(_staged(name).stat().st_size for name in names)
        report.info(f"Saving {len(names)} cached files, {report.size(size)}")
    fresh = options.complete and state.downloads not in state.restored
    return {"key": key, "downloads-key": state.downloads if fresh else "", **_paths()}


def carry_cache(options: CarryOptions) -> Outputs:
    return {"plan": _plan, "unpack": _unpack, "pack": _pack}[options.step](options)
