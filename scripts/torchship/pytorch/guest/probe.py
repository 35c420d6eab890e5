"""Imports torch, and writes what it says of itself as JSON: `probe.py FILE`."""

import json
import os
import sys


def main(path: str) -> None:
    import torch

    version = getattr(torch, "version", None)
    facts = {name: getattr(version, name, None) for name in ("cuda", "hip", "xpu", "git_version")}
    facts["version"] = str(torch.__version__)
    facts["cxx11_abi"] = bool(getattr(getattr(torch, "_C", None), "_GLIBCXX_USE_CXX11_ABI", True))
    with open(path, "w", encoding="utf-8") as file:
        json.dump(facts, file)
    # Shutting torch down takes a good part of a second, and proves nothing.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
