"""Keeping a Lightning Trainer's place in an epoch, and its loaders' places, the same.

These are the hooks of `ResumeLoaders`, for both `lightning` and `pytorch_lightning`.
"""

from collections.abc import Mapping
from operator import length_hint
from typing import Any

from unisample.adapters.private_names import changed
from unisample.adapters.torch import private_api
from unisample.adapters.torch.private_api import FitLoop, SavedFitLoop
from unisample.loading.loader import Loader
from unisample.samplers.checkpoint.progress import Point
from unisample.trees import leaves

_FORMATS = ("unisample", "unisample-torch-dialect")


class HasLoader:
    """Marks what `as_dataloader` returns."""

    loader: Loader


class Hooks:
    """They do nothing for a Trainer without our loaders, and a second copy does no harm."""

    _unused_at_end = 0  # batches that Lightning had read and not trained on when training ended

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        """After the first epoch Lightning may ask for new loaders, and makes new iterators."""
        _take_up(trainer)
        if not (trainer.current_epoch and _loaders(trainer)) or FitLoop(trainer).is_resuming:
            return
        for loader in _loaders(trainer):
            cursor = loader.engine.order.epoch_cursor
            current = cursor.current()
            if current and current.received == FitLoop(trainer).batches_read_ahead == 1:
                cursor.pin(current.origin._replace(peeks=0))  # that batch is thrown away
            if cursor.untouched and not cursor.steered:
                cursor.jump(Point(trainer.current_epoch))

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        """Lightning may end a resumed epoch after no batch or one, which looks like a peek."""
        for loader in _ours(trainer):
            _leave_loaded_pass(loader)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._unused_at_end = FitLoop(trainer).batches_untrained if _ours(trainer) else 0

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        if trainer.state.fn == "fit":
            self.on_train_end(trainer, pl_module)

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """Leave out of the states a batch that Lightning has read and not yet trained on."""
        if "loops" not in checkpoint or not _ours(trainer):
            return
        loop, states = FitLoop(trainer), private_api.saved_loader_states(checkpoint)
        if not states:
            raise changed(loop.package, "the loaders' states in a checkpoint's loops")
        if not (ahead := loop.batches_untrained or self._unused_at_end):
            return
        stateful = [one for one in loop.loaders if hasattr(one, "load_state_dict")]
        for place, loader in enumerate(stateful):
            if _is_ours(loader):
                states[place] = _state_without(loader, ahead)

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """Settle whether the saved epoch is over, which Lightning's counts leave in doubt."""
        states = list(filter(_is_our_state, private_api.saved_loader_states(checkpoint)))
        if trainer.state.fn != "fit" or not states:
            return
        saved = SavedFitLoop(checkpoint)
        reopen = _was_cut_short(saved) and any(map(_is_inside_epoch, states))
        for counts in saved.epoch_progress.values():
            counts["processed"] = counts["completed"] = counts["processed"] - reopen

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        """Lightning made its iterators before it knew where it stands. Make them again."""
        self._unused_at_end = 0
        _take_up(trainer)
        first = next(one for one in trainer.callbacks if isinstance(one, Hooks))
        if self is not first or trainer.ckpt_path is None or not (ours := _ours(trainer)):
            return
        loop = FitLoop(trainer)
        inside = _goes_on_inside_epoch(loop)
        if inside and loop.will_reload:
            return
        if loop.has_unloaded_states:
            loop.load_states()
            loop.renew_iterators()
        if not inside:
            loop.begin_afresh()
            for loader in ours:
                _begin_epoch(loader, trainer.current_epoch)
            loop.renew_iterators()


def check_epoch_start() -> None:
    """Refuse to have a Loader resumed at the wrong batch by a Trainer that lacks the hooks."""
    trainer = private_api.lightning_starting_epoch()
    if not _lacks_hooks(trainer):
        return
    _take_up(trainer)
    if (loop := FitLoop(trainer)).is_resuming:
        too_early = loop.has_unloaded_states or loop.batches_read_ahead
        if too_early or _was_cut_short(loop):
            raise _needs_hooks(trainer)


