"""The instance's identity, from version 2 of EC2's metadata service."""

from __future__ import annotations

import os

import requests

from torchship.core import settings

DEFAULT_ENDPOINT = "http://169.254.169.254"
TIMEOUT_SECONDS = 2
# Named one by one, since the service also hands out credentials.
_PATHS = {
    "Instance": "instance-id",
    "Type": "instance-type",
    "Image": "ami-id",
    "Zone": "placement/availability-zone",
}


def identity(endpoint: str) -> dict[str, str]:
    if settings.offline():
        return {"Instance": "not asked, because of --offline"}
    if not endpoint and os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
        return {"Instance": "not asked, because AWS_EC2_METADATA_DISABLED is set"}
    base = (endpoint or DEFAULT_ENDPOINT).rstrip("/")
    with requests.Session() as session:
        # Through a proxy, the answer would describe the proxy's machine.
        session.trust_env = False

        def ask(method: str, path: str, headers: dict[str, str]) -> str:
            answer = session.request(
                method,
                f"{base}/latest/{path}",
                headers=headers,
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,
            )
            return answer.text.strip()[:1000] if answer.status_code == 200 else ""

        try:
            if token := ask("PUT", "api/token", {"X-aws-ec2-metadata-token-ttl-seconds": "60"}):
                headers = {"X-aws-ec2-metadata-token": token}
                return {
                    name: ask("GET", f"meta-data/{path}", headers) or "unknown"
                    for name, path in _PATHS.items()
                }
        except (requests.RequestException, ValueError):
            return {"Instance": "unknown: the metadata service did not answer"}
    return {"Instance": "unknown: the metadata service gave no token"}
