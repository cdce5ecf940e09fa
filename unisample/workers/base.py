"""What a pool runs, and what every kind of worker group offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

GRACE_SECONDS = 5.0
"""How long a worker may take over the task that it is running when its pass ends, as in torch."""


class WorkerPayload(NamedTuple):
    """What each worker of a pass runs. Threads share the caller's generators."""

    function: Callable[[Any], Any]
    """Turns a task into its result."""
    initializer: Callable[[int], None] | None = None
    """Called first in each process, with the worker's number."""
    seed_of: Callable[[Any], int] | None = None
    """A task's key. With it, every generator that `function` can reach is reseeded per task."""
    release: Callable[[], None] | None = None
    """Called as threads are stopped, to wake any that wait inside `function`."""


@dataclass(eq=False)
class PendingTask:
    worker: int
    result: Callable[[], Any] | None = None
    """Once the task is done: returns its value, or raises its exception."""


class WorkerTimeout(TimeoutError, RuntimeError):
    """A worker did not answer in time. For that, torch raises a RuntimeError."""


class UnsendableError(TypeError):
    """Something that a worker needs cannot be sent to a fresh interpreter."""


class WorkerGroup(ABC):
    """The workers of one pass."""

    size: int

    @abstractmethod
    def submit(self, task: Any, worker: int) -> PendingTask:
        """Queue a task. A process runs its own tasks, in the order given."""

    @abstractmethod
    def wait(self, tasks: Sequence[PendingTask], timeout: float | None) -> PendingTask | None:
        """The first of these tasks that is done, or None if none is in time."""

    @abstractmethod
    def finish(self, grace: float | None) -> None:
        """Drop the tasks that have not begun, and wait `grace` seconds for those that have."""


def raising(error: BaseException) -> Callable[[], Any]:
    """The `result` of a task that has failed."""

    def result() -> Any:
        raise error

    return result
