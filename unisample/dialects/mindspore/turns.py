"""The generators that a user's code draws from inside a feed, for a resume to draw the same.

What such code gives is held in buffers and decides later orders, so a resume runs it again from the
first epoch. Meanwhile the loop, and the work that a resume leaves out, drew from the same ones.
"""

from typing import Any

import numpy as np

from unisample import generators
from unisample.dialects import replay
from unisample.order.keys import derive_key

Jumps = dict[int, dict[str, str]]
"""By turn, the states of the generators that did not go on from where the feed had left them."""


class Turns:
    """A turn lasts from the first call of the user's code in a feed until the feed gives an item.

    To keep the record small, a generator jumps at most twice in one pass of a source. From then
    until the next pass, each turn has a seed of its own for it, as each task has on a worker.
    """

    def __init__(self, due: Jumps | None = None) -> None:
        self.jumps: Jumps = {}
        self.due = due
        """The record that is being replayed."""
        self._code: dict[int, Any] = {}
        self._on_threads = False
        self._found: replay.Generators = {}
        self._stale = True
        self._number = 0
        self._before: replay.Generators | None = None
        self._left: replay.Generators = {}
        self._drawn: set[str] = set()
        self._keys: dict[str, int] = {}

    def watch(self, code: Any, on_threads: bool = False) -> None:
        """Note some code of the user's, which may draw from any generator that it can get at."""
        self._code[id(code)] = code
        self._on_threads |= on_threads

    def watched(self, afresh: bool = False) -> replay.Generators:
        if not self._code:
            return {}
        if afresh:
            return replay.generators_of(list(self._code.values()))
        if self._stale:
            earlier, self._found, self._stale = self._found, self.watched(afresh=True), False
            for name, generator in earlier.items():  # stored ones may come and go
                if self._found.get(name) is not generator:
                    self._left.pop(name, None)
        return self._found

    def pass_begins(self) -> None:
        """A source starts again, from the generators as they are: the loop may have seeded them."""
        self.end()
        self._drawn, self._keys = set(), {}

    def epoch_ends(self) -> None:
        self.pass_begins()
        self._stale = True

    def begin(self) -> None:
        if self._before is not None:
            return
        found = self.watched()
        if self.due is not None:
            for name in found.keys() & self._left.keys():
                generators.set_state(found[name], self._left[name])
            jumps = self.due.get(self._number, {})
            replay.restore({name: found[name] for name in found.keys() & jumps.keys()}, jumps)
        self._before = replay.states_of(found)
        for name, key in self._keys.items():
            generators.seed(found[name], derive_key("turn", key, self._number))

    def end(self) -> None:
        if self._before is None:
            return
        found = self.watched()
        for name, before in self._before.items():
            if name in self._keys:
                if not self._on_threads:  # or they might draw some values twice
                    generators.set_state(found[name], before)
            elif not _same(before, after := generators.get_state(found[name])):
                if name not in self._left or not _same(before, self._left[name]):
                    jump = replay.encode({name: before})
                    self.jumps[self._number] = self.jumps.get(self._number, {}) | jump
                    if name in self._drawn:
                        self._keys[name] = derive_key(jump[name])
                self._left[name] = after
                self._drawn.add(name)
        self._before, self._number = None, self._number + 1


def _same(state: Any, other: Any) -> bool:
    if isinstance(state, dict):
        return all(_same(part, other[name]) for name, part in state.items())
    if hasattr(state, "shape"):
        return np.asarray(state).tobytes() == np.asarray(other).tobytes()
    return bool(state == other)
