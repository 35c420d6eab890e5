import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import servers
from support.servers import Reply
from support.torch_index import TorchIndex, nightly
from torchship.core.errors import BadInputError, NoMatchError
from torchship.torch_source import commit
from torchship.torch_source.commands import CommitOptions
from torchship.torch_source.commit import Ref, read_pin

PULL_REQUEST = Ref("name", "refs/pull/123/head")


def find(source, ref):
    return commit.find(CommitOptions(ref=ref, repository=source.url)).sha


def test_each_kind_of_ref(source):
    old = source.head
    source.git("tag", "--annotate", "--message", "Release", "v2.13.0")
    source.git("branch", "release/2.13")
    source.git("branch", "feature/main")
    source.git("update-ref", "refs/pull/123/head", old)
    tag_object = source.git("rev-parse", "v2.13.0")
    new = source.change()
    for ref in ("v2.13.0", "release/2.13", "#123", "123", old.upper(), tag_object):
        assert find(source, ref) == old, ref
    for ref in ("main", "HEAD", "refs/heads/main"):
        assert find(source, ref) == new, ref


def test_refs_that_name_no_commit_or_two(source):
    for ref in ("mian", "#9", "f" * 40):
        with pytest.raises(NoMatchError, match="has no"):
            find(source, ref)
    with pytest.raises(NoMatchError, match="all its 40 digits"):
        find(source, source.head[:8])
    source.git("tag", "main")
    source.change()
    with pytest.raises(BadInputError, match="refs/heads/main or refs/tags/main"):
        find(source, "main")


def test_a_pin_file_outranks_the_ref_while_it_exists(source, torchship, tmp_path):
    old, new = source.head, source.change()
    arguments = ["--repository", source.path, "--ref", "main", "--pin-file", ".torch_pin"]
    assert torchship("resolve-pytorch", *arguments).stdout == f"{new}\n"
    (tmp_path / ".torch_pin").write_text(old)
    assert torchship("resolve-pytorch", *arguments).stdout == f"{old}\n"


def test_a_failed_look_up_fails_the_step_with_no_output(torchship, actions):
    arguments = ["--repository", f"{servers.unreachable_url()}/pytorch.git", "--ref", "main"]
    result = torchship("resolve-pytorch", *arguments, env=actions.env(), expect=5)
    assert "git ls-remote" in result.stderr
    assert actions.outputs == {}


def test_the_token_goes_in_a_header_and_nowhere_else(source, torchship, serve):
    source.git("update-server-info")
    header = "Basic " + base64.b64encode(b"x-access-token:hunter2").decode()
    static = servers.folder(source.path)
    server = serve(lambda r: static(r) if r.headers["Authorization"] == header else Reply(403))
    arguments = ["resolve-pytorch", "--repository", f"{server.url}/.git", "--ref", "main"]
    assert "TORCHSHIP_REPOSITORY_TOKEN" in torchship(*arguments, expect=5).stderr
    result = torchship(*arguments, env={"TORCHSHIP_REPOSITORY_TOKEN": "hunter2"})
    assert result.stdout == f"{source.head}\n"
    assert "hunter2" not in result.output


def test_the_newest_nightly_tells_its_commit(torchship, serve, tmp_path):
    index = TorchIndex(tmp_path / "index")
    index.add_torch(f"{nightly(1)}+cpu", commit="a" * 40)
    index.add_torch(f"{nightly()}+cpu", commit="b" * 40)
    variables = {"TORCHSHIP_TORCH_INDEX_URL": serve(index).url, "TORCHSHIP_CACHE_DIR": tmp_path}
    found = torchship("resolve-pytorch", "--json", env=variables).json
    assert (found["commit"], found["ready"], found["ref"]) == ("b" * 40, True, nightly())
    assert (
        torchship("resolve-pytorch", "--ref", nightly(1), env=variables).stdout.strip() == "a" * 40
    )


@pytest.mark.parametrize(
    "content",
    [
        b"#123",
        b"\xef\xbb\xbf#123\r\n",
        "#123\n".encode("utf-16"),
        b"# until the fix lands\n\n  #123  # the fix\n",
        b"PR #123\n",
        b'"pull/123"\n',
        b"https://github.com/pytorch/pytorch/pull/123/files\n",
    ],
)
def test_pin_files_as_people_write_them(tmp_path, content):
    (tmp_path / "pin").write_bytes(content)
    assert read_pin(tmp_path / "pin") == PULL_REQUEST


@pytest.mark.parametrize(
    ("text", "line"), [("", None), ("# nothing\n", None), ("main\n#123\n", 2), ("\n--exec=x", 2)]
)
def test_bad_pin_files_name_the_line(tmp_path, text, line):
    (tmp_path / "pin").write_text(text)
    with pytest.raises(BadInputError) as caught:
        read_pin(tmp_path / "pin")
    assert (caught.value.file, caught.value.line) == (tmp_path / "pin", line)


@given(st.text() | st.text("-/#*.?[ aef019pul", max_size=12))
def test_a_ref_is_never_an_option_or_a_pattern(text):
    try:
        ref = Ref.parse(text)
    except BadInputError:
        return
    assert not ref.value.startswith("-")
    assert not set(ref.value) & set("*?[ \n")
    assert Ref.parse(str(ref)) == ref
