"""The backend protocol, and finding a framework's adapter on demand."""

import functools
import importlib
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from unisample.arguments import Ints, show
from unisample.generators import generators_kept, own_globals, standard_generators
from unisample.trees import WITH_LISTS, Array, ColumnTypeError, Tree, map_columns, map_tree

T = TypeVar("T")
Bulletin = Callable[[str, str], str]
"""Posts a value under a key unless another rank has, and returns the first. It waits for none."""

FRAMEWORKS = ("torch", "mindspore", "jax")
_PACKAGES = {name: name for name in FRAMEWORKS} | {"jaxlib": "jax", "flax": "jax"}


class BatchSpec(NamedTuple):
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

    def tensors(self, arrays: Sequence[Array]) -> list[Any]:
        """`tensor` for several arrays, which a framework may convert faster together."""
        return list(map(self.tensor, arrays))

    def stream(self, batches: Iterator[Tree]) -> Iterator[Tree]:
        """Convert one pass. A device's converter may work ahead here."""
        if type(self) is Converter:
            return batches
        return map(functools.partial(map_columns, numeric(self.tensor)), batches)

    def check(self, spec: BatchSpec) -> None:
        """Refuse what cannot be placed, before the first batch."""


def numeric(function: Callable[[Array], Any]) -> Callable[[Any], Any]:
    """For `map_columns`: apply `function` to numeric arrays. No tensor holds text or dates."""

    def column(values: Any) -> Any:
        if type(values) is np.ndarray:
            kind = values.dtype.kind
            if kind in "fiubcV":  # bfloat16 and its like are "V"
                return function(values)
            return values if kind in "mM" else values.tolist()
        if type(values) is list and WITH_LISTS.is_branch(values):
            return map_tree(WITH_LISTS, column, values)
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
    """What `backend=` takes besides a name."""

    def converter(self, device: Any) -> Converter: ...


@runtime_checkable
class DistributedBackend(Backend, Protocol):
    """A backend that `distributed=True` can ask for its ranks."""

    def process_group(self, group: Any, device: Any) -> tuple[int, int]:
        """The number of ranks, and this process's rank."""


class Framework(ABC):
    """All that the core asks of a framework. Each adapter's `backend` module has one, `BACKEND`.

    A method that takes a value may get an object of any of the framework's classes.
    """

    name: str

    @abstractmethod
    def converter(self, device: Any) -> Converter: ...

    @abstractmethod
    def process_group(self, group: Any, device: Any) -> tuple[int, int]: ...

    def barrier(self, group: Any) -> None:
        """Wait for every rank of a group that has been started."""
        raise NotImplementedError(f"barrier() is not offered on {self.name}; call its own")

    def bulletin(self, num_replicas: int, rank: int) -> Bulletin | None:
        """That of the processes' own key-value store, if these ranks are all of them."""
        return None

    def picklable_device(self, device: Any) -> Any:
        """What pickles, or deep-copies, into this device."""
        return device

    # Tensors in rows

    @abstractmethod
    def to_numpy(self, value: Any) -> Any:
        """A tensor as an array, which may share its memory; anything else unchanged."""

    @abstractmethod
    def copy_of(self, value: Any) -> Any:
        """A copy that shares nothing mutable with the value."""

    @abstractmethod
    def plain_array(self, value: Any) -> Array | None:
        """`to_numpy` of a tensor about which that says all: no gradient, no subclass. Else None."""

    def shares_memory(self, value: Any) -> bool:
        """Whether `plain_array` of this value copies nothing."""
        return True

    def from_numpy(self, array: Array) -> Any:
        """The plain tensor that `to_numpy` made this array of."""
        return self.converter(None).tensor(array)

    def is_on_accelerator(self, value: Any) -> bool:
        return False

    def stack(self, tensors: Sequence[Any]) -> Array | None:
        """Tensors of one type and shape as one array, if that beats converting each."""
        return None

    def concatenate(self, tensors: Sequence[Any]) -> Array | None:
        """Like `stack`, but end to end along their first axis."""
        return None

    # Initializers

    def check_exact(self, dtype: np.dtype[Any]) -> None:  # noqa: B027
        """Refuse weights that the framework would round."""

    def editing(self, tensor: Any, dtype: np.dtype[Any]) -> AbstractContextManager[Array] | None:
        """Gives an array to write, whose values the tensor then has. None if it cannot change."""
        return None

    def initializer_base(self) -> type:
        """The class that an initializer must derive from, for the layers to take it."""
        return object

    def lazy_tensor(self, initializer: Any, shape: Any, dtype: Any) -> Any:
        """A tensor that runs the initializer when its values are first needed."""
        raise NotImplementedError(f"{self.name} has no lazy tensors")

    def keyed_initializer(self, deferred: Any) -> Callable[..., Any]:
        """A `Deferred` as a function of a key, a shape and a type."""
        raise NotImplementedError(f"{self.name} has no keys")

    # Global state

    def seed_globally(self, seed: int) -> None:  # noqa: B027
        """Do what a ported `manual_seed` means to this framework."""

    def save_seeds(self) -> Callable[[], None]:
        """What puts the global seeds back as they are now."""
        return lambda: None

    def global_generator(self) -> Any:
        """The generator behind the framework's random functions, if a dataset may draw from it."""
        return None

    def settings(self) -> dict[str, Any]:
        """The global settings that decide a row's values, as plain Python values."""
        return {}

    def apply_settings(self, settings: dict[str, Any]) -> None:  # noqa: B027
        """Make a fresh interpreter compute as the process that gave these `settings` does."""

    def after_fork(self) -> None:  # noqa: B027
        """Make the framework usable in a forked worker."""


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
    return adapter(backend)


