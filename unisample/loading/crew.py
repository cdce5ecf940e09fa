"""Worker processes that are addressed one by one, for work that keeps state between tasks."""

import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from itertools import count as numbered
from pathlib import Path
from typing import Any, NamedTuple

from unisample.loading import remote
from unisample.loading.pools import failed, scratch_folder, start_processes


class Ticket(NamedTuple):
    future: Future[Any]
    number: int
    """The process that has the task."""
    slot: int


class Crew:
    """`count` fresh interpreters. Each runs its tasks in the order given.

    They end at `stop`, garbage collection or exit.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self.published: Path | None = None
        self._editions = numbered()
        self.forget()
        with ExitStack() as cleanup:
            self._folder = scratch_folder(cleanup)
            self._executors = [start_processes(1, cleanup) for _ in range(count)]
            self.stop = weakref.finalize(self, cleanup.pop_all().close)

    def publish(self, value: Any) -> Path:
        """Write `value` for `sharing.subscribe`, in place of the last one."""
        # A new name each time, as a process may still have the old file mapped.
        for old in self._folder.glob("dataset*"):
            old.unlink()
        self.published = None
        path = self._folder / f"dataset{next(self._editions)}"
        remote.send(value, path, "num_workers=0")
        self.published = path
        return path

    def submit(self, number: int, function: Callable[..., Any], *arguments: Any) -> Ticket:
        taken = self._taken[number]
        slot = next(slot for slot in numbered() if slot not in taken)
        taken.add(slot)
        path = self._folder / f"batch{number}-{slot}"
        try:
            future = self._executors[number].submit(remote.answer, path, function, *arguments)
        except RuntimeError as error:  # the process has died, or the interpreter is exiting
            future = failed(error)
        return Ticket(future, number, slot)

    def receive(self, ticket: Ticket) -> Any:
        """The task's result, or its exception."""
        self._taken[ticket.number].discard(ticket.slot)
        return remote.unpack(ticket.future.result())

    def forget(self) -> None:
        """No ticket given so far will be received, so their files may be used again."""
        self._taken: list[set[int]] = [set() for _ in range(self.count)]
