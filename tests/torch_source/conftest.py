import pytest

from support.torch_source import TorchSource


@pytest.fixture
def source(tmp_path):
    return TorchSource(tmp_path / "up stream")
