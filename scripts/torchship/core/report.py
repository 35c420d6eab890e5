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
from torchship.core.errors import TorchshipError, UserCommandError, placed
from torchship.core.redaction import redact

HEARTBEAT_SECONDS = 10.0
_PIPE_WIDTH = 1000
_CLEAR_LINE = "\r\x1b[K"
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
# A line is the same whatever folder its path starts from, and with or without pytest's mark.
_LEAD = re.compile(r"^(.*[/\\]|\s*E\s)")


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
    logged: set[int] = field(default_factory=set)
    next_steps: list[str] = field(default_factory=list)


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
    _write(_safe(text), _results_stream())


def explain(text: str) -> None:
    """Print sentences meant for people, in lines that break between words."""
    show(_wrapped(redact(text), _results_stream()))


def _results_stream() -> TextIO:
    return sys.stderr if _terminal.stdout_reserved else sys.stdout


def _wrapped(text: str, stream: TextIO) -> str:
    """`text` within the width. An indented line is a program's output or a command, and stays."""
    import textwrap

    if (width := _width(stream)) == _PIPE_WIDTH:
        return text

    def fill(line: str) -> str:
        item = re.match(r"(-|\d+\.|[a-z]+:) ", line)
        indent = " " * item.end() if item else ""
        return textwrap.fill(
            line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )

    return "\n".join(line if line[:1].isspace() else fill(line) for line in text.split("\n"))


def _key(line: str) -> int:
    return hash("".join(_LEAD.sub("", plain(line)).split()))


def not_logged(text: str) -> list[str]:
    """The lines of `text` that say something, and that the log has not shown."""
    lines = (line for line in text.splitlines() if any(map(str.isalnum, line)))
    return [line for line in lines if _key(line) not in _terminal.logged]


def info(text: str) -> None:
    _terminal.logged.update(map(_key, text.splitlines()))
    _write(_safe(_label.get() + text))


def remark(text: str) -> None:
    """Log sentences that need no annotation, in lines that break between words."""
    info(_wrapped(redact(text), sys.stderr))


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
    _terminal.logged.update(map(_key, message.splitlines()))
    message = _label.get() + message
    if github.active():
        _write(github.annotation(level, redact(message), file, line))
        if len(message) <= github.ANNOTATION_LIMIT:
            return
    _write(_wrapped(_safe(f"{level}: {placed(message, file, line)}"), sys.stderr))


def notice(message: str, *, file: Path | str | None = None, line: int | None = None) -> None:
    _annotate("notice", message, file, line)


def warning(message: str, *, file: Path | str | None = None, line: int | None = None) -> None:
    _annotate("warning", message, file, line)


def error(message: str, *, file: Path | str | None = None, line: int | None = None) -> None:
    _annotate("error", message, file, line)


def abridged(failure: TorchshipError) -> str:
    """The error's text, less the details that the log has shown.

    In GitHub Actions those are folded away, and the annotation needs them.
    """
    if failure.brief is not None:
        return failure.text_with(failure.brief)
    is_output = isinstance(failure, UserCommandError) and not github.active()
    is_known = is_output and not not_logged("\n".join(failure.details))
    return failure.text_with(() if is_known else failure.details)


def next_step(text: str) -> None:
    """Keep `text` for the end of the log, after the command's verdict."""
    _terminal.next_steps.append(text)


def finish() -> None:
    """End a command's log with its next steps."""
    _terminal.logged.clear()
    while _terminal.next_steps:
        _write(_wrapped(_safe(_terminal.next_steps.pop(0)), sys.stderr))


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


def _width(stream: TextIO) -> int:
    """The width for a table or a sentence.

    Through a pipe a row stays on one line, for grep, unless COLUMNS says otherwise.
    """
    if (given := os.environ.get("COLUMNS", "")).isdecimal() and int(given[:6]):
        return int(given[:6])
    try:
        return os.get_terminal_size(stream.fileno()).columns or 80
    except (OSError, ValueError):
        return _PIPE_WIDTH


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table, and add it to the job summary."""
    from torchship.core import tables

    cells = [[redact(str(value)) for value in row] for row in rows]
    show("\n".join(["", title, *tables.laid_out(columns, cells, _width(_results_stream()))]))
    summary_table(title, columns, cells)


def summary_table(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[redact(str(value)) for value in row] for row in rows]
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
