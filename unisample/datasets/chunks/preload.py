"""Loading groups ahead on threads, and handing them over in order."""

import sys
import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Preloader(Generic[Job, Result]):
    """A thread starts another job while the results that wait weigh less than `capacity`.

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
        self._over = False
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
            while self._taken not in self._ready:
                if self._over and self._taken == self._started:
                    raise StopIteration
                self._changed.wait()
            job, result, weight = self._ready.pop(self._taken)
            self._taken += 1
            self._weight -= weight
            if self._weight < self._capacity:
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
        while (claimed := self._claim()) is not None:
            self._run(*claimed)

    def _claim(self) -> tuple[int, Job] | None:
        with self._changed:
            while not self._over and self._weight >= self._capacity:
                self._changed.wait()
            if self._over or (job := next(self._jobs, None)) is None:
                self._over = True
                self._changed.notify_all()
                return None
            self._started += 1
            return self._started - 1, job

    def _run(self, number: int, job: Job) -> None:
        outcome: tuple[Result | BaseException, int]
        try:
            result = self._load(job)
            outcome = result, max(self._weigh(result), 1)
        except BaseException as error:
            outcome = error, self._capacity  # read no further until the consumer has seen it
        with self._changed:
            self._ready[number] = job, outcome[0], outcome[1]
            self._weight += outcome[1]
            self._changed.notify_all()
