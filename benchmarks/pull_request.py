"""Times a pure library's pull request on GitHub's runner, beside a hand-written workflow.

    scripts/dev python benchmarks/pull_request.py [--repeats N] [--start-seconds S]

The wait is the longest chain of jobs, plus a stated cost for each runner's start. A first run fills
both sides' download caches and is not counted. It needs what scripts/test installs. The exit code
is 1 if more than three jobs run in a row.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from uv import find_uv_bin

from support import DEV_DIR, ROOT, namespace, real_torch, step_indexes, workflows

MOST_IN_A_ROW = 3
BY_HAND = f"""
on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: |
          "$UV" venv --python {real_torch.PYTHON_VERSION}
          "$UV" pip install . pytest --find-links {step_indexes.Indexes.torch_url}/cpu/torch/
          .venv/bin/pytest
"""


@dataclass(frozen=True, order=True)
class Chain:
    """Jobs in a row, with their own time and that of all their processes."""

    seconds: float = 0
    cpu_seconds: float = 0
    jobs: tuple = ()


def _cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def longest_chain(ci, library, workflow):
    ends, run_job = {}, ci.worker.run

    def timed(job, machine):
        before = max((ends.get(name, Chain()) for name in job.contexts["needs"]), default=Chain())
        started, cpu = time.perf_counter(), _cpu_seconds()
        result = run_job(job, machine)
        seconds = time.perf_counter() - started
        chain = Chain(
            before.seconds + seconds,
            before.cpu_seconds + _cpu_seconds() - cpu,
            (*before.jobs, f"{job.id} {seconds:.1f} s"),
        )
        ends[job.id] = max(chain, ends.get(job.id, chain))
        return result

    env = {"UV": find_uv_bin(), "UV_DEFAULT_INDEX": ci.index.pypi_url}
    ci.worker.run = timed
    ci.run(library, "pull_request", workflow=workflow, env=env if workflow == "hand.yml" else None)
    ci.worker.run = run_job
    return max(ends.values())


def compare(folder, repeats, start_seconds):
    ci = workflows.Ci(folder)
    try:
        files = {".github/workflows/hand.yml": BY_HAND}
        library = ci.repository(ROOT / "examples/pure", callers=["wheels.yml"], files=files)
        sides = {"wheels.yml": "torchship", "hand.yml": "by hand"}
        _, *rounds = ([longest_chain(ci, library, s) for s in sides] for _ in range(repeats + 1))
    finally:
        ci.index.stop()
        ci.services.server.stop()
        ci.worker.remove()
    medians = [statistics.median_low(side) for side in zip(*rounds, strict=True)]
    for title, chain in zip(sides.values(), medians, strict=True):
        wait = chain.seconds + len(chain.jobs) * start_seconds
        print(f"{title}: {', '.join(chain.jobs)}")
        print(f"  {chain.seconds:.1f} s in jobs, {chain.cpu_seconds:.1f} s of CPU")
        print(f"  {wait:.1f} s with {len(chain.jobs)} x {start_seconds:g} s to start a runner")
    is_met = len(medians[0].jobs) <= MOST_IN_A_ROW
    verdict = "met" if is_met else "MISSED"
    print(f"Medians of {repeats}; the target of {MOST_IN_A_ROW} jobs in a row is {verdict}.")
    return int(not is_met)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--start-seconds", type=float, default=5)
    options = parser.parse_args()
    if not os.environ.get(namespace.INSIDE):
        namespace._fill_caches()
        variables = {**os.environ, namespace.INSIDE: "1", "TORCHSHIP_DEV_DIR": str(DEV_DIR)}
        unshare = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid())]
        return subprocess.call([*unshare, sys.executable, *sys.argv], env=variables)
    namespace._bring_loopback_up()
    with tempfile.TemporaryDirectory() as name:
        return compare(Path(name), options.repeats, options.start_seconds)


if __name__ == "__main__":
    sys.exit(main())
