"""Keeps a build's temporary folders, and lists them in a file.

scikit-build-core and meson-python compile in such a folder, and remove it when they end.
"""

import os
import tempfile

LIST_VARIABLE = "TORCHSHIP_KEPT_FOLDERS"


def note(name: str, **_: object) -> None:
    with open(os.environ[LIST_VARIABLE], "ab") as file:
        file.write(os.fsencode(os.path.abspath(name)) + b"\n")


def start() -> None:
    tempfile.TemporaryDirectory._rmtree = staticmethod(note)  # type: ignore[attr-defined]
