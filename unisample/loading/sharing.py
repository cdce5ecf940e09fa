"""Moving objects between processes, with their large arrays in a file and not in a pipe.

A dataset's arrays are written once, and every worker maps the same pages. Nothing here reads a
file that this process's pool did not write.
"""

import io
import mmap
import pickle
import random
import sys
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import cloudpickle
import numpy as np

from unisample.backends import Backend, adapter_for
from unisample.datasets.collate.records import copy_array
from unisample.trees import Array

_LARGE = 1 << 15
_ALIGN = 64
_NUMPY_GENERATORS = (np.random.Generator, np.random.RandomState)

# A script's classes reach workers as copies, and go back by number. A copy that went back would
# replace the original's methods with ones that see stale globals.
_published_classes: WeakValueDictionary[int, type] = WeakValueDictionary()
_copied_classes: WeakKeyDictionary[type, int] = WeakKeyDictionary()


class Parcel(NamedTuple):
    """A pickle, with its large buffers at these (offset, length) places in a file."""

    data: bytes
    path: Path
    places: list[tuple[int, int]]


def dumps(value: Any) -> bytes:
    """A worker's value for the process that published its dataset."""
    file = io.BytesIO()
    _ResultPickler(file, 5).dump(value)
    return file.getvalue()


def publish(value: Any, path: Path) -> None:
    """Write `value` for `subscribe`."""
    data, buffers = io.BytesIO(), _Buffers()
    pickler = _SharingPickler(data, 5, buffer_callback=buffers)
    pickler.dump(value)
    # The generators are the same objects as inside the value: a pickler remembers what it wrote.
    pickler.dump((pickler.generators[:], list(pickler.modules), dict(pickler.classes)))
    _published_classes.update(pickler.classes)
    path.write_bytes(pickle.dumps(buffers.write(data.getvalue(), path.with_suffix(".arrays"))))


def subscribe(path: Path) -> tuple[Any, list[Any]]:
    """The published value, and the random generators inside it. Edits stay in this process."""
    parcel = pickle.loads(path.read_bytes())
    buffers = []
    if parcel.places:
        with parcel.path.open("rb") as file:
            pages = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        buffers = [pages[offset : offset + length] for offset, length in parcel.places]
    unpickler = pickle.Unpickler(io.BytesIO(parcel.data), buffers=buffers)
    value, (generators, modules, classes) = unpickler.load(), unpickler.load()
    _copied_classes.update({kind: number for number, kind in classes.items()})
    # Imported code is not pickled, so neither are the generators among its globals.
    for module in filter(None, map(sys.modules.get, modules)):
        for held in list(vars(module).values()):
            generators += [held] if _is_generator(held) else []
    # NumPy 1 pickles a Generator without its bit generator, and NumPy 2 with it.
    return value, list({id(bits): bits for bits in map(_bits_of, generators)}.values())


def _bits_of(generator: Any) -> Any:
    return getattr(generator, "_bit_generator", generator)


def _is_generator(value: Any) -> bool:
    kind = type(value)
    is_torchs = kind.__name__ == "Generator" and hasattr(kind, "manual_seed")
    return is_torchs or issubclass(
        kind, (random.Random, np.random.BitGenerator, *_NUMPY_GENERATORS)
    )


def pack(value: Any, path: Path) -> Parcel:
    """A small message for `unpack`. A worker killed inside a long one would block the pipe."""
    file, buffers = io.BytesIO(), _Buffers()
    _ResultPickler(file, 5, buffer_callback=buffers).dump(value)
    data = file.getvalue()
    if len(data) > _LARGE:
        buffers.append(memoryview(data))
        data = b""
    return buffers.write(data, path)


def unpack(parcel: Parcel) -> Any:
    """The packed value, in memory of its own."""
    buffers = [np.empty(length, np.uint8) for _, length in parcel.places]
    if buffers:
        with parcel.path.open("rb") as file:
            for buffer, (offset, _) in zip(buffers, parcel.places, strict=True):
                file.seek(offset)
                file.readinto(buffer.data)
    return pickle.loads(parcel.data or buffers.pop().data, buffers=buffers)


class _Buffers(list[memoryview]):
    """A pickler's `buffer_callback` that keeps the large buffers out of the pickle."""

    def __call__(self, buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE:
            return True
        self.append(buffer.raw())
        return False

    def write(self, data: bytes, path: Path) -> Parcel:
        places = []
        if self:
            path.touch()
            # Writing over cached pages is faster than making new ones.
            with path.open("r+b") as file:
                for buffer in self:
                    places.append((file.seek(-file.tell() % _ALIGN, io.SEEK_CUR), buffer.nbytes))
                    file.write(buffer)
        return Parcel(data, path, places)


class _TensorPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends tensors as arrays."""

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind.__name__ == "Tensor" and (found := adapter_for(kind)) is not None:
            if not hasattr(found, "reduce_to_array"):
                return _tensor, (found, copy_array(value))
            if (reduced := found.reduce_to_array(value)) is not None:
                return reduced
        return super().reducer_override(value)


def _tensor(backend: Backend, array: Array) -> Any:
    return backend.converter(None).tensor(array)


class _ResultPickler(_TensorPickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and (number := _copied_classes.get(value)) is not None:
            return _original_class, (number,)
        return super().reducer_override(value)


def _original_class(number: int) -> type:
    """In the worker itself, which tries out an exception's pickle, this is its copy."""
    copies = (kind for kind, own in _copied_classes.items() if own == number)
    return _published_classes[number] if number in _published_classes else next(copies)


class _SharingPickler(_TensorPickler):
    """Also sends memmaps by name, and notes each random generator it meets."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.generators: list[Any] = []
        self.modules: dict[str, None] = {}
        self.classes: dict[int, type] = {}

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind in (np.ndarray, np.memmap) and value.nbytes >= _LARGE:
            if (mapped := _by_name(value)) is not None:
                return mapped
            if kind is np.memmap or not (value.flags.c_contiguous or value.flags.f_contiguous):
                return np.asarray, (np.ascontiguousarray(value),)
        elif _is_generator(value):
            self.generators.append(value)
        elif isinstance(value, type | FunctionType):
            self.modules[value.__module__] = None
            copied = value.__module__ == "__main__" or "<locals>" in value.__qualname__
            if copied and isinstance(value, type):
                self.classes[id(value)] = value
        return super().reducer_override(value)


def _by_name(array: Array) -> tuple[Any, ...] | None:
    """How to map this array again, if it is a view of a file that holds its current values."""
    root: Any = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if not isinstance(root, np.memmap) or root.filename is None or root.mode == "c":
        return None
    if not Path(root.filename).exists():
        return None
    offset = root.offset + array.ctypes.data - root.ctypes.data
    return _map_again, (root.filename, offset, array.shape, array.strides, array.dtype)


def _map_again(name: str, offset: int, shape: Any, strides: Any, dtype: Any) -> Array:
    return np.ndarray(shape, dtype, np.memmap(name, mode="r"), offset, strides)
