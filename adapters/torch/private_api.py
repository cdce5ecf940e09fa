"""Every private name of torch and its trainers that the adapter depends on.

Each is looked up when it is used, and is an error if it has changed.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any

import torch

from unisample.adapters.private_names import attribute, calls_of, changed, lookup, require_uses

_PREPARED = "_is_accelerate_prepared"
_SHARDS = "accelerate.data_loader:BatchSamplerShard"
_FABRICS = ("lightning.fabric", "lightning_fabric")
_TRAINERS = ("lightning.pytorch", "pytorch_lightning")


def set_worker_info(**info: Any) -> None:
    """Set what `get_worker_info` returns; with nothing, None."""
    module = lookup("torch.utils.data._utils.worker")
    worker_info = lookup("torch.utils.data._utils.worker:WorkerInfo")(**info) if info else None
    module._worker_info = worker_info
    if torch.utils.data.get_worker_info() is not worker_info:
        raise changed("torch", "torch.utils.data._utils.worker._worker_info")


def add_to_default_collate(kind: type, collate: Callable[..., Any]) -> None:
    """The docs of `default_collate` name this table as the way to extend it."""
    lookup("torch.utils.data._utils.collate:default_collate_fn_map")[kind] = collate


def cuda_seed_is_pending() -> bool:
    """Whether `manual_seed` has left its note to seed CUDA once that starts."""
    return lookup("torch.cuda:_lazy_seed_tracker.manual_seed_all_cb") is not None


# Who is calling. The answers are only ever reasons to refuse.


def _callers(*methods: str) -> Iterator[Any]:
    """The `self` of each call of these methods that is under way."""
    return (call["self"] for call in calls_of(*methods))


def accelerate_is_sharding() -> bool:
    """Whether Accelerate is dealing the batches being drawn out among several processes."""
    shards = _callers(f"{_SHARDS}._iter_with_split", f"{_SHARDS}._iter_with_no_split")
    dispatchers = _callers("accelerate.data_loader:DataLoaderDispatcher.__iter__")
    return any(shard.num_processes > 1 for shard in shards) or any(
        dispatcher.state.num_processes > 1 for dispatcher in dispatchers
    )


def accelerate_is_iterating() -> bool:
    """Whether the caller is one of the loaders that Accelerate builds."""
    kinds = "DataLoaderShard", "DataLoaderDispatcher"
    return _is_running(*(f"accelerate.data_loader:{kind}.__iter__" for kind in kinds))


def accelerate_splits_batches() -> bool:
    """Whether the Accelerator that is preparing a loader has `split_batches=True`."""
    accelerators = _callers("accelerate:Accelerator.prepare_data_loader")
    return any(accelerator.split_batches for accelerator in accelerators)


def fabric_is_iterating() -> bool:
    return _is_running(*(f"{name}.wrappers:_FabricDataLoader.__iter__" for name in _FABRICS))


def lightning_starting_epoch() -> Any:
    """The Trainer that is starting a training epoch, if any."""
    loops = _callers(*(f"{name}.loops:_FitLoop.on_advance_start" for name in _TRAINERS))
    return next((loop.trainer for loop in loops), None)


def lightning_loading_data() -> Any:
    """The Trainer that is setting up its training loaders, if any."""
    loops = _callers(*(f"{name}.loops:_FitLoop.setup_data" for name in _TRAINERS))
    return next((loop.trainer for loop in loops), None)


def _is_running(*methods: str) -> bool:
    return next(_callers(*methods), None) is not None


# Accelerate


class AcceleratePrepared:
    """A loader that prepares itself when Accelerate's `prepare` asks, and is then left alone."""

    def prepare_for_accelerate(self) -> None:
        raise NotImplementedError

    @property
    def _is_accelerate_prepared(self) -> bool:
        if accelerate_has_started():
            self.prepare_for_accelerate()
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        """Accelerate marks whatever it returns."""


def check_accelerate() -> None:
    """Refuse an Accelerate that no longer asks for that mark: it would shard a loader twice."""
    if "accelerate" in sys.modules:
        require_uses("accelerate:Accelerator.prepare_data_loader", _PREPARED)


def accelerate_has_started() -> bool:
    """Whether there is a `PartialState`. `Accelerator` and `skip_first_batches` both make one."""
    return "accelerate" in sys.modules and bool(lookup("accelerate:PartialState._shared_state"))


def accelerate_device_mesh() -> Any:
    """The mesh by which Accelerate tells its data-parallel ranks from the others."""
    require_uses("accelerate:Accelerator._prepare_device_mesh", "ds_device_mesh")
    state = lookup("accelerate.state:AcceleratorState._shared_state")
    return state.get("ds_device_mesh", state.get("device_mesh"))


