"""Times `dev` with nothing changed: `scripts/dev python benchmarks/dev.py`.

It needs the torch wheel that scripts/test fetches. The exit code is 1 if the target is missed.
"""

import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from maintenance import ROOT
from measuring import measure, median
from support import DEV_DIR, projects, real_torch

TARGET_SECONDS = 1.0
REPEATS = 9
# Half are watched as sources, and half are Python.
MORE_FILES = {
    f"more/{number // 50}/{number}{'.h' if number % 2 else '.py'}": f"// {number}\n"
    for number in range(20_000)
}


def main():
    env = {"TORCHSHIP_CACHE_DIR": str(DEV_DIR / "cache"), "TORCHSHIP_CACHE_LIMIT": "0"}
    env |= {**os.environ, "PIP_FIND_LINKS": str(real_torch.FOLDER)}
    missed = False
    with tempfile.TemporaryDirectory() as name:
        project = projects.native(Path(name, "demo"))
        dev = [ROOT / "scripts/run", "dev", f"--directory={project}", "--torch-sources=local"]
        dev.append(f"--python-version={real_torch.PYTHON_VERSION}")
        for title, more in (("4 files", {}), ("20,000 files", MORE_FILES)):
            projects.committed(projects.write(project, more))
            prefix = json.loads(measure(*dev, "--json", env=env).stdout)["prefix"]
            warm = [measure(*dev, "--", "true", env=env) for _ in range(REPEATS)]
            seconds = median(warm).seconds
            cpu = statistics.median(each.cpu_seconds for each in warm)
            print(f"{title}: {seconds:.2f} s, {cpu:.2f} s of CPU")
            missed |= seconds >= TARGET_SECONDS
        shutil.rmtree(Path(prefix).parent)
    verdict = "MISSED" if missed else "met"
    print(f"Medians of {REPEATS}; the target of {TARGET_SECONDS:.0f} s is {verdict}.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
