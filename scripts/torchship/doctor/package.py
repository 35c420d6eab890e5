"""One installed package, as its installer recorded it."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchship.core import stored
from torchship.doctor import text_files
from torchship.model import record, requirements, versions
from torchship.model.cell import Platform, Python, Variant
from torchship.pytorch.metadata import version_values

LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|pyd|dll)$", re.IGNORECASE)
# conda's names for the parts of torch itself.
TORCH_NAMES = ("torch", "pytorch", "libtorch")


@dataclass(frozen=True, kw_only=True)
class InstalledPackage:
    """An installed package.

    `libraries` has each file by a name that is relative, and so fit for a bug report.

    info: its dist-info or egg-info. origin: see `PathEntry`. conda_name: set if conda installed it.
    source: the folder or address that it was built from. roots: an editable install's folders.
    fault: why its files are not known. build: the one of a merged wheel that `libraries` are of.
    """

    name: str
    version: str
    info: Path | None = None
    origin: str = ""
    installer: str = ""
    conda_name: str = ""
    tags: tuple[str, ...] = ()
    requires_dist: tuple[str, ...] = ()
    libraries: Mapping[str, Path] = field(default_factory=dict)
    source: str = ""
    editable: bool = False
    roots: tuple[Path, ...] = ()
    fault: str = ""
    build: record.MergedBuild | None = None

    def as_built(self, build: record.MergedBuild) -> InstalledPackage:
        """A merged wheel's package as if it held only this build."""
        copies = {member: build.files.get(member, member) for member in self.libraries}
        libraries = {
            member: self.libraries[member].with_name(posixpath.basename(copy))
            for member, copy in copies.items()
            if copy
        }
        return replace(self, libraries=libraries, build=build)

    @property
    def public_version(self) -> str:
        return self.version.partition("+")[0]

    @property
    def is_built_here(self) -> bool:
        """Whether it was built on this machine. No index takes a wheel with a plain `linux` tag."""
        return bool(self.source) or not self.tags or any("-linux_" in tag for tag in self.tags)

    @functools.cached_property
    def record(self) -> record.BuildRecord | None:
        if self.build or not self.info:
            return self.build.record if self.build else None
        return stored.recall(record.BuildRecord, self.info / record.FILE_NAME)

    @functools.cached_property
    def variant(self) -> Variant | None:
        """The variant that it says it is.

        PyPI takes no label, so PyTorch's own libraries keep theirs in a version.py.
        """
        if self.record:
            return self.record.torch.variant
        label = self.version.partition("+")[2]
        if not label and self.info:
            text = text_files.optional(
                self.info.parent / self.name.replace("-", "_") / "version.py"
            )
            label = version_values(text).get("__version__", "").partition("+")[2]
        return versions.variant_within(label)

    def required(self, start: str, python: Python | None, target: Platform) -> list[Requirement]:
        """Its requirements whose names start so, with no extra, under their normalised names."""
        lines = (line for line in self.requires_dist if line.lower().startswith(start))
        parsed = filter(None, map(requirements.parse, lines))
        found = [each for each in parsed if requirements.applies(each, python, target)]
        for each in found:
            each.name = canonicalize_name(each.name)
        return found

    @property
    def names_torch(self) -> bool:
        """Whether it requires torch, be it only in an extra or on another system."""
        return any(re.match(r"torch(?![\w.-])", line, re.IGNORECASE) for line in self.requires_dist)

    def on_torch(self, python: Python | None, target: Platform) -> list[Requirement]:
        return [each for each in self.required("torch", python, target) if each.name == "torch"]
