"""What an iterator's rows depend on besides its seed, for a resume to repeat and check."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from unisample.backends import global_generators
from unisample.dialects import replay
from unisample.dialects.mindspore.turns import Turns
from unisample.generators import generators_kept
from unisample.samplers.checkpoint.cursor import Pass
from unisample.samplers.checkpoint.state import Count


class SourceLog(msgspec.Struct):
    """What one step gave in this epoch: whole orders, a stream's rows, or a filter's choices."""

    items: Count = 0
    checksum: Count = 0


class SavedJournal(msgspec.Struct):
    numbers: list[Count]
    jumps: list[tuple[Count, dict[str, str]]]
    starts: list[tuple[dict[str, str], list[str]]]
    sources: list[SourceLog]
    pieces: Count
    unfinished: list[dict[str, str]]
    now: dict[str, str]


class Journal:
    """An iterator's record. Given a saved one, it replays that until `catch_up`."""

    def __init__(self, saved: SavedJournal | None = None) -> None:
        self.read_ahead: list[Pass[Any]] = []
        """The passes of unisample's own samplers that this epoch has drawn."""
        self.turns = Turns(None if saved is None else dict(saved.jumps))
        self.pieces = 0
        """How often the feed has been asked in this epoch. Workers ask ahead of the loop."""
        self._unfinished: deque[tuple[int, replay.Generators]] = deque()
        self._numbers: list[int] = []
        self._starts = [] if saved is None else saved.starts
        self._places: dict[int, int] = {}
        self._logs: defaultdict[int, SourceLog] = defaultdict(SourceLog)
        self._saved, self.resumes = saved, saved is not None

    def remembered(self, number: int) -> int:
        """A number from outside the iterator; on a resume, the one that it was."""
        if self._saved is not None and len(self._numbers) < len(self._saved.numbers):
            number = self._saved.numbers[len(self._numbers)]
        self._numbers.append(number)
        return number

    def opened(self, source: object) -> int:
        """The source's number, for `gave`."""
        return self._places.setdefault(id(source), len(self._places))

    def gave(self, source: int, item: Any) -> None:
        log = self._logs[source]
        log.items, log.checksum = log.items + 1, replay.checksum(item, log.checksum)

    def task_begins(self, stop: int, delivered: int) -> None:
        """The user's code is to make the rows up to `stop`, which the loop gets one by one."""
        while self._unfinished and self._unfinished[0][0] <= delivered:
            self._unfinished.popleft()
        if stop > delivered + 1 or self.turns.due is not None:  # a resume would do it again
            self._unfinished.append((stop, replay.states_of(self.turns.watched())))

    @contextmanager
    def processes_start(self, key: int) -> Iterator[None]:
        """Their seeds depend on the stored generators, which inside are as when `key` first did."""
        shared = global_generators()
        stored = {name: one for name, one in self.turns.watched().items() if name not in shared}
        with generators_kept(stored.values()):
            if known := [states for states, keys in self._starts if f"{key:x}" in keys]:
                replay.restore(stored, known[0])
            elif states := replay.encode(replay.states_of(stored)):
                if not self._starts or self._starts[-1][0] != states:
                    self._starts.append((states, []))
                self._starts[-1][1].append(f"{key:x}")
            yield

    def epoch_ends(self) -> None:
        for drawn in self.read_ahead:  # the loop has now received all that they gave
            drawn.counted = True
        self.read_ahead, self.pieces = [], 0
        self._unfinished.clear()
        self._logs.clear()
        self.turns.epoch_ends()

    def restore(self, states: dict[str, str]) -> None:
        replay.restore(self.turns.watched(afresh=True), states)

    def catch_up(self) -> None:
        """Every source must have given what it had. Then the generators go on as they did."""
        assert self._saved is not None
        if self._sources() != self._saved.sources:
            raise replay.other_order("a source, a sampler or a filter")
        self.turns.due = None
        self.restore(self._saved.now)

    def saved(self, delivered: int) -> SavedJournal:
        unfinished = [replay.encode(one) for stop, one in self._unfinished if stop > delivered]
        now = replay.encode(replay.states_of(self.turns.watched(afresh=True)))
        record = self._numbers, list(self.turns.jumps.items()), self._starts
        return SavedJournal(*record, self._sources(), self.pieces, unfinished, now)

    def _sources(self) -> list[SourceLog]:
        return [self._logs[number] for number in range(len(self._places))]
