"""Which of a DataLoader's passes its state describes, and which one goes on from a loaded state.

The rules on peeks and inner passes are the Loader's.
"""

import weakref
from operator import length_hint
from typing import Any

from unisample.dialects.torch.checkpoint import OrderInputs, PassProgress, Saved, encode


class Passes:
    def __init__(self) -> None:
        self.loaded: Saved | None = None
        """A state from which no pass has started."""
        self.latest: PassProgress | None = None
        """The pass that moved last."""
        self._seeds: Any = None  # of its workers
        self._iterators: weakref.WeakKeyDictionary[Any, None] = weakref.WeakKeyDictionary()
        self._resumed: tuple[Saved, PassProgress] | None = None
        self._peeks = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has a loaded state, but no open pass."""
        return Passes, (), {"loaded": self.loaded}

    def load(self, saved: Saved) -> None:
        self.loaded, self._resumed, self._peeks = saved, None, 0
        self.forget()

    def moved(self, iterator: Any) -> None:
        self.latest, self._seeds = iterator.progress, iterator.seeds
        self._iterators.pop(iterator, None)
        self._iterators[iterator] = None

    def current(self) -> tuple[PassProgress, Any] | None:
        """The open loop, or else the latest pass. A pass that gave one batch is no loop."""
        for iterator in reversed(list(self._iterators)):
            progress = iterator.progress
            if not progress.ended and (progress is self.latest or progress.position > 1):
                return progress, iterator.seeds
        return None if self.latest is None else (self.latest, self._seeds)

    def start_of_next(self, loader: Any) -> Saved | None:
        """The state that the next pass goes on from. A peek has not used that up."""
        if self.loaded is not None or self._resumed is None:
            return self.loaded
        saved, progress = self._resumed
        assert saved.open_pass is not None
        taken, inputs = progress.position - saved.open_pass.position, OrderInputs(loader)
        epoch_is_over = progress.position == length_hint(loader._index_sampler, -1)
        moved_on = epoch_is_over or inputs.epoch != saved.now.epoch
        if progress.ended or taken > 1 or (taken and moved_on):
            return None
        if self._peeks + taken > 1:
            raise ValueError(
                "two passes in a row took one batch each, so this one would discard the loaded "
                "position; keep one iterator, or load the state after looking at batches"
            )
        self._peeks += taken
        inputs.go_to(saved.now, with_epoch=False)
        return saved

    def started(self, progress: PassProgress, saved: Saved | None) -> None:
        self.loaded = None
        self._resumed = None if saved is None or saved.open_pass is None else (saved, progress)

    def forget(self) -> None:
        """No pass so far counts any more."""
        self.latest = None
        self._iterators.clear()


def leave_loaded_pass(loader: Any) -> None:
    """For a trainer that takes the saved pass to be over: the next one is whole."""
    passes: Passes = loader._passes
    passes._resumed = None


def state_before_latest_batch(loader: Any) -> dict[str, Any]:
    """For a trainer that saves inside a step: that step's batch comes again."""
    progress, seeds = loader._passes.current() or (None, None)
    if progress is None or progress.ended or not progress.position:
        return dict(loader.state_dict())
    workers = seeds and seeds.saved(before_latest_batch=True)
    return encode(loader, progress.before_latest_batch(), workers)
