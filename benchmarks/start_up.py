"""Times a warm `scripts/run filter-matrix`: `scripts/dev python benchmarks/start_up.py`."""

import json
import sys

from maintenance import ROOT
from measuring import measure, median

TARGET_SECONDS = 0.3
ROWS = [
    {"python_version": f"3.{minor}", "desired_cuda": variant}
    for minor in range(10, 15)
    for variant in ("cpu", "cu126", "cu128", "cu130", "rocm7.1", "rocm7.2")
]


def main():
    command = [ROOT / "scripts/run", "filter-matrix", "--matrix", json.dumps({"include": ROWS})]
    _, *warm = (measure(*command, "--exclude=desired_cuda:rocm*") for _ in range(22))
    seconds = median(warm).seconds
    verdict = "met" if seconds < TARGET_SECONDS else "MISSED"
    print(f"Median of {len(warm)}: {seconds:.3f} s; the target of {TARGET_SECONDS} s is {verdict}.")
    return int(seconds >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
