"""Exceptions that are kept as values, after the read that raised them has gone on."""

import traceback
from dataclasses import dataclass


@dataclass
class KeptError:
    """An exception in a task's result. It reaches the caller even if it cannot be pickled."""

    error: Exception


def keep(error: Exception, outer: BaseException | None) -> KeptError:
    """Turn its tracebacks into notes, as their frames would keep whole batches in memory.

    `outer` is the exception, if any, that the caller was handling anyway. It is left alone.
    """
    chain: list[BaseException] = [error]
    for one in chain:
        if one.__context__ is outer:
            one.__context__ = None
        linked = [one.__cause__, one.__context__]
        linked += one.exceptions if isinstance(one, BaseExceptionGroup) else []
        known = {id(outer), *map(id, chain)}
        chain += [other for other in linked if other is not None and id(other) not in known]
        keep_traceback_as_note(one)
        if isinstance(one, AttributeError):
            one.obj = None  # it may be a row, which is a view of its batch
    return KeptError(error)


def keep_traceback_as_note(error: BaseException) -> None:
    if error.__traceback__ is not None:
        frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        if (note := f"It was raised at:\n{frames}") not in getattr(error, "__notes__", ()):
            error.add_note(note)
        error.__traceback__ = None
