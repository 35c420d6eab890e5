"""Source distributions of real libraries, for the slow tests and the benchmarks."""

from __future__ import annotations

import tarfile
from pathlib import Path

from pypi_simple import PYPI_SIMPLE_ENDPOINT, PyPISimple

from torchship.environment import installer


def fetch(name: str, version: str, folder: Path) -> Path:
    path = folder / f"{name.replace('-', '_')}-{version}.tar.gz"
    if not path.exists():
        with PyPISimple(installer.default_index() or PYPI_SIMPLE_ENDPOINT) as index:
            listed = index.get_project_page(name).packages
            source = next(e for e in listed if (e.version, e.package_type) == (version, "sdist"))
            index.download_package(source, path, verify=bool(source.digests))
    return path


def unpack(archive: Path, folder: Path) -> Path:
    """The project's folder. `folder` must be new or empty."""
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    (project,) = folder.iterdir()
    return project
