import pytest
import torch

import axpy

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_matches_torch(device):
    x, y = torch.randn(2, 40, 30, device=device)
    torch.testing.assert_close(axpy.axpy(2.5, x.T, y.T), 2.5 * x.T + y.T)


@needs_gpu
def test_the_kernel_itself_runs_on_the_gpu():
    """A graph replays only what ran on the GPU, so no fallback to the CPU could pass."""
    x, y = torch.zeros(2, 1000, device="cuda")
    axpy.axpy(2.0, x, y)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = axpy.axpy(2.0, x, y)
    x.fill_(3.0)
    graph.replay()
    assert result.tolist() == [6.0] * 1000


def test_refuses_other_shapes():
    with pytest.raises(RuntimeError, match="same shape"):
        axpy.axpy(1.0, torch.ones(2), torch.ones(3))
