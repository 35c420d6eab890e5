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
}


def demangle(symbols: Iterable[str]) -> dict[str, str]:
    """By symbol. One that cannot be demangled on this machine stays as it is."""
    names = {symbol: symbol for symbol in symbols}
    if mangled := [name for name in names if name.startswith("_Z") and "\n" not in name]:
        # A crafted name can crash the demangler or keep it busy, so it gets its own process.
        script = Path(__file__).parent / "guest" / "demangle.py"
        stdin = "\n".join(mangled).encode()
        done = process.capture([sys.executable, "-IS", script], stdin=stdin, timeout=_SECONDS)
        for symbol, text in zip(mangled, done.stdout.split("\n")[:-1], strict=False):
            for long, short in _SHORTER.items():
                text = text.replace(long, short)
            names[symbol] = text
    return names
