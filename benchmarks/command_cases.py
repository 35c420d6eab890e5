"""The inputs of benchmarks/commands.py. Each case makes its files and returns the options."""

import contextlib
import functools
import json
import os
import subprocess
from pathlib import Path

from maintenance import ROOT
from support import binaries, cli, nightlies, projects, servers
from support.github_api import GitHubApi
from support.installed import Installed
from support.torch_index import TorchIndex
from support.torch_source import TorchSource
from support.warehouse import Warehouse
from support.wheels import make_wheel
from torchship.core import stored
from torchship.regression.finding import Finding
from torchship.testing import results

PYTHON = {"python-version": "3.11"}
PYTHONS = "3.10,3.11,3.12,3.13,3.14"
PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "demo"
version = "1.0"
dependencies = ["torch"]
[tool.setuptools.packages.find]
include = ["demo*"]
[tool.torchship]
local-label = "torch"
"""
JOB = """\
  job{0}:
    runs-on: ${{{{ matrix.os }}}}
    strategy:
      matrix:
        os: [ubuntu-latest, macos-14, windows-2022]
        python: ["3.10", "3.11", "3.12", "3.13"]
        torch: ["2.12.0", "2.13.0"]
    steps:
    - uses: actions/setup-python@v5
      with: {{python-version: "${{{{ matrix.python }}}}"}}
    - run: pip install torch==${{{{ matrix.torch }}}} numpy pytest
    - run: python -m build --wheel
    - run: pytest tests/test_{0}.py
"""


class Inputs(contextlib.ExitStack):
    """A folder to run in, and the servers on loopback. `times` multiplies each usual size."""

    def __init__(self, root, times):
        super().__init__()
        self.root, self.folder, self.times = root, root / "work", times
        self.folder.mkdir()
        self.index = TorchIndex(root / "whl")
        self.index.add_torch("2.13.0+cpu")
        self.env = {
            "TORCHSHIP_TORCH_INDEX_URL": self.serve(self.index).url,
            "TORCHSHIP_TORCH_SOURCES": "index",
            "GITHUB_API_URL": servers.unreachable_url(),
            # The pauses that GitHub asks for would hide everything else.
            "TORCHSHIP_RETRY_DELAY": "0.01",
        }

    def serve(self, handle):
        server = servers.Server(handle)
        self.callback(server.stop)
        return server

    def usual(self, count):
        return range(count * self.times)

    def run(self, *arguments):
        """The outputs of a command that prepares the timed one."""
        argv = [ROOT / "scripts/run", arguments[0], "--json", *arguments[1:]]
        env = os.environ | self.env
        done = subprocess.run(argv, cwd=self.folder, env=env, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return json.loads(done.stdout)

    def modules(self):
        text = "".join(f"def f{n}(x):\n    return x + {n}\n" for n in range(50))
        names = (f"demo/p{n // 20}/m{n}.py" for n in self.usual(200))
        return {"demo/__init__.py": "", **dict.fromkeys(names, text)}

    def project(self, more=()):
        """A library of 200 modules and 20 files of tests, with 4 kB of other tools' settings."""
        tables = "".join(f"[tool.t{n}]\n# Why.\nlist = ['a', 'b']\n" for n in self.usual(100))
        tests = {f"tests/test_{n}.py": "import demo\ndef test(): pass\n" for n in self.usual(20)}
        files = {"pyproject.toml": PYPROJECT + tables, **self.modules(), **tests, **dict(more)}
        projects.committed(projects.write(self.folder, files))
        return {}

    def wheel(self):
        return make_wheel(self.root / "wheels", files=self.modules(), requires=["torch"])

    def packages(self):
        for n in self.usual(4):
            make_wheel(self.root / "dist", f"tsx-demo{n}")
        return {"packages-dir": self.root / "dist"}

    def prefix(self, torch=True):
        prefix = self.root / "prefix"
        self.run("setup-conda", "--python-version=3.11", "--compiler=none", f"--prefix={prefix}")
        if torch:
            self.run("install-pytorch", f"--prefix={prefix}")
        return {"prefix": prefix}

    def venv(self):
        made = Installed.venv(self.root / "venv").with_torch()
        for n in self.usual(30):
            made.add(f"tsx-{n}", {f"tsx_{n}/m{m}.py": "" for m in range(20)})
        return {"prefix": made.prefix}

    def axes(self):
        """Five Pythons for each of two torches."""
        torches = [f"2.{13 + n}.0" for n in self.usual(2)]
        for each in torches:
            self.index.add_torch(f"{each}+cpu")
        self.project({"setup.py": projects.SETUP, "core.cpp": ""})
        return {"python-version": PYTHONS, "torch-version": ",".join(torches)}

    @functools.cached_property
    def rows(self):
        flags = (f"--{name}={value}" for name, value in self.axes().items())
        return self.run("generate-matrix", *flags)["matrix"]["include"]

    def matrix(self):
        return {"matrix": json.dumps({"include": self.rows}, separators=(",", ":"))}

    def cell(self):
        return {"cell": json.dumps(self.rows[1])}

    def github(self):
        """An API whose repository has 20 releases and 20 issues."""
        api = GitHubApi(self.serve)
        api.statuses = ["succeed"]
        for n in self.usual(20):
            api.add(f"v0.{n}")
            api.add_issue(f"Issue {n}")
        api.tags.add("v1.0")
        self.env |= {**cli.Actions(self.root).env(), **api.env, **api.identity}
        return {}

    def source(self):
        source = TorchSource(self.root / "source")
        for n in self.usual(10):
            source.git("tag", f"v1.{n}.0")
        return {"repository": source.url, "ref": "main", **PYTHON}


