"""The two policies of the index client."""

import pytest

from support.servers import Reply
from torchship.core.errors import RemoteError
from torchship.core.simple_index import IndexClient
from torchship.core.url import Url

WHEEL = "demo-1.0+cpu-py3-none-any.whl"
PAGE = f'<a href="../../{WHEEL}">{WHEEL}</a>'


def page(_):
    return Reply(200, PAGE, headers={"Content-Type": "text/html"})


@pytest.mark.parametrize("strict", [True, False])
def test_a_login_stays_with_its_host(serve, strict):
    other = serve(page)
    own = serve(lambda _: Reply(302, headers={"Location": f"{other.url}/demo/"}))
    url = Url.parse(f"{own.url}/").with_login("me", "pässword-€")
    client = IndexClient(strict=strict)
    client.learn(url)
    found = client.project_page(url, "demo")
    assert own.requests[0].headers["Authorization"] == url.authorization
    assert (found is None) == strict
    assert [each.headers.get("Authorization") for each in other.requests] == [None] * (not strict)
    assert client.with_credentials(other.url) == other.url


def test_403_is_no_page_only_if_so_told(serve):
    url = Url.parse(f"{serve(lambda _: Reply(403)).url}/")
    assert IndexClient(absent=(403,)).project_page(url, "demo") is None
    with pytest.raises(RemoteError, match="HTTP 403"):
        IndexClient().project_page(url, "demo")


def test_a_folder_is_read_as_a_server_is(serve, tmp_path):
    (tmp_path / "cpu/demo").mkdir(parents=True)
    (tmp_path / "cpu/demo/index.html").write_text(PAGE)
    for index in (tmp_path, Url.parse(f"{serve(page).url}/")):
        (link,) = IndexClient().project_page(index, "demo", "cpu/").packages
        assert link.filename == WHEEL
    assert IndexClient().project_page(tmp_path, "other") is None
