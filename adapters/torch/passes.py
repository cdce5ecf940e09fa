"""Running a Loader's passes on behalf of its DataLoader."""

from collections.abc import Generator
from contextlib import closing
from itertools import chain
from typing import Any, Self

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
        if self.prepared and private_api.accelerate_has_started():
            device = loader.device if loader.backend == "torch" else None
            device = accelerating.device() if loader.device is None else device
            ahead = accelerating.Lookahead(backends.find("torch").converter(device), loader)
            steps = loader.engine.run_pass(ahead)
            delivered = accelerating.run_pass(loader, steps, ahead)
        else:
            delivered = steps = self._plain()

        def run() -> Generator[Any, None, None]:
            self.announcements.begin_pass()
            with closing(steps):
                yield from delivered

        batches = run()
        self.announcements.note_iterator(batches)
        return Steps(batches, steps)

    def _plain(self) -> Any:
        if self.loader.backend == "torch":
            return iter(self.loader)
        return self.loader.engine.run_pass(backends.find("torch").converter(None))


class Steps(chain[Any]):
    """What `iter(dataloader)` returns. Its length is the steps that it has still to give."""

    _batches: Generator[Any, None, None]
    _source: PassIterator

    def __new__(cls, batches: Generator[Any, None, None], source: PassIterator) -> Self:
        steps = super().__new__(cls, batches)  # a chain, so that no Python code runs per step
        steps._batches, steps._source = batches, source
        return steps

    def __len__(self) -> int:
        return len(self._source)

    def __bool__(self) -> bool:
        return True

    def close(self) -> None:
        self._batches.close()
