"""One wheel for a CUDA major, in an index and in a release."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.indexes import hashes, install, served
from support.releases import make_built, make_sdist
from support.torch_index import make_torch
from torchship.core.errors import BadInputError
from torchship.doctor.index import PublishedIndex
from torchship.model.cell import Platform, Python, Variant
from torchship.publish.index.catalog import IndexCatalog

MINORS = ("cu126", "cu128")


@pytest.fixture
def wheel(dist):
    return make_built(dist, "1.0+cu12", "2.13.0+cu128", cuda_minors=MINORS)


def test_pip_and_uv_install_it_beside_the_torch_of_each_minor(
    add, folder_index, dist, wheel, tmp_path
):
    sdist, url = make_sdist(dist), folder_index.url
    make_built(dist, "1.0+cu13", "2.13.0+cu130", cuda_minors=["cu130"])
    add(folder_index)
    assert f"cu12/demo/{wheel.name}" in folder_index.wheels() and len(folder_index.wheels()) == 2
    for folder in (*MINORS, "torch2.13/cu126", "cu12"):
        assert served(f"{url}/{folder}") == hashes([wheel, sdist])
    assert served(f"{url}/cu129") == {}
    for installer, minor in zip(("pip", "uv"), MINORS, strict=True):
        links = make_torch(tmp_path / minor, f"2.13.0+{minor}").parent
        found = install(installer, f"{url}/{minor}", tmp_path / installer, "demo", "-f", links)
        assert found == {"demo": "1.0+cu12", "torch": f"2.13.0+{minor}"}
    landing = Path(folder_index.to, "index.html").read_text()
    assert '"variant":"cu126"' in landing and '"variant":"cu12"' not in landing


def test_doctor_offers_it_for_its_minors_alone(add, folder_index, wheel):
    add(folder_index)

    def offered(variant):
        torch = SimpleNamespace(minor="2.13", version=f"2.13.0+{variant}")
        found = SimpleNamespace(
            variant=Variant.parse(variant),
            exports=torch,
            python=Python(11),
            target=Platform.host(),
            loader=None,
        )
        return PublishedIndex.read(folder_index.url).offer("demo", found)

    assert offered("cu126").url == f"{folder_index.url}/torch2.13/cu126"
    assert offered("cu124") is offered("cu130") is None


def test_the_catalog_is_kept_from_earlier_releases_and_its_minors_are_checked(
    add, folder_index, wheel
):
    add(folder_index)
    data = Path(folder_index.to, "torchship-index.json").read_bytes()
    assert json.loads(data)["format"] == 3
    with pytest.raises(BadInputError):
        IndexCatalog.from_bytes(data.replace(b'"cu126"', b'"../cu126"'), "catalog")


def test_a_release_and_its_index(release, add, github, folder_index, wheel):
    release("--tag=v1.0", f"--base-url={folder_index.url}")
    assert f"demo==1.0+cu12 --extra-index-url {folder_index.url}/cu12" in github.releases[0].body
    add(folder_index, "--release=v1.0", "--release-repository=acme/library", env=github.env)
    assert not folder_index.wheels()
    assert served(f"{folder_index.url}/cu126") == hashes([wheel])
