"""Imports torch: `probe.py FACTS BYTECODE SITE_PACKAGES`.

It writes what torch says of itself as JSON, and the bytecode of the import as a zip file.
"""

import contextlib
import importlib.util
import json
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


def pack_bytecode(path: str, site: str) -> None:
    # Nearly every setup.py imports this next.
    with contextlib.suppress(Exception):
        importlib.import_module("torch.utils.cpp_extension")
    # Asking a lazy module for an attribute would import more.
    loaded = {
        str(getattr(each, "__dict__", {}).get("__file__")) for each in [*sys.modules.values()]
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for source in sorted(each for each in loaded if each.endswith(".py")):
            name = os.path.relpath(importlib.util.cache_from_source(source), site)
            if not name.startswith(".."):
                with contextlib.suppress(OSError):
                    archive.writestr(name, portable(source), compresslevel=1)


def main(facts_path: str, bytecode_path: str, site: str) -> None:
    import torch

    version = getattr(torch, "version", None)
    facts = {name: getattr(version, name, None) for name in ("cuda", "hip", "xpu", "git_version")}
    facts["version"] = str(torch.__version__)
    facts["cxx11_abi"] = bool(getattr(getattr(torch, "_C", None), "_GLIBCXX_USE_CXX11_ABI", True))
    with open(facts_path, "w", encoding="utf-8") as file:
        json.dump(facts, file)
    pack_bytecode(bytecode_path, site)
    # Shutting torch down takes a good part of a second, and proves nothing.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
