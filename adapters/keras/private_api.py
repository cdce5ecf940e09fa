"""Every private name of Keras, and every undocumented habit, that the adapter depends on.

Each is looked up when it is used, and is an error if it has changed.
"""

from typing import Any

import keras

from unisample.adapters.private_names import attribute, lookup, require_uses

_ADAPTER = "keras.src.trainers.data_adapters.py_dataset_adapter:PyDatasetAdapter"
_EPOCHS = "keras.src.trainers.epoch_iterator:EpochIterator"


def check_calls() -> None:
    """Require that Keras calls a PyDataset in the way that `Dataset` describes."""
    require_uses(f"{_ADAPTER}.__init__", "workers")
    require_uses(f"{_ADAPTER}._finite_generator", "num_batches")
    require_uses(f"{_EPOCHS}.reset", "num_batches", "on_epoch_end")
    require_uses(f"{_EPOCHS}._enumerate_iterator", "on_epoch_begin", "on_epoch_end")


def reads_ahead() -> bool:
    """Whether Keras takes a batch before it has trained on the one before."""
    if keras.backend.backend() != "jax":
        return False
    iterator = "keras.src.backend.jax.trainer:JAXEpochIterator._get_iterator"
    require_uses(iterator, "default_backend", "cpu", "_one_batch_ahead_iterator")
    return bool(lookup("jax:default_backend")() != "cpu")


def set_initial_epoch(model: Any, epoch: int) -> None:
    """From `on_train_begin`, choose the epoch at which `fit` starts."""
    attribute("keras", model, "_initial_epoch")
    model._initial_epoch = epoch


class ObservedBackup(keras.callbacks.BackupAndRestore):  # type: ignore[misc]
    """Keras's callback, which tells a subclass when it is about to save."""

    def __init__(self, *args: Any, **options: Any) -> None:
        for hook in ("on_epoch_end", "on_train_batch_end"):
            require_uses(f"keras:callbacks.BackupAndRestore.{hook}", "_save_model")
        super().__init__(*args, **options)

    def before_saving(self) -> None:
        raise NotImplementedError

    def _save_model(self) -> None:
        self.before_saving()
        super()._save_model()
