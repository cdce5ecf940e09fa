"""Finding the rows that `filter` keeps."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.whole_pass import BLOCK, batches_of

_OPTIONS = ("num_workers", "workers", "executor", "skip_errors")


def kept_rows(dataset: Any, fn: Callable[[Any], Any], column: Any, options: dict[str, Any]) -> Ints:
    if not callable(fn):
        raise TypeError(f"fn must be callable, got {show(fn)}")
    if unknown := options.keys() - set(_OPTIONS):
        raise TypeError(f"filter takes columns, {', '.join(_OPTIONS)}; got {min(unknown)!r}")
    if isinstance(column, list | tuple):
        raise TypeError(f"columns must be one name, got {show(column)}; for more, take the row")
    if dataset._parts()[0].random:
        raise TypeError("filter runs once, so it cannot follow random_map; put it before that")
    verdicts = dataset.map(partial(_verdict, fn), columns=column)
    rule = None if column is None else partial(_pick, column)
    package = importlib.import_module("unisample")  # the Loader lies above the datasets
    with package.Loader(verdicts, BLOCK, batchify=rule, with_info=True, **options) as loader:
        kept = [info.indices[keep] for keep, info in batches_of(loader, "Filtering")]
    return np.concatenate([np.empty(0, np.int64), *kept])


def _verdict(fn: Callable[[Any], Any], value: Any) -> bool:
    return bool(fn(value))


def _pick(column: Any, rows: list[Any]) -> Any:
    return np.array([row[column] for row in rows], bool)
