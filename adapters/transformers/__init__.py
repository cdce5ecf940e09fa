"""Hugging Face transformers: a `Trainer` that takes Loaders."""

from unisample.backends import needs_extra

with needs_extra("transformers"):
    import transformers  # noqa: F401

from unisample.adapters.transformers.packing import check_packing
from unisample.adapters.transformers.trainer import Trainer

__all__ = ["Trainer", "check_packing"]
