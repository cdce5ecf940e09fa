"""Finding the rows that `filter` keeps."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.whole_pass import BLOCK, batches_of
from unisample.trees import children, is_branch, keys, name_of

_OPTIONS = ("num_workers", "workers", "executor", "skip_errors")


def kept_rows(dataset: Any, fn: Callable[[Any], Any], column: Any, options: dict[str, Any]) -> Ints:
    _check(fn, column)
    if unknown := options.keys() - set(_OPTIONS):
        raise TypeError(f"filter takes columns, {', '.join(_OPTIONS)}; got {min(unknown)!r}")
    if dataset._parts()[0].random:
        raise TypeError("filter runs once, so it cannot follow random_map; put it before that")
    verdicts = dataset.map(partial(_verdict, fn), columns=column)
    rule = None if column is None else partial(_pick, column)
    package = importlib.import_module("unisample")  # the Loader lies above the datasets
    with package.Loader(verdicts, BLOCK, batchify=rule, with_info=True, **options) as loader:
        kept = [info.indices[keep] for keep, info in batches_of(loader, "Filtering")]
    return np.concatenate([np.empty(0, np.int64), *kept])


def predicate(fn: Callable[[Any], Any], column: Any) -> Callable[[Any], Any]:
    """`fn` as a function of the whole row."""
    _check(fn, column)
    return fn if column is None else partial(_of_column, fn, column)


def _check(fn: Any, column: Any) -> None:
    if not callable(fn):
        raise TypeError(f"fn must be callable, got {show(fn)}")
    if isinstance(column, list | tuple):
        raise TypeError(f"columns must be one name, got {show(column)}; for more, take the row")


def _of_column(fn: Callable[[Any], Any], column: Any, row: Any) -> Any:
    name = name_of(row if is_branch(row) or isinstance(row, list) else None, column, "columns=")
    return fn(dict(zip(keys(row), children(row), strict=True))[name])


def _verdict(fn: Callable[[Any], Any], value: Any) -> bool:
    return bool(fn(value))


def _pick(column: Any, rows: list[Any]) -> Any:
    return np.array([row[column] for row in rows], bool)
