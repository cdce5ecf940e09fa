"""Running a pass on the user's executor, whose processes may be on other machines.

An executor cannot address one worker, so each task says which payload it needs. A worker on this
machine opens the payload's file. Any other answers that it lacks it, and is then sent its bytes,
which it keeps for later passes that have the same ones.
"""

import functools
import hashlib
import os
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent import futures
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple, cast

from unisample.workers.base import PendingTask, WorkerGroup, WorkerPayload
from unisample.workers.codec import Codec
from unisample.workers.payload import SerializedPayload
from unisample.workers.serving import Server
from unisample.workers.shared_files import FileReference

_KEPT = 4  # Loaders whose payloads a worker keeps, as they may take turns on one executor
_ROUNDS = 4  # of sending the payload apart, before a task takes it along
_HOLD = 0.1  # seconds for which the first round's copies keep their workers busy


class _Reply(NamedTuple):
    worker: str
    answer: list[bytearray] | None
    """None if the worker lacks the payload, or was given no task."""


@dataclass(frozen=True, eq=False)
class _Request:
    """What the executor calls. It is one object, as Dask would look inside plain arguments."""

    loader: str
    pass_name: str
    file: FileReference
    number: int
    task: list[bytearray] | None
    digest: str | None = None
    data: bytes | None = None
    attempt: str = ""
    """Tells repeated requests apart, for an executor that remembers results."""
    hold: float = 0
    """Seconds to keep the worker busy, so that the executor gives the next copy to another."""

    def __call__(self) -> _Reply:
        with _lock:
            pass_name, server = _servers.get(self.loader, (None, None))
            if pass_name != self.pass_name:
                _servers.pop(self.loader, None)  # first, to free its memory and files
                del server
                server = self._new_server()
        time.sleep(self.hold)
        if server is None or self.task is None:
            return _Reply(_name_of_process(os.getpid()), None)
        return _Reply(_name_of_process(os.getpid()), list(map(bytearray, server.answer(self.task))))

    def _new_server(self) -> Server | None:
        server = Server()
        if (own := _in_this_process.get((os.getpid(), self.pass_name))) is not None:
            server.codec = own[1]
            server.adopt(own[0]._replace(seed_of=None), [])
            return server
        if (file := self._local_file()) is not None:
            with file:
                server.start(partial(server.load, file))
        elif (file := self._sent_file()) is not None:
            server.start(partial(server.load, file))
        else:
            return None
        server.start(partial(server.initialize, self.number))
        _keep(_servers, self.loader, (self.pass_name, server))
        return server

    def _local_file(self) -> BinaryIO | None:
        """The payload's own file, which ends with the pass's name, if this machine has it."""
        try:
            self.file.verify()  # before opening what on another machine may be anything
            file = self.file.open()
        except OSError:
            return None
        file.seek(max(file.seek(0, os.SEEK_END) - len(self.pass_name), 0))
        if file.read() == self.pass_name.encode():
            return file
        file.close()
        return None

    def _sent_file(self) -> BinaryIO | None:
        digest, file = _files.get(self.loader, (None, None))
        if digest == self.digest:
            return file
        if self.data is None:
            return None
        new: Any = tempfile.TemporaryFile()  # noqa: SIM115 (kept for later passes)
        new.write(self.data)
        new.flush()
        _keep(_files, self.loader, (self.digest, new))
        return cast(BinaryIO, new)


_lock = threading.Lock()
_servers: dict[str, tuple[str, Server]] = {}  # each Loader's latest pass
_files: dict[str, tuple[str, BinaryIO]] = {}  # and the bytes that it last sent, with their digest
_in_this_process: dict[tuple[int, str], tuple[WorkerPayload, Codec]] = {}


def _keep(cache: dict[str, Any], key: str, value: Any) -> None:
    cache[key] = value
    if len(cache) > _KEPT:
        del cache[next(iter(cache))]


@functools.cache
def _name_of_process(pid: int) -> str:
    return uuid.uuid4().hex


