"""A Loader's batches, prefetched to JAX's devices."""

from collections.abc import Iterator
from typing import Any

from unisample.adapters.jax.placement import Placer
from unisample.arguments import integer
from unisample.loading.loader import Loader, require_loader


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
    placer = Placer(place, integer("prefetch", prefetch))
    return loader.engine.run_pass(loader.engine.checked(placer))
