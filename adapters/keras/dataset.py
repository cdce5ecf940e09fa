"""A Loader as a `keras.utils.PyDataset`."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from operator import length_hint
from typing import Any, NamedTuple, TypeAlias

import keras

from unisample.adapters.keras import private_api
from unisample.adapters.keras.epochs import Epochs
from unisample.adapters.keras.passes import KerasPass
from unisample.backends import Converter
from unisample.loading.loader import Loader, require_loader
from unisample.samplers.checkpoint.cursor import advance
from unisample.trees import Tree

Columns: TypeAlias = str | Sequence[str] | None

_USE_REPEAT = "pass as_dataset(loader).repeat(), with steps_per_epoch"


def as_dataset(
    loader: Loader, *, x: Columns = None, y: Columns = None, sample_weight: Columns = None
) -> "Dataset":
    """A dataset for Keras's `fit`, `evaluate` and `predict`. It shares the Loader's state.

    Args:
        loader: Its batches are `x`, `(x, y)` or `(x, y, sample_weight)`, or else dicts.
        x: The column of a dict that is the input. Several names give a dict. By default it is a
            dict of the columns that `y` and `sample_weight` leave.
        y: The column, or columns, of the targets.
        sample_weight: The column, or columns, of the weights.
    """
    if require_loader(loader).with_info:
        raise ValueError("with_info=True has no place in a Keras batch; add an index column")
    if loader.last_batch == "pad":
        raise ValueError(
            "Keras would count the rows that last_batch='pad' repeats; use 'short' or 'drop'"
        )
    if (backend := keras.backend.backend()) not in ("jax", "torch"):
        raise ValueError(f"KERAS_BACKEND must be 'jax' or 'torch' for a Loader, got {backend!r}")
    private_api.check_calls()
    return Dataset(loader, _Roles(x, y, sample_weight), endless=False)


class Served(NamedTuple):
    """Where the Loader stood after a batch that Keras took."""

    state: dict[str, Any]
    ends_pass: bool


class Dataset(keras.utils.PyDataset):  # type: ignore[misc]
    """What `as_dataset` returns. It follows the calls that Keras makes on any PyDataset:

    1. `fit`, `evaluate` and `predict` begin by reading `workers`, and then `num_batches` as the
       length of every epoch, which `Epochs` corrects as each begins.
    2. They may read a batch to build the model. That, and `predict`, do not move the Loader.
    3. An `on_epoch_end` that ends no epoch of theirs says that Keras has dropped its iterator.
    4. Between `on_epoch_begin` and `on_epoch_end`, a new iterator reads `num_batches` as its
       length, and asks for each index once. With `steps_per_epoch` it lasts for several epochs.
    """

    def __init__(self, loader: Loader, roles: "_Roles", *, endless: bool) -> None:
        super().__init__()
        self.loader, self._roles, self._endless = loader, roles, endless
        self.served: deque[Served] | None = None
        """A callback that follows the current `fit` may put a queue here."""
        self.epochs = Epochs(loader, endless=endless)
        self._pass: KerasPass | None = None
        self._in_epoch = self._epoch_has_batch = self._only_looking = False

    def repeat(self) -> "Dataset":
        """The Loader's epochs one after another, without end: for `steps_per_epoch`."""
        return Dataset(self.loader, self._roles, endless=True)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        """A pass of the Loader's, for use outside Keras."""
        engine, numpy = self.loader.engine, Converter()
        batches = engine.run_steps(numpy, None) if self._endless else engine.run_pass(numpy)
        return map(self._roles.arrange, batches)

    def __getitem__(self, index: int) -> Any:
        """Within Keras's epoch, the batch that is due. Otherwise that batch of the next pass."""
        if not self._in_epoch:
            return self._roles.arrange(self._look_at(0 if self._only_looking else index))
        current = self._pass = self._pass or self._begin_pass()
        batch = current.next_batch(index)
        self._epoch_has_batch = True
        if self.served is not None:
            self.served.append(Served(current.state_dict(), current.finished))
        return self._roles.arrange(batch)

    @property
    def workers(self) -> int:
        """Keras reads this when it takes up the dataset, for a new call."""
        _refuse_automatic_sharding()
        self._drop_pass()
        self._in_epoch, self._only_looking, self.served = False, True, None
        return 1

    @workers.setter
    def workers(self, count: int) -> None:
        raise ValueError(
            f"workers={count} would disorder the batches; set the Loader's num_workers"
        )

    @property
    def num_batches(self) -> int | None:
        if self._endless:
            return None
        if self._in_epoch and self._pass is None:
            return self._next_length()
        return self._whole_epoch()

    def on_epoch_begin(self) -> None:
        if self._in_epoch:
            self._drop_pass()
        if not self._only_looking and (epoch := private_api.epoch_beginning(self)):
            self.epochs.begin(epoch)
        self._in_epoch, self._epoch_has_batch = True, False

    def on_epoch_end(self) -> None:
        was_real = self._in_epoch and not self._only_looking
        if not was_real or (self._pass is not None and self._pass.finished):
            self._drop_pass()
        self._in_epoch = self._only_looking = False
        if not was_real:
            return
        if not self._epoch_has_batch and not private_api.reads_ahead():
            raise ValueError(f"Keras's epoch got no batch, as the Loader's had none; {_USE_REPEAT}")
        self.epochs.end()

    def _look_at(self, index: int) -> Tree:
        engine = self.loader.engine
        start = engine.order.epoch_cursor.upcoming()
        plan = engine.order.plan(start)
        if not 0 <= index < plan.count:
            raise IndexError(f"index must lie within the {plan.count} batches due, got {index}")
        point = advance(start, plan, index)
        (batch,) = engine.first_batch(point, engine.order.plan(point))
        return batch

    def _begin_pass(self) -> KerasPass:
        length = None if self._endless else self._next_length()
        return KerasPass(self.loader, length, moves_loader=not self._only_looking)

    def _drop_pass(self) -> None:
        if self._pass is not None:
            self._pass.close()
        self._pass = None

    def _next_length(self) -> int:
        return int(self.loader.engine.order.next_plan().count)

    def _whole_epoch(self) -> int:
        length = length_hint(self.loader, -1)
        if length < 0:
            raise ValueError(f"Keras needs the length of an epoch, which is unknown; {_USE_REPEAT}")
        if not length:
            raise ValueError(
                f"the Loader has no batch in epoch {self.loader.epoch}; give it rows, or if "
                "last_batch='drop' leaves out all of them, a smaller batch_size"
            )
        return length


