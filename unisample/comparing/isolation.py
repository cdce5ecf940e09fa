"""Reading a loader without moving anything that another loader, or its owner, depends on."""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol, runtime_checkable

from unisample.dialects.seeds import saved_seeds
from unisample.generators import INIT_STREAM, generators_among, generators_kept
from unisample.reachable import of_types, reachable
from unisample.samplers.epochs import SamplerBase

_DATALOADER_MODULES = ("torch.utils.data", "unisample.dialects.torch.loader")


@runtime_checkable
class _HasSetEpoch(Protocol):
    def set_epoch(self, epoch: int) -> None: ...


@runtime_checkable
class _SavesDraws(Protocol):
    """The dialects' generators and samplers, to which `set_state` would mean a new seed."""

    def save_draws(self) -> Callable[[], object]: ...


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """Put the global generators back afterwards, so that each loader meets the same ones."""
    with generators_kept(), generators_kept([INIT_STREAM]), ExitStack() as undo:
        for restore in saved_seeds():
            undo.callback(restore)
        yield


@contextmanager
def state_kept(loader: Any) -> Iterator[None]:
    """Put back afterwards every generator and sampler epoch that the loader can reach."""
    groups = list(reachable(loader))
    objects = [value for group in groups for value in group]
    types = set(map(type, objects))

    def instances(base: type) -> list[Any]:
        return of_types(objects, {kind for kind in types if issubclass(kind, base)})

    generators = [one for one in generators_among(groups) if not isinstance(one, _SavesDraws)]
    with generators_kept(generators), ExitStack() as undo:
        for value in instances(_SavesDraws):
            undo.callback(value.save_draws())
        for sampler in instances(SamplerBase):  # a loop that is open goes on with the original
            undo.callback(setattr, sampler, "epoch_cursor", sampler.epoch_cursor)
            sampler.epoch_cursor = copy.deepcopy(sampler.epoch_cursor)
        for sampler in instances(_HasSetEpoch):  # such as torch's DistributedSampler
            if type(getattr(sampler, "__dict__", {}).get("epoch")) is int:
                undo.callback(setattr, sampler, "epoch", sampler.epoch)
        for module in filter(None, map(sys.modules.get, _DATALOADER_MODULES)):
            for dataloader in instances(module.DataLoader):
                _end_persistent_workers(dataloader, undo)
        yield


def _end_persistent_workers(dataloader: Any, undo: ExitStack) -> None:
    """Have `undo` end those that we are about to start. torch has no public way to."""
    own = vars(dataloader)  # a subclass may never have run DataLoader's __init__
    if own.get("persistent_workers") and "_iterator" in own and own["_iterator"] is None:
        undo.callback(setattr, dataloader, "_iterator", None)
