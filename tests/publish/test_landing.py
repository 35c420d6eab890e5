"""The landing page in a real browser, and its commands in a real shell."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from support import servers
from support.indexes import hashes, install, installer_environment, served, versions_in
from support.releases import make_built
from support.torch_index import make_torch
from support.wheels import make_wheel
from torchship.pytorch.commands import OFFICIAL_INDEX


def choose(page, **answers):
    for question, answer in answers.items():
        group = page.get_by_role("group", name=question, exact=True)
        group.get_by_role("button", name=answer, exact=True).click()
    return page.inner_text("#torch-command"), page.inner_text("#command")


def offered(page, question):
    return page.get_by_role("group", name=question, exact=True).locator("button").all_inner_texts()


def test_the_command_keeps_an_older_torch(add, folder_index, dist, page, pypi, serve, tmp_path):
    for minor in ("2.12", "2.13"):
        for variant in ("cpu", "cu130"):
            pins = [f"torch=={minor}.*", "helper"]
            make_built(dist, f"1.0+{variant}.torch{minor}", f"{minor}.0+{variant}", requires=pins)
    add(folder_index)
    pypi.hold(make_torch(tmp_path, "2.13.0"))
    pypi.hold(make_wheel(tmp_path, "helper"))
    older = make_torch(tmp_path, "2.12.1+cu130")
    # A public bucket answers 403 for what it lacks, such as the library's dependencies.
    host = serve(servers.folder(Path(folder_index.to).parent, missing=403))
    page.goto(f"{host.url}/whl/")

    for installer in ("pip", "uv pip"):
        torch_command, command = choose(
            page, torch="2.12", Compute="CUDA 13.0", Installer=installer
        )

        assert torch_command.startswith(f"{installer} install 'torch==2.12.*' --index-url https://")
        assert torch_command.endswith("/whl/cu130")
        prefix = tmp_path / installer.split()[0]
        venv.create(prefix, symlinks=True)
        (site,) = prefix.glob("lib/*/site-packages")
        install("uv", pypi.index_url, site, older)
        python = str(prefix / "bin/python")
        env = installer_environment(pypi.index_url) | {"PIP_PYTHON": python, "UV_PYTHON": python}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        subprocess.run(["sh", "-c", command], env=env, check=True)
        assert versions_in(site) == {
            "demo": "1.0+cu130.torch2.12",
            "helper": "1.0",
            "torch": "2.12.1+cu130",
        }


def test_only_what_exists_is_offered(add, folder_index, dist, page):
    def build(version, torch, python):
        make_built(dist, version, torch, tag=f"{python}-{python}-manylinux_2_28_x86_64")

    build("1.0+cpu", "2.9.0+cpu", "cp39")
    build("1.1+cpu", "2.13.0+cpu", "cp39")
    build("1.2+cpu", "2.13.0+cpu", "cp39")
    build("1.1+cpu", "2.13.0+cpu", "cp312")
    build("1.1+cu126", "2.13.0+cu126", "cp312")
    build("2.0.dev1+cpu", "2.15.0.dev20260101+cpu", "cp312")
    make_wheel(dist, "extra", metadata="Requires-Python: >=3.9,<4\n")
    add(folder_index, "--waive=mixed-versions")
    errors = []
    page.on("pageerror", errors.append)
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"{folder_index.url}/index.html")

    assert offered(page, "torch") == ["2.13", "2.9"]
    assert offered(page, "Python") == ["3.9", "3.12"]
    assert choose(page)[1].startswith("pip install demo==1.2+cpu ")
    assert "demo==1.1+cu126 " in choose(page, Compute="CUDA 12.6")[1]
    assert offered(page, "Python") == ["3.12"]
    torch_command, command = choose(page, Channel="nightly")
    assert "torch==2.15.0.dev20260101 " in torch_command and torch_command.endswith("/nightly/cpu")
    assert f" {folder_index.url}/nightly/torch2.15/cpu" in command
    assert "extra==1.0 " in choose(page, Project="extra")[1]
    assert offered(page, "Python") == [">=3.9,<4"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert errors == []


def test_a_pure_wheel_fits_every_torch(add, folder_index, dist, page):
    wheel = make_wheel(dist, requires=["torch"])
    add(folder_index)
    page.goto(f"{folder_index.url}/")
    assert offered(page, "torch") == offered(page, "Compute") == ["any"]
    assert choose(page) == (
        "pip install torch",
        f"pip install demo==1.0 --extra-index-url {folder_index.url}/any",
    )
    assert page.is_visible("#fits-all") and "pytorch" not in page.inner_text("#pyproject")
    for variant in ("any", "cpu", "cu126", "cu130", "rocm7.2", "xpu"):
        assert served(f"{folder_index.url}/{variant}") == hashes([wheel])
    make_wheel(dist, "other", "1.0+cpu", requires=["torch==2.13.*"])
    add(folder_index)
    assert served(f"{folder_index.url}/torch2.13/cu130") == hashes([wheel])


def test_uv_syncs_the_pyproject_snippet(add, folder_index, dist, page, pypi, serve, tmp_path):
    for variant in ("cpu", "cu130"):
        make_built(
            dist, f"1.0+{variant}", f"2.13.0+{variant}", requires=["torch==2.13.*", "helper"]
        )
    add(folder_index)
    pypi.hold(make_torch(tmp_path, "2.13.0"))
    pypi.hold(make_wheel(tmp_path, "helper"))
    torch = make_torch(tmp_path / "official/cu130/torch", "2.13.0+cu130")
    torch.with_name("index.html").write_text(f'<a href="{torch.name}">{torch.name}</a>')
    official = serve(servers.folder(tmp_path / "official")).url
    page.goto(f"{folder_index.url}/")
    choose(page, Compute="CUDA 13.0")
    assert not page.is_visible("#fits-all")
    snippet = page.inner_text("#pyproject").replace(OFFICIAL_INDEX, official)
    assert "https:" not in snippet
    project = tmp_path / "app"
    project.mkdir()
    head = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"'
    (project / "pyproject.toml").write_text(snippet.replace("[project]", head))
    env = installer_environment(pypi.index_url) | {"UV_NO_CONFIG": "0"}

    subprocess.run(["uv", "sync", "--quiet"], cwd=project, env=env, check=True)

    (site,) = project.glob(".venv/lib/*/site-packages")
    assert versions_in(site) == {"demo": "1.0+cu130", "helper": "1.0", "torch": "2.13.0+cu130"}


def test_each_system_has_its_name_and_its_quotes(add, folder_index, dist, page):
    files = {"demo/__init__.py": ""}
    for tag in ("macosx_11_0_arm64", "win_amd64"):
        needs = ["torch==2.13.*"]
        make_wheel(dist, "demo", "1.0+cpu", tag=f"py3-none-{tag}", files=files, requires=needs)
    add(folder_index)
    page.goto(f"{folder_index.url}/")
    assert sorted(offered(page, "Machine")) == ["Windows x86_64", "macOS arm64"]
    assert """ "torch==2.13.*" """ in choose(page, Machine="Windows x86_64")[0]
    assert " 'torch==2.13.*' " in choose(page, Machine="macOS arm64")[0]
