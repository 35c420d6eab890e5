"""A team's remote cache, on real servers."""

import base64
import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import pytest
import requests

from support import s3, servers
from support.servers import Reply
from torchship.compile_cache import remote
from torchship.compile_cache.options import ObjectOptions
from torchship.core.errors import RefusedError
from torchship.core.url import Url

pytestmark = pytest.mark.xdist_group("compiling")
PASSWORD = "p@ss:word/for-the-cache"
QUOTED = "p%40ss%3Aword%2Ffor-the-cache"


@pytest.fixture
def redis(tmp_path):
    program, port = shutil.which("redis-server"), servers.free_port()
    assert program, "redis-server is not on PATH. scripts/test installs it."
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", PASSWORD]
    with subprocess.Popen([program, *flags], cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"redis://:{QUOTED}@127.0.0.1:{port}"
        server.kill()


@pytest.fixture
def filer(serve):
    """SeaweedFS's file server, which has no passwords, behind a check of one."""
    expected = f"Basic {base64.b64encode(f'team:{PASSWORD}'.encode()).decode()}"
    with s3.S3Server() as server:
        # The first large write waits for a new volume.
        requests.put(
            f"{server.filer_url}/cache/first", bytes(10**5), timeout=120
        ).raise_for_status()

        def guarded(request):
            if request.headers["Authorization"] != expected:
                return Reply(401)
            url = server.filer_url + request.path
            answer = requests.request(request.method, url, data=request.body, timeout=30)
            return Reply(answer.status_code, answer.content)

        yield serve(guarded).url.replace("://", f"://team:{QUOTED}@") + "/cache"


@pytest.fixture
def build(wheels, new_project, tmp_path):
    """On a new runner each time. It fails if the build's variables hold the password."""
    project = new_project([1])

    def run(url, **variables):
        flags = ["--environment=CCACHE_REMOTE_ONLY=1", "--no-test", "--verbose"]
        flags.append("--pre-script=! env | grep -e for-the-cach[e]")
        env = {"TORCHSHIP_COMPILER_CACHE_URL": url, **variables}
        result = wheels(project, *flags, cached=True, env=env)
        assert PASSWORD not in result.output and QUOTED not in result.output
        print(*re.findall(".*went on without it.*", result.output))
        return result.json["cells"][0]["cache-misses"], "went on without it" in result.output

    return run


@pytest.mark.parametrize("server", ["redis", pytest.param("filer", marks=pytest.mark.slow)])
def test_a_pull_request_only_reads_what_others_wrote(build, request, actions, server):
    url, proposed = (
        request.getfixturevalue(server),
        actions.env("pull_request", "refs/pull/1/merge"),
    )
    assert build(url, **proposed) == (2, False)
    assert build(url) == (2, False)
    assert build(url, **proposed) == (0, False)


@pytest.mark.slow
def test_the_build_goes_on_without_a_server_or_with_a_wrong_password(build, redis):
    assert build(servers.unreachable_url()) == (2, True)
    assert build(servers.unreachable_url().replace("http", "redis")) == (2, True)
    assert build(redis, TORCHSHIP_COMPILER_CACHE_PASSWORD="another-password") == (2, True)


def test_a_password_is_not_sent_over_plain_http_to_another_machine():
    with pytest.raises(RefusedError, match="over plain HTTP"):
        ObjectOptions(compiler_cache_url="http://cache.invalid", compiler_cache_password=PASSWORD)


def test_the_relay_lets_nothing_else_through_and_asks_a_failed_server_once(serve, capsys):
    server = serve(lambda request: Reply(200, "object") if request.path == "/c/ab" else Reply(500))
    with remote.reached(Url.parse(f"{server.url}/c"), "a-token", writes=False) as relay:
        assert requests.get(f"{relay}/ab").text == "object"
        assert requests.put(f"{relay}/ab", "planted").status_code == 403
        assert requests.get(f"{relay}/%2e%2e/other").status_code == 403
        assert requests.get(relay.rpartition("/")[0] + "/ab").status_code == 403
        assert [requests.get(f"{relay}/cd").status_code for _ in range(2)] == [404, 404]
    assert [each.headers["Authorization"] for each in server.requests] == ["Bearer a-token"] * 2
    assert "answered HTTP 500" in capsys.readouterr().err
