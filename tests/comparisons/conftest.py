import email
import hashlib
import itertools
import os
import random
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from filelock import FileLock

from support import DEV_DIR, cli, kernels, odd_projects, projects
from support.torch_index import make_torch

GIT = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Plain:
    """pip and gcc in an environment of their own, and the folder that all packages come from."""

    def __init__(self):
        key = hashlib.sha256(repr(odd_projects.REQUIREMENTS).encode()).hexdigest()[:8]
        folder = DEV_DIR / "plain-pip"
        self.prefix, self.links = folder / "env", folder / f"links-{key}"
        folder.mkdir(exist_ok=True)
        with FileLock(folder / "lock"):
            if not any(self.links.glob("torch-*")):
                where = [f"--prefix={self.prefix}", "--python-version=3.11", "--compiler=gcc"]
                cli.run("setup-conda", *where, cwd=folder)
                download = ["-m", "pip", "download", "-q", "-d", self.links]
                subprocess.run([self.python, *download, *odd_projects.REQUIREMENTS], check=True)
                make_torch(self.links, "2.13.0+cpu", more=kernels.TORCH_HEADER)
        self.variables = {"PIP_FIND_LINKS": str(self.links), "PIP_NO_INDEX": "1"}

    @property
    def python(self):
        return self.prefix / "bin/python"

    def wheel(self, source, scratch):
        """None if pip fails."""
        own = {"CC": "gcc", "CXX": "g++", "PATH": f"{self.prefix}/bin:{os.environ['PATH']}"}
        own |= {"OWN_CACHE": str(scratch), "CCACHE_DIR": str(scratch / "ccache")}
        pip = [self.python, "-m", "pip", "wheel", "--use-pep517", "--no-deps", "--no-cache-dir"]
        env = {**os.environ, **self.variables, **own}
        failed = subprocess.run([*pip, "-w", scratch, source], env=env).returncode
        return None if failed else next(scratch.glob("*.whl"))

    def value(self, wheel, scratch):
        zipfile.ZipFile(wheel).extractall(scratch)
        path = os.pathsep.join(map(str, self.links.glob("cffi-*")))
        for each in filter(None, path.split(os.pathsep)):
            zipfile.ZipFile(each).extractall(scratch)
        ask = [self.python, "-c", "import demo; print(demo.value())"]
        return int(subprocess.check_output(ask, cwd=scratch))


@pytest.fixture(scope="session")
def plain():
    return Plain()


class Checkout:
    """One odd project. Its number is new in each run, so that no cache knows it."""

    def __init__(self, odd, folder, plain):
        self.odd, self._folder, self._plain, self._count = odd, folder, plain, itertools.count()
        self.number, self.root = (
            random.SystemRandom().randrange(10**8, 9 * 10**8),
            folder / "a project",
        )
        files = {
            name: text.replace("@VALUE@", str(self.number)) for name, text in odd.files.items()
        }
        projects.write(self.root, files)
        if odd.git:
            projects.committed(self.root)
        subprocess.run(odd.then, shell=True, cwd=self.root, check=True, env=os.environ | GIT)
        self._own_cache = self.scratch()

    def scratch(self):
        (folder := self._folder / str(next(self._count))).mkdir()
        return folder

    def edit(self):
        """The file keeps its size and its time."""
        old, self.number = str(self.number), self.number + 1
        for path in self.root.rglob("*"):
            if ".git" not in path.parts and path.is_file() and old.encode() in path.read_bytes():
                before = path.stat()
                path.write_text(path.read_text().replace(old, str(self.number)))
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def by_pip(self, source=None):
        if not source:
            source = shutil.copytree(self.root, self.scratch() / "copy", symlinks=True)
            source /= self.odd.folder
        return self._plain.wheel(source, self.scratch())

    def wheels(self, *arguments, expect=0, env=None):
        base = ["--json", "--no-test", "--python-version=3.11", "--torch-sources=local"]
        env = {**self._plain.variables, "OWN_CACHE": self._own_cache, **(env or {})}
        where = [self.root / self.odd.folder, f"--output-dir={self.scratch()}"]
        return cli.run(
            "wheels", *where, *base, *arguments, cwd=self._folder, env=env, expect=expect
        )

    def value(self, wheel):
        return self._plain.value(wheel, self.scratch())

    @staticmethod
    def contents(wheel):
        """All that two right wheels agree in. Two linkers' binaries differ, and so do tags."""
        found = {}
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                data = archive.read(name)
                if name.endswith("/METADATA"):
                    found[name] = sorted(email.message_from_bytes(data).items())
                elif not re.search(r"/$|dist-info/(RECORD|WHEEL|torchship.*)$", name):
                    found[name] = data[:4] if Path(name).suffix == ".so" else data
        return found


@pytest.fixture
def checkout(plain, tmp_path):
    def make(odd):
        return Checkout(
            odd_projects.PROJECTS[odd] if isinstance(odd, str) else odd, tmp_path, plain
        )

    return make
