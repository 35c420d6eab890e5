"""What a whole release costs: many cells, four shards, and a build that is stopped and resumed.

    scripts/dev python benchmarks/compile_once.py [--only releases shards resume] [--library NAME]

It needs micromamba on PATH, 45 GB of disk, two cores and an idle machine. Downloads are kept in
the tests' cache. The exit code is 1 if a target is missed.
"""

import argparse
import json
import os
import random
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from contestants import COMPILERS, CONDA_FORGE, PROGRAMS
from maintenance import sources
from measuring import measure
from support import DEV_DIR, kernels
from support.torch_index import make_torch

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
TORCH, CACHE = "2.11.0", DEV_DIR / "cache"
HEADER = "c10/util/BFloat16.h"
VARIABLES = {"CAUSAL_CONV1D_FORCE_BUILD": "TRUE", "TORCH_CUDA_ARCH_LIST": "9.0", "CUDAARCHS": "90"}
# It stands between ccache and a compiler, and notes that compiler's CPU time.
TIMER = '#!/bin/sh\n"$@"\ncode=$?\ntimes >> "$0.log"\nexit $code\n'


@dataclass(frozen=True)
class Release:
    """`targets` say how many times less its first so many cells must cost than the rival's."""

    version: str
    targets: dict
    torches: tuple = (TORCH,)
    variants: tuple = ("cu130",)
    arguments: tuple = ()
    variables: dict = field(default_factory=dict)


RELEASES = {
    "torch-scatter": Release(
        "2.1.2",
        {1: 1.25, 5: 6},
        arguments=("--no-require-device-code",),
        variables={"FORCE_ONLY_CPU": "1", "FORCE_CUDA": "0"},
    ),
    "torch-spline-conv": Release(
        "1.2.2",
        {20: 10},
        torches=(TORCH, "2.13.0"),
        variants=("cu130", "cu132"),
        arguments=("--build-once=cuda-major", "--local-label=torch"),
        variables={"FORCE_CUDA": "1"},
    ),
    "causal-conv1d": Release("1.7.0", {5: 4.8}),
}


def unpacked(name, folder):
    archive = sources.fetch(name, RELEASES[name].version, DEV_DIR / "sources")
    project = sources.unpack(archive, folder)
    if name == "causal-conv1d":
        text = (project / "setup.py").read_text()
        assert "+ cc_flag" in text
        one = '+ ["-gencode", "arch=compute_90,code=sm_90"]'
        (project / "setup.py").write_text(text.replace("+ cc_flag", one))
    return project


def generated(folder, count):
    """A few large kernels and many small ones."""
    chance = random.Random(count)
    sizes = [min(400, round(chance.lognormvariate(4.2, 0.8))) for _ in range(count)]
    return kernels.project(folder, sizes, "cmake", header=HEADER, cuda=True)


def run(*argv, core=None, cwd=None, until=None, **variables):
    env = {name: value for name, value in os.environ.items() if "FIND_LINKS" not in name}
    env |= {name: str(value) for name, value in (VARIABLES | variables).items()}
    pinned = [] if core is None else ["taskset", "--cpu-list", core]
    return measure(*pinned, *argv, cwd=cwd, env=env, until=until)


def ours(
    project, *arguments, pythons=PYTHONS[-1:], torches=(TORCH,), variants=("cu130",), **options
):
    """The whole command, and its cells."""
    axes = {"python-version": pythons, "torch-version": torches, "variant": variants}
    cell = [f"--{name}={','.join(values)}" for name, values in axes.items()]
    settings = ["--torch-sources=local,pypi", "--no-test", "--no-compiler-cache"]
    settings += [f"--cache-dir={CACHE}", "--cache-limit=0"]
    command = [sys.executable, "-m", "torchship", "wheels", "--json", *cell, *settings]
    whole = run(*command, *arguments, cwd=project, **options)
    return whole, json.loads(whole.stdout or "{}").get("cells")


