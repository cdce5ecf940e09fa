"""Running whatever stands for an initializer."""

import numbers
from typing import Any

import numpy as np

from unisample import backends
from unisample import init as us_init
from unisample.arguments import choice, show
from unisample.dialects.late_init.base import Initializer
from unisample.dialects.late_init.classes import NAMED, Constant, One, Zero
from unisample.init.distributions import Shape
from unisample.init.dtypes import dtype_of
from unisample.init.placing import T, WeightLayout, fill, make
from unisample.trees import Array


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
        return NAMED[choice("init", init.lower(), tuple(NAMED))]()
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
