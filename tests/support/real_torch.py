"""The official CPU torch that the tests build against.

`python -m support.real_torch` fetches it, so that the tests themselves need not.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import DEV_DIR

TORCH_VERSION = "2.13.0+cpu"
PYTHON_VERSION = "3.11"
# The tests themselves may run on another.
INTERPRETER = DEV_DIR / f"programs/bin/python{PYTHON_VERSION}"
FOLDER = DEV_DIR / "torch"


def find():
    return next(FOLDER.glob(f"torch-{TORCH_VERSION}-*.whl"), None)


def fetch():
    """Take it from where pip is told to look, or else from the official index."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DEV_DIR) as scratch:
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", scratch]
        download += ["--only-binary=:all:", f"--python-version={PYTHON_VERSION}"]
        download.append(f"torch=={TORCH_VERSION}")
        if subprocess.run([*download, "--no-index"], capture_output=True).returncode:
            from torchship.pytorch.commands import OFFICIAL_INDEX

            subprocess.run([*download, "--index-url", f"{OFFICIAL_INDEX}/cpu"], check=True)
        for wheel in Path(scratch).iterdir():
            wheel.rename(FOLDER / wheel.name)


@pytest.fixture(scope="session")
def torch_wheel():
    """The wheel. It is alone in its folder, which therefore serves as PIP_FIND_LINKS."""
    assert find(), f"torch {TORCH_VERSION} is not in {FOLDER}. scripts/test fetches it."
    return find()


if __name__ == "__main__" and not find():
    fetch()
