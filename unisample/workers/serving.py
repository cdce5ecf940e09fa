"""What runs inside a worker process."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, BinaryIO

from unisample.generators import find_generators
from unisample.workers import payload as payloads
from unisample.workers.base import WorkerPayload
from unisample.workers.codec import Codec
from unisample.workers.reseeding import Reseeder

if TYPE_CHECKING:
    from unisample.workers.channel import Channel, Message
    from unisample.workers.forking import ForkedPayload

_NO_CLASSES = Codec({})


class Server:
    """Answers the tasks of one pass. If it could not start, that error is every answer."""

    def __init__(self) -> None:
        self.codec = _NO_CLASSES
        self._function: Callable[[Any], Any] = _not_started
        self._initializer: Callable[[int], None] | None = None
        self._failure: list[memoryview] | None = None

    def start(self, step: Callable[[], None]) -> None:
        try:
            if self._failure is None:
                step()
        except BaseException as error:
            self._failure = self.codec.failure(error)

    def load(self, file: BinaryIO) -> None:
        payload, self.codec = payloads.load(file)
        self.adopt(payload, find_generators(payload.function) if payload.seed_of else [])

    def adopt(self, payload: WorkerPayload, generators: list[Any]) -> None:
        self._function, self._initializer = payload.function, payload.initializer
        if payload.seed_of is not None:
            self._function = Reseeder(payload.function, payload.seed_of, generators)

    def initialize(self, number: int) -> None:
        if self._initializer is not None:
            self._initializer(number)

    def answer(self, parts: Sequence[Any]) -> list[memoryview]:
        return self._failure or self.codec.answer(lambda: self._function(self.codec.loads(parts)))


def _not_started(task: Any) -> None:
    raise RuntimeError("this worker has not been given a dataset")


class _Inbox:
    """Takes messages off the channel on a thread, so that it hears them while a task runs."""

    def __init__(self, channel: "Channel") -> None:
        self._queue: SimpleQueue[Message] = SimpleQueue()
        self._ends_heard = self._ends_taken = 0
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # and so is saving a checkpoint
        channel.close_in_forks()
        threading.Thread(target=self._listen, args=(channel,), daemon=True).start()

    def take(self) -> "Message":
        """The next message, without the tasks of a pass that has ended."""
        while True:
            message = self._queue.get()
            self._ends_taken += message.kind == "end"
            if message.kind != "task" or self._ends_taken == self._ends_heard:
                return message

    def _listen(self, channel: "Channel") -> None:
        try:
            while True:
                message = channel.receive()
                self._ends_heard += message.kind == "end"
                self._queue.put(message)
        except (EOFError, ConnectionError):
            pass  # the parent has gone
        except BaseException:
            traceback.print_exc()
        os._exit(1)  # at once, as a task may never return


def serve_forked(channel: "Channel", forked: "ForkedPayload", number: int) -> None:
    """Serve one pass."""
    gc.freeze()  # collecting the parent's garbage would copy its pages, and run its finalizers
    inbox, server = _Inbox(channel), Server()
    server.codec = forked.codec
    server.start(lambda: forked.separate_from_parent(channel.descriptors))
    server.start(lambda: server.adopt(forked.payload._replace(function=forked), forked.generators))
    server.start(lambda: server.initialize(number))
    _answer_tasks(channel, inbox, server)
    # Returning lets multiprocessing flush the dataset's queues. The parent waits for that.


def serve_spawned(descriptors: list[int]) -> None:
    """Serve pass after pass, each with a payload of its own."""
    from unisample.workers.channel import Channel

    channel = Channel(*descriptors)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    # A tracker of its own would unlink the program's shared memory when this worker ends.
    vars(resource_tracker).update(register=_untracked, unregister=_untracked)
    inbox = _Inbox(channel)
    _serve_sent_pass(channel, inbox)
    gc.collect()
    gc.freeze()  # all that was imported, so that later collections are quick
    while True:
        _serve_sent_pass(channel, inbox)
        gc.collect()


def _untracked(name: str, kind: str) -> None:
    pass


def _serve_sent_pass(channel: "Channel", inbox: _Inbox) -> None:
    reference, number = _NO_CLASSES.loads(inbox.take().parts)
    server = Server()

    def load() -> None:
        with reference.open() as file:
            server.load(file)

    gc.disable()  # it would walk a large dataset again and again as that is unpickled
    server.start(load)
    gc.enable()
    channel.send("loaded")
    server.start(lambda: server.initialize(number))
    _answer_tasks(channel, inbox, server)
    vars(server).clear()  # closes the dataset's files before the parent goes on
    channel.send("ended")


def _answer_tasks(channel: "Channel", inbox: _Inbox, server: Server) -> None:
    while (message := inbox.take()).kind == "task":
        answer = server.answer(message.parts)
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        try:
            channel.send("answer", answer)
        except ConnectionError:  # the parent has gone, and the inbox has yet to hear of it
            os._exit(1)
        except OSError as error:  # there is no room for it
            channel.send("answer", server.codec.failure(error))
        del answer, message
