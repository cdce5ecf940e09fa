"""Worker processes, as the process that starts them sees them."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing import connection
from typing import Any

from unisample.workers import serving
from unisample.workers.base import PendingTask, WorkerGroup, WorkerPayload, raising
from unisample.workers.channel import Channel
from unisample.workers.codec import Codec
from unisample.workers.forking import ForkedPayload, worker_environment
from unisample.workers.payload import SerializedPayload

_BOOT = (
    "import json, sys; sys.path[:], channel = json.loads(sys.argv[1]); "
    "from unisample.workers import serving; serving.serve_spawned(channel)"
)
_starting = threading.Lock()  # so that no other worker inherits a new worker's end of its channel


class WorkerProcess:
    """A process, and the tasks that it has still to answer."""

    def __init__(self, start: Callable[[Channel], Any]) -> None:
        with _starting:
            self.channel, theirs = Channel.pair()
            self.channel.close_in_forks()
            try:
                self._process = start(theirs)
            finally:
                theirs.close()
        self._pid = self._process.pid
        self.unanswered: deque[PendingTask] = deque()
        self.loading = self.busy = False
        self._death: BrokenExecutor | None = None

    @property
    def alive(self) -> bool:
        return not self.channel.closed

    def send(self, kind: str, parts: Sequence[Any] = ()) -> None:
        if self.alive:
            with suppress(ConnectionError):  # it has died, which `receive` reports in its turn
                self.channel.send(kind, parts)

    def submit(self, task: PendingTask, parts: Sequence[Any]) -> None:
        if self._death is not None:
            task.result = raising(self._death)
        else:
            self.send("task", parts)
            self.unanswered.append(task)

    def receive(self, codec: Codec) -> None:
        try:
            kind, parts = self.channel.receive()
        except (EOFError, ConnectionError):
            code = self.kill()
            how = (
                f"was killed by {signal.Signals(-code).name}"
                if code < 0
                else f"ended with code {code}"
            )
            self._death = BrokenExecutor(
                f"worker process {self._pid} exited unexpectedly: it {how}. It may have "
                "run out of memory, or crashed in a library; num_workers=0 shows a crash in place"
            )
            while self.unanswered:
                self.unanswered.popleft().result = raising(self._death)
            return
        if kind == "answer":
            self.unanswered.popleft().result = partial(codec.result, parts)
        elif kind == "loaded":
            self.loading = False
        else:
            self.unanswered.clear()
            self.busy = False

    def kill(self) -> int:
        """End it now. Its exit code."""
        if not self.alive:  # it has ended, or this is a fork of the process that started it
            return 0
        self._process.kill()
        self.channel.close()
        if isinstance(self._process, subprocess.Popen):
            return self._process.wait()
        self._process.join()
        code = int(self._process.exitcode or 0)
        self._process.close()
        return code


class ProcessGroup(WorkerGroup):
    def __init__(self, codec: Codec, idle: list[WorkerProcess] | None = None) -> None:
        """Workers that finish cleanly go to `idle`, if given, and else end."""
        self.workers: list[WorkerProcess] = []
        self.size, self.cleanup = 0, ExitStack()
        self._codec, self._idle = codec, idle

    def add(self, worker: WorkerProcess) -> None:
        worker.busy = True
        self.workers.append(worker)
        self.size = len(self.workers)

    def submit(self, task: Any, worker: int) -> PendingTask:
        pending = PendingTask(worker)
        self.workers[worker].submit(pending, self._codec.dumps(task))
        return pending

    def wait(self, tasks: Sequence[PendingTask], timeout: float | None) -> PendingTask | None:
        def done() -> PendingTask | None:
            return next((task for task in tasks if task.result is not None), None)

        def loaded() -> bool:
            return not any(worker.alive and worker.loading for worker in self.workers)

        self._receive_until(lambda: done() or loaded(), None)  # a worker's imports are not timed
        self._receive_until(done, timeout)
        return done()

    def finish(self, grace: float | None) -> None:
        try:
            for worker in self.workers:
                worker.send("end")
            self._receive_until(lambda: not any(w.alive and w.busy for w in self.workers), grace)
        finally:
            for worker in self.workers:
                reusable = worker.alive and not worker.busy
                if reusable and self._idle is not None and len(self._idle) < self.size:
                    self._idle.append(worker)
                else:
                    worker.kill()
            self.cleanup.close()

    def _receive_until(self, condition: Callable[[], object], timeout: float | None) -> None:
        start = time.monotonic()
        while not condition():
            left = None if timeout is None else start + timeout - time.monotonic()
            if left is not None and left <= 0:
                return
            listening = {w.channel.connection: w for w in self.workers if w.alive}
            for ready in connection.wait(list(listening), left):
                listening[ready].receive(self._codec)  # type: ignore[index]


def fork_group(count: int, forked: ForkedPayload) -> ProcessGroup:
    """New forks. They have the payload, and all else, as it is now."""

    def start(number: int, channel: Channel) -> Any:
        process = multiprocessing.get_context("fork").Process(
            target=serving.serve_forked, args=(channel, forked, number), name=f"unisample-{number}"
        )
        process.start()
        # multiprocessing would wait for it at exit, also in any process that the user forks.
        multiprocessing.process._children.discard(process)  # type: ignore[attr-defined]
        return process

    return _filled(ProcessGroup(forked.codec), count, lambda n: WorkerProcess(partial(start, n)))


def spawn_group(count: int, payload: WorkerPayload, idle: list[WorkerProcess]) -> ProcessGroup:
    """Fresh interpreters, the idle ones first, each with a new copy of the payload."""
    environment = worker_environment()
    sent = SerializedPayload(payload, environment)
    group = ProcessGroup(sent.codec, idle)
    group.cleanup.callback(sent.close)

    def start(channel: Channel) -> Any:
        settings = json.dumps([list(map(os.fspath, sys.path)), channel.descriptors])
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, settings],
            stdin=subprocess.DEVNULL,
            env=environment,
            pass_fds=channel.descriptors,
        )

    def loading(number: int) -> WorkerProcess:
        worker = _still_alive(idle) or WorkerProcess(start)
        worker.send("load", sent.codec.dumps((sent.file, number)))
        worker.loading = True
        return worker

    return _filled(group, count, loading)


def _still_alive(idle: list[WorkerProcess]) -> WorkerProcess | None:
    while idle:
        worker = idle.pop()
        if worker.alive and not worker.channel.connection.poll():  # an idle worker says nothing
            return worker
        worker.kill()
    return None


def _filled(group: ProcessGroup, count: int, make: Callable[[int], WorkerProcess]) -> ProcessGroup:
    try:
        for number in range(count):
            group.add(make(number))
    except BaseException:
        group.finish(0)
        raise
    return group


def _new_lock() -> None:
    global _starting
    _starting = threading.Lock()


os.register_at_fork(after_in_child=_new_lock)