class _Roles(NamedTuple):
    """Which columns of a batch are which of Keras's arguments."""

    x: Columns
    y: Columns
    sample_weight: Columns

    def arrange(self, batch: Tree) -> Any:
        if self == (None, None, None):
            return batch
        named = [name for role in self for name in _names(role)]
        if not (isinstance(batch, Mapping) and batch.keys() >= set(named)):
            found = list(batch) if isinstance(batch, Mapping) else f"a {type(batch).__name__}"
            raise ValueError(
                f"x, y and sample_weight must name columns of the batch, got {named} for {found}"
            )
        x = [name for name in batch if name not in named] if self.x is None else self.x
        parts = (_pick(batch, role) for role in (x, self.y, self.sample_weight))
        packed = keras.utils.pack_x_y_sample_weight(*parts)
        return packed if isinstance(packed, tuple) else (packed,)


def _names(columns: Columns) -> Sequence[str]:
    return [columns] if isinstance(columns, str) else columns or []


def _pick(batch: Mapping[str, Any], columns: Columns) -> Any:
    if columns is None:
        return None
    return batch[columns] if isinstance(columns, str) else {name: batch[name] for name in columns}


def _refuse_automatic_sharding() -> None:
    distribution = keras.distribution.distribution()
    if getattr(distribution, "auto_shard_dataset", False) and distribution.num_data_shards > 1:
        raise ValueError(
            "Keras shards a dataset by index, which would give all processes the same batches; "
            "pass auto_shard_dataset=False to the distribution, and num_replicas and rank to the "
            "Loader"
        )
