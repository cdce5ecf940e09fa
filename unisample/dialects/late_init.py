"""Initializer objects, for ported code that chooses one now and runs it later.

They take the arguments of MindSpore's classes, and draw with `unisample.init`. A MindSpore layer
takes one as `weight_init=`, and calling one fills a tensor of any framework.

>>> import numpy as np
>>> Constant(2)(np.empty(2))
array([2., 2.])
"""

import functools
import math
import numbers
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unisample import backends
from unisample import init as us_init
from unisample.arguments import choice, show
from unisample.init.distributions import Shape, fans
from unisample.init.dtypes import DType, dtype_of, is_float
from unisample.init.filling import Fill
from unisample.init.layers import Deferred
from unisample.init.placing import T, WeightLayout, fill, make
from unisample.trees import Array


class Initializer:
    """The base of a class whose `_initialize` fills a NumPy array in torch's layout."""

    _seed = None  # MindSpore's base class reads it

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        kind: Any = cls
        made: Self = object.__new__(_for_mindspore(kind) if sys.modules.get("mindspore") else kind)
        return made

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def __call__(self, tensor: T, *, layout: WeightLayout | None = None) -> T:
        return fill(self._distribution, tensor, layout=layout)

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        return Initializer.__new__, (vars(kind).get("_written_as", kind),), vars(self)

    def _initialize(self, array: Array) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(array)")

    def _distribution(self, shape: Shape, dtype: DType) -> Fill:
        return lambda array, key: self._initialize(array)


@functools.cache
def _for_mindspore(kind: type) -> Any:
    """MindSpore's layers take only instances of its own base class."""
    base = backends.adapter("mindspore").initializer_base()
    if issubclass(kind, base):
        return kind
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "_written_as": kind}
    return type(kind.__name__, (kind, base), names)


class _Random(Initializer):
    def _initialize(self, array: Array) -> None:
        if is_float(array.dtype):
            self._draw(array)
        else:  # MindSpore cuts the draws to integers
            array[...] = self._draw(np.empty(array.shape, np.float32))

    def _draw(self, array: Array) -> Array:
        raise NotImplementedError


@dataclass(eq=False)
class Constant(Initializer):
    value: Any

    def _initialize(self, array: Array) -> None:
        array.fill(self.value)


class Zero(Initializer):
    def _initialize(self, array: Array) -> None:
        array.fill(0)


class One(Initializer):
    def _initialize(self, array: Array) -> None:
        array.fill(1)


class Identity(Initializer):
    def _initialize(self, array: Array) -> None:
        us_init.eye_(array)


@dataclass(eq=False)
class Dirac(Initializer):
    groups: int = 1

    def _initialize(self, array: Array) -> None:
        us_init.dirac_(array, self.groups)


@dataclass(eq=False)
class Uniform(_Random):
    scale: float = 0.07

    def _draw(self, array: Array) -> Array:
        return us_init.uniform_(array, -self.scale, self.scale)


@dataclass(eq=False)
class Normal(_Random):
    sigma: float = 0.01
    mean: float = 0.0

    def _draw(self, array: Array) -> Array:
        return us_init.normal_(array, self.mean, self.sigma)


@dataclass(eq=False)
class TruncatedNormal(Normal):
    a: float = -2.0
    b: float = 2.0

    def _draw(self, array: Array) -> Array:
        return us_init.trunc_normal_(array, self.mean, self.sigma, self.a, self.b)


@dataclass(eq=False)
class _WithGain(_Random):
    gain: float = 1.0


class XavierUniform(_WithGain):
    def _draw(self, array: Array) -> Array:
        return us_init.xavier_uniform_(array, self.gain)


class XavierNormal(_WithGain):
    def _draw(self, array: Array) -> Array:
        return us_init.xavier_normal_(array, self.gain)


class Orthogonal(_WithGain):
    def _draw(self, array: Array) -> Array:
        return us_init.orthogonal_(array, self.gain)


@dataclass(eq=False)
class _He(_Random):
    negative_slope: float = 0
    mode: str = "fan_in"
    nonlinearity: str = "leaky_relu"


class HeUniform(_He):
    def _draw(self, array: Array) -> Array:
        return us_init.kaiming_uniform_(array, self.negative_slope, self.mode, self.nonlinearity)


class HeNormal(_He):
    def _draw(self, array: Array) -> Array:
        return us_init.kaiming_normal_(array, self.negative_slope, self.mode, self.nonlinearity)


@dataclass(eq=False)
class Sparse(_Random):
    sparsity: float
    sigma: float = 0.01

    def _draw(self, array: Array) -> Array:
        return us_init.sparse_(array, self.sparsity, self.sigma)


