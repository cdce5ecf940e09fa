"""`Tensor` itself, and how values become tensors. The other modules add its methods."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter, index
from typing import Any, TypeVar, cast

import numpy as np

from unisample.arguments import show
from unisample.backends import Converter, Framework, adapter_for, own_tensors, per_type
from unisample.dialects.torch.tensors import dtypes
from unisample.dialects.torch.tensors.dtypes import CPU, FLOAT32, dtype_of
from unisample.dialects.torch_backend import StandsForTorch
from unisample.trees import Array

F = TypeVar("F", bound=Callable[..., Any])


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, place: Any) -> Any:
        found = tuple.__getitem__(self, place)
        return Size(found) if type(place) is slice else found

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


class _AnyTensor(type):
    """Code that asked for torch's class meant any tensor, also one from an unported library."""

    def __instancecheck__(cls, value: Any) -> bool:
        return is_tensor_class(type(value))


class Tensor(StandsForTorch, metaclass=_AnyTensor):
    """A NumPy array with the methods and type rules of a torch tensor on the CPU.

    >>> Tensor([[0.25, 0.5]])
    tensor([[0.25, 0.5 ]])
    """

    __slots__ = ("__weakref__", "_array")
    __array_priority__ = 1000  # so that a NumPy number on the left leaves the operation to us

    _array: Array
    device, is_cpu, is_cuda, is_sparse, grad = CPU, True, False, False, None

    def __init__(self, *data: Any, device: Any = None) -> None:
        dtypes.require_cpu(device)
        if len(data) == 1 and is_tensor_class(type(data[0])):
            self._array = array_of(data[0])
        else:
            self._array = from_sizes_or_data(data, FLOAT32)

    def __init_subclass__(cls) -> None:
        raise TypeError(f"{cls.__name__} cannot derive from the dialect's Tensor; hold one instead")

    @property
    def shape(self) -> Size:
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def dtype(self) -> dtypes.dtype:
        return dtype_of(self._array.dtype)

    @property
    def data(self) -> "Tensor":
        return wrap(self._array)

    @data.setter
    def data(self, value: Any) -> None:
        self._array = array_of(value)

    @property
    def requires_grad(self) -> bool:
        return False

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        dtypes.refuse_gradients(value)

    def numpy(self, *, force: bool = False) -> Array:
        """An array that shares the tensor's memory."""
        return self._array.view()

    def tolist(self) -> Any:
        return self._array.tolist()

    def item(self) -> Any:
        if self._array.size != 1:
            raise RuntimeError(
                f"only a tensor of one element is a number or a truth value, got one of shape "
                f"{self._array.shape}; use tolist(), any() or all()"
            )
        return self._array.item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self._array.size != 1 or self._array.dtype.kind not in "biu":
            raise TypeError(f"only an integer tensor of one element is an index, got {show(self)}")
        return int(self._array.item())

    def __len__(self) -> int:
        if not self._array.ndim:
            raise TypeError("a tensor with no axes has no length or rows; use item()")
        return len(self._array)

    def __iter__(self) -> Iterator["Tensor"]:
        array = self._array
        return (wrap(array[row, ...]) for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.numpy().astype(self._array.dtype if dtype is None else dtype, copy=bool(copy))

    def __array_wrap__(self, array: Array, context: Any = None, scalar: bool = False) -> "Tensor":
        """As with torch's, NumPy's functions of a tensor give tensors, with bytes for booleans."""
        return from_numpy(array.astype(np.uint8) if array.dtype.kind == "b" else array)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return wrap, (self._array,)

    def __format__(self, spec: str) -> str:
        return format(repr(self) if self._array.ndim else self.item(), spec)

    def __repr__(self) -> str:
        values = np.array2string(self._array, precision=4, separator=", ", prefix="tensor(")
        usual = self._array.dtype in (dtypes.BOOL, dtypes.INT64, FLOAT32)
        return f"tensor({values})" if usual else f"tensor({values}, dtype={self.dtype})"

    def __getattr__(self, name: str) -> Any:
        raise missing(f"Tensor.{name}")


def missing(name: str) -> AttributeError:
    return AttributeError(
        f"{name} is not among the dialect's tensor operations, which cover data code only; do this "
        "step in NumPy, between tensor.numpy() and tensors.from_numpy(array)"
    )


def wrap(array: Any, _new: Any = object.__new__) -> Tensor:
    """The tensor for an array, or a NumPy scalar, whose type is known to be one of torch's."""
    tensor: Tensor = _new(Tensor)
    tensor._array = array if type(array) is np.ndarray else np.asarray(array)
    return tensor


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor that shares the array's memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy takes an array, got {show(ndarray)}; use tensors.tensor")
    dtype_of(ndarray.dtype)
    return wrap(ndarray.view(np.ndarray))


@per_type
def is_tensor_class(kind: type) -> bool:
    """Whether this is our tensor class or a framework's."""
    return hasattr(kind, "__array__") and adapter_for(kind) is not None


def array_of(value: Any) -> Array:
    """The array behind an argument: our tensor, any framework's, or a NumPy array."""
    if type(value) is Tensor:
        return value._array
    if is_tensor_class(type(value)):
        framework = cast(Framework, adapter_for(type(value)))
        if framework.name == "torch":
            dtypes.refuse_gradients(value.requires_grad)
            dtypes.require_cpu(value.device)
        value = framework.to_numpy(value)
    elif not isinstance(value, np.ndarray):
        raise TypeError(f"a tensor is needed, got {show(value)}; make one with tensors.tensor")
    dtype_of(value.dtype)
    return np.asarray(value)


def operand_of(value: Any) -> Any:
    """A Python number for a number, and else `array_of`."""
    kind = type(value)
    if kind is Tensor:
        return value._array
    if kind is int or kind is float or kind is bool:
        return value
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return array_of(value)


def shape_of(sizes: Sequence[Any]) -> tuple[int, ...]:
    """The shape that was given as `f(2, 3)` or as `f((2, 3))`."""
    if len(sizes) == 1 and isinstance(sizes[0], tuple | list):
        sizes = sizes[0]
    return tuple(map(index, sizes))


def axis_of(dim: Any, ndim: int) -> int:
    """`dim` counted from the start. A tensor with no axes takes 0 and -1."""
    count, axis = ndim or 1, index(dim)
    if not -count <= axis < count:
        raise IndexError(f"dim must be from {-count} to {count - 1}, got {axis}")
    return axis % count


def from_data(data: Any, kind: Any = None) -> Array:
    """A new array with the values of a number, an array, a tensor or nested sequences of those."""
    if isinstance(data, np.ndarray) or is_tensor_class(type(data)):
        array = array_of(data)
        return array.astype(array.dtype if kind is None else kind)
    types: set[Any] = set()
    plain = _plain(data, types)
    if kind is None:
        kind = functools.reduce(dtypes.promoted, types) if types else FLOAT32
    if kind.kind == "u":  # torch lets negative numbers wrap around
        return np.array(plain).astype(kind)
    return np.array(plain, kind)


_NUMBER_TYPES = {bool: dtypes.BOOL, int: dtypes.INT64, float: FLOAT32}


def _plain(data: Any, types: set[Any]) -> Any:
    """The data as NumPy can read it. The types that its parts ask for are added to `types`."""
    kind = type(data)
    if kind is list or kind is tuple:
        kinds = set(map(type, data))
        if kinds <= _NUMBER_TYPES.keys():
            types.update(map(_NUMBER_TYPES.get, kinds))
            return data
    elif isinstance(data, np.generic):
        types.add(dtype_of(data.dtype)._numpy)
        return data
    elif isinstance(data, int | float):
        types.add(dtypes.scalar_type(data))
        return data
    elif isinstance(data, np.ndarray) or is_tensor_class(kind):
        array = array_of(data)
        types.add(array.dtype)
        # Within a list, torch reads a tensor of one element as a number.
        return array.item() if array.size == 1 and is_tensor_class(kind) else array
    elif isinstance(data, str | dict) or not (
        hasattr(kind, "__len__") and hasattr(kind, "__getitem__")
    ):
        raise TypeError(f"a tensor is made of numbers, got {show(data)} of type {kind.__name__}")
    return [_plain(item, types) for item in data]


def from_sizes_or_data(arguments: tuple[Any, ...], kind: Any) -> Array:
    """What the class constructors take: a `Size` or integers are a shape, and all else is data."""
    if len(arguments) == 1 and type(arguments[0]).__name__ == "Size":
        arguments = arguments[0] or ((),)
    elif len(arguments) == 1 and not isinstance(arguments[0], int | float | np.generic):
        given = arguments[0]
        if isinstance(given, np.ndarray) or is_tensor_class(type(given)):
            return array_of(given).astype(kind, copy=False)
        return from_data(given, kind)
    return np.zeros(shape_of(arguments or (0,)), kind)


_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}


