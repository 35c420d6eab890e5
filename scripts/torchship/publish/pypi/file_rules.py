"""What PyPI asks of a file's name and of its members."""

from __future__ import annotations

import configparser
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Iterator

from torchship.publish.package import Package
from torchship.publish.pypi import zip_rules
from torchship.publish.pypi.server import MIB
from torchship.wheelfile import archive

_MACS = "ppc|ppc64|i386|x86_64|arm64|intel|fat|fat3|fat64|universal|universal2"
_LINUXES = "x86_64|i686|aarch64|armv7l|ppc64le|s390x"
_PLATFORM = re.compile(
    r"any|win(32|_amd64|_arm64|_ia64)|linux_armv[67]l|manylinux(1|2010)_(x86_64|i686)"
    rf"|manylinux2014_({_LINUXES}|ppc64)|manylinux_\d+_\d+_ppc64"
    rf"|(many|musl)linux_\d+_\d+_({_LINUXES}|riscv64)"
    # Each year's macOS is added to PyPI's list, so later ones than it has now are let through.
    rf"|macosx_(10_\d+|(1[1-5]|2[6-9]|[3-9]\d)_0)_({_MACS})"
    r"|ios_\d+_\d+_(arm64|x86_64)_iphone(os|simulator)"
    r"|android_\d+_(armeabi_v7a|arm64_v8a|x86|x86_64)|pyemscripten_\d+_\d+_wasm32"
)
_UNPACKED_LIMIT = 64 * MIB
_RATIO_LIMIT = 50
# PyPI stores NAME.metadata beside a wheel, on a file system.
_NAME_LIMIT = 255 - len(".metadata")
_NEWER_BACKEND = "Build it with a newer backend."


class _EntryPoints(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def _licenses(package: Package, folder: str) -> Iterator[str]:
    """The problems of licence files that are named and absent.

    Before Metadata-Version 2.4 the field is not sent.
    """
    if not re.fullmatch(r"1\.\d|2\.[0-3]", package.fields.get("metadata_version", "")):
        for name in package.fields.get("license_files", []):
            if f"{folder}/{name}" not in package.members:
                yield f"the License-File {name}, which is not in {folder}. Add the file."


def _entry_points(package: Package, member: str) -> Iterator[str]:
    if member not in package.members:
        return
    parser = _EntryPoints(delimiters=("=",))
    try:
        with zipfile.ZipFile(package.path) as wheel, wheel.open(member) as file:
            parser.read_string(file.read(archive.TEXT_LIMIT).decode())
    except (configparser.Error, UnicodeError, zipfile.BadZipFile) as error:
        yield f"its entry_points.txt ({' '.join(str(error).split())}). Correct the entry points."
        return
    for section in filter(parser.has_section, ("console_scripts", "gui_scripts")):
        for name in parser[section]:
            if not re.fullmatch(r"[\w.-]+", name):
                yield f"the script name {name!r}. Use letters, digits, '_', '.' and '-'."


def _wheel(package: Package, prefix: str) -> Iterator[str]:
    assert package.wheel
    name = package.wheel.file_name
    for platform in sorted(name.platforms):
        if not _PLATFORM.fullmatch(platform):
            is_linux = platform.startswith("linux_")
            fix = "build-wheel repairs a wheel to manylinux" if is_linux else "Use publish-index"
            yield f"the tag {platform}. {fix}."
    if not package.filename.startswith(prefix):
        yield f"a name that does not start with {prefix}. {_NEWER_BACKEND}"
    if len(package.filename) > _NAME_LIMIT:
        yield f"a name of over {_NAME_LIMIT} characters. Give it fewer tags."
    dist_info = f"{name.stem}.dist-info"
    if f"{dist_info}/WHEEL" not in package.members:
        yield f"a dist-info folder that is not spelt {dist_info}. {_NEWER_BACKEND}"
    else:
        yield from _licenses(package, f"{dist_info}/licenses")
    unpacked = sum(package.members.values())
    if unpacked > _UNPACKED_LIMIT and unpacked > _RATIO_LIMIT * package.size:
        yield f"a wheel that unpacks to over {_RATIO_LIMIT} times its size. Leave out the padding."
    if fault := zip_rules.fault(package.path):
        yield f"a zip file with {fault}. Write it again with `wheel unpack` and `wheel pack`."
    elif tarfile.is_tarfile(package.path):
        yield "a wheel that is also a tar file. Build it again."
    else:
        yield from _entry_points(package, f"{dist_info}/entry_points.txt")


def _source(package: Package, prefix: str) -> Iterator[str]:
    if package.filename.endswith(".zip"):
        yield "a source distribution that is not a .tar.gz. Build it again."
        return
    if package.filename != (expected := f"{prefix}{package.version}.tar.gz"):
        yield f"any name for it but {expected}. {_NEWER_BACKEND}"
    absolute = any(map(posixpath.isabs, package.members))
    top = "" if absolute else posixpath.commonpath(list(package.members))
    if f"{top}/PKG-INFO" not in package.members or absolute:
        yield "members that are not all in one folder with PKG-INFO. Build it again."
    else:
        yield from _licenses(package, top)
    with tarfile.open(package.path, "r:gz") as tar:
        if sparse := next((member.name for member in tar if member.issparse()), None):
            yield f"the sparse member {sparse}. Pack it without tar's --sparse."
    if zipfile.is_zipfile(package.path):
        yield "a tar file that is also a zip file. Build it again, without a zip file at its end."


def refused(package: Package) -> Iterator[str]:
    """Each thing that PyPI refuses in a file's name or members, and its fix."""
    if package.version.local:
        fix = "Pass --remove-local-label" if package.wheel else "Build it without one"
        yield f"the local label +{package.version.local}. {fix}, or use publish-index."
    prefix = package.project.replace("-", "_") + "-"
    yield from _wheel(package, prefix) if package.wheel else _source(package, prefix)
