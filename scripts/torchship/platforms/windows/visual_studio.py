"""Finds an installed MSVC, and the variables that make it work."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from torchship.core import process, report
from torchship.core.errors import BadInputError
from torchship.platforms.interfaces import Variables
from torchship.platforms.windows import shell

ADVICE = (
    "Install Visual Studio 2022 or its Build Tools, with the workload 'Desktop development with "
    "C++': `winget install Microsoft.VisualStudio.2022.BuildTools --override "
    '"--passive --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"`.'
)
_COMPONENT = "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
_ACTIVE = "VSCMD_ARG_TGT_ARCH"


@dataclass(frozen=True, order=True)
class _Toolset:
    """One installed MSVC. MSVC 14.44 has the `minor` 44, and calls itself 1944."""

    minor: int
    home: Path


def _toolsets(variables: Variables) -> list[_Toolset]:
    """Each installation may hold several."""
    root = variables.get("PROGRAMFILES(X86)") or variables.get("PROGRAMFILES", "")
    vswhere = Path(root, "Microsoft Visual Studio", "Installer", "vswhere.exe")
    if not vswhere.is_file():
        return []
    wanted = ("-products", "*", "-requires", _COMPONENT, "-property", "installationPath", "-utf8")
    finished = process.capture([vswhere, *wanted], env=variables)
    homes = finished.check("vswhere", error=BadInputError).stdout.splitlines()
    return sorted(
        _Toolset(int(found[1]), Path(home))
        for home in filter(None, homes)
        for folder in Path(home).glob("VC/Tools/MSVC/*")
        if (found := re.match(r"14\.(\d\d)\.", folder.name))
        and (folder / "bin/Hostx64/x64/cl.exe").is_file()
    )


def activated(variables: Variables, too_new: int | None = None) -> dict[str, str] | None:
    """The variables of the newest MSVC whose _MSC_VER is below `too_new`, or None without one."""
    if active := variables.get(_ACTIVE):
        if active.lower() not in ("x64", "amd64"):
            raise BadInputError(
                f"This shell has Visual Studio's tools for {active}, and torch is for x64.",
                fix="Use the x64 Native Tools prompt, or a plain one.",
            )
        return dict(variables)
    if not (installed := _toolsets(variables)):
        return None
    fitting = [each for each in installed if too_new is None or 1900 + each.minor < too_new]
    if not fitting and too_new:
        raise BadInputError(
            f"This CUDA takes no MSVC from 14.{too_new - 1900} on, and the oldest here is "
            f"14.{installed[0].minor}.",
            fix="Add an older MSVC in the Visual Studio Installer, or build for a newer CUDA.",
        )
    chosen = fitting[-1]
    report.detail(f"Compiling with MSVC 14.{chosen.minor} from {chosen.home}")
    script = chosen.home / "VC/Auxiliary/Build/vcvarsall.bat"
    quiet = {**variables, "VSCMD_SKIP_SENDTELEMETRY": "1"}
    left = shell.after_batch([script], quiet, str(script), f"x64 -vcvars_ver=14.{chosen.minor}")
    # It reports some failures only in words.
    if _ACTIVE not in left or not os.path.isdir(left.get("WINDOWSSDKDIR", "")):
        raise BadInputError(f"{script} set up no compiler with a Windows SDK.", fix=ADVICE)
    return left
