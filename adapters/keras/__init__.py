"""Keras 3, on JAX or torch: `as_dataset`, and a `BackupAndRestore` that includes the Loader."""

from unisample.backends import needs_extra

with needs_extra("keras"):
    import keras  # noqa: F401

from unisample.adapters.keras.backup import BackupAndRestore
from unisample.adapters.keras.dataset import as_dataset

__all__ = ["BackupAndRestore", "as_dataset"]
