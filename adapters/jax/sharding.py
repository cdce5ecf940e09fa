"""How a NamedSharding divides a batch among devices and processes."""

from collections import defaultdict
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from unisample.backends import BatchSpec
from unisample.order.keys import derive_key
from unisample.trees import Array


class ShardingLayout:
    """Processes that hold the same rows of a batch form one of `num_replicas` ranks."""

    def __init__(self, sharding: jax.NamedSharding) -> None:
        self._sharding = sharding
        self.is_global = not sharding.is_fully_addressable
        starts_by_process: dict[int, set[int]] = defaultdict(set)
        by_device: Any = self.sharding_for(1).devices_indices_map((sharding.mesh.size,))
        for device, (rows,) in by_device.items():
            starts_by_process[device.process_index].add(rows.start or 0)
        blocks = sorted({tuple(sorted(starts)) for starts in starts_by_process.values()})
        own = tuple(sorted(starts_by_process[jax.process_index()]))
        self.num_replicas, self.rank = len(blocks), blocks.index(own)
        self._local_shards, self._global_shards = len(own), len(set().union(*blocks))
        self._ranks, self._has_fixed_shapes = 1, False

    def sharding_for(self, ndim: int) -> jax.NamedSharding:
        """The sharding for a column of `ndim` axes: a label has fewer than an image."""
        spec = tuple(self._sharding.spec)
        return (
            self._sharding if len(spec) <= ndim else self._sharding.update(spec=jax.P(*spec[:ndim]))
        )

    def check(self, batches: BatchSpec) -> None:
        sizes = batches.sizes
        self._ranks, self._has_fixed_shapes = sizes.shape[1], batches.layout is not None
        if self.is_global:
            self._check_ranks(batches)
        parts = self._global_shards if self._ranks == 1 else self._local_shards
        unequal = self.is_global and (sizes != sizes[:, :1]).any()
        if unequal or (sizes % parts).any():
            need = "equal on all processes, and a multiple" if self.is_global else "a multiple"
            raise ValueError(
                f"the sharding needs each batch to be {need} of {parts} rows, but the batches have "
                f"{sorted(set(sizes.ravel().tolist()))}; choose such a batch_size, and for the "
                "epoch's tail pass last_batch='pad' or last_batch='drop'"
            )

    def assemble(self, arrays: list[Array]) -> list[jax.Array]:
        """Global arrays from this process's rows."""
        if not self._has_fixed_shapes:
            local = [(array.shape, array.dtype.name) for array in arrays]
            if len(set(_gather(repr(local))[:, 0].tolist())) > 1:
                raise ValueError(
                    f"processes have batches of different shapes or types, here {local}; JAX needs "
                    "them equal, so pad ragged columns to a fixed length with Pad(length=...)"
                )
        return [
            jax.make_array_from_process_local_data(
                self.sharding_for(array.ndim), array, (len(array) * self._ranks, *array.shape[1:])
            )
            for array in arrays
        ]

    def _check_ranks(self, batches: BatchSpec) -> None:
        """JAX accepts local data that does not add up to one array, so ask the other processes."""
        peers = _gather(repr((batches.order, batches.layout, self._ranks)), batches.rank, self.rank)
        if len(set(peers[:, 0].tolist())) > 1:
            raise ValueError(
                "processes differ in their Loader's size, seed, batch size, column shapes or "
                f"position; build the same one on each. Here: {batches.order}, {batches.layout}"
            )
        pairs = {(rank, block) for _, rank, block in peers.tolist()}
        matched = len(pairs) == len(dict(pairs)) == self._ranks == self.num_replicas
        if self._ranks > 1 and not matched:
            raise ValueError(
                f"the sharding divides a batch among {self.num_replicas} groups of processes, "
                f"which does not match the Loaders' num_replicas={self._ranks} and ranks "
                f"{peers[:, 1].tolist()}; pass distributed=True, backend='jax' and device=sharding"
            )


def _gather(text: str, *numbers: int) -> Any:
    """A row per process: a hash of its `text`, then its `numbers`."""
    own = np.array([derive_key(text) >> 33, *numbers], np.int32)
    with jax.no_tracing(False), jax.no_execution(False):  # the collective is jitted
        return multihost_utils.process_allgather(own)
