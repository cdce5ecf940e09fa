"""The `set_epoch` calls that reach a Loader through its DataLoader's samplers.

A user's loop calls `.sampler.set_epoch`. Lightning and Fabric call that too, and then
`.batch_sampler.sampler.set_epoch`. Lightning gives the epoch that it is in. Fabric only counts the
passes made through its wrapper, from 0, peeks included, and whatever state has been loaded. So a
number that may be a trainer's is held until the second call or the next pass shows whose it is.
"""

import weakref
from collections.abc import Generator
from inspect import GEN_CREATED, getgeneratorstate
from typing import Any

from unisample.adapters.torch import private_api, resuming
from unisample.loading.loader import Loader
from unisample.samplers.checkpoint.progress import Point


class Announcements:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._held: int | None = None
        self._is_after_sampler = False
        self._count: int | None = 0  # what Fabric would say next; None once it is not Fabric
        self._latest: weakref.ref[Generator[Any, None, None]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def to_sampler(self, epoch: int) -> None:
        origin = self._loader.engine.order.epoch_cursor.origin()
        self._held, self._is_after_sampler = None, True
        moves = epoch != origin.point.epoch
        if self._has_begun(epoch) or (moves and (epoch == self._count or self._awaits_epoch())):
            self._held = epoch
        else:
            self._loader.set_epoch(epoch)

    def to_batch_sampler(self, epoch: int) -> None:
        if not self._is_after_sampler:
            self._loader.set_epoch(epoch)
            return
        self.withdraw()
        resuming.check_epoch_start()
        if epoch == self._count and not self._awaits_epoch():
            self._count += 1
            return
        if private_api.fabric_is_iterating():
            raise ValueError(
                "Fabric counts a loader's passes from 0, and this one has been set up before, so "
                f"it would go to epoch {epoch}; give setup_dataloaders a new as_dataloader(loader)"
            )
        self._count = None
        if not self._has_begun(epoch):
            self._follow_lightning(epoch)

    def note_iterator(self, steps: Generator[Any, None, None]) -> None:
        self._latest = weakref.ref(steps)

    def begin_pass(self) -> None:
        held = self._held
        self.withdraw()
        if held is not None:
            self._loader.set_epoch(held)

    def withdraw(self) -> None:
        self._held, self._is_after_sampler = None, False

    def _awaits_epoch(self) -> bool:
        """Whether an iterator is out and unused: Lightning makes its first before it announces."""
        steps = None if self._latest is None else self._latest()
        return steps is not None and getgeneratorstate(steps) == GEN_CREATED

    def _has_begun(self, epoch: int) -> bool:
        """Whether this epoch's first batch is out: with no length, Lightning reads one ahead."""
        current = self._loader.engine.order.epoch_cursor.current()
        if current is None or not current.is_open:
            return False
        return current.start.epoch == epoch and current.received == 1

    def _follow_lightning(self, epoch: int) -> None:
        cursor = self._loader.engine.order.epoch_cursor
        loaded = cursor.origin().loaded
        if loaded is None:
            self._loader.set_epoch(epoch)
        elif epoch > loaded.epoch:  # limit_train_batches ended the saved epoch
            cursor.jump(Point(epoch))
        # Else the state holds. It is ahead where Lightning cycles the shorter of two loaders.
