"""MSVC's symbols as a programmer writes them, and as those of other compilers are shown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from torchship.platforms import extras
from torchship.platforms.common import demangle as common

_UP_TO_THE_NAME = re.compile(r"^.*?(?<!\()__(cdecl|thiscall|stdcall|vectorcall) (?![*&])")
_KEYWORDS = re.compile(r"\b(class|struct|enum|union|(public|protected|private):|static) ")
_STRING = "std::basic_string<char, std::char_traits<char>, std::allocator<char>>"


def _plain(text: str) -> str:
    """A demangled name without a function's access, result and calling convention."""
    text = _KEYWORDS.sub("", _UP_TO_THE_NAME.sub("", text))
    return text.replace("(void)", "()").replace(_STRING, "std::string")


def demangle(symbols: Iterable[str]) -> dict[str, str]:
    """The readable name of each symbol. MinGW names them as compilers for Linux do."""
    names = common.demangle(symbols)
    argv = [*extras.provide("windows"), str(Path(__file__).parent / "guest" / "demangle.py")]
    found = common.through(argv, (name for name in names if name.startswith("?")))
    return names | {symbol: _plain(text) for symbol, text in found.items()}
