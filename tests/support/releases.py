"""The files of a library's release, made on the spot."""

import io
import platform
import tarfile

from support import binaries
from support.wheels import make_wheel
from torchship.model.cell import Compiler, Python, Torch, Variant
from torchship.model.record import BuildRecord

# Whichever Python and CPU run the tests can install it, and it is not a pure wheel's.
INSTALLABLE = f"py3-none-manylinux_2_17_{platform.machine()}"


def make_sdist(folder, name="demo", version="1.0", metadata="", metadata_version="2.1"):
    text = f"Metadata-Version: {metadata_version}\nName: {name}\nVersion: {version}\n{metadata}"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for member, data in (("PKG-INFO", text.encode()), ("pyproject.toml", b"")):
            entry = tarfile.TarInfo(f"{name}-{version}/{member}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def make_built(
    folder,
    version,
    torch="2.13.0+cpu",
    *,
    python="3.11",
    compiler="gcc",
    tag=INSTALLABLE,
    cuda_minors=(),
    **more,
):
    """A wheel of `demo` as build-wheel leaves it: compiled, pinned and with its build record."""
    channel = "nightly" if "dev" in torch else "release"
    built = Torch(torch, Variant.parse(torch.partition("+")[2]), channel)
    record = BuildRecord(
        python=Python.parse(python),
        torch=built,
        compiler=Compiler.parse(compiler),
        cuda_minors=tuple(map(Variant.parse, cuda_minors)),
        require_device_code=False,
    )
    files = {
        "demo/__init__.py": f"TORCH = {torch!r}\nCOMPILER = {compiler!r}\n",
        "demo/libdemo.so": binaries.library(),
        f"demo-{version}.dist-info/torchship.json": bytes(record),
    }
    pin = built.public_version if "dev" in torch else f"{built.minor}.*"
    more.setdefault("requires", [f"torch=={pin}"])
    return make_wheel(folder, "demo", version, tag=tag, files=files, **more)
