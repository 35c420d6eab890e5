"""Trusted publishing: trading GitHub's word on who is running for a short-lived token."""

from __future__ import annotations

import base64
import json
import re
import time
from contextlib import suppress
from typing import Any

import requests

from torchship.core import github, http, redaction, report
from torchship.core.errors import BadInputError, RefusedError, RemoteError
from torchship.core.url import Url

_USUAL_LIFE = 900
_TIMEOUTS = (10, 60)
_SHOWN_CLAIMS = ("repository", "workflow_ref", "job_workflow_ref", "ref", "environment")
_TOKEN_FIX = "give a token: TORCHSHIP_TOKEN, or the action's `password`"


def _json(response: requests.Response) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(answer := response.json(), dict):
            return answer
    return {}


def _word(response: requests.Response, key: str) -> str:
    """A token or a name from a successful answer, or ''."""
    value = _json(response).get(key) if response.ok else None
    return value if isinstance(value, str) and re.fullmatch(r"[ -~]+", value) else ""


def require_available() -> tuple[str, str]:
    """Explain why this job has no identity, if it has none."""
    event = github.event()
    if event and event.name == "pull_request_target":
        raise RefusedError(
            "PyPI refuses trusted publishing from `pull_request_target`.",
            fix="Publish on a push, a tag or a schedule.",
        )
    if request := github.oidc_request():
        redaction.keep_secret(request[1])
        Url.web(request[0], "ACTIONS_ID_TOKEN_REQUEST_URL")
        return request
    if event is None:
        raise BadInputError(
            "There is no token, and trusted publishing works only in GitHub Actions.",
            fix="Set TORCHSHIP_TOKEN.",
        )
    if event.from_fork:
        raise BadInputError(
            "This is a pull request from a fork, which gets no secrets and no identity token, "
            "whatever its `permissions` say.",
            fix="Publish on a push, a tag or a schedule, or pass dry-run here.",
        )
    raise BadInputError(
        "There is no token, and the job lacks `id-token: write` for trusted publishing.",
        fix=f"Add `id-token: write` to the job's `permissions`, or {_TOKEN_FIX}. A secret that "
        "is misspelt, or not passed to a reusable workflow, arrives empty.",
    )


def identity_token(audience: str) -> str:
    url, bearer = require_available()
    response = http.request(
        "GET", url, params={"audience": audience}, headers={"Authorization": f"Bearer {bearer}"}
    )
    if not (token := _word(response, "value")):
        raise RemoteError(
            f"GitHub gave no identity token: HTTP {response.status_code} {response.reason}.",
            fix="Run the job again.",
        )
    redaction.keep_secret(token)
    return token


def claims(token: str) -> dict[str, str]:
    """A token's claims: unverified, and only for explaining."""
    with suppress(IndexError, ValueError, AttributeError, RecursionError):
        payload = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return {name: str(value) for name, value in payload.items()}
    return {}


def _check_workflow(said: dict[str, str], *, attesting: bool) -> None:
    job, caller = said.get("job_workflow_ref", ""), said.get("workflow_ref", "")
    if not job or not caller or job.partition("@")[0] == caller.partition("@")[0]:
        return
    fix = (
        "Use the publish-pypi action in a job of the calling workflow, as "
        f"workflows/trusted-publishing.yml does, or {_TOKEN_FIX}."
    )
    if job.lower().split("/")[:2] != caller.lower().split("/")[:2]:
        raise RefusedError(
            f"Trusted publishing cannot work from another repository's reusable workflow. This "
            f"job is in {job}, called by {caller}.",
            fix=fix,
        )
    if attesting:
        raise RefusedError(
            f"PyPI would refuse the attestations: from a reusable workflow they are signed as "
            f"{caller}, and the publisher is {job}.",
            fix=fix,
        )
    report.warning(f"PyPI does not support trusted publishing from a reusable workflow. {fix}")


class TrustedPublisher:
    def __init__(self, upload_url: Url, *, attesting: bool) -> None:
        self._origin = upload_url.origin
        self._base = f"{self._origin}/_/oidc"
        self._attesting = attesting
        self._audience = ""
        self._renew_at = 0.0
        self._minted: list[str] = []

    def _ask_audience(self) -> str:
        response = http.request("GET", f"{self._base}/audience", allow_redirects=False)
        if not (audience := _word(response, "audience")):
            state = "has turned off" if response.status_code == 403 else "does not offer"
            raise RemoteError(
                f"There is no token, and {self._origin} {state} trusted publishing "
                f"(HTTP {response.status_code}).",
                fix=f"Check repository-url, or {_TOKEN_FIX}.",
            )
        return audience

    def _mint(self) -> None:
        self._audience = self._audience or self._ask_audience()
        said: dict[str, str] = {}
        url = f"{self._base}/mint-token"

        def exchange() -> requests.Response:
            # An identity token mints once, so a retry needs a new one too.
            identity = identity_token(self._audience)
            said.update(claims(identity))
            if not self._minted:
                _check_workflow(said, attesting=self._attesting)
            return http.session().post(
                url, json={"token": identity}, timeout=_TIMEOUTS, allow_redirects=False
            )

        response = http.retrying(url, exchange)
        answer = _json(response)
        if not (token := _word(response, "token")):
            listed = answer["errors"] if isinstance(answer.get("errors"), list) else []
            errors = [each for each in listed if isinstance(each, dict)]
            raise RemoteError(
                f"{self._origin} refused this job as a publisher: HTTP {response.status_code}.",
                details=[
                    *(f"{each.get('code')}: {each.get('description')}" for each in errors),
                    *(f"this job's {name}: {said.get(name, 'none')}" for name in _SHOWN_CLAIMS),
                ],
                fix="In the project's publishing settings, register this repository, workflow "
                "file and environment.",
            )
        redaction.keep_secret(token)
        self._minted.append(token)
        expires = answer.get("expires")
        now, life = time.time(), float(_USUAL_LIFE)
        if isinstance(expires, int | float) and expires < now + life:
            life = max(expires, now) - now
        # The other two thirds are for the upload that starts just before then.
        self._renew_at = time.monotonic() + life / 3

    def token(self) -> str:
        if time.monotonic() >= self._renew_at:
            self._mint()
        return self._minted[-1]

    def expire(self) -> None:
        self._renew_at = 0.0

    def burn(self) -> None:
        """End the tokens early where the server can. They expire by themselves anyway."""
        for token in self._minted:
            with suppress(RemoteError):
                url = f"{self._base}/burn-token"
                http.request("POST", url, json={"token": token}, attempts=1, allow_redirects=False)