class ExecutorGroup(WorkerGroup):
    def __init__(
        self, executors: Sequence[Executor], payload: WorkerPayload, loader: int, *, owned: bool
    ) -> None:
        self.size, self._executors, self._owned = len(executors), executors, owned
        self._payload, self._name = payload, uuid.uuid4().hex
        self._loader = f"{_name_of_process(os.getpid())} {loader}"
        self._local = SerializedPayload(payload, dict(os.environ))
        with self._local.file.open("ab") as file:
            file.write(self._name.encode())
        _in_this_process[os.getpid(), self._name] = payload, self._local.codec
        self._running: dict[PendingTask, tuple[_Request, Future[_Reply]]] = {}
        self._remote: tuple[str, bytes] | None = None
        self._workers: set[str] = set()
        self._in_need: set[str] = set()
        self._rounds = 0  # of sending, since a worker in need last answered a task

    def submit(self, task: Any, worker: int) -> PendingTask:
        parts = list(map(bytearray, self._local.codec.dumps(task)))
        digest = None if self._remote is None else self._remote[0]
        pending = PendingTask(worker)
        names = self._loader, self._name
        self._send(pending, _Request(*names, self._local.file, worker, parts, digest))
        return pending

    def wait(self, tasks: Sequence[PendingTask], timeout: float | None) -> PendingTask | None:
        start = time.monotonic()

        def left() -> float | None:
            return None if timeout is None else max(start + timeout - time.monotonic(), 0)

        while not (done := [task for task in tasks if task.result is not None]):
            running = [self._running[task][1] for task in tasks]
            if not futures.wait(running, left(), futures.FIRST_COMPLETED).done:
                return None
            if self._collect():
                futures.wait([future for _, future in self._running.values()], left())
                self._supply(self._collect(), left)
        return done[0]

    def finish(self, grace: float | None) -> None:
        while self._running:
            self._running.popitem()[1][1].cancel()
        del _in_this_process[os.getpid(), self._name]
        self._local.close()
        for executor in self._executors if self._owned else ():
            executor.shutdown(wait=False)

    def _send(self, task: PendingTask, request: _Request) -> None:
        self._running[task] = request, self._executors[task.worker].submit(request)

    def _collect(self) -> dict[PendingTask, str]:
        """Settle the tasks that are done. Those that found no payload, each with its worker."""
        lacking = {}
        for task, (_, future) in list(self._running.items()):
            if not future.done():
                continue
            if future.cancelled() or future.exception() is not None:
                task.result = future.result
            else:
                worker, answer = future.result()
                self._workers.add(worker)
                if answer is None:
                    lacking[task] = worker
                    continue
                if worker in self._in_need:
                    self._in_need.remove(worker)
                    self._rounds = 0
                task.result = partial(self._local.codec.result, answer)
            del self._running[task]
        return lacking

    def _supply(self, lacking: dict[PendingTask, str], left: Callable[[], float | None]) -> None:
        """Send the payload for the workers that lack it, and those tasks again."""
        digest, data = self._remote or self._for_other_machines()
        requests = {task: self._running[task][0] for task in lacking}
        # A request with no digest has not yet asked for the bytes of an earlier pass.
        in_need = {lacking[task] for task, request in requests.items() if request.digest}
        self._in_need |= in_need
        if in_need and self._rounds < _ROUNDS:
            carrier = replace(next(iter(requests.values())), task=None, digest=digest, data=data)
            futures.wait(self._send_copies(carrier, len(in_need)), left())
        along = data if self._rounds >= _ROUNDS else None
        self._rounds += bool(in_need)
        for task, request in requests.items():
            self._send(task, replace(request, digest=digest, data=along, attempt=uuid.uuid4().hex))

    def _send_copies(self, carrier: _Request, needed: int) -> list[Future[_Reply]]:
        """The executor may give a copy to a worker that has one, so each round has more."""
        count = min(needed << self._rounds, len(self._workers))
        hold = _HOLD * 2**self._rounds if count > 1 else 0
        copies = [replace(carrier, attempt=uuid.uuid4().hex, hold=hold) for _ in range(count)]
        return list(map(self._executors[0].submit, copies))

    def _for_other_machines(self) -> tuple[str, bytes]:
        whole = SerializedPayload(self._payload, None)
        try:
            with whole.file.open() as file:
                data = file.read()
        finally:
            whole.close()
        self._remote = hashlib.sha256(data).hexdigest(), data
        return self._remote
