import itertools
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from support.binaries import RAW_TAG, TAG
from support.wheels import make_wheel
from torchship.model.cell import Python, Torch
from torchship.model.record import BuildRecord
from torchship.wheel.audit import Expectations, audit
from torchship.wheel.finish import finish
from torchship.wheelfile.options import CheckOptions, FinishOptions


@pytest.fixture
def wheel(tmp_path):
    """Makes a wheel of the given files, each time in a new folder."""
    numbers = itertools.count()

    def make(files=None, *, tag=TAG, **more):
        return make_wheel(tmp_path / f"wheel{next(numbers)}", tag=tag, files=files, **more)

    return make


@pytest.fixture
def findings():
    """An audit's findings of one level, as text."""

    def run(path, level="error", **expected):
        found = audit(path, Expectations(**expected)).findings
        return [str(each) for each in found if each.level == level]

    return run


@pytest.fixture
def edit():
    """Changes members and leaves RECORD alone. None removes one; a function maps its bytes."""

    def run(path, changes):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        for name, change in changes.items():
            members[name] = change(members[name]) if callable(change) else change
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                if data is not None:
                    archive.writestr(name, data)
        return path

    return run


def finish_options(torch_pin="auto", manylinux=None, **checks):
    return FinishOptions(torch_pin=torch_pin, manylinux=manylinux, checks=CheckOptions(**checks))


class Builder:
    """An environment's folders, and `finish` as the build calls it."""

    def __init__(self, root, make):
        self.root, self._make = root, make
        self.lib = root / "my env/lib"
        self.site = self.lib / "python3.11/site-packages"
        self.torch_lib = self.site / "torch/lib"
        self.torch_lib.mkdir(parents=True)
        self.record = BuildRecord(python=Python(11), torch=Torch("2.13.0+cpu"))

    def raw(self, files, *, tag=RAW_TAG, **more):
        data = {
            name: f if isinstance(f, str | bytes) else f.read_bytes() for name, f in files.items()
        }
        return self._make(data, tag=tag, **more)

    def finish(self, raw, *, options=None, record=None, **more):
        return finish(
            raw,
            raw.parent / "out",
            finish_options(**(options or {})),
            record=replace(self.record, **(record or {})),
            torch_folder=self.torch_lib.parent,
            library_dirs=[self.lib],
            **more,
        )

    def install(self, path):
        """Moves site-packages elsewhere, with nothing else of the environment, and unpacks."""
        site = self.site.rename(self.root / "elsewhere")
        self.lib.rename(self.root / "gone")
        with zipfile.ZipFile(path) as archive:
            for info in archive.infolist():
                archive.extract(info, site)
                (site / info.filename).chmod(info.external_attr >> 16)
        return site

    @staticmethod
    def call(library, function="value"):
        code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1])[sys.argv[2]]())"
        return int(subprocess.check_output([sys.executable, "-IS", "-c", code, library, function]))


@pytest.fixture
def builder(tmp_path, wheel):
    return Builder(tmp_path, wheel)
