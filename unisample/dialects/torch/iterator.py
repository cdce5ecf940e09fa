"""What `iter(DataLoader)` returns. It supplies the engine's tasks, and draws when torch would."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count, islice, repeat
from typing import Any, Self

from unisample.dialects import replay
from unisample.dialects.torch import gathering
from unisample.dialects.torch.checkpoint import (
    OrderInputs,
    PassProgress,
    Saved,
    SavedPass,
    SavedWorkers,
)
from unisample.dialects.torch.collation import TorchCollator
from unisample.dialects.torch.functions import Functions
from unisample.dialects.torch.generators import draws_of, is_shared_with_torch
from unisample.dialects.torch.ranks import distributed_of
from unisample.dialects.torch.samplers import started
from unisample.dialects.torch.worker import Answer, Fetcher, Worker, unchanged
from unisample.generators import generators_kept
from unisample.samplers.checkpoint.cursor import Pass
from unisample.samplers.epochs import reading_ahead
from unisample.workers.base import WorkerGroup, WorkerPayload
from unisample.workers.pool import WorkerConfig, WorkerKind
from unisample.workers.prefetch import Prefetcher

_KINDS: dict[str | None, WorkerKind] = {None: "processes", "fork": "fork"}


class WorkerSeeds:
    """The seed of a loader's workers, and where their generators stood at their latest batches."""

    def __init__(self, base_seed: int, count: int, saved: SavedWorkers | None = None) -> None:
        self.base_seed, self._count = base_seed, count
        same = saved is not None and saved.count == count
        self.resumed = dict(enumerate(saved.states)) if saved and same else {}
        self._latest: dict[int, dict[str, Any]] = {}
        self._before = self._latest  # the latest batch

    def note(self, answer: Answer) -> None:
        self._before, self._latest = self._latest, self._latest | {answer.worker: answer.states}

    def saved(self, *, before_latest_batch: bool = False) -> SavedWorkers:
        states = [self.resumed.get(number, {}) for number in range(self._count)]
        for number, used in (self._before if before_latest_batch else self._latest).items():
            states[number] = replay.encode(used)
        return SavedWorkers(self.base_seed, self._count, states)


