"""Lends the environment's torch to the builds of requirements that need one.

Such a build is isolated, as with pip. It would find no torch, or fetch one that is not the cell's.
"""

from __future__ import annotations

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from torchship.core import cache, files, report
from torchship.core.errors import NoMatchError, UserCommandError
from torchship.model.requirements import COMPANIONS
from torchship.provision.like_pip import Pip, UvCall
from torchship.pytorch import installed

_BUILD_FAILED = re.compile(
    r"Failed to (download and )?build|build backend returned an error"
    r"|Failed to resolve requirements from"
)
_TORCH = re.compile(rf"(?i)(?<![\w/.-])((py)?torch|{'|'.join(COMPANIONS)})(?![\w/-])")


def _stand_in(folder: Path, name: str, version: str) -> str:
    """A wheel with metadata and no code, so that the import goes on to the real package."""
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / f"{stem}-py3-none-any.whl"
    members = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in members.items():
            archive.writestr(f"{stem}.dist-info/{member}", text)
    return f"{name} @ {path.as_uri()}"


class Lender:
    def __init__(self, pip: Pip) -> None:
        self._pip, self._lending = pip, False

    def _variables(self, folder: Path) -> Mapping[str, str]:
        environment, limits = self._pip.environment, folder / "build-constraints.txt"
        if not (torch := installed.distribution(environment)):
            return {}
        if not self._lending:
            files.write_text(limits, "torch<0\n")
            return {"UV_BUILD_CONSTRAINT": limits.as_uri()}
        versions, site = environment.installed(), str(environment.site_packages.absolute())
        lent = [name for name in ("torch", *COMPANIONS) if name in versions]
        files.write_text(limits, "\n".join(_stand_in(folder, n, versions[n]) for n in lent))
        # At the end of the path, so that the build's own requirements come first.
        files.write_text(folder / "sitecustomize.py", f"import sys\nsys.path.append({site!a})\n")
        return {
            "UV_BUILD_CONSTRAINT": limits.as_uri(),
            "PYTHONPATH": str(folder),
            # uv would hand a wheel that it built on one torch to an environment with another.
            "UV_CACHE_DIR": str(cache.UV.folder() / f"torch-{torch.stamp}"),
        }

    def run(self, call: UvCall) -> list[str]:
        """What uv printed."""
        lines: list[str] = []

        def read(line: str) -> None:
            report.detail(line)
            lines.append(line)

        try:
            with files.scratch("lent") as folder:
                self._pip.run(call, self._variables(folder), read)
        except (NoMatchError, UserCommandError):
            output = " ".join(" ".join(lines).split())
            has_torch = (self._pip.environment.site_packages / "torch").is_dir()
            wants_torch = _BUILD_FAILED.search(output) and _TORCH.search(output)
            if self._lending or not (has_torch and wants_torch):
                raise
            report.info("A requirement needs torch to build, so it gets this environment's")
            self._lending = True
            return self.run(call)
        return lines
