import pytest
import torch

import axpy

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_matches_torch(device):
    x, y = torch.randn(2, 40, 30, device=device)
    torch.testing.assert_close(axpy.axpy(2.5, x.T, y.T), 2.5 * x.T + y.T)


def test_refuses_other_shapes():
    with pytest.raises(RuntimeError, match="same shape"):
        axpy.axpy(1.0, torch.ones(2), torch.ones(3))
