"""`communication`."""

import os
from typing import Any

from unisample import backends
from unisample.backends import DistributedBackend

_WORLD = "hccl_world_group"
_WORLDS = (None, _WORLD, "nccl_world_group", "mccl_world_group")
_LAUNCHED = ("WORLD_SIZE", "RANK_SIZE", "MS_WORKER_NUM", "OMPI_COMM_WORLD_SIZE")
"""Where launchers put the number of processes."""
_REMEDIES = {
    "torch": "call torch.distributed.init_process_group first",
    "jax": "call jax.distributed.initialize first",
    "mindspore": "call mindspore.communication.init first",
    "numpy": "NumPy has none, so use another backend's module",
}


class Communication:
    """Stands for `mindspore.communication` in code that shards a dataset.

    >>> Communication("numpy").get_group_size()
    1
    """

    def __init__(self, backend: str) -> None:
        self._backend = backend

    def init(self, backend_name: str | None = None) -> None:
        """Check that the backend's process group is there. It is for the program to start it."""
        if self._place(_WORLD) is None:
            raise RuntimeError(f"init needs a process group; {_REMEDIES[self._backend]}")

    def get_rank(self, group: Any = _WORLD) -> int:
        """This process's rank, or 0 if it runs alone."""
        return (self._place(group) or self._alone())[1]

    def get_group_size(self, group: Any = _WORLD) -> int:
        """The number of ranks, or 1 if this process runs alone."""
        return (self._place(group) or self._alone())[0]

    def _place(self, group: Any) -> tuple[int, int] | None:
        backend = backends.find(self._backend)
        if not isinstance(backend, DistributedBackend):
            return None
        try:
            return backend.process_group(None if group in _WORLDS else group, None)
        except backends.NoGroupError:
            return None

    def _alone(self) -> tuple[int, int]:
        for name in _LAUNCHED:
            if (count := os.environ.get(name, "1")) not in ("", "1"):
                raise RuntimeError(
                    f"{name}={count} says that there are several processes, but there is no "
                    f"process group, so each would read the same rows; {_REMEDIES[self._backend]}"
                )
        return 1, 0
