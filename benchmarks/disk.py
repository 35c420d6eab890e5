"""Measures what a CUDA library leaves in the cache: `scripts/dev python benchmarks/disk.py`.

It downloads PyPI's torch for five Pythons. The exit code is 1 if a target is missed.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from compile_once import HEADER, PYTHONS, TORCH, run
from support import kernels

# Gigabytes, by the number of Pythons.
TARGETS = {2: 12, 5: 18}


def gigabytes(folder):
    """du counts a file with several links once."""
    while any(folder.glob("work/trash/*")):
        time.sleep(0.5)
    return int(subprocess.check_output(["du", "-s", "--block-size=1", folder]).split()[0]) / 1e9


def main():
    missed, done = False, 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        project = kernels.project(folder / "demo", [1], "cmake", header=HEADER, cuda=True)
        for count, target in TARGETS.items():
            cell = [f"--python-version={','.join(PYTHONS[done:count])}", "--variant=cu130"]
            cell += [f"--torch-version={TORCH}", "--torch-sources=pypi"]
            places = [f"--cache-dir={folder / 'cache'}", f"--output-dir={folder / 'wheels'}"]
            run(sys.executable, "-m", "torchship", "wheels", project, *cell, *places)
            size, done = gigabytes(folder / "cache"), count
            missed |= size > target
            verdict = "MISSED" if size > target else "met"
            print(
                f"{count} Pythons: {size:.1f} GB; the target of {target} GB is {verdict}.",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
