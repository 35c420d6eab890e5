"""Keeps a deploy of the wrong folder from taking a live site's front page away."""

from __future__ import annotations

from collections.abc import Collection

from torchship.branch import paths
from torchship.core import report
from torchship.core.errors import RefusedError
from torchship.site.deployment import Deployment

_NAMES = ("index.html", "index.htm")


def check(
    deployment: Deployment, folder: str, before: Collection[str], after: Collection[str]
) -> None:
    """Refuse to remove the front page.

    `before` and `after` hold the names in `folder`. A preview is no live site.
    """
    lost = [paths.join(folder, name) for name in _NAMES if name in before]
    if deployment.preview or not lost or any(name in after for name in _NAMES):
        return
    finding = f"This deploy would remove the live site's front page, {lost[0]}."
    if "front-page" in deployment.task.waive:
        report.notice(f"waived: [front-page] {finding}")
        return
    own = deployment.site.folder
    below = (path.rpartition("/") for path in deployment.files)
    inner = min((parent for parent, _, name in below if name in _NAMES), key=len, default="")
    raise RefusedError(
        finding,
        details=[f"{own} has no index.html" + (f", but {own}/{inner} has." if inner else ".")],
        fix="Name the site's own folder with --folder. If the page is to go, pass "
        "--waive front-page.",
    )