@dataclass(eq=False)
class VarianceScaling(_Random):
    """As in MindSpore, "truncated_normal" draws uniform values."""

    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"

    def _draw(self, array: Array) -> Array:
        fan_in, fan_out = fans(array.shape)
        by_mode = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}
        std = math.sqrt(self.scale / by_mode[choice("mode", self.mode, tuple(by_mode))])
        kinds = ("untruncated_normal", "truncated_normal", "uniform")
        if choice("distribution", self.distribution, kinds) == "untruncated_normal":
            return us_init.normal_(array, 0, std)
        return us_init.uniform_(array, -math.sqrt(3) * std, math.sqrt(3) * std)


class _FromFunction(Initializer):
    def __init__(self, deferred: Deferred) -> None:
        self._deferred = deferred

    def __call__(self, *args: Any, **options: Any) -> Any:
        if len(args) != 1 or "shape" in options:  # JAX's way, with a key and a shape
            return backends.adapter("jax").keyed_initializer(self._deferred)(*args, **options)
        return super().__call__(*args, **options)

    def _initialize(self, array: Array) -> None:
        array[...] = self._deferred(array.shape, array.dtype)


def as_initializer(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """One of `unisample.init`'s functions as such an object, which Flax's layers take too.

    >>> as_initializer(us_init.ones)(np.empty(2))
    array([1., 1.])
    """
    return _FromFunction(Deferred(function, args, options))


_NAMED: dict[str, type[Initializer]] = {
    kind.__name__.lower(): kind
    for kind in (
        *(Zero, One, Identity, Dirac, Uniform, Normal, TruncatedNormal, Orthogonal, Sparse),
        *(XavierUniform, XavierNormal, HeUniform, HeNormal, VarianceScaling),
    )
} | {
    "zeros": Zero,
    "ones": One,
    "he_uniform": HeUniform,
    "he_normal": HeNormal,
    "xavier_uniform": XavierUniform,
    "xavier_normal": XavierNormal,
}


def initializer(init: Any, shape: Any, dtype: Any = None) -> Any:
    """A new tensor from a name, a number, a tensor, an `Initializer` or a filling function.

    It belongs to the framework that `dtype` does, and with no `dtype` to torch.

    >>> initializer("ones", 2)
    tensor([1., 1.])
    """
    framework = backends.adapter_for(type(dtype))
    backend = "torch" if dtype is None else "numpy" if framework is None else framework.name
    if hasattr(init, "shape") and not isinstance(init, numbers.Real):
        _require_shape(init, tuple(np.atleast_1d(shape).tolist()))
        if backends.adapter_for(type(init)) is backends.find(backend):
            return init  # it keeps its own type, as in MindSpore
        return backends.find(backend).converter(None).tensor(backends.to_numpy(init).copy())
    chosen = _chosen(init)
    if backend == "mindspore" and hasattr(chosen, "_initialize"):
        return backends.adapter(backend).lazy_tensor(chosen, shape, dtype)
    if isinstance(chosen, Initializer):
        return make(chosen._distribution, shape, dtype=dtype, backend=backend)
    return fill_(us_init.zeros(shape, dtype=dtype_of(dtype), backend=backend), chosen)


def fill_(tensor: T, init: Any, *, layout: WeightLayout | None = None) -> T:
    """`initializer`, in place.

    >>> fill_(np.empty(2), "ones")
    array([1., 1.])
    """
    if hasattr(init, "shape") and not isinstance(init, numbers.Real):
        values = backends.to_numpy(init)

        def copy(array: Array, key: object = None) -> None:
            _require_shape(values, array.shape)
            array[...] = values

        return fill(lambda shape, dtype: copy, tensor, layout=layout)
    chosen = _chosen(init)
    if hasattr(chosen, "_initialize"):
        if isinstance(chosen, Constant | Zero | One):
            layout = "torch"  # any will do
        return fill(lambda *_: lambda array, key: chosen(array), tensor, layout=layout)
    chosen(tensor)
    return tensor


def _chosen(init: Any) -> Any:
    if isinstance(init, str):
        return _NAMED[choice("init", init.lower(), tuple(_NAMED))]()
    if isinstance(init, numbers.Real):
        return Constant(init)
    if not callable(init):
        raise TypeError(
            f"init must be a name, a number, a tensor or an initializer, got {show(init)}"
        )
    return init


def _require_shape(init: Any, shape: Shape) -> None:
    if tuple(init.shape) != shape:
        raise ValueError(f"init must have the shape {shape}, got {tuple(init.shape)}")