@functools.cache
def adapter(framework: str) -> Framework:
    """The framework of that name, imported now."""
    with generators_kept():  # importing JAX draws from NumPy's
        module = importlib.import_module(f"unisample.adapters.{framework}.backend")
    found: Framework = module.BACKEND
    return found


def loaded_frameworks() -> list[Framework]:
    """The frameworks that the program has imported."""
    return [adapter(name) for name in FRAMEWORKS if sys.modules.get(name)]


def global_generators() -> dict[str, Any]:
    """The global generators of `random`, NumPy, `init`, and the loaded frameworks and dialects."""
    theirs = {framework.name: framework.global_generator() for framework in loaded_frameworks()}
    theirs = {name: one for name, one in theirs.items() if one is not None}
    return standard_generators() | theirs | own_globals


def per_type(function: Callable[[type], T]) -> Callable[[type], T]:
    """Remember a function's answer for each class."""
    return functools.lru_cache(maxsize=256)(function)


own_tensors: dict[type, Framework] = {}
"""A dialect adds its tensor and dtype classes, and the core treats them as a framework's."""


@per_type
def adapter_for(kind: type) -> Framework | None:
    """The adapter of the framework that defines this class or a base of it."""
    if kind in own_tensors:
        return own_tensors[kind]
    for base in kind.__mro__:
        if framework := _PACKAGES.get(str(base.__module__).partition(".")[0]):
            return adapter(framework)
    return None


def to_numpy(value: Any) -> Any:
    """A framework's tensor as an array, which may share its memory; anything else unchanged."""
    found = adapter_for(type(value))
    return value if found is None else found.to_numpy(value)


def deep_copy(value: T) -> T:
    """`deepcopy`, which would copy all that a torch tensor inside the value is a view of."""
    copied: T = adapter("torch").copy_of(value) if sys.modules.get("torch") else deepcopy(value)
    return copied


def unsupported(framework: str, array: Array) -> ColumnTypeError:
    return ColumnTypeError(
        f"{framework} has no type for {array.dtype}; cast the column with astype"
    )


class NoGroupError(ValueError):
    """The backend has no process group."""


def no_group(initializer: str) -> ValueError:
    return NoGroupError(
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
