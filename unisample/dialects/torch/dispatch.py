"""Dealing a pass out to worker processes, in torch's turns and with its read-ahead."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from itertools import cycle, islice
from typing import Any, NamedTuple

from unisample.dialects.torch import forks, worker
from unisample.dialects.torch.forks import Forks
from unisample.loading.crew import Crew, Ticket
from unisample.loading.inheritance import Estate


class Terms(NamedTuple):
    """The loader's arguments that govern its workers."""

    workers: int
    window: int
    timeout: float
    in_order: bool
    persistent: bool


class Staff:
    """A loader's processes. They outlast a pass even where their copies of the dataset do not."""

    def __init__(self) -> None:
        self.idle: Crew | Forks | None = None
        # Held here, or the collector could end the crew of a dropped pass as it is handed back.
        self.busy: set[Crew | Forks] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Staff, ()


class Dispatch:
    """One pass. A batch that fails raises in its turn, and the pass can go on after it."""

    _crew: Crew | Forks | None = None
    _lost = False

    def __init__(
        self,
        staff: Staff,
        terms: Terms,
        cargo: worker.Cargo,
        with_torch: bool,
        base_seed: int,
        indices: Iterator[Any],
    ) -> None:
        self._staff, self._terms, self._indices = staff, terms, indices
        self._pending: deque[Ticket] = deque()
        numbers = range(terms.workers)
        self._turns, self._active = cycle(numbers), set(numbers)
        crew, staff.idle = staff.idle, None
        if crew is not None and crew.count != terms.workers:
            crew = None
        if crew is not None:
            crew.forget()
        self._loading: dict[int, Ticket] = {}
        if terms.persistent and crew is not None and crew.published:
            self._starting = {n: crew.submit(n, worker.rewind) for n in numbers}
        else:
            crew = _supplied(crew, terms, cargo)
            if isinstance(crew, Crew):
                path = crew.published
                self._loading = {n: crew.submit(n, worker.load, path, with_torch) for n in numbers}
            self._starting = {
                n: crew.submit(n, worker.begin, n, terms.workers, base_seed) for n in numbers
            }
        self._crew = crew
        staff.busy.add(crew)
        for _ in range(terms.window):
            self._send()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self._lost:  # or the epoch would seem complete
            raise RuntimeError("this pass has lost its workers; start a new one")
        while self._pending:
            batch = self._receive()
            if type(batch) is not worker.Exhausted:
                return batch
        if self._crew is not None:
            # A worker that was dealt no batch has still to run its worker_init_fn.
            wait([ticket.future for ticket in self._starting.values()], self._terms.timeout or None)
            for number in range(0 if self._terms.persistent else self._crew.count):
                self._crew.submit(number, worker.end)
        self.close()
        raise StopIteration

    def close(self) -> None:
        """Hand the processes back for the next pass."""
        crew, self._crew = self._crew, None
        if crew is None:
            return
        self._pending.clear()  # not cancelled: loky then fails to end its process
        if isinstance(crew, Forks) and not self._terms.persistent:
            crew.stop()
        else:
            self._staff.idle = crew
        self._staff.busy.discard(crew)

    def __del__(self) -> None:
        self.close()

    def _send(self) -> None:
        if self._crew is not None and self._active:
            for index in islice(self._indices, 1):
                self._pending.append(self._crew.submit(self._taker(), worker.fetch, index))

    def _taker(self) -> int:
        if self._terms.in_order:
            return next(filter(self._active.__contains__, self._turns))
        return min(self._active, key=[ticket.number for ticket in self._pending].count)

    def _receive(self) -> Any:
        crew = self._crew
        assert crew is not None
        ticket = self._due()
        self._pending.remove(ticket)
        try:
            for stage in (self._loading, self._starting):
                if ticket.number in stage:
                    crew.receive(stage.pop(ticket.number))
            batch = crew.receive(ticket)
            if type(batch) is worker.Exhausted:
                self._active.discard(ticket.number)
            return batch
        except BrokenExecutor as error:
            self._abandon()
            raise RuntimeError(f"DataLoader worker {ticket.number} exited unexpectedly") from error
        finally:
            self._send()

    def _due(self) -> Ticket:
        """The ticket to deliver next, once it is done."""
        wanted = [self._pending[0]] if self._terms.in_order else list(self._pending)
        if self._loading:  # an interpreter's start does not count towards the timeout
            wait([self._loading[t.number].future for t in wanted if t.number in self._loading])
        futures = [ticket.future for ticket in wanted]
        done = wait(futures, self._terms.timeout or None, FIRST_COMPLETED).done
        if not done:
            self._abandon()
            raise RuntimeError(f"DataLoader timed out after {self._terms.timeout} seconds")
        return next(ticket for ticket in wanted if ticket.future in done)

    def _abandon(self) -> None:
        assert self._crew is not None
        self._crew.stop()
        self._staff.busy.discard(self._crew)
        self._crew, self._lost = None, True
        self._pending.clear()


def _supplied(idle: Crew | Forks | None, terms: Terms, cargo: worker.Cargo) -> Crew | Forks:
    """Processes with a new copy of the dataset to take up."""
    if forks.POSSIBLE and terms.persistent and _shares_memory(cargo[0].dataset):
        return Forks(terms.workers, cargo)
    crew = idle if isinstance(idle, Crew) else Crew(terms.workers)
    try:
        crew.publish((cargo, Estate.of_this_process()))
    except Exception:  # it holds a lock, an open file or a multiprocessing.Value
        crew.stop()
        if not forks.POSSIBLE:
            raise
    else:
        return crew
    return Forks(terms.workers, cargo)


def _shares_memory(dataset: Any) -> bool:
    """Whether it holds a tensor through which the main process tells workers, say, the epoch."""
    held = getattr(dataset, "__dict__", {})
    if any(hasattr(type(value), "is_shared") and value.is_shared() for value in held.values()):
        return True
    inner = held["datasets"] if type(held.get("datasets")) is list else [held.get("dataset")]
    return any(_shares_memory(part) for part in inner if part is not None)


def ahead(batches: Iterator[Any], window: int) -> Iterator[Any]:
    """Batches that need no workers, drawn as early as workers would draw them."""
    ready = deque(islice(batches, window))

    def deliver() -> Iterator[Any]:
        while ready:
            ready.extend(islice(batches, 1))
            yield ready.popleft()

    return deliver()
