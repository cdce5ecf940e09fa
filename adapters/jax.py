"""JAX: the "jax" backend, `batches` and `as_initializer`."""

import functools
import io
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from unisample.arguments import integer, show
from unisample.backends import (
    Converter,
    Outline,
    needs_extra,
    no_group,
    numeric,
    read_ahead,
    unsupported,
)
from unisample.init.layers import Deferred
from unisample.init.limits import dtype_of
from unisample.loading.loader import Loader, require_loader
from unisample.trees import Array, ColumnOverflowError, Tree, map_columns

with needs_extra("jax"):
    import jax

from unisample.adapters._jax_sharding import Spread

__all__ = ["as_initializer", "batches"]

# On the CPU a jitted identity places a batch several times as fast as device_put, but compiles once
# per shape. So it is used for shapes that keep coming, and only for so many of them.
_REPEATS, _SHAPES = 3, 16


def batches(
    loader: Loader, device: Any = None, *, sharding: Any = None, prefetch: int = 2
) -> Iterator[Any]:
    """The loader's next pass, as pytrees of `jax.Array` on a device or a sharding.

    `prefetch` batches are on their way to the device while the loop works. The loader's state
    counts only those received.

    >>> import unisample as us
    >>> list(batches(us.Loader([5, 6, 7], 2)))
    [Array([5, 6], dtype=int32), Array([7], dtype=int32)]
    """
    if device is not None and sharding is not None:
        raise ValueError("device conflicts with sharding; give one of them")
    require_loader(loader)
    place = sharding if device is None else device
    if place is None and loader.backend == "jax":
        place = loader.device
    placer = _Placer(place, integer("prefetch", prefetch))
    return loader._deliver(loader._checked(placer))


def as_initializer(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """One of `unisample.init`'s functions, with its arguments, as a Flax or JAX initializer.

    The layout is "jax" unless one is given. With no `seed`, the key decides the values.

    >>> from unisample import init
    >>> jax.jit(as_initializer(init.constant, 3), static_argnums=1)(jax.random.key(0), (2,))
    Array([3., 3.], dtype=float32)
    """
    deferred = Deferred(function, args, options)

    def initializer(key: Any, shape: Any, dtype: Any = None) -> Any:
        kind, sizes = jax.dtypes.canonicalize_dtype(dtype_of(dtype)), tuple(shape)
        deferred.check(sizes, kind)  # an error inside the callback would lose its type

        def on_host(words: Any) -> Array:
            seed = int.from_bytes(np.asarray(words, "<u4").tobytes(), "little")
            return deferred(sizes, kind, seed=seed, layout="jax")

        words = jax.random.key_data(key)
        if not isinstance(words, jax.core.Tracer):
            return jax.device_put(on_host(words))
        result = jax.ShapeDtypeStruct(sizes, kind)
        return jax.pure_callback(on_host, result, words, vmap_method="sequential")

    return initializer


def check_exact(dtype: np.dtype[Any]) -> None:
    """Refuse weights that JAX would round, as they would then differ from the other backends'."""
    if dtype.kind == "f" and jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise TypeError(f"dtype {dtype} needs jax.config.update('jax_enable_x64', True)")


def converter(device: Any) -> Converter:
    return _Placer(device, 0)


def process_group(group: Any, device: Any) -> tuple[int, int]:
    # Asking for the process count would start the backend, after which initialize() fails.
    if not jax.distributed.is_initialized():
        raise no_group("jax.distributed.initialize")
    if group is not None:
        raise ValueError(f"JAX has no groups, got group={show(group)}; pass a sharding as device=")
    if isinstance(device, jax.NamedSharding) and not device.is_fully_addressable:
        spread = Spread(device)
        return spread.num_replicas, spread.rank
    return jax.process_count(), jax.process_index()


def portable(place: Any) -> Any:
    """What pickles, or deep-copies, into this device or sharding. JAX's devices do neither."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file)
    pickler.dispatch_table = {jax.Device: lambda device: (_device, (device.platform, device.id))}
    pickler.dump(place)
    return _Pickled(file.getvalue())


class _Pickled(bytes):
    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return pickle.loads, (bytes(self),)


def _device(platform: str, number: int) -> Any:
    for device in jax.devices(platform):
        if device.id == number:
            return device
    raise ValueError(f"the Loader was on the device {platform}:{number}, which JAX lacks here")


def worker_setting() -> Callable[[], None] | None:
    """What makes a fresh process compute as this one does."""
    config: Any = jax.config
    return _enable_x64 if config.jax_enable_x64 else None


def _enable_x64() -> None:
    jax.config.update("jax_enable_x64", True)


class _Placer(Converter):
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
        self._spread = Spread(place) if isinstance(place, jax.NamedSharding) else None
        self.checks = self._spread is not None
        self._seen: Counter[Any] = Counter()
        self._compiled: dict[Any, Any] = {}

    def check(self, outline: Outline) -> None:
        assert self._spread is not None
        self._spread.check(outline)

    def tensor(self, array: Array) -> Any:
        return self.tensors([array])[0]

    def tensors(self, arrays: Sequence[Array]) -> list[Any]:
        """Several arrays in one call, which costs little more than one."""
        return list(self._put(list(map(_narrowed, arrays)), _jit_is_plain()))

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
            arrays[:] = self._put(arrays, _jit_is_plain())[::-1]
            yield map_columns(hand_out, batch)

    def _put(self, arrays: list[Array], may_jit: bool) -> Any:
        shapes = tuple([array.shape for array in arrays])
        if may_jit and (identity := self._compiled.get(shapes)) is not None:
            return identity(*arrays)
        if self._spread is None:
            places = (self._place,) * len(arrays)
        elif self._spread.is_global:
            return self._spread.assemble(arrays)
        else:
            places = tuple(self._spread.sharding_for(array.ndim) for array in arrays)
        placed = jax.device_put(tuple(arrays), places)
        if placed and len(self._compiled) < _SHAPES and len(self._seen) < 4096:
            self._seen[shapes] += 1
            if self._seen[shapes] == _REPEATS and _on_cpu(placed[0]):
                places = tuple(array.sharding for array in placed)
                self._compiled[shapes] = _identity(None if self._place is None else places)
        return placed


def _on_cpu(array: Any) -> bool:
    traced = isinstance(array, jax.core.Tracer)
    return not traced and all(device.platform == "cpu" for device in array.devices())


def _jit_is_plain() -> bool:
    """Whether no setting is in force under which `jit` would not simply place its arguments."""
    config: Any = jax.config
    checks = config.jax_disable_jit or config.jax_debug_nans or config.jax_debug_infs
    guarded = config.jax_transfer_guard_host_to_device not in (None, "allow")
    return not checks and not guarded and jax.sharding.get_abstract_mesh().empty


@functools.lru_cache(maxsize=32)
def _identity(places: tuple[Any, ...] | None) -> Any:
    def unisample_place(*arrays: Any) -> Any:
        return arrays

    if places is None:
        return jax.jit(unisample_place)
    return jax.jit(unisample_place, in_shardings=places, out_shardings=places)


def _narrowed(array: Array) -> Array:
    """The array in the type that JAX will hold it in. JAX's own cast wraps integers silently."""
    dtype = array.dtype
    if dtype.itemsize < 8 and dtype.kind != "V":
        return array
    if dtype.char in "gGV":  # long doubles and records; bfloat16 and its like have other codes
        raise unsupported("JAX", array)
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


def to_numpy(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, jax.Array) else value


def copy_of(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else deepcopy(value)
