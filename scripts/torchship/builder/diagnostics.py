"""Reads a build's log for the compiler's messages, and for what most likely went wrong."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from torchship.builder.source import Source
from torchship.core import github, process, report
from torchship.core.errors import DiskFullError, UserCommandError
from torchship.platforms.interfaces import Message, Toolchain

# GitHub shows no more than this of each level.
_MOST_ANNOTATIONS = 10
_LINKER = re.compile(
    r"undefined reference to|ld: cannot find -l|multiple definition of"
    r"|Undefined symbols for architecture|ld: library .*not found|error LNK\d"
)
# What setuptools says as it goes on without an optional extension.
_SKIPPED = re.compile(r"""building extension ["']([\w.]+)["'] failed""")
_CAUSES = (
    (
        r"Killed signal terminated|exit (code|status) (137|-9)\b|code=137|Error 137|: Killed\b",
        "A compiler was killed (exit code 137), which nearly always means memory ran out. "
        "Lower --jobs, or use a machine with more memory.",
    ),
    (
        r"ModuleNotFoundError: No module named '([\w.]+)'",
        "The build imports {0}. Add its package to build-system.requires or build-requirements.",
    ),
    (
        r"C\+\+(\d+) or later compatible compiler is required",
        "This torch needs C++{0}. Remove the project's own -std flag, or pass an older "
        "--torch-version.",
    ),
    (
        r"(?:fatal error: '?|include file: ')c10/cuda/impl/cuda_cmake_macros\.h",
        "The sources include a CUDA header of torch, and this cell's torch is for the CPU. Build "
        "a variant such as --variant cu130, or include torch's CUDA headers only in CUDA builds.",
    ),
    (
        r"fatal error: '?([\w./+-]+\.h\w*)'?(?:: No such file| file not found)",
        "If {0} belongs to a library, add that library with --packages. If git ignores it, "
        "name it in include-ignored.",
    ),
    (
        r"FileNotFoundError: \[Errno 2\] No such file or directory: '(?:.*[/\\])?([^/\\']+\.\w+)'",
        "The build reads {0}, which is not among the sources. Add it, or have a pre-script make "
        "it. If git ignores it, name it in include-ignored.",
    ),
    (
        r"CUDA_HOME environment variable is not set",
        "The project asks for CUDA in a CPU build. Build a variant such as --variant cu130, or "
        "have setup.py make its CUDAExtension only when FORCE_CUDA is 1.",
    ),
    (
        r"C1083: Cannot open include file: '([^']+)'",
        "If {0} belongs to a library, add that library with --packages. If git ignores it, "
        "name it in include-ignored.",
    ),
    (
        r"C1083: Cannot open compiler generated file|Filename longer than 260",
        "A path is longer than the 260 characters that MSVC takes. Give --cache-dir or --prefix "
        "a short one.",
    ),
    (
        r"compiled_autograd\.h.*error C2872",
        "nvcc cannot read torch/extension.h on Windows with this torch. Include torch/types.h in "
        ".cu files, or define USE_CUDA for them.",
    ),
    (r"cannot find -l(\S+?):?(?:\s|$)", "Add the conda package that has lib{0} with --packages."),
)
_is_expected: ContextVar[bool] = ContextVar("is_expected", default=False)


@contextmanager
def failure_expected() -> Iterator[None]:
    """Report no compiler's errors, since the caller decides what a failure means."""
    token = _is_expected.set(True)
    try:
        yield
    finally:
        _is_expected.reset(token)


def _both_ends(line: str) -> str:
    """A long line without its middle.

    A linker gives the cause last, after paths and a mangled name.
    """
    return line if len(line) <= 400 else f"{line[:200]} ... {line[-200:]}"


def locate(name: str, source: Source) -> Path | None:
    """The user's own file for a path that is relative to some folder of the build."""
    path = Path(name)
    if path.is_absolute():
        candidates = [path]
    else:
        parts = path.parts[next((i for i, p in enumerate(path.parts) if p != ".."), 0) :]
        bases = (source.project, source.root, source.root.parent)
        candidates = [base.joinpath(*parts) for base in bases]
    for candidate in (each.resolve() for each in candidates if each.is_file()):
        if candidate.is_relative_to(source.root.resolve()):
            return source.original / candidate.relative_to(source.root.resolve())
    return None


class Log:
    """One run of a program in the project's folder."""

    def __init__(self, source: Source, toolchain: Toolchain, hint: Callable[[], str] = str) -> None:
        """`hint` is advice for a failure that no compiler explains."""
        self._hint = hint
        self.skipped_extensions: list[str] = []
        self._source, self._toolchain = source, toolchain
        self._messages: dict[Message, None] = {}
        self.first_error: list[str] = []
        self._cause = ""
        self._disk_full = False

    def run(
        self, what: str, argv: process.Argv, variables: Mapping[str, str], cwd: Path | None = None
    ) -> None:
        finished = process.run(
            argv, cwd=cwd or self._source.project, env=variables, on_line=self._read
        )
        self._check(finished, what)

    def _read(self, raw: str) -> None:
        report.detail(raw)
        line = report.plain(raw)
        message = self._toolchain.diagnostic(line) if len(line) < 4096 else None
        if message and len(self._messages) < 1000:
            self._messages[message] = None
        starts = (message and message.level == "error") or _LINKER.search(line)
        if (starts or self.first_error) and len(self.first_error) < 15:
            self.first_error.append(_both_ends(line))
        self.skipped_extensions += _SKIPPED.findall(line)
        self._disk_full = self._disk_full or "No space left on device" in line
        for pattern, advice in _CAUSES:
            if not self._cause and (found := re.search(pattern, line)):
                self._cause = advice.format(*found.groups())

    def _located(self, level: str) -> list[tuple[Message, Path]]:
        chosen = (message for message in self._messages if message.level == level)
        found = [(m, path) for m in chosen if (path := locate(m.file, self._source))]
        return found[:_MOST_ANNOTATIONS]

    @property
    def has_errors_in_sources(self) -> bool:
        return any(path.exists() for _, path in self._located("error"))

    def _check(self, finished: process.Finished, what: str) -> None:
        if github.active():
            for message, path in self._located("warning"):
                report.warning(message.text, file=path, line=message.line)
        if finished.ok:
            return
        if self._disk_full:
            raise DiskFullError(f"{what} ran out of disk space.")
        errors = self._located("error")
        details = [*self.first_error] or [_both_ends(line) for line in finished.tail[-25:]]
        for message, path in [] if _is_expected.get() else errors:
            own = [line for line in details if message.file in line and message.text in line]
            if own and not github.active():
                # It is shown once, with its context and the path of the user's own file.
                at = details.index(own[0])
                details[at] = own[0].replace(message.file, str(path), 1)
            else:
                report.error(message.text, file=path, line=message.line)
        if finished.returncode == 137:
            self._cause = _CAUSES[0][1]
        usual = (
            "Correct the error above."
            if errors
            else f"--verbose shows the whole log. {self._hint()}".rstrip()
        )
        raise UserCommandError(
            f"{what} failed with exit code {finished.returncode}.",
            details=details,
            fix=self._cause or usual,
        )
