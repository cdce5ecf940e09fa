"""What runs inside a worker process."""

import functools
import os
import pickle
import random
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from unisample.backends import adapter
from unisample.datasets.fetcher import Reader, Task
from unisample.loading import sharing
from unisample.loading.failures import Failure
from unisample.order.keys import derive_key
from unisample.trees import Tree


class Published(NamedTuple):
    """Where a worker finds the reader, and which process put it there."""

    parcel: Path
    owner: int


def publish(reader: Reader, folder: Path) -> Published:
    send(reader, folder / "dataset", "workers='threads'")
    return Published(folder / "dataset", os.getpid())


def send(dataset: Any, path: Path, alternative: str) -> None:
    try:
        sharing.publish(dataset, path)
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(
            f"the dataset cannot be sent to worker processes: {error}. Open files, connections "
            f"and locks on first use and not in __init__, or pass {alternative}"
        ) from error


def environment() -> dict[str, str]:
    """Each worker is one core's worth of work, and must not claim the accelerator's memory."""
    threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    # glibc would hand a decoded image's memory back to the system, and fault it in for the next.
    malloc = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
    defaults = dict.fromkeys(threads, "1") | malloc
    return {name: os.environ.get(name, value) for name, value in defaults.items()} | {
        "JAX_PLATFORMS": "cpu",
        # loky restarts a worker whose resident size grows, and counts mapped files as growth.
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
    }


def settings() -> list[Callable[[], None]]:
    """Calls that give a worker this process's default types, which decide a row's values."""
    dtype, x64 = "default_dtype", "jax_enable_x64"
    found = {name: adapter(name).settings() for name in ("torch", "jax") if sys.modules.get(name)}
    return [
        functools.partial(_apply, name, own)
        for name, own in found.items()
        if own.get(x64) or own.get(dtype, "float32") != "float32"
    ]


def _apply(name: str, settings: dict[str, Any]) -> None:
    adapter(name).apply_settings(settings)


def start_worker(parent: int, settings: list[Callable[[], None]]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if os.name == "posix":  # elsewhere an orphan is not told
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    for setting in settings:
        setting()


def run(published: Published, slot: int, task: Task) -> sharing.Parcel | Failure:
    return answer(published.parcel.with_name(f"batch{slot}"), _read, published, task)


def answer(path: Path, function: Callable[..., Any], *arguments: Any) -> sharing.Parcel | Failure:
    """The function's result or exception, for `unpack`. Large arrays go in the file at `path`."""
    try:
        return sharing.pack(function(*arguments), path)
    except Exception as error:
        return Failure.of(error)


def unpack(result: sharing.Parcel | Failure) -> Tree:
    if isinstance(result, Failure):
        result.raise_here()
    return sharing.unpack(result)


_open = functools.lru_cache(maxsize=4)(sharing.subscribe)


def _read(published: Published, task: Task) -> Tree:
    reader, generators = _open(published.parcel)
    if os.getpid() != published.owner:
        seed, epoch, positions, _ = task.context
        _reseed(derive_key("worker", seed, epoch, int(positions[0])), generators)
    return reader(task)


def _reseed(key: int, generators: list[Any]) -> None:
    """Give each batch its own streams: the global ones, and those stored on the dataset."""
    random.seed(key)
    np.random.seed([key >> 32, key & 0xFFFFFFFF])
    if sys.modules.get("torch"):
        adapter("torch").global_generator().manual_seed(key)
    for number, generator in enumerate(generators):
        own = derive_key("stored", key, number)
        if isinstance(generator, random.Random):
            generator.seed(own)
        elif isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(own).state
        else:
            generator.manual_seed(own)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
