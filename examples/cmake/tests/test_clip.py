import torch

import clip


def test_matches_clamp():
    x = torch.randn(100)
    torch.testing.assert_close(clip.clip(x, 0.5), x.clamp(-0.5, 0.5))
