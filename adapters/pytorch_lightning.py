"""`unisample.adapters.lightning`, for the package `pytorch_lightning`."""

from pytorch_lightning import Callback

from unisample.adapters.torch.resuming import Hooks


class ResumeLoaders(Hooks, Callback):
    """The same hooks, as that package's kind of callback."""
