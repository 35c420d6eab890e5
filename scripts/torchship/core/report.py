"""The only module that prints. Logs go to stderr, results to stdout."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from torchship.core import github, settings
from torchship.core.errors import placed
from torchship.core.redaction import redact

HEARTBEAT_SECONDS = 10.0
_PIPE_WIDTH = 1000
_CLEAR_LINE = "\r\x1b[K"
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")


@dataclass
class Stage:
    title: str
    started: float = field(default_factory=time.monotonic)
    seconds: float = 0.0
    status: str = ""


@dataclass
class _Terminal:
    stdout_reserved: bool = False
    status_shown: bool = False
    last_write: float = 0.0


_terminal = _Terminal()
_writing = threading.RLock()
_stage: ContextVar[Stage | None] = ContextVar("stage", default=None)
_label: ContextVar[str] = ContextVar("label", default="")


def _write(text: str, stream: TextIO | None = None) -> None:
    with _writing:
        if _terminal.status_shown:
            sys.stderr.write(_CLEAR_LINE)
            sys.stderr.flush()
            _terminal.status_shown = False
        stream = stream or sys.stderr
        stream.write(text + "\n")
        stream.flush()
        _terminal.last_write = time.monotonic()


def _safe(text: str) -> str:
    return github.defuse(redact(text)) if github.active() else redact(text)


def reserve_stdout(reserved: bool) -> None:
    """Send tables to stderr, because stdout is to hold one machine-readable result."""
    _terminal.stdout_reserved = reserved


def result(text: str) -> None:
    """Print a command's machine-readable result. Programs read it, so it is not redacted."""
    _write(github.defuse_result(text) if github.active() else text, sys.stdout)


def show(text: str) -> None:
    """Print a result meant for people."""
    _write(_safe(text), sys.stderr if _terminal.stdout_reserved else sys.stdout)


def info(text: str) -> None:
    _write(_safe(_label.get() + text))


def detail(text: str) -> None:
    """Log a line that CI and --verbose print, and that otherwise only updates the progress line."""
    if settings.verbose() or github.active():
        info(text)
    elif text.strip():
        progress(text)


def progress(status: str) -> None:
    if current := _stage.get():
        current.status = plain(status).strip()


def plain(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text)


def _annotate(level: str, message: str, file: Path | str | None, line: int | None) -> None:
    message = _label.get() + message
    if github.active():
        _write(github.annotation(level, redact(message), file, line))
        if len(message) <= github.ANNOTATION_LIMIT:
            return
    _write(_safe(f"{level}: {placed(message, file, line)}"))


def notice(message: str, *, file: Path | str | None = None, line: int | None = None) -> None:
    _annotate("notice", message, file, line)


def warning(message: str, *, file: Path | str | None = None, line: int | None = None) -> None:
    _annotate("warning", message, file, line)


def error(message: str, *, file: Path | str | None = None, line: int | None = None) -> None:
    _annotate("error", message, file, line)


@contextmanager
def labelled(label: str) -> Iterator[None]:
    """Mark each line of work that runs beside other work."""
    token = _label.set(f"[{label}] ")
    try:
        yield
    finally:
        _label.reset(token)


def _show_progress(current: Stage, label: str, finished: threading.Event) -> None:
    import shutil

    interactive = sys.stderr.isatty()
    while not finished.wait(0.25 if interactive else 1.0):
        elapsed = f"{time.monotonic() - current.started:.0f} s"
        line = _safe(f"{label}    {current.title}, {elapsed}  {current.status}".rstrip())
        if interactive:
            with _writing:
                sys.stderr.write(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1])
                sys.stderr.flush()
                _terminal.status_shown = True
        elif time.monotonic() - _terminal.last_write >= HEARTBEAT_SECONDS:
            _write(line[:160])


@contextmanager
def stage(title: str) -> Iterator[Stage]:
    """Time a piece of work, show its progress, and fold its log in GitHub Actions."""
    current = Stage(title)
    # GitHub's groups neither nest nor interleave.
    folded = github.active() and _stage.get() is None and not _label.get()
    if folded:
        _write(github.log_command("group", redact(title)))
    else:
        info(f"==> {title}")
    token = _stage.set(current)
    finished = threading.Event()
    ticker = threading.Thread(
        target=_show_progress, args=(current, _label.get(), finished), daemon=True
    )
    ticker.start()
    try:
        yield current
    finally:
        finished.set()
        ticker.join()
        _stage.reset(token)
        current.seconds = time.monotonic() - current.started
        if folded:
            _write(github.log_command("endgroup"))


def markdown_text(text: str) -> str:
    """Spell `text` so that Markdown shows it as it is, also inside a table cell."""
    escaped = re.sub(r"[\\`*_{}\[\]<>()#!|~&$@:]", lambda found: f"&#{ord(found[0])};", text)
    return re.sub(r"\r\n|[\r\n]", "<br>", escaped)


def summary(title: str, text: str = "", *, preformatted: bool = False) -> None:
    """Add a heading and plain text to the job summary."""
    body = markdown_text(redact(text))
    if preformatted:
        body = f"<pre>{body}</pre>"
    github.append_summary(f"### {markdown_text(redact(title))}\n\n{body}")


def _table_width() -> int:
    """The width for a table.

    Through a pipe a row stays on one line, for grep, unless COLUMNS says otherwise.
    """
    if (given := os.environ.get("COLUMNS", "")).isdecimal() and int(given[:6]):
        return int(given[:6])
    try:
        stream = sys.stderr if _terminal.stdout_reserved else sys.stdout
        return os.get_terminal_size(stream.fileno()).columns or 80
    except (OSError, ValueError):
        return _PIPE_WIDTH


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table, and add it to the job summary."""
    from torchship.core import tables

    cells = [[redact(str(value)) for value in row] for row in rows]
    show("\n".join(["", title, *tables.laid_out(columns, cells, _table_width())]))

    lines = [" | ".join(map(markdown_text, row)) for row in (columns, *cells)]
    lines.insert(1, " | ".join("---" for _ in columns))
    grid = "\n".join(f"| {line} |" for line in lines)
    github.append_summary(f"### {markdown_text(redact(title))}\n\n{grid}")


def size(byte_count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if byte_count < 1000:
            return f"{byte_count:.0f} {unit}" if unit == "B" else f"{byte_count:.1f} {unit}"
        byte_count /= 1000
    return f"{byte_count:.1f} TB"


def counted(number: int, noun: str) -> str:
    """'1 wheel', and '2 wheels'."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
