import pytest

from support.torch_index import make_torch


@pytest.fixture
def wheels(torchship, tmp_path):
    """`wheels` into `out`, with real environments and compilers and a stand-in torch 2.13."""
    links = make_torch(tmp_path / "links", "2.13.0+cpu").parent

    def run(project, *arguments, env=None, **options):
        base = ["--json", "--output-dir", tmp_path / "out", "--torch-sources=local"]
        env = {"PIP_FIND_LINKS": links, **(env or {})}
        return torchship("wheels", project, *base, *arguments, env=env, **options)

    return run
