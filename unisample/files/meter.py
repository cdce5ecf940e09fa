"""A progress bar of bytes, for work that may be all in one large file."""

import threading
import time
from typing import Any

_QUIET_SECONDS = 2.0


class Meter:
    """Counts bytes from any thread, and shows them once the work has taken a while."""

    def __init__(self, doing: str, total: int | None) -> None:
        self._doing, self._total, self._done = doing, total, 0
        self._due, self._lock = time.monotonic() + _QUIET_SECONDS, threading.Lock()
        self._bar: Any = None

    def advance(self, size: int) -> None:
        with self._lock:
            self._done += size
            if self._bar is not None:
                self._bar.update(size)
            elif time.monotonic() >= self._due:
                from tqdm import tqdm  # only now, as it is slow to import

                # tqdm's monitor would leave a thread behind, and workers could not fork.
                quiet = type("Bar", (tqdm,), {"monitor_interval": 0})
                options = {"unit": "B", "unit_scale": True, "leave": False}
                self._bar = quiet(None, self._doing, self._total, initial=self._done, **options)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
