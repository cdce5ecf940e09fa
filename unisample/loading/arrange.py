"""From a Loader's arguments to its batch sampler, its rank and its workers."""

import numbers
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

from unisample.arguments import choice, flag, integer, is_default, ranks, show
from unisample.backends import Backend, DistributedBackend
from unisample.datasets.collate.records import is_array_like
from unisample.samplers.base import BatchSampler, BatchShard, Sampler
from unisample.samplers.basic import ListedBatches, RandomSampler, SequentialSampler, SubsetSampler
from unisample.samplers.checkpoint.progress import Uneven
from unisample.samplers.weighted import WeightedRandomSampler
from unisample.workers.pool import KINDS, WorkerConfig, WorkerKind

_MAX_TIMEOUT = 10**6
_UNEVEN: dict[str, Uneven] = {"short": "exact", "drop": "drop", "pad": "pad"}


def global_batches(
    size: int, batch_size: int | None, shuffle: bool, seed: int, sampler: Any, batch_sampler: Any
) -> BatchSampler:
    """The batches of all ranks together."""
    given = "sampler" if batch_sampler is None else "batch_sampler"
    if shuffle and not (sampler is None and batch_sampler is None):
        raise ValueError(f"shuffle=True conflicts with {given}=, which decides the order; give one")
    if batch_sampler is not None:
        if sampler is not None or batch_size is not None:
            other = "batch_size" if sampler is None else "sampler"
            raise ValueError(f"{other} conflicts with batch_sampler=, which makes the batches")
        if isinstance(batch_sampler, Sampler):
            raise TypeError("batch_sampler must yield batches; pass it as sampler=, or call .batch")
        if not isinstance(batch_sampler, BatchSampler):
            batch_sampler = ListedBatches(_listed(given, batch_sampler))
        batches: BatchSampler = batch_sampler
    else:
        if isinstance(sampler, BatchSampler):
            raise TypeError("sampler must yield single indices; pass batches as batch_sampler=")
        if batch_size is None:
            raise TypeError("batch_size must be given, unless batch_sampler is")
        if sampler is None:
            sampler = RandomSampler(size, seed=seed) if shuffle else SequentialSampler(size)
        elif not isinstance(sampler, Sampler):
            if len(_listed(given, sampler)) and isinstance(next(iter(sampler)), list | tuple):
                raise TypeError("sampler must hold single indices; pass batches as batch_sampler=")
            sampler = SubsetSampler(sampler)
        batches = sampler.batch(batch_size)
    check_size(batches, size)
    if seed and is_default(getattr(batches.root_sampler, "seed", None)):
        name = type(batches.root_sampler).__name__
        raise ValueError(
            f"seed={seed} does not reach the {name}, which was given no seed and would have one "
            f"order for every seed; pass seed={seed} to the {name} too. With a {given}, the "
            "Loader's seed decides only the random transforms"
        )
    return batches


def check_size(batches: Sampler | BatchSampler, size: int) -> None:
    """Refuse a sampler that does not fit a dataset of `size` rows."""
    if batches.size > size:
        raise ValueError(
            f"the sampler gives indices up to {batches.size - 1}, out of range for the dataset's "
            f"{size} rows; build it for this dataset"
        )
    if batches.size < size and isinstance(batches.root_sampler, WeightedRandomSampler):
        raise ValueError(
            f"weights must hold one value per row, got {batches.size} for the dataset's {size} "
            "rows; for a weight per class, pass class_weights[labels]"
        )
    if batches.size < size and (name := batches.root_sampler.sized_by):
        raise ValueError(
            f"{name} must cover the dataset's {size} rows, got {batches.size}; the rest would "
            "never be read, so build the sampler for this dataset"
        )


def own_rank(
    num_replicas: int, rank: int, distributed: bool, group: Any, backend: Backend, device: Any
) -> tuple[int, int]:
    """The rank count and this process's rank."""
    given = ranks(num_replicas, rank)
    if not flag("distributed", distributed):
        if group is not None:
            raise ValueError(f"group needs distributed=True, got group={show(group)} without it")
        return given
    if given != (1, 0):
        raise ValueError(
            f"distributed=True conflicts with num_replicas={num_replicas}, rank={rank}: it takes "
            "both from the process group; give one or the other"
        )
    if not isinstance(backend, DistributedBackend):
        raise ValueError(
            "distributed=True needs a backend with a process group: 'torch', 'mindspore' or "
            "'jax'; on this one, pass num_replicas and rank"
        )
    return ranks(*backend.process_group(group, device))


def own_batches(batches: BatchSampler, last_batch: str, num_replicas: int, rank: int) -> BatchShard:
    """This rank's batches."""
    uneven = _UNEVEN[last_batch]
    if batches.sharded and num_replicas > 1:
        raise ValueError(
            f"the sampler is already sharded, and sharding it again over {num_replicas} ranks "
            "would leave rows unread; pass the unsharded sampler, or leave out num_replicas and "
            "distributed"
        )
    if last_batch == "pad" and batches.drop_last:
        raise ValueError("last_batch='pad' conflicts with a batch sampler that has drop_last=True")
    if last_batch != "short" and isinstance(batches, BatchShard) and batches.sharded:
        raise ValueError(
            f"last_batch={last_batch!r} conflicts with a sharded batch sampler, which has settled "
            "its tail already; pass the unsharded one, with num_replicas and rank"
        )
    return BatchShard(batches, num_replicas, rank, uneven, short_too=last_batch != "short")


def worker_config(count: int, kind: WorkerKind, executor: Executor | None) -> WorkerConfig | None:
    """None where the caller reads."""
    count, kind = integer("num_workers", count, maximum=1024), choice("workers", kind, KINDS)
    if executor is None:
        return WorkerConfig(count, kind) if count else None
    if not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {show(executor)}")
    if count:
        raise ValueError(f"num_workers={count} conflicts with executor=; give one of them")
    return WorkerConfig(getattr(executor, "_max_workers", 2), kind, executor)


def read_ahead(
    config: WorkerConfig | None, prefetch: int | None, timeout: float | None
) -> tuple[int, float | None]:
    """How many batches the workers may have under way, and how long to wait for one."""
    if config is None:
        for name, value in {"prefetch": prefetch, "timeout": timeout}.items():
            if value is not None:
                raise ValueError(f"{name}={value} needs num_workers or an executor to read ahead")
        return 0, None
    if timeout is not None:
        if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
            raise TypeError(f"timeout must be a number of seconds or None, got {show(timeout)}")
        if not 0 < timeout <= _MAX_TIMEOUT:
            raise ValueError(
                f"timeout must be above 0 and at most {_MAX_TIMEOUT} seconds, got {timeout}; for "
                "no limit pass None"
            )
        timeout = float(timeout)
    depth = 2 * config.count if prefetch is None else integer("prefetch", prefetch, maximum=2**16)
    return depth, timeout


def _listed(name: str, given: Any) -> Any:
    if isinstance(given, Sequence) or is_array_like(given):
        return given
    raise TypeError(
        f"{name} must be one of unisample's samplers or a list, got {type(given).__name__}, whose "
        "order could be neither resumed nor kept the same on all ranks; use the unisample sampler "
        f"of that kind, subclass unisample.Sampler, or pass list({name}) for one fixed order. To "
        "keep the sampler as it is, use the dialect's loader: unisample.dialects.torch.DataLoader, "
        "or unisample.dialects.mindspore.GeneratorDataset"
    )
