import stable_clamp
import torch

values = torch.linspace(-3, 3, 12).reshape(3, 4).T
assert torch.equal(stable_clamp.clamp(values, -1.0, 2.0), values.clamp(-1.0, 2.0))
print(f"clamp is right on torch {torch.__version__}")
