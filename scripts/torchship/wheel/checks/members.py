"""Files that are not what their names say, and files that should not be there."""

from __future__ import annotations

from collections.abc import Iterator

from torchship.model.wheel import STRAYS
from torchship.wheelfile.findings import Finding, Subject, some

_UNWANTED = STRAYS | {"build", "csrc", "src", "third_party", "testing", "tutorials", "notebooks"}


def _pointers(subject: Subject) -> Iterator[Finding]:
    if pointers := subject.contents.lfs_pointers:
        # The package works without the files of its tests and its manual.
        used = any(_UNWANTED.isdisjoint(each.split("/")[:-1]) for each in pointers)
        yield Finding(
            "error" if used else "warning",
            "lfs-pointer",
            f"The wheel holds a Git LFS pointer in the place of {some(pointers)}.",
            "Run `git lfs pull` before the build; in a workflow, set `lfs: true`.",
        )


def _links(subject: Subject) -> Iterator[Finding]:
    if links := subject.contents.links:
        yield Finding(
            "error",
            "symlink",
            f"Installers write the symlink {some(links)} as a text file that names its target.",
            "Put the file itself in the wheel, under the one name that is used.",
        )


def _strays(subject: Subject) -> Iterator[Finding]:
    tops = {file.partition("/")[0] for file in subject.info.files}
    unwanted = _UNWANTED - {subject.info.name.replace("-", "_")}
    if strays := sorted(top for top in tops if top.removesuffix(".py") in unwanted):
        yield Finding(
            "warning",
            "stray-package",
            f"The wheel installs {some(strays)} at the top of site-packages, where other "
            "packages' files of that name collide with it.",
            "Name the packages to ship; with setuptools, give find_packages an `include`.",
        )


def _purelib(subject: Subject) -> Iterator[Finding]:
    members = (each.member for each in subject.contents.binaries)
    if misplaced := [each for each in members if ".data/purelib/" in each]:
        yield Finding(
            "warning",
            "purelib",
            f"The wheel installs {some(misplaced)} with pure Python, which some systems keep "
            "apart from compiled packages.",
            "Have the backend treat the project as compiled; with setuptools, let "
            "has_ext_modules return True.",
        )


def check(subject: Subject) -> Iterator[Finding]:
    for each in (_pointers, _links, _strays, _purelib):
        yield from each(subject)