def bisect(i):
    days = i.usual(4)
    for day in days:
        nightlies.stub(i.index.folder("cpu", "nightly"), day)
    return {
        **PYTHON,
        "good": nightlies.version(0),
        "bad": nightlies.version(days[-1]),
        "command": "python -c 'import torch; assert torch.DAY < 2'",
        "torch-repository": i.root / "none",
        "state-dir": i.root / "state",
    }


def build_docs(i):
    pages = {f"docs/pages/{n}.html": "<html></html>" for n in ("index", *i.usual(100))}
    return i.project(pages) | {**PYTHON, "docs-command": 'cp -r docs/pages/. "$TORCHSHIP_SITE_DIR"'}


def cache(i):
    projects.write(i.root / "cache", {f"ccache/{n % 256}/{n}": "x" for n in i.usual(2000)})
    (i.root / "cache/launcher").symlink_to(Path(os.environ["TORCHSHIP_CACHE_DIR"], "launcher"))
    return {"cache-dir": i.root / "cache"}


def deploy_docs(i):
    projects.write(i.root / "site", {f"{n}.html": f"<p>{n}" for n in ("index", *i.usual(100))})
    projects.git(i.root, "init", "--quiet", "--bare", "remote")
    return {"folder": i.root / "site", "repository": (i.root / "remote").as_uri()}


def find_release(i):
    i.project()
    for n in i.usual(30):
        projects.git(i.folder, "tag", f"v1.{n}")
    return {"release": "latest"}


def gate(i):
    flags = ("--stage=build", "--status=success", "--output-dir=first")
    row = json.dumps({"name": "CELL", "artifact_name": "wheel-CELL"})
    text = (i.folder / i.run("record-cell", f"--cell={row}", *flags)["file"]).read_text()
    names = [f"py{n}" for n in i.usual(20)]
    projects.write(i.folder, {f"records/{n}.json": text.replace("CELL", n) for n in names})
    expected = "\n".join(f"wheel-{name}" for name in names)
    return {"needs": "build=success", "records": "records", "expected": expected}


def init(i):
    jobs = "on: push\njobs:\n" + "".join(map(JOB.format, range(4)))
    return i.project({f".github/workflows/{n}.yml": jobs for n in i.usual(10)})


def keep_alive(i):
    api = i.serve(lambda request: servers.Reply(body='{"state": "active"}'))
    i.github()
    i.env["GITHUB_API_URL"] = api.url
    return {"workflow": "wheels.yml"}


def publish_pypi(i):
    url = i.serve(Warehouse()).url
    i.env["TORCHSHIP_TOKEN"] = Warehouse.token
    addresses = {"repository-url": f"{url}/legacy/", "index-url": f"{url}/simple/"}
    return i.packages() | addresses | {"attestations": "false"}


