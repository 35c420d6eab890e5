"""Requirements that are folders, files and addresses: fresh, never an index's, and never leaked."""

import os
import subprocess
import sys

import pytest

from support import folders, projects, servers
from support.git_host import write_site
from support.indexes import installer_environment
from support.torch_index import TorchIndex
from torchship.core import cache
from torchship.core.errors import NoMatchError
from torchship.environment import installer
from torchship.environment.prefix import Environment
from torchship.environment.spec import PipSection, Spec
from torchship.model.cell import Platform
from torchship.provision import Needs, build_requirements, requirements
from torchship.provision.request import Request
from torchship.pytorch.commands import TorchOptions

REAL_INDEX = installer.default_index()
TOKEN = "dummy0token1for2loopback3only"


@pytest.fixture
def project(tmp_path, pypi):
    folders.released(pypi.root, "tsx-core", "index")
    folders.package(tmp_path / "a project/core", "tsx-core", says="first")
    return tmp_path / "a project"


@pytest.fixture
def install(project):
    def run(prefix, *lines, **more):
        request, environment = Request(lines={"lines": lines}, **more), Environment(prefix)
        requirements.install(
            environment, Platform.host(), request, TorchOptions(), what="Installing", cwd=project
        )
        return folders.said(prefix)

    return run


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "line",
    [
        slow("./core"),
        slow("-e ./core"),
        slow("tsx-core @ {project}/core"),
        slow("./needs-it"),
        "./builds-with-it",
    ],
)
def test_a_folder_is_built_as_it_is_now_as_by_pip(install, new_prefix, project, pypi, line):
    core = f"tsx-core @ {project.as_uri()}/core"
    folders.package(project / "needs-it", "tsx-user", needs=[core])
    folders.package(project / "builds-with-it", "tsx-user", needs=[core], reads=[core])
    line, kept = line.format(project=project.as_uri()), new_prefix("kept")
    assert install(kept, line)["tsx-core"] == "first"
    (project / "core/says").write_text("second")
    found = install(new_prefix("new"), line)
    assert all("first" not in text for text in found.values())
    assert install(kept, line) == found

    (project / "r.txt").write_text(line)
    by_pip = new_prefix("by pip")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        by_pip / "bin/python",
        "install",
        "-qr",
        "r.txt",
    ]
    subprocess.run(pip, cwd=project, env=installer_environment(pypi.url), check=True)
    assert folders.said(by_pip) == found
    assert found["tsx-core"] == "second"


def test_a_folder_is_built_once_in_a_run_and_afresh_when_offline(
    install, prefix, project, monkeypatch
):
    install(prefix, "./core")
    install(prefix, "./core", again=True)
    assert (project / "core/builds").read_text() == "x"
    (project / "core/says").write_text("second")
    assert install(prefix, "tsx-core") == {"tsx-core": "first"}
    assert install(prefix, "./core", again=True) == {"tsx-core": "second"}
    (project / "core/says").write_text("third")
    install(prefix)
    for old in cache.UV.folder().glob("sdists-v*/path/*/*/"):
        os.utime(old, (0, 0))
    monkeypatch.setenv("TORCHSHIP_OFFLINE", "1")
    assert install(prefix, "./core", again=True) == {"tsx-core": "third"}
    assert [p.read_text() for p in cache.UV.folder().glob("archive-v*/*/*.txt")] == ["third"]


@pytest.mark.slow
def test_setuptools_compiles_a_folder_again_after_a_header_has_changed(
    install, prefix, project, monkeypatch
):
    monkeypatch.setenv("PIP_INDEX_URL", REAL_INDEX)
    setup = "from setuptools import *\nsetup(name='tsx-ops', ext_modules=[Extension('o', ['o.c'])])"
    write_site(project / "ops", {"setup.py": setup, "o.c": '#include "o.h"\nchar *text = TEXT;'})
    for text in ("the first text", "the second text"):
        (project / "ops/o.h").write_text(f'#define TEXT "{text}"')
        install(prefix, "./ops")
        assert text.encode() in next(Environment(prefix).site_packages.glob("o.*.so")).read_bytes()


@pytest.mark.parametrize("form", ["tsx-core @ git+{}@main", slow("-e git+{}@main#egg=tsx-core")])
def test_a_branch_is_followed(install, prefix, project, form):
    core = projects.committed(project / "core")
    projects.git(core, "branch", "-M", "main")
    assert install(prefix, form.format(core.as_uri())) == {"tsx-core": "first"}
    (core / "says").write_text("second")
    projects.git(core, "commit", "-qam", "Go on")
    assert install(prefix, form.format(core.as_uri())) == {"tsx-core": "second"}


