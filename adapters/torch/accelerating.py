"""What Accelerate's `prepare` does for its own loaders, done for a Loader."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from operator import length_hint
from typing import Any

import torch
from torch.utils import data

from unisample.adapters.torch import private_api
from unisample.backends import Converter, read_ahead
from unisample.loading.engine import PassIterator
from unisample.loading.loader import Loader
from unisample.trees import Tree, leaves


def prepare(loader: Loader) -> None:
    """Take up Accelerate's data-parallel ranks, unless the Loader has ranks of its own."""
    loader.engine.steps_are_counted = True
    if not loader.engine.order.sharded and (ranks := _ranks())[0] > 1:
        if private_api.accelerate_splits_batches():
            raise ValueError(
                "split_batches=True cannot split a Loader's batches, as its batch_size is per "
                "rank; divide that by the process count, and pass num_replicas and rank"
            )
        loader.engine.reshard(*ranks)
    if loader.engine.order.sharded:
        private_api.extend_accelerator("gather", _gather)
    private_api.extend_accelerator("gather_for_metrics", _gather_for_metrics)


def device() -> torch.device:
    return torch.device(_accelerate().PartialState().device)


class Lookahead(Converter):
    """Finds the last batch of a pass of unknown length, by reading the next before it is due.

    It is a converter because the Loader's state counts only what gets past that.
    """

    def __init__(self, inner: Converter, loader: Loader) -> None:
        self._inner, self._loader = inner, loader
        self.at_end = False

    def stream(self, batches: Iterator[Tree]) -> Iterator[Tree]:
        converted = self._inner.stream(batches)
        known = length_hint(self._loader, -1) >= 0
        return converted if known else read_ahead(self._noting_end(converted), 1)

    def _noting_end(self, batches: Iterator[Tree]) -> Iterator[Tree]:
        yield from batches
        self.at_end = True


def run_pass(loader: Loader, steps: PassIterator, ahead: Lookahead) -> Iterator[Any]:
    """The steps, with Accelerate told which is the epoch's last."""
    loop, pads = _Loop(loader.batch_size, steps), loader.last_batch == "pad"
    with private_api.active_in_accelerate(loop):
        for number, step in enumerate(steps, 1):
            loop.end_of_dataloader = ahead.at_end or number >= steps.begun[0].plan.count
            loop.mask = step[1] if pads else None
            yield step


class _Loop:
    """One pass, as Accelerate's `GradientState` sees a loader."""

    end_of_dataloader = False
    remainder = 0  # so that Accelerate cuts nothing off what is gathered
    mask: torch.Tensor | None = None

    def __init__(self, batch_size: int | None, steps: PassIterator) -> None:
        self._batch_size, self._begun = batch_size, steps.begun

    def real_rows(self, rows: Any) -> Any:
        """A tensor or list with a row for each of a full batch's, less those that this lacks."""
        if not getattr(rows, "ndim", 1):
            return rows
        if self.mask is not None:
            if len(rows) != len(self.mask):
                return rows
            real = self.mask.tolist()
            return list(compress(rows, real)) if isinstance(rows, list) else rows[real]
        if len(rows) != self._batch_size or not self._begun:
            return rows
        plan, received = self._begun[0].plan, self._begun[0].received
        count = plan.rows_in(received) - plan.rows_in(received - 1)
        return rows[:count] if count < len(rows) and _is_repeated_loss(rows) else rows


def _is_repeated_loss(rows: Any) -> bool:
    """`loss.repeat(batch_size)` is the usual way to weigh a batch, and relies on being cut."""
    floats = torch.is_tensor(rows) and rows.ndim == 1 and rows.is_floating_point()
    return floats and bool((rows == rows[0]).all())


def _accelerate() -> Any:
    """The program has imported it by now; the torch adapter must work without it."""
    return sys.modules["accelerate"]


def _ranks() -> tuple[int, int]:
    """Those that Accelerate would give a stock DataLoader. They need no torch process group."""
    theirs, mesh = _accelerate().data_loader, private_api.accelerate_device_mesh()
    stock = data.DataLoader(data.TensorDataset(torch.zeros(1)))
    shard = theirs.prepare_data_loader(stock, device(), torch_device_mesh=mesh).batch_sampler
    if isinstance(shard, theirs.BatchSamplerShard):
        return shard.num_processes, shard.process_index
    return 1, 0


def _gather(original: Callable[..., Any], accelerator: Any, tensor: Any) -> Any:
    """Inside a Loader's pass, the ranks' tensors may differ in their number of rows."""
    if not isinstance(accelerator.gradient_state.active_dataloader, _Loop):
        return original(accelerator, tensor)
    gather = partial(_gather_rows, partial(original, accelerator))
    return _accelerate().utils.recursively_apply(gather, tensor, error_on_other_type=True)


def _gather_rows(gather: Callable[[torch.Tensor], Any], rows: torch.Tensor) -> Any:
    if not rows.ndim:
        return gather(rows)
    counts = gather(torch.tensor([len(rows)], device=rows.device)).tolist()
    most = max(*counts, 1)
    if min(counts) == most:
        return gather(rows)
    blocks = gather(torch.cat([rows, rows.new_zeros(most - len(rows), *rows.shape[1:])]))
    return torch.cat([block[:n] for block, n in zip(blocks.split(most), counts, strict=True)])


def _gather_for_metrics(
    original: Callable[..., Any], accelerator: Any, input_data: Any, use_gather_object: bool = False
) -> Any:
    """Inside a Loader's pass, the rows that a padded or short batch lacks are left out."""
    loop = accelerator.gradient_state.active_dataloader
    if isinstance(loop, _Loop):
        tensors = all(map(torch.is_tensor, leaves(input_data)))
        if tensors and not (use_gather_object and isinstance(input_data, list)):
            input_data = _accelerate().utils.recursively_apply(loop.real_rows, input_data)
        elif isinstance(input_data, list):
            input_data = loop.real_rows(input_data)
    return original(accelerator, input_data, use_gather_object)
