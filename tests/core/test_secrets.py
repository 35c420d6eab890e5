"""What counts as a secret, how it is masked, and what the library's code inherits."""

import json
import os
import string
import sys
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.servers import Reply
from torchship.core import likely_secrets, process, redaction, secrets
from torchship.core.url import Url

TOKEN = "dummy-5f2c9a71d3e8"
TOKENS = st.text(string.ascii_letters + string.digits + "+/_-", min_size=24, max_size=60).filter(
    lambda text: len(set(text)) > 12
)


@pytest.fixture(autouse=True)
def _own_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", [])
    monkeypatch.setattr(redaction, "_suspected", set())
    monkeypatch.setattr(secrets, "_withheld", {})


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("AWS_SECRET_ACCESS_KEY", "/wJalr/dummy+K7MDENG", ""),
        ("HF_TOKEN", TOKEN, ""),
        ("PGPASSWORD", "hunter2", ""),
        ("npm_config_authtoken", TOKEN, ""),
        ("GITHUB_TOKEN", TOKEN, ""),
        ("GH_PAT", TOKEN, ""),
        ("DEPLOY_KEY", TOKEN, ""),
        ("ANYTHING", f"ghp_{'dummy' * 7}", ""),
        ("AUTHORIZATION", f"Bearer {TOKEN}", TOKEN),
        ("SSH_PRIVATE_KEY", f"first line\n{TOKEN}\n", TOKEN),
        ("DATABASE_URL", "postgres://me:p%40ssword@db.invalid/x", "p@ssword"),
        ("PIP_FIND_LINKS", f"wheels https://host.invalid/w?t={TOKEN}", TOKEN),
    ],
)
def test_an_inherited_secret_is_masked_and_stops_no_output(name, value, secret):
    likely_secrets.mask_in_variables({name: value})
    assert redaction.redact(f"got <{secret or value}>") == "got <***>"
    assert not redaction.holds_secret(value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKENIZERS_PARALLELISM", "disabled"),
        ("MAX_TOKENS", "1000000"),
        ("POSTGRES_PASSWORD", "test"),
        ("GOOGLE_APPLICATION_CREDENTIALS", os.path.abspath(__file__)),
        ("HF_TOKEN_PATH", "/no/such/file"),
        ("CACHE_KEY", "linux-x86_64"),
        ("PWD", "/home/somebody/a-long-project-name"),
        ("GIT_CONFIG_KEY_0", "remote.origin.url"),
        ("MODEL", "a-long-name-that-no-setting-expands"),
    ],
)
def test_other_inherited_variables_stay(name, value):
    likely_secrets.mask_in_variables({name: value})
    assert redaction.redact(value) == value


@pytest.mark.parametrize(
    ("key", "name", "value", "is_secret"),
    [
        ("X", "MINE", TOKEN, True),
        ("X", "MINE", "correcthorsebatterystaple", True),
        ("X", "MINE", "s3cr3t42", True),
        ("test-requirements", "MINE", TOKEN, True),
        ("DB_PASSWORD", "MINE", "hunter2", True),
        ("PATH", "PATH", os.defpath, False),
        ("X", "CONDA_PREFIX", "/opt/conda/envs/py311cu126abi3", False),
        ("X", "CFLAGS", "-O2 -fno-omit-frame-pointer -isystem include/third_party", False),
        ("X", "CC", "x86_64-conda-linux-gnu-cc", False),
        ("X", "GITHUB_SHA", "5f2c9a71d3" * 4, False),
        ("X", "MINE", "2.15.0.dev20260801+cu126", False),
        ("X", "MINE", "7.5;8.0;8.6;9.0+PTX", False),
        ("X", "MINE", "/data/not/mounted/here", False),
        ("X", "MINE", "https://mirror.invalid/simple", False),
        ("X", "MINE", "RelWithDebInfo", False),
        ("X", "MINE", "torchvision", False),
        ("X", "MINE", "linux-x86_64", False),
    ],
)
def test_what_a_setting_expands(monkeypatch, key, name, value, is_secret):
    monkeypatch.setenv(name, value)
    likely_secrets.mask_in_setting(key, f"a ${{{name}}} b")
    assert redaction.redact(value) == ("***" if is_secret else value)


@pytest.mark.parametrize(
    ("query", "masked"),
    [
        ("?token=abc&page=2#sha256=0", "?token=***&page=2#sha256=0"),
        ("?a=1&X-Amz-Signature=abc next", "?a=1&X-Amz-Signature=*** next"),
        ("?sv=2026-01-01&sig=a%2Bb'", "?sv=2026-01-01&sig=***'"),
        (f"?t={TOKEN}", "?t=***"),
        ("?key=a.b).", "?key=***)."),
        ("?token=${TOKEN}", ""),
        ("?state=open&design=1&name=demo-1.0-py3-none-any.whl", ""),
    ],
)
def test_a_query_is_masked_though_nobody_announced_it(query, masked):
    address = "https://host.invalid/x.whl"
    assert redaction.redact(address + query) == address + (masked or query)


