"""A DataLoader's state: its generators as the pass began, and how many batches it has delivered."""

import copy
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from unisample import backends
from unisample.datasets.sources import standard
from unisample.dialects import replay
from unisample.dialects.torch.generators import is_shared_with_torch, resolved
from unisample.dialects.torch.metaclass import torch_class
from unisample.dialects.torch.samplers import (
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)
from unisample.samplers.checkpoint import state
from unisample.samplers.checkpoint.state import Count, Identity, SavedIdentity, Sealed

_FORMAT = "unisample-torch-dialect"
_OWN_SAMPLERS = frozenset(
    {
        SequentialSampler,
        RandomSampler,
        SubsetRandomSampler,
        WeightedRandomSampler,
        DistributedSampler,
    }
)
_SETTINGS = ("num_samples", "replacement", "num_replicas", "shuffle", "seed", "drop_last")


class SavedMoment(msgspec.Struct, omit_defaults=True):
    generators: dict[str, str]
    epoch: int | None
    with_torch: bool = False
    """Whether the `on_` modules' default generator stood for torch's. Only `now` needs it."""


class SavedPass(msgspec.Struct):
    position: Count
    checksum: Count
    at_iter: SavedMoment
    at_first_draw: SavedMoment | None


class SavedWorkers(msgspec.Struct):
    base_seed: Count
    count: Count
    states: list[Annotated[dict[str, str], msgspec.Meta(max_length=8)]]


class Saved(Sealed):
    loader: SavedIdentity
    now: SavedMoment
    open_pass: SavedPass | None
    workers: SavedWorkers | None


class Moment(NamedTuple):
    """All that decides the sampler's next draws."""

    states: replay.Generators
    epoch: int | None

    def saved(self, with_torch: bool = False) -> SavedMoment:
        return SavedMoment(replay.encode(self.states), self.epoch, with_torch)


class OrderInputs:
    """The generators, and the sampler's epoch, that a loader's order depends on."""

    def __init__(self, loader: Any) -> None:
        self.sampler = sampler = _sampler_of(loader)
        self.known = _draws_once(sampler) and not loader._streamed
        """Whether its code is ours, so that these inputs are sure to decide the order."""
        self.generators = {"loader": resolved(loader.generator, loader._backend)}
        if not self.known and not loader._streamed:
            self.generators |= replay.generators_of(loader._index_sampler, besides=loader.dataset)
        elif hasattr(sampler, "generator"):
            own = resolved(sampler.generator, sampler._backend)
            self.generators |= {} if own is self.generators["loader"] else {"stored 0": own}
        self._backend = loader._backend

    @property
    def uses_default(self) -> bool:
        return resolved(None, self._backend) in self.generators.values()

    @property
    def epoch(self) -> int | None:
        epoch = getattr(self.sampler, "epoch", None)
        return epoch if type(epoch) is int else None

    def now(self) -> Moment:
        return Moment(replay.states_of(self.generators), self.epoch)

    def go_to(self, moment: SavedMoment, *, with_epoch: bool = True) -> None:
        replay.restore(self.generators, moment.generators)
        if with_epoch and moment.epoch is not None and moment.epoch != self.epoch:
            if hasattr(self.sampler, "set_epoch"):
                self.sampler.set_epoch(moment.epoch)
            else:
                self.sampler.epoch = moment.epoch


class PassProgress:
    """What one pass has drawn and delivered."""

    def __init__(self, inputs: OrderInputs) -> None:
        self.inputs, self.at_iter = inputs, inputs.now()
        self.at_first_draw: Moment | None = None
        self.position, self.ended = 0, False
        self._checksums = deque([0])  # after `position` batches, and after each one drawn ahead
        self._checksum_before = 0  # the latest batch

    def recorded(self, indices: Iterator[Any]) -> Iterator[Any]:
        """The indices of a user's sampler, added to the checksum as they are drawn."""
        for index in indices:
            self._checksums.append(replay.checksum(index, self._checksums[-1]))
            yield index

    def count_batch(self) -> None:
        self.position += 1
        self._checksum_before = self._checksums[0]
        if len(self._checksums) > 1:
            self._checksums.popleft()

    def before_latest_batch(self) -> "PassProgress":
        earlier = copy.copy(self)
        earlier.position, earlier._checksums = self.position - 1, deque([self._checksum_before])
        return earlier

    @property
    def checksum(self) -> int:
        return self._checksums[0]


def encode(
    loader: Any, progress: PassProgress | None, workers: SavedWorkers | None
) -> dict[str, Any]:
    open_pass = None
    if progress is not None and not progress.ended:
        first_draw = progress.at_first_draw and progress.at_first_draw.saved()
        moments = progress.at_iter.saved(), first_draw
        open_pass = SavedPass(progress.position, progress.checksum, *moments)
    elif not loader.persistent_workers:
        workers = None
    inputs = OrderInputs(loader)
    fields = {
        "loader": _identity(loader),
        "now": inputs.now().saved(inputs.uses_default and is_shared_with_torch()),
        "open_pass": open_pass,
        "workers": workers,
    }
    return state.seal(_FORMAT, msgspec.to_builtins(fields))


def decode(loader: Any, state_dict: Mapping[str, Any]) -> Saved:
    saved = state.parse(_FORMAT, state_dict, Saved, "DataLoader.state_dict")
    state.compare("DataLoader", saved.loader, _identity(loader))
    if saved.open_pass is not None and saved.open_pass.position:
        if loader._streamed:
            raise ValueError(
                "the state was saved inside a pass over an IterableDataset, which has no way to "
                "go to a row; save between epochs, or give the dataset __len__ and __getitem__"
            )
        if saved.workers is not None and saved.workers.count and not loader.in_order:
            raise ValueError(
                "the state was saved inside a pass with in_order=False, whose batches were not the "
                "first ones; save between epochs, or leave in_order=True"
            )
    return saved


def _sampler_of(loader: Any) -> Any:
    sampler = loader._index_sampler
    while standard.defined_by(sampler, "__iter__") == "BatchSampler":
        sampler = sampler.sampler
    return sampler


def _draws_once(sampler: Any) -> bool:
    """Whether it is one of ours, and draws from a shared generator only for its first batch."""
    kind = type(sampler)
    if kind is torch_class("DistributedSampler"):  # Lightning's; all ranks load one rank's state
        return True
    if not kind.__module__.startswith(__package__) or _OWN_SAMPLERS.isdisjoint(kind.__mro__):
        return False
    if RandomSampler not in kind.__mro__ or sampler.generator is None:
        return True
    return not sampler.replacement and sampler.num_samples <= len(sampler.data_source)


def _identity(loader: Any) -> Identity:
    sampler = _sampler_of(loader)
    identity: Identity = {
        "sampler": type(sampler).__name__,
        "batch_size": str(getattr(loader.batch_sampler, "batch_size", None)),
        "drop_last": bool(getattr(loader.batch_sampler, "drop_last", False)),
        "in_order": bool(loader.in_order),
    }
    if not loader._streamed and hasattr(loader.dataset, "__len__"):
        identity["size"] = len(loader.dataset)
    if standard.kind_of(loader.dataset) == "Subset":
        identity["split"] = replay.checksum(np.asarray(backends.to_numpy(loader.dataset.indices)))
    if _draws_once(sampler):
        identity |= {
            f"sampler.{n}": str(getattr(sampler, n)) for n in _SETTINGS if hasattr(sampler, n)
        }
        for name in ("weights", "indices"):
            if hasattr(sampler, name):
                identity[name] = replay.checksum(
                    np.asarray(backends.to_numpy(getattr(sampler, name)))
                )
    return identity
