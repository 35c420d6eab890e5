from dataclasses import replace

import pytest

from support.torch_index import make_torch
from torchship import provision as provisioning
from torchship.core import cache
from torchship.environment import linking
from torchship.model.cell import Platform, Python
from torchship.model.versions import LATEST
from torchship.provision import Needs, ahead, provision
from torchship.pytorch.commands import TorchOptions
from torchship.pytorch.resolve import Resolver

CODE = "#" * linking.LARGE


@pytest.fixture
def needs(tmp_path, monkeypatch):
    """Of a torch with one large file, in a cache that does not link everything."""
    shared = cache.CONDA.folder()
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/conda").symlink_to(shared)
    wheel = make_torch(tmp_path / "links", "2.13.0+cpu", code=CODE)
    sources = TorchOptions(torch_sources=("local",), torch_wheels=(wheel,))
    python, platform = Python(11), Platform.host()
    torch = Resolver(sources).resolve(python, platform, None, None, LATEST)
    return Needs.to_run(python, platform, torch, sources)


def edit(environment):
    with (environment.site_packages / "torch/__init__.py").open("a") as file:
        file.write("\nEDITED = 1\n")


def edited(folder):
    return [path for path in folder.rglob("torch/__init__.py") if "EDITED" in path.read_text()]


def test_an_edit_in_the_build_reaches_neither_the_cache_nor_the_test(needs, tmp_path, capsys):
    for_the_test = replace(needs, project=tmp_path)
    with ahead(for_the_test):
        with provision(needs) as building:
            provisioning._early.get().done.wait()
            edit(building)
        assert not building.prefix.exists() and not edited(cache.UV.folder())
        with provision(for_the_test) as testing:
            assert not edited(testing.site_packages)
    assert "torch/__init__.py changed in place" in capsys.readouterr().err


def test_a_script_may_edit_any_file(needs, capsys):
    with provision(replace(needs, is_scripted=True)) as environment:
        edit(environment)
        assert not edited(cache.UV.folder())
    assert "changed in place" not in capsys.readouterr().err
