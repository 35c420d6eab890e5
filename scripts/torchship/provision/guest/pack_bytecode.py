"""Zips the bytecode that some packages have: `pack_bytecode.py ZIP SITE_PACKAGES NAME...`."""

import contextlib
import importlib.util
import os
import struct
import sys
import zipfile

CHECKED_BY_HASH = struct.pack("<I", 0b11)


def portable(source: str) -> bytes:
    """The source's cached bytecode, tied to its content in place of its date (PEP 552)."""
    with open(importlib.util.cache_from_source(source), "rb") as cached, open(source, "rb") as text:
        compiled, content = cached.read(), text.read()
    by_hash = CHECKED_BY_HASH + importlib.util.source_hash(content)
    by_date = struct.pack("<III", 0, int(os.stat(source).st_mtime) & 0xFFFFFFFF, len(content))
    if compiled[4:16] not in (by_hash, by_date):
        raise OSError(f"{source} has changed")
    return compiled[:4] + by_hash + compiled[16:]


def main(path: str, site: str, *names: str) -> None:
    sources = [os.path.join(site, name) for name in names]
    for top in sources[:]:
        for folder, inner, found in os.walk(top):
            if "__pycache__" in inner:
                sources += (os.path.join(folder, name) for name in found)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for source in sorted(each for each in sources if each.endswith(".py")):
            with contextlib.suppress(OSError):
                name = os.path.relpath(importlib.util.cache_from_source(source), site)
                archive.writestr(name, portable(source), compresslevel=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
