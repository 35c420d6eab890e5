"""Keeps NumPy 2 from a torch that was compiled for NumPy 1, and does not say so itself."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import TypeVar

from packaging.version import Version

from torchship.core import report
from torchship.core.errors import NoMatchError
from torchship.environment.prefix import Environment, project_of
from torchship.model.cell import Platform
from torchship.pytorch import installed

Result = TypeVar("Result")


def applies(torch: str, platform: Platform) -> bool:
    # The wheels for Windows came later: pytorch/pytorch#131668.
    first = "2.4.1" if platform.system == "windows" else "2.3"
    return bool(torch) and Version(Version(torch).base_version) < Version(first)


def _numpy_2(environment: Environment) -> str:
    version = environment.installed().get("numpy", "")
    return "" if version.startswith("1.") else version


@functools.cache
def _warn_once(torch: str, numpy: str) -> None:
    report.warning(
        f"torch {torch} was compiled for NumPy 1, and cannot convert arrays with NumPy {numpy}, "
        "which a requirement or a script asked for. Allow numpy<2, or take a newer torch."
    )


def install_within(
    environment: Environment, torch: str, platform: Platform, install: Callable[[], Result]
) -> Result:
    """Call `install`, with NumPy kept below 2 if this version of torch needs that.

    The limit yields to a requirement that rules it out, and to a NumPy that is there or locked.
    """
    # conda's solver has chosen the NumPy of conda's torch.
    if not applies(torch, platform) or (
        _numpy_2(environment) and installed.is_from_conda(environment)
    ):
        return install()
    held = environment.held()
    if not (_numpy_2(environment) or "numpy" in map(project_of, held)):
        environment.hold(["numpy<2"])
        try:
            return install()
        except NoMatchError as error:
            conflict = re.search(r"Because .*numpy.*", " ".join(" ".join(error.details).split()))
            if conflict:
                report.info(f"NumPy 1 cannot be had. {conflict[0]}")
        finally:
            kept = [pin for pin in environment.held() if project_of(pin) != "numpy"]
            environment.release()
            environment.hold(kept)
    result = install()
    if numpy := _numpy_2(environment):
        _warn_once(torch, numpy)
    return result
