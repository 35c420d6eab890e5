"""C++ symbols as a programmer writes them."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path

from torchship.core import process

_SECONDS = 10
_SHORTER = {
    "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >": (
        "std::__cxx11::string"
    ),
    "std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >": (
        "std::string"
    ),
}


def through(argv: process.Argv, symbols: Iterable[str]) -> dict[str, str]:
    """What a program prints for each symbol on its stdin, for as many as it gets to.

    A crafted name can crash a demangler or keep it busy, so it gets its own process.
    """
    if not (names := [name for name in symbols if "\n" not in name]):
        return {}
    done = process.capture(argv, stdin="\n".join(names).encode(), timeout=_SECONDS)
    return dict(zip(names, done.stdout.split("\n")[:-1], strict=False))


def demangle(symbols: Iterable[str]) -> dict[str, str]:
    """The readable name of each symbol. One that cannot be demangled here stays as it is."""
    names = {symbol: symbol for symbol in symbols}
    script = Path(__file__).parent / "guest" / "demangle.py"
    mangled = (name for name in names if name.startswith("_Z"))
    for symbol, text in through([sys.executable, "-IS", script], mangled).items():
        for long, short in _SHORTER.items():
            text = text.replace(long, short)
        names[symbol] = text
    return names
