"""Broken settings and replies are explained. The runner fails a test at any traceback."""

import json

import pytest

from support.identity import GitHub, Sigstore
from support.servers import Reply
from support.wheels import make_wheel

JSON_PAGE = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
DEEP = "[" * 100_000


def page(**fields):
    file = {"filename": "demo-1.0-py3-none-any.whl", "url": "x.whl", "hashes": {}, **fields}
    body = {"meta": {"api-version": "1.1"}, "name": "demo", "files": [file]}
    return Reply(200, json.dumps(body), JSON_PAGE)


@pytest.fixture(autouse=True)
def wheel(dist):
    return make_wheel(dist)


@pytest.fixture
def spoil(pypi, serve):
    """The upload address of a server that gives this reply to paths that hold `part`."""

    def start(part, reply):
        return f"{serve(lambda r: reply if part in r.path else pypi(r)).url}/legacy/"

    return start


@pytest.fixture
def trusted(pypi, serve, actions):
    pypi.github = GitHub()
    pypi.env = actions.env(ref="refs/tags/v1.0", **pypi.github.env(serve(pypi.github).url))


@pytest.mark.parametrize(
    "reply",
    [
        Reply(302, headers={"Location": "http://[broken"}),
        Reply(302, headers={"Location": "http://127.0.0.1:port/"}),
        Reply(302, headers={"Location": "/simple/demo/"}),
        Reply(503, headers={"Retry-After": "soon"}),
        Reply(503, headers={"Retry-After": "9" * 500}),
        Reply(200, "<a>", {"Content-Type": "nonsense"}),
        Reply(200, DEEP, JSON_PAGE),
        Reply(200, "[]", JSON_PAGE),
        page(url="no-such-scheme:x.whl"),
    ],
)
def test_a_broken_reply_of_the_index(upload, pypi, spoil, reply):
    assert "fix: " in upload(pypi, url=spoil("/simple/demo/", reply), expect=5).stderr
    assert pypi.attempts == []


@pytest.mark.parametrize(
    ("fields", "said"),
    [({"upload-time": "0001-01-01T00:00:00+05:00"}, "days old"), ({"size": 10**400}, "limit")],
)
def test_absurd_figures_of_the_index(upload, pypi, spoil, fields, said):
    reply = page(filename="demo-1.0.tar.gz", **fields)
    assert said in upload(pypi, url=spoil("/simple/demo/", reply), expect=4).stderr


@pytest.mark.parametrize(
    "reply", [Reply(400, f"&#{'9' * 5000};"), Reply(307, headers={"Location": "http://[broken"})]
)
def test_a_broken_reply_to_an_upload(upload, pypi, spoil, reply):
    assert "fix: " in upload(pypi, url=spoil("/legacy/", reply), expect=5).stderr


@pytest.mark.parametrize(
    ("part", "reply"),
    [
        ("audience", Reply(200, DEEP)),
        ("mint-token", Reply(422, '{"errors": 5}')),
        ("mint-token", Reply(200, r'{"token": "\ud800"}')),
    ],
)
def test_a_broken_reply_in_trusted_publishing(upload, pypi, trusted, spoil, part, reply):
    assert "fix: " in upload(pypi, url=spoil(part, reply), expect=5).stderr


def test_an_absurd_expiry_is_ignored(upload, pypi, trusted, spoil):
    reply = Reply(200, json.dumps({"token": pypi.token, "expires": 10**400}))
    upload(pypi, url=spoil("mint-token", reply))
    assert len(pypi.files) == 1


def test_a_broken_source_of_identity_tokens(upload, pypi, trusted, serve):
    name = "ACTIONS_ID_TOKEN_REQUEST_URL"
    assert name in upload(pypi, env={name: "http://[broken"}, expect=2).stderr
    broken = serve(lambda _: Reply(200, r'{"value": "\ud800"}')).url
    assert "no identity token" in upload(pypi, env={name: broken}, expect=5).output


@pytest.mark.parametrize("reply", [None, Reply(200, "[]")])
def test_a_broken_sigstore(upload, pypi, trusted, serve, tmp_path, reply):
    config = Sigstore(pypi.github).trust_config(serve(lambda _: reply).url)
    (tmp_path / "trust.json").write_text(config)
    log = upload(pypi, "--sigstore-trust-config=trust.json", expect=5).output
    assert "Sigstore could not sign" in log


def test_a_broken_address_is_refused_before_anything_is_sent(upload, add, pypi, folder_index):
    assert "index-url" in upload(pypi, "--index-url=http://[broken", expect=2).stderr
    assert "not an address" in add(folder_index, "--base-url=http://[broken", expect=2).stderr
    assert "cannot be written" in add(folder_index, "--to=~no-such-user/whl", expect=2).stderr
    assert pypi.attempts == folder_index.paths() == []
