"""Remembers that a wheel loaded, under a key made of everything that loading it depends on."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchship import __version__, platforms
from torchship.core import cache, files, stored
from torchship.testing import view
from torchship.testing.clean_import import Findings
from torchship.testing.commands import TestOptions
from torchship.testing.declared import Declared, Package
from torchship.testing.results import Results
from torchship.testing.targets import Target
from torchship.testing.workspace import GUEST, Workspace

# These name the run, the session or the source of a download, and differ from run to run.
_OF_THE_RUN = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|INPUT|SSH|XDG|DBUS|TERM|TMUX|SYSTEMD|PIP|UV|PYTEST)(_.*)?"
    r"|_|PWD|OLDPWD|SHLVL|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM|WINDOWID"
)
# The installer writes these, with the time or the path of the installation.
_OF_THE_INSTALLER = re.compile(r"\.\./.*/(bin|Scripts)/.*|.*\.dist-info/(direct_url|uv_\w+)\.json")
_FILE_LIMIT = 2000
_BYTE_LIMIT = 256 << 20


class _UnknowableError(Exception):
    """Something that the check depends on cannot be put in a key."""


@dataclass(frozen=True)
class _Memo:
    results: Results
    machine_files: dict[str, str]


def _contents(path: Path) -> dict[str, str]:
    """The hash of a file, or of each file in a folder."""
    found = list(itertools.islice(path.rglob("*"), _FILE_LIMIT + 1)) if path.is_dir() else [path]
    regular = [each for each in found if each.is_file()]
    too_much = len(found) > _FILE_LIMIT or sum(e.stat().st_size for e in regular) > _BYTE_LIMIT
    if too_much or any(each.is_symlink() and each.is_dir() for each in found):
        raise _UnknowableError
    return {str(each.relative_to(path)): files.sha256(each) for each in regular}


def _variables(workspace: Workspace, given: Mapping[str, str]) -> dict[str, object]:
    """Each value, with the files that it names. Folders count if test-environment names them."""
    prefix, found = workspace.environment.prefix, dict[str, object]()
    for name, value in workspace.variables.items():
        if name in given or not _OF_THE_RUN.fullmatch(name):
            words = {value, *re.split(rf"[{os.pathsep},=\s]", value)}
            counts = os.path.exists if name in given and name != "PATH" else os.path.isfile
            paths = [Path(word) for word in sorted(words) if os.path.isabs(word) and counts(word)]
            text = value.replace(str(workspace.scratch), "{run}").replace(str(prefix), "{prefix}")
            found[name] = text, [_contents(p) for p in paths if not p.is_relative_to(prefix)]
    return found


def _package(package: Package) -> object:
    """RECORD has the hash of each file. Conda's packages are known by the environment's lock."""
    if '"editable"' in package.text("direct_url.json"):
        raise _UnknowableError
    own = {path: sha for path, sha in package.record.items() if not _OF_THE_INSTALLER.match(path)}
    return package.folder.name, own


def locate(
    workspace: Workspace, target: Target, declared: Declared, options: TestOptions
) -> Path | None:
    """None where a script, a secret, a GPU or libraries from elsewhere have a say."""
    users, folders = view.stripped(
        workspace, options.audit.repair_exclude, options.test_environment
    )
    gpu = target.is_for_gpu or options.test_require_gpu
    if options.before_test or options.test_secret or gpu or folders:
        return None
    environment, host = workspace.environment, platforms.host()
    lock = environment.lock
    try:
        key = files.fingerprint(
            __version__,
            [files.sha256(script) for script in sorted(GUEST.glob("*.py"))],
            [(wheel.path.name, files.sha256(wheel.path)) for wheel in target.wheels],
            list(map(_package, declared.packages)),
            [each.sha256 for each in lock.packages] if lock else files.sha256(environment.python),
            sorted(path.name for path in environment.prefix.glob("conda-meta/*.json")),
            [host.release(), host.processor()],
            [options.loading.test_imports, options.loading.test_skip_libraries],
            options.audit.repair_exclude,
            _variables(users, options.test_environment),
        )
    except (_UnknowableError, OSError):
        return None
    return cache.VERIFIED.folder() / f"load-{key}.json"


def recall(path: Path) -> Results | None:
    memo = stored.recall(_Memo, path)
    try:
        same = memo and all(files.sha256(Path(p)) == sha for p, sha in memo.machine_files.items())
    except OSError:
        return None
    return memo.results if memo and same else None


def keep(path: Path, found: Findings) -> None:
    """Only a clean pass is kept, so that every failure and warning is shown again."""
    clean = found.lasting and not (found.results.having("failed") or found.warnings)
    if clean and all(map(os.path.isfile, found.machine_files)):
        hashes = {each: files.sha256(Path(each)) for each in sorted(found.machine_files)}
        stored.write(path, _Memo(found.results, hashes))
