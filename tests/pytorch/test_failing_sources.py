"""In CI, a source that fails never gives way to another."""

import pytest

from support import servers
from support.servers import Reply
from support.torch_index import make_torch
from support.wheels import make_wheel
from torchship.core.errors import RemoteError
from torchship.pytorch import remote


@pytest.fixture(autouse=True)
def torches(index, pypi):
    index.add_torch("2.13.0+cu130")
    make_torch(pypi.root, "2.12.0", cuda="13.0")


@pytest.mark.parametrize("reply", [None, Reply(503), Reply(401), Reply(403)])
def test_a_failing_index_is_not_replaced(serve, resolve, reply):
    with pytest.raises(RemoteError, match="No source that answered") as caught:
        resolve(variant="cu130", torch_index_url=serve(lambda _: reply).url)
    assert "leave it out of --torch-sources" in caught.value.fix


def test_pypi_does_not_speak_for_a_silent_index(resolve):
    with pytest.raises(RemoteError):
        resolve("2.13.0", variant="cu130", torch_index_url=servers.unreachable_url())


def test_a_shaky_index_is_waited_for(index, serve, resolve, monkeypatch):
    monkeypatch.setattr(remote, "_HASTY_TIMEOUTS", (1e-9, 1e-9))
    faults = [None, Reply(502), None, None]
    shaky = serve(lambda request: faults.pop() if faults else index(request))
    assert resolve(variant="cu130", torch_index_url=shaky.url).version == "2.13.0+cu130"


def test_an_index_that_lacks_the_wheel_has_not_failed(pypi, resolve):
    make_torch(pypi.root, "2.7.1", cuda="12.6")
    assert resolve(variant="cu126").source == resolve("2.12", variant="cu130").source == "pypi"


def test_a_failing_find_links_page_is_not_skipped(resolve, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", servers.unreachable_url())
    with pytest.raises(RemoteError, match=r"local: .* failed after 6 attempts"):
        resolve(variant="cu130")


def test_a_failing_companions_page_is_not_skipped(index, pypi, serve, resolve):
    make_wheel(pypi.root, "torchdata", requires=["torch"])
    shaky = serve(lambda request: Reply(500) if "torchdata" in request.path else index(request))
    with pytest.raises(RemoteError, match="torchdata/ failed after"):
        resolve(variant="cu130", companions=("torchdata",), torch_index_url=shaky.url)


def test_a_cached_page_serves_only_offline_and_with_a_warning(index, resolve, monkeypatch, capsys):
    resolve(variant="cu130")
    index.server.stop()
    with pytest.raises(RemoteError):
        resolve(variant="cu130")
    monkeypatch.setenv("TORCHSHIP_OFFLINE", "1")
    assert resolve(variant="cu130").source == "index"
    assert "warning: --offline is set, so an earlier copy" in capsys.readouterr().err
