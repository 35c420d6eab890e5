"""The keep-alive command. Enabling a workflow starts GitHub's count of quiet days anew."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import quote

from torchship.ci.commands import KeepAliveOptions
from torchship.core import github, report, retry
from torchship.core.errors import BadInputError
from torchship.core.github_api import Api
from torchship.core.options import Outputs

_FILE = re.compile(r"(?:[^/]+/[^/]+/\.github/workflows/)?([^/]+?\.ya?ml)(?:@.+)?")


@dataclass(frozen=True)
class _Workflow:
    state: str


def keep_alive(options: KeepAliveOptions) -> Outputs:
    event = github.event()
    if not (event and event.repository):
        raise BadInputError(
            "keep-alive works only in GitHub Actions.", fix="Elsewhere, run gh workflow enable."
        )
    if not (named := _FILE.fullmatch(options.workflow)):
        raise BadInputError(
            f"{options.workflow!r} is no workflow's file.", fix="Give a name such as nightly.yml."
        )
    api = Api(
        event.api_url,
        options.github_token,
        access_fix="Grant the job `actions: write`, and check the workflow's file name.",
        patience=retry.LONGEST_WAIT,
    )
    path = f"/repos/{event.repository}/actions/workflows/{quote(named[1], safe='')}"
    if api.get(_Workflow, path).state == "disabled_manually":
        report.notice(f"Somebody turned {named[1]} off, so it stays off.")
    else:
        api.call("PUT", f"{path}/enable")
        report.info(f"{named[1]} stays on.")
    return {}
