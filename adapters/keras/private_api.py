"""Every private name of Keras, and every undocumented habit, that the adapter depends on.

Each is looked up when it is used, and is an error if it has changed.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import keras

from unisample.adapters.private_names import attribute, calls_of, lookup, require_uses

_ADAPTER = "keras.src.trainers.data_adapters.py_dataset_adapter:PyDatasetAdapter"
_EPOCHS = "keras.src.trainers.epoch_iterator:EpochIterator"
_FIT, _EVALUATE = "keras:Model.fit", "keras:Model.evaluate"

_get = partial(attribute, "keras")


def check_calls() -> None:
    """Require that Keras calls a PyDataset in the way that `Dataset` describes."""
    require_uses(f"{_ADAPTER}.__init__", "workers")
    require_uses(f"{_ADAPTER}._finite_generator", "num_batches")
    require_uses(f"{_EPOCHS}.reset", "num_batches", "on_epoch_end")
    require_uses(f"{_EPOCHS}._enumerate_iterator", "on_epoch_begin", "on_epoch_end")
    require_uses(
        f"{_EPOCHS}._enumerate_iterator",
        *("steps_per_epoch", "_num_batches", "_steps_seen", "_current_iterator"),
    )
    require_uses(
        _FIT,
        *("self", "epoch", "epoch_iterator", "callbacks", "steps_per_epoch"),
        *("validation_data", "validation_freq", "_should_eval", "_eval_epoch_iterator"),
    )
    require_uses(_EVALUATE, "epoch_iterator")


class Epoch:
    """The epoch that `fit` or `evaluate` is beginning. Keras tells a dataset nothing about it."""

    def __init__(self, loop: Any, fit: Mapping[str, Any] | None) -> None:
        self.loop = loop
        """The same object for all the epochs of a call, or for all its validations."""
        self.trains = fit is not None and fit["epoch_iterator"] is loop
        self.steps: int | None = vars(loop).setdefault("unisample_steps", loop.steps_per_epoch)
        self.steps_per_execution: int = _get(loop, "steps_per_execution")
        self.number: int | None = None
        """How many come before it in an unbroken `fit`. None outside one."""
        self.validation_data, self.has_backup_by_steps = None, False
        if fit is not None and self.trains:
            self.number, self.validation_data = fit["epoch"], fit["validation_data"]
            self.has_backup_by_steps = any(map(_backs_up_by_steps, fit["callbacks"].callbacks))
        elif fit is not None and getattr(fit["self"], "_eval_epoch_iterator", None) is loop:
            validates, frequency = _get(fit["self"], "_should_eval"), fit["validation_freq"]
            self.number = sum(validates(epoch, frequency) for epoch in range(fit["epoch"]))

    @property
    def starts_iterator(self) -> bool:
        fresh = _get(self.loop, "_current_iterator") is None or not _get(self.loop, "_steps_seen")
        return fresh or self.steps is None

    def set_steps(self, steps: int | None) -> None:
        self.loop.steps_per_epoch = steps

    def set_length(self, batches: int) -> None:
        """Keras takes one length for all its iterators, and would overrun a resumed epoch."""
        self.loop._num_batches = batches


def epoch_beginning(dataset: Any) -> Epoch | None:
    """From the dataset's `on_epoch_begin`. None if that call is a loop's of the user's own."""
    calls = list(calls_of(_FIT, _EVALUATE))
    if not calls:
        return None
    loop = calls[0].get("epoch_iterator")
    if loop is None or getattr(_get(loop, "data_adapter"), "py_dataset", None) is not dataset:
        return None
    return Epoch(loop, next((call for call in calls if "epoch" in call), None))


def _backs_up_by_steps(callback: Any) -> bool:
    theirs = isinstance(callback, keras.callbacks.BackupAndRestore)
    return theirs and not isinstance(callback, ObservedBackup) and callback.save_freq != "epoch"


def reads_ahead() -> bool:
    """Whether Keras takes a batch before it has trained on the one before."""
    if keras.backend.backend() != "jax":
        return False
    iterator = "keras.src.backend.jax.trainer:JAXEpochIterator._get_iterator"
    require_uses(iterator, "default_backend", "cpu", "_one_batch_ahead_iterator")
    return bool(lookup("jax:default_backend")() != "cpu")


def set_initial_epoch(model: Any, epoch: int) -> None:
    """From `on_train_begin`, choose the epoch at which `fit` starts."""
    _get(model, "_initial_epoch")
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
