"""Workers for a dataset that cannot be sent to a fresh interpreter. They are forked, as torch's."""

import gc
import multiprocessing
import os
import pickle
import weakref
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import count as numbered
from typing import Any

from unisample.dialects.torch import worker
from unisample.loading import remote
from unisample.loading.crew import Ticket
from unisample.loading.pools import failed, scratch_folder

POSSIBLE = "fork" in multiprocessing.get_all_start_methods()


class Forks:
    """A `Crew` whose processes start with `cargo`, and so cannot take another."""

    published = True

    def __init__(self, count: int, cargo: worker.Cargo) -> None:
        self.count, self._slots = count, numbered()
        with ExitStack() as cleanup:
            self._folder = scratch_folder(cleanup)
            self._executors = [_fork(cargo, cleanup) for _ in range(count)]
            self.stop = weakref.finalize(self, cleanup.pop_all().close)

    def submit(self, number: int, function: Callable[..., Any], *arguments: Any) -> Ticket:
        slot = next(self._slots)
        task: Any = self._folder / str(slot), _pickled, function, *arguments
        try:
            return Ticket(self._executors[number].submit(remote.answer, *task), number, slot)
        except RuntimeError as error:  # the process has died
            return Ticket(failed(error), number, slot)

    def receive(self, ticket: Ticket) -> Any:
        data = remote.unpack(ticket.future.result())
        (self._folder / str(ticket.slot)).unlink(missing_ok=True)
        return pickle.loads(data)

    def forget(self) -> None:
        for file in self._folder.iterdir():
            file.unlink(missing_ok=True)


def _fork(cargo: worker.Cargo, cleanup: ExitStack) -> ProcessPoolExecutor:
    context = multiprocessing.get_context("fork")
    executor = ProcessPoolExecutor(1, context, _start, (os.getpid(), cargo))
    executor.submit(int)  # forks now, with the program's state of this moment
    cleanup.callback(executor.shutdown, wait=False)
    for process in executor._processes.values():  # before Python 3.14 there is no public way
        cleanup.callback(process.kill)
    return executor


def _start(parent: int, cargo: worker.Cargo) -> None:
    gc.freeze()  # collecting the parent's garbage here would end the parent's workers
    remote.start_worker(parent, [])
    worker.adopt(cargo)


def _pickled(function: Callable[..., Any], *arguments: Any) -> bytes:
    """Plain pickle names a script's classes, which a fork has in common with its parent."""
    return pickle.dumps(function(*arguments))
