"""deploy-pages: hands an artifact to GitHub Pages, and waits until it is served."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.core import github, redaction, report, retry
from torchship.core.errors import BadInputError, RefusedError, RemoteError
from torchship.core.github_api import Api
from torchship.core.options import Outputs
from torchship.site import private_files, source
from torchship.site.commands import PagesOptions

_ACCESS_FIX = (
    "Grant the job `pages: write` and `id-token: write`, and choose GitHub Actions as the source "
    "in the repository's settings for Pages."
)
_FAILURES = (
    "deployment_failed",
    "deployment_content_failed",
    "deployment_cancelled",
    "deployment_lost",
)
_SECONDS_BETWEEN_LOOKS = 5
_PATIENCE = 300


@dataclass(frozen=True)
class _Identity:
    value: str


@dataclass(frozen=True)
class _Deployment:
    status_url: str
    page_url: str


@dataclass(frozen=True)
class _Status:
    status: str = ""


def _refuse_private_files(folder: Path, allowed: Sequence[str]) -> None:
    """Refuse files that hold secrets, which another tool or an earlier deploy may have left."""
    if not folder.is_dir():
        raise BadInputError(f"{folder} is not a folder.", fix="Name the artifact's folder.")
    listed = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    found = {
        name: source.File(str(path.resolve()), path.stat().st_size)
        for name, path in listed.items()
        if not name.startswith(".git/") and path.is_file()
    }
    if private := private_files.among(found, folder, allowed):
        raise RefusedError(
            "The site has files of a kind that holds secrets.",
            details=private[:20],
            fix="Delete them from the branch, and replace their secrets. To serve one, name it "
            "with allow-files.",
        )


def deploy_pages(options: PagesOptions) -> Outputs:
    if options.site.folder:
        _refuse_private_files(options.site.folder, options.site.allow_files)
    event, request = github.event(), github.oidc_request()
    if not (event and request):
        raise BadInputError("This job has no identity to show GitHub Pages.", fix=_ACCESS_FIX)
    url, bearer = request
    redaction.keep_secret(bearer)
    issuer = Api(event.api_url, bearer, access_fix=_ACCESS_FIX, patience=_PATIENCE)
    identity = issuer.get(_Identity, url).value
    redaction.keep_secret(identity)

    api = Api(event.api_url, options.github_token, access_fix=_ACCESS_FIX, patience=_PATIENCE)
    path = f"/repos/{event.repository}/pages/deployments"
    asked = {
        "artifact_id": options.artifact_id,
        "pages_build_version": options.commit,
        "oidc_token": identity,
    }
    with report.stage("Deploying to GitHub Pages"):
        made = api.ask(_Deployment, "POST", path, json=asked)
        name = made.status_url.removesuffix("/status").rpartition("/")[2]
        for _ in range(max(1, options.wait // _SECONDS_BETWEEN_LOOKS)):
            time.sleep(_SECONDS_BETWEEN_LOOKS * retry.unit())
            status = (api.find(_Status, f"{path}/{name}") or _Status()).status
            if status == "succeed" or status in _FAILURES:
                break
        if status != "succeed":
            raise RemoteError(
                f"GitHub Pages did not serve the site. Its last status is {status or 'unknown'}.",
                fix="Check that the site is under 1 GiB, then run again.",
            )
    report.show(f"Deployed {made.page_url}")
    return {"url": made.page_url}
