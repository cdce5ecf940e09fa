"""What an iterator's order depends on besides its seed, for a resume to repeat and check."""

from collections import defaultdict, deque
from typing import Any

import msgspec

from unisample.dialects import replay
from unisample.samplers.checkpoint.cursor import Pass
from unisample.samplers.checkpoint.state import Count


class SourceLog(msgspec.Struct):
    """What one step gave in this epoch: whole orders, a stream's rows, or a filter's choices."""

    items: Count = 0
    checksum: Count = 0


class SavedJournal(msgspec.Struct):
    numbers: list[Count]
    starts: list[dict[str, str]]
    sources: list[SourceLog]
    now: dict[str, str]


class Journal:
    """An iterator's record. Given a saved one, it replays that from `reach_saved_epoch` on."""

    def __init__(self, saved: SavedJournal | None = None) -> None:
        self.read_ahead: list[Pass[Any]] = []
        """The passes of unisample's own samplers that this epoch has drawn."""
        self._numbers: list[int] = []
        self._starts: list[replay.Generators] = []  # as each pass of a user's code began
        self._places: dict[int, int] = {}
        self._logs: defaultdict[int, SourceLog] = defaultdict(SourceLog)
        self._users_code: dict[int, Any] = {}
        self._saved, self.resumes = saved, saved is not None
        self._due_starts: deque[dict[str, str]] = deque()
        self._due_logs: dict[int, SourceLog] | None = None

    def remembered(self, number: int) -> int:
        """A number from outside the iterator; on a resume, the one that it was."""
        if self._saved is not None and len(self._numbers) < len(self._saved.numbers):
            number = self._saved.numbers[len(self._numbers)]
        self._numbers.append(number)
        return number

    def watch(self, code: Any) -> None:
        """Note a user's sampler, stream or filter, which may draw from any generator."""
        self._users_code[id(code)] = code

    def users_pass_begins(self) -> None:
        generators = self._generators()
        if self._due_starts:
            replay.restore(generators, self._due_starts.popleft())
        self._starts.append(replay.states_of(generators))

    def opened(self, source: object) -> int:
        """The source's number, for `gave`."""
        return self._places.setdefault(id(source), len(self._places))

    def gave(self, source: int, item: Any) -> None:
        log = self._logs[source]
        log.items, log.checksum = log.items + 1, replay.checksum(item, log.checksum)
        if self._due_logs and source in self._due_logs:
            if log.items == self._due_logs[source].items and log != self._due_logs.pop(source):
                raise replay.other_order("a source, a sampler or a filter")
            self.catch_up()

    def epoch_ends(self) -> None:
        if self._due_logs:
            raise replay.other_order("a source, a sampler or a filter")
        for drawn in self.read_ahead:  # the loop has now received all that they gave
            drawn.counted = True
        self.read_ahead, self._starts = [], []
        self._logs.clear()

    def reach_saved_epoch(self) -> None:
        assert self._saved is not None
        self._due_starts = deque(self._saved.starts)
        self._due_logs = {n: log for n, log in enumerate(self._saved.sources) if log.items}

    def catch_up(self) -> None:
        """Once every source has given what it had, the generators go on as they did."""
        if self._saved is not None and self._due_logs == {}:
            self._due_logs = None
            if self._saved.now:
                replay.restore(self._generators(), self._saved.now)

    def saved(self) -> SavedJournal:
        now = replay.states_of(self._generators())
        logs = [self._logs[number] for number in range(len(self._places))]
        starts = list(map(replay.encode, self._starts))
        return SavedJournal(self._numbers[:], starts, logs, replay.encode(now))

    def _generators(self) -> replay.Generators:
        return replay.generators_of(list(self._users_code.values())) if self._users_code else {}
