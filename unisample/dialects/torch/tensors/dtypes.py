"""torch's element types and its rules for mixing them, and the one device."""

import functools
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.backends import needs_extra
from unisample.dialects.torch_backend import StandsForTorch, loaded_torch

NumPyType = np.dtype[Any]

BOOL, INT64 = np.dtype(np.bool_), np.dtype(np.int64)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
BOOLEAN, INTEGER, FLOATING = range(3)
"""The categories of types. Where two meet, the higher one wins."""


class dtype(StandsForTorch):
    """An element type. It equals torch's own of the same name."""

    def __init__(self, name: str, itemsize: int) -> None:
        self._name, self.itemsize = name, itemsize
        self.is_floating_point, self.is_complex = "float" in name, False
        self.is_signed = not name.startswith(("u", "bool"))

    @functools.cached_property
    def _numpy(self) -> NumPyType:
        if self._name != "bfloat16":
            return np.dtype(self._name)
        with needs_extra("ml_dtypes", "jax"):
            import ml_dtypes
        kind: NumPyType = np.dtype(ml_dtypes.bfloat16)
        return kind

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other).__name__ == "dtype" and repr(other) == repr(self))

    def __hash__(self) -> int:
        return hash(self._name)

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self._name,)


DTYPES = {
    "bool": dtype("bool", 1),
    "bfloat16": dtype("bfloat16", 2),
    **{f"float{8 * size}": dtype(f"float{8 * size}", size) for size in (2, 4, 8)},
    **{f"int{8 * size}": dtype(f"int{8 * size}", size) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": dtype(f"uint{8 * size}", size) for size in (1, 2, 4, 8)},
}
NUMBER_TYPES: dict[type, NumPyType] = {bool: BOOL, int: INT64, float: FLOAT32}
"""The types that Python's numbers ask for."""
_PYTHON_TYPES: dict[type, NumPyType] = {bool: BOOL, int: INT64, float: FLOAT64}


def _named(name: str) -> dtype:
    return DTYPES[name]


@functools.cache
def dtype_of(kind: NumPyType) -> dtype:
    """The element type of an array that a tensor can hold."""
    if kind.name not in DTYPES or not kind.isnative:
        raise TypeError(
            "a tensor holds booleans, integers or floats in the machine's byte order, got "
            f"{kind}; convert the array with astype"
        )
    return DTYPES[kind.name]


def numpy_type(given: Any, default: Any = None) -> NumPyType:
    """What a `dtype` argument means: ours, torch's own, or Python's bool, int or float."""
    if type(given) is dtype:
        return given._numpy
    if given is None and default is not None:
        return default  # type: ignore[no-any-return]
    if isinstance(given, type) and given in _PYTHON_TYPES:
        return _PYTHON_TYPES[given]
    for known in DTYPES.values():
        if known == given:
            return known._numpy
    raise TypeError(f"dtype must be one such as tensors.float32, got {show(given)}")


def category(kind: NumPyType) -> int:
    return BOOLEAN if kind.kind == "b" else INTEGER if kind.kind in "iu" else FLOATING


def as_floating(kind: NumPyType) -> NumPyType:
    """The type of a quotient or a logarithm."""
    return kind if category(kind) == FLOATING else FLOAT32


def working_type(kind: NumPyType) -> NumPyType:
    """Arithmetic on 16-bit floats is done in 32 bits."""
    return FLOAT32 if kind.itemsize == 2 and category(kind) == FLOATING else kind


@functools.cache
def promoted(first: NumPyType, second: NumPyType) -> NumPyType:
    """The common type of two operands of equal standing."""
    if first == second:
        return first
    if category(first) != category(second):
        return max(first, second, key=category)
    common = np.promote_types(working_type(first), working_type(second))
    if category(common) != category(first):
        raise RuntimeError(f"no type holds both {first} and {second}; convert one with .to(dtype)")
    return common


def common_type(*operands: Any) -> NumPyType:
    """The type of a result, from arrays and Python numbers.

    Arrays with axes decide. One with none, and then a number, counts only if it is of a higher
    category.

    >>> common_type(np.zeros(2, np.uint8), 300), common_type(np.zeros(2, np.int64), 0.5)
    (dtype('uint8'), dtype('float32'))
    """
    kinds: list[Any] = [
        (one.dtype, not one.ndim) if type(one) is np.ndarray else type(one) for one in operands
    ]
    return _common_type(*kinds)


@functools.cache
def _common_type(*operands: Any) -> NumPyType:
    standings: dict[int, NumPyType] = {}
    for operand in operands:
        kind, standing = operand if type(operand) is tuple else (NUMBER_TYPES[operand], 2)
        standings[standing] = promoted(standings.get(standing, kind), kind)
    return max((standings[standing] for standing in sorted(standings)), key=category)


class device(StandsForTorch):
    """The CPU, which is where data code runs."""

    type, index = "cpu", None

    def __init__(self, type: Any = "cpu", index: int | None = None) -> None:
        require_cpu(type)

    def __eq__(self, other: object) -> bool:
        return getattr(other, "type", None) == "cpu"

    def __hash__(self) -> int:
        return hash("cpu")

    def __str__(self) -> str:
        return "cpu"

    def __repr__(self) -> str:
        return "device(type='cpu')"


class NeedsTorch(ValueError):
    """Only torch itself can do this, such as recording gradients or using a GPU."""


def check_placement(place: Any) -> None:
    """A request to put a tensor on a device. Without torch it stays, for the loader to place."""
    torch = None if place is None else loaded_torch()
    if torch is not None and torch.is_device(place):
        require_cpu(place)


def require_cpu(place: Any) -> None:
    if place is not None and str(place).partition(":")[0] != "cpu":
        raise NeedsTorch(
            f"device must be 'cpu' in data code, got {show(place)}; to place whole batches, pass "
            "device= to the DataLoader"
        )


def refuse_gradients(requires_grad: Any) -> None:
    if requires_grad:
        raise NeedsTorch(
            "requires_grad must be False, as the dialect's tensors record no gradients; use "
            "detach() first, or do this step in the model's framework"
        )


CPU = device()