@given(st.text(min_size=8).filter(lambda text: text.isprintable() and "*" not in text))
def test_each_spelling_is_masked(secret):
    redaction._secrets.clear()
    redaction.keep_secret(f"x{secret}x")
    for spelt in (repr(f"x{secret}x"), json.dumps(f"x{secret}x"), f"<x{quote(secret, safe='')}x>"):
        assert redaction.redact(spelt)[1:-1] == "***"


@given(TOKENS, st.integers(8, 20), st.integers(8, 20))
def test_what_is_left_of_a_shortened_secret_is_masked(secret, head, tail):
    redaction._secrets.clear()
    redaction.keep_secret(secret)
    assert redaction.redact(f"assert '{secret[:head]}...{secret[-tail:]}'") == "assert '***...***'"
    assert redaction.redact(f"{secret[-tail:]} and {secret[:head]}") == "*** and ***"


@given(st.text())
def test_no_value_is_an_error(value):
    likely_secrets.mask_in_variables({"A_KEY": value, "B": f"http://{value}"})
    assert not redaction.holds_secret(value)


def test_a_known_secret_stays_known():
    redaction.keep_secret(TOKEN)
    likely_secrets.mask_in_variables({"HF_TOKEN": TOKEN})
    assert redaction.holds_secret(TOKEN)


def test_a_secret_that_only_a_program_is_given_is_masked():
    code = "import os; print(os.environ['LATE_TOKEN'])"
    [line] = process.run([sys.executable, "-c", code], env={"LATE_TOKEN": TOKEN}).tail
    assert (line, redaction.redact(line)) == (TOKEN, "***")


OWN = {
    "TORCHSHIP_TORCH_INDEX_URL": f"https://me:{TOKEN}@mirror.invalid/whl",
    "TORCHSHIP_COMPILER_CACHE_URL": f"https://me:{TOKEN}@mirror.invalid/ccache",
    "TORCHSHIP_CONDA_MIRROR": f"https://me:{TOKEN}@mirror.invalid/conda",
    "TORCHSHIP_MISSING_FROM": f"https://me:{TOKEN}@mirror.invalid/simple",
    "TORCHSHIP_ANOTHER_URL": f"https://mirror.invalid/t/{TOKEN}/x?token={TOKEN}",
    "TORCHSHIP_INPUT_TORCH_INDEX_URL": f"https://me:{TOKEN}@mirror.invalid/whl",
    **dict.fromkeys(("TORCHSHIP_TOKEN", "TORCHSHIP_SSH_KEY", "TORCHSHIP_BUILD_SECRET"), TOKEN),
}


@given(st.text(string.printable, max_size=6))
def test_a_password_is_withheld_whatever_its_characters(monkeypatch, odd):
    monkeypatch.setenv(
        "TORCHSHIP_TORCH_INDEX_URL", f"https://me:dummy{odd}dummy@mirror.invalid/whl"
    )
    secrets.withhold()
    assert os.environ["TORCHSHIP_TORCH_INDEX_URL"] in ("https://mirror.invalid/whl", "")


def test_the_mirror_of_conda_forge_still_gets_its_password(torchship, serve, tmp_path):
    mirror = serve(lambda _: Reply(403))
    address = mirror.url.replace("://", f"://me:{TOKEN}@")
    env = {"TORCHSHIP_CONDA_MIRROR": address, "TORCHSHIP_CACHE_DIR": tmp_path / "cache"}
    torchship("setup-conda", "--prefix=env", "--python-version=3.11", env=env, expect=5)
    sent = {request.headers["Authorization"] for request in mirror.requests}
    assert sent == {Url.parse(address).authorization}


def test_exec_hands_on_no_password_of_ours(torchship):
    code = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = torchship("exec", "--prefix", sys.prefix, "--", "python", "-c", code, env=OWN)
    assert TOKEN not in seen.stdout
    assert seen.json["TORCHSHIP_TORCH_INDEX_URL"] == "https://mirror.invalid/whl"
    assert seen.json["TORCHSHIP_ANOTHER_URL"] == "https://mirror.invalid/x"


def test_nor_does_a_filter_script_get_one(torchship, tmp_path):
    arguments = ["--matrix", '{"include":[{"a":1}]}', "--script", "env > seen; cat"]
    torchship("filter-matrix", *arguments, env=OWN)
    seen = (tmp_path / "seen").read_text()
    assert "TORCHSHIP_TORCH_INDEX_URL=https://mirror.invalid/whl\n" in seen and TOKEN not in seen


def test_a_value_that_only_looks_secret_leaves_the_outputs_as_they_are(torchship, actions):
    matrix = '{"include":[{"db":"postgres","environment":{"A":"${MINE}"},"b":"' + TOKEN + '"}]}'
    env = actions.env(POSTGRES_PASSWORD="postgres", MINE=TOKEN)
    torchship("filter-matrix", "--matrix", matrix, env=env)
    assert actions.outputs["matrix"] == matrix