def check_dialect_iterator() -> None:
    """The same for the dialect's DataLoader, whose pass is settled when its iterator is made."""
    trainer = private_api.lightning_loading_data()
    if _lacks_hooks(trainer) and trainer.ckpt_path is not None:
        loop = FitLoop(trainer)
        if loop.is_resuming:
            wrong = _was_cut_short(loop) or (
                loop.restarting and loop.batch_progress["is_last_batch"]
            )
        else:
            wrong = not trainer.global_step  # the checkpoint's loops are yet to be restored
        if wrong:
            raise _needs_hooks(trainer)


def _take_up(trainer: Any) -> None:
    """Lightning goes by a loader's length, and reads one batch ahead where it has none."""
    for loader in _loaders(trainer):
        loader.engine.steps_are_counted = True
        loader.engine.order.epoch_cursor.trust_openers()


def _lacks_hooks(trainer: Any) -> bool:
    return trainer is not None and not any(isinstance(one, Hooks) for one in trainer.callbacks)


def _needs_hooks(trainer: Any) -> ValueError:
    return ValueError(
        "Lightning would resume this checkpoint at another batch than the one that is due; add "
        f"unisample.adapters.{FitLoop(trainer).package}.ResumeLoaders() to the Trainer's callbacks"
    )


def _loader_in(loader: Any) -> Loader | None:
    inner = loader.loader if isinstance(loader, HasLoader) else loader
    return inner if isinstance(inner, Loader) else None


def _loaders(trainer: Any) -> list[Loader]:
    return list(filter(None, map(_loader_in, leaves(trainer.train_dataloader))))


def _ours(trainer: Any) -> list[Any]:
    """Found by public names alone: every Trainer gets the hooks, whatever its version."""
    return list(filter(_is_ours, leaves(trainer.train_dataloader)))


def _is_ours(loader: Any) -> bool:
    # Not at the top: importing the dialect imports this adapter, where torch is loaded.
    from unisample.dialects.torch.loader import DataLoader as DialectLoader

    # torch's own DataLoader would pass `isinstance` against the dialect's.
    return DialectLoader in type(loader).__mro__ or _loader_in(loader) is not None


def _state_without(loader: Any, untrained: int) -> dict[str, Any]:
    """The state before these last batches. Only a loader with no length can have several."""
    from unisample.dialects.torch.passes import state_before_latest_batch

    if (inner := _loader_in(loader)) is None:
        return state_before_latest_batch(loader)
    current = inner.engine.order.epoch_cursor.current()
    if current is None or (current.ended and length_hint(inner, -1) >= 0):  # a longer one goes on
        return inner.state_dict()
    return inner.state_dict(consumed=max(current.received - untrained, 0))


def _is_our_state(state: Any) -> bool:
    return isinstance(state, Mapping) and state.get("format") in _FORMATS


def _is_inside_epoch(state: Mapping[str, Any]) -> bool:
    return any(state.get(key) for key in ("position", "group", "rounds", "open_pass"))


def _was_cut_short(loop: FitLoop | SavedFitLoop) -> bool:
    """Whether Lightning counts as done an epoch that `max_steps` or `should_stop` interrupted."""
    epochs, batches = loop.epoch_progress["total"], loop.batch_progress
    counted = epochs["ready"] == epochs["processed"]
    return bool(counted and batches["current"]["completed"] and not batches["is_last_batch"])


def _goes_on_inside_epoch(loop: FitLoop) -> bool:
    epochs = loop.epoch_progress["total"]
    return bool(epochs["started"] > epochs["processed"])


def _begin_epoch(loader: Any, epoch: int) -> None:
    """Make the next pass this epoch from its start, whatever has been loaded."""
    if (inner := _loader_in(loader)) is not None:
        inner.engine.order.epoch_cursor.jump(Point(epoch))
        return
    _leave_loaded_pass(loader)
    for sampler in (loader.sampler, getattr(loader.batch_sampler, "sampler", None)):
        if sampler is not None and hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)


def _leave_loaded_pass(loader: Any) -> None:
    from unisample.dialects.torch.passes import leave_loaded_pass

    if _loader_in(loader) is None:
        leave_loaded_pass(loader)
