"""Answering another loader's keyword with our way to say the same."""

import difflib
import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec

P = ParamSpec("P")

_SPELLINGS = {
    # torch
    "collate_fn": "pass batchify=fn, which gets the list of rows",
    "drop_last": 'pass last_batch="drop"',
    "pin_memory": 'pass backend="torch" and device="cuda", which pins and copies ahead',
    "pin_memory_device": 'pass backend="torch" and device=, which pins and copies ahead',
    "generator": "pass seed=",
    "prefetch_factor": "pass prefetch=, which counts the batches of all workers together",
    "persistent_workers": "leave it out: each pass sees the dataset as it is, and starts quickly",
    "multiprocessing_context": 'pass workers="fork" or workers="spawn"',
    "worker_init_fn": "leave it out: generators are reseeded, and open files made private",
    "in_order": "leave it out: batches always come in order",
    "world_size": "pass num_replicas=",
    # MindSpore
    "source": "pass the dataset first, or as dataset=",
    "drop_remainder": 'pass last_batch="drop"',
    "num_parallel_workers": "pass num_workers=",
    "python_multiprocessing": 'pass workers="processes" or workers="threads"',
    "num_shards": "pass num_replicas=",
    "shard_id": "pass rank=",
    "num_samples": "pass dataset.limit(n), or sampler=RandomSampler(dataset, num_samples=n)",
    "per_batch_map": "pass batchify=fn, or call .map(fn) on the Loader",
    "column_names": "return dicts as rows, or pass it to unisample.adapters.mindspore.as_dataset",
    "column_types": "cast the columns with dataset.map_batch",
    "max_rowsize": "leave it out: batches of any size travel through shared memory",
}


def explains_keywords(initializer: Callable[P, None]) -> Callable[P, None]:
    known = list(inspect.signature(initializer).parameters)[1:]

    @functools.wraps(initializer)
    def checked(*args: P.args, **options: P.kwargs) -> None:
        if unknown := [name for name in options if name not in known]:
            advice = (f"no argument {name!r}{_advice(name, known)}" for name in unknown)
            raise TypeError(f"Loader has {'; and '.join(advice)}")
        initializer(*args, **options)

    return checked


def _advice(name: str, known: list[str]) -> str:
    if name in _SPELLINGS:
        return f": {_SPELLINGS[name]}"
    close = difflib.get_close_matches(name, known, 1)
    return f": did you mean {close[0]}=?" if close else ""
