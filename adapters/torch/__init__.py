"""PyTorch: the "torch" backend, `as_sampler` and `as_dataloader`."""

from unisample.backends import needs_extra

with needs_extra("torch"):
    import torch  # noqa: F401

from unisample.adapters.torch.loaders import as_dataloader
from unisample.adapters.torch.samplers import as_sampler

__all__ = ["as_dataloader", "as_sampler"]
