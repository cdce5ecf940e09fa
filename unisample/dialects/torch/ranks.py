"""What data code asks of `torch.distributed`: whether there are ranks, how many, and which."""

import functools
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from unisample.backends import FRAMEWORKS, Framework, NoGroupError, adapter, adapter_for


class Ranks(NamedTuple):
    size: int
    rank: int


_inherited: Ranks | None = None


def inherit(ranks: Ranks | None) -> None:
    """In a worker, answer as the loader's process would. A fresh interpreter is in no group."""
    global _inherited
    _inherited = ranks


class Distributed:
    """Answers from the backend's process group, or else from one that torch has started.

    >>> distributed_of("numpy").is_initialized()
    False
    """

    def __init__(self, backend: str) -> None:
        self._backend = backend

    def __reduce__(self) -> tuple[Any, ...]:
        return distributed_of, (self._backend,)

    def is_available(self) -> bool:
        return True

    def is_initialized(self) -> bool:
        return self._world() is not None

    def get_rank(self, group: Any = None) -> int:
        return self._ranks(group).rank

    def get_world_size(self, group: Any = None) -> int:
        return self._ranks(group).size

    def barrier(self, group: Any = None) -> None:
        """Wait until every rank has come here."""
        self._framework(group).barrier(group)

    def _world(self) -> Ranks | None:
        return None if _inherited is None and self._started() is None else self._ranks(None)

    def _ranks(self, group: Any) -> Ranks:
        if group is None and _inherited is not None:
            return _inherited
        return Ranks(*self._framework(group).process_group(group, None))

    def _started(self) -> Framework | None:
        """The framework that has a group. One that is not loaded has none, and stays unloaded."""
        for name in (self._backend, "torch"):
            if name in FRAMEWORKS and sys.modules.get(name):
                with suppress(NoGroupError):
                    adapter(name).process_group(None, None)
                    return adapter(name)
        return None

    def _framework(self, group: Any) -> Framework:
        if found := adapter_for(type(group)) or self._started():
            return found
        raise NoGroupError(
            "asking for ranks, as a DistributedSampler with no rank does, needs a process group; "
            f"call {_STARTERS[self._backend]} first. Without one, is_initialized() is False, and "
            "num_replicas and rank must be given"
        )


_STARTERS = {
    "torch": "torch.distributed.init_process_group",
    "numpy": "torch.distributed.init_process_group",
    "mindspore": "mindspore.communication.init",
    "jax": "jax.distributed.initialize",
}


@functools.cache
def distributed_of(backend: str) -> Distributed:
    return Distributed(backend)
