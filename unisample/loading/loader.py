"""`Loader`."""

import copy
import importlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from operator import length_hint
from typing import Any, Literal, Self

from unisample import backends
from unisample.arguments import (
    DEFAULT_FALSE,
    DEFAULT_SEED,
    choice,
    flag,
    integer,
    is_default,
    seed_of,
    show,
)
from unisample.backends import Backend
from unisample.datasets.base import describe
from unisample.datasets.chunks.dataset import ChunkDataset
from unisample.datasets.collate.batchifiers import Rule, check_rule
from unisample.datasets.describing import count_of, position_of
from unisample.datasets.streams.dataset import Streamable, StreamDataset
from unisample.loading import arrange
from unisample.loading.batch_sources import (
    BatchSource,
    ChunkSource,
    IndexedSource,
    OrderOptions,
    StreamSource,
)
from unisample.loading.engine import Engine, EngineOptions
from unisample.loading.keywords import explains_keywords
from unisample.loading.progress_bar import with_bar
from unisample.loading.skipped import SkippedRow
from unisample.loading.stats import LoaderStats
from unisample.workers.pool import WorkerKind


class Loader:
    """Batches of a dataset, in any backend's tensors. Each pass is the next epoch.

    Args:
        dataset: Anything with `__len__` and `__getitem__`, a `ChunkDataset` or a `StreamDataset`.
        batch_size: Rows per batch on each rank.
        shuffle: Use the order of `RandomSampler(dataset, seed=seed)`.
        seed: Decides the shuffle and the draws of `random_map`.
        sampler: Another order: a sampler, or a list of indices.
        batch_sampler: Other batches: a batch sampler, or a list of lists.
        last_batch: "short" delivers every row once, in equal steps on all ranks; "drop" leaves
            out an incomplete step; "pad" fills it with real rows, and steps yield (batch, mask).
        num_replicas: How many ranks share the epoch.
        rank: Which of them this is.
        distributed: Take both from the backend's process group, or from `group`.
        group: The data-parallel group, where that is not all processes.
        backend: "numpy", "torch", "mindspore", "jax", or a `Backend`.
        device: Where the tensors go. For JAX, also a sharding.
        batchify: How rows are joined: one rule, or a dict or tuple of rules by column.
        with_info: Add a `BatchInfo` to each step.
        num_workers: How many workers read batches. The order does not depend on it.
        workers: "threads" or "processes". Those are forks where that is safe, and else fresh
            interpreters; "fork" and "spawn" choose. By default, threads where only unisample's
            own sources and transforms run, and else processes.
        executor: Read on this executor of yours, in place of workers. It may run on other machines.
        prefetch: How many batches may be read ahead; by default two per worker.
        timeout: How many seconds to wait for a worker's batch; by default for ever.
        skip_errors: How many failing rows to leave out, per epoch and rank. See `skipped`.

    >>> import unisample as us
    >>> loader = Loader(us.ArrayDataset(x=range(5)), 2)
    >>> [batch["x"].tolist() for batch in loader], loader.epoch
    ([[0, 1], [2, 3], [4]], 1)
    """

    @explains_keywords
    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        *,
        shuffle: bool = DEFAULT_FALSE,
        seed: int = DEFAULT_SEED,
        sampler: Any = None,
        batch_sampler: Any = None,
        last_batch: Literal["short", "drop", "pad"] = "short",
        num_replicas: int = 1,
        rank: int = 0,
        distributed: bool = False,
        group: Any = None,
        backend: str | Backend = "numpy",
        device: Any = None,
        batchify: Rule = None,
        with_info: bool = False,
        num_workers: int = 0,
        workers: WorkerKind | None = None,
        executor: Executor | None = None,
        prefetch: int | None = None,
        timeout: float | None = None,
        skip_errors: int = 0,
    ) -> None:
        self.dataset, self.backend, self.device = dataset, backend, device
        self.seed, self.last_batch = int(seed_of(seed)), last_batch
        self.with_info = flag("with_info", with_info)
        found = backends.find(backend)
        ranks = arrange.own_rank(num_replicas, rank, distributed, group, found, device)
        choice("last_batch", last_batch, ("short", "drop", "pad"))
        check_rule(batchify)
        shuffled = None if is_default(shuffle) else flag("shuffle", shuffle)
        order = OrderOptions(batch_size, shuffled, seed_of(seed), sampler, batch_sampler)
        source: BatchSource
        if not isinstance(dataset, ChunkDataset | StreamDataset):
            source = IndexedSource(dataset, order, batchify)
        elif self.with_info:
            raise ValueError("with_info needs rows that have indices; add an id column to the rows")
        elif isinstance(dataset, ChunkDataset):
            source = ChunkSource(dataset, order, batchify)
        else:
            source = StreamSource(dataset, order, batchify)
        self.batch_size, self.sampler = source.batch_size, source.sampler
        config = arrange.worker_config(
            num_workers, "processes" if workers is None else workers, executor
        )
        read_ahead = arrange.read_ahead(config, prefetch, timeout)
        self.skip_errors = integer("skip_errors", skip_errors)
        options = EngineOptions(
            last_batch, self.with_info, config, *read_ahead, workers is None, self.skip_errors
        )
        self.engine = Engine(source, options, *ranks)
        self._converter = self.engine.checked(found.converter(device))

    @property
    def num_replicas(self) -> int:
        return self.engine.num_replicas

    @property
    def rank(self) -> int:
        return self.engine.rank

    @property
    def epoch(self) -> int:
        """The epoch in progress, or the next one once the last batch has been received."""
        return self.engine.order.epoch

    @property
    def skipped(self) -> list[SkippedRow]:
        """The rows left out by `skip_errors` so far, in the epoch that was delivered from last.

        >>> import unisample as us
        >>> loader = Loader(us.wrap(["1", "x", "3"]).map(int), 3, skip_errors=1)
        >>> list(loader), [(row.index, type(row.error)) for row in loader.skipped]
        ([array([1, 3])], [(1, <class 'ValueError'>)])
        """
        return list(self.engine.skips.rows)

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. Without it, each pass is the one after the last."""
        self.engine.order.set_epoch(epoch)

    def peek(self) -> Any:
        """The batch that the next pass starts with. It changes nothing, and starts no worker.

        >>> loader = Loader(range(5), 2)
        >>> loader.peek(), loader.peek(), loader.epoch
        (array([0, 1]), array([0, 1]), 0)
        """
        return self.engine.peek(self._converter)

    def steps(self, n: int | None = None) -> Iterator[Any]:
        """`n` more batches, from the saved position on and across epochs. None is endless.

        >>> loader = Loader(range(5), 2)
        >>> [[batch.tolist() for batch in loader.steps(2)] for _ in range(2)]
        [[[0, 1], [2, 3]], [[4], [0, 1]]]
        """
        return self.engine.run_steps(self._converter, None if n is None else integer("n", n))

    def progress(self, **options: Any) -> Iterator[Any]:
        """The next pass behind a tqdm bar with these options. After a resume it starts part way."""
        return with_bar(self.engine.run_pass(self._converter), options)

    def map(self, fn: Callable[[Any], Any]) -> Self:
        """A Loader whose finished NumPy batches pass through `fn`, in the workers if there are any.

        It starts where this one stands, and then keeps its own place.

        >>> list(Loader(range(4), 2).map(lambda x: {"sum": x.sum(keepdims=True)}))
        [{'sum': array([1])}, {'sum': array([5])}]
        """
        if not callable(fn):
            raise TypeError(f"fn must be callable, got {show(fn)}")
        return self._with_engine(self.engine.mapped(fn))

    def show(self, path: Any = None, **options: Any) -> Any:
        """A grid of the images in `peek()`'s batch, with their labels and normalisation undone.

        It is saved at `path`, or else displayed. See `unisample.vision.grid.show` for the options.
        """
        return importlib.import_module("unisample.vision.grid").show(self, path, **options)

    def stats(self) -> LoaderStats:
        """What has been delivered, and what share of the loop's time went into waiting for it."""
        return self.engine.meter.stats(self.engine.skips.total)

    def state_dict(self, *, consumed: int | None = None) -> dict[str, Any]:
        """What the consumer has received, as a small JSON-ready dict, the same on every rank.

        `consumed`, the batches received in this pass, is needed only where an error asks for it.
        """
        return self.engine.state_dict(consumed)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a saved state, reading no row on the way. A refused state changes nothing."""
        self.engine.load_state_dict(state_dict, self._converter)

    def close(self) -> None:
        """End the workers now. A later pass starts new ones."""
        self.engine.close()

    def __len__(self) -> int:
        return len(self.engine.order)

    def __iter__(self) -> Iterator[Any]:
        return self.engine.run_pass(self._converter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __bool__(self) -> bool:
        return True  # else Python would ask for a length, which chunked data may not have

    def __repr__(self) -> str:
        engine, dataset = self.engine, self.dataset
        size = "varying size" if self.batch_size is None else self.batch_size
        backend = self.backend if isinstance(self.backend, str) else type(self.backend).__name__
        facts = [f"{count_of(length_hint(self, -1), 'batch')} of {size}", position_of(engine.order)]
        if self.num_replicas > 1:
            facts.append(f"rank {self.rank} of {self.num_replicas}")
        data = repr(dataset) if isinstance(dataset, Streamable) else describe(dataset)
        return f"<Loader of {', '.join(facts)}, to {backend}, over {data}>"

    def __copy__(self) -> Self:
        """A Loader over the same dataset, with a place of its own."""
        return self._with_engine(copy.copy(self.engine))

    def _with_engine(self, engine: Engine) -> Self:
        other = object.__new__(type(self))
        other.__setstate__(vars(self) | {"engine": engine})
        return other

    def __getstate__(self) -> dict[str, Any]:
        framework = backends.adapter_for(type(self.device))
        device = self.device if framework is None else framework.picklable_device(self.device)
        return vars(self) | {"_converter": None, "device": device}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._converter = self.engine.checked(backends.find(self.backend).converter(self.device))


def require_loader(loader: Any) -> Loader:
    if not isinstance(loader, Loader):
        raise TypeError(f"loader must be a unisample.Loader, got {type(loader).__name__}")
    return loader
