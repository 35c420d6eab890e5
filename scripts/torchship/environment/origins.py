"""Where the Python packages came from that no index served (PEP 610)."""

from __future__ import annotations

import importlib.metadata
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from torchship.core import files, git
from torchship.environment.prefix import Environment

# Installers write these, and they differ from one environment to the next.
_LOCAL = ("../", ".dist-info/", ".pyc,")


@dataclass(frozen=True)
class Recorded:
    """A package's direct_url.json."""

    name: str
    file: Path
    origin: dict[str, Any]


def recorded(environment: Environment) -> list[Recorded]:
    return [
        Recorded(
            canonicalize_name(file.parent.name.partition("-")[0]),
            file,
            json.loads(file.read_bytes()),
        )
        for file in environment.site_packages.glob("*.dist-info/direct_url.json")
    ]


def _contents(distribution: importlib.metadata.Distribution, *, built_here: bool) -> str:
    lines = (distribution.read_text("RECORD") or "").splitlines()
    kept = (line for line in lines if not any(part in line for part in _LOCAL))
    # What was compiled on the way need not give the same bytes twice.
    return files.fingerprint(sorted(line for line in kept if not built_here or ".py," in line))


def of(environment: Environment) -> dict[str, str | Path]:
    """By name: the folder that a package was installed from, or else what identifies it.

    No address is among them, since one may hold a password.
    """
    found: dict[str, str | Path] = {}
    for each in recorded(environment):
        origin, name = each.origin, each.name
        path = unquote(urlsplit(origin["url"]).path)
        if "vcs_info" in origin:
            found[name] = f"commit {origin['vcs_info']['commit_id']}"
        elif "dir_info" in origin:
            is_clone = environment.checkouts in Path(path).parents
            commit = is_clone and git.ask(Path(path), "rev-parse", "HEAD")
            found[name] = f"commit {commit}" if commit else Path(path)
        else:
            installed = importlib.metadata.PathDistribution(each.file.parent)
            found[name] = f"files {_contents(installed, built_here=not path.endswith('.whl'))}"
    return found
