"""The connection between a process and one of its workers."""

import multiprocessing
import os
import pickle
import weakref
from collections import deque
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

from unisample.workers.shared_files import LARGE, anonymous_file, naming_the_folder

_open_channels: weakref.WeakSet["Channel"] = weakref.WeakSet()


class Message(NamedTuple):
    kind: str
    parts: list[Any]
    """Writable buffers that nothing else refers to."""


class Channel:
    """One end: a socket for short messages, and a nameless file each way for large buffers.

    A sender never waits for the receiver to take a large batch, and no ending leaves a file behind.
    """

    def __init__(self, socket: int, outbox: int, inbox: int) -> None:
        self.descriptors = socket, outbox, inbox
        self.connection = Connection(socket)
        self._outbox, self._inbox = open(outbox, "r+b", 0), open(inbox, "r+b", 0)  # noqa: SIM115
        self._sent = self._received = self._acknowledged = 0
        self._unread: deque[tuple[int, int, int]] = deque()  # message number, start, stop

    @classmethod
    def pair(cls) -> tuple["Channel", "Channel"]:
        near, far = multiprocessing.Pipe()
        there, back = anonymous_file(), anonymous_file()
        with near, far:
            return (
                cls(os.dup(near.fileno()), there, back),
                cls(os.dup(far.fileno()), os.dup(back), os.dup(there)),
            )

    def close_in_forks(self) -> None:
        """Then the other end sees this one close when this process ends, whatever it has forked."""
        _open_channels.add(self)

    def send(self, kind: str, parts: Sequence[Any] = ()) -> None:
        carried = [bytearray(part) if len(part) < LARGE else self._write(part) for part in parts]
        self._sent += 1
        self.connection.send_bytes(pickle.dumps((kind, self._received, carried), 5))

    def receive(self) -> Message:
        """The next message. EOFError or ConnectionError if the other end has gone."""
        kind, self._acknowledged, carried = pickle.loads(self.connection.recv_bytes())
        parts = [self._read(*part) if type(part) is tuple else part for part in carried]
        self._received += 1
        return Message(kind, parts)

    @property
    def closed(self) -> bool:
        return self.connection.closed

    def close(self) -> None:
        for handle in (self.connection, self._outbox, self._inbox):
            handle.close()

    def _write(self, part: Any) -> tuple[int, int]:
        """Use the first gap that fits, as writing over old pages is faster than making new ones."""
        while self._unread and self._unread[0][0] < self._acknowledged:
            self._unread.popleft()
        offset = 0
        for start, stop in sorted(region[1:] for region in self._unread):
            if offset + len(part) <= start:
                break
            offset = stop
        left = memoryview(part)
        with naming_the_folder():
            while left:
                place = offset + len(part) - len(left)
                left = left[os.pwrite(self._outbox.fileno(), left[: 1 << 30], place) :]
        self._unread.append((self._sent, offset, offset + len(part)))
        return offset, len(part)

    def _read(self, offset: int, length: int) -> Any:
        part = np.empty(length, np.uint8)
        done = 0
        while done < length:
            done += os.preadv(self._inbox.fileno(), [part.data[done:][: 1 << 30]], offset + done)
        return part.data


def _close_all() -> None:
    for channel in list(_open_channels):
        channel.close()


os.register_at_fork(after_in_child=_close_all)
