"""A bare Debian image, and all that a job in it downloads. Each part is made once, and kept."""

import hashlib
import re
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement

from support import DEV_DIR, ROOT, machine, step_indexes
from torchship.environment import channels, lock

FOLDER = DEV_DIR / "container"
SUITE, PYTHON = "bookworm", "3.11.2"
OFFERED = "ca-certificates git python3 python3-venv"
LAUNCHER_LOCKS = [ROOT / f"scripts/locks/{name}.txt" for name in ("bootstrap", "light", "build")]


def _folder(name, *inputs):
    return FOLDER / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"


DEBIAN = _folder("debian", SUITE, OFFERED)
WHEELS = _folder("wheels", PYTHON, [path.read_text() for path in LAUNCHER_LOCKS])
CONDA = FOLDER / "conda"
_ENVIRONMENT = ["--compiler=none", "--packages=libstdcxx"]


@contextmanager
def _making(folder):
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        (partial := Path(scratch, "partial")).mkdir()
        yield partial
        partial.rename(folder)


def _make_debian(folder):
    """image.tar has apt and nothing else. packages/ is a repository of what prepare-host adds."""
    (packages := folder / "packages").mkdir()
    hooks = [
        f"APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq --download-only install {OFFERED}",
        f"sync-out /var/cache/apt/archives {shlex.quote(str(packages))}",
    ]
    command = ["mmdebstrap", "--variant=apt", *(f"--customize-hook={hook}" for hook in hooks)]
    subprocess.run([*command, SUITE, folder / "image.tar"], check=True, stdin=subprocess.DEVNULL)
    with (packages / "Packages").open("w") as listing:
        subprocess.run(["dpkg-scanpackages", "."], cwd=packages, stdout=listing, check=True)


def _fetch_wheels(folder):
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", folder]
    command += ["--only-binary=:all:", f"--python-version={PYTHON}"]
    # pip would judge the markers by the Python that it runs on.
    image = {"python_full_version": PYTHON, "python_version": PYTHON.rpartition(".")[0]}
    pins = set()
    for path in LAUNCHER_LOCKS:
        for line in re.findall(r"(?m)^(\w.*) \\$", path.read_text()):
            pin = Requirement(line)
            if not pin.marker or pin.marker.evaluate(image):
                pins.add(f"{pin.name}{pin.specifier}")
    subprocess.run([*command, *pins], check=True)


def _fetch_conda(locked):
    """The host's cache has these only unpacked."""
    for package in lock.read(locked).packages:
        path = CONDA / package.subdir / package.file
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            url = f"{channels.address(package.channel)}/{package.subdir}/{package.file}"
            urllib.request.urlretrieve(url, FOLDER / "partial")
            (FOLDER / "partial").rename(path)


def prepare():
    """This needs the network."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        machine.install(machine.FOR_CONTAINERS)
        for folder, make in ((DEBIAN, _make_debian), (WHEELS, _fetch_wheels)):
            if not folder.exists():
                with _making(folder) as partial:
                    make(partial)
        _fetch_conda(step_indexes.mirror_conda(_ENVIRONMENT))


def offer(index):
    """Let the test's index serve what an empty cache lacks."""
    for wheel in WHEELS.iterdir():
        index.add_to_pypi(wheel)
    index.conda_locks = [step_indexes.mirror_conda(_ENVIRONMENT)]
    for path in CONDA.glob("*/*"):
        index.files[f"/conda/{path.relative_to(CONDA)}"] = path
    for path in (DEBIAN / "packages").iterdir():
        index.files[f"/debian/./{path.name}"] = path
