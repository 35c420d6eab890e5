"""No password or token goes over plain HTTP to another machine. Nothing here connects to one."""

import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.servers import Reply
from torchship.core import http, redaction, settings
from torchship.core.errors import RefusedError
from torchship.core.git_remote import Remote
from torchship.core.github_api import Api
from torchship.core.url import require_safe_transport
from torchship.environment import channels, installer
from torchship.environment.requirement_files import RequirementsReader

HOST = "mirror.invalid"
PASSWORD = "dummy-5f2c9a71"
WITH_PASSWORD = f"http://me:{PASSWORD}@{HOST}/whl"


@pytest.fixture(autouse=True)
def _own_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", [])


@pytest.fixture
def no_connections(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("It connected."))


@pytest.mark.parametrize(
    "address",
    [
        WITH_PASSWORD,
        WITH_PASSWORD.upper(),
        f"git+{WITH_PASSWORD}",
        f"http://{PASSWORD}{PASSWORD}@{HOST}:8080",
        f"http://me:${{TOKEN}}@{HOST}",
        f"http://{HOST}/x.whl?a=1&token={PASSWORD}",
        f"http://{HOST}/x.whl?X-Amz-Signature={PASSWORD}",
        f"http://{HOST}/t/{PASSWORD}{PASSWORD}/channel",
        f"http://me:{PASSWORD}@localhost.invalid",
        f"http://127.0.0.1:{PASSWORD}@{HOST}",
    ],
)
def test_a_secret_for_another_machine_is_refused(address):
    with pytest.raises(RefusedError, match=r"the-option would send .* over plain HTTP") as refusal:
        require_safe_transport(address, "the-option")
    assert PASSWORD not in str(refusal.value).lower()


@pytest.mark.parametrize(
    ("address", "has_secret"),
    [
        (f"https://me:{PASSWORD}@{HOST}", True),
        (f"http://me:{PASSWORD}@localhost:1", True),
        (f"http://me:{PASSWORD}@127.0.0.2", True),
        (f"http://me:{PASSWORD}@[::1]:1", True),
        (f"http://{HOST}/whl?ref=main&design=1", False),
        (f"http://me@{HOST}", False),
        ("a/folder", True),
    ],
)
def test_all_else_passes(address, has_secret):
    assert require_safe_transport(address, "the-option", has_secret=has_secret) is None


@given(st.ip_addresses(), st.integers(1, 65535))
def test_only_loopback_is_this_machine(ip, port):
    host = f"[{ip}]" if ip.version == 6 else ip
    try:
        require_safe_transport(f"http://{host}:{port}/x", "it", has_secret=True)
    except RefusedError:
        assert not ip.is_loopback
    else:
        assert ip.is_loopback


def test_a_host_is_allowed_by_its_name(monkeypatch):
    monkeypatch.setenv(settings.PLAIN_HTTP_VARIABLE, f"other.invalid,{HOST.upper()}")
    require_safe_transport(WITH_PASSWORD, "it")
    with pytest.raises(RefusedError):
        require_safe_transport(WITH_PASSWORD.replace(HOST, f"a.{HOST}"), "it")


@pytest.mark.parametrize(
    "send",
    [
        lambda: http.request("GET", f"http://{HOST}/", auth=("me", PASSWORD)),
        lambda: http.request("GET", WITH_PASSWORD),
        lambda: http.request("GET", f"http://{HOST}/", headers={"Authorization": "Bearer x"}),
        lambda: Api(f"http://{HOST}", PASSWORD, access_fix="", patience=0),
        lambda: Remote.parse(f"http://{HOST}/a/b").with_token(PASSWORD).environment({}),
    ],
)
def test_a_login_beside_the_address_is_refused(send, no_connections):
    with pytest.raises(RefusedError, match="over plain HTTP"):
        send()


@pytest.mark.parametrize(
    "use",
    [
        lambda: RequirementsReader(Path(), {"A": WITH_PASSWORD}).read_lines(
            ["a @ ${A}/a.whl"], "a file"
        ),
        lambda: RequirementsReader(Path(), {}).read_lines(
            [f"--index-url {WITH_PASSWORD}"], "a file"
        ),
        lambda: channels.address(WITH_PASSWORD),
        lambda: installer.uv(["--version"], what="uv", changes={"UV_INDEX": WITH_PASSWORD}),
    ],
)
def test_an_address_from_a_file_is_refused(use, no_connections):
    with pytest.raises(RefusedError, match="over plain HTTP"):
        use()


def test_a_login_reaches_loopback(serve):
    server = serve(lambda _: Reply())
    assert http.request("GET", server.url, auth=("me", PASSWORD)).ok
    assert server.requests[0].headers["Authorization"].startswith("Basic ")


@pytest.mark.parametrize(
    ("arguments", "variables", "named"),
    [
        (["resolve-pytorch"], {"TORCHSHIP_TORCH_INDEX_URL": WITH_PASSWORD}, "torch-index-url"),
        (["setup-conda", "--channels", WITH_PASSWORD.replace("me:", "me:'")], {}, "channels"),
        (["setup-conda"], {"TORCHSHIP_CONDA_MIRROR": WITH_PASSWORD}, "TORCHSHIP_CONDA_MIRROR"),
        (["wheels"], {"PIP_EXTRA_INDEX_URL": f"https://a.invalid {WITH_PASSWORD}"}, "PIP_EXTRA"),
        (["wheels", "--environment", f"UV_INDEX=own={WITH_PASSWORD}"], {}, "UV_INDEX"),
        (["wheels", "--test-requirements", f"a[b] @ {WITH_PASSWORD}"], {}, "test-requirements"),
        (["generate-matrix"], {"TORCHSHIP_MISSING_FROM": WITH_PASSWORD}, "missing-from"),
        (["publish-pypi", "--repository-url", f"http://{HOST}"], {}, "repository-url"),
    ],
)
def test_a_command_refuses_before_it_starts(torchship, arguments, variables, named):
    result = torchship(*arguments, "--offline", env=variables, expect=4)
    assert f"error: {named}" in result.stderr and f"--allow-plain-http {HOST}" in result.stderr
    assert PASSWORD not in result.output


@pytest.mark.parametrize(
    ("flags", "variables"),
    [
        (["--allow-plain-http", HOST], {}),
        ([], {"TORCHSHIP_ALLOW_PLAIN_HTTP": f"other.invalid {HOST}"}),
        ([], {"TORCHSHIP_INPUT_ALLOW_PLAIN_HTTP": HOST}),
    ],
)
def test_a_command_goes_on_once_the_host_is_allowed(torchship, flags, variables):
    arguments = ["resolve-pytorch", "--offline", "--torch-sources", "index", *flags]
    env = {"TORCHSHIP_TORCH_INDEX_URL": WITH_PASSWORD, **variables}
    assert "--offline is set" in torchship(*arguments, env=env, expect=5).stderr
