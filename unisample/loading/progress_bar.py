"""A pass behind a tqdm bar."""

from collections.abc import Iterator
from contextlib import closing
from operator import length_hint
from typing import Any

from unisample.arguments import INT64_MAX
from unisample.loading.engine import PassIterator
from unisample.samplers.checkpoint.progress import Point


def with_bar(steps: PassIterator, options: dict[str, Any]) -> Iterator[Any]:
    """The bar shows the whole epoch, with the steps before a resume and those passed over."""
    from tqdm.auto import tqdm

    order = steps.engine.order
    whole = order.plan(Point(order.epoch_cursor.upcoming().epoch)).count
    if whole != INT64_MAX:
        options = {"total": whole, "initial": max(whole - length_hint(steps), 0)} | options
    return _advancing(tqdm(**options), steps)


def _advancing(bar: Any, steps: PassIterator) -> Iterator[Any]:
    shown = 0
    with bar, closing(steps):
        for step in steps:
            yield step
            covered = steps.begun[0].covered
            bar.update(covered - shown)
            shown = covered
        bar.update(steps.begun[0].covered - shown)
