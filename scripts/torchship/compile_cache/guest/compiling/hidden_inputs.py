"""Finds what a compile reads behind ccache's back. Such a compile is not cached."""

from __future__ import annotations

import os
import re
import subprocess

from . import arguments
from .plan import exit_code

ASSEMBLER = "it has the assembler read a file, with .include or .incbin"
# C joins strings that follow each other, and a macro may put a line marker between them.
_GAP = rb'(?:"(?:\s|(?<=\n)#.*)*")?'
_DIRECTIVE = re.compile(
    rb"\.%s(?:%s\b|%s(?:\s|\\t)*[\\\"])"
    % tuple(
        b"".join(_GAP + bytes([letter]) for letter in word) for word in (b"inc", b"bin", b"lude")
    ),
    re.IGNORECASE,
)
# Their values are macros, outputs, or files that the preprocessor reports.
_WATCHED = re.compile(
    r"-[DUIoxl].*|-M[FTQJ].*|-i(nclude|macros|system|quote|dirafter|sysroot).*|-Wp,-M.*"
    r"|-f(\w+-prefix-map|random-seed)=.*|--(pre-include|output-file|dependency-[\w-]+)(=.*)?"
    r"|(-ccbin|--compiler-bindir|--serialize-diagnostics)(=.*)?"
)
_TAKES_VALUE = re.compile(r"-[DUIox]|-M[FTQJ]|-i[a-z]+|-ccbin|--[\w-]+")
# These bring in programs or the machine's own processor, by name alone.
_OUTSIDE = re.compile(r"-m(arch|cpu|tune)=native.*|-f(pass-)?plugin=.*|--?specs=.*|-B.*|-wrapper")


def in_text(text: bytes) -> str:
    """The reason, if this source or preprocessed text has a hidden input."""
    return ASSEMBLER if _DIRECTIVE.search(text) else ""


def preprocess(command: list[str]) -> tuple[int, bytes, str]:
    """The exit code, the text, and the reason against caching it."""
    ran = subprocess.run(command, stdout=subprocess.PIPE)
    return exit_code(ran.returncode), ran.stdout, in_text(ran.stdout)


def _in_flags(words: list[str]) -> str:
    sources, remaining = arguments.sources(words), iter(words)
    for word in remaining:
        if _WATCHED.fullmatch(word):
            if _TAKES_VALUE.fullmatch(word):
                next(remaining, "")
        elif word not in sources:
            for part in re.split(r"[,=@ ]", word):
                if _OUTSIDE.fullmatch(word) or os.path.isfile(part):
                    return f"ccache cannot see what {word} stands for"
    return ""


def in_command(words: list[str]) -> str:
    """The reason, if a flag or an assembler source has a hidden input."""
    for source in arguments.sources(words):
        # ccache does not preprocess these.
        if source.endswith(".s") or "assembler" in words or "-xassembler" in words:
            with open(source, "rb") as file:
                if reason := in_text(file.read()):
                    return reason
    return _in_flags(words)
