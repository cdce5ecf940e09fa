"""Bringing a worker's exception back with its own type, notes and traceback."""

import pickle
import traceback
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from unisample.loading import sharing


class WorkerTraceback(Exception):
    """The cause attached to a worker's exception: its traceback there, as text."""


class Failure(NamedTuple):
    error: bytes
    notes: list[str]
    traceback: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        notes = getattr(error, "__notes__", [])
        return cls(_pickled(error), notes, "".join(traceback.format_exception(error)))

    def raise_here(self) -> NoReturn:
        error = pickle.loads(self.error)
        error.__notes__ = self.notes
        raise error from WorkerTraceback(f"\n{self.traceback}")


def _pickled(error: Exception) -> bytes:
    """The exception with its own type, even if its constructor or contents defeat pickle."""
    kind = type(error)
    for form in (error, _Rebuilt(kind, error.args, vars(error)), _Rebuilt(kind, (str(error),), {})):
        with suppress(Exception):
            data = sharing.dumps(form)
            if form is not error or str(pickle.loads(data)) == str(error):
                return data
    return sharing.dumps(RuntimeError(repr(error)))


class _Rebuilt(NamedTuple):
    """Unpickles as an exception, without calling its `__init__`."""

    kind: type[Exception]
    args: tuple[Any, ...]
    attributes: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, tuple(self)


def _rebuild(kind: type[Exception], args: tuple[Any, ...], attributes: dict[str, Any]) -> Exception:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(attributes)
    return error
