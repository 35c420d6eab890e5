"""Real torch, PyPI and conda-forge. The official index is unreachable, as in every test."""

import subprocess

import pytest

from support import DEV_DIR
from support.real_torch import PYTHON_VERSION, TORCH_VERSION
from support.servers import Reply
from torchship.core.errors import RemoteError

ADD = "import torch; assert (torch.ones(2) + 1).sum() == 4; print(torch.__version__)"


@pytest.fixture(autouse=True)
def _shared_downloads(monkeypatch, _own_sources):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(DEV_DIR / "cache"))


@pytest.fixture
def install_real(torchship, tmp_path):
    def run(python, **variables):
        prefix = tmp_path / "real"
        torchship(
            "setup-conda", "--prefix", prefix, "--python-version", python, "--compiler", "none"
        )
        result = torchship("install-pytorch", "--json", "--prefix", prefix, env=variables)
        printed = subprocess.check_output([prefix / "bin/python", "-c", ADD], text=True)
        assert printed.startswith(result.json["torch-version"])
        return result

    return run


def test_the_official_wheel_from_a_folder(install_real, torch_wheel):
    found = install_real(PYTHON_VERSION, PIP_FIND_LINKS=torch_wheel.parent).json
    assert (found["torch-version"], found["cxx11-abi"]) == (TORCH_VERSION, True)
    assert len(found["torch-commit"]) == 40


@pytest.mark.slow
def test_conda_forge_is_the_last_resort_on_a_laptop(install_real):
    result = install_real(PYTHON_VERSION)
    assert result.json["source"] == "conda-forge"
    assert "Skipping the torch source index" in result.stderr
    assert "conda-forge's own build" in result.stderr


def test_conda_forge_is_opt_in_in_ci(resolve, serve, monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(RemoteError, match="if --torch-sources lists conda-forge"):
        resolve("2.13")
    lacking = serve(lambda _: Reply(404)).url
    torch = resolve("2.13", torch_sources=("index", "conda-forge"), torch_index_url=lacking)
    assert torch.url.startswith("pytorch-2.13.")


def test_conda_forges_companions_match_its_torch(resolve):
    torch = resolve(
        "2.10", python="3.12", torch_sources=("conda-forge",), companions=("torchvision",)
    )
    assert torch.companions[0].startswith(("torchvision==0.25.", "torchvision==0.26."))


@pytest.mark.parametrize(
    ("version", "cpu", "variant"),
    [("2.14.1", "x86_64", "cu130"), ("2.4.1", "x86_64", "cu121"), ("2.9.1", "aarch64", "cpu")],
)
def test_the_variants_of_pypis_builds(resolve, version, cpu, variant):
    torch = resolve(version, cpu=cpu, variant=variant, torch_sources=("pypi",))
    assert (torch.version, len(torch.sha256)) == (version, 64)


def test_pypis_companions_that_declare_no_torch(resolve):
    wishes = ("torchaudio", "torchcodec")
    found = resolve(
        "2.9", python="3.12", variant="cu128", torch_sources=("pypi",), companions=wishes
    )
    assert found.companions == ("torchaudio==2.9.1", "torchcodec==0.9.1")
