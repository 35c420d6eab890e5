import torch

import swish


def test_is_silu_by_default():
    x = torch.randn(100)
    torch.testing.assert_close(swish.swish(x), torch.nn.functional.silu(x))
