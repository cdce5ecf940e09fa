"""Unpickling plain data and arrays of integers. No code that a pickle names is ever run."""

import io
import pickle
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from unisample.datasets.formats.pickle_bounds import check_bounded
from unisample.trees import Array


def load_plain_dict(content: bytes) -> dict[str, Any]:
    """A pickled dict, with str keys. Python 2's strings among its values are bytes."""
    check_bounded(content)
    loaded = _Unpickler(io.BytesIO(content), encoding="bytes").load()
    if not isinstance(loaded, dict):
        raise ValueError(f"it must be a pickled dict, got a {type(loaded).__name__}")
    return {
        text(key): value.array if isinstance(value, _Array) else value
        for key, value in loaded.items()
    }


def text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


class _Dtype:
    def __init__(self, code: Any, *flags: Any) -> None:
        if not re.fullmatch("[iu][1248]", text(code)):
            raise ValueError(f"its arrays must hold integers, got the type {text(code)!r}")
        self.dtype = np.dtype(text(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if text(state[1]) == ">" else "<")


class _Array:
    array: Array | None = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, is_fortran, content = state[-4:]
        self.array = _from_buffer(content, kind, shape, "F" if is_fortran else "C")


def _from_buffer(content: bytes, kind: _Dtype, shape: tuple[int, ...], order: Any) -> Array:
    return np.frombuffer(content, kind.dtype).reshape(shape, order=order)


def _wrapped(*arguments: Any) -> _Array:
    """A real array would let the pickle set its state."""
    wrapped = _Array()
    wrapped.array = _from_buffer(*arguments)
    return wrapped


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.numeric._frombuffer": _wrapped,
    "numpy.ndarray": lambda *_: None,
    "numpy.dtype": _Dtype,
    # How Python 3 writes bytes in protocol 2.
    "_codecs.encode": lambda characters, _: characters.encode("latin1"),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get(f"{module.replace('._core.', '.core.')}.{name}")
        if stand_in is None:
            raise ValueError(
                f"its pickle names {module}.{name}, which could run code; only plain data is "
                "read, so use the original files"
            )
        return lambda *arguments: stand_in(*arguments)  # a pickle may set attributes on this
