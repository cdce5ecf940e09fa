"""A Loader in the place of the Trainer's DataLoader."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import transformers

from unisample import backends
from unisample.adapters.transformers.packing import PackingGuard, is_packed
from unisample.loading.loader import Loader


class Batches:
    """A Loader's batches as a model's keyword arguments. Callbacks get it as their dataloader."""

    def __init__(self, loader: Loader, trainer: transformers.Trainer) -> None:
        if loader.with_info:
            raise ValueError("with_info=True has no place in a model's inputs; add an index column")
        self.loader, self.dataset, self.batch_size = loader, loader.dataset, loader.batch_size
        self._columns = _accepted_columns(trainer)
        self._trainer, self._packing = trainer, PackingGuard(self._columns)
        device = loader.device if loader.backend == "torch" else None
        self._converter = backends.find("torch").converter(device)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.loader.engine.steps_are_counted = True
        return map(self._inputs, self.loader.engine.run_pass(self._converter))

    def _inputs(self, batch: Any) -> dict[str, Any]:
        if not isinstance(batch, Mapping):
            raise TypeError(
                f"the Trainer needs batches that are dicts of the model's arguments, got "
                f"{type(batch).__name__}; give the dataset named columns, or use "
                "batchify=Pad(...).for_transformers()"
            )
        inputs = dict(batch)
        if "label" in inputs and "labels" not in inputs:  # as transformers' collators do
            inputs["labels"] = inputs.pop("label")
        if is_packed(inputs):
            self._packing.check(self._trainer.model, inputs)
        if self._columns is None:
            return inputs
        return {name: column for name, column in inputs.items() if name in self._columns}


def share_out(loader: Loader, trainer: transformers.Trainer) -> None:
    """Give the Loader the Trainer's ranks."""
    if trainer.get_tp_size() * trainer.get_cp_size() * trainer.get_sp_size() > 1:
        raise ValueError(
            "a Loader cannot feed the Trainer under tensor, context or sequence parallelism; "
            "pass the dataset itself"
        )
    ranks = trainer.args.world_size, trainer.args.process_index
    if (loader.num_replicas, loader.rank) not in ((1, 0), ranks):
        raise ValueError(
            f"the Loader is rank {loader.rank} of {loader.num_replicas}, but this process is the "
            f"Trainer's rank {ranks[1]} of {ranks[0]}; leave out num_replicas and rank"
        )
    loader.engine.reshard(*ranks)


def _accepted_columns(trainer: transformers.Trainer) -> set[str] | None:
    """Under `remove_unused_columns`, those that the model can be given. None is all."""
    model: Any = trainer.model
    parameters = inspect.signature(trainer.accelerator.unwrap_model(model).forward).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    if takes_any or not trainer.args.remove_unused_columns:
        return None
    return {*parameters, *trainer.label_names, "labels"}
