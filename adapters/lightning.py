"""The callback for `lightning.Trainer`. Lightning finds it by unisample's entry point."""

from lightning.pytorch import Callback

from unisample.adapters.torch.resuming import Hooks


class ResumeLoaders(Hooks, Callback):
    """Resumes unisample's loaders at the batch that is due, from any of Lightning's checkpoints."""
