"""Running a Loader's passes on behalf of its DataLoader."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from unisample import backends
from unisample.adapters.torch import accelerating, private_api
from unisample.adapters.torch.announcements import Announcements
from unisample.loading.engine import PassIterator
from unisample.loading.loader import Loader


class Passes:
    """What a DataLoader and its samplers share."""

    def __init__(self, loader: Loader) -> None:
        self.loader, self.announcements = loader, Announcements(loader)
        self.prepared = False
        """Whether it has been through Accelerate's `prepare`."""

    def run(self) -> "Steps":
        """The next pass. Nothing is decided until it is advanced: a trainer may load meanwhile."""
        loader = self.loader
        accelerated = self.prepared and private_api.accelerate_has_started()
        steps = self._on(accelerating.device() if accelerated and loader.device is None else None)

        def run() -> Generator[Any, None, None]:
            self.announcements.begin_pass()
            with closing(steps):
                yield from accelerating.run_pass(loader, steps) if accelerated else steps

        batches = run()
        self.announcements.note_iterator(batches)
        return Steps(batches, steps)

    def _on(self, device: Any) -> Any:
        if device is None and self.loader.backend == "torch":
            return iter(self.loader)
        return self.loader.engine.run_pass(backends.find("torch").converter(device))


class Steps(Iterator[Any]):
    """What `iter(dataloader)` returns. Its length is the steps that it has still to give."""

    def __init__(self, batches: Generator[Any, None, None], source: PassIterator) -> None:
        self._batches, self._source = batches, source

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._source)

    def __bool__(self) -> bool:
        return True

    def close(self) -> None:
        self._batches.close()
