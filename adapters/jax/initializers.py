"""`unisample.init`'s functions as JAX and Flax initializers."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from unisample.init.dtypes import dtype_of
from unisample.init.layers import Deferred
from unisample.trees import Array


def as_initializer(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """One of `unisample.init`'s functions, with its arguments, as a Flax or JAX initializer.

    The layout is "jax" unless one is given. With no `seed`, the key decides the values.

    >>> from unisample import init
    >>> jax.jit(as_initializer(init.constant, 3), static_argnums=1)(jax.random.key(0), (2,))
    Array([3., 3.], dtype=float32)
    """
    return keyed(Deferred(function, args, options))


def keyed(deferred: Deferred) -> Callable[..., Any]:
    def initializer(key: Any, shape: Any, dtype: Any = None, out_sharding: Any = None) -> Any:
        kind, sizes = jax.dtypes.canonicalize_dtype(dtype_of(dtype)), tuple(shape)
        deferred.check(sizes, kind)  # an error inside the callback would lose its type

        def on_host(words: Any) -> Array:
            seed = int.from_bytes(np.asarray(words, "<u4").tobytes(), "little")
            return deferred(sizes, kind, seed=seed, layout="jax")

        words = jax.random.key_data(key) if deferred.wants_seed or key is not None else np.zeros(2)
        if not isinstance(words, jax.core.Tracer):
            values = jax.device_put(on_host(words))
        else:
            result = jax.ShapeDtypeStruct(sizes, kind)
            values = jax.pure_callback(on_host, result, words, vmap_method="sequential")
        return values if out_sharding is None else jax.reshard(values, out_sharding)

    return initializer
