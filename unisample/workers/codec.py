"""Pickling tasks, results and exceptions between a process and its workers."""

import io
import pickle
from collections.abc import Callable, Mapping, Sequence
from types import CodeType, TracebackType
from typing import Any

import cloudpickle
from tblib import pickling_support

from unisample import backends
from unisample.trees import Array
from unisample.workers.kept_errors import KeptError, keep_traceback_as_note
from unisample.workers.shared_files import LARGE


class Codec:
    """Both ends know `classes` by number, so that a script's classes come back as the originals."""

    def __init__(self, classes: Mapping[int, type]) -> None:
        self._classes = classes
        self._numbers = {id(kind): number for number, kind in classes.items()}

    def dumps(self, value: Any) -> list[memoryview]:
        """A pickle, and then its large buffers."""
        file, buffers = io.BytesIO(), []

        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if (raw := buffer.raw()).nbytes >= LARGE:
                buffers.append(raw)
            return raw.nbytes < LARGE

        _MessagePickler(file, self._numbers, in_band, self._sendable).dump(value)
        return [file.getbuffer(), *buffers]

    def loads(self, parts: Sequence[Any]) -> Any:
        return _MessageUnpickler(parts, self._classes).load()

    def answer(self, call: Callable[[], Any]) -> list[memoryview]:
        """The call's value or its exception, for `result`."""
        try:
            return self.dumps((call(), None))
        except BaseException as error:
            return self.failure(error)

    def failure(self, error: BaseException) -> list[memoryview]:
        return self.dumps((None, self._sendable(error)))

    def result(self, parts: Sequence[Any]) -> Any:
        value, error = self.loads(parts)
        if error is not None:
            raise error
        return value

    def _sendable(self, error: BaseException) -> BaseException:
        """The exception, with as much of it as survives the journey."""
        if self._survives(error):
            return error
        keep_traceback_as_note(error)  # it may be too deep to pickle
        if self._survives(error):
            return error
        # It holds something such as a lock, so it keeps only its text.
        text, notes = str(error), getattr(error, "__notes__", [])
        error.args = (text,)
        error.__dict__ = {name: repr(value) for name, value in vars(error).items()}
        error.__notes__, error.__cause__, error.__context__ = notes, None, None
        if self._survives(error):
            return error
        plain = RuntimeError(f"{type(error).__qualname__}: {text}")
        plain.__notes__ = [*notes, "Its own class cannot be sent from a worker"]
        return plain

    def _survives(self, error: BaseException) -> bool:
        try:
            self.loads(self.dumps(error))
        except Exception:
            return False
        return True


class TensorPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends plain tensors as arrays, whose memory can go out of band."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CodeType and value.co_filename:  # cloudpickle would drop the file's name
            return _in_file, (value.replace(co_filename=""), value.co_filename)
        pickles_itself = isinstance(value, type) or type(value) in backends.own_tensors
        framework = None if pickles_itself else backends.adapter_for(type(value))
        if framework is not None and (array := framework.plain_array(value)) is not None:
            return _tensor, (framework.name, array)
        return super().reducer_override(value)


def _in_file(code: CodeType, name: str) -> CodeType:
    return code.replace(co_filename=name)


def _tensor(framework: str, array: Array) -> Any:
    return backends.adapter(framework).from_numpy(array)


class _MessagePickler(TensorPickler):
    def __init__(
        self,
        file: io.BytesIO,
        numbers: dict[int, int],
        in_band: Any,
        sendable: Callable[[BaseException], BaseException],
    ) -> None:
        super().__init__(file, 5, buffer_callback=in_band)
        self._numbers, self._sendable = numbers, sendable

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._numbers:
            return _class_numbered, (self._numbers[id(value)],)
        if type(value) is KeptError:
            return KeptError, (self._sendable(value.error),)
        if isinstance(value, BaseException):
            return pickling_support.pickle_exception(value)
        if isinstance(value, TracebackType):
            return pickling_support.pickle_traceback(value)
        return super().reducer_override(value)


def _class_numbered(number: int) -> type:
    """Only a name: the unpickler puts its own table in its place."""
    raise NotImplementedError


class _MessageUnpickler(pickle.Unpickler):
    def __init__(self, parts: Sequence[Any], classes: Mapping[int, type]) -> None:
        super().__init__(io.BytesIO(parts[0]), buffers=parts[1:])
        self._classes = classes

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._classes.__getitem__ if found is _class_numbered else found
