"""The user's requirements beside a torch, with real uv, git and a stand-in index."""

import hashlib
import os
import subprocess

import pytest
from uv import find_uv_bin

from support import projects
from support.git_host import write_site
from support.servers import Reply
from support.torch_index import make_torch
from support.wheels import make_wheel
from torchship.core.errors import NoMatchError, TorchshipError
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform
from torchship.provision import requirements
from torchship.provision import torch_packages as torches
from torchship.provision.requirements import Request
from torchship.pytorch.commands import TorchOptions

# A backend that needs nothing from an index. `built` is what its code leaves in the package.
BACKEND = """\
import os, zipfile
built = ""
{code}
def build_wheel(folder, config_settings=None, metadata_directory=None, more={{}}):
    members = {{
        "{name}-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n",
        "{name}-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n",
        "{name}-1.dist-info/RECORD": "",
        "{name}.txt": f"{{built}} {{config_settings or ''}}".strip(),
        **more,
    }}
    with zipfile.ZipFile(f"{{folder}}/{name}-1-py3-none-any.whl", "w") as wheel:
        for name, text in members.items():
            wheel.writestr(name, text)
    return "{name}-1-py3-none-any.whl"
def build_editable(folder, config_settings=None, metadata_directory=None):
    return build_wheel(folder, more={{"{name}.pth": os.getcwd()}})
"""


def source_package(folder, name, code="", requires=()):
    system = f"[build-system]\nrequires = {list(requires)}\n"
    system += "build-backend = 'backend'\nbackend-path = ['.']\n"
    backend = BACKEND.format(name=name, code=code)
    return write_site(folder, {"pyproject.toml": system, "backend.py": backend})


@pytest.fixture
def environment(prefix):
    return Environment(prefix)


@pytest.fixture
def put_torch(index, environment, resolve):
    def run(version):
        index.add_torch(f"{version}+cpu")
        torch = resolve(version, python=str(environment.python_version))
        options = TorchOptions(torch_index_url=index.url)
        torches.install(environment, torch, Platform.host(), options)

    run("2.13.0")
    return run


@pytest.fixture
def project(tmp_path):
    return write_site(tmp_path / "my projèct", {"pyproject.toml": ""})


@pytest.fixture
def require(put_torch, environment, index, project):
    def run(text, **more):
        write_site(project, {"lists/r.txt": text})
        request = Request(files=[project / "lists/r.txt"], **more)
        options = TorchOptions(torch_index_url=index.url)
        requirements.install(
            environment, Platform.host(), request, options, what="Installing", cwd=project
        )
        return environment.installed()

    return run


def test_lines_on_torch_and_on_the_project_yield(require, pypi, project, tmp_path, capsys):
    for version in ("1.0", "2.0"):
        make_wheel(pypi.root, "tool", version)
    other = make_torch(pypi.root, "2.9.1")
    wheel = make_wheel(tmp_path / "dist", requires=["torch", "tool; extra == 'docs'"])
    write_site(project, {"lists/more.txt": other.as_uri(), "lists/c.txt": "torch<2\ntool<2"})
    text = "torch==2.9.1 --index-url http://unused.invalid\n-r more.txt\n-c c.txt\n-e .[docs]"
    found = require(text, wheels={"demo": wheel})
    assert found == {"torch": "2.13.0+cpu", "tool": "1.0", "demo": "1.0"}
    said = " ".join(capsys.readouterr().err.split())
    for place in ("r.txt:1", "more.txt:1", "c.txt:1"):
        assert f"{place}: Using torch 2.13.0+cpu in place of" in said
    make_wheel(pypi.root, "strict", requires=["torch==2.9.1"])
    with pytest.raises(NoMatchError):
        require("strict\n-c c.txt")


