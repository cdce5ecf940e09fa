"""Putting batches on JAX's devices."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from unisample.adapters.jax.sharding import ShardingLayout
from unisample.arguments import show
from unisample.backends import BatchSpec, Converter, numeric, per_type, read_ahead, unsupported
from unisample.trees import Array, ColumnOverflowError, Tree, map_columns

# On the CPU a jitted identity places a batch several times as fast as device_put, but compiles once
# per shape. So it is used for shapes that keep coming, and only for so many of them.
_REPEATS_BEFORE_JIT, _MAX_COMPILED, _MAX_COUNTED = 3, 16, 4096


class Placer(Converter):
    """Puts batches on a device or a sharding, `prefetch` batches ahead of the loop."""

    def __init__(self, place: Any, prefetch: int) -> None:
        if isinstance(place, str):
            platform, _, number = place.partition(":")
            try:
                place = jax.local_devices(backend=platform)[int(number or 0)]
            except (RuntimeError, IndexError, ValueError) as error:
                raise ValueError(
                    f"device must be one that JAX has, got {place!r}: {error}"
                ) from None
        on_one = isinstance(place, jax.sharding.Sharding) and place.num_devices == 1
        if not (on_one or isinstance(place, jax.Device | jax.NamedSharding | None)):
            raise TypeError(
                f"device must be a jax.Device, a platform or a NamedSharding, got {show(place)}"
            )
        self._place, self._prefetch = place, prefetch
        self._layout = ShardingLayout(place) if isinstance(place, jax.NamedSharding) else None
        self.checks = self._layout is not None
        self._seen: Counter[Any] = Counter()
        self._compiled: dict[Any, Any] = {}

    def check(self, spec: BatchSpec) -> None:
        assert self._layout is not None
        self._layout.check(spec)

    def tensor(self, array: Array) -> Any:
        return self.tensors([array])[0]

    def tensors(self, arrays: Sequence[Array]) -> list[Any]:
        """Several arrays in one call, which costs little more than one."""
        return list(self._put(list(map(_narrowed, arrays))))

    def stream(self, batches: Iterator[Tree]) -> Iterator[Tree]:
        placed = self._placed(batches)
        return read_ahead(placed, self._prefetch) if self._prefetch else placed

    def _placed(self, batches: Iterator[Tree]) -> Iterator[Tree]:
        # All of a batch's arrays go in one call. Our own walk keeps the order of dict keys.
        arrays: list[Any] = []
        collect = numeric(lambda array: arrays.append(_narrowed(array)))
        hand_out = numeric(lambda _: arrays.pop())
        for batch in batches:
            map_columns(collect, batch)
            arrays[:] = self._put(arrays)[::-1]
            yield map_columns(hand_out, batch)

    def _put(self, arrays: list[Array]) -> Any:
        shapes = tuple([array.shape for array in arrays])
        if (identity := self._compiled.get(shapes)) is not None and _jit_only_places():
            return identity(*arrays)
        if self._layout is None:
            places = (self._place,) * len(arrays)
        elif self._layout.is_global:
            return self._layout.assemble(arrays)
        else:
            places = tuple(self._layout.sharding_for(array.ndim) for array in arrays)
        placed = jax.device_put(tuple(arrays), places)
        if placed and len(self._compiled) < _MAX_COMPILED and len(self._seen) < _MAX_COUNTED:
            self._seen[shapes] += 1
            if self._seen[shapes] == _REPEATS_BEFORE_JIT and _on_cpu(placed[0]):
                places = tuple(array.sharding for array in placed)
                self._compiled[shapes] = _jitted_identity(None if self._place is None else places)
        return placed


def _on_cpu(array: Any) -> bool:
    traced = isinstance(array, jax.core.Tracer)
    return not traced and all(device.platform == "cpu" for device in array.devices())


def _jit_only_places() -> bool:
    """Whether, under the current settings, a jitted identity does just what `device_put` does."""
    config: Any = jax.config
    forbidden = config.jax_disable_jit or config.jax_no_tracing or config.jax_no_execution
    checks = config.jax_debug_nans or config.jax_debug_infs
    guarded = config.jax_transfer_guard_host_to_device not in (None, "allow")
    return not (forbidden or checks or guarded) and jax.sharding.get_abstract_mesh().empty


@functools.lru_cache(maxsize=32)
def _jitted_identity(places: tuple[Any, ...] | None) -> Any:
    def unisample_place(*arrays: Any) -> Any:
        return arrays

    if places is None:
        return jax.jit(unisample_place)
    return jax.jit(unisample_place, in_shardings=places, out_shardings=places)


@per_type
def _is_supported(scalar: type) -> bool:
    """By scalar type, since ml_dtypes reuses NumPy's one-letter codes for its own types."""
    if scalar in (np.longdouble, np.clongdouble):
        return False
    return scalar is np.bool_ or bool(jax.numpy.issubdtype(scalar, np.number))


def _narrowed(array: Array) -> Array:
    """The array in the type that JAX will hold it in. JAX's own cast wraps integers silently."""
    dtype = array.dtype
    if not _is_supported(dtype.type):
        raise unsupported("JAX", array)
    if dtype.itemsize < 8:
        return array
    target = jax.dtypes.canonicalize_dtype(dtype)
    if target == dtype:
        return array
    if dtype.kind in "iu":
        narrow = array.astype(target)
        if not np.count_nonzero(narrow != array):
            return narrow
        lost = narrow != array
    else:
        try:
            with np.errstate(over="raise"):
                return array.astype(target)
        except FloatingPointError:
            with np.errstate(over="ignore"):
                lost = np.isfinite(array) & ~np.isfinite(array.astype(target))
    raise ColumnOverflowError(
        f"{array[lost][0]} does not fit {target}, which is what JAX makes of {dtype}; enable "
        "64-bit types with jax.config.update('jax_enable_x64', True), or map the column to "
        "smaller values"
    )
