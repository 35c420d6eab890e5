import shutil

import pytest

from support import cli
from support.torch_index import make_torch
from torchship.core import cache


@pytest.fixture
def variables(tmp_path):
    """A stand-in torch 2.12 and 2.13. The environments that the test made go with it."""
    for version in ("2.12.0+cpu", "2.13.0+cpu"):
        make_torch(tmp_path / "links", version)
    yield {"PIP_FIND_LINKS": tmp_path / "links"}
    for owner in cache.locate("dev/environments").glob("*/torchship-checkout"):
        if owner.read_text().startswith(f"{tmp_path}/"):
            shutil.rmtree(owner.parent)


@pytest.fixture
def dev(variables):
    def run(project, *arguments, env=None, **options):
        given = {**variables, **(env or {})}
        return cli.run(
            "dev", "--torch-sources=local", *arguments, cwd=project, env=given, **options
        )

    return run
