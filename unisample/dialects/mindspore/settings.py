"""`config`, and `DatasetCache`."""

import os
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from unisample.arguments import choice, flag, integer
from unisample.dialects.mindspore import seeding
from unisample.dialects.mindspore_backend import loaded_mindspore
from unisample.dialects.seeds import seed_models

INT32_MAX = 2**31 - 1

tuning: dict[str, Any] = {}
"""The values that have been set, shared by the modules of all backends."""


def default_workers() -> int:
    """What `num_parallel_workers=None` stands for."""
    chosen: int = tuning.get("num_parallel_workers", min(8, os.cpu_count() or 1))
    return chosen


def _getter(name: str, default: Any) -> Callable[[Any], Any]:
    return lambda self: tuning.get(name, default)


@dataclass
class DatasetCache:
    """Accepted for `cache=`, and unused: it stands for a server that only saves time."""

    session_id: int
    size: int = 0
    spilling: bool = False
    hostname: str | None = None
    port: int | None = None
    num_connections: int | None = None
    prefetch_size: int | None = None


class Config:
    """Stands for `mindspore.dataset.config`. Only the seed and the workers change any result.

    >>> config = Config("numpy")
    >>> config.set_prefetch_size(16)
    >>> config.get_prefetch_size()
    16
    """

    def __init__(self, backend: str) -> None:
        self._backend = backend

    def set_seed(self, seed: int) -> None:
        """Seed the datasets' orders, and the global generators of NumPy and `random`."""
        seed = integer("seed", seed, maximum=2**32 - 1)
        seeding.store(seed)
        random.seed(seed)
        np.random.seed(seed)

    def get_seed(self) -> int:
        """The seed; 5489 stands for none."""
        return seeding.current().of(self._backend)

    def set_global_seed(self, seed: int) -> None:
        """Stands for `mindspore.set_seed`: seed the backend and `unisample.init` too."""
        seed_models(integer("seed", seed, maximum=2**32 - 1), self._backend)
        if (
            adapter := loaded_mindspore()
        ) is not None:  # its weights follow NumPy's generator again
            adapter.set_own_seed(int(seed))
        self.set_seed(seed)

    def set_num_parallel_workers(self, num: int) -> None:
        tuning["num_parallel_workers"] = integer("num", num, 1, INT32_MAX)

    def get_num_parallel_workers(self) -> int:
        return default_workers()

    def set_prefetch_size(self, size: int) -> None:
        tuning["prefetch_size"] = integer("size", size, 1, INT32_MAX)

    def set_numa_enable(self, numa_enable: bool) -> None:
        tuning["numa_enable"] = flag("numa_enable", numa_enable)

    def set_monitor_sampling_interval(self, interval: int) -> None:
        tuning["monitor_sampling_interval"] = integer("interval", interval, 1, INT32_MAX)

    def set_callback_timeout(self, timeout: int) -> None:
        tuning["callback_timeout"] = integer("timeout", timeout, 1, INT32_MAX)

    def set_auto_num_workers(self, enable: bool) -> None:
        tuning["auto_num_workers"] = flag("enable", enable)

    def set_enable_shared_mem(self, enable: bool) -> None:
        tuning["enable_shared_mem"] = flag("enable", enable)

    def set_enable_autotune(self, enable: bool, filepath_prefix: str | None = None) -> None:
        tuning["enable_autotune"] = flag("enable", enable)

    def set_autotune_interval(self, interval: int) -> None:
        tuning["autotune_interval"] = integer("interval", interval, 0, INT32_MAX)

    def set_auto_offload(self, offload: bool) -> None:
        tuning["auto_offload"] = flag("offload", offload)

    def set_enable_watchdog(self, enable: bool) -> None:
        tuning["enable_watchdog"] = flag("enable", enable)

    def set_fast_recovery(self, fast_recovery: bool) -> None:
        tuning["fast_recovery"] = flag("fast_recovery", fast_recovery)

    def set_multiprocessing_timeout_interval(self, interval: int) -> None:
        tuning["multiprocessing_timeout_interval"] = integer("interval", interval, 1, INT32_MAX)

    def set_multiprocessing_start_method(self, start_method: str = "fork") -> None:
        tuning["start_method"] = choice("start_method", start_method, ("fork", "spawn"))

    def set_iterator_mode(self, do_copy: bool = False, parallel_convert: bool = False) -> None:
        tuning["iterator_mode"] = {
            "do_copy": flag("do_copy", do_copy),
            "parallel_convert": flag("parallel_convert", parallel_convert),
        }

    def get_iterator_mode(self) -> dict[str, bool]:
        return dict(tuning.get("iterator_mode", {"do_copy": False, "parallel_convert": False}))

    get_prefetch_size = _getter("prefetch_size", 16)
    get_numa_enable = _getter("numa_enable", False)
    get_monitor_sampling_interval = _getter("monitor_sampling_interval", 1000)
    get_callback_timeout = _getter("callback_timeout", 60)
    get_auto_num_workers = _getter("auto_num_workers", False)
    get_enable_shared_mem = _getter("enable_shared_mem", True)
    get_enable_autotune = _getter("enable_autotune", False)
    get_autotune_interval = _getter("autotune_interval", 0)
    get_auto_offload = _getter("auto_offload", False)
    get_enable_watchdog = _getter("enable_watchdog", True)
    get_fast_recovery = _getter("fast_recovery", True)
    get_multiprocessing_timeout_interval = _getter("multiprocessing_timeout_interval", 300)
    get_multiprocessing_start_method = _getter("start_method", "fork")
