"""Three ways to get from an empty runner to an audited wheel.

Each gets its own tools for free: installing conda, micromamba, uv, auditwheel or torchship's
launcher is not timed.
"""

import json
import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from measuring import Sample, measure
from torchship.platforms.linux.compilers import DEFAULT_COMPILER_VERSIONS

PYTHON = "3.11"
CONDA_FORGE = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
SUBDIR = "linux-64" if os.uname().machine == "x86_64" else "linux-aarch64"
GCC, CLANG = DEFAULT_COMPILER_VERSIONS["gcc"], DEFAULT_COMPILER_VERSIONS["clang"]
COMPILERS = {
    "gcc": [f"gxx_{SUBDIR}={GCC}", f"sysroot_{SUBDIR}=2.28"],
    "clang": [f"clangxx={CLANG}", f"sysroot_{SUBDIR}=2.28"],
}
PROGRAMS = {
    "gcc": [f"{os.uname().machine}-conda-linux-gnu-{name}" for name in ("gcc", "g++")],
    "clang": ["clang", "clang++"],
}


@dataclass(frozen=True)
class Runner:
    """Its paths are the same in every run, as on GitHub's runners."""

    folder: Path
    torch: Path
    compiler: str

    @property
    def cache(self):
        return self.folder / "cache"

    @property
    def checkout(self):
        return self.folder / "job/checkout"

    @property
    def prefix(self):
        return self.folder / "job/env"

    def run(self, *argv, until=None, **variables):
        env = {name: value for name, value in os.environ.items() if "FIND_LINKS" not in name}
        env |= {"HOME": self.folder / "job", "XDG_CACHE_HOME": self.cache, **variables}
        env = {name: str(value) for name, value in env.items()}
        return measure(*argv, until=until, cwd=self.checkout, env=env)


class ByHand:
    """What the two rivals share."""

    def build(self, runner, *commands, launcher="", **variables):
        cc, cxx = (launcher + name for name in PROGRAMS[runner.compiler])
        path = f"{runner.prefix}/bin{os.pathsep}{os.environ['PATH']}"
        python = runner.prefix / "bin/python"
        return runner.run(python, "setup.py", *commands, PATH=path, CC=cc, CXX=cxx, **variables)

    def cell(self, runner):
        """The whole cell, and the compile within it."""
        environment, compiled = self.environment(runner), self.compile(runner)
        (wheel,) = runner.checkout.glob("dist/*.whl")
        repair = ["-m", "auditwheel", "repair", "--exclude=libtorch*", "--exclude=libc10*", wheel]
        return environment + compiled + runner.run(sys.executable, *repair), compiled


class Usual(ByHand):
    """One conda command per concern, then pip and setup.py. Nothing is cached."""

    name = "usual recipe"

    def __init__(self, conda):
        self.conda = conda

    def environment(self, runner):
        steps = [
            ("create", f"python={PYTHON}", "pip"),
            ("install", *COMPILERS[runner.compiler]),
            ("install", "cmake", "ninja"),
            ("install", "numpy"),
        ]
        total = Sample()
        for verb, *packages in steps:
            command = [self.conda, verb, *CONDA_FORGE, "--prefix", runner.prefix, *packages]
            total += runner.run(*command, CONDA_PKGS_DIRS=runner.cache / "conda")
        return total + runner.run(
            runner.prefix / "bin/python", "-m", "pip", "install", runner.torch
        )

    def compile(self, runner):
        return self.build(runner, "bdist_wheel")


class Tuned(ByHand):
    """micromamba in one solve, uv, ccache, and extensions side by side. It tests the wheel too."""

    name = "hand-tuned"
    carried = ("ccache",)

    def __init__(self, micromamba, *check):
        self.micromamba, self.check = micromamba, check

    def environment(self, runner):
        packages = [f"python={PYTHON}", *COMPILERS[runner.compiler], "cmake", "ninja", "ccache"]
        create = [self.micromamba, "create", *CONDA_FORGE, "--prefix", runner.prefix, *packages]
        install = [shutil.which("uv"), "pip", "install", "--python", runner.prefix / "bin/python"]
        made = runner.run(*create, MAMBA_ROOT_PREFIX=runner.cache / "mamba")
        return made + runner.run(*install, runner.torch, "numpy", "setuptools")

    def compile(self, runner):
        return self.build(
            runner,
            *("build_ext", f"-j{len(os.sched_getaffinity(0))}", "bdist_wheel"),
            launcher="ccache ",
            CCACHE_DIR=runner.cache / "ccache",
            CCACHE_COMPILERCHECK="content",
        )

    def test(self, runner, wheel, *command, requirements=()):
        """Installs the wheel in a second environment, and runs its Python with `command`."""
        uv, second = shutil.which("uv"), runner.folder / "job/second"
        python = second / "bin/python"
        total = runner.run(uv, "venv", "--python", runner.prefix / "bin/python", second)
        install = [uv, "pip", "install", "--python", python, runner.torch, wheel, *requirements]
        return total + runner.run(*install) + runner.run(python, "-I", *command)

    def cell(self, runner):
        whole, compiled = super().cell(runner)
        (wheel,) = runner.checkout.glob("wheelhouse/*.whl")
        return whole + self.test(runner, wheel, *self.check), compiled


class Torchship:
    """Unlike its rivals, it also loads the wheel on the oldest glibc that its tag promises."""

    name = "torchship"

    def __init__(self, *arguments):
        from torchship.core import cache

        self.arguments = arguments
        self.carried = tuple(f"torchship/{area.name}" for area in (cache.COMPILED, *cache.CARRIED))

    def _wheels(self, runner, *more, **options):
        arguments = [
            f"--python-version={PYTHON}",
            f"--compiler={runner.compiler}",
            f"--torch-wheels={runner.torch}",
            "--torch-sources=local",
            *self.arguments,
            *more,
            f"--cache-dir={runner.cache}/torchship",
            *["--precompiled-header=always"] * (runner.compiler == "clang"),
        ]
        command = [sys.executable, "-m", "torchship", "wheels", "--json", "--verbose"]
        sample = runner.run(*command, *arguments, **options)
        # Its environments are removed in the background, which must not slow the next contestant.
        while any(runner.cache.glob("torchship/work/trash/*")):
            time.sleep(0.1)
        return sample

    def environment(self, runner):
        return self._wheels(runner, "--no-test", until=lambda line: line.startswith("==> Build"))

    def cell(self, runner):
        whole = self._wheels(runner)
        (cell,) = json.loads(whole.stdout)["cells"]
        print(f"    stages: {cell['seconds']}, {cell['cache-hits']} cache hits", file=sys.stderr)
        return whole, Sample(cell["seconds"]["build"], whole.megabytes)
