"""Keeping Keras's epochs and the Loader's together: where a `fit` starts, and how long each is."""

from itertools import count
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from unisample.adapters.keras.private_api import Epoch
from unisample.loading.loader import Loader
from unisample.samplers.base import BatchSampler
from unisample.samplers.checkpoint.cursor import advance
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.steps import UNKNOWN

_DUE: WeakKeyDictionary[Loader, int] = WeakKeyDictionary()
"""For a Loader that has finished one of Keras's epochs, the number of the next."""

_LOAD_STATE = (
    "load the Loader's state, or back it up with unisample.adapters.keras.BackupAndRestore"
)


class Epochs:
    """Those that Keras runs over one dataset."""

    def __init__(self, loader: Loader, *, endless: bool) -> None:
        self._loader, self._endless = loader, endless
        self._loops: WeakSet[Any] = WeakSet()
        self._number: int | None = None
        self.steps_done = 0
        """Of the epoch that a backup resumes. It is that much shorter."""
        self.steps: int | None = None
        """The current epoch's `steps_per_epoch`, less those."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loops": WeakSet()}

    def begin(self, epoch: Epoch) -> None:
        if epoch.loop not in self._loops:
            self._loops.add(epoch.loop)
            self._start(epoch)
        _DUE.pop(self._loader, None)
        self._number = epoch.number
        self.steps = epoch.steps and max(epoch.steps - self.steps_done, 1)
        self.steps_done = 0
        epoch.set_steps(self.steps)
        if not self._endless and epoch.starts_iterator:
            epoch.set_length(int(self._loader.engine.order.next_plan().count))

    def end(self) -> None:
        if self._number is not None:
            _DUE[self._loader] = self._number + 1

    def _start(self, epoch: Epoch) -> None:
        """Go where an unbroken run would be, unless the user or the last `fit` has seen to that."""
        if epoch.has_backup_by_steps:
            raise ValueError(
                "Keras's own BackupAndRestore with a number for save_freq would repeat an epoch's "
                "batches on weights that have seen them; use unisample.adapters.keras."
                "BackupAndRestore(dataset, backup_dir, save_freq=...)"
            )
        cursor = self._loader.engine.order.epoch_cursor
        placed = cursor.origin().loaded is not None or (cursor.steered and not cursor.latest())
        if not epoch.number or placed or _DUE.get(self._loader) == epoch.number:
            return
        if getattr(epoch.validation_data, "loader", None) is self._loader:
            raise ValueError(
                f"fit starts at epoch {epoch.number}, but validation uses up epochs of the same "
                f"Loader; give it one of its own, or {_LOAD_STATE}"
            )
        cursor.jump(self._point_after(epoch.number, epoch))

    def _point_after(self, epochs: int, epoch: Epoch) -> Point:
        if epoch.steps is None or not (self._endless or epoch.trains):
            return Point(epochs)
        order = self._loader.engine.order
        each = _round_up(epoch.steps, epoch.steps_per_execution)
        left = epochs * each
        for number in count():
            if not left:
                break
            plan = order.plan(Point(number))
            # Without repeat(), an epoch of Keras's ends where the Loader's does.
            taken = plan.count if self._endless else _round_up(plan.count, each)
            if 0 < taken <= left:
                left -= taken
            elif 0 < plan.count < UNKNOWN and isinstance(order, BatchSampler):
                return advance(Point(number), plan, left)
            else:
                raise ValueError(
                    f"only reading would tell where this Loader stands after {epochs} of Keras's "
                    f"epochs of {epoch.steps} steps; {_LOAD_STATE}"
                )
        return Point(number)


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
