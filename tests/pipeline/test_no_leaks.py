"""Runs with secrets of each kind, and searches all that they leave, the cache included."""

import base64
import os
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from support import projects, servers
from support.servers import Reply
from support.torch_index import TorchIndex
from support.wheels import make_wheel

INDEX, EXPANDED, INHERITED, QUERY = (f"dummy{number}-5f2c9a71d3" for number in range(4))
TELL = """\
import os, pathlib, sys
print(os.environ["GIVEN"], os.environ["AWS_SECRET_ACCESS_KEY"])
near = [*pathlib.Path(sys.prefix).rglob("*"), *pathlib.Path(sys.prefix).parent.glob("*")]
readable = [str(os.environ).encode(), *(path.read_bytes() for path in near if path.is_file())]
if any(b"dummy0-" b"5f2c" in each for each in readable):
    sys.exit("The index's password can be read.")
"""
PROJECT = {
    "pyproject.toml": """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "torchship-made-up-leaky"
version = "1.0"
dependencies = ["torch"]
[tool.torchship]
python-version = "3.11"
torch-version = "2.13"
torch-sources = ["index"]
environment = { GIVEN = "${MINE}" }
test-environment = { GIVEN = "${MINE}" }
docs-environment = { GIVEN = "${MINE}" }
pre-script = "tell.py"
test-command = "python {project}/tell.py && echo so far so good && false"
docs-command = "python {project}/tell.py && echo so far so good && false"
""",
    "setup.py": "import setuptools\nsetuptools.setup(packages=['leaky'])\n",
    "leaky/__init__.py": "",
    "docs/index.md": "",
    "tell.py": TELL,
}


def contents(path):
    # The cache's trash is emptied in the background.
    with suppress(FileNotFoundError):
        yield path.read_bytes()
    if path.suffix == ".whl" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as wheel:
            yield from map(wheel.read, wheel.namelist())


@pytest.mark.slow
def test_a_failed_run_leaves_no_secret(torchship, serve, actions, tmp_path):
    index = TorchIndex(tmp_path / "index")
    index.add_torch("2.13.0+cpu")
    login = f"Basic {base64.b64encode(f'me:{INDEX}'.encode()).decode()}"
    private = serve(lambda r: index(r) if r.headers["Authorization"] == login else Reply(401))
    helper = make_wheel(tmp_path / "files", "torchship_made_up_helper", "1.0")
    address = f"{serve(servers.folder(helper.parent)).url}/{helper.name}?token=${{QUERY}}"
    lists = {"extra.txt": f"torchship-made-up-helper @ {address}\n"}
    project = projects.committed(projects.write(tmp_path / "project", PROJECT | lists))
    env = actions.env(
        TORCHSHIP_CACHE_DIR=tmp_path / "cache",
        TORCHSHIP_TORCH_INDEX_URL=private.url.replace("://", f"://me:{INDEX}@"),
        MINE=EXPANDED,
        AWS_SECRET_ACCESS_KEY=INHERITED,
        QUERY=QUERY,
    )
    both = [f"--{kind}requirements-files=extra.txt" for kind in ("", "test-")]
    for arguments in (
        ["wheels", *both, "--lock-file=lock.json", "--test-results-dir=results"],
        ["build-docs", "--docs-requirements-files=extra.txt"],
    ):
        result = torchship(*arguments, cwd=project, env=env, expect=1)
        assert "*** ***\nso far so good" in result.stderr, result.stderr
        (tmp_path / f"{arguments[0]}.log").write_text(result.output)

    walked = (*os.walk(tmp_path), *os.walk(actions.folder))
    left = [Path(folder, name) for folder, _, names in walked for name in names]
    assert {"lock.json", "junit.xml", "STEP_SUMMARY"} <= {path.name for path in left}
    leaks = [
        (secret, str(path.relative_to(tmp_path.parent)))
        for path in left
        for data in contents(path)
        for secret in (INDEX, login, EXPANDED, INHERITED, QUERY)
        if secret.encode() in data
    ]
    assert leaks == []
