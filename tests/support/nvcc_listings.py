"""Listings of the real `nvcc --dryrun`. `python -m support.nvcc_listings NVCC` records more."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).with_name("nvcc_recordings")
# The recordings have these in place of the machine's paths.
TOOLKIT, KEPT, PROJECT = "/toolkit", "/kept", "/project"
COMPILE = ["-c", "k.cu", "-o", "k.o"]
WORDS = {
    "one": [*COMPILE, "-arch=sm_80"],
    "several": [
        *COMPILE,
        *("-MD", "-MF", "k.d"),
        *("-gencode", "arch=compute_80,code=[sm_80,sm_86]"),
        *("-gencode", "arch=compute_90,code=[sm_90,compute_90]"),
    ],
}


def record(nvcc):
    nvcc = Path(nvcc).resolve()
    said = subprocess.check_output([nvcc, "--version"], text=True)
    release = re.search(r"release (\d+\.\d+)", said)[1]
    path = {"PATH": str(Path(shutil.which("gcc")).parent)}
    for name, words in WORDS.items():
        with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as kept:
            Path(project, "k.cu").touch()
            command = [nvcc, "--dryrun", "--keep", "--keep-dir", kept, *words]
            ran = subprocess.run(command, cwd=project, env=path, capture_output=True, check=True)
        text = ran.stderr.decode()
        for real, neutral in ((nvcc.parents[1], TOOLKIT), (kept, KEPT), (project, PROJECT)):
            text = text.replace(str(real), neutral)
        (FOLDER / f"{release}-{name}.txt").write_text(text)


if __name__ == "__main__":
    record(sys.argv[1])
