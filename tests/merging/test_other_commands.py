"""What the audit, doctor, the tests and publishing make of a merged wheel."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import servers
from support.binaries import library
from support.indexes import PypiServer, installer_environment, served, versions_in
from support.installed import NEWER, Installed, causes
from support.merging import OPS, unpack
from support.torch_index import make_torch


def test_the_audit_judges_each_build(torchship, merge, merged, part):
    (found,) = torchship("audit-wheel", "--json", "--strict", merged).json["reports"]
    assert found["architectures"] == ["sm_80"] and len(found["record"]["builds"]) == 4
    torchship("audit-wheel", merged, "--variant=cu128", "--cuda-architectures=8.0")
    assert "none for cu118" in torchship("audit-wheel", merged, "--variant=cu118", expect=4).stderr
    without = part("2.13.0+cu130", {"demo/libops_cuda.so": None})
    said = merge(part("2.13.0+cpu"), without, expect=4, output="other")
    assert "For torch2.13-cu130: This is a cu130 wheel, but it holds no CUDA device code" in said


def test_a_torch_is_compared_with_its_own_build(torchship, merge, part, tmp_path):
    newer = {"demo/lib/libtied.so": library(imports=(NEWER,), needs=("libc10.so",))}
    wheel = merge(part("2.12.0+cpu"), part("2.13.0+cpu", newer))
    for torch, code, said in (
        ("2.12.0+cpu", 0, ""),
        ("2.13.0+cpu", 4, "at::newer"),
        ("2.11.0+cpu", 4, "builds only for"),
    ):
        prefix = Installed.conda(tmp_path / torch).with_torch(torch).site / "torch"
        assert (
            said in torchship("audit-wheel", wheel, "--against-torch", prefix, expect=code).stderr
        )


@pytest.mark.parametrize(
    ("torch", "expected"),
    [
        ("2.11.0+cpu", []),
        ("2.13.0+cu130", []),
        ("2.12.0+cpu", ["another-torch"]),
        ("2.11.0+cu130", ["variant"]),
        ("2.13.0+cu118", ["another-cuda"]),
    ],
)
def test_doctor_agrees_with_the_chooser(torchship, merged, tmp_path, torch, expected):
    environment = Installed.venv(tmp_path / "env").with_torch(torch)
    unpack(merged, environment.site)
    found = torchship(
        "doctor", "--json", "--prefix", environment.prefix, expect=4 if expected else 0
    )
    (entry,) = (each for each in found.json["packages"] if each["name"] == "demo")
    assert causes(entry) == expected


def test_the_index_lists_it_where_it_has_a_build(torchship, merged, serve, tmp_path):
    torchship("publish-index", "--packages-dir=dist", "--to=www")
    url = serve(servers.folder(tmp_path / "www")).url
    for folder in ("cpu", "cu126", "cu130", "torch2.11/cpu", "torch2.13/cpu", "torch2.13/cu130"):
        assert list(served(f"{url}/{folder}")) == [merged.name]
    for folder in ("torch2.11/cu130", "torch2.12/cpu", "rocm7.1"):
        assert served(f"{url}/{folder}") == {}
    assert json.loads((tmp_path / "www/torchship-index.json").read_text())["format"] == 3


def test_pip_and_uv_leave_the_users_torch_alone(torchship, merged, tmp_path):
    with PypiServer(tmp_path / "server") as server:
        login = {"TORCHSHIP_USER": server.user, "TORCHSHIP_TOKEN": server.password}
        torchship(
            "publish-pypi", "--packages-dir=dist", "--repository-url", server.upload_url, env=login
        )
        make_torch(server.packages, "2.13.0")
        for installer in ([sys.executable, "-m", "pip"], ["uv", "pip"]):
            environment = Installed.venv(tmp_path / installer[-2])
            unpack(
                make_torch(tmp_path, "2.11.0+cpu", more={"torch/_ops.py": OPS}), environment.site
            )
            place = ["--python", environment.python]
            words = ["install", *place] if installer[0] == "uv" else [*place, "install"]
            variables = installer_environment(server.index_url)
            subprocess.run([*installer, *words, "demo"], env=variables, check=True)
            assert versions_in(environment.site) == {"demo": "1.0", "torch": "2.11.0+cpu"}
            assert environment.runs("import demo; assert demo._C.built == 1100")


@pytest.mark.slow
def test_test_wheel_tries_every_build(torchship, merge, part, tmp_path):
    torches = ("2.12.0+cpu", "2.13.0+cpu")
    wheel = merge(
        *(
            part(each, {"demo/lib/libtied.so": None}, version="1.0+pt2" + each[2:4], recorded=False)
            for each in torches
        )
    )
    for torch in torches:
        make_torch(tmp_path / "links", torch, more={"torch/_ops.py": OPS})
    log = Path(tmp_path, "log")
    command = f"python -c 'import demo; print(demo._C.built)' >> {log}"
    torchship(
        "test-wheel",
        wheel,
        "--torch-sources=local",
        "--test-command",
        command,
        env={"PIP_FIND_LINKS": tmp_path / "links"},
    )
    assert log.read_text().split() == ["1200", "1300"]
