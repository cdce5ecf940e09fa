"""The backend protocol, and finding a framework's adapter on demand."""

import functools
import importlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from unisample.arguments import Ints, show
from unisample.global_generators import generators_kept
from unisample.trees import Array, ColumnTypeError, Tree, map_columns

T = TypeVar("T")

FRAMEWORKS = ("torch", "mindspore", "jax")
_PACKAGES = {name: name for name in FRAMEWORKS} | {"jaxlib": "jax"}


class Outline(NamedTuple):
    """What a Loader is about to deliver."""

    sizes: Ints
    """The batch sizes that occur: a row per kind of step, a column per rank."""
    rank: int
    order: str
    """Equal on ranks that agree on the order and on where they stand in it."""
    layout: str | None
    """The columns' types and row shapes, where they cannot vary."""


class Converter:
    """Turns batches of NumPy arrays into a framework's. This base class leaves them as they are.

    A subclass defines `tensor`. It is given numeric arrays that are writable, C-contiguous and
    its own to keep.
    """

    checks = False
    """Whether `check` wants to be called."""

    def tensor(self, array: Array) -> Any:
        return array

    def stream(self, batches: Iterator[Tree]) -> Iterator[Tree]:
        """Convert one pass. A device's converter may work ahead here."""
        if type(self) is Converter:
            return batches
        return map(functools.partial(map_columns, numeric(self.tensor)), batches)

    def check(self, outline: Outline) -> None:
        """Refuse what cannot be placed, before the first batch."""


def numeric(function: Callable[[Array], Any]) -> Callable[[Any], Any]:
    """For `map_columns`: apply `function` to numeric arrays. No tensor holds text or dates."""

    def column(values: Any) -> Any:
        if type(values) is np.ndarray:
            kind = values.dtype.kind
            if kind in "fiubcV":  # bfloat16 and its like are "V"
                return function(values)
            return values if kind in "mM" else values.tolist()
        if type(values) is list and any(map(_is_nested, set(map(type, values)))):
            return [map_columns(column, value) for value in values]
        return values

    return column


def read_ahead(items: Iterator[T], depth: int) -> Iterator[T]:
    """Keep `depth` items ready. An error waits its turn behind them."""
    ready: deque[T] = deque()
    try:
        for item in items:
            ready.append(item)
            if len(ready) > depth:
                yield ready.popleft()
    except Exception:
        yield from ready
        raise
    yield from ready


@runtime_checkable
class Backend(Protocol):
    """What `backend=` takes besides a name.

    For `distributed=True` it also needs `process_group(group, device) -> (num_replicas, rank)`.
    """

    def converter(self, device: Any) -> Converter: ...


class _NumPy:
    def converter(self, device: Any) -> Converter:
        if device not in (None, "cpu"):
            raise ValueError(
                f"device must be None or 'cpu' on the numpy backend, got {show(device)}; "
                "pass backend='torch', 'mindspore' or 'jax'"
            )
        return Converter()


def find(backend: str | Backend) -> Backend:
    """The backend of that name, imported now, or the object itself."""
    if not isinstance(backend, str):
        if isinstance(backend, Backend):
            return backend
        raise TypeError(
            f"backend must be a name or an object with a converter(device) method, got "
            f"{show(backend)}; the names are 'numpy', 'torch', 'mindspore' and 'jax'"
        )
    if backend == "numpy":
        return _NumPy()
    if backend not in FRAMEWORKS:
        raise ValueError(f"backend must be 'numpy', 'torch', 'mindspore' or 'jax', got {backend!r}")
    found: Backend = adapter(backend)
    return found


@functools.cache
def adapter(framework: str) -> ModuleType:
    with generators_kept():  # importing JAX draws from NumPy's
        return importlib.import_module(f"unisample.adapters.{framework}")


def per_type(function: Callable[[type], T]) -> Callable[[type], T]:
    """Remember a function's answer for each class."""
    return functools.lru_cache(maxsize=256)(function)


@per_type
def adapter_for(kind: type) -> ModuleType | None:
    """The adapter of the framework that defines this class or a base of it."""
    for base in kind.__mro__:
        if framework := _PACKAGES.get(str(base.__module__).partition(".")[0]):
            return adapter(framework)
    return None


def to_numpy(value: Any) -> Any:
    """A framework's tensor as an array, which may share its memory; anything else unchanged."""
    found = adapter_for(type(value))
    return value if found is None else found.to_numpy(value)


def unsupported(framework: str, array: Array) -> ColumnTypeError:
    return ColumnTypeError(
        f"{framework} has no type for {array.dtype}; cast the column with astype"
    )


def no_group(initializer: str) -> ValueError:
    return ValueError(
        "distributed=True needs a process group, and none is initialised; call "
        f"{initializer} first, or pass num_replicas and rank"
    )


@contextmanager
def needs_extra(framework: str, extra: str = "") -> Iterator[None]:
    """Around the import of an optional package: if that is missing, name the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != framework:
            raise
        extra = extra or framework
        note = " (it needs Python 3.11 or 3.12)" if framework == "mindspore" else ""
        raise ModuleNotFoundError(
            f"{framework} is not installed; install the extra unisample[{extra}]{note}",
            name=framework,
        ) from error


def _is_nested(kind: type) -> bool:
    return issubclass(kind, np.ndarray | tuple | dict)
