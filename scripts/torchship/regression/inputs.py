"""What a verdict depends on besides torch, as far as that can be seen: files and variables."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from torchship.core import cache, files, git
from torchship.core.url import Url
from torchship.environment import uv_sources
from torchship.regression import sources

# These name the run, the terminal or the login, and differ each time.
_OF_THE_RUN = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|INPUT|SSH|XDG|DBUS|TERM|TMUX|SYSTEMD|SUDO|VSCODE|ITERM|KITTY|WT|GNOME)"
    r"(_.*)?|TORCHSHIP_(STARTED_BY|DEADLINE|VERBOSE|OFFLINE|CACHE_DIR)|(?i:IMAGEVERSION)"
    r"|_|PWD|OLDPWD|SHLVL|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM|WINDOWID|STY|WINDOW|COLUMNS|LINES"
    r"|DISPLAY|XAUTHORITY|GPG_TTY|SECURITYSESSIONID|MEMORY_PRESSURE_WATCH"
)
_VARIABLE = re.compile(r"\$\{?(\w+)")
_WORD = re.compile(r"(?:[A-Za-z]:\\)?[^\s\"'`=,;:|&<>()\[\]{}]+")
# Scripts and lists of requirements lead to more files.
_LEADING_ON = ("", ".py", ".sh", ".bash", ".bat", ".cmd", ".ps1", ".txt", ".in", ".yml", ".yaml")
_LONGEST_SCRIPT = 1 << 20
_MOST_NAMED = 2000
# What is beyond this is known by its size and time.
_MOST_HASHED = 1 << 30


def variables(texts: Sequence[str]) -> dict[str, str]:
    """The caller's. Those of the run count only if one of the settings' `texts` uses them."""
    used = {name for text in texts for name in _VARIABLE.findall(text)}
    return {n: v for n, v in os.environ.items() if n in used or not _OF_THE_RUN.fullmatch(n)}


def _words(text: str) -> set[str]:
    """Whatever could be a path, with or without spaces."""
    words = {*_WORD.findall(text), *re.findall(r"(?<=[\"'])[^\"'\n]+(?=[\"'])", text)}
    return {os.path.expanduser(word) for word in words if "\0" not in word}


def _in_setting(text: str, project: Path) -> Iterator[Path]:
    text = os.path.expandvars(text.replace("{project}", str(project))).replace("file://", "")
    words = {text, *_words(text)}
    with suppress(ValueError):
        words.update(shlex.split(text))
    return (project / word for word in sorted(words) if word and os.path.exists(project / word))


def _in_file(path: Path, project: Path) -> Iterator[Path]:
    """The files that it names, the modules beside it that it imports, and projects to install."""
    if path.suffix not in _LEADING_ON or path.stat().st_size > _LONGEST_SCRIPT:
        return
    for word in sorted(_words(path.read_text(errors="replace"))):
        module = path.parent / word.partition(".")[0].partition("/")[0]
        for each in (path.parent / word, project / word, Path(f"{module}.py"), module):
            marks = ("__init__.py", "pyproject.toml", "setup.py")
            if os.path.isfile(each) or any(os.path.isfile(each / mark) for mark in marks):
                yield each


class Files:
    """Those of the project's checkout, tracked or not, and those that the settings lead to.

    `texts` are the settings, and `skipped` the places that the search itself writes to.
    """

    def __init__(self, project: Path, texts: Sequence[str], skipped: Collection[Path]) -> None:
        self._project, self._texts = project, texts
        self._root = git.checkout_root(project) or project
        self._skipped = {path.resolve() for path in skipped}
        self._digests: dict[tuple[Path, int, int, int], str] = {}
        self._hashed = 0

    def _named(self) -> list[Path]:
        # `cd /tmp` or `~` does not make all that lies there an input.
        places = (self._root, Path.home(), Path(tempfile.gettempdir()), cache.root())
        wide = {each for place in places for each in (place.resolve(), *place.resolve().parents)}
        waiting = [path for text in self._texts for path in _in_setting(text, self._project)]
        listed = uv_sources.read(self._project, os.environ).values()
        addresses = (source.url for each in listed for source in each)
        waiting += (Url.parse(url).path for url in addresses if url.startswith("file:"))
        found: dict[Path, None] = {}
        while waiting and len(found) < _MOST_NAMED:
            path = Path(os.path.realpath(waiting.pop(0)))
            is_system = path.parts[1:2] in (("dev",), ("proc",), ("sys",))
            if not (path in found or path in wide or path in self._skipped or is_system):
                found[path] = None
                with suppress(OSError):
                    waiting += _in_file(path, self._project) if path.is_file() else ()
        return list(found)

    def _digest(self, path: Path) -> str:
        status = path.stat()
        state = (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if state not in self._digests:
            fits = self._hashed + status.st_size <= _MOST_HASHED
            self._hashed += status.st_size * fits
            self._digests[state] = files.sha256(path) if fits else str(state[1:3])
        return f"{self._digests[state]} {status.st_mode & 0o100}"

    def now(self) -> dict[str, str]:
        """What each one holds, by its path from the project."""
        found = {}
        for place in (self._project, self._root, *self._named()):
            inside = sources.walk(place, self._skipped) if place.is_dir() else [place]
            for path in itertools.islice(inside, sources.MOST_FILES):
                name = files.relative(path, self._project)
                # A pipe would never end, and a file may go while it is read.
                with suppress(OSError):
                    if name not in found and path.is_file():
                        found[name] = self._digest(path)
        return found


def written(before: dict[str, str], after: dict[str, str]) -> set[str]:
    """The files that the steps in between wrote, such as logs. Code that changed was edited."""
    changed = {name for name, _ in before.items() ^ after.items()}
    return {name for name in changed if name not in before or not sources.is_code(Path(name))}
