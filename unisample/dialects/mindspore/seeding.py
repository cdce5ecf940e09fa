"""The dialect's one seed, and what an iterator takes from it when it is made."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, NamedTuple, Self, TypeVar

from unisample.dialects.mindspore.journal import Journal
from unisample.dialects.mindspore_backend import loaded_mindspore
from unisample.dialects.seeds import Restore, savers
from unisample.order.keys import derive_key

T = TypeVar("T")

UNSEEDED = 5489
"""MindSpore's default seed, which stands for none."""


class Seeds(NamedTuple):
    """The dialect's seed, and MindSpore's own as it was last seen."""

    own: int = UNSEEDED
    native: int = UNSEEDED

    def of(self, backend: object) -> int:
        return self.native if backend == "mindspore" else self.own


@dataclass
class _State:
    own: int = UNSEEDED
    native: int = UNSEEDED
    """MindSpore's seed when ours was set. Another value there is newer."""
    seeding: object = None
    iterators: int = 0
    splits: int = 0

    def save(self) -> Restore:
        return partial(vars(self).update, dict(vars(self)))


_state = _State()
savers.append(_state.save)


def store(seed: int) -> None:
    _state.own, _state.seeding, _state.iterators = seed, object(), 0
    if (
        adapter := loaded_mindspore()
    ) is not None:  # for MindSpore code that is still in the program
        adapter.set_dataset_seed(seed)
        _state.native = seed


def current() -> Seeds:
    adapter = loaded_mindspore()
    native = _state.native if adapter is None else adapter.dataset_seed()
    return Seeds(_state.own, _state.own if native == _state.native else native)


def spare_seed() -> int:
    """For a split with no seed: another at each call, yet the same on every rank."""
    _state.splits += 1
    return derive_key("split", _state.splits - 1) % 2**32


@dataclass
class Tally:
    """How far an iterator has come."""

    epoch: int = 0
    delivered: int = 0
    """The rows of this epoch."""


@dataclass(frozen=True)
class Run:
    """What all the steps of one iterator share."""

    backend: object
    seed: int | None
    seeding: object
    """Stands for the latest call of `set_seed`."""
    key: int
    """Decides the random transforms, which differ from one iterator to the next."""
    probe: bool
    """It only looks, for a size or a shape, and so must use up no epoch."""
    counting: bool = False
    frozen: dict[int, Any] | None = None
    """Under a split: each source's one order."""
    tally: Tally = field(default_factory=Tally)
    journal: Journal = field(default_factory=Journal)
    _keys: "count[int]" = field(default_factory=count)
    _orders: "count[int]" = field(default_factory=count)

    @classmethod
    def start(cls, backend: object, *, probe: bool = False) -> Self:
        seed = current().of(backend)
        if seed == UNSEEDED:
            return cls(backend, None, _state.seeding, secrets.randbits(64), probe)
        key = derive_key("iterator", seed, -1 if probe else _state.iterators)
        _state.iterators += not probe
        return cls(backend, seed, _state.seeding, key, probe)

    def rewound(self, seed: int | None, key: int, journal: Journal) -> "Run":
        """The run that an iterator with this seed and key began with."""
        return Run(self.backend, seed, self.seeding, key, probe=False, journal=journal)

    def order_seed(self) -> int:
        """With no seed, a new one at each call. A resume draws the same ones again."""
        if self.seed is None:
            return derive_key("order", self.key, next(self._orders)) % 2**32
        return self.seed

    def new_key(self) -> int:
        return derive_key("step", self.key, next(self._keys))

    def turn_begins(self) -> None:
        """A feed is about to call the user's code."""
        if not self.probe:
            self.journal.turns.begin()

    def in_turns(self, items: Iterable[T]) -> Iterator[T]:
        """For a feed that gives each item to the user's code."""
        for item in items:
            self.turn_begins()
            yield item

    def pass_begins(self) -> None:
        if not self.probe:
            self.journal.turns.pass_begins()

    def gave(self, source: int, item: Any) -> None:
        if not self.probe:
            self.journal.gave(source, item)

    def on_all_ranks(self) -> Self:
        """For an order that will be sharded: the ranks must agree on it, even with no seed."""
        return replace(self, seed=UNSEEDED) if self.seed is None else self
