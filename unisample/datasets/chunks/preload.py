"""Loading groups ahead on threads, and handing them over in order."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# Trading the GIL with another thread costs more than a very quick job does. After one, the threads
# rest for a moment, and a consumer that finds nothing under way runs the next job itself.
_QUICK_SECONDS = 0.001
_REST_SECONDS = 0.02


class Preloader(Generic[Job, Result]):
    """Runs up to `threads` jobs at once, while the results that wait weigh less than `capacity`.

    An executor cannot do this: how much a job weighs is known only once it is done.
    """

    def __init__(
        self,
        jobs: Iterator[Job],
        load: Callable[[Job], Result],
        weigh: Callable[[Result], int],
        threads: int,
        capacity: int,
    ) -> None:
        self._jobs, self._load, self._weigh, self._capacity = jobs, load, weigh, capacity
        self._changed = threading.Condition()
        self._ready: dict[int, tuple[Job, Result | BaseException, int]] = {}
        self._started = self._taken = self._weight = 0
        self._over = self._resting = False
        self._threads = [
            threading.Thread(target=self._work, name="unisample-preloader", daemon=True)
            for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    def __iter__(self) -> Iterator[tuple[Job, Result | BaseException]]:
        return self

    def __next__(self) -> tuple[Job, Result | BaseException]:
        """The next job, with its result or its exception."""
        with self._changed:
            own = self._claim() if self._taken == self._started else None
        if own is not None:
            self._run(*own, catch=Exception)
        with self._changed:
            if self._taken == self._started:
                raise StopIteration
            while self._taken not in self._ready:
                self._changed.wait()
            job, result, weight = self._ready.pop(self._taken)
            self._taken += 1
            self._weight -= weight
            if not self._resting:
                self._changed.notify_all()
        return job, result

    def close(self) -> None:
        """Start no more jobs, and wait for those that are running."""
        with self._changed:
            self._over = True
            self._changed.notify_all()
        # The garbage collector may call this on one of the threads, even with the lock held.
        if threading.current_thread() not in self._threads and not sys.is_finalizing():
            for thread in self._threads:
                thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                while not self._over and self._must_wait():
                    if not self._changed.wait(_REST_SECONDS if self._resting else None):
                        self._resting = False
                claimed = self._claim()
            if claimed is None:
                return
            self._run(*claimed, catch=BaseException)

    def _must_wait(self) -> bool:
        running = self._started - self._taken - len(self._ready)
        return self._resting or self._weight >= self._capacity or running >= len(self._threads)

    def _claim(self) -> tuple[int, Job] | None:
        if self._over or (job := next(self._jobs, None)) is None:
            self._over = True
            return None
        self._started += 1
        return self._started - 1, job

    def _run(self, number: int, job: Job, catch: type[BaseException]) -> None:
        result: Result | BaseException
        began = time.perf_counter()
        try:
            result = loaded = self._load(job)
            weight = max(self._weigh(loaded), 1)
        except catch as error:
            result, weight = error, self._capacity  # read no further until the consumer has seen it
        with self._changed:
            self._ready[number] = job, result, weight
            self._weight += weight
            was_resting, self._resting = self._resting, time.perf_counter() - began < _QUICK_SECONDS
            if not (was_resting and self._resting) or threading.current_thread() in self._threads:
                self._changed.notify_all()