class Rival:
    """micromamba, uv and one ccache for all Pythons, in front of nvcc too."""

    def __init__(self, folder, core):
        self.folder, self.core, self.environments = folder, core, {}

    def environment(self, python):
        prefix = self.folder / python
        cuda = ["cuda-version=13.0", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cccl"]
        packages = [f"python={python}", *COMPILERS["gcc"], *cuda, "cmake", "ninja", "ccache"]
        create = ["micromamba", "create", *CONDA_FORGE, "--prefix", prefix, *packages]
        install = ["uv", "pip", "install", "--python", prefix / "bin/python", f"torch=={TORCH}"]
        install += ["setuptools", "wheel", "packaging", "build"]
        if python not in self.environments:
            made = run(*create, core=self.core, MAMBA_ROOT_PREFIX=self.folder / "mamba")
            self.environments[python] = made + run(
                *install, core=self.core, UV_CACHE_DIR=CACHE / "uv"
            )
        return prefix, self.environments[python]

    def build(self, project, variables):
        """The CPU time of its compilers, and the whole build with its environment."""
        prefix, made = self.environment(python := PYTHONS[1])
        (timer := self.folder / f"timer-{project.name}").write_text(TIMER)
        timer.chmod(0o755)
        checkout = self.folder / "checkout"
        shutil.rmtree(checkout, ignore_errors=True)
        shutil.copytree(project, checkout)
        cc, cxx = PROGRAMS["gcc"]
        (target,), (nvidia,) = (
            prefix.glob("targets/*"),
            prefix.glob(f"lib/python{python}/*/nvidia/cu13"),
        )
        # Without ninja, torch takes no launcher for nvcc.
        (home := self.folder / f"cuda-{project.name}").joinpath("bin").mkdir(parents=True)
        (home / "lib").symlink_to(prefix / "lib")
        (home / "bin/nvcc").write_text(f'#!/bin/sh\nexec ccache {prefix}/bin/nvcc "$@"\n')
        (home / "bin/nvcc").chmod(0o755)
        compiled = run(
            *(prefix / "bin/python", "-m", "build", "--wheel", "--no-isolation", "-x"),
            core=self.core,
            cwd=checkout,
            PATH=f"{prefix}/bin:{os.environ['PATH']}",
            CC=cc,
            CXX=f"ccache {cxx}",
            CUDAHOSTCXX=cxx,
            CUDA_HOME=home,
            CPATH=f"{target}/include:{target}/include/cccl:{nvidia}/include",
            CCACHE_DIR=self.folder / "ccache",
            CCACHE_COMPILERCHECK="content",
            CCACHE_PREFIX=timer,
            CCACHE_BASEDIR=self.folder,
            # torch takes the version of ccache for the compiler's.
            TORCH_DONT_CHECK_COMPILER_ABI=1,
            MAX_JOBS=1,
            **variables,
        )
        spans = re.findall(r"(\d+)m([\d.]+)s", Path(f"{timer}.log").read_text())
        return sum(60 * int(minutes) + float(rest) for minutes, rest in spans), made + compiled


def show(title, compile_seconds, whole):
    figures = (compile_seconds, whole.cpu_seconds, whole.seconds)
    cells = [title, *(f"{each:.0f} s" for each in figures), f"{whole.megabytes:.0f} MB"]
    print(f"| {' | '.join(cells)} |", flush=True)


def releases(folder, arguments):
    """Both contestants run at the same time, each on a core of its own, so both meet the same
    drift of the machine."""
    first, second = map(str, sorted(os.sched_getaffinity(0))[:2])
    projects = {name: unpacked(name, folder / name) for name in arguments.library}
    rival = Rival(folder / "rival", second)

    def our_turn(name):
        release, links = RELEASES[name], folder / name / "links"
        links.mkdir()
        # PyPI has one CUDA for each torch. The others would only test, which is not timed.
        for torch in release.torches:
            for variant in release.variants[1:]:
                make_torch(links, f"{torch}+{variant}")
        return ours(
            projects[name],
            f"--output-dir={arguments.keep_wheels or folder / 'wheels'}",
            "--jobs=1",
            *(f"--environment={key}={value}" for key, value in release.variables.items()),
            *release.arguments,
            pythons=PYTHONS,
            torches=release.torches,
            variants=release.variants,
            core=first,
            PIP_FIND_LINKS=links,
        )

    def their_turn(name):
        return rival.build(projects[name], RELEASES[name].variables)

    with ThreadPoolExecutor(1) as us, ThreadPoolExecutor(1) as them:
        turns = us.map(our_turn, projects), them.map(their_turn, projects)
        print("| Release | Compile CPU | All CPU | Wall | Memory |\n|---|---|---|---|---|")
        for name, (whole, cells), (one, theirs) in zip(projects, *turns, strict=True):
            spent = [cell["compile-seconds"] for cell in cells]
            show(f"{name}, torchship", sum(spent), whole)
            show(f"{name}, one build of the rival", one, theirs)
            print(f"  each wheel: {spent}, misses: {[cell['cache-misses'] for cell in cells]}")
            for count, factor in RELEASES[name].targets.items():
                found = sum(spent[:count])
                title = (
                    f"{count} of the rival's builds cost {count * one / found:.2f} times as much"
                )
                yield f"{title}, against {factor}", found, count * one / factor


def shards(folder, _):
    project, objects = generated(folder / "shards", 40), f"--objects-dir={folder / 'objects'}"
    # Shards go by size here, as on a tag.
    shutil.rmtree(CACHE / "times", ignore_errors=True)
    parts = [ours(project, objects, f"--compile-shard={number}/4") for number in range(1, 5)]
    steps = {f"Shard {number}": each for number, each in enumerate(parts, 1)}
    steps |= {"Join": ours(project, objects), "Whole": ours(project)}
    print("| 40 kernels | Compile CPU | All CPU | Wall | Memory |\n|---|---|---|---|---|")
    for title, (whole, (cell,)) in steps.items():
        show(f"{title} (build {cell['seconds']['build']:.0f} s)", cell["compile-seconds"], whole)
    *spans, _, total = (cell["seconds"]["build"] for _, (cell,) in steps.values())
    joined, alone = steps["Join"][1][0], steps["Whole"][1][0]
    assert joined["sha256"] == alone["sha256"]
    yield "the slowest shard, against 32% of the whole", max(spans), 0.32 * total
    yield "files that the join compiles", joined["cache-misses"], 0


def resume(folder, _):
    project, log = generated(folder / "resume", 12), folder / "finished"
    flags = [f"--objects-dir={folder / 'kept'}", f"--environment=CCACHE_STATSLOG={log}"]

    def finished():
        return log.read_text().count("/src/") if log.exists() else 0

    ours(project, *flags, "--verbose", until=lambda _: finished() >= 6)
    before = finished()
    _, (cell,) = ours(project, *flags)
    print(f"Stopped after {before} of 13 files, then compiled {cell['cache-misses']}")
    yield "finished files compiled again", cell["cache-misses"] - (13 - before), 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = {each.__name__: each for each in (releases, shards, resume)}
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--library", nargs="+", choices=RELEASES, default=RELEASES)
    parser.add_argument("--keep-wheels", type=Path, help="a folder for torchship's wheels")
    arguments, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            for target, found, limit in parts[name](Path(folder), arguments):
                verdict = "met" if found <= limit else "MISSED"
                print(f"  {target}: {found:.0f}, at most {limit:.0f}: {verdict}", flush=True)
                missed |= found > limit
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