def test_every_index_and_folder_is_searched(require, index, pypi, project, serve, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    make_wheel(index.folder("extra"), "tool", "1.0")
    make_wheel(index.folder("extra"), "rare")
    make_wheel(pypi.root, "tool", "2.0")
    near = make_wheel(project / "lists/wheels", "near")
    broken = serve(lambda request: Reply(500)).url
    sources = f"--extra-index-url {index.url}/extra\n-f wheels\n-f gone\n-f {broken}/links\n"
    with pytest.raises(TorchshipError, match="Hash mismatch"):
        require(f"{sources}near==1.0 --hash=sha256:{'0' * 64}")
    digest = hashlib.sha256(near.read_bytes()).hexdigest()
    found = require(f"{sources}tool\nrare\nnear==1.0 --hash=sha256:{digest}")
    assert (found["tool"], found["rare"], found["near"]) == ("2.0", "1.0", "1.0")
    make_wheel(index.folder("extra"), "own")
    assert "own" in require(f"-i {index.url}/extra\nown")


def test_an_editable_git_line_is_cloned(require, environment, tmp_path):
    repository = source_package(tmp_path / "theme/sub", "theme").parent
    projects.git(projects.committed(repository), "tag", "v1")
    assert "theme" in require(f"-e git+{repository.as_uri()}@v1#egg=theme&subdirectory=sub")
    assert os.path.isfile((environment.site_packages / "theme.pth").read_text() + "/backend.py")
    assert environment.origins()["theme"].startswith("commit ")


@pytest.mark.parametrize("declared", [[], ["torch>=2"]])
def test_a_source_package_is_built_on_this_torch(
    require, put_torch, environment, pypi, project, declared
):
    make_torch(pypi.root, "2.14.0")
    source_package(project / "ext", "ext", "import torch; built = torch.__version__", declared)
    built = environment.site_packages / "ext.txt"
    require("./ext --config-settings fast=yes")
    assert built.read_text() == "2.13.0+cpu {'fast': 'yes'}"
    put_torch("2.12.0")
    require("./ext --config-settings fast=yes", arguments=["--reinstall-package=ext"])
    assert built.read_text().startswith("2.12.0+cpu")


@pytest.mark.parametrize("line", ["torchvision", "torchvision==0.1", "models[all]"])
def test_torchvision_becomes_a_companion(require, put_torch, environment, index, pypi, line):
    for folder, label in ((pypi.root, ""), (index.folder(), "+cpu")):
        make_wheel(folder, "torchvision", f"0.28.0{label}", requires=["torch==2.13.0", "pillow"])
    make_wheel(pypi.root, "pillow")
    make_wheel(pypi.root, "models", requires=["layers; extra == 'all'"])
    make_wheel(pypi.root, "layers", requires=["torchvision>=0.20"])
    found = require(line)
    assert (found["torchvision"], found["pillow"]) == ("0.28.0+cpu", "1.0")
    put_torch("2.12.0")
    assert "torchvision" not in environment.installed()
    with pytest.raises(NoMatchError, match=r"(?s)requires torchvision.*--companions torchvision"):
        require(line)


def test_uvs_lock_holds_versions_and_installs_nothing(
    require, environment, pypi, project, tmp_path
):
    make_torch(pypi.root, "2.9.1")
    for name in ("tool", "unused"):
        make_wheel(pypi.root, name, "1.0")
    stated = 'name = "demo"\nversion = "1"\ndependencies = ["torch", "tool", "unused"]'
    write_site(project, {"pyproject.toml": f"[project]\n{stated}\n"})
    lock = [find_uv_bin(), "lock", "--no-config", "--no-cache", "--no-index", "-f", pypi.root]
    subprocess.run([*lock, "--python", environment.python], cwd=project, check=True)
    make_wheel(pypi.root, "tool", "2.0")
    wheel = make_wheel(tmp_path / "dist", requires=["torch", "tool"])
    found = require("-r ../uv.lock", wheels={"demo": wheel})
    assert found == {"torch": "2.13.0+cpu", "tool": "1.0", "demo": "1.0"}


@pytest.mark.parametrize(
    "text", ["", "version = 2\npackage = []", "version = 1\npackage = [1]", "conflicts = [1]", "["]
)
def test_a_lock_that_cannot_be_followed_is_refused(require, project, text):
    write_site(project, {"uv.lock": text})
    with pytest.raises(TorchshipError, match=r"uv\.lock"):
        require("-r ../uv.lock")