def numpy_keywords(function: F) -> F:
    """Let a function take `axis` for `dim` and `keepdims` for `keepdim`, as torch's do."""
    signature = inspect.signature(function)
    aliases = [
        inspect.Parameter(alias, inspect.Parameter.KEYWORD_ONLY, default=None)
        for alias, name in _NUMPY_NAMES.items()
        if name in signature.parameters
    ]
    if not aliases:
        return function

    @functools.wraps(function)
    def renamed(*args: Any, **options: Any) -> Any:
        if "axis" in options or "keepdims" in options:
            options = {_NUMPY_NAMES.get(name, name): value for name, value in options.items()}
        return function(*args, **options)

    vars(renamed)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), *aliases]
    )
    return cast(F, renamed)


def method(function: F) -> F:
    """Make a function of a tensor a method of `Tensor` too."""
    function = numpy_keywords(function)
    setattr(Tensor, function.__name__, function)
    return function


class _ToTensor(Converter):
    def tensor(self, array: Array) -> Tensor:
        return from_numpy(array)


class _Tensors(Framework):
    """Lets loaders, collators and `compare` treat these tensors as they treat a framework's."""

    name = "tensors"

    def converter(self, device: Any) -> Converter:
        return _ToTensor()

    def process_group(self, group: Any, device: Any) -> tuple[int, int]:
        raise ValueError("the dialect's tensors have no process group; pass num_replicas and rank")

    def to_numpy(self, value: Any) -> Array:
        return value._array  # type: ignore[no-any-return]

    plain_array = to_numpy

    def copy_of(self, value: Any) -> Tensor:
        return wrap(value._array.copy("K"))

    def stack(self, tensors: Sequence[Any]) -> Array | None:
        arrays = list(map(attrgetter("_array"), tensors))
        alike = len(set(map(attrgetter("dtype", "shape"), arrays))) == 1
        return np.array(arrays, order="C") if alike else None


FRAMEWORK = own_tensors[Tensor] = _Tensors()