@pytest.mark.parametrize(
    ("lines", "origin"),
    [
        (["./core", "tsx-tool"], "first"),
        slow(["-e ./core"], "first"),
        slow(["-c limits.txt"], "first"),
        (["./points-to-it"], "first"),
        (["files/tsx_core-1-py3-none-any.whl"], "file"),
        (["-f files", "tsx-core==1"], "file"),
        (["--no-index", "-f files"], "file"),
        (["tsx-core<2", "./not-made-yet"], "index"),
    ],
)
def test_what_a_later_install_supplies_is_not_preceded(
    install, prefix, project, tmp_path, lines, origin
):
    folders.released(project / "files", "tsx-core", "file", "1")
    (project / "limits.txt").write_text(f"tsx-core @ {project.as_uri()}/core")
    more = "[tool.uv.sources]\ntsx-core.path = '../core'"
    folders.package(project / "points-to-it", "tsx-tool", needs=["tsx-core"], more=more)
    wheel = folders.released(tmp_path / "dist", "tsx-app", "wheel", requires=["tsx-core"])
    found = install(prefix, wheels={"tsx-app": wheel}, others=Request(lines={"later": lines}))
    assert found == {"tsx-app": "wheel", "tsx-core": origin}


def test_the_build_of_a_folder_takes_what_another_install_supplies(install, prefix, project):
    folders.package(project / "user", "tsx-user", reads=["tsx-core"])
    found = install(prefix, "-e ./user", others=Request(lines={"tests": ["./core"]}))
    assert found == {"tsx-user": "folder+first"}


def test_the_pip_section_and_the_build_keep_what_the_other_supplies(install, new_prefix, project):
    def section(prefix, line, *for_the_build):
        pip = PipSection((line,), project / "ci")
        spec = Spec(python=None, platform=Platform.host(), pip=pip)
        later = {"project": project, "build_requirements": for_the_build}
        needs = Needs(spec=spec, sources=TorchOptions(), **later)
        build_requirements.install_pip_section(needs, Environment(prefix))
        return folders.said(prefix)

    assert section(new_prefix("a"), "tsx-core", "./core") == {"tsx-core": "first"}
    prefix = new_prefix("b")
    assert section(prefix, "../core") == {"tsx-core": "first"}
    with pytest.raises(NoMatchError):
        install(prefix, "tsx-core>=5")
    assert section(prefix, "tsx-core>=5") == {"tsx-core": "index"}


@pytest.mark.parametrize(
    "line",
    [
        "{open}/tsx_core-1-py3-none-any.whl?token=${{TOKEN}}",
        "-f {open}/tsx-core/?t=${{TOKEN}}\ntsx-core==1",
        "-i {open}/${{TOKEN}}\ntsx-core",
        "tsx-core @ {login}/tsx_core-1-py3-none-any.whl",
        slow("-i {login}\ntsx-core"),
        "./names-it",
        slow("tsx-core @ git+{open}/${{TOKEN}}/core/.git"),
        slow("tsx-core @ git+{login}/core/.git"),
        "-e git+{open}/${{TOKEN}}/core/.git#egg=tsx-core",
        slow("-e git+{login}/core/.git#egg=tsx-core"),
    ],
)
def test_a_secret_in_an_address_is_stored_nowhere(
    install, prefix, project, serve, tmp_path, monkeypatch, capsys, line
):
    index, static = TorchIndex(tmp_path / "own", missing=404), servers.folder(project)
    folders.released(index.root, "tsx-core", "first", "1")
    if "git+" in line:
        projects.git(projects.committed(project / "core"), "update-server-info")

    def answer(request):
        request.path = request.path.removeprefix(f"/{TOKEN}")
        return (static if "/.git" in request.path else index)(request)

    server = serve(answer)
    address = f"{server.url}/tsx_core-1-py3-none-any.whl?token=${{TOKEN}}"
    folders.package(project / "names-it", "tsx-user", needs=[f"tsx-core @ {address}"])
    monkeypatch.setenv("TOKEN", TOKEN)
    login = server.url.replace("://", "://user:${TOKEN}@")

    assert install(prefix, line.format(open=server.url, login=login))["tsx-core"] == "first"

    stored = [path for top in (prefix, cache.root()) for path in top.rglob("*") if path.is_file()]
    assert [path for path in stored if TOKEN.encode() in path.read_bytes()] == []
    assert TOKEN not in capsys.readouterr().err
