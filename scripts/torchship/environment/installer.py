"""Installing Python packages with uv, from where the user's pip would take them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from torchship.core import cache, process, report, secrets, settings
from torchship.core import files as core_files
from torchship.core.errors import BadInputError, NoMatchError, RemoteError, TorchshipError
from torchship.environment import isolation, linking
from torchship.environment.isolation import pip_config
from torchship.environment.prefix import Environment
from torchship.model.cell import Python

_FAILURES: tuple[tuple[str, type[TorchshipError], str], ...] = (
    (
        r"network was disabled|[Nn]etwork connectivity is disabled|not found in the cache",
        RemoteError,
        "Run once without --offline.",
    ),
    (
        r"No solution found|not compatible with the current|incompatible with the current",
        NoMatchError,
        "Correct or loosen the requirement named above.",
    ),
    (
        r"Failed to (fetch|download)(?! and build)|error sending request|Request failed",
        RemoteError,
        "Check the network. PIP_INDEX_URL names a mirror of PyPI.",
    ),
    (
        r"Failed to parse|Couldn't parse|File not found|Unexpected|Error parsing|failed to read"
        r"|Distribution not found|conflicting URLs",
        BadInputError,
        "Correct the requirement named above.",
    ),
)


def default_index() -> str:
    """The mirror of PyPI that the user set for uv or pip, or '' for PyPI itself."""
    names = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    return next(filter(None, map(os.environ.get, names)), pip_config().get("index-url", ""))


def _pip_uses_no_index(variables: Mapping[str, str]) -> bool:
    setting = variables.get("PIP_NO_INDEX", pip_config().get("no-index", ""))
    return setting.strip().lower() in ("1", "true", "yes", "on")


def find_links(variables: Mapping[str, str]) -> list[str]:
    """The user's find-links places.

    pip splits its variable at spaces and uv at commas. One folder may hold either.
    """
    places: list[str] = []
    for name, separator in (("PIP_FIND_LINKS", None), ("UV_FIND_LINKS", ",")):
        text = variables.get(name, "").strip()
        places += [text] if os.path.isdir(text) else text.split(separator)
    return list(dict.fromkeys(place.strip() for place in places if place.strip()))


def usable_links(variables: Mapping[str, str]) -> list[str]:
    """The find-links places, less missing folders.

    pip passes over a folder that is not there, and uv stops.
    """
    places = (each for each in find_links(variables) if "://" in each or os.path.exists(each))
    return list(dict.fromkeys(os.path.abspath(e) if os.path.exists(e) else e for e in places))


def _uv_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """uv's settings, with pip's translated.

    Addresses may hold credentials, so they travel in variables.
    """
    translated = {
        "UV_DEFAULT_INDEX": default_index(),
        "UV_EXTRA_INDEX_URL": variables.get("PIP_EXTRA_INDEX_URL", ""),
        "UV_INSECURE_HOST": variables.get("PIP_TRUSTED_HOST", ""),
        "SSL_CERT_FILE": variables.get("PIP_CERT", ""),
    }
    return {
        **{name: value for name, value in translated.items() if value},
        **variables,
        "UV_FIND_LINKS": ",".join(usable_links(variables)),
        "UV_CACHE_DIR": str(cache.UV.folder()),
        "UV_PYTHON_DOWNLOADS": "never",
    }


def sources_key() -> str:
    """A key that changes with the places that packages come from, and what the local ones hold."""
    variables = _uv_variables(isolation.inherited())
    names = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
    local = (path for place in find_links(variables) for path in sorted(Path(place).glob("*.*")))
    return core_files.fingerprint(
        [variables.get(name) for name in names],
        _pip_uses_no_index(variables),
        [file_state(path) for path in local if path.is_file()],
    )


def file_state(path: Path) -> tuple[str, int, int]:
    """What uv itself tells the versions of a local file by."""
    status = path.stat()
    return str(path), status.st_size, max(status.st_ctime_ns, status.st_mtime_ns)


def forget_receipts() -> None:
    """Stop relying on what the cache was known to hold."""
    for receipt in cache.UV_RECEIPTS.folder().iterdir():
        receipt.unlink(missing_ok=True)


def forget_unpacked(folders: Sequence[Path]) -> None:
    """Call this before removing these unpacked wheels from the cache.

    uv notices that a downloaded one is gone, but trusts its note of one from a local folder.
    """
    names = [os.fsencode(each.name) for each in folders if each.parent.name.startswith("archive-")]
    # The caller has the cache alone, so `folder()` would wait for ever.
    for note in cache.locate(cache.UV.name).glob("wheels-v*/**/*.rev") if names else ():
        if any(map(note.read_bytes().__contains__, names)):
            note.unlink()


def forget(names: Sequence[str]) -> None:
    """Take these projects out of the cache, or with no names all."""
    forget_receipts()
    uv(["cache", "clean", *names], what="Removing packages from the cache")


def forget_edited() -> None:
    """Take out of the cache each package of which a linked file was edited."""
    linking.unwatch_removed()
    if not (edited := linking.edited_in_cache()):
        return
    for info in list(cache.UV.folder().glob("archive-v*/*/*.dist-info")):
        if any(path.lstat().st_ino in edited for path in info.parent.rglob("*")):
            name = info.name.partition("-")[0]
            report.warning(f"The cache's {name} had been edited, and is fetched again.")
            forget([name])
    for link in edited.values():
        link.unlink(missing_ok=True)


def uv(
    arguments: Sequence[str | Path],
    *,
    what: str,
    variables: Mapping[str, str] | None = None,
    changes: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    on_line: Callable[[str], None] = report.detail,
) -> process.Finished:
    """Run uv.

    `variables` is the whole environment to start from.
    `changes` is applied last, and an empty value there removes a variable.
    """
    from uv import find_uv_bin

    start = isolation.inherited() if variables is None else variables
    merged = {**_uv_variables(start), **(changes or {})}
    secrets.require_safe_indexes(merged)
    dropped = {"UV_TORCH_BACKEND", "UV_NO_CACHE", "UV_PYTHON"}
    dropped |= {
        n for n, v in merged.items() if not v and (n.startswith("UV_") or n in (changes or ()))
    }
    if (
        arguments[:2] == ["pip", "install"]
        and _pip_uses_no_index(merged)
        and "--no-index" not in arguments
    ):
        arguments = [*arguments, "--no-index"]
    offline = ["--offline"] if settings.offline() else []
    finished = process.run(
        [find_uv_bin(), "--no-config", *offline, *arguments],
        env={name: value for name, value in merged.items() if name not in dropped},
        cwd=cwd,
        on_line=on_line,
    )
    output = " ".join(" ".join(finished.tail).split())
    for pattern, error, fix in _FAILURES:
        if re.search(pattern, output):
            return finished.check(what, error=error, fix=fix)
    return finished.check(what)


def install(
    environment: Environment,
    requirements: Iterable[str | Path] = (),
    *,
    arguments: Sequence[str | Path] = (),
    variables: Mapping[str, str] | None = None,
    what: str = "Installing Python packages",
    cwd: Path | None = None,
    on_line: Callable[[str], None] = report.detail,
) -> None:
    """Install into `environment`, keeping what it holds.

    `requirements` are lines of a requirements file, or paths of wheels. `variables` are added
    to the environment's, and an empty value removes one.
    """
    lines = [e.absolute().as_uri() if isinstance(e, Path) else e for e in requirements]
    if not lines:
        return
    forget_edited()
    with core_files.temporary("torchship-") as scratch:
        # A requirement's address may hold credentials, which must stay out of argv and the cache.
        listed = scratch / "requirements.txt"
        listed.write_text("\n".join(lines) + "\n", encoding="utf-8")
        uv(
            ["pip", "install", "--python", environment.python, "-r", listed, *arguments],
            what=what,
            variables=environment.isolated_variables(for_pip=False),
            changes=variables,
            cwd=cwd,
            on_line=on_line,
        )


def prefetch(
    lines: Iterable[str], python: Python, arguments: Sequence[str], changes: Mapping[str, str]
) -> None:
    """Fill uv's cache for an environment that does not exist yet."""
    with core_files.scratch("prefetch") as folder:
        core_files.write_text(folder / "wanted.txt", "\n".join(lines))
        target = [f"--python-version={python.number}", f"--target={folder / 'target'}"]
        install = ["pip", "install", "--python", sys.executable, *target, *arguments]
        # Nothing runs in the target, so links do no harm there.
        linked = {**changes, "UV_LINK_MODE": "hardlink"}
        uv([*install, "-r", folder / "wanted.txt"], what="Fetching ahead", changes=linked)