@contextmanager
def active_in_accelerate(loop: Any) -> Iterator[None]:
    """Make `loop` the `GradientState`'s active loader, whose `end_of_dataloader` it reads."""
    require_uses("accelerate:Accelerator._do_sync", "end_of_dataloader")
    state = lookup("accelerate.state:GradientState")()
    attribute("accelerate", state, "_add_dataloader")(loop)
    try:
        yield
    finally:
        if state.initialized:  # an abandoned pass may outlive Accelerate's state
            attribute("accelerate", state, "_remove_dataloader")(loop)


def extend_accelerator(method: str, extension: Callable[..., Any]) -> None:
    """Have this method of every Accelerator call `extension(the original, self, ...)`, once.

    Accelerate has no hook for gathering, and shows a loader no Accelerator.
    """
    original = lookup(f"accelerate:Accelerator.{method}")
    if getattr(original, "extended_by", None) is extension:
        return
    require_uses("accelerate:Accelerator.gather_for_metrics", "gather", "use_gather_object")

    @wraps(original)
    def extended(self: Any, *args: Any, **options: Any) -> Any:
        return extension(original, self, *args, **options)

    vars(extended)["extended_by"] = extension
    setattr(lookup("accelerate:Accelerator"), method, extended)


# Lightning


class FitLoop:
    """A Lightning Trainer's training loop, as far as its loaders go."""

    def __init__(self, trainer: Any) -> None:
        self._loop = trainer.fit_loop
        self.package = type(self._loop).__module__.partition(".")[0]

    def _get(self, path: str) -> Any:
        found = self._loop
        for name in path.split("."):
            found = attribute(self.package, found, name)
        return found

    @property
    def loaders(self) -> list[Any]:
        return list(self._get("_combined_loader.flattened"))

    @property
    def is_resuming(self) -> bool:
        return bool(self._get("is_resuming"))

    @property
    def restarting(self) -> bool:
        """Whether it gives the loaders their saved states."""
        return bool(self._get("restarting"))

    @property
    def will_reload(self) -> bool:
        """Whether the next epoch asks for new loaders."""
        return bool(self._get("_should_reload_train_dl"))

    @property
    def has_unloaded_states(self) -> bool:
        """Whether the loaders were set up too early to be given the checkpoint's states."""
        return bool(self.restarting and self._get("_combined_loader_states_to_load"))

    @property
    def batch_progress(self) -> Mapping[str, Any]:
        return dict(self._get("epoch_loop.batch_progress").state_dict())

    @property
    def epoch_progress(self) -> Mapping[str, Any]:
        return dict(self._get("epoch_progress").state_dict())

    @property
    def batches_read_ahead(self) -> int:
        """Lightning holds one batch in hand where it cannot tell an epoch's length."""
        fetcher = self._get("_data_fetcher")
        return len(getattr(fetcher, "batches", ()))

    @property
    def batches_untrained(self) -> int:
        """Those read ahead, and one that a step has taken and not yet counted as processed."""
        if not hasattr(self._get("_data_fetcher"), "batches"):  # the module draws for itself
            return 0
        ahead, processed = self.batches_read_ahead, self.batch_progress["current"]["processed"]
        return ahead + int(self._get("_data_fetcher.fetched") - ahead == processed + 1)

    def load_states(self) -> None:
        self._get("_load_combined_loader_states")()

    def begin_afresh(self) -> None:
        """It would keep the last epoch's batch count, unless that has just reached the length."""
        batches, loop = self.batch_progress["current"], self._get("epoch_loop")
        in_batch = batches["completed"] < batches["processed"]
        at_length = batches["processed"] >= self._get("trainer.num_training_batches")
        if self.restarting and not (in_batch and at_length):
            loop.restarting = False
            # A restart from inside a batch would have counted it, for the loggers.
            loop._batches_that_stepped = self._get("epoch_loop._batches_that_stepped") + in_batch

    def renew_iterators(self) -> None:
        iter(self._get("_data_fetcher"))


def saved_loader_states(checkpoint: Mapping[str, Any]) -> list[Any]:
    """The checkpoint's own list, with a state for each training loader that has one."""
    loop = checkpoint.get("loops", {}).get("fit_loop", {})
    states: list[Any] = loop.get("state_dict", {}).get("combined_loader", [])
    return states


class SavedFitLoop:
    """The same loop in a checkpoint. Changes to these dicts change the checkpoint."""

    def __init__(self, checkpoint: Mapping[str, Any]) -> None:
        try:
            loop = checkpoint["loops"]["fit_loop"]
            self.epoch_progress = loop["epoch_progress"]
            self.batch_progress = loop["epoch_loop.batch_progress"]
        except KeyError as error:
            raise changed("lightning", f"the key {error} in a checkpoint's loops") from error


def default_store() -> Any:
    """The default process group's key-value store. torch 2.8 has no public way to it."""
    return lookup("torch.distributed.distributed_c10d:_get_default_store")()