def repair_wheel(i):
    files = {**i.modules(), "demo/libdemo.so": binaries.library()}
    wheel = make_wheel(i.root / "wheels", tag="cp311-cp311-linux_x86_64", files=files)
    return {"wheels": wheel, "built-against": Installed.venv(i.root / "venv").with_torch().prefix}


def report_nightly(i):
    bad, output = nightlies.version(1), "assert 1 == 2\n" * len(i.usual(50))
    finding = Finding(status="found", cell="cpu", bad=bad, first_bad=bad, output=output)
    (i.folder / "report.json").write_text(json.dumps(stored.dump(finding)))
    return i.github() | {"report-file": "report.json"}


def report_tests(i):
    """Four shards of 500 tests."""

    for shard in i.usual(4):
        cases = [results.Case(f"tests/test_{shard}.py::test_{n}", "passed") for n in range(500)]
        text = json.dumps(stored.dump(results.Results(cases=cases)))
        projects.write(i.folder, {f"shards/{shard}/{results.FILE_NAME}": text})
    return {"results": "shards", "output-dir": "merged"}


def plan_tests(i):
    return i.project() | {"test-shards": json.dumps([{"name": f"s{n}"} for n in i.usual(8)])}


# These have no input that grows, or another benchmark has them at size.
SIZED_ELSEWHERE = {
    *("completion", "schema", "keep-alive", "deploy-pages", "exec", "setup-conda"),
    *("build-pytorch", "dev"),
}
CASES = {
    "audit-wheel": lambda i: {"wheels": i.wheel()},
    "bisect": bisect,
    "build-docs": build_docs,
    "build-pytorch": lambda i: i.source() | {"required-space": 0},
    "build-sdist": lambda i: i.project() | PYTHON,
    "build-wheel": lambda i: i.project() | i.prefix(),
    "cache": cache,
    "carry-cache": lambda i: i.cell() | i.github() | {"step": "plan"},
    "completion": lambda i: {"shell": "bash"},
    "decide-publishing": lambda i: i.matrix(),
    "deploy-docs": deploy_docs,
    "deploy-pages": lambda i: i.github() | {"artifact-id": 1, "commit": "c" * 40},
    "dev": lambda i: i.project() | PYTHON | {"prefix": i.root / "prefix", "command": "true"},
    "doctor": lambda i: i.venv(),
    "exec": lambda i: i.prefix(torch=False) | {"command": "true"},
    "filter-matrix": lambda i: i.matrix() | {"exclude": "python_version:3.10"},
    "find-release": find_release,
    "gate": gate,
    "generate-matrix": lambda i: i.axes(),
    "init": init,
    "install-pytorch": lambda i: (
        i.axes() | i.prefix(torch=False) | {"torch-version": "2.13"} | PYTHON
    ),
    "keep-alive": keep_alive,
    "plan-test-cache": lambda i: i.cell() | {"test-cache-variables": "HF_HOME"},
    "plan-tests": plan_tests,
    "publish-index": lambda i: i.packages() | {"to": i.root / "index"},
    "publish-pypi": publish_pypi,
    "publish-release": lambda i: i.packages() | i.github() | {"tag": "v1.0"},
    "record-cell": lambda i: i.cell() | {"stage": "build", "status": "success", "output-dir": "r"},
    "repair-wheel": repair_wheel,
    "report-nightly": report_nightly,
    "report-tests": report_tests,
    "resolve-pytorch": lambda i: i.source(),
    "schema": lambda i: {},
    "setup-conda": lambda i: PYTHON | {"prefix": i.root / "prefix"},
    "system-info": lambda i: (
        i.venv() | {"ec2-endpoint": servers.unreachable_url(), "torch": "false"}
    ),
    "test-infra-cell": lambda i: i.cell() | {"repository": "acme/library"},
    "test-infra-plan": lambda i: i.matrix() | {"repository": "acme/library"},
    "test-wheel": lambda i: i.project() | PYTHON | {"wheels": i.wheel(), "test-command": "pytest"},
    "wheels": lambda i: i.project() | PYTHON | {"test-command": "pytest"},
}