class DataLoaderIterator:
    """With persistent workers a loader has one, and `restart` begins its next pass."""

    def __init__(self, loader: Any, saved: Saved | None) -> None:
        self._sampler, self._passes = loader._index_sampler, loader._passes
        self._group: WorkerGroup | None = None
        self._prefetcher: Prefetcher | None = None
        self._pass_numbers = count()
        if saved is not None and saved.workers is not None:
            self.seeds = WorkerSeeds(saved.workers.base_seed, loader.num_workers, saved.workers)
            if saved.open_pass is None:
                self.restart(loader)
            else:
                self._resume(loader, saved.open_pass)
            return
        # torch starts the sampler before it draws the base seed, and with workers again after.
        indices = self._start_sampler(loader)
        base_seed = draws_of(loader.generator, loader._backend).next_seed()
        self.seeds = WorkerSeeds(base_seed, loader.num_workers)
        self._open(loader, self._start_sampler(loader) if loader.num_workers else indices)

    def restart(self, loader: Any) -> None:
        self._open(loader, self._start_sampler(loader))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        progress = self.progress
        if self._passes.latest is not progress:
            self._passes.moved(self)
        if progress.at_first_draw is None:
            progress.at_first_draw = progress.inputs.now()
        try:
            batch = next(self._batches)
        except StopIteration:
            progress.ended = True
            for drawn in self._read_ahead:  # the loop has now received all that they gave
                drawn.counted = True
            raise
        except Exception:  # as in torch, the pass goes on after a batch that fails
            progress.count_batch()
            raise
        progress.count_batch()
        return batch

    def __len__(self) -> int:
        return len(self._sampler)

    def _start_sampler(self, loader: Any) -> Iterator[Any]:
        self.progress = PassProgress(OrderInputs(loader))
        self._read_ahead: list[Pass[Any]] = []
        with reading_ahead(self._read_ahead) if loader.num_workers else ExitStack():
            return started(self._sampler)

    def _resume(self, loader: Any, saved: SavedPass) -> None:
        """Draw the saved pass again, up to its position. The generators end as they are now."""
        inputs = OrderInputs(loader)
        if inputs.known and inputs.epoch != saved.at_iter.epoch:
            raise ValueError(
                f"set_epoch({inputs.epoch}) would discard the loaded position inside epoch "
                f"{saved.at_iter.epoch}; go on from that epoch, or load no state"
            )
        with ExitStack() as undo:
            with generators_kept(inputs.generators.values()):
                inputs.go_to(saved.at_iter)
                indices = self._start_sampler(loader)
                if saved.at_first_draw is not None:
                    inputs.go_to(saved.at_first_draw, with_epoch=False)
                    self.progress.at_first_draw = inputs.now()
                self._open(loader, indices, saved.position)
            undo.callback(self._close)
            if (self.progress.position, self.progress.checksum) != (saved.position, saved.checksum):
                raise replay.other_order("the sampler")
            undo.pop_all()

    def _open(self, loader: Any, indices: Iterator[Any], skipped: int = 0) -> None:
        if self._prefetcher is not None:
            self._prefetcher.close()
        progress, collator = self.progress, loader._collator
        self._passes.moved(self)
        depth = loader.num_workers * (loader.prefetch_factor or 2)
        if depth and progress.at_first_draw is None:
            progress.at_first_draw = progress.inputs.now()
        if not progress.inputs.known and not loader._streamed:
            indices = progress.recorded(_ahead(indices, self._read_ahead) if depth else indices)
        default = _default_function(loader.collate_fn)
        fetcher = _fetcher(loader, default, collator)

        batches: Iterator[Any]
        plain = fetcher.batched and default == "collate" and not (depth and loader.worker_init_fn)
        if plain and (parts := gathering.columns_behind(loader.dataset)) is not None:
            # A gather is quicker than fetching its result from another process.
            sampler = getattr(loader.batch_sampler, "sampler", None)
            as_arrays = progress.inputs.known and gathering.gives_arrays(sampler)
            lists = None if as_arrays else indices
            batches = gathering.gather(
                parts, loader.batch_sampler, lists, collator, fetcher.read, skipped
            )
            self._skip(batches, skipped)
            batches = _drawn_early(batches, depth) if depth else batches
        else:
            self._skip(indices, skipped)
            if depth:
                batches = self._on_workers(loader, default, indices, depth)
            else:
                batches = fetcher.stream() if loader._streamed else map(fetcher.read, indices)
        finish = collator.finisher(default != "collate", loader.pin_memory, owned=bool(depth))
        self._batches = batches if finish is None else map(finish, batches)

    def _skip(self, items: Iterator[Any], count: int) -> None:
        for _ in islice(items, count):
            self.progress.count_batch()

    def _on_workers(
        self, loader: Any, default: str | None, indices: Iterator[Any], depth: int
    ) -> Iterator[Any]:
        # Where the collation is ours, workers send NumPy arrays, and need not load the backend.
        fetcher = _fetcher(loader, default, TorchCollator("numpy"))
        convert: Callable[[Any], Any] = unchanged
        if default == "collate":
            convert = loader._collator.from_numpy
        elif default == "convert":
            fetcher, convert = fetcher._replace(collate=unchanged), loader._collator.convert
        seeds, pool, workers = self.seeds, loader._pool, loader.num_workers
        if self._group is None or not pool.is_running(self._group):
            setup = loader.worker_init_fn, workers, seeds.base_seed, seeds.resumed
            ranks = distributed_of(loader._backend)._world()
            worker = Worker(fetcher, loader._streamed, *setup, ranks, is_shared_with_torch())
            config = WorkerConfig(workers, _kind_of(loader), fork_if_unsendable=True)
            self._group = pool.start(config, WorkerPayload(worker, worker.start))
            if loader.persistent_workers:
                weakref.finalize(self, pool.finish, self._group)
        self._prefetcher = Prefetcher(
            pool,
            self._group,
            repeat(next(self._pass_numbers)) if loader._streamed else indices,
            depth,
            timeout=loader.timeout or None,
            in_order=loader.in_order,
            persistent=loader.persistent_workers,
            first_worker=self.progress.position,
        )

        def receive(answer: Answer) -> Any:
            seeds.note(answer)
            return convert(answer.batch)

        return map(receive, self._prefetcher)

    def _close(self) -> None:
        self._passes.forget()
        if self._prefetcher is not None:
            self._prefetcher.close()


def _fetcher(loader: Any, default: str | None, collator: TorchCollator) -> Fetcher:
    batched = loader.batch_sampler is not None
    collate = loader.collate_fn
    if default == "collate":
        collate = collator if batched else collator.collate
    elif default == "convert":
        collate = collator.convert
    return Fetcher(loader.dataset, collate, batched, loader.batch_size, loader.drop_last)


def _default_function(function: Any) -> str | None:
    """Whether this is our "collate" or "convert". torch's own may have been extended."""
    functions = getattr(function, "__self__", None)
    if isinstance(functions, Functions) and function.__name__.startswith("default_"):
        return str(function.__name__.removeprefix("default_"))
    return None


def _kind_of(loader: Any) -> WorkerKind:
    context = loader.multiprocessing_context
    method = context if isinstance(context, str | None) else context.get_start_method()
    return _KINDS.get(method, "spawn")


def _ahead(indices: Iterator[Any], passes: list[Pass[Any]]) -> Iterator[Any]:
    """Tell any of unisample's own samplers in there that the loop has not received these yet."""
    while True:
        with reading_ahead(passes):
            drawn = list(islice(indices, 1))
        if not drawn:
            return
        yield drawn[0]


def _drawn_early(batches: Iterator[Any], depth: int) -> Iterator[Any]:
    """Batches that need no workers, drawn as early as workers would draw them."""
    ready = deque(islice(batches, depth))

    def deliver() -> Iterator[Any]:
        while ready:
            ready.extend(islice(batches, 1))
            yield ready.popleft()

    return deliver()
