"""Giving each task random streams of its own, whichever worker runs it."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from unisample import generators
from unisample.backends import FRAMEWORKS, adapter, global_generators
from unisample.order.keys import derive_key
from unisample.workers import import_hooks

in_seeded_task: ContextVar[bool] = ContextVar("in_seeded_task", default=False)
"""Whether this is a worker's task, for which the global generators have been seeded."""


class Reseeder:
    """Calls `function` with the global generators, and those `stored`, seeded by the task's key.

    A stored generator's stream also depends on the state that it is in now. So generators with
    different seeds stay different, and equal ones, such as an image's and its mask's, stay equal.
    """

    def __init__(
        self, function: Callable[[Any], Any], seed_of: Callable[[Any], int], stored: list[Any]
    ) -> None:
        self._function, self._seed_of = function, seed_of
        known = set(map(id, global_generators().values()))
        self._stored = [(one, _fingerprint(one)) for one in stored if id(one) not in known]

    def __call__(self, task: Any) -> Any:
        key = self.reseed_for(task)
        for name in FRAMEWORKS:  # the task itself may be the first to import one
            import_hooks.on_import(name, "seed", partial(_seed_framework, name, key), now=False)
        before = in_seeded_task.set(True)
        try:
            return self._function(task)
        finally:
            in_seeded_task.reset(before)

    def reseed_for(self, task: Any) -> int:
        key = self._seed_of(task)
        for name, generator in global_generators().items():
            generators.seed(generator, derive_key(name, key))
        for generator, fingerprint in self._stored:
            generators.seed(generator, derive_key("stored", key, fingerprint))
        return key


def _seed_framework(name: str, key: int) -> None:
    if (generator := adapter(name).global_generator()) is not None:
        generators.seed(generator, derive_key(name, key))


def _fingerprint(generator: Any) -> int:
    return derive_key(json.dumps(generators.as_lists(generators.get_state(generator))))
