"""Every failure a user is expected to meet, with its exit code."""

from __future__ import annotations

import difflib
import errno
from collections.abc import Iterable
from pathlib import Path


def placed(message: str, file: Path | str | None, line: int | None) -> str:
    """'file:line: message', with as much of the place as is known."""
    place = "".join(f"{part}:" for part in (file, line) if part)
    return f"{place} {message}" if place else message


class TorchshipError(Exception):
    """Says what happened and why (`message`, `details`), and what to do (`fix`).

    `brief` takes the place of `details` in the log, where that has shown them already.
    """

    exit_code = 1

    def __init__(
        self,
        message: str,
        *,
        fix: str = "",
        details: Iterable[str] = (),
        file: Path | str | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.details = tuple(details)
        self.brief: tuple[str, ...] | None = None
        self.file = file
        self.line = line
        # A command that fails halfway can still hand these to later steps.
        self.outputs: dict[str, object] = {}

    @property
    def text(self) -> str:
        """The whole error as text, without its place."""
        return self.text_with(self.details)

    def text_with(self, details: Iterable[str]) -> str:
        lines = [self.message]
        lines += [f"  {line}" for detail in details for line in detail.splitlines()]
        if self.fix:
            lines.append(f"fix: {self.fix}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return placed(self.text, self.file, self.line)


class UserCommandError(TorchshipError):
    """The user's own build, script or test failed."""

    exit_code = 1


class BadInputError(TorchshipError):
    """An option, config or input file is wrong."""

    exit_code = 2


class NoMatchError(TorchshipError):
    """Nothing matches: no rows, no such torch, no wheel."""

    exit_code = 3


class RefusedError(TorchshipError):
    """A check refused: audit, preflight, same name with other bytes."""

    exit_code = 4


class RemoteError(TorchshipError):
    """A remote failed after retries, or refused us."""

    exit_code = 5


class DiskFullError(RefusedError):
    """There is not, or would not be, enough disk space."""

    def __init__(self, message: str, *, details: Iterable[str] = ()) -> None:
        super().__init__(
            message,
            details=details,
            fix="Free some space, or put --cache-dir and --output-dir on a larger disk.",
        )


def nearest(name: str, known: Iterable[str]) -> str:
    """A 'Did you mean' sentence, or the known names when none is close."""
    names = sorted(set(known))
    close = difflib.get_close_matches(name.lower().replace("_", "-"), names, n=1)
    if close:
        return f"Did you mean {close[0]!r}?"
    return f"Use one of: {', '.join(names)}."


def of_system(error: OSError) -> TorchshipError:
    place = f" at {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFullError(f"The disk is full{place}.")
    return BadInputError(
        f"{error.strerror or error}{place}.", fix="Check that path, and who may write to it."
    )
