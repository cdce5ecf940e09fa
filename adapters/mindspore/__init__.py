"""MindSpore: its backend, `as_sampler`, `as_source`, `as_dataset` and `as_initializer`."""

from unisample.backends import needs_extra

with needs_extra("mindspore"):
    import mindspore  # noqa: F401

from unisample.adapters.mindspore.initializers import as_initializer
from unisample.adapters.mindspore.loaders import as_dataset, as_sampler, as_source

__all__ = ["as_dataset", "as_initializer", "as_sampler", "as_source"]
